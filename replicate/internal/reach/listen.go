package reach

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"syscall"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/worldnode/worldnode/roles"
)

// listen binds the addresses asked for, or else TCP and QUIC on one port: the
// remembered one if it is free.
func (h *Host) listen() error {
	swarm := h.libp2p.Network()
	for _, addr := range h.plan.listen {
		if err := swarm.Listen(addr); err != nil {
			return listenError(addr, err)
		}
	}
	if len(h.plan.listen) > 0 || h.plan.deaf {
		return nil
	}
	ips := []string{"/ip4/0.0.0.0", "/ip6/::"}
	if h.plan.Loopback {
		ips = []string{"/ip4/127.0.0.1"}
	}
	bind := func(format, ip string, port int) error {
		return swarm.Listen(ma.StringCast(fmt.Sprintf(format, ip, port)))
	}
	const onTCP, onQUIC = "%s/tcp/%d", "%s/udp/%d/quic-v1"
	var err error
	for _, port := range []int{cmp.Or(h.plan.Port, quietPort()), quietPort(), quietPort(), 0} {
		if err = bind(onTCP, ips[0], port); err == nil {
			break
		}
		if port == h.plan.Port && port != 0 {
			h.log.Warn("the port of the last run is taken, so invites made then no longer reach this node; using another", "port", port)
		}
	}
	if err != nil {
		return fmt.Errorf("listen for other players: %w", err)
	}
	h.port, _ = strconv.Atoi(h.Bound()[0][1].Value())
	for i, ip := range ips {
		err = bind(onQUIC, ip, h.port)
		if i > 0 {
			err = errors.Join(err, bind(onTCP, ip, h.port))
		}
		if err != nil {
			h.log.Debug("not listening on every transport", "ip", ip, "err", err)
		}
	}
	return nil
}

// Bound returns the addresses that the Host listens on, in a fixed order.
func (h *Host) Bound() []ma.Multiaddr {
	bound := slices.DeleteFunc(h.libp2p.Network().ListenAddresses(), IsCircuit)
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
