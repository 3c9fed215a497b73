// Package reach gets a connection to a peer through whatever lies between: it
// is the libp2p host, with its relay, hole punching, port mapping, mDNS, DHT and public relays.
//
// It knows nothing of rooms. Its Owner says who is a stranger and who may be
// relayed. It dials only addresses that it is handed, unless the DHT is on, and
// in loopback mode only loopback ones.
package reach

import (
	"context"
	"crypto/ed25519"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	"github.com/libp2p/go-libp2p/p2p/protocol/holepunch"
	ma "github.com/multiformats/go-multiaddr"
	"go.uber.org/fx"

	"github.com/worldnode/worldnode/replicate/internal/tasks"
)

// Owner is what a Host serves. Its methods are called from any goroutine,
// some under libp2p's locks, so they neither block nor call the Host.
type Owner interface {
	// Knows reports whether a peer is more than a stranger.
	Knows(peer.ID) bool
	MayReserve(peer.ID) bool
	MayRelay(from, to peer.ID) bool
	// Circuits returns the addresses at which relays reach this node.
	Circuits() []ma.Multiaddr
	// Moved says that this node's addresses have changed, or that it has slept.
	Moved()
	// Found takes a peer that mDNS has seen.
	Found(peer.AddrInfo)
}

// Host is safe for concurrent use.
type Host struct {
	libp2p host.Host
	plan   plan
	gater  *gater
	owner  Owner
	log    *slog.Logger
	port   int
	hedger hedger

	relay   *relay.Relay
	puncher *holepunch.Service // nil in loopback mode
	arrived tasks.Signal       // a peer has connected

	switching  sync.Mutex                   // held while the next two change
	dht        atomic.Pointer[directory]    // nil while it is off
	public     atomic.Pointer[publicRelays] // nil while the internet is off
	switched   chan chan struct{}           // watch closes what it is sent, once it has followed the switch
	observed   observations
	traversing tasks.Holds[peer.ID] // peers that may punch, strangers or not

	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup
	// punching ends only once libp2p has closed.
	punching *tasks.Group

	mu        sync.Mutex
	addrs     []ma.Multiaddr // see Addrs
	forwarded []ma.Multiaddr // what the router has mapped
	asked     time.Time      // when the router was first asked, or zero while it is not
	sightings map[network.Conn]Sighting
}

// New returns a Host that does nothing until Start.
func New(cfg Config, owner Owner) (*Host, error) {
	p, err := cfg.parse()
	if err != nil {
		return nil, err
	}
	h := &Host{
		plan: p, gater: &gater{plan: p}, owner: owner, log: cfg.Log, punching: tasks.New(context.Background()),
		arrived: make(tasks.Signal, 1), switched: make(chan chan struct{}), sightings: map[network.Conn]Sighting{},
	}
	resources, err := newResources(owner)
	if err != nil {
		return nil, err
	}
	h.libp2p, err = newLibp2p(cfg.Seed, h.gater, &h.hedger, libp2p.ResourceManager(resources), libp2p.AddrsFactory(h.published))
	if err != nil {
		return nil, err
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	return h, nil
}

func newLibp2p(seed [32]byte, gate *gater, dials *hedger, more ...libp2p.Option) (host.Host, error) {
	key, err := crypto.UnmarshalEd25519PrivateKey(ed25519.NewKeyFromSeed(seed[:]))
	if err != nil {
		return nil, err
	}
	// Past its own limit of 64, libp2p would forget addresses at random, the one that works among them.
	peers, err := pstoremem.NewPeerstore(pstoremem.WithMaxAddressesPerPeer(maxDialsPerPeer))
	if err != nil {
		return nil, err
	}
	return libp2p.New(append(more,
		libp2p.Identity(key),
		libp2p.Peerstore(peers),
		libp2p.UserAgent("worldnode"),
		libp2p.NoListenAddrs,
		libp2p.DisableRelay(),
		libp2p.WithFxOption(fx.Invoke(addCircuits)),
		tcpTransport(dials),
		datelessQUIC(dials),
		secureStreams(),
		libp2p.ConnectionManager(connmgr.NullConnMgr{}), // sweep closes the connections that nothing uses
		libp2p.ConnectionGater(gate),
		libp2p.DialRanker(rankDials), //nolint:staticcheck // its successor takes the same function
		// Dials to members who are offline would convince these that UDP or IPv6 does not work.
		libp2p.UDPBlackHoleSuccessCounter(nil),
		libp2p.IPv6BlackHoleSuccessCounter(nil),
		libp2p.DisableMetrics(),
		libp2p.DisableIdentifyAddressDiscovery(), // it waits for four witnesses
		libp2p.Ping(false),
	)...)
}

// Start listens, and hands the streams of one protocol to handle. After an error, the caller closes the Host.
func (h *Host) Start(id protocol.ID, handle network.StreamHandler) error {
	h.libp2p.SetStreamHandler(id, handle)
	h.libp2p.Network().Notify(&network.NotifyBundle{
		ConnectedF:    func(network.Network, network.Conn) { h.arrived.Raise() },
		DisconnectedF: func(_ network.Network, c network.Conn) { h.forget(c) },
	})
	if err := errors.Join(h.startRelay(), h.startPunching(), h.listen()); err != nil {
		return err
	}
	ips := h.interfaces()
	h.refresh(ips, nil)
	if h.plan.DHT {
		if err := h.startDHT(); err != nil {
			return err
		}
	}
	h.wg.Go(func() { h.sweep(id) })
	h.noteAsking()
	if !h.plan.Loopback {
		h.wg.Go(func() { h.watch(ips) })
	}
	return h.SetInternet(h.plan.Internet)
}

// Close returns once the Host's goroutines have.
func (h *Host) Close() (err error) {
	h.cancel()
	h.wg.Wait()
	h.switching.Lock()
	h.public.Swap(nil).close()
	err = h.stopDHT()
	h.switching.Unlock()
	if h.relay != nil {
		err = errors.Join(err, h.relay.Close())
	}
	if h.puncher != nil {
		err = errors.Join(err, h.puncher.Close())
	}
	defer h.punching.Stop()
	h.gater.close()
	return errors.Join(err, h.libp2p.Close())
}

// Port returns the port to ask for next time, or 0 if the addresses were given.
func (h *Host) Port() int { return h.port }

// Addrs returns where others may reach this node without a relay, the most useful first.
func (h *Host) Addrs() []ma.Multiaddr {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.addrs)
}

// published is what libp2p tells any peer that asks. Circuits name members, so
// they are there only for the DHT.
func (h *Host) published([]ma.Multiaddr) []ma.Multiaddr {
	if h.InDHT() {
		return slices.Concat(h.Addrs(), h.owner.Circuits(), h.PunchCircuits())
	}
	return h.Addrs()
}
