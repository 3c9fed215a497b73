package wire

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/worldnode/worldnode/replicate/socket"
)

const (
	// An outbox has no room from outboxSize bytes on, and stops answering pings at pongLimit.
	outboxSize   = 128 << 10
	pongLimit    = 1 << 20
	flushTimeout = time.Second
)

// Outbox is a connection whose Write only queues. Its goroutine sends whatever is
// queued in one write, with no timer: a lone frame leaves at once, and a burst
// shares system calls.
//
// Because Write never blocks, the WebSocket library's timeout on pongs cannot end
// the connection of a slow reader. The bound is by backpressure: senders wait
// for Room before each message.
type Outbox struct {
	net.Conn   // as it was given
	lean       net.Conn
	wake, done chan struct{}

	mu      sync.Mutex
	queued  []byte
	room    chan struct{} // nil while there is room
	pongs   int           // bytes of them among those queued
	stopped bool
}

var open = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// NewOutbox takes over a connection. The caller closes the outbox.
func NewOutbox(conn net.Conn) *Outbox {
	o := &Outbox{Conn: conn, lean: socket.Lean(conn), wake: make(chan struct{}, 1), done: make(chan struct{})}
	go o.flush()
	return o
}

func (o *Outbox) Read(p []byte) (int, error) { return o.lean.Read(p) }

// Write queues p. It never fails, so that what the other end sent before it went
// can still be read; it is Read that reports a broken connection.
func (o *Outbox) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.stopped {
		o.queued = append(o.queued, p...)
		if len(o.queued) >= outboxSize && o.room == nil {
			o.room = make(chan struct{})
		}
		signal(o.wake)
	}
	return len(p), nil
}

// Room returns a channel that is closed once another message may be written.
func (o *Outbox) Room() <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.room == nil {
		return open
	}
	return o.room
}

// AllowPong reports whether to answer a ping: yes, unless very many pongs are unread.
func (o *Outbox) AllowPong(_ context.Context, payload []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pongs = min(o.pongs+len(payload)+2, pongLimit)
	return o.pongs < pongLimit
}

// take swaps what is queued for an empty buffer.
func (o *Outbox) take(empty []byte, stop bool) (queued []byte, stopped bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	queued, o.queued, o.pongs, o.stopped = o.queued, empty, 0, o.stopped || stop
	if o.room != nil {
		close(o.room)
		o.room = nil
	}
	return queued, o.stopped
}

func (o *Outbox) flush() {
	defer close(o.done)
	var buf []byte
	for stopped := false; !stopped; {
		<-o.wake
		buf, stopped = o.take(buf[:0], false)
		if len(buf) == 0 {
			continue
		}
		if _, err := o.lean.Write(buf); err != nil {
			_, stopped = o.take(nil, true)
		}
		if cap(buf) > 2*outboxSize {
			buf = nil
		}
	}
}

// Close gives what is queued a moment to leave, and closes the connection.
func (o *Outbox) Close() error {
	_ = o.SetWriteDeadline(time.Now().Add(flushTimeout)) // it fails if closed already
	o.mu.Lock()
	o.stopped = true
	o.mu.Unlock()
	signal(o.wake)
	<-o.done
	return o.Conn.Close()
}
