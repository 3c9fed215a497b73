package sidecar

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/worldnode/worldnode/node/internal/wire"
	"github.com/worldnode/worldnode/state/pause"
)

// What counts as one request, beside a frame.
const (
	bytesPerRequest = 512
	timePerRequest  = 125 * time.Microsecond // of a call that is timed
	// maxTimed keeps a stall of this process, or a wait for other members, from being charged in full.
	maxTimed = time.Second
	// A message is large from largeMessage bytes on. Smaller ones are bounded by the rates of those who cause them.
	largeMessage = 4 << 10
)

// price is what a call costs a guest, beside its frame.
type price struct {
	requests int
	timed    bool // it also pays for the time that it takes, which depends on the room
}

// meter holds one of a guest's connections to its rates, by backpressure: past them its requests and its events wait,
// and none is dropped. A nil meter, which is what the node's own games have, never waits.
type meter struct {
	payers payers
	// lingering ends a moment after the client has gone. Requests that would have to wait any longer are not run.
	lingering context.Context

	unpaid   int          // bytes read that come to less than a request; the reader's own
	heldAt   atomic.Int64 // when requests last had to wait, in Unix nanoseconds
	sendFrom atomic.Int64 // when the large messages so far will have been paid for, likewise, or 0
}

func requestsOf(a *account) *rate.Limiter { return a.requests }
func eventsOf(a *account) *rate.Limiter   { return a.events }

func (m *meter) wait(debt time.Duration) bool {
	if debt > 0 {
		m.heldAt.Store(time.Now().Add(debt).UnixNano())
	}
	return debt <= 0 || pause.For(m.lingering, debt) == nil
}

// heldLately reports whether requests have had to wait within the last second.
func (m *meter) heldLately() bool { return time.Since(time.Unix(0, m.heldAt.Load())) < time.Second }

// awaitTurn pays for one request, and reports whether it is still to be run.
func (m *meter) awaitTurn() bool { return m == nil || m.wait(m.payers.charge(requestsOf, 1)) }

// begin and end go around a call. It is the next request that waits for what this one has cost.
func (m *meter) begin(p price) (began time.Time) {
	if p.timed {
		began = time.Now()
	}
	return began
}

func (m *meter) end(p price, began time.Time) {
	if p.timed {
		p.requests += int(min(time.Since(began), maxTimed) / timePerRequest)
	}
	if p.requests > 0 {
		m.payers.charge(requestsOf, p.requests)
	}
}

// countRead pays for bytes from the socket, whatever frames they make.
func (m *meter) countRead(bytes int) {
	if m == nil {
		return
	}
	if m.unpaid += bytes; m.unpaid >= bytesPerRequest {
		m.wait(m.payers.charge(requestsOf, m.unpaid/bytesPerRequest))
		m.unpaid %= bytesPerRequest
	}
}

func (m *meter) countSent(bytes int) {
	if m == nil || bytes < largeMessage {
		return
	}
	if debt := m.payers.charge(eventsOf, bytes); debt > 0 {
		m.sendFrom.Store(time.Now().Add(debt).UnixNano())
	}
}

func (m *meter) awaitSending(ctx context.Context) {
	if m == nil {
		return
	}
	if from := m.sendFrom.Load(); from != 0 {
		_ = pause.For(ctx, time.Until(time.Unix(0, from)))
		m.sendFrom.CompareAndSwap(from, 0)
	}
}

// meteredSocket is what lies under a WebSocket. It has a meter from the end of a guest's handshake.
type meteredSocket struct {
	*wire.Outbox
	meter atomic.Pointer[meter]
}

func (s *meteredSocket) Read(p []byte) (int, error) {
	n, err := s.Outbox.Read(p)
	s.meter.Load().countRead(n)
	return n, err
}

// countControlFrame pays for a ping or a pong, which no dispatcher sees.
func (s *meteredSocket) countControlFrame() { s.meter.Load().countRead(bytesPerRequest) }
