package lab

import (
	"fmt"
	"os"
)

// The Internet's IPv6 side is one link, 2600::/16. Its switch routes to the homes' networks.
const ipv6Gateway = "2600::1"

// AddIPv6 gives a machine on the Internet an IPv6 address too.
func (m *Machine) AddIPv6() *Machine {
	m.IPv6 = fmt.Sprintf("2600:%x::2", m.on.last) // a /32 of its own, as with Lab.Server
	m.ip("addr add %s/16 dev eth0 nodad\nroute add default via %s", m.IPv6, ipv6Gateway)
	return m
}

// IPv6Home returns the one machine of a home that has no IPv4. Its router
// translates nothing, and lets in only the answers to what went out.
func (l *Lab) IPv6Home(line Line) *Machine {
	h := l.HomeBehind(Preserving, line)
	h.Router.AddIPv6()
	prefix := fmt.Sprintf("2601:%x::", l.lans)
	h.ip("addr add %s1/64 dev lan nodad", prefix)
	h.forwardIPv6()
	h.nft(`table ip6 home {
		chain through { type filter hook forward priority filter; iifname "eth0" ct state new drop; }
	}`)
	l.Internet.ip("route add %s/64 via %s", prefix, h.Router.IPv6)

	m := h.Machine()
	m.IP, m.IPv6 = prefix+"2", prefix+"2"
	m.ip("addr flush dev eth0 scope global\naddr add %s/64 dev eth0 nodad\nroute add default via %s1", m.IPv6, prefix)
	return m
}

func (ns *namespace) forwardIPv6() {
	ns.set("ipv6/conf/all/forwarding", "1")
}

// set changes one of the namespace's settings under /proc/sys/net.
func (ns *namespace) set(name, value string) {
	ns.must("set "+name, func() error { return os.WriteFile("/proc/sys/net/"+name, []byte(value), 0o600) })
}
