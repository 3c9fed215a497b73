package reach

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	circuit "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/proto"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/worldnode/worldnode/state/pause"
)

// A node with no member outside learns its outer address from the nodes of the DHT that it calls, as
// from STUN servers. A peer reports only the address from which a connection began, and QUIC keeps a
// connection when the router's address changes. So a fresh answer takes a fresh connection.

const (
	maxObservations = 8
	observationLife = 10 * time.Second // after which a punch asks again
	observers       = 2
	observeTimeout  = 1500 * time.Millisecond
)

// observations are the latest sightings by strangers, which outlast their connections. The zero value is ready.
type observations struct {
	asking sync.Mutex // held while fresh ones are fetched

	mu     sync.Mutex
	latest []Sighting // the newest first, and one from each peer
	at     time.Time  // of the newest
}

func (o *observations) add(seen Sighting) {
	o.mu.Lock()
	defer o.mu.Unlock()
	others := slices.DeleteFunc(o.latest, func(s Sighting) bool { return s.By == seen.By })
	o.latest, o.at = slices.Insert(others[:min(len(others), maxObservations-1)], 0, seen), time.Now()
}

func (o *observations) forget() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.latest = nil
}

func (o *observations) all() []Sighting {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.latest)
}

func (o *observations) since(t time.Time) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.latest) >= observers && o.at.After(t)
}

// NAT returns what lies between this node and the internet. If the DHT is on, it may take a moment to ask.
func (h *Host) NAT(ctx context.Context) NAT {
	if d := h.dht.Load(); d != nil {
		d.calls.Run(func() { h.observe(ctx, d) })
	}
	var seen []ma.Multiaddr
	for _, s := range h.observed.all() {
		seen = append(seen, s.At)
	}
	asking := h.awaitsRouter() // read first, or a mapping that comes meanwhile would show in neither
	nat := classify(h.Addrs(), seen)
	nat.Asking = asking
	return nat
}

func (h *Host) observe(ctx context.Context, d *directory) {
	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	h.observed.asking.Lock()
	defer h.observed.asking.Unlock()
	began := time.Now()
	if h.observed.since(began.Add(-observationLife)) {
		return
	}
	spare := slices.DeleteFunc(d.RoutingTable().ListPeers(), h.dependsOn)
	rand.Shuffle(len(spare), func(i, j int) { spare[i], spare[j] = spare[j], spare[i] })
	var dials sync.WaitGroup
	for _, id := range spare[:min(len(spare), observers)] {
		dials.Go(func() {
			addrs := h.publicAddrsOf(id)
			_ = h.libp2p.Network().ClosePeer(id)
			_, _ = h.Dial(ctx, id, addrs) // another may answer
		})
	}
	dials.Wait()
	for len(spare) > 0 && !h.observed.since(began) && pause.For(ctx, pollInterval/5) == nil {
	}
}

// dependsOn reports whether this node depends on its connection to a peer, as a member's or a relay's.
func (h *Host) dependsOn(id peer.ID) bool {
	carries := func(s network.Stream) bool {
		return s.Protocol() == circuit.ProtoIDv2Hop || s.Protocol() == circuit.ProtoIDv2Stop
	}
	return h.owner.Knows(id) || h.public.Load().holds(id) ||
		slices.ContainsFunc(h.libp2p.Network().ConnsToPeer(id), func(c network.Conn) bool { return slices.ContainsFunc(c.GetStreams(), carries) })
}
