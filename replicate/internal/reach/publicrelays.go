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
	manet "github.com/multiformats/go-multiaddr/net"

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

// publicRelays keeps a node's reservations. A nil one has none.
type publicRelays struct {
	host  *Host
	tasks *tasks.Group
	began time.Time
	moved tasks.Signal
	tried atomic.Bool // the first two searches have ended
	// held is replaced, never modified, and only by run.
	held atomic.Pointer[[]publicRelay]
}

// publicRelay is one reservation, which ends with its connection.
type publicRelay struct {
	conn     network.Conn
	circuits []ma.Multiaddr
	renewed  time.Time
}

func (h *Host) startPublicRelays() *publicRelays {
	p := &publicRelays{host: h, tasks: tasks.New(h.ctx), began: time.Now(), moved: make(tasks.Signal, 1)}
	p.held.Store(new([]publicRelay))
	p.tasks.Start(p.run)
	return p
}

func (p *publicRelays) all() []publicRelay {
	if p == nil {
		return nil
	}
	return *p.held.Load()
}

func (p *publicRelays) holds(id peer.ID) bool {
	return slices.ContainsFunc(p.all(), func(r publicRelay) bool { return r.conn.RemotePeer() == id })
}

// searching reports whether the first reservation is still worth waiting for.
func (p *publicRelays) searching() bool {
	return p != nil && !p.tried.Load() && len(p.all()) == 0 && time.Since(p.began) < relayWait
}

func (p *publicRelays) close() {
	if p == nil {
		return
	}
	p.tasks.Stop()
	for _, r := range p.all() {
		_ = p.host.libp2p.Network().ClosePeer(r.conn.RemotePeer()) // the protocol has no other way to give one up
	}
}

func (p *publicRelays) run() {
	ctx := p.tasks.Ctx
	ticker := pause.NewTicker(watchInterval)
	defer ticker.Stop()
	for gap, due, moved := firstRelaySearchGap, time.Now(), false; ; {
		if p.dropLost(ctx, moved) || moved {
			gap, due = firstRelaySearchGap, time.Now()
		}
		if len(p.all()) < maxPublicRelays && !time.Now().Before(due) {
			p.search(ctx)
			if gap > firstRelaySearchGap {
				p.tried.Store(true)
			}
			gap, due = min(2*gap, maxRelaySearchGap), time.Now().Add(gap)
		}
		select {
		case <-ctx.Done():
			return
		case <-p.moved:
			moved = true
		case <-ticker.C:
			ticker.Again()
			moved = false
		}
	}
}

// dropLost renews the reservations that are due, or all, and reports whether any has been lost.
func (p *publicRelays) dropLost(ctx context.Context, renewAll bool) bool {
	var kept []publicRelay
	for _, r := range p.all() {
		if !r.conn.IsClosed() && (renewAll || time.Since(r.renewed) > publicRenewal) {
			if r.renewed = time.Now(); p.reserve(ctx, r.conn.RemotePeer()) != nil {
				_ = r.conn.Close()
			}
		}
		if !r.conn.IsClosed() {
			kept = append(kept, r)
		}
	}
	return len(*p.held.Swap(&kept)) > len(kept)
}

func (p *publicRelays) reserve(ctx context.Context, id peer.ID) error {
	granted, err := p.host.reserve(ctx, id)
	if err == nil && granted.LimitDuration == 0 && granted.LimitData == 0 {
		_ = p.host.libp2p.Network().ClosePeer(id)
		return errUnlimited
	}
	return err
}

func (p *publicRelays) search(ctx context.Context) {
	h := p.host
	candidates, err := h.neighbours(ctx)
	if err != nil || h.plan.deaf { // a node that listens nowhere cannot punch
		h.log.Debug("not asking any public relay", "err", err)
		return
	}
	// One that has both kinds of address can be reached by any friend.
	lacksAFamily := func(id peer.ID) int {
		addrs := h.publicAddrsOf(id)
		if slices.ContainsFunc(addrs, isIPv6) && slices.ContainsFunc(addrs, IsPublic) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(candidates, func(a, b peer.ID) int { return lacksAFamily(a) - lacksAFamily(b) })
	for _, id := range candidates {
		conn := h.Direct(id) // the search has just made one to each that answers
		if conn == nil || p.holds(id) || h.owner.Knows(id) || len(p.all()) == maxPublicRelays {
			continue
		}
		if err := p.reserve(ctx, id); err != nil {
			h.log.Debug("a node of the DHT does not relay for this one", "peer", id.String(), "err", err)
			continue
		}
		circuits := Circuits(id, slices.Insert(h.publicAddrsOf(id), 0, conn.RemoteMultiaddr()))
		p.held.Store(new(append(slices.Clone(p.all()), publicRelay{conn, circuits, time.Now()})))
	}
}

// publicAddrsOf returns those that a peer has given for itself, in a fixed order.
func (h *Host) publicAddrsOf(id peer.ID) []ma.Multiaddr {
	addrs := ma.FilterAddrs(h.libp2p.Peerstore().Addrs(id), isDirect, manet.IsPublicAddr)
	slices.SortFunc(addrs, ma.Multiaddr.Compare)
	return addrs
}

// PublicRelays counts the public relays that take calls for this node.
func (h *Host) PublicRelays() int { return len(h.public.Load().all()) }

// PunchCircuits returns this node's addresses at the public relays, the most useful first.
func (h *Host) PunchCircuits() (addrs []ma.Multiaddr) {
	var overTCP []ma.Multiaddr
	for _, r := range h.public.Load().all() {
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
