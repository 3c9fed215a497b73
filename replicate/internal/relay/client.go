// Package relay lets members that cannot dial each other meet through a third node, by
// libp2p's circuit relay. [Paths] uses members as relays, [Client] keeps reservations at
// standalone relays, and [Server] is a standalone relay's side of those.
//
// A client shows a standalone relay its passes on a stream that it then keeps open, and
// with a room's pass whatever the relay lacks of that room's membership. It pings on
// the stream, which finds a dead connection soon and keeps a router's mapping.
package relay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/replicate/internal/link"
	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/replicate/internal/tasks"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/roles"
)

const (
	maxReservations = 32
	pingInterval    = 2 * time.Second
	pingTimeout     = 4 * time.Second
	maxRetryWait    = 20 * time.Second
	// These keep a first request within wire.MaxHello, and a later one within what a slow line sends before the relay gives up.
	maxHeadsShown   = 128
	entriesPerRound = 64 << 10
)

// Request shows a pass. With no Key it is a ping.
type Request struct {
	Key     []byte     `cbor:"1,keyasint,omitempty"`
	Room    roles.ID   `cbor:"2,keyasint,omitzero"` // absent with the node's own pass
	Heads   []roles.ID `cbor:"3,keyasint,omitempty"`
	Entries [][]byte   `cbor:"4,keyasint,omitempty"`
}

// Answer is the relay's to a Request.
type Answer struct {
	// Refusal is why the pass that was shown does not hold or, after a ping, why none does.
	Refusal *wire.Verdict `cbor:"1,keyasint,omitempty"`
	// Lacks asks for the entries that Have does not cover.
	Lacks bool       `cbor:"2,keyasint,omitempty"`
	Have  []roles.ID `cbor:"3,keyasint,omitempty"`
}

// credential is a pass, and the membership of the room that it came from, which is nil for the node's own.
type credential struct {
	key     [16]byte
	members *roles.State
}

// reservation is kept at one standalone relay.
type reservation struct {
	cancel context.CancelFunc
	retry  tasks.Signal
	terms  atomic.Pointer[terms]
	// problem is ErrUntried before the first try has ended, and nil while the relay works.
	problem atomic.Pointer[error]
}

// terms is all that the passes for one relay say. It is never modified once stored.
type terms struct {
	relay       roles.Contact
	credentials []credential
}

// Info is a member or a standalone relay that this node has asked to relay for it.
type Info struct {
	Member     roles.Member
	Standalone bool
	Public     bool  // it has an address beyond its LAN
	Err        error // nil if it does
}

// ErrUntried is the state of a relay during the first call to it.
var ErrUntried = roles.NotReady.Errorf("the relay has not answered yet")

// Client keeps a node's reservations at standalone relays.
type Client struct {
	Host  *reach.Host
	Tasks *tasks.Group
	Log   *slog.Logger

	mu           sync.Mutex // taken under libp2p's locks, so libp2p is never called with it held
	reservations map[roles.Member]*reservation
}

// Update starts, changes and ends reservations, so that they are those of the node's own passes and of its rooms'.
func (c *Client) Update(own []roles.Pass, rooms []*roles.State) {
	wanted := map[roles.Member]*terms{}
	want := func(passes []roles.Pass, members *roles.State) {
		for _, pass := range passes {
			t := cmp.Or(wanted[pass.Relay.Member], &terms{relay: roles.Contact{Member: pass.Relay.Member}})
			for _, addr := range pass.Relay.Addrs {
				if !slices.ContainsFunc(t.relay.Addrs, func(known []byte) bool { return bytes.Equal(known, addr) }) {
					t.relay.Addrs = append(t.relay.Addrs, addr)
				}
			}
			t.credentials = append(t.credentials, credential{pass.Key, members})
			wanted[pass.Relay.Member] = t
		}
	}
	want(own, nil)
	for _, members := range rooms {
		want(members.Relays, members)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	kept := map[roles.Member]*reservation{}
	for relay, r := range c.reservations {
		if wanted[relay] == nil {
			r.cancel()
			continue
		}
		kept[relay] = r
		r.terms.Store(wanted[relay])
		r.retry.Raise()
	}
	for relay, t := range wanted {
		if kept[relay] == nil && len(kept) < maxReservations {
			ctx, cancel := context.WithCancel(c.Tasks.Ctx)
			r := &reservation{cancel: cancel, retry: make(tasks.Signal, 1)}
			r.terms.Store(t)
			r.problem.Store(&ErrUntried)
			kept[relay] = r
			c.Tasks.Start(func() { c.keep(ctx, r) })
		}
	}
	c.reservations = kept
}

// all returns a map that is never modified.
func (c *Client) all() map[roles.Member]*reservation {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reservations
}

// Uses reports whether m is one of the node's standalone relays.
func (c *Client) Uses(m roles.Member) bool { return c.all()[m] != nil }

// Retry cuts every wait short, because this node has moved to another network.
func (c *Client) Retry() {
	for _, r := range c.all() {
		r.retry.Raise()
	}
}

// Relays returns how each reservation stands.
func (c *Client) Relays() (relays []Info) {
	for relay, r := range c.all() {
		public := slices.ContainsFunc(c.Host.Dialer.Dialable(r.terms.Load().relay.Addrs), reach.IsPublic)
		relays = append(relays, Info{Member: relay, Standalone: true, Public: public, Err: *r.problem.Load()})
	}
	return relays
}

// Refusal returns why one of these relays turns this node away, or nil.
func (c *Client) Refusal(passes []roles.Pass) error {
	for _, pass := range passes {
		if r := c.all()[pass.Relay.Member]; r != nil {
			if problem := r.problem.Load(); problem != &ErrUntried && roles.ReasonOf(*problem) != "" {
				return roles.Unreachable.Errorf("the relay %s takes no calls for this node: %w", pass.Relay.Member, *problem)
			}
		}
	}
	return nil
}

func (c *Client) keep(ctx context.Context, r *reservation) {
	for wait := time.Duration(0); ; {
		err := c.hold(ctx, r)
		if ctx.Err() != nil {
			return
		}
		if before := r.problem.Swap(&err); before == &ErrUntried || *before == nil {
			c.Log.Warn("a relay cannot be used; trying again", "relay", r.terms.Load().relay.Member.String(), "err", err)
			wait = 0
		}
		wait = min(max(2*wait, link.BeatInterval), maxRetryWait)
		select {
		case <-ctx.Done():
			return
		case <-r.retry:
			wait = 0
		case <-time.After(wait):
		}
	}
}

var errRelaySilent = errors.New("the relay does not answer; check that it is running, and that its port is open")

// hold holds a reservation for as long as it can, and returns why it has none.
func (c *Client) hold(ctx context.Context, r *reservation) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	relay := r.terms.Load().relay
	id := reach.PeerOf(relay.Member)
	conn, err := c.Host.Dialer.DialDirect(ctx, id, c.Host.Dialer.Dialable(relay.Addrs))
	if err != nil {
		c.Log.Debug("a relay was not reached", "err", err)
		return c.Host.Diagnose(ctx, relay.Addrs, err)
	}
	s, _, err := wire.Request(ctx, conn, wire.Hello{Purpose: wire.ForReservation})
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	var shown []credential
	for renewed := (time.Time{}); err == nil; {
		renewing, credentials := time.Since(renewed) > renewInterval, r.terms.Load().credentials
		if renewing {
			shown = nil
		}
		if err = present(s, credentials, shown); err != nil {
			break
		}
		shown = credentials
		if renewing {
			if err := c.Host.Relay.Reserve(ctx, id); err != nil {
				return err
			}
			renewed = time.Now()
			r.problem.Store(new(error))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-r.retry:
		case <-ticker.C:
		}
	}
	if roles.ReasonOf(err) != "" {
		return err
	}
	if ctx.Err() == nil {
		_ = conn.Close() // or the next try would use it again
	}
	return errRelaySilent
}

// present shows the credentials that have changed, and pings. If the relay does not serve this node, the error has a reason.
func present(s *wire.Stream, credentials, shown []credential) error {
	var refusal error // of a pass, which says more than that of a ping
	for _, c := range credentials {
		if slices.Contains(shown, c) {
			continue
		}
		answer, err := c.show(s)
		if err != nil {
			return cmp.Or(refusal, err)
		}
		refusal = cmp.Or(answer.Refusal.Err(), refusal)
	}
	answer, err := askRelay(s, Request{})
	if err = cmp.Or(err, answer.Refusal.Err()); err != nil {
		return cmp.Or(refusal, err)
	}
	return nil
}

// show returns the relay's last answer.
func (c credential) show(s *wire.Stream) (Answer, error) {
	req := Request{Key: c.key[:]}
	if c.members == nil {
		return askRelay(s, req)
	}
	req.Room, req.Heads = c.members.Room, c.members.Heads[:min(len(c.members.Heads), maxHeadsShown)]
	answer, err := askRelay(s, req)
	for next := 0; err == nil && answer.Lacks && next < c.members.Len(); {
		covered := c.members.Covered(answer.Have)
		req.Entries = nil
		for size := 0; size < entriesPerRound && next < c.members.Len(); next++ {
			if e, _ := c.members.Entry(next); !covered(next) {
				req.Entries, size = append(req.Entries, e.Raw), size+len(e.Raw)
			}
		}
		answer, err = askRelay(s, req)
	}
	return answer, err
}

func askRelay(s *wire.Stream, req Request) (answer Answer, err error) {
	s.Within(pingTimeout)
	if req.Entries != nil {
		s.Within(wire.RoundTimeout)
	}
	if err := s.Send(req); err != nil {
		return answer, err
	}
	err = s.Receive(wire.MaxRequest, &answer)
	return answer, err
}
