package reach

import (
	"cmp"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/worldnode/worldnode/roles"
)

// This file has the rules about addresses, and does no I/O.

// MaxDirect bounds a node's own addresses, circuits apart.
const MaxDirect = 10

// isDirect reports whether addr is a host and then TCP or QUIC, and nothing more.
func isDirect(addr ma.Multiaddr) bool {
	if len(addr) < 2 || !isName(addr) && addr[0].Code() != ma.P_IP4 && addr[0].Code() != ma.P_IP6 {
		return false
	}
	return len(addr) == 2 && addr[1].Code() == ma.P_TCP ||
		len(addr) == 3 && addr[1].Code() == ma.P_UDP && addr[2].Code() == ma.P_QUIC_V1
}

func isName(addr ma.Multiaddr) bool {
	return slices.Contains([]int{ma.P_DNS, ma.P_DNS4, ma.P_DNS6}, addr[0].Code())
}

// isDNSAddr reports whether addr is a name whose TXT records hold addresses, as those of the public bootstrap nodes do.
func isDNSAddr(addr ma.Multiaddr) bool { return len(addr) == 1 && addr[0].Code() == ma.P_DNSADDR }

func isIPv6(addr ma.Multiaddr) bool { return addr[0].Code() == ma.P_IP6 }

func isPublicIPv6(addr ma.Multiaddr) bool { return isIPv6(addr) && manet.IsPublicAddr(addr) }

// IsTCP reports whether addr, or the way to its relay, is over TCP.
func IsTCP(addr ma.Multiaddr) bool { return len(addr) > 1 && addr[1].Code() == ma.P_TCP }

// IsCircuit reports whether addr leads through a relay.
func IsCircuit(addr ma.Multiaddr) bool {
	return slices.ContainsFunc(addr, func(c ma.Component) bool { return c.Code() == ma.P_CIRCUIT })
}

// IsPublic reports whether addr is a name or an IPv4 address that anyone might
// reach. Most machines have a public IPv6 address, and a firewall in front of it.
func IsPublic(addr ma.Multiaddr) bool {
	return isDirect(addr) && (isName(addr) || addr[0].Code() == ma.P_IP4 && manet.IsPublicAddr(addr))
}

// IsLocal reports whether addr is direct, and on this machine or a private network. The addresses
// that carriers and VPNs share (100.64.0.0/10) are not, since they lie beyond the uplink.
func IsLocal(addr ma.Multiaddr) bool {
	ip, err := manet.ToIP(addr)
	return err == nil && !IsCircuit(addr) && (ip.IsLoopback() || ip.IsPrivate() || ip.IsLinkLocalUnicast())
}

// RelayOf takes a circuit apart. It returns false for any other address.
func RelayOf(addr ma.Multiaddr) (relay peer.ID, at ma.Multiaddr, ok bool) {
	n := len(addr) - 2
	if n < 0 || addr[n].Code() != ma.P_P2P || addr[n+1].Code() != ma.P_CIRCUIT || !isDirect(addr[:n]) {
		return "", nil, false
	}
	return peer.ID(addr[n].RawValue()), addr[:n], true
}

// Circuits returns the addresses through a relay that has the given ones, the
// most useful first: one for each transport, and one for each kind of public address.
func Circuits(relay peer.ID, addrs []ma.Multiaddr) (circuits []ma.Multiaddr) {
	tail := ma.StringCast("/p2p/" + relay.String() + "/p2p-circuit")
	for _, addr := range Varied(addrs) {
		circuits = append(circuits, ma.Join(addr, tail))
	}
	return circuits
}

// Varied returns the first direct address over each transport and, if those lack
// one, the first public address of each kind.
func Varied(addrs []ma.Multiaddr) (few []ma.Multiaddr) {
	addrs = ma.FilterAddrs(addrs, isDirect)
	overQUIC := func(addr ma.Multiaddr) bool { return !IsTCP(addr) }
	addrs = slices.Concat(ma.FilterAddrs(addrs, overQUIC), ma.FilterAddrs(addrs, IsTCP))
	for _, wanted := range []func(ma.Multiaddr) bool{overQUIC, IsTCP, IsPublic, isPublicIPv6} {
		if i := slices.IndexFunc(addrs, wanted); i >= 0 && !slices.ContainsFunc(few, wanted) {
			few = append(few, addrs[i])
		}
	}
	return few
}

// A punch circuit leads through a public relay, and only as far as a hole punch. It is written as a
// circuit and then /quic-v1, as libp2p writes /webrtc after a circuit that only arranges that. Nothing
// else takes it for an address, so neither an invite nor a link is ever offered to such a relay.
var punchSuffix = ma.StringCast("/quic-v1")

func forPunching(circuit ma.Multiaddr) ma.Multiaddr { return ma.Join(circuit, punchSuffix) }

// PunchCircuit returns the circuit to dial for a punch circuit. It returns false for any other address.
func PunchCircuit(addr ma.Multiaddr) (circuit ma.Multiaddr, ok bool) {
	if n := len(addr) - 1; n > 0 && addr[n:].Equal(punchSuffix) {
		_, _, ok = RelayOf(addr[:n])
		return addr[:n], ok
	}
	return nil, false
}

// PunchCircuits returns the circuits to dial for the punch circuits among a peer's addresses.
func PunchCircuits(raw [][]byte) (circuits [][]byte) {
	for _, b := range raw {
		addr, _ := ma.NewMultiaddrBytes(b)
		if circuit, ok := PunchCircuit(addr); ok {
			circuits = append(circuits, circuit.Bytes())
		}
	}
	return circuits
}

func (p plan) mayDial(addr ma.Multiaddr) bool {
	if _, at, ok := RelayOf(addr); ok {
		addr = at
	}
	return isDirect(addr) && (!p.Loopback || manet.IsIPLoopback(addr))
}

// onHost returns addr with another host, which is that of other.
func onHost(other, addr ma.Multiaddr) ma.Multiaddr { return ma.Join(other[:1], addr[1:]) }

// ownAddrs returns the addresses of a node that listens on bound and has the IP
// addresses ips, the most useful first.
func ownAddrs(announced, forwarded, bound, ips []ma.Multiaddr) (addrs []ma.Multiaddr) {
	add := func(addr ma.Multiaddr) {
		if len(addrs) < MaxDirect && !ma.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	for _, addr := range slices.Concat(announced, forwarded) {
		if len(addr) > 1 {
			add(addr)
			continue
		}
		for _, b := range bound {
			add(onHost(addr, b))
		}
	}
	ips = slices.DeleteFunc(slices.Clone(ips), manet.IsIP6LinkLocal)
	for _, b := range bound {
		if !manet.IsIPUnspecified(b) {
			ips = append(ips, b[:1])
		}
	}
	// A machine may have many IPv6 addresses, which must not crowd out its LAN's.
	first6 := slices.IndexFunc(ips, func(ip ma.Multiaddr) bool { return ip[0].Code() == ma.P_IP6 && manet.IsPublicAddr(ip) })
	rank := func(ip ma.Multiaddr) int {
		v4, loopback := ip[0].Code() == ma.P_IP4, manet.IsIPLoopback(ip)
		return slices.Index([]bool{IsPublic(ip.Encapsulate(anyPort)), first6 >= 0 && ip.Equal(ips[first6]), v4 && !loopback, v4, !loopback, true}, true)
	}
	for _, ip := range slices.SortedStableFunc(slices.Values(ips), func(a, b ma.Multiaddr) int { return cmp.Compare(rank(a), rank(b)) }) {
		for _, b := range bound {
			if b[:1].Equal(ip) || manet.IsIPUnspecified(b) && b[0].Code() == ip[0].Code() {
				add(onHost(ip, b))
			}
		}
	}
	return addrs
}

var anyPort = ma.StringCast("/tcp/0")

// PeerOf returns a member's libp2p id.
func PeerOf(m roles.Member) peer.ID { return peer.ID(m.Peer()) }

// MemberOf returns the zero Member, which is in no room, for a peer that cannot be one.
func MemberOf(id peer.ID) roles.Member {
	m, _ := roles.MemberOfPeer(string(id))
	return m
}
