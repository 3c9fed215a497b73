package lab

import "fmt"

// NAT is how a router chooses its outer ports.
type NAT string

const (
	// Preserving keeps a socket's port, as most home routers do.
	Preserving NAT = "masquerade"
	// Symmetric gives a socket another port for each peer, as mobile networks do.
	Symmetric NAT = "masquerade fully-random"
)

// Home is a LAN behind a router, which lets in only the answers to what went out.
type Home struct {
	*Network
	// Router is the router's outer side.
	Router *Machine
}

// Home adds one to the Internet.
func (l *Lab) Home(nat NAT) *Home { return l.HomeBehind(nat, Line{}) }

// HomeBehind adds one whose router is at the end of a line, unless that is the zero Line.
func (l *Lab) HomeBehind(nat NAT, line Line) *Home {
	lan := l.LAN()
	h := &Home{lan, &Machine{namespace: lan.namespace}}
	if line == (Line{}) {
		h.Router.MoveTo(l.Internet)
	} else {
		h.Router.plugBehind(l.Internet, line)
	}
	h.set("ipv4/ip_forward", "1")
	// A packet that the router itself took in would reserve the port that a hole is being punched from.
	h.nft(`table ip home {
		chain forwarded { type nat hook prerouting priority dstnat; }
		chain leaving { type nat hook postrouting priority srcnat; oifname "eth0" %s; }
		chain own { type filter hook input priority filter; iifname "eth0" drop; }
		chain through { type filter hook forward priority filter; iifname "eth0" ct state new ct status ! dnat drop; }
	}`, nat)
	return h
}

func forwardRule(protocol string, port int, to string) string {
	return fmt.Sprintf("add rule ip home forwarded iifname \"eth0\" %s dport %d dnat to %s\n", protocol, port, to)
}

// Forward sends a port, for TCP and UDP, to a machine.
func (h *Home) Forward(port int, to *Machine) {
	h.nft("%s%s", forwardRule("tcp", port, to.IP), forwardRule("udp", port, to.IP))
}
