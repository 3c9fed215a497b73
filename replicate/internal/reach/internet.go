package reach

import (
	"context"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/pause"
)

const pollInterval = 50 * time.Millisecond

var errLoopbackInternet = roles.Invalid.Errorf("the internet cannot be on in loopback mode, which keeps everything on this machine; start the node without --loopback")

// Internet is the switch that turns on port mapping, the DHT and a reservation at the DHT's
// public relays. Turning it off leaves on whatever the Config asked for by name.
type Internet struct {
	*base
	listener *Listener
	dht      *DHT
	relays   *PublicRelays
	observer *Observer
	watcher  *watcher

	switching sync.Mutex // held while dht and relays start or stop
}

// On reports whether the switch is on.
func (i *Internet) On() bool { return i.relays.on() }

// Set sets the switch. Once it is off, the router's mapping is gone and so are
// the connections to strangers. Those to members stay.
func (i *Internet) Set(on bool) error {
	i.switching.Lock()
	defer i.switching.Unlock()
	switch {
	case on && i.plan.Loopback:
		return errLoopbackInternet
	case on == i.On() || i.ctx.Err() != nil:
		return nil
	case !on:
		i.leave()
	default:
		if err := i.dht.start(); err != nil {
			return err
		}
		i.relays.start()
	}
	i.watcher.setPortMap(i.PortMap())
	i.owner.Moved()
	return nil
}

func (i *Internet) leave() {
	i.relays.stop()
	if i.plan.DHT {
		return
	}
	if err := i.dht.stop(); err != nil {
		i.log.Debug("the DHT did not close cleanly", "err", err)
	}
	i.observer.forgetStrangers()
	for _, conn := range i.libp2p.Network().Conns() {
		if stat := conn.Stat(); stat.Limited || stat.Direction == network.DirOutbound && !i.owner.Knows(conn.RemotePeer()) {
			_ = conn.Close()
		}
	}
}

// close stops the public relays and the DHT, whatever started them.
func (i *Internet) close() error {
	i.switching.Lock()
	defer i.switching.Unlock()
	i.relays.stop()
	return i.dht.stop()
}

// PortMap reports whether the router is being asked to forward the node's port.
func (i *Internet) PortMap() bool { return i.plan.PortMap || i.On() }

// AwaitAddrs returns once the node has the addresses that it is going to get: the router
// and the public relays, if they were asked, have answered or have had their time.
func (i *Internet) AwaitAddrs(ctx context.Context) {
	i.awaitWhile(ctx, func() bool { return i.relays.searching() || i.listener.awaitsRouter() })
}

// AwaitWayIn is AwaitAddrs, except that it does not wait for the router if holes can be punched
// through it. Most routers never answer, and an invite that leads to a punch works without.
func (i *Internet) AwaitWayIn(ctx context.Context) {
	i.awaitWhile(ctx, i.relays.searching)
	if i.plan.PortMap || i.relays.Count() == 0 || i.observer.NAT(ctx).IPv4 != Independent {
		i.AwaitAddrs(ctx)
	}
}

func (i *Internet) awaitWhile(ctx context.Context, waiting func() bool) {
	for waiting() && i.ctx.Err() == nil && pause.For(ctx, pollInterval) == nil {
	}
}
