package gossip

import (
	"bufio"
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
)

const selfName peer.ID = "self"

// Hooks connect an attached peer to its link. Subscribed and Broken must not block.
type Hooks struct {
	// Open starts the stream on which we send.
	Open func() (network.Stream, error)
	// Send is given each message for the peer, and returns what is to go on the stream in its place, or nil. It keeps neither.
	Send func(data []byte) []byte
	// Pace, if set, is called before so many bytes are read from the peer.
	Pace func(size int)
	// Receive takes a message that the peer wrote, in any scope. While it blocks, only that peer waits.
	Receive func(scope string, data []byte)
	// Subscribed says that the peer gets a topic's messages from now on.
	Subscribed func()
	// Broken says that a stream has failed, and that the link should be made anew.
	Broken func()
}

// Peer is one link, as gossipsub knows it.
type Peer struct {
	ctx    context.Context
	host   *facade
	name   peer.ID
	hooks  Hooks
	served atomic.Bool
}

// Attach shows a peer to gossipsub. All traffic with it stops when ctx ends.
func (g *Gossip) Attach(ctx context.Context, hooks Hooks) *Peer {
	f := g.host
	f.mu.Lock()
	f.names++
	p := &Peer{ctx: ctx, host: f, name: peer.ID(strconv.FormatUint(f.names, 10)), hooks: hooks}
	f.peers[p.name] = p
	f.mu.Unlock()
	if f.arrivals.Emit(event.EvtPeerProtocolsUpdated{Peer: p.name, Added: []protocol.ID{pubsub.GossipSubID_v11}}) != nil {
		hooks.Broken()
	}
	return p
}

// Detach forgets a peer whose context has ended.
func (p *Peer) Detach() {
	p.host.mu.Lock()
	defer p.host.mu.Unlock()
	delete(p.host.peers, p.name)
}

// Serve reads the stream on which the peer sends, until it ends. A peer has one.
func (p *Peer) Serve(s network.Stream) {
	if !p.served.Swap(true) {
		p.host.handler(&inStream{stream{Stream: s, peer: p}, inbound{from: bufio.NewReader(s), hooks: p.hooks, topics: map[string]bool{}}})
	}
	p.hooks.Broken()
}

// facade is the part of a libp2p host that gossipsub uses. The methods that it
// leaves out are reached only through discovery, peer exchange and signing,
// which are off.
type facade struct {
	host.Host
	bus      event.Bus
	arrivals event.Emitter
	handler  network.StreamHandler
	watching chan struct{} // closed once gossipsub listens for arrivals
	watched  sync.Once

	mu    sync.RWMutex
	peers map[peer.ID]*Peer
	names uint64
}

func newFacade() (f *facade, err error) {
	f = &facade{bus: eventbus.NewBus(), watching: make(chan struct{}), peers: map[peer.ID]*Peer{}}
	f.arrivals, err = f.bus.Emitter(new(event.EvtPeerProtocolsUpdated))
	return f, err
}

// peer returns the attached peer with that name, or nil.
func (f *facade) peer(name peer.ID) *Peer {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if p := f.peers[name]; p != nil && p.ctx.Err() == nil {
		return p
	}
	return nil
}

func (f *facade) ID() peer.ID                                             { return selfName }
func (f *facade) EventBus() event.Bus                                     { return f.bus }
func (f *facade) ConnManager() connmgr.ConnManager                        { return connmgr.NullConnMgr{} }
func (f *facade) Network() network.Network                                { return facadeNetwork{host: f} }
func (f *facade) SetStreamHandler(_ protocol.ID, h network.StreamHandler) { f.handler = h }

func (f *facade) NewStream(_ context.Context, name peer.ID, _ ...protocol.ID) (network.Stream, error) {
	p := f.peer(name)
	if p == nil {
		return nil, errDetached
	}
	s, err := p.hooks.Open()
	if err != nil {
		p.hooks.Broken()
		return nil, err
	}
	context.AfterFunc(p.ctx, func() { _ = s.Reset() })
	return &stream{Stream: s, peer: p}, nil
}

type facadeNetwork struct {
	network.Network
	host *facade
}

// Peers is called once, just after gossipsub has subscribed to arrivals.
func (n facadeNetwork) Peers() []peer.ID {
	n.host.watched.Do(func() { close(n.host.watching) })
	return nil
}

func (n facadeNetwork) ConnsToPeer(peer.ID) []network.Conn { return nil }

func (n facadeNetwork) Connectedness(name peer.ID) network.Connectedness {
	if n.host.peer(name) == nil {
		return network.NotConnected
	}
	return network.Connected
}

type stream struct {
	network.Stream
	peer     *Peer
	deadline time.Time
}

// SetWriteDeadline comes before every message, and moving a timer that often costs more than the write.
func (s *stream) SetWriteDeadline(t time.Time) error {
	const slack = 5 * time.Second
	if t.Sub(s.deadline).Abs() < slack {
		return nil
	}
	s.deadline = t
	return s.Stream.SetWriteDeadline(t)
}

func (s *stream) Protocol() protocol.ID { return pubsub.GossipSubID_v11 }
func (s *stream) Conn() network.Conn    { return conn{s.Stream.Conn(), s.peer.name} }

// Write refuses at once when the link has ended, without waiting for the reset.
func (s *stream) Write(b []byte) (int, error) {
	if s.peer.ctx.Err() != nil {
		return 0, errDetached
	}
	return len(b), s.writeCall(b)
}

// Reset ends the whole link, because gossipsub forgets a peer's subscriptions with either stream.
func (s *stream) Reset() error {
	s.peer.hooks.Broken()
	return s.Stream.Reset()
}

type inStream struct {
	stream
	in inbound
}

func (s *inStream) Read(b []byte) (int, error) { return s.in.Read(b) }

type conn struct {
	network.Conn
	name peer.ID
}

func (c conn) RemotePeer() peer.ID { return c.name }
