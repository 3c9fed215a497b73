package ingress

import (
	"errors"
	"net"
	"net/netip"
	"testing"
)

func TestTheLANIsAPrivateNetworkThatAPhoneCanBeOn(t *testing.T) {
	const ethernet = net.FlagUp | net.FlagRunning | net.FlagBroadcast
	at := func(addr string, flags net.Flags, defaultRoute bool) attachment {
		return attachment{netip.MustParseAddr(addr), flags, defaultRoute}
	}
	loopback, bridge := at("127.0.0.1", net.FlagUp|net.FlagRunning|net.FlagLoopback, false), at("172.17.0.1", ethernet, false)
	tunnel := at("10.8.0.2", net.FlagUp|net.FlagRunning|net.FlagPointToPoint, true)
	for want, all := range map[string][]attachment{
		"10.0.0.7":    {loopback, bridge, at("192.168.122.1", ethernet, false), at("10.0.0.7", ethernet, true)},
		"192.168.1.5": {loopback, tunnel, bridge, at("192.168.1.5", ethernet, false)},
	} {
		if got, err := chooseLAN(all); err != nil || got.String() != want {
			t.Errorf("got %v (%v), want %s", got, err, want)
		}
	}
	unplugged := at("192.168.1.5", net.FlagUp|net.FlagBroadcast, false)
	if got, err := chooseLAN([]attachment{loopback, tunnel, unplugged, at("203.0.113.9", ethernet, true)}); !errors.Is(err, ErrNoLAN) {
		t.Errorf("got %v (%v), want no network", got, err)
	}
}
