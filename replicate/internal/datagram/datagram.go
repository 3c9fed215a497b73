// Package datagram carries a link's unreliable packets as QUIC datagrams (RFC 9221), which no lost packet holds up.
//
// A connection has one queue of datagrams for all the rooms that its two nodes share. So each end gives
// every link a tag, and tells the other. A datagram is that tag, a count by which losses are measured, and the packet.
package datagram

import (
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/quic-go/quic-go"

	"github.com/worldnode/worldnode/replicate/internal/tasks"
)

// Mux reads the datagrams of all of a node's connections. It is safe for concurrent use.
type Mux struct {
	Tasks *tasks.Group // owns two goroutines for each connection

	mu    sync.Mutex
	conns map[*quic.Conn]*conn
}

type conn struct {
	channels map[uint64]*Channel
	lastTag  uint64
	acks     *acks
}

// Channel is one link's datagrams.
type Channel struct {
	Tag uint64 // which the peer is to be told

	mux     *Mux
	quic    *quic.Conn
	acks    *acks
	receive func(packet []byte)
	theirs  atomic.Uint64 // the peer's tag, or 0 until it has told that
	sent    byte          // Send's own
	losses  losses
}

// Open returns nil if a connection has no datagrams: it is over TCP, or through a relay. receive must not block for long.
func (m *Mux) Open(c network.Conn, receive func(packet []byte)) *Channel {
	var q *quic.Conn
	if !c.As(&q) {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.conns == nil {
		m.conns = map[*quic.Conn]*conn{}
	}
	if m.conns[q] == nil {
		m.conns[q] = &conn{channels: map[uint64]*Channel{}, acks: newAcks(q)}
		m.Tasks.Start(func() { m.read(q) })
		m.Tasks.Start(func() { discardPadding(m.Tasks.Ctx, q) })
	}
	of := m.conns[q]
	of.lastTag++
	of.channels[of.lastTag] = &Channel{Tag: of.lastTag, mux: m, quic: q, acks: of.acks, receive: receive}
	return of.channels[of.lastTag]
}

func (m *Mux) read(q *quic.Conn) {
	for {
		datagram, err := q.ReceiveDatagram(m.Tasks.Ctx)
		tag, size := binary.Uvarint(datagram)
		m.mu.Lock()
		ch := m.conns[q].channels[tag]
		if err != nil {
			delete(m.conns, q)
		}
		m.mu.Unlock()
		switch {
		case err != nil:
			return
		case ch != nil && size < len(datagram):
			ch.acks.received()
			ch.losses.count(datagram[size])
			ch.receive(datagram[size+1:])
		}
	}
}

// Close takes no more datagrams.
func (ch *Channel) Close() {
	ch.mux.mu.Lock()
	defer ch.mux.mu.Unlock()
	if of := ch.mux.conns[ch.quic]; of != nil {
		delete(of.channels, ch.Tag)
	}
}

// Connect takes the peer's tag.
func (ch *Channel) Connect(theirs uint64) { ch.theirs.Store(theirs) }

// Connected reports whether Send may be called. ch may be nil.
func (ch *Channel) Connected() bool { return ch != nil && ch.theirs.Load() != 0 }

// Send sends a packet, or loses it. It waits while the line is full. One goroutine at a time calls it.
func (ch *Channel) Send(packet []byte) {
	ch.sent++
	datagram := binary.AppendUvarint(make([]byte, 0, binary.MaxVarintLen64+1+len(packet)), ch.theirs.Load())
	_ = ch.quic.SendDatagram(append(append(datagram, ch.sent), packet...)) // a connection that has failed ends its link
	ch.acks.sent()
}

// Loss returns the share of the peer's last few hundred datagrams that have not come, and false if it has sent none.
func (ch *Channel) Loss() (share float64, known bool) { return ch.losses.share() }

// losses estimates that from the datagrams' counts, which wrap around.
type losses struct {
	mu                 sync.Mutex
	last               byte
	expected, received float64
}

// lossMemory is the datagrams after which the older ones count for half.
const lossMemory = 1000

func (l *losses) count(n byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if ahead := int8(n - l.last); ahead > 0 { // or else it is late, and has been expected already
		l.last, l.expected = n, l.expected+float64(ahead)
	}
	if l.received++; max(l.expected, l.received) > lossMemory {
		l.expected, l.received = l.expected/2, l.received/2
	}
}

func (l *losses) share() (float64, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(1-l.received/max(l.expected, 1), 0), l.received > 0
}
