package reach

import (
	"io"
	"slices"
	"time"

	basichost "github.com/libp2p/go-libp2p/p2p/host/basic"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/worldnode/worldnode/state/pause"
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

// awaitsRouter reports whether the router has been asked to map a port, and may yet.
func (h *Host) awaitsRouter() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !h.asked.IsZero() && len(h.forwarded) == 0 && time.Since(h.asked) < routerWait
}

func (h *Host) noteAsking() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.PortMap() {
		h.asked = time.Time{}
	} else if h.asked.IsZero() {
		h.asked = time.Now()
	}
}

// watch follows the machine from one network to the next, and the internet switch, until the Host closes.
func (h *Host) watch(ips []ma.Multiaddr) {
	ticker := pause.NewTicker(watchInterval)
	defer ticker.Stop()
	var lan lanServices
	defer lan.stop()
	h.startLAN(&lan)
	for last := time.Now().Round(0); ; last = time.Now().Round(0) {
		select {
		case <-h.ctx.Done():
			return
		case done := <-h.switched:
			if !h.PortMap() {
				lan.stopMapping()
			}
			h.startLAN(&lan)
			h.noteAsking()
			h.refresh(ips, lan.router)
			close(done)
			continue
		case <-ticker.C:
			ticker.Again()
		}
		before := ips
		ips = h.interfaces()
		slept, rerouted := time.Now().Round(0).Sub(last) > sleepGap, !slices.EqualFunc(ips, before, ma.Multiaddr.Equal)
		if rerouted {
			h.closeRerouted(ips)
		}
		if h.refresh(ips, lan.router) || slept || rerouted {
			h.log.Debug("the network has changed", "addrs", h.Addrs(), "slept", slept)
			h.owner.Moved()
		}
		if slept || rerouted { // the router and the neighbours may be others now
			h.observed.forget()
			if relays := h.public.Load(); relays != nil {
				relays.moved.Raise()
			}
			lan.stop()
			h.startLAN(&lan)
		}
	}
}

// lanServices are port mapping and mDNS. Each is nil while it is off.
type lanServices struct {
	router basichost.NATManager
	mdns   io.Closer
}

// startLAN starts those that are wanted, and not running.
func (h *Host) startLAN(lan *lanServices) {
	if h.PortMap() && lan.router == nil {
		lan.router = basichost.NewNATManager(h.libp2p.Network())
	}
	if h.plan.MDNS && lan.mdns == nil {
		lan.mdns = h.startMDNS()
	}
}

func (lan *lanServices) stopMapping() {
	if lan.router != nil {
		_ = lan.router.Close()
		lan.router = nil
	}
}

func (lan *lanServices) stop() {
	lan.stopMapping()
	if lan.mdns != nil {
		_ = lan.mdns.Close()
		lan.mdns = nil
	}
}
