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

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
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

// base is what all the parts of a Host share. It does not change once New has returned.
type base struct {
	libp2p host.Host
	plan   plan
	owner  Owner
	log    *slog.Logger
	ctx    context.Context // ends when the Host begins to close
}

// Host puts the parts together, and starts and stops them. Each part uses only those above it here,
// and all are safe for concurrent use.
type Host struct {
	*base
	gater *gater

	Listener     *Listener
	Dialer       *Dialer
	Relay        *Relay
	DHT          *DHT
	PublicRelays *PublicRelays
	Observer     *Observer
	Puncher      *Puncher
	sweeper      *sweeper
	watcher      *watcher
	Internet     *Internet

	cancel context.CancelFunc
	wg     sync.WaitGroup
}

// New returns a Host that does nothing until Start.
func New(cfg Config, owner Owner) (*Host, error) {
	p, err := cfg.parse()
	if err != nil {
		return nil, err
	}
	resources, err := newResources(owner)
	if err != nil {
		return nil, err
	}
	h := assemble(&base{plan: p, owner: owner, log: cfg.Log}) // first, since libp2p asks for the addresses as it is made
	h.libp2p, err = newLibp2p(cfg.Seed, h.gater, &h.Dialer.hedger, libp2p.ResourceManager(resources), libp2p.AddrsFactory(h.published))
	if err != nil {
		return nil, err
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	return h, nil
}

func assemble(b *base) *Host {
	h := &Host{base: b, gater: &gater{plan: b.plan}, Listener: &Listener{base: b}, Dialer: &Dialer{base: b}, Relay: &Relay{base: b}}
	h.DHT = &DHT{base: b, dialer: h.Dialer}
	h.PublicRelays = &PublicRelays{base: b, dialer: h.Dialer, relay: h.Relay, dht: h.DHT}
	h.Observer = &Observer{base: b, listener: h.Listener, dialer: h.Dialer, dht: h.DHT, relays: h.PublicRelays, sightings: map[network.Conn]Sighting{}}
	h.Puncher = &Puncher{base: b, listener: h.Listener, dialer: h.Dialer, observer: h.Observer, punches: tasks.New(context.Background())}
	h.sweeper = &sweeper{base: b, relays: h.PublicRelays, puncher: h.Puncher, arrived: make(tasks.Signal, 1)}
	h.watcher = &watcher{base: b, listener: h.Listener, relays: h.PublicRelays, observer: h.Observer, switched: make(chan portMapSwitch), portMap: b.plan.PortMap}
	h.Internet = &Internet{base: b, listener: h.Listener, dht: h.DHT, relays: h.PublicRelays, observer: h.Observer, watcher: h.watcher}
	return h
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
		libp2p.ConnectionManager(connmgr.NullConnMgr{}), // the sweeper closes the connections that nothing uses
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
		ConnectedF:    func(network.Network, network.Conn) { h.sweeper.arrived.Raise() },
		DisconnectedF: func(_ network.Network, c network.Conn) { h.Observer.disconnected(c) },
	})
	if err := errors.Join(h.Relay.start(), h.Observer.start(&h.wg), h.Puncher.start(), h.Listener.listen()); err != nil {
		return err
	}
	ips := h.watcher.interfaces()
	h.Listener.refresh(ips, nil)
	if h.plan.DHT {
		if err := h.DHT.start(); err != nil {
			return err
		}
	}
	h.wg.Go(func() { h.sweeper.run(id) })
	h.Listener.setAsking(h.plan.PortMap)
	if !h.plan.Loopback {
		h.wg.Go(func() { h.watcher.run(ips) })
	}
	return h.Internet.Set(h.plan.Internet)
}

// Close returns once the Host's goroutines have.
func (h *Host) Close() error {
	h.cancel()
	h.wg.Wait()
	err := errors.Join(h.Internet.close(), h.Relay.close(), h.Puncher.close())
	defer h.Puncher.punches.Stop() // a punch ends only once libp2p has closed
	h.gater.close()
	return errors.Join(err, h.libp2p.Close())
}

// published is what libp2p tells any peer that asks. Circuits name members, so
// they are there only for the DHT.
func (h *Host) published([]ma.Multiaddr) []ma.Multiaddr {
	if h.DHT.On() {
		return slices.Concat(h.Listener.Addrs(), h.owner.Circuits(), h.PublicRelays.PunchCircuits())
	}
	return h.Listener.Addrs()
}
