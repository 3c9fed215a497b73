package reach

import (
	"context"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/protocol/holepunch"
	"github.com/libp2p/go-libp2p/p2p/protocol/identify"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/worldnode/worldnode/replicate/internal/tasks"
)

const (
	punchTimeout  = 3 * time.Second
	maxPunchAddrs = 8
)

// Puncher turns relayed connections into direct ones, by hole punching.
type Puncher struct {
	*base
	listener *Listener
	dialer   *Dialer
	observer *Observer

	service    *holepunch.Service   // nil in loopback mode, and on a node that listens nowhere
	punches    *tasks.Group         // the calls of service that are under way
	traversing tasks.Holds[peer.ID] // peers that may punch, strangers or not
}

func (p *Puncher) start() (err error) {
	if p.plan.Loopback || p.plan.deaf {
		return nil
	}
	ids, _ := p.libp2p.(interface{ IDService() identify.IDService })
	p.service, err = holepunch.NewService(p.libp2p, ids.IDService(), p.punchAddrs,
		holepunch.DirectDialTimeout(punchTimeout), holepunch.WithAddrFilter(punchFilter{p}))
	return err
}

func (p *Puncher) close() error {
	if p.service == nil {
		return nil
	}
	return p.service.Close()
}

// punchAddrs returns where a peer should aim. Holes are punched over QUIC,
// because only its dials leave from the port that listens.
func (p *Puncher) punchAddrs() (addrs []ma.Multiaddr) {
	add := func(addr ma.Multiaddr) {
		if !IsTCP(addr) && !manet.IsIPLoopback(addr) && len(addrs) < maxPunchAddrs && !ma.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	for _, seen := range slices.Concat(p.observer.strangers.all(), p.observer.Sightings()) {
		if !manet.IsPublicAddr(seen.At) || len(addrs) >= maxPunchAddrs/2 {
			continue
		}
		add(seen.At)
		for _, bound := range p.listener.Bound() { // most routers keep the port
			if IsTCP(seen.At) && bound[0].Code() == seen.At[0].Code() {
				add(onHost(seen.At, bound))
			}
		}
	}
	for _, addr := range p.listener.Addrs() {
		add(addr)
	}
	if len(addrs) == 0 {
		// libp2p's service starts only once it has an address. Nobody dials this one.
		return []ma.Multiaddr{ma.StringCast("/ip4/0.0.0.0/udp/0/quic-v1")}
	}
	return addrs
}

// punchFilter keeps strangers from learning this node's addresses, and from aiming its dials.
type punchFilter struct{ puncher *Puncher }

func (f punchFilter) FilterLocal(id peer.ID, addrs []ma.Multiaddr) []ma.Multiaddr {
	if !f.puncher.owner.Knows(id) && !f.puncher.traversing.Has(id) {
		return nil
	}
	return addrs[:min(len(addrs), maxPunchAddrs)]
}

func (f punchFilter) FilterRemote(id peer.ID, addrs []ma.Multiaddr) []ma.Multiaddr {
	return f.FilterLocal(id, addrs)
}

// Punch tries once to get a direct connection beside a relayed one. Both peers
// call it: the one that dialled the circuit tries addrs, and the other punches.
func (p *Puncher) Punch(ctx context.Context, relayed network.Conn, addrs []ma.Multiaddr) {
	id := relayed.RemotePeer()
	var err error
	if relayed.Stat().Direction == network.DirOutbound || p.service == nil {
		_, err = p.dialer.DialDirect(ctx, id, addrs)
	} else {
		done := make(chan error, 1)
		p.punches.Start(func() { done <- p.service.DirectConnect(id) }) // it takes no context
		select {
		case err = <-done:
		case <-ctx.Done():
		}
	}
	if err != nil {
		p.log.Debug("a link stays relayed", "peer", id.String(), "err", err)
	}
}
