package reach

import (
	"fmt"
	"net"
	"testing"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/test"
	ma "github.com/multiformats/go-multiaddr"
)

// silentAddrs returns addresses that take a call's packets, and never answer.
func silentAddrs(t *testing.T, n int) (addrs []ma.Multiaddr) {
	for range n {
		socket, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = socket.Close() })
		addrs = append(addrs, ma.StringCast(fmt.Sprintf("/ip4/127.0.0.1/udp/%d/quic-v1", socket.LocalAddr().(*net.UDPAddr).Port)))
	}
	return addrs
}

func TestDeadAddressesKeepNoOtherWayFromBeingTried(t *testing.T) {
	t.Parallel()
	var c club
	relay, member, caller := c.start(t, true, Config{}), c.start(t, true, Config{}), c.start(t, true, deaf)
	circuits, err := reserve(t, member, relay)
	if err != nil {
		t.Fatal(err)
	}
	dead := silentAddrs(t, maxDialsPerPeer-8)
	if err := bounce(t, caller, member, append(circuits, dead...), 1); err != nil {
		t.Fatal("through the relay: ", err)
	}
	if _, err := caller.Dialer.DialDirect(t.Context(), member.libp2p.ID(), append(dead, member.Listener.Addrs()...)); err != nil {
		t.Fatal("directly, beside the circuit: ", err)
	}
}

// This opens no socket: it asks the resource manager as the transports do.
func TestAnAddressIsChargedOnlyForTheConnectionsThatComeFromIt(t *testing.T) {
	var c club
	relay, stranger := test.RandPeerIDFatal(t), test.RandPeerIDFatal(t)
	c.Store(relay, true)
	resources, err := newResources(&c)
	if err != nil {
		t.Fatal(err)
	}
	defer resources.Close()
	const offered = 2 * maxConnsPerAddress
	for _, step := range []struct {
		dir   network.Direction
		addr  string
		taken int
	}{
		{network.DirOutbound, "/ip4/203.0.113.7/tcp/1", offered},
		{network.DirOutbound, "/ip4/203.0.113.7/tcp/1/p2p/" + relay.String() + "/p2p-circuit", offered},
		{network.DirInbound, "/ip4/203.0.113.7/tcp/1/p2p/" + relay.String() + "/p2p-circuit", offered},
		{network.DirInbound, "/ip4/203.0.113.7/tcp/1", maxConnsPerAddress},
		{network.DirInbound, "/ip4/203.0.113.8/tcp/1/p2p/" + stranger.String() + "/p2p-circuit", maxConnsPerAddress},
	} {
		taken := 0
		for range step.taken + 1 {
			if _, err := resources.OpenConnection(step.dir, false, ma.StringCast(step.addr)); err == nil && taken < offered {
				taken++
			}
		}
		if taken != step.taken {
			t.Errorf("%v %s: %d were taken, want %d", step.dir, step.addr, taken, step.taken)
		}
	}
}
