package reach

import (
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/control"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
)

// dialGrace is how long an address that has been let through is given to find its transport, which takes microseconds.
const dialGrace = 100 * time.Millisecond

// gater sees every dial, those of hole punching and the DHT too.
type gater struct {
	plan plan

	mu      sync.Mutex
	closed  bool
	allowed time.Time // when an address was last let through
}

func (g *gater) InterceptAddrDial(_ peer.ID, addr ma.Multiaddr) bool {
	if !g.plan.mayDial(addr) {
		return false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.allowed = time.Now()
	}
	return !g.closed
}

// close comes before libp2p's own. A direct dial looks up an address's transport just after the gater has let it
// through, and libp2p panics if it has closed its transports in between. That goroutine outlives a cancelled
// dial and cannot be waited for. So no more addresses are let through, and the last is given time.
func (g *gater) close() {
	g.mu.Lock()
	g.closed = true
	safeAt := g.allowed.Add(dialGrace)
	g.mu.Unlock()
	time.Sleep(time.Until(safeAt))
}

func (*gater) InterceptPeerDial(peer.ID) bool                                           { return true }
func (*gater) InterceptAccept(network.ConnMultiaddrs) bool                              { return true }
func (*gater) InterceptSecured(network.Direction, peer.ID, network.ConnMultiaddrs) bool { return true }
func (*gater) InterceptUpgraded(network.Conn) (bool, control.DisconnectReason)          { return true, 0 }
