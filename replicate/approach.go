package replicate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/semaphore"

	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/pause"
)

const (
	maxInviteContacts = 16
	// guestDelay gives a direct dial its head start on the relays and the DHT.
	guestDelay = 500 * time.Millisecond
	// mdnsWait is how long a joiner listens for the members that its invite names.
	mdnsWait = 5 * time.Second
	mdnsPoll = 100 * time.Millisecond
	// searchTime is how long a joiner takes peers from the DHT, of which it calls maxSearchCalls at once.
	searchTime     = 15 * time.Second
	maxSearchCalls = 32
)

// approach tries every way to a room's members, all at once.
type approach struct {
	net         *Network
	ctx         context.Context
	ticket      roles.Ticket
	application roles.Application
	password    password
	stages      *stages
	tries       sync.WaitGroup
	// detours counts the tries through relays that carry links and are likely to answer. The public relays wait for them.
	detours sync.WaitGroup
	// attempts is closed once every try has ended. The caller reads it to the end.
	attempts chan attempt
}

// attempt is a connection to a member, or why one way to it failed.
type attempt struct {
	conn    network.Conn
	err     error
	unnamed bool // the invite does not name the member
}

func (n *Network) approach(ctx context.Context, t roles.Ticket, application roles.Application, stages *stages) <-chan attempt {
	a := &approach{net: n, ctx: ctx, ticket: t, application: application, password: password{room: t.Room}, stages: stages, attempts: make(chan attempt)}
	if !t.IsWayBack() {
		a.password.invite = application.Key
	}
	var rest []roles.Contact
	for _, c := range t.Contacts {
		rest = append(rest, a.tryRelays(c))
	}
	for _, c := range rest {
		a.try(c)
		if n.cfg.MDNS {
			a.tries.Go(func() { a.listenFor(c.Member) })
		}
	}
	if n.host.DHT.On() {
		a.tries.Go(a.lookUp)
	}
	go func() {
		a.tries.Wait()
		close(a.attempts)
	}()
	return a.attempts
}

// tryRelays starts a try through each relay that the invite gives for a member, and returns its other addresses.
// Only these relays are shown the invite: any that mDNS or the DHT names may be a stranger's.
func (a *approach) tryRelays(c roles.Contact) roles.Contact {
	rest := roles.Contact{Member: c.Member}
	relays := map[peer.ID]*detour{}
	for _, raw := range c.Addrs {
		dialable := a.net.host.Dialer.Dialable([][]byte{raw})
		if len(dialable) == 0 || !reach.IsCircuit(dialable[0]) { // one that may not be dialled stays, for the error to name
			rest.Addrs = append(rest.Addrs, raw)
			continue
		}
		relay, at, _ := reach.RelayOf(dialable[0])
		if relays[relay] == nil {
			relays[relay] = &detour{relay: roles.Contact{Member: reach.MemberOf(relay)}}
		}
		d := relays[relay]
		d.relay.Addrs, d.circuits = append(d.relay.Addrs, at.Bytes()), append(d.circuits, raw)
	}
	for _, d := range relays {
		done := func() {}
		if a.net.host.Dialer.Relayable(d.circuits) {
			a.detours.Add(1)
			done = a.detours.Done
		}
		a.tries.Go(func() {
			defer done()
			if pause.For(a.ctx, guestDelay) == nil {
				conn, err := a.through(*d, rest)
				a.attempts <- attempt{conn: conn, err: err}
			}
		})
	}
	return rest
}

// try starts a call to a member that the invite names.
func (a *approach) try(c roles.Contact) {
	a.tries.Go(func() {
		conn, err := a.connect(c)
		a.attempts <- attempt{conn: conn, err: err}
	})
}

// connect is Network.connect, in which the public relays wait for the detours.
func (a *approach) connect(c roles.Contact) (network.Conn, error) {
	if a.net.host.DHT.On() && len(reach.PunchCircuits(c.Addrs)) > 0 && a.hasDetours() {
		if conn, err := a.net.connect(a.ctx, roles.Contact{Member: c.Member, Addrs: a.net.withoutCircuits(c.Addrs)}, a.password, nil); err == nil {
			return conn, nil
		}
		a.detours.Wait()
	}
	return a.net.connect(a.ctx, c, a.password, func() { a.stages.reach(Punching) })
}

func (a *approach) hasDetours() bool {
	return slices.ContainsFunc(a.ticket.Contacts, func(c roles.Contact) bool { return a.net.host.Dialer.Relayable(c.Addrs) })
}

// detour is a relay, and the circuits through it to one member.
type detour struct {
	relay    roles.Contact
	circuits [][]byte
}

// through shows a relay the invite, and dials the member while that holds.
func (a *approach) through(d detour, to roles.Contact) (network.Conn, error) {
	ctx, cancel := context.WithCancel(a.ctx)
	defer cancel()
	defer a.net.expected.Hold(d.relay.Member)()
	conn, err := a.net.connect(ctx, d.relay, a.password, nil)
	if err == nil {
		_, _, err = wire.Request(ctx, conn, wire.Hello{Purpose: wire.ForCircuit, Room: a.ticket.Room, Application: &a.application, To: to.Member})
		err = reach.Explain(conn, err)
	}
	if failure, ok := errors.AsType[*reach.Failure](err); ok {
		return nil, failure.OfRelay()
	} else if err != nil {
		return nil, fmt.Errorf("a relay turned the call away: %w", err)
	}
	return a.net.connect(ctx, roles.Contact{Member: to.Member, Addrs: slices.Concat(a.net.withoutCircuits(to.Addrs), d.circuits)}, a.password, nil)
}

func (a *approach) listenFor(member roles.Member) {
	var tried [][]byte
	for began := time.Now(); time.Since(began) < mdnsWait && pause.For(a.ctx, mdnsPoll) == nil; {
		if found := a.net.foundAddrs(member); !slices.EqualFunc(found, tried, bytes.Equal) {
			tried = found
			a.try(roles.Contact{Member: member, Addrs: found})
		}
	}
}

// lookUp calls everyone who has listed itself for the room.
func (a *approach) lookUp() {
	if pause.For(a.ctx, guestDelay) != nil {
		return
	}
	a.stages.reach(Searching)
	ctx, cancel := context.WithTimeout(a.ctx, searchTime)
	defer cancel()
	calls := semaphore.NewWeighted(maxSearchCalls)
	err := a.net.host.DHT.Lookup(ctx, a.ticket.Room, func(info peer.AddrInfo) {
		member, ok := roles.MemberOfPeer(string(info.ID))
		if !ok {
			return
		}
		a.net.learnFound(info, byDHT)
		found := roles.Contact{Member: member, Addrs: a.net.foundAddrs(member)}
		if slices.ContainsFunc(a.ticket.Contacts, func(c roles.Contact) bool { return c.Member == member }) {
			a.try(found)
		} else if calls.Acquire(ctx, 1) == nil {
			a.tries.Go(func() {
				defer calls.Release(1)
				a.tryUnnamed(found)
			})
		}
	})
	if err != nil {
		a.attempts <- attempt{err: err}
	}
}

// tryUnnamed calls a peer that may be a stranger, so it must show that it knows the invite before it is told anything.
func (a *approach) tryUnnamed(c roles.Contact) {
	conn, err := a.connect(c)
	if err == nil {
		conn, err = a.net.knock(a.ctx, conn, a.password)
	}
	// Most listings are of members who have gone, and their old addresses would only crowd the error.
	if failure, _ := errors.AsType[*reach.Failure](err); err == nil || failure != nil && failure.Answered() {
		a.attempts <- attempt{conn, err, true}
	}
}
