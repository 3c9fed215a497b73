package reach

import (
	"context"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/pause"
)

// The internet switch turns on port mapping, the DHT and a reservation at the DHT's
// public relays. Turning it off leaves on whatever the Config asked for by name.

const pollInterval = 50 * time.Millisecond

var errLoopbackInternet = roles.Invalid.Errorf("the internet cannot be on in loopback mode, which keeps everything on this machine; start the node without --loopback")

// Internet reports whether the switch is on.
func (h *Host) Internet() bool { return h.public.Load() != nil }

// SetInternet sets the switch. Once it is off, the router's mapping is gone and so are
// the connections to strangers. Those to members stay.
func (h *Host) SetInternet(on bool) error {
	h.switching.Lock()
	defer h.switching.Unlock()
	switch {
	case on && h.plan.Loopback:
		return errLoopbackInternet
	case on == h.Internet() || h.ctx.Err() != nil:
		return nil
	case !on:
		h.leaveInternet()
	default:
		if err := h.startDHT(); err != nil {
			return err
		}
		h.public.Store(h.startPublicRelays())
	}
	done := make(chan struct{})
	select {
	case h.switched <- done:
		<-done
	case <-h.ctx.Done():
	}
	h.owner.Moved()
	return nil
}

func (h *Host) leaveInternet() {
	h.public.Swap(nil).close()
	if h.plan.DHT {
		return
	}
	if err := h.stopDHT(); err != nil {
		h.log.Debug("the DHT did not close cleanly", "err", err)
	}
	for _, conn := range h.libp2p.Network().Conns() {
		if stat := conn.Stat(); stat.Limited || stat.Direction == network.DirOutbound && !h.owner.Knows(conn.RemotePeer()) {
			_ = conn.Close()
		}
	}
}

// PortMap reports whether the router is being asked to forward the node's port.
func (h *Host) PortMap() bool { return h.plan.PortMap || h.Internet() }

// AwaitAddrs returns once the node has the addresses that it is going to get: the router
// and the public relays, if they were asked, have answered or have had their time.
func (h *Host) AwaitAddrs(ctx context.Context) {
	h.awaitWhile(ctx, func() bool { return h.public.Load().searching() || h.awaitsRouter() })
}

// AwaitWayIn is AwaitAddrs, except that it does not wait for the router if holes can be punched
// through it. Most routers never answer, and an invite that leads to a punch works without.
func (h *Host) AwaitWayIn(ctx context.Context) {
	h.awaitWhile(ctx, h.public.Load().searching)
	if h.plan.PortMap || h.PublicRelays() == 0 || h.NAT(ctx).IPv4 != Independent {
		h.AwaitAddrs(ctx)
	}
}

func (h *Host) awaitWhile(ctx context.Context, waiting func() bool) {
	for waiting() && h.ctx.Err() == nil && pause.For(ctx, pollInterval) == nil {
	}
}

// Relayable reports whether one of addrs is a circuit that is likely to work from here.
func (h *Host) Relayable(raw [][]byte) bool {
	return slices.ContainsFunc(h.Dialable(raw), func(addr ma.Multiaddr) bool {
		relay, at, ok := RelayOf(addr)
		return ok && (!IsLocal(at) || h.Direct(relay) != nil)
	})
}
