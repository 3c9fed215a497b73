package reach

import (
	"context"
	"io"
	"slices"
	"time"

	basichost "github.com/libp2p/go-libp2p/p2p/host/basic"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

const (
	// libp2p looks at the interfaces once a minute.
	watchInterval = time.Second
	// A tick this late, by the wall clock, means that the machine has slept.
	sleepGap = 10 * time.Second
	// routerWait is how long an invite waits for the router to map a port. libp2p
	// gives UPnP up to 10 s, even when NAT-PMP has answered.
	routerWait = 12 * time.Second
)

// interfaces returns the machine's IP addresses. Loopback mode needs none of them.
func (h *Host) interfaces() []ma.Multiaddr {
	if h.plan.Loopback {
		return nil
	}
	ips, err := manet.InterfaceMultiaddrs()
	if err != nil {
		h.log.Debug("cannot list this machine's addresses", "err", err)
	}
	return ips
}

// refresh works out the node's addresses, and reports whether they have changed.
func (h *Host) refresh(ips []ma.Multiaddr, router basichost.NATManager) bool {
	bound := h.Bound()
	var forwarded []ma.Multiaddr
	for _, addr := range bound {
		if router == nil || addr[0].Code() != ma.P_IP4 {
			continue
		}
		if outside := router.GetMapping(addr); outside != nil && !manet.IsIPUnspecified(outside) {
			forwarded = append(forwarded, outside)
		}
	}
	addrs := ownAddrs(h.plan.announce, forwarded, bound, ips)
	h.mu.Lock()
	defer h.mu.Unlock()
	changed := !slices.EqualFunc(addrs, h.addrs, ma.Multiaddr.Equal)
	h.addrs, h.forwarded = addrs, forwarded
	return changed
}

// Forwarded returns the addresses that the router has mapped to this node.
func (h *Host) Forwarded() []ma.Multiaddr {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.forwarded)
}

// AwaitRouter returns once the router has mapped a port, or has had its time.
func (h *Host) AwaitRouter(ctx context.Context) {
	select {
	case <-h.mapped:
	case <-h.ctx.Done():
	case <-ctx.Done():
	}
}

// watch follows the machine from one network to the next, until the Host closes.
func (h *Host) watch(ips []ma.Multiaddr) {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	router, leave := h.joinLAN()
	defer func() { leave() }()
	began, last, waiting := time.Now(), time.Now().Round(0), h.plan.PortMap
	for {
		select {
		case <-h.ctx.Done():
			return
		case <-ticker.C:
		}
		before := ips
		ips = h.interfaces()
		slept, rerouted := time.Now().Round(0).Sub(last) > sleepGap, !slices.EqualFunc(ips, before, ma.Multiaddr.Equal)
		if rerouted {
			h.closeRerouted(ips)
		}
		if h.refresh(ips, router) || slept || rerouted {
			h.log.Debug("the network has changed", "addrs", h.Addrs(), "slept", slept)
			h.owner.Moved()
		}
		if slept || rerouted { // the router and the neighbours may be others now
			leave()
			router, leave = h.joinLAN()
		}
		if waiting && (len(h.Forwarded()) > 0 || time.Since(began) > routerWait) {
			waiting = false
			close(h.mapped)
		}
		last = time.Now().Round(0)
	}
}

// joinLAN starts port mapping and mDNS, if they were asked for.
func (h *Host) joinLAN() (router basichost.NATManager, leave func()) {
	var started []io.Closer
	if h.plan.PortMap {
		router = basichost.NewNATManager(h.libp2p.Network())
		started = append(started, router)
	}
	if h.plan.MDNS {
		started = append(started, h.startMDNS())
	}
	return router, func() {
		for _, service := range started {
			_ = service.Close()
		}
	}
}
