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

	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/replicate/internal/tasks"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/roles"
)

const (
	maxInviteContacts = 16
	// guestDelay gives a direct dial its head start on the relays.
	guestDelay = 500 * time.Millisecond
	// mdnsWait is how long a joiner listens for the members that its invite names.
	mdnsWait = 5 * time.Second
	mdnsPoll = 100 * time.Millisecond
)

// approach tries every way to the members that an invite names, all at once.
type approach struct {
	net         *Network
	ctx         context.Context
	ticket      roles.Ticket
	application roles.Application
	tries       sync.WaitGroup
	// attempts is closed once every try has ended. The caller reads it to the end.
	attempts chan attempt
}

// attempt is a connection to a member, or why one way to it failed.
type attempt struct {
	conn network.Conn
	err  error
}

func (n *Network) approach(ctx context.Context, t roles.Ticket, application roles.Application) <-chan attempt {
	a := &approach{net: n, ctx: ctx, ticket: t, application: application, attempts: make(chan attempt)}
	for _, c := range t.Contacts {
		a.try(c)
		if n.cfg.MDNS {
			a.tries.Go(func() { a.listenFor(c.Member) })
		}
	}
	if n.cfg.DHT {
		a.tries.Go(a.lookUp)
	}
	go func() {
		a.tries.Wait()
		close(a.attempts)
	}()
	return a.attempts
}

func (a *approach) try(c roles.Contact) {
	direct := roles.Contact{Member: c.Member}
	relays := map[peer.ID]*detour{}
	for _, raw := range c.Addrs {
		dialable := a.net.host.Dialable([][]byte{raw})
		if len(dialable) == 0 || !reach.IsCircuit(dialable[0]) { // one that may not be dialled stays, for the error to name
			direct.Addrs = append(direct.Addrs, raw)
			continue
		}
		relay, at, _ := reach.RelayOf(dialable[0])
		if relays[relay] == nil {
			relays[relay] = &detour{relay: roles.Contact{Member: reach.MemberOf(relay)}}
		}
		d := relays[relay]
		d.relay.Addrs, d.circuits = append(d.relay.Addrs, at.Bytes()), append(d.circuits, raw)
	}
	a.tries.Go(func() {
		conn, err := a.net.connect(a.ctx, direct)
		a.attempts <- attempt{conn, err}
	})
	for _, d := range relays {
		a.tries.Go(func() {
			if tasks.Sleep(a.ctx, guestDelay) {
				conn, err := a.through(*d, direct)
				a.attempts <- attempt{conn, err}
			}
		})
	}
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
	conn, err := a.net.connect(ctx, d.relay)
	if err == nil {
		_, _, err = wire.Request(ctx, conn, wire.Hello{Purpose: wire.ForCircuit, Room: a.ticket.Room, Application: &a.application, To: to.Member})
		err = reach.Explain(conn, err)
	}
	if failure, ok := errors.AsType[*reach.Failure](err); ok {
		return nil, failure.OfRelay()
	} else if err != nil {
		return nil, fmt.Errorf("a relay turned the call away: %w", err)
	}
	return a.net.connect(ctx, roles.Contact{Member: to.Member, Addrs: slices.Concat(to.Addrs, d.circuits)})
}

func (a *approach) listenFor(member roles.Member) {
	var tried [][]byte
	for began := time.Now(); time.Since(began) < mdnsWait && tasks.Sleep(a.ctx, mdnsPoll); {
		if found := a.net.foundAddrs(member); !slices.EqualFunc(found, tried, bytes.Equal) {
			tried = found
			a.try(roles.Contact{Member: member, Addrs: found})
		}
	}
}

// lookUp tries only the members that the invite names: a stranger who has
// listed itself must not be told the room's id.
func (a *approach) lookUp() {
	err := a.net.host.Lookup(a.ctx, a.ticket.Room, func(info peer.AddrInfo) {
		member := reach.MemberOf(info.ID)
		if slices.ContainsFunc(a.ticket.Contacts, func(c roles.Contact) bool { return c.Member == member }) {
			a.net.learnFound(info, byDHT)
			a.try(roles.Contact{Member: member, Addrs: a.net.foundAddrs(member)})
		}
	})
	if err != nil {
		a.net.cfg.Log.Debug("the DHT did not help", "err", err)
	}
}
