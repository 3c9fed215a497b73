package replicate

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	"golang.org/x/sync/semaphore"

	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/replicate/internal/contacts"
	"github.com/worldnode/worldnode/replicate/internal/datagram"
	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/replicate/internal/relay"
	"github.com/worldnode/worldnode/replicate/internal/tasks"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// maxProving bounds the strangers that are showing their membership at once.
const maxProving = 32

// Standalone says whom a standalone relay serves.
type Standalone = relay.Standalone

// Config is how a Network listens, and what it may do to be found.
type Config struct {
	Identity *roles.Identity
	Listen   []string // multiaddrs, or the word "none"; with no entry, TCP and QUIC on Port
	Port     int      // used if it is free; 0 means any
	Loopback bool     // listen on and dial loopback addresses only

	// Upload is the budget for realtime keys beyond the local network, in bytes a second, or 0 for none.
	Upload int64

	Announce           []string
	Relays             []roles.Pass // used for every room
	Internet           bool         // the switch of SetInternet, at the start
	MDNS, PortMap, DHT bool
	Bootstrap          []string
	// Standalone, if set, makes this a relay that has no rooms. With DHT it serves one.
	Standalone *Standalone

	Log *slog.Logger
}

func (cfg Config) reach() reach.Config {
	r := reach.Config{
		Listen: cfg.Listen, Port: cfg.Port, Loopback: cfg.Loopback, Announce: cfg.Announce,
		Internet: cfg.Internet, MDNS: cfg.MDNS, PortMap: cfg.PortMap, DHT: cfg.DHT, Bootstrap: cfg.Bootstrap, Log: cfg.Log,
	}
	if s := cfg.Standalone; s != nil {
		r.ServeDHT, r.RelayRate, r.PeerRate = true, s.Rate, s.PeerRate
	}
	return r
}

// Check returns what Listen would refuse in the Config, and opens no socket.
func (cfg Config) Check() error { return cfg.reach().Check() }

// Network is a node's side of all its connections. It is safe for concurrent use.
type Network struct {
	cfg     Config
	self    roles.Member
	host    *reach.Host
	tasks   *tasks.Group
	started time.Time
	proving chan struct{} // a semaphore
	probing chan struct{} // likewise
	// These bound the calls that all rooms have under way in the DHT. A listing is far slower than a search.
	listing, searching *semaphore.Weighted

	budget    fanout.Budget
	datagrams datagram.Mux

	reservations relay.Client
	relayServer  *relay.Server             // nil unless it is a standalone relay
	expected     tasks.Holds[roles.Member] // peers that a join is talking to
	guests       tasks.Holds[guest]

	// mu is taken under libp2p's locks, so libp2p is never called with it held.
	mu      sync.Mutex
	meshes  map[roles.ID]*Mesh
	blocked map[roles.Member]bool
	found   map[finding][][]byte
}

// Listen starts a Network.
func Listen(cfg Config) (_ *Network, err error) {
	n := &Network{
		cfg: cfg, self: cfg.Identity.Member(), tasks: tasks.New(context.Background()), started: time.Now(),
		proving: make(chan struct{}, maxProving), probing: make(chan struct{}, maxProbing),
		listing: semaphore.NewWeighted(maxDHTCalls), searching: semaphore.NewWeighted(maxDHTCalls),
		meshes: map[roles.ID]*Mesh{}, found: map[finding][][]byte{},
	}
	n.budget.Rate, n.datagrams.Tasks = cfg.Upload, n.tasks
	if cfg.Standalone != nil {
		n.relayServer = relay.NewServer(*cfg.Standalone, cfg.Log)
	}
	hostConfig := cfg.reach()
	hostConfig.Seed = cfg.Identity.Seed()
	if n.host, err = reach.New(hostConfig, hostOwner{n}); err != nil {
		return nil, err
	}
	n.reservations.Host, n.reservations.Tasks, n.reservations.Log = n.host, n.tasks, cfg.Log
	err = n.host.Start(wire.ProtocolID, func(raw network.Stream) {
		if s := (&wire.Stream{Stream: raw}); !n.tasks.Start(func() { n.route(s) }) {
			s.Abort()
		}
	})
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	n.updateReservations()
	return n, nil
}

// Close returns once every goroutine has. Every Mesh must be closed first.
func (n *Network) Close() error {
	n.tasks.Cancel()
	err := n.host.Close() // unblocks whatever is reading a stream
	n.tasks.Stop()
	return err
}

// Port returns the port to ask for next time, or 0 if the addresses were given.
func (n *Network) Port() int { return n.host.Listener.Port() }

// SetInternet turns port mapping, the DHT and the public relays on or off.
func (n *Network) SetInternet(on bool) error { return n.host.Internet.Set(on) }

// Internet reports whether they are on.
func (n *Network) Internet() bool { return n.host.Internet.On() }

// NAT returns what lies between this node and the internet, as far as it can tell within a moment.
func (n *Network) NAT(ctx context.Context) NAT { return n.host.Observer.NAT(ctx) }

// Relays returns the node's own standalone relays.
func (n *Network) Relays() []roles.Pass { return n.cfg.Relays }

// Addrs returns the addresses that this node gives to others, circuits apart.
func (n *Network) Addrs() (all []string) {
	for _, addr := range n.host.Listener.Addrs() {
		all = append(all, addr.String())
	}
	return all
}

// Contact returns this node as an invite to any room may name it.
func (n *Network) Contact() roles.Contact {
	return roles.Contact{Member: n.self, Addrs: contacts.Pack(n.host.Listener.Addrs(), relay.Circuits(n.host, n.cfg.Relays))}
}

// Pass returns what lets a node use this standalone relay.
func (n *Network) Pass(ctx context.Context) roles.Pass {
	n.host.Internet.AwaitAddrs(ctx)
	return roles.Pass{Relay: roles.Contact{Member: n.self, Addrs: contacts.Pack(n.host.Listener.Addrs(), nil)}, Key: n.cfg.Standalone.Key}
}

// Block cuts this node off from exactly these members, as a broken network would.
func (n *Network) Block(members []roles.Member) {
	n.mu.Lock()
	n.blocked = map[roles.Member]bool{}
	for _, m := range members {
		n.blocked[m] = true
	}
	n.mu.Unlock()
	for _, m := range n.allMeshes() {
		m.dropUnwelcome()
		m.book.Hurry()
	}
}

func (n *Network) allMeshes() []*Mesh {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Values(n.meshes))
}

func (n *Network) isBlocked(m roles.Member) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.blocked[m]
}

func (n *Network) updateReservations() {
	n.mu.Lock()
	defer n.mu.Unlock()
	var rooms []*roles.State
	for _, m := range n.meshes {
		rooms = append(rooms, m.room.Members())
	}
	n.reservations.Update(n.cfg.Relays, rooms)
}

// route reads an incoming stream's hello, and hands the stream on. The host
// bounds how many a stranger can have.
func (n *Network) route(s *wire.Stream) {
	from, ok := roles.MemberOfPeer(string(s.Conn().RemotePeer()))
	if !ok || n.isBlocked(from) {
		s.Abort()
		return
	}
	h, err := s.ReceiveHello()
	if err != nil {
		s.Abort()
		return
	}
	n.mu.Lock()
	m := n.meshes[h.Room]
	n.mu.Unlock()
	switch {
	case h.Version < wire.Version:
		v := wire.Refusal(roles.Protocol.Errorf("the room uses a newer worldnode (peer protocol %d, not %d); upgrade yours", wire.Version, h.Version))
		v.Newer = true
		s.SendLast(v)
	case h.Version > wire.Version:
		if m != nil && m.room.Welcome(from) {
			why := roles.Protocol.Errorf("it speaks peer protocol %d and this node speaks %d; upgrade this node", h.Version, wire.Version)
			m.room.Tasks.Run(func() { m.h.Session.Refused(from, why, nil) })
		}
		s.Refuse(roles.Protocol.Errorf("the member that answered runs an older worldnode (peer protocol %d, not %d) and must upgrade", wire.Version, h.Version))
	case h.Purpose == wire.ForKnock:
		n.answerKnock(s, from, h)
	case s.Conn().Stat().Limited:
		s.Abort()
	case h.Purpose == wire.ForProbe:
		n.answerProbe(s, h)
	case h.Purpose == wire.ForReservation:
		n.relayServer.Accept(n.tasks.Ctx, s, from)
	case h.Purpose == wire.ForCircuit && n.relayServer != nil:
		s.SendLast(wire.Verdict{})
	case m == nil || !m.room.Tasks.Run(func() { m.accept(s, from, h) }):
		s.Refuse(roles.Unreachable.Errorf("the member that answered has left the room; ask for a new invite"))
	}
}

// hostOwner is a Network as its host sees it: who is a stranger, and who is relayed.
type hostOwner struct{ net *Network }

func (o hostOwner) Knows(id peer.ID) bool {
	m := reach.MemberOf(id)
	return o.net.reservations.Uses(m) || o.net.expected.Has(m) || o.MayReserve(id)
}

func (o hostOwner) MayReserve(id peer.ID) bool {
	m := reach.MemberOf(id)
	o.net.mu.Lock()
	defer o.net.mu.Unlock()
	return o.net.relayServer.Serves(m) || o.net.shareRoomLocked(m, m)
}

// MayRelay lets anyone call a standalone relay's client, who gives a stranger
// the admission protocol and nothing else.
func (o hostOwner) MayRelay(caller, called peer.ID) bool {
	from, to := reach.MemberOf(caller), reach.MemberOf(called)
	o.net.mu.Lock()
	defer o.net.mu.Unlock()
	return o.net.relayServer.Serves(to) || o.net.guests.Has(guest{from, to}) || o.net.shareRoomLocked(from, to)
}

// shareRoomLocked reports whether a and b are both members of one of this node's rooms.
func (n *Network) shareRoomLocked(a, b roles.Member) bool {
	for _, m := range n.meshes {
		if members := m.room.Members(); members.Role(a) != routes.None && members.Role(b) != routes.None {
			return !n.blocked[a] && !n.blocked[b]
		}
	}
	return false
}

func (o hostOwner) Circuits() (circuits []ma.Multiaddr) {
	for _, m := range o.net.allMeshes() {
		circuits = append(circuits, m.paths.Own().Circuits...)
	}
	circuits = ma.Unique(circuits)
	return circuits[:min(len(circuits), contacts.MaxAddrs)]
}

func (o hostOwner) Moved() {
	for _, m := range o.net.allMeshes() {
		m.book.Hurry()
		m.searchNow.Raise()
		m.listNow.Raise()
	}
	o.net.reservations.Retry()
}

func (o hostOwner) Found(info peer.AddrInfo) { o.net.learnFound(info, byMDNS) }
