package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/worldnode/worldnode/testnet/testenv"
)

// Lab is one internet. Whatever goes wrong fails the test. It is for one goroutine.
type Lab struct {
	// Internet has addresses that libp2p takes for public ones.
	Internet *Network

	tb       testing.TB
	binary   string
	hosts    string // the path of every machine's /etc/hosts
	resolver string // and of its /etc/resolv.conf
	lans     int
}

// New skips the test where namespaces cannot be made.
func New(tb testing.TB, binary func() string) *Lab {
	_, noIP := exec.LookPath("ip")
	_, noNFT := exec.LookPath("nft")
	if os.Geteuid() != 0 || noIP != nil || noNFT != nil {
		testenv.Skip(tb, "network namespaces need root, ip (iproute2) and nft (nftables)")
	}
	// Root in a container is usually not allowed to make them.
	probe := exec.Command("nft", "list", "tables")
	probe.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS}
	if out, err := probe.CombinedOutput(); err != nil {
		testenv.Skip(tb, "cannot use nft in a new network namespace here: %v %s", err, out)
	}
	l := &Lab{tb: tb, binary: binary(), hosts: filepath.Join(tb.TempDir(), "hosts"), resolver: filepath.Join(tb.TempDir(), "resolv.conf")}
	if err := os.WriteFile(l.resolver, []byte("nameserver 127.0.0.1\n"), 0o600); err != nil { // where nothing answers
		tb.Fatal(err)
	}
	l.Name("", "")
	l.Internet = l.network("11.0.0", 8)
	l.Internet.ip("addr add %s/16 dev lan nodad", ipv6Gateway)
	l.Internet.forwardIPv6()
	return l
}

// Server adds a machine to the Internet that has both kinds of address. It is in a /16 of its
// own, since a node of the public DHT takes only a few peers from each.
func (l *Lab) Server() *Machine {
	m := l.Internet.Machine()
	m.IP = fmt.Sprintf("11.%d.0.2", l.Internet.last)
	m.ip("addr flush dev eth0 scope global\naddr add %s/8 dev eth0\nroute add default via 11.0.0.1", m.IP)
	return m.AddIPv6()
}

// Name makes name the one DNS name in the lab.
func (l *Lab) Name(name, ip string) {
	if err := os.WriteFile(l.hosts, fmt.Appendf(nil, "127.0.0.1 localhost\n%s %s\n", ip, name), 0o600); err != nil {
		l.tb.Fatal(err)
	}
}

// Network is a switch, which has the first address of its subnet.
type Network struct {
	*namespace
	prefix string
	bits   int // of the subnet's mask
	last   int // of the addresses given out
}

func (l *Lab) network(prefix string, bits int) *Network {
	n := &Network{l.namespace(), prefix, bits, 1}
	// Without an address of its own, a bridge takes that of a port, and changes it as machines are added.
	n.ip("link add lan address 02:00:00:00:00:01 type bridge mcast_snooping 0\naddr add %s.1/%d dev lan\nlink set lan up", prefix, bits)
	return n
}

// LAN returns a network that leads nowhere.
func (l *Lab) LAN() *Network {
	l.lans++
	return l.network(fmt.Sprintf("192.168.%d", l.lans), 24)
}

// Machine is a computer with one interface.
type Machine struct {
	*namespace
	IP   string
	IPv6 string // "" if it has none

	on   *Network
	port string // its cable's end in the switch
}

// Machine adds one to the network.
func (n *Network) Machine() *Machine {
	m := &Machine{namespace: n.lab.namespace()}
	m.MoveTo(n)
	return m
}

// MoveTo plugs the machine into a network, perhaps the same one, where it gets a new address.
func (m *Machine) MoveTo(n *Network) {
	m.plug(n, func() { m.ip("link add eth0 type veth peer name %s netns %s", m.port, n.thread) })
}

func (m *Machine) plug(n *Network, layCable func()) {
	if m.on != nil {
		m.ip("link delete eth0")
	}
	n.last++
	m.on, m.IP, m.port = n, fmt.Sprintf("%s.%d", n.prefix, n.last), fmt.Sprintf("port%d", n.last)
	layCable()
	n.ip("link set %s master lan up", m.port)
	m.ip("addr add %s/%d dev eth0\nlink set eth0 up\nroute add default via %s.1", m.IP, n.bits, n.prefix)
}

// Unplug takes the machine off its network, as it can tell.
func (m *Machine) Unplug() { m.ip("link set eth0 down") }

// Cut drops all that the machine sends and is sent, unknown to it, until heal is called.
func (m *Machine) Cut() (heal func()) {
	m.on.ip("link set %s nomaster", m.port)
	return func() { m.on.ip("link set %s master lan", m.port) }
}
