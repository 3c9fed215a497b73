package ingress

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"slices"

	"github.com/libp2p/go-netroute"
)

// ErrNoLAN means that this machine has no address of a private network.
var ErrNoLAN = errors.New("this machine is on no private network")

// attachment is one IPv4 address of a network interface.
type attachment struct {
	addr         netip.Addr
	flags        net.Flags
	defaultRoute bool
}

// FindLAN returns the address at which a phone on this machine's network is most likely to reach it. It sends nothing.
func FindLAN() (netip.Addr, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return netip.Addr{}, err
	}
	routed := defaultInterface()
	var all []attachment
	for _, i := range interfaces {
		addrs, err := i.Addrs()
		if err != nil {
			return netip.Addr{}, err
		}
		for _, a := range addrs {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil && prefix.Addr().Is4() {
				all = append(all, attachment{prefix.Addr(), i.Flags, i.Index == routed})
			}
		}
	}
	return chooseLAN(all)
}

// defaultInterface returns the index of the interface that has the default route, or 0.
func defaultInterface() int {
	table, err := netroute.New()
	if err != nil {
		return 0
	}
	i, _, _, err := table.Route(net.IPv4(192, 0, 2, 1)) // only looked up: it is reserved for examples, so no other route has it
	if err != nil {
		return 0
	}
	return i.Index
}

// chooseLAN never takes a public address, which would serve the internet, nor that of a VPN's tunnel, which has no broadcast.
// It prefers the default route's to those of the bridges that containers and virtual machines have, and then a home router's range.
func chooseLAN(all []attachment) (netip.Addr, error) {
	const wanted = net.FlagUp | net.FlagRunning | net.FlagBroadcast
	all = slices.DeleteFunc(all, func(a attachment) bool { return !a.addr.IsPrivate() || a.flags&wanted != wanted })
	if len(all) == 0 {
		return netip.Addr{}, ErrNoLAN
	}
	rank := func(a attachment) int {
		switch {
		case a.defaultRoute:
			return 0
		case a.addr.As4()[0] == 192:
			return 1
		}
		return 2
	}
	return slices.MinFunc(all, func(a, b attachment) int { return cmp.Compare(rank(a), rank(b)) }).addr, nil
}
