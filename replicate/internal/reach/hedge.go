package reach

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/transport"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/worldnode/worldnode/replicate/internal/tasks"
)

// A dial that began during an outage is slow to notice its end, because TCP and QUIC wait
// twice as long after each lost packet. Starting it afresh would never let a slow line finish
// a handshake, and libp2p merges a second dial to a peer into the first. So the dial is hedged
// below libp2p: further attempts run beside the first, and the first to connect wins.
const (
	// minHedgeInterval keeps rooms that share a member from multiplying its attempts.
	minHedgeInterval = 150 * time.Millisecond
	// hedgeTimeout ends a further attempt, so only a few run at once. The first one lasts as long as the dial.
	hedgeTimeout = 1500 * time.Millisecond
)

// Hedge starts another attempt beside each dial that is under way to a peer, or to a relay among its addresses. It never blocks.
func (d *Dialer) Hedge(id peer.ID, addrs []ma.Multiaddr) {
	d.hedger.signal(id)
	for _, addr := range addrs {
		if relay, _, ok := RelayOf(addr); ok {
			d.hedger.signal(relay)
		}
	}
}

// hedger knows the dials that are under way, one for each address. The zero value is ready.
type hedger struct{ dials tasks.Holds[hedgedDial] }

type hedgedDial struct {
	to    peer.ID
	again tasks.Signal
}

func (h *hedger) signal(id peer.ID) {
	for _, d := range h.dials.Keys() {
		if d.to == id {
			d.again.Raise()
		}
	}
}

// dial returns the first connection that any attempt makes, or the error of the first attempt. No attempt outlives it.
func (h *hedger) dial(ctx context.Context, id peer.ID, attempt func(context.Context) (transport.CapableConn, error)) (transport.CapableConn, error) {
	if punching, _, _ := network.GetSimultaneousConnect(ctx); punching { // both ends time that one attempt
		return attempt(ctx)
	}
	again := make(tasks.Signal, 1)
	defer h.dials.Hold(hedgedDial{id, again})()
	var attempts sync.WaitGroup
	defer attempts.Wait()
	racing, stop := context.WithCancel(ctx)
	defer stop()

	won, failed := make(chan transport.CapableConn), make(chan error, 1)
	try := func(ctx context.Context) error {
		conn, err := attempt(ctx)
		if err != nil {
			return err
		}
		select {
		case won <- conn:
			return nil
		case <-racing.Done():
			return errors.Join(racing.Err(), conn.Close())
		}
	}
	attempts.Go(func() {
		if err := try(racing); err != nil {
			failed <- err
		}
	})
	for last := time.Now(); ; {
		select {
		case conn := <-won:
			return conn, nil
		case err := <-failed:
			return nil, err
		case <-again:
		}
		if time.Since(last) >= minHedgeInterval {
			last = time.Now()
			attempts.Go(func() {
				ctx, cancel := context.WithTimeout(racing, hedgeTimeout)
				defer cancel()
				_ = try(ctx) // the first attempt says what is wrong with the address
			})
		}
	}
}

// hedgedTCP is libp2p's TCP transport with hedged dials.
type hedgedTCP struct {
	*tcp.TcpTransport
	hedger *hedger
}

// DialWithUpdates is what libp2p calls in place of Dial.
func (t hedgedTCP) DialWithUpdates(ctx context.Context, addr ma.Multiaddr, id peer.ID, updates chan<- transport.DialUpdate) (transport.CapableConn, error) {
	return t.hedger.dial(ctx, id, func(ctx context.Context) (transport.CapableConn, error) {
		return t.TcpTransport.DialWithUpdates(ctx, addr, id, updates)
	})
}

// quicTransport is all that libp2p asks of its QUIC transport.
type quicTransport interface {
	transport.Transport
	swarm.OrderedListener
	io.Closer
}

// hedgedQUIC is libp2p's QUIC transport with hedged dials.
type hedgedQUIC struct {
	quicTransport
	hedger *hedger
}

func (t hedgedQUIC) Dial(ctx context.Context, addr ma.Multiaddr, id peer.ID) (transport.CapableConn, error) {
	return t.hedger.dial(ctx, id, func(ctx context.Context) (transport.CapableConn, error) {
		return t.quicTransport.Dial(ctx, addr, id)
	})
}
