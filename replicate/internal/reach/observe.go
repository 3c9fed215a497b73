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

// forgetStrangers drops what the nodes of the DHT have reported, which may no longer hold.
func (o *Observer) forgetStrangers() { o.strangers.forget() }

// NAT returns what lies between this node and the internet. If the DHT is on, it may take a moment to ask.
func (o *Observer) NAT(ctx context.Context) NAT {
	if d := o.dht.running.Load(); d != nil {
		d.calls.Run(func() { o.observe(ctx, d) })
	}
	var seen []ma.Multiaddr
	for _, s := range o.strangers.all() {
		seen = append(seen, s.At)
	}
	asking := o.listener.awaitsRouter() // read first, or a mapping that comes meanwhile would show in neither
	nat := classify(o.listener.Addrs(), seen)
	nat.Asking = asking
	return nat
}

func (o *Observer) observe(ctx context.Context, d *directory) {
	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	o.strangers.asking.Lock()
	defer o.strangers.asking.Unlock()
	began := time.Now()
	if o.strangers.since(began.Add(-observationLife)) {
		return
	}
	spare := slices.DeleteFunc(d.RoutingTable().ListPeers(), o.dependsOn)
	rand.Shuffle(len(spare), func(i, j int) { spare[i], spare[j] = spare[j], spare[i] })
	var dials sync.WaitGroup
	for _, id := range spare[:min(len(spare), observers)] {
		dials.Go(func() {
			addrs := o.dialer.publicAddrsOf(id)
			_ = o.libp2p.Network().ClosePeer(id)
			_, _ = o.dialer.Dial(ctx, id, addrs) // another may answer
		})
	}
	dials.Wait()
	for len(spare) > 0 && !o.strangers.since(began) && pause.For(ctx, pollInterval/5) == nil {
	}
}

// dependsOn reports whether this node depends on its connection to a peer, as a member's or a relay's.
func (o *Observer) dependsOn(id peer.ID) bool {
	carries := func(s network.Stream) bool {
		return s.Protocol() == circuit.ProtoIDv2Hop || s.Protocol() == circuit.ProtoIDv2Stop
	}
	return o.owner.Knows(id) || o.relays.holds(id) ||
		slices.ContainsFunc(o.libp2p.Network().ConnsToPeer(id), func(c network.Conn) bool { return slices.ContainsFunc(c.GetStreams(), carries) })
}
