package replicate

import (
	"context"
	"crypto/subtle"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/roles"
)

// A tenant shows a standalone relay its key on a stream that it then keeps open.
// It pings on it, which finds a dead connection soon and keeps a router's mapping.

const (
	maxTenancies = 32
	pingInterval = 2 * time.Second
	pingTimeout  = 4 * time.Second
	maxRetryWait = 20 * time.Second
)

// Standalone says whom a standalone relay serves.
type Standalone struct {
	Key   [16]byte
	Allow []roles.Member // if there are any, the key works for these alone
	// Rate and PeerRate cap the bytes a second that it carries, in all and from one peer. 0 is no cap.
	Rate, PeerRate int64
}

// Pass returns what lets a node use this standalone relay.
func (n *Network) Pass(ctx context.Context) roles.Pass {
	n.host.AwaitRouter(ctx)
	return roles.Pass{Relay: roles.Contact{Member: n.self, Addrs: packAddrs(n.host.Addrs(), nil)}, Key: n.cfg.Standalone.Key}
}

func (n *Network) acceptTenant(p *pipe, from roles.Member, h hello) {
	switch s := n.cfg.Standalone; {
	case s == nil:
		refuse(p, roles.Unauthorized.Errorf("that node is not a standalone relay"))
		return
	case subtle.ConstantTimeCompare(h.Key, s.Key[:]) != 1:
		refuse(p, roles.Unauthorized.Errorf("the relay has another key now; ask whoever runs it for its pass"))
		return
	case len(s.Allow) > 0 && !slices.Contains(s.Allow, from):
		refuse(p, roles.Unauthorized.Errorf("the relay serves only the members on its list; ask whoever runs it to add %s", from))
		return
	}
	defer hold(n, n.tenants, from)()
	n.cfg.Log.Info("a node uses the relay", "member", from.String())
	defer n.cfg.Log.Info("a node has left the relay", "member", from.String())
	defer p.Conn().Close() // or its circuits would outlast it
	for p.send(verdict{}) == nil {
		if p.within(2 * (pingInterval + pingTimeout)); p.receive(maxHello, new(struct{})) != nil {
			return
		}
	}
}

// tenancy keeps a reservation at one standalone relay.
type tenancy struct {
	pass   roles.Pass
	cancel context.CancelFunc
	retry  chan struct{}
	// problem is nil before the first try has ended, and points to nil while the relay works.
	problem atomic.Pointer[error]
}

// reviewTenancies starts and ends tenancies, so that they are the node's own and its rooms'.
func (n *Network) reviewTenancies() {
	n.mu.Lock()
	defer n.mu.Unlock()
	passes := slices.Clone(n.cfg.Relays)
	for _, m := range n.meshes {
		passes = append(passes, m.replica.Members().Relays...)
	}
	wanted := map[string]bool{}
	for _, pass := range passes {
		text := pass.String()
		if wanted[text] = true; n.tenancies[text] == nil && len(n.tenancies) < maxTenancies {
			ctx, cancel := context.WithCancel(n.tasks.ctx)
			t := &tenancy{pass: pass, cancel: cancel, retry: make(chan struct{}, 1)}
			n.tenancies[text] = t
			n.tasks.start(func() { n.keepTenancy(ctx, t) })
		}
	}
	for text, t := range n.tenancies {
		if !wanted[text] {
			t.cancel()
			delete(n.tenancies, text)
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
			n.cfg.Log.Warn("a relay cannot be used; trying again", "relay", t.pass.Relay.Member.String(), "err", err)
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

func (n *Network) occupy(ctx context.Context, t *tenancy) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	id := peerOf(t.pass.Relay.Member)
	conn, err := n.host.DialDirect(ctx, id, n.host.Dialable(t.pass.Relay.Addrs))
	if err != nil {
		n.cfg.Log.Debug("a relay was not reached", "err", err)
		return n.host.Diagnose(ctx, t.pass.Relay.Addrs, err)
	}
	p, _, err := n.request(ctx, conn, hello{Purpose: forTenancy, Key: t.pass.Key[:]})
	if roles.ReasonOf(err) != "" {
		return err
	}
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for renewed := (time.Time{}); err == nil; {
		if time.Since(renewed) > renewInterval {
			if err := n.host.Reserve(ctx, id); err != nil {
				return err
			}
			renewed = time.Now()
			t.problem.Store(new(error))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		p.within(pingTimeout)
		err = errors.Join(p.send(struct{}{}), p.receive(maxHello, new(verdict)))
	}
	if ctx.Err() == nil {
		_ = conn.Close() // or the next try would use it again
	}
	return errRelaySilent
}
