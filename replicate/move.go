package replicate

import (
	"time"

	"github.com/libp2p/go-libp2p/core/network"
)

// A relayed link moves to a direct connection once there is one. The new link
// inherits the old one's place, so the Replica never hears that the member left.

const (
	// libp2p punches by itself when a circuit is made, so the first try of ours is the second.
	firstPunchWait = 15 * time.Second
	maxPunchWait   = 10 * time.Minute
	moveInterval   = 2 * time.Second
)

// straighten works towards a direct connection for a relayed link, and moves the link there.
func (l *link) straighten() {
	m := l.mesh
	if !l.relayed() {
		return
	}
	if conn := m.net.host.Direct(peerOf(l.peer)); conn != nil {
		if m.net.self.Compare(l.peer) < 0 { // only one side, so that no calls cross
			l.moving.start(l, func() {
				l.moving.due = time.Now().Add(moveInterval)
				l.move(conn)
			})
		}
		return
	}
	l.punching.start(l, func() {
		first := l.punching.wait == 0
		l.punching.wait = min(max(2*l.punching.wait, firstPunchWait), maxPunchWait)
		// A direct dial that was merely slower than the circuit is repeated at once.
		if conn := l.pipe.Conn(); !first || conn.Stat().Direction == network.DirOutbound {
			m.net.host.Punch(l.tasks.ctx, conn, l.addrsAsRelay())
		}
		l.punching.due = time.Now().Add(l.punching.wait)
	})
}

// move is one of l's tasks, so l is not declared over before its heir is known.
func (l *link) move(conn network.Conn) {
	m := l.mesh
	heir, err := m.greetLink(conn, l.peer, l.id)
	if err != nil {
		m.log.Debug("a link did not move to a direct connection", "peer", l.peer.String(), "err", err)
		return
	}
	m.tasks.start(heir.serve)
}

// bequeath reports whether an heir takes over l, which has ended.
func (l *link) bequeath() bool {
	m := l.mesh
	m.mu.Lock()
	heir := m.links[l.peer]
	inherits := heir != l && heir != nil && heir.moves == l.id && heir.previous == l
	m.mu.Unlock()
	if inherits {
		l.mu.Lock()
		next := l.lag.Successor()
		l.mu.Unlock()
		heir.mu.Lock()
		heir.lag = next
		heir.mu.Unlock()
		heir.live = l.live // its goroutine is waiting for l.done
		heir.stood.Store(l.stood.Load())
	}
	return inherits
}
