package replicate

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/multiformats/go-multistream"

	"github.com/worldnode/worldnode/roles"
)

const (
	dialTimeout  = 5 * time.Second
	helloTimeout = 5 * time.Second
	// roundTimeout bounds one request and its reply, which can be over a MiB.
	roundTimeout = 60 * time.Second
	// maxGreetings bounds the streams that have yet to show that they come from a member.
	maxGreetings = 512
)

// Config is how a Network listens.
type Config struct {
	Identity *roles.Identity
	Listen   []string // multiaddrs; none means TCP and QUIC on Port
	Port     int      // used if it is free; 0 means any
	Loopback bool     // listen on and dial loopback addresses only
	Log      *slog.Logger
}

// Network is a node's libp2p host. It contacts only the addresses that it is
// given by invites and members. It is safe for concurrent use.
type Network struct {
	cfg       Config
	self      roles.Member
	host      host.Host
	port      int
	greetings chan struct{} // a semaphore
	tasks     *tasks

	mu      sync.Mutex
	meshes  map[roles.ID]*Mesh
	blocked map[roles.Member]bool
}

// Listen starts a Network.
func Listen(cfg Config) (*Network, error) {
	asked, err := parseListen(cfg)
	if err != nil {
		return nil, err
	}
	n := &Network{
		cfg: cfg, self: cfg.Identity.Member(), greetings: make(chan struct{}, maxGreetings),
		meshes: map[roles.ID]*Mesh{}, tasks: newTasks(context.Background()),
	}
	if n.host, err = newHost(cfg); err != nil {
		return nil, err
	}
	n.host.SetStreamHandler(protocolID, func(s network.Stream) {
		if p := (&pipe{Stream: s}); !n.tasks.start(func() { n.greet(p) }) {
			p.abort()
		}
	})
	if err := n.listen(asked); err != nil {
		return nil, errors.Join(err, n.host.Close())
	}
	n.tasks.start(n.closeUnusedConns)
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
func (n *Network) Port() int { return n.port }

// Addrs returns the addresses that this node gives to others.
func (n *Network) Addrs() (addrs []string) {
	for _, addr := range n.dialable(n.ownAddrs()) {
		addrs = append(addrs, addr.String())
	}
	return addrs
}

// Contact returns this node as an invite names it.
func (n *Network) Contact() roles.Contact { return roles.Contact{Member: n.self, Addrs: n.ownAddrs()} }

// Block cuts this node off from exactly these members, as a broken network would.
func (n *Network) Block(members []roles.Member) {
	n.mu.Lock()
	n.blocked = map[roles.Member]bool{}
	for _, m := range members {
		n.blocked[m] = true
	}
	meshes := make([]*Mesh, 0, len(n.meshes))
	for _, m := range n.meshes {
		meshes = append(meshes, m)
	}
	n.mu.Unlock()
	for _, m := range meshes {
		m.dropUnwelcome()
		m.book.hurry()
	}
}

func (n *Network) isBlocked(m roles.Member) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.blocked[m]
}

// connect returns a connection to a member, dialling if there is none.
func (n *Network) connect(ctx context.Context, c roles.Contact) (network.Conn, error) {
	if n.isBlocked(c.Member) {
		return nil, errors.New("this node has blocked it")
	}
	id := peer.ID(c.Member.Peer())
	addrs := n.dialable(c.Addrs)
	if len(addrs) == 0 && n.host.Network().Connectedness(id) != network.Connected {
		return nil, errNoAddress
	}
	// The address book is the one source, so what identify has learned goes.
	n.host.Peerstore().ClearAddrs(id)
	n.host.Peerstore().AddAddrs(id, addrs, 2*dialTimeout)
	if s, ok := n.host.Network().(*swarm.Swarm); ok {
		s.Backoff().Clear(id) // its wait grows to five minutes; the address book has its own
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return n.host.Network().DialPeer(ctx, id)
}

var errNoAddress = errors.New("it has no address that this node may dial")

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

// negotiating is a stream that names its protocol with its first bytes, which saves a round trip.
type negotiating struct {
	network.Stream
	lazy io.ReadWriter
}

func (s *negotiating) Read(b []byte) (int, error)  { return s.lazy.Read(b) }
func (s *negotiating) Write(b []byte) (int, error) { return s.lazy.Write(b) }

// greet reads an incoming stream's hello, and hands the stream to its room.
func (n *Network) greet(p *pipe) {
	from, ok := roles.MemberOfPeer(string(p.Conn().RemotePeer()))
	if !ok || n.isBlocked(from) {
		p.abort()
		return
	}
	select {
	case n.greetings <- struct{}{}:
	default:
		p.abort()
		return
	}
	greeted := sync.OnceFunc(func() { <-n.greetings })
	defer greeted()

	var h hello
	if p.within(helloTimeout); p.receive(maxHello, &h) != nil {
		p.abort()
		return
	}
	n.mu.Lock()
	m := n.meshes[h.Room]
	n.mu.Unlock()
	switch {
	case h.Version > wireVersion:
		refuse(p, roles.Protocol.Errorf("the member that answered runs an older worldnode (peer protocol %d, not %d) and must upgrade", wireVersion, h.Version))
	case h.Version < wireVersion:
		refuse(p, roles.Protocol.Errorf("the room uses a newer worldnode (peer protocol %d, not %d); upgrade yours", wireVersion, h.Version))
	case m == nil || !m.tasks.run(func() { m.accept(p, from, h, greeted) }):
		refuse(p, roles.Unreachable.Errorf("the member that answered has left the room; ask for a new invite"))
	}
}

// closeUnusedConns closes connections on which no room has had a stream for a
// while: those of strangers, and of members that have been removed.
func (n *Network) closeUnusedConns() {
	ticker := time.NewTicker(2 * time.Second)
	defer ticker.Stop()
	var unused map[network.Conn]bool
	for {
		select {
		case <-n.tasks.ctx.Done():
			return
		case <-ticker.C:
		}
		before := unused
		unused = map[network.Conn]bool{}
		for _, conn := range n.host.Network().Conns() {
			switch {
			case slices.ContainsFunc(conn.GetStreams(), func(s network.Stream) bool { return s.Protocol() == protocolID }):
			case before[conn]:
				_ = conn.Close()
			default:
				unused[conn] = true
			}
		}
	}
}
