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
)

// watcher follows the machine from one network to the next, and runs what belongs to each network: port mapping and mDNS.
type watcher struct {
	*base
	listener *Listener
	relays   *PublicRelays
	observer *Observer
	switched chan portMapSwitch

	// Only run uses these.
	portMap bool                 // whether port mapping is wanted
	router  basichost.NATManager // nil while port mapping is off
	mdns    io.Closer            // nil while mDNS is off
}

// portMapSwitch asks run to turn port mapping on or off, and then to close done.
type portMapSwitch struct {
	on   bool
	done chan struct{}
}

// setPortMap returns once port mapping has started or stopped, or the Host is closing.
func (w *watcher) setPortMap(on bool) {
	done := make(chan struct{})
	select {
	case w.switched <- portMapSwitch{on, done}:
		<-done
	case <-w.ctx.Done():
	}
}

// interfaces returns the machine's IP addresses. Loopback mode needs none of them.
func (w *watcher) interfaces() []ma.Multiaddr {
	if w.plan.Loopback {
		return nil
	}
	ips, err := manet.InterfaceMultiaddrs()
	if err != nil {
		w.log.Debug("cannot list this machine's addresses", "err", err)
	}
	return ips
}

// run returns when the Host closes. ips are the machine's addresses at the start.
func (w *watcher) run(ips []ma.Multiaddr) {
	ticker := pause.NewTicker(watchInterval)
	defer ticker.Stop()
	defer w.stopLAN()
	w.startLAN()
	for last := time.Now().Round(0); ; last = time.Now().Round(0) {
		select {
		case <-w.ctx.Done():
			return
		case asked := <-w.switched:
			w.portMap = asked.on
			if !w.portMap {
				w.stopMapping()
			}
			w.startLAN()
			w.listener.setAsking(w.portMap)
			w.listener.refresh(ips, w.router)
			close(asked.done)
			continue
		case <-ticker.C:
			ticker.Again()
		}
		before := ips
		ips = w.interfaces()
		slept, rerouted := time.Now().Round(0).Sub(last) > sleepGap, !slices.EqualFunc(ips, before, ma.Multiaddr.Equal)
		if rerouted {
			w.observer.closeRerouted(ips)
		}
		if w.listener.refresh(ips, w.router) || slept || rerouted {
			w.log.Debug("the network has changed", "addrs", w.listener.Addrs(), "slept", slept)
			w.owner.Moved()
		}
		if slept || rerouted { // the router and the neighbours may be others now
			w.observer.forgetStrangers()
			w.relays.moved()
			w.stopLAN()
			w.startLAN()
		}
	}
}

// startLAN starts port mapping and mDNS, each if it is wanted and not running.
func (w *watcher) startLAN() {
	if w.portMap && w.router == nil {
		w.router = basichost.NewNATManager(w.libp2p.Network())
	}
	if w.plan.MDNS && w.mdns == nil {
		w.mdns = w.startMDNS()
	}
}

func (w *watcher) stopMapping() {
	if w.router != nil {
		_ = w.router.Close()
		w.router = nil
	}
}

func (w *watcher) stopLAN() {
	w.stopMapping()
	if w.mdns != nil {
		_ = w.mdns.Close()
		w.mdns = nil
	}
}
