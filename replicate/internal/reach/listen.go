package reach

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	basichost "github.com/libp2p/go-libp2p/p2p/host/basic"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/worldnode/worldnode/roles"
)

// routerWait is how long an invite waits for the router to map a port. libp2p
// gives UPnP up to 10 s, even when NAT-PMP has answered.
const routerWait = 12 * time.Second

// Listener binds the node's sockets, and knows the addresses at which others may reach them.
type Listener struct {
	*base
	port int // set by listen

	mu        sync.Mutex
	addrs     []ma.Multiaddr // see Addrs
	forwarded []ma.Multiaddr // what the router has mapped
	asked     time.Time      // when the router was first asked, or zero while it is not
}

// listen binds the addresses asked for, or else TCP and QUIC on one port: the
// remembered one if it is free.
func (l *Listener) listen() error {
	swarm := l.libp2p.Network()
	for _, addr := range l.plan.listen {
		if err := swarm.Listen(addr); err != nil {
			return listenError(addr, err)
		}
	}
	if len(l.plan.listen) > 0 || l.plan.deaf {
		return nil
	}
	ips := []string{"/ip4/0.0.0.0", "/ip6/::"}
	if l.plan.Loopback {
		ips = []string{"/ip4/127.0.0.1"}
	}
	bind := func(format, ip string, port int) error {
		return swarm.Listen(ma.StringCast(fmt.Sprintf(format, ip, port)))
	}
	const onTCP, onQUIC = "%s/tcp/%d", "%s/udp/%d/quic-v1"
	var err error
	for _, port := range []int{cmp.Or(l.plan.Port, quietPort()), quietPort(), quietPort(), 0} {
		if err = bind(onTCP, ips[0], port); err == nil {
			break
		}
		if port == l.plan.Port && port != 0 {
			l.log.Warn("the port of the last run is taken, so invites made then no longer reach this node; using another", "port", port)
		}
	}
	if err != nil {
		return fmt.Errorf("listen for other players: %w", err)
	}
	l.port, _ = strconv.Atoi(l.Bound()[0][1].Value())
	for i, ip := range ips {
		err = bind(onQUIC, ip, l.port)
		if i > 0 {
			err = errors.Join(err, bind(onTCP, ip, l.port))
		}
		if err != nil {
			l.log.Debug("not listening on every transport", "ip", ip, "err", err)
		}
	}
	return nil
}

// Bound returns the addresses that the node listens on, in a fixed order.
func (l *Listener) Bound() []ma.Multiaddr {
	bound := slices.DeleteFunc(l.libp2p.Network().ListenAddresses(), IsCircuit)
	slices.SortFunc(bound, func(a, b ma.Multiaddr) int { return strings.Compare(a.String(), b.String()) })
	return bound
}

// quietPort returns a port below those that systems hand to outgoing
// connections, so that it is likely to be free at the next start too.
func quietPort() int { return 10000 + rand.IntN(22000) }

// windowsAddrInUse reads in the system's own language.
const windowsAddrInUse = syscall.Errno(10048)

// listenError looks at the text, because libp2p does not wrap the cause.
func listenError(addr ma.Multiaddr, err error) error {
	if text := err.Error(); strings.Contains(text, "already in use") || strings.Contains(text, windowsAddrInUse.Error()) {
		return roles.Taken.Errorf("cannot listen on %s: the port is in use; stop the program that has it, or choose another", addr)
	}
	return roles.Invalid.Errorf("cannot listen on %s: %w", addr, err)
}

// Port returns the port to ask for next time, or 0 if the addresses were given.
func (l *Listener) Port() int { return l.port }

// refresh works out the node's addresses, and reports whether they have changed.
func (l *Listener) refresh(ips []ma.Multiaddr, router basichost.NATManager) bool {
	bound := l.Bound()
	var forwarded []ma.Multiaddr
	for _, addr := range bound {
		if router == nil || addr[0].Code() != ma.P_IP4 {
			continue
		}
		if outside := router.GetMapping(addr); outside != nil && !manet.IsIPUnspecified(outside) {
			forwarded = append(forwarded, outside)
		}
	}
	addrs := ownAddrs(l.plan.announce, forwarded, bound, ips)
	l.mu.Lock()
	defer l.mu.Unlock()
	changed := !slices.EqualFunc(addrs, l.addrs, ma.Multiaddr.Equal)
	l.addrs, l.forwarded = addrs, forwarded
	return changed
}

// Addrs returns where others may reach this node without a relay, the most useful first.
func (l *Listener) Addrs() []ma.Multiaddr {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.addrs)
}

// Forwarded returns the addresses that the router has mapped to this node.
func (l *Listener) Forwarded() []ma.Multiaddr {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.forwarded)
}

// awaitsRouter reports whether the router has been asked to map a port, and may yet.
func (l *Listener) awaitsRouter() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.asked.IsZero() && len(l.forwarded) == 0 && time.Since(l.asked) < routerWait
}

// setAsking notes whether the router is being asked to map a port.
func (l *Listener) setAsking(asking bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !asking {
		l.asked = time.Time{}
	} else if l.asked.IsZero() {
		l.asked = time.Now()
	}
}
