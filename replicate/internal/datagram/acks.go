package datagram

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
)

// ackDelay is how long quic-go holds an acknowledgement back, before it sends that in a packet of its own.
const ackDelay = 25 * time.Millisecond

// acks has a connection's acknowledgements travel with its datagrams. quic-go adds a waiting acknowledgement to a packet of
// stream data, but not to one that has only datagrams, so two players in motion would each send twice as many packets.
// A datagram that leaves while one is waiting is therefore joined by a byte on a stream that carries nothing else.
type acks struct {
	padding *quic.SendStream // nil if the peer allows no such stream
	heard   atomic.Int64     // when a datagram came, by sinceStart, or 0 if one has been sent since
}

var start = time.Now()

func sinceStart() int64 { return int64(time.Since(start)) }

func newAcks(q *quic.Conn) *acks {
	padding, _ := q.OpenUniStream() // without it, acknowledgements only cost more
	return &acks{padding: padding}
}

func (a *acks) received() { a.heard.Store(sinceStart()) }

// sent is called as soon as a datagram has been queued, which is nearly always before its packet is made.
func (a *acks) sent() {
	if heard := a.heard.Swap(0); heard != 0 && a.padding != nil && time.Duration(sinceStart()-heard) < ackDelay {
		_ = a.padding.TryWriteAll([]byte{0}) // as above
	}
}

// discardPadding reads the peer's stream until its connection ends.
func discardPadding(ctx context.Context, q *quic.Conn) {
	padding, err := q.AcceptUniStream(ctx)
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { padding.CancelRead(0) })()
	_, _ = io.Copy(io.Discard, padding)
}
