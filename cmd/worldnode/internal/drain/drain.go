// Package drain lets a server wait for its clients to finish before it stops.
//
// Once draining has begun no connection is accepted, and the wait has a bound.
package drain

import (
	"context"
	"math"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"net"
	"sync"
	"time"
)

// everyConn is more connections than can be open.
const everyConn = math.MaxInt32

// Listener counts its open connections.
type Listener struct {
	net.Listener
	open     *semaphore.Weighted // each connection holds one, and Drain waits for all
	draining atomic.Bool
}

// New counts the connections that l accepts.
func New(l net.Listener) *Listener {
	return &Listener{Listener: l, open: semaphore.NewWeighted(everyConn)}
}

// Accept hangs up on whoever comes after Drain.
func (l *Listener) Accept() (net.Conn, error) {
	for {
		c, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if !l.draining.Load() && l.open.TryAcquire(1) {
			return &conn{c, sync.OnceFunc(func() { l.open.Release(1) })}, nil
		}
		_ = c.Close()
	}
}

// Drain returns when every connection has been closed, or after timeout. Call it once.
func (l *Listener) Drain(timeout time.Duration) {
	l.draining.Store(true)
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	_ = l.open.Acquire(ctx, everyConn) // it fails only when the time is up
}

type conn struct {
	net.Conn
	leave func()
}

func (c *conn) Close() error {
	defer c.leave()
	return c.Conn.Close()
}
