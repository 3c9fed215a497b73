package reach

import (
	"context"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/proto"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	ma "github.com/multiformats/go-multiaddr"
	"golang.org/x/time/rate"
)

const (
	maxCircuitsPerPeer = 256
	relayBuffer        = 8 << 10
	// A reservation ends with its connection. It has an expiry too, which libp2p's client
	// compares with its own clock, so that is put beyond any clock's error.
	reservationTTL = 200 * 365 * 24 * time.Hour
)

// Relay carries circuits for the peers that the Owner names, and asks other relays to carry this node's.
type Relay struct {
	*base
	service *relay.Relay
}

// start does not wait, as libp2p's own would, to be told that the node is
// reachable: whoever has reached it knows.
func (r *Relay) start() (err error) {
	carrier := r.libp2p
	if r.plan.RelayRate > 0 || r.plan.PeerRate > 0 {
		carrier = &throttle{Host: carrier, base: r.base, all: newLimiter(r.plan.RelayRate), limiters: map[peer.ID]*rate.Limiter{}}
	}
	r.service, err = relay.New(carrier, relay.WithACL(acl{r.owner}), relay.WithResources(relay.Resources{
		Limit:          nil, // of time and bytes; pubsub ignores a connection that has one
		ReservationTTL: reservationTTL, MaxCircuits: maxCircuitsPerPeer, BufferSize: relayBuffer,
		MaxReservations: maxConns, MaxReservationsPerIP: maxConnsPerAddress, MaxReservationsPerASN: maxConns,
	}))
	return err
}

func (r *Relay) close() error {
	if r.service == nil {
		return nil
	}
	return r.service.Close()
}

type acl struct{ owner Owner }

func (a acl) AllowReserve(p peer.ID, _ ma.Multiaddr) bool { return a.owner.MayReserve(p) }

func (a acl) AllowConnect(from peer.ID, _ ma.Multiaddr, to peer.ID) bool {
	return a.owner.MayRelay(from, to)
}

// EndCircuitsOfStranger stops carrying the calls from and to a peer, unless the owner still knows it.
func (r *Relay) EndCircuitsOfStranger(id peer.ID) {
	if r.owner.Knows(id) {
		return
	}
	for _, conn := range r.libp2p.Network().ConnsToPeer(id) {
		for _, s := range conn.GetStreams() {
			incoming := s.Stat().Direction == network.DirInbound
			if incoming && s.Protocol() == proto.ProtoIDv2Hop || !incoming && s.Protocol() == proto.ProtoIDv2Stop {
				_ = s.Reset()
			}
		}
	}
}

// Reserve asks a peer to which there is a direct connection to relay for this node.
func (r *Relay) Reserve(ctx context.Context, id peer.ID) error {
	_, err := r.reserve(ctx, id)
	return err
}

func (r *Relay) reserve(ctx context.Context, id peer.ID) (*client.Reservation, error) {
	ctx, cancel := context.WithTimeout(network.WithNoDial(ctx, "reserve"), dialTimeout)
	defer cancel()
	return client.Reserve(ctx, abortable{r.libp2p}, peer.AddrInfo{ID: id})
}

// abortable is a host whose streams end with the context that opened them.
// Without it, a relay that does not answer holds Reserve for a minute.
type abortable struct{ host.Host }

func (a abortable) NewStream(ctx context.Context, id peer.ID, protocols ...protocol.ID) (network.Stream, error) {
	s, err := a.Host.NewStream(ctx, id, protocols...)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = s.Reset() })
	}
	return s, err
}

// throttle is a host whose streams are read no faster than its limits, so that
// senders slow down and nothing is dropped. Strangers have one rate limit between them.
type throttle struct {
	host.Host
	base *base
	all  *rate.Limiter

	mu       sync.Mutex
	limiters map[peer.ID]*rate.Limiter
}

func newLimiter(bytesPerSecond int64) *rate.Limiter {
	if bytesPerSecond == 0 {
		return rate.NewLimiter(rate.Inf, 0)
	}
	return rate.NewLimiter(rate.Limit(bytesPerSecond), int(min(max(bytesPerSecond/4, relayBuffer), 16<<20)))
}

func (t *throttle) SetStreamHandler(id protocol.ID, handle network.StreamHandler) {
	t.Host.SetStreamHandler(id, func(s network.Stream) { handle(&throttled{s, t}) })
}

func (t *throttle) NewStream(ctx context.Context, id peer.ID, protocols ...protocol.ID) (network.Stream, error) {
	s, err := t.Host.NewStream(ctx, id, protocols...)
	if err != nil {
		return nil, err
	}
	return &throttled{s, t}, nil
}

func (t *throttle) limiterOf(id peer.ID) *rate.Limiter {
	if !t.base.owner.Knows(id) {
		id = ""
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.limiters[id] == nil {
		for other, limiter := range t.limiters {
			if limiter.Limit() == rate.Inf || limiter.Tokens() >= float64(limiter.Burst()) { // as good as new
				delete(t.limiters, other)
			}
		}
		t.limiters[id] = newLimiter(t.base.plan.PeerRate)
	}
	return t.limiters[id]
}

type throttled struct {
	network.Stream
	by *throttle
}

func (s *throttled) Read(b []byte) (int, error) {
	n, err := s.Stream.Read(b[:min(len(b), relayBuffer)])
	for _, limit := range []*rate.Limiter{s.by.limiterOf(s.Conn().RemotePeer()), s.by.all} {
		if waitErr := limit.WaitN(s.by.base.ctx, n); err == nil {
			err = waitErr
		}
	}
	return n, err
}
