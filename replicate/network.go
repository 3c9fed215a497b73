package replicate

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/multiformats/go-multistream"

	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/roles"
)

const (
	helloTimeout = 5 * time.Second
	// roundTimeout bounds one request and its reply, which can be over a MiB.
	roundTimeout = 60 * time.Second
	// maxProving bounds the strangers that are showing their membership at once.
	maxProving = 32
)

// Config is how a Network listens, and what it may do to be found.
type Config struct {
	Identity *roles.Identity
	Listen   []string // multiaddrs, or the word "none"; with no entry, TCP and QUIC on Port
	Port     int      // used if it is free; 0 means any
	Loopback bool     // listen on and dial loopback addresses only

	Announce           []string
	Relays             []roles.Pass // used for every room
	MDNS, PortMap, DHT bool
	Bootstrap          []string
	// Standalone, if set, makes this a relay that has no rooms. With DHT it serves one.
	Standalone *Standalone

	Log *slog.Logger
}

func (cfg Config) reach() reach.Config {
	r := reach.Config{
		Listen: cfg.Listen, Port: cfg.Port, Loopback: cfg.Loopback, Announce: cfg.Announce,
		MDNS: cfg.MDNS, PortMap: cfg.PortMap, DHT: cfg.DHT, Bootstrap: cfg.Bootstrap, Log: cfg.Log,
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
	tasks   *tasks
	started time.Time
	proving chan struct{} // a semaphore
	probing chan struct{} // likewise
	rosters *rosters      // nil unless it is a standalone relay

	// mu is taken under libp2p's locks, so libp2p is never called with it held.
	mu        sync.Mutex
	meshes    map[roles.ID]*Mesh
	blocked   map[roles.Member]bool
	expected  map[roles.Member]int // peers that a join is talking to
	guests    map[guest]int
	tenants   map[roles.Member]int      // of this node, as a standalone relay
	tenancies map[roles.Member]*tenancy // at standalone relays
	found     map[finding][][]byte
}

// Listen starts a Network.
func Listen(cfg Config) (_ *Network, err error) {
	n := &Network{
		cfg: cfg, self: cfg.Identity.Member(), started: time.Now(),
		proving: make(chan struct{}, maxProving), probing: make(chan struct{}, maxProbing),
		meshes: map[roles.ID]*Mesh{}, expected: map[roles.Member]int{}, guests: map[guest]int{}, tenants: map[roles.Member]int{},
		tenancies: map[roles.Member]*tenancy{}, found: map[finding][][]byte{},
	}
	if cfg.Standalone != nil {
		n.rosters = loadRosters(cfg.Standalone.Rosters, cfg.Log)
	}
	hostConfig := cfg.reach()
	hostConfig.Seed = cfg.Identity.Seed()
	if n.host, err = reach.New(hostConfig, hostOwner{n}); err != nil {
		return nil, err
	}
	n.tasks = newTasks(context.Background())
	err = n.host.Start(protocolID, func(s network.Stream) {
		if p := (&pipe{Stream: s}); !n.tasks.start(func() { n.greet(p) }) {
			p.abort()
		}
	})
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	n.reviewTenancies()
	return n, nil
}

// Close returns once every goroutine has. Every Mesh must be closed first.
func (n *Network) Close() error {
	n.tasks.cancel()
	err := n.host.Close() // unblocks whatever is reading a stream
	n.tasks.stop()
	return err
}

// Port returns the port to ask for next time, or 0 if the addresses were given.
func (n *Network) Port() int { return n.host.Port() }

// Relays returns the node's own standalone relays.
func (n *Network) Relays() []roles.Pass { return n.cfg.Relays }

// Addrs returns the addresses that this node gives to others, circuits apart.
func (n *Network) Addrs() []string { return texts(n.host.Addrs()) }

// Contact returns this node as an invite to any room may name it.
func (n *Network) Contact() roles.Contact {
	return roles.Contact{Member: n.self, Addrs: packAddrs(n.host.Addrs(), n.circuitsOf(n.cfg.Relays))}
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
		m.book.hurry()
		signal(m.dialNow)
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

// hold counts key in one of n's sets until release is called.
func hold[K comparable](n *Network, set map[K]int, key K) (release func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	set[key]++
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if set[key]--; set[key] == 0 {
			delete(set, key)
		}
	}
}

func peerOf(m roles.Member) peer.ID { return peer.ID(m.Peer()) }

var errBlocked = errors.New("this node has blocked it")

// connect returns a connection to a member, dialling if there is none. A dial that fails gives a *reach.Failure.
func (n *Network) connect(ctx context.Context, c roles.Contact) (network.Conn, error) {
	if n.isBlocked(c.Member) {
		return nil, errBlocked
	}
	conn, err := n.host.Dial(ctx, peerOf(c.Member), n.host.Dialable(c.Addrs))
	if err != nil {
		n.cfg.Log.Debug("a dial failed", "peer", c.Member.String(), "err", err)
		return nil, n.host.Diagnose(ctx, c.Addrs, err)
	}
	return conn, nil
}

// open starts a stream on this very connection. The host would pick one itself,
// and prefers a dead one with many streams to its live successor.
func (n *Network) open(ctx context.Context, conn network.Conn, h hello) (*pipe, error) {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	s, err := conn.NewStream(ctx)
	if err != nil {
		return nil, err
	}
	p := &pipe{Stream: &negotiating{s, multistream.NewMSSelect(s, protocolID)}}
	p.within(helloTimeout)
	h.Version = wireVersion
	if err := errors.Join(s.SetProtocol(protocolID), p.send(h)); err != nil {
		p.abort()
		return nil, err
	}
	return p, nil
}

// request opens a stream and awaits a welcome. The stream ends with ctx.
func (n *Network) request(ctx context.Context, conn network.Conn, h hello) (p *pipe, v verdict, err error) {
	if p, err = n.open(ctx, conn, h); err != nil {
		return nil, v, err
	}
	context.AfterFunc(ctx, p.abort)
	if err = p.receive(maxHello, &v); err == nil && v.Reason != "" {
		err = v.err()
	}
	return p, v, err
}

// explain returns the error of a first request on conn: the peer's own refusal, or else a *reach.Failure.
func explain(conn network.Conn, err error) error {
	if err == nil || roles.ReasonOf(err) != "" {
		return err
	}
	return reach.Broken(conn, err)
}

// negotiating is a stream that names its protocol with its first bytes, which saves a round trip.
type negotiating struct {
	network.Stream
	lazy io.ReadWriter
}

func (s *negotiating) Read(b []byte) (int, error)  { return s.lazy.Read(b) }
func (s *negotiating) Write(b []byte) (int, error) { return s.lazy.Write(b) }

// greet reads an incoming stream's hello, and hands the stream on. The host
// bounds how many a stranger can have.
func (n *Network) greet(p *pipe) {
	from, ok := roles.MemberOfPeer(string(p.Conn().RemotePeer()))
	if !ok || n.isBlocked(from) {
		p.abort()
		return
	}
	h, err := receiveHello(p)
	if err != nil {
		p.abort()
		return
	}
	n.mu.Lock()
	m := n.meshes[h.Room]
	n.mu.Unlock()
	switch {
	case h.Version != wireVersion:
		refuseVersion(p, from, h, m)
	case h.Purpose == forProbe:
		n.answerProbe(p, h)
	case h.Purpose == forTenancy:
		n.acceptTenant(p, from)
	case h.Purpose == forCircuit && n.cfg.Standalone != nil:
		sendLast(p, verdict{})
	case m == nil || !m.tasks.run(func() { m.accept(p, from, h) }):
		refuse(p, roles.Unreachable.Errorf("the member that answered has left the room; ask for a new invite"))
	}
}
