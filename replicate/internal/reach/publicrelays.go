package reach

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/worldnode/worldnode/replicate/internal/tasks"
	"github.com/worldnode/worldnode/state/pause"
)

// Most servers of the public DHT are also limited relays, which carry a circuit for two minutes or
// 128 KiB: enough to arrange a hole punch. A node asks those whose ids are closest to its own.
// That spreads the load, and gives it the same relays in its next run, so its old addresses still work.
//
// libp2p's AutoRelay takes whichever candidates connect first, and gives neither.

const (
	maxPublicRelays = 2
	// publicRenewal is a quarter of the hour for which a relay keeps a reservation by default.
	publicRenewal       = 15 * time.Minute
	firstRelaySearchGap = time.Second
	maxRelaySearchGap   = 2 * time.Minute
	// relayWait is how long an invite waits for the first reservation.
	relayWait = 15 * time.Second
)

var errUnlimited = errors.New("it sets no limit, so a link could come to run through a stranger")

// PublicRelays keeps a node's reservations while the internet switch is on.
type PublicRelays struct {
	*base
	dialer *Dialer
	relay  *Relay
	dht    *DHT

	keeper atomic.Pointer[relayKeeper] // nil while the switch is off
	// held is replaced, never modified: by run, and by stop once that has returned.
	held atomic.Pointer[[]publicRelay]
}

// relayKeeper is the goroutine that finds and renews the reservations, from one start to its stop.
type relayKeeper struct {
	tasks *tasks.Group
	began time.Time
	moved tasks.Signal
	tried atomic.Bool // the first two searches have ended
}

// publicRelay is one reservation, which ends with its connection.
type publicRelay struct {
	conn     network.Conn
	circuits []ma.Multiaddr
	renewed  time.Time
}

func (p *PublicRelays) start() {
	k := &relayKeeper{tasks: tasks.New(p.ctx), began: time.Now(), moved: make(tasks.Signal, 1)}
	p.keeper.Store(k)
	k.tasks.Start(func() { p.run(k) })
}

func (p *PublicRelays) stop() {
	k := p.keeper.Swap(nil)
	if k == nil {
		return
	}
	k.tasks.Stop()
	for _, r := range p.all() {
		_ = p.libp2p.Network().ClosePeer(r.conn.RemotePeer()) // the protocol has no other way to give one up
	}
	p.held.Store(nil)
}

func (p *PublicRelays) on() bool { return p.keeper.Load() != nil }

// moved has every reservation renewed, since the machine may be on another network.
func (p *PublicRelays) moved() {
	if k := p.keeper.Load(); k != nil {
		k.moved.Raise()
	}
}

// searching reports whether the first reservation is still worth waiting for.
func (p *PublicRelays) searching() bool {
	k := p.keeper.Load()
	return k != nil && !k.tried.Load() && p.Count() == 0 && time.Since(k.began) < relayWait
}

func (p *PublicRelays) all() []publicRelay {
	if held := p.held.Load(); held != nil {
		return *held
	}
	return nil
}

func (p *PublicRelays) holds(id peer.ID) bool {
	return slices.ContainsFunc(p.all(), func(r publicRelay) bool { return r.conn.RemotePeer() == id })
}

func (p *PublicRelays) run(k *relayKeeper) {
	ctx := k.tasks.Ctx
	ticker := pause.NewTicker(watchInterval)
	defer ticker.Stop()
	for gap, due, moved := firstRelaySearchGap, time.Now(), false; ; {
		if p.dropLost(ctx, moved) || moved {
			gap, due = firstRelaySearchGap, time.Now()
		}
		if len(p.all()) < maxPublicRelays && !time.Now().Before(due) {
			p.search(ctx)
			if gap > firstRelaySearchGap {
				k.tried.Store(true)
			}
			gap, due = min(2*gap, maxRelaySearchGap), time.Now().Add(gap)
		}
		select {
		case <-ctx.Done():
			return
		case <-k.moved:
			moved = true
		case <-ticker.C:
			ticker.Again()
			moved = false
		}
	}
}

// dropLost renews the reservations that are due, or all, and reports whether any has been lost.
func (p *PublicRelays) dropLost(ctx context.Context, renewAll bool) bool {
	var kept []publicRelay
	held := p.all()
	for _, r := range held {
		if !r.conn.IsClosed() && (renewAll || time.Since(r.renewed) > publicRenewal) {
			if r.renewed = time.Now(); p.reserve(ctx, r.conn.RemotePeer()) != nil {
				_ = r.conn.Close()
			}
		}
		if !r.conn.IsClosed() {
			kept = append(kept, r)
		}
	}
	p.held.Store(&kept)
	return len(held) > len(kept)
}

func (p *PublicRelays) reserve(ctx context.Context, id peer.ID) error {
	granted, err := p.relay.reserve(ctx, id)
	if err == nil && granted.LimitDuration == 0 && granted.LimitData == 0 {
		_ = p.libp2p.Network().ClosePeer(id)
		return errUnlimited
	}
	return err
}

func (p *PublicRelays) search(ctx context.Context) {
	candidates, err := p.dht.neighbours(ctx)
	if err != nil || p.plan.deaf { // a node that listens nowhere cannot punch
		p.log.Debug("not asking any public relay", "err", err)
		return
	}
	// One that has both kinds of address can be reached by any friend.
	lacksAFamily := func(id peer.ID) int {
		addrs := p.dialer.publicAddrsOf(id)
		if slices.ContainsFunc(addrs, isIPv6) && slices.ContainsFunc(addrs, IsPublic) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(candidates, func(a, b peer.ID) int { return lacksAFamily(a) - lacksAFamily(b) })
	for _, id := range candidates {
		conn := p.dialer.Direct(id) // the search has just made one to each that answers
		if conn == nil || p.holds(id) || p.owner.Knows(id) || len(p.all()) == maxPublicRelays {
			continue
		}
		if err := p.reserve(ctx, id); err != nil {
			p.log.Debug("a node of the DHT does not relay for this one", "peer", id.String(), "err", err)
			continue
		}
		circuits := Circuits(id, slices.Insert(p.dialer.publicAddrsOf(id), 0, conn.RemoteMultiaddr()))
		p.held.Store(new(append(slices.Clone(p.all()), publicRelay{conn, circuits, time.Now()})))
	}
}

// Count counts the public relays that take calls for this node.
func (p *PublicRelays) Count() int { return len(p.all()) }

// PunchCircuits returns this node's addresses at the public relays, the most useful first.
func (p *PublicRelays) PunchCircuits() (addrs []ma.Multiaddr) {
	var overTCP []ma.Multiaddr
	for _, r := range p.all() {
		for _, circuit := range r.circuits {
			if IsTCP(circuit) {
				overTCP = append(overTCP, forPunching(circuit))
			} else {
				addrs = append(addrs, forPunching(circuit))
			}
		}
	}
	return append(addrs, overTCP...)
}
