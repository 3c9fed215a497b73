// Package drain lets a server wait for its clients to finish before it stops.
//
// Once draining has begun no connection is accepted, and the wait has a bound.
package drain

import (
	"net"
	"sync"
	"time"
)

// Listener counts its open connections.
type Listener struct {
	net.Listener

	mu      sync.Mutex
	open    int
	drained chan struct{} // made by Drain, and closed once open is 0
}

// Accept hangs up on whoever comes after Drain.
func (l *Listener) Accept() (net.Conn, error) {
	for {
		c, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.enter() {
			return &conn{c, sync.OnceFunc(l.leave)}, nil
		}
		_ = c.Close()
	}
}

// Drain returns when every connection has been closed, or after timeout. Call it once.
func (l *Listener) Drain(timeout time.Duration) {
	drained := make(chan struct{})
	l.mu.Lock()
	l.drained = drained
	if l.open == 0 {
		close(drained)
	}
	l.mu.Unlock()
	select {
	case <-drained:
	case <-time.After(timeout):
	}
}

func (l *Listener) enter() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.drained == nil {
		l.open++
	}
	return l.drained == nil
}

func (l *Listener) leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open--
	if l.open == 0 && l.drained != nil {
		close(l.drained)
	}
}

type conn struct {
	net.Conn
	leave func()
}

func (c *conn) Close() error {
	defer c.leave()
	return c.Conn.Close()
}
