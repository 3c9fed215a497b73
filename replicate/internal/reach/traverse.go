package reach

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/protocol/holepunch"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/worldnode/worldnode/replicate/internal/tasks"
	"github.com/worldnode/worldnode/state/pause"
)

// A circuit through a public relay is a limited connection, which carries no link. Its two ends
// use it to run libp2p's hole punching (DCUtR), which the end that was called must start.

const (
	// punchWindow has room for all that libp2p tries: a direct dial, and three punches.
	punchWindow = 4*punchTimeout + time.Second
	// shortPunchWindow has room for one.
	shortPunchWindow = punchTimeout + time.Second
	punchPause       = 250 * time.Millisecond
)

// Traverse tries to get a direct connection to a peer, beside a limited one. The peer calls Cooperate meanwhile.
func (p *Puncher) Traverse(ctx context.Context, id peer.ID, between Impasse) (network.Conn, error) {
	p.traverse(ctx, id, between, func() bool { return p.dialer.Direct(id) != nil })
	if conn := p.dialer.Direct(id); conn != nil {
		return conn, nil
	}
	return nil, &Failure{impasse: &between}
}

// Cooperate is the other end of Traverse, whose caller has the addresses addrs. It goes on until ctx
// ends or the time is up, because a direct connection that this end has may be a dead one.
func (p *Puncher) Cooperate(ctx context.Context, id peer.ID, addrs []ma.Multiaddr, between Impasse) {
	// libp2p first dials these. The ones that it has learned by itself can be a minute old.
	p.libp2p.Peerstore().AddAddrs(id, ma.FilterAddrs(addrs, isDirect, manet.IsPublicAddr), punchWindow)
	p.traverse(ctx, id, between, func() bool { return false })
}

func (p *Puncher) traverse(ctx context.Context, id peer.ID, between Impasse, done func() bool) {
	window := punchWindow
	if between.Foreseen() {
		window = shortPunchWindow
	}
	ctx, cancel := context.WithTimeout(ctx, window)
	defer cancel()
	defer func() {
		// Calls for several rooms could otherwise take turns at keeping the connection open.
		if errors.Is(ctx.Err(), context.DeadlineExceeded) || !p.traversing.Has(id) {
			p.dialer.closeLimited(id)
		}
	}()
	defer p.traversing.Hold(id)()

	idle := make(tasks.Signal, 1) // holds a token while no punch is under way
	idle.Raise()
	for running := true; running && !done() && len(p.dialer.limited(id)) > 0; running = pause.For(ctx, pollInterval/5) == nil {
		if len(idle) > 0 && p.wasCalled(id) && p.service != nil {
			<-idle
			p.punches.Start(func() {
				if err := p.service.DirectConnect(id); err != nil && !errors.Is(err, holepunch.ErrHolePunchActive) {
					p.log.Debug("no hole was punched", "peer", id.String(), "err", err)
				}
				_ = pause.For(ctx, punchPause)
				idle.Raise()
			})
		}
	}
}

// wasCalled reports whether the peer made the limited connection between the two. If each has made
// one, libp2p might pick the wrong one at both ends, so that of the higher id is closed.
func (p *Puncher) wasCalled(id peer.ID) bool {
	conns := p.dialer.limited(id)
	made := func(by network.Direction) bool {
		return slices.ContainsFunc(conns, func(c network.Conn) bool { return c.Stat().Direction == by })
	}
	if !made(network.DirInbound) || !made(network.DirOutbound) {
		return made(network.DirInbound)
	}
	loser := network.DirInbound
	if p.libp2p.ID() > id {
		loser = network.DirOutbound
	}
	for _, conn := range conns {
		if conn.Stat().Direction == loser {
			_ = conn.Close()
		}
	}
	return loser == network.DirOutbound
}
