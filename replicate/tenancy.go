package replicate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/roles"
)

// A tenant shows a standalone relay its passes on a stream that it then keeps open, and
// with a room's pass whatever the relay lacks of that room's membership. It pings on
// the stream, which finds a dead connection soon and keeps a router's mapping.

const (
	maxTenancies = 32
	pingInterval = 2 * time.Second
	pingTimeout  = 4 * time.Second
	maxRetryWait = 20 * time.Second
	// These keep a first request within maxHello, and a later one within what a slow line sends before the relay gives up.
	maxHeadsShown   = 128
	entriesPerRound = 64 << 10
)

// tenantRequest shows a pass. With no Key it is a ping.
type tenantRequest struct {
	Key     []byte     `cbor:"1,keyasint,omitempty"`
	Room    roles.ID   `cbor:"2,keyasint,omitzero"` // absent with the node's own pass
	Heads   []roles.ID `cbor:"3,keyasint,omitempty"`
	Entries [][]byte   `cbor:"4,keyasint,omitempty"`
}

type tenantAnswer struct {
	// Refusal is why the pass that was shown does not hold or, after a ping, why none does.
	Refusal *verdict `cbor:"1,keyasint,omitempty"`
	// Lacks asks for the entries that Have does not cover.
	Lacks bool       `cbor:"2,keyasint,omitempty"`
	Have  []roles.ID `cbor:"3,keyasint,omitempty"`
}

func (a tenantAnswer) err() error {
	if a.Refusal == nil {
		return nil
	}
	return a.Refusal.err()
}

// credential is a pass, and the membership of the room that it came from, which is nil for the node's own.
type credential struct {
	key     [16]byte
	members *roles.State
}

// tenancy keeps a reservation at one standalone relay.
type tenancy struct {
	cancel context.CancelFunc
	retry  chan struct{}
	terms  atomic.Pointer[tenancyTerms]
	// problem is nil before the first try has ended, and points to nil while the relay works.
	problem atomic.Pointer[error]
}

// tenancyTerms is all that the passes for one relay say. It is never modified once stored.
type tenancyTerms struct {
	relay       roles.Contact
	credentials []credential
}

// reviewTenancies starts, updates and ends tenancies, so that they are the node's own and its rooms'.
func (n *Network) reviewTenancies() {
	n.mu.Lock()
	defer n.mu.Unlock()
	wanted := map[roles.Member]*tenancyTerms{}
	want := func(passes []roles.Pass, members *roles.State) {
		for _, pass := range passes {
			terms := cmp.Or(wanted[pass.Relay.Member], &tenancyTerms{relay: roles.Contact{Member: pass.Relay.Member}})
			for _, addr := range pass.Relay.Addrs {
				if !slices.ContainsFunc(terms.relay.Addrs, func(known []byte) bool { return bytes.Equal(known, addr) }) {
					terms.relay.Addrs = append(terms.relay.Addrs, addr)
				}
			}
			terms.credentials = append(terms.credentials, credential{pass.Key, members})
			wanted[pass.Relay.Member] = terms
		}
	}
	want(n.cfg.Relays, nil)
	for _, m := range n.meshes {
		members := m.h.Members()
		want(members.Relays, members)
	}
	for relay, t := range n.tenancies {
		if wanted[relay] == nil {
			t.cancel()
			delete(n.tenancies, relay)
		}
	}
	for relay, terms := range wanted {
		if t := n.tenancies[relay]; t != nil {
			t.terms.Store(terms)
			signal(t.retry)
		} else if len(n.tenancies) < maxTenancies {
			ctx, cancel := context.WithCancel(n.tasks.ctx)
			t = &tenancy{cancel: cancel, retry: make(chan struct{}, 1)}
			t.terms.Store(terms)
			n.tenancies[relay] = t
			n.tasks.start(func() { n.keepTenancy(ctx, t) })
		}
	}
}

func (n *Network) keepTenancy(ctx context.Context, t *tenancy) {
	for wait := time.Duration(0); ; {
		err := n.occupy(ctx, t)
		if ctx.Err() != nil {
			return
		}
		if before := t.problem.Swap(&err); before == nil || *before == nil {
			n.cfg.Log.Warn("a relay cannot be used; trying again", "relay", t.terms.Load().relay.Member.String(), "err", err)
			wait = 0
		}
		wait = min(max(2*wait, beatInterval), maxRetryWait)
		select {
		case <-ctx.Done():
			return
		case <-t.retry:
			wait = 0
		case <-time.After(wait):
		}
	}
}

var errRelaySilent = errors.New("the relay does not answer; check that it is running, and that its port is open")

// occupy holds a reservation for as long as it can, and returns why it has none.
func (n *Network) occupy(ctx context.Context, t *tenancy) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	relay := t.terms.Load().relay
	id := peerOf(relay.Member)
	conn, err := n.host.DialDirect(ctx, id, n.host.Dialable(relay.Addrs))
	if err != nil {
		n.cfg.Log.Debug("a relay was not reached", "err", err)
		return n.host.Diagnose(ctx, relay.Addrs, err)
	}
	p, _, err := n.request(ctx, conn, hello{Purpose: forTenancy})
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	var shown []credential
	for renewed := (time.Time{}); err == nil; {
		renewing, credentials := time.Since(renewed) > renewInterval, t.terms.Load().credentials
		if renewing {
			shown = nil
		}
		if err = keepInGoodStanding(p, credentials, shown); err != nil {
			break
		}
		if shown = credentials; renewing {
			if err := n.host.Reserve(ctx, id); err != nil {
				return err
			}
			renewed = time.Now()
			t.problem.Store(new(error))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-t.retry:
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

// keepInGoodStanding shows the credentials that have changed, and pings. If the relay does not serve this node, the error has a reason.
func keepInGoodStanding(p *pipe, credentials, shown []credential) error {
	var refusal error // of a pass, which says more than that of a ping
	for _, c := range credentials {
		if slices.Contains(shown, c) {
			continue
		}
		answer, err := c.show(p)
		if err != nil {
			return cmp.Or(refusal, err)
		}
		refusal = cmp.Or(answer.err(), refusal)
	}
	answer, err := askRelay(p, tenantRequest{})
	if err = cmp.Or(err, answer.err()); err != nil {
		return cmp.Or(refusal, err)
	}
	return nil
}

// show returns the relay's last answer.
func (c credential) show(p *pipe) (tenantAnswer, error) {
	req := tenantRequest{Key: c.key[:]}
	if c.members == nil {
		return askRelay(p, req)
	}
	req.Room, req.Heads = c.members.Room, c.members.Heads[:min(len(c.members.Heads), maxHeadsShown)]
	answer, err := askRelay(p, req)
	for next := 0; err == nil && answer.Lacks && next < c.members.Len(); {
		covered := c.members.Covered(answer.Have)
		req.Entries = nil
		for size := 0; size < entriesPerRound && next < c.members.Len(); next++ {
			if e, _ := c.members.Entry(next); !covered(next) {
				req.Entries, size = append(req.Entries, e.Raw), size+len(e.Raw)
			}
		}
		answer, err = askRelay(p, req)
	}
	return answer, err
}

func askRelay(p *pipe, req tenantRequest) (answer tenantAnswer, err error) {
	if p.within(pingTimeout); req.Entries != nil {
		p.within(roundTimeout)
	}
	if err := p.send(req); err != nil {
		return answer, err
	}
	err = p.receive(maxRequest, &answer)
	return answer, err
}

// relayRefusal returns why one of these relays turns this node away, or nil.
func (n *Network) relayRefusal(passes []roles.Pass) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, pass := range passes {
		if t := n.tenancies[pass.Relay.Member]; t != nil {
			if problem := t.problem.Load(); problem != nil && roles.ReasonOf(*problem) != "" {
				return roles.Unreachable.Errorf("the relay %s takes no calls for this node: %w", pass.Relay.Member, *problem)
			}
		}
	}
	return nil
}
