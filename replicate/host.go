package replicate

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
	quic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"github.com/libp2p/go-libp2p/x/rate"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/worldnode/worldnode/roles"
)

const (
	maxConns           = 2048
	maxConnsPerAddress = 128 // players behind one router share an address
	maxStreamsPerPeer  = 2048
	maxAddrs           = 8 // kept for one member, from each source
	maxAddrSize        = 300
	// quicDelay gives TCP a head start, because it costs far less CPU.
	quicDelay = 250 * time.Millisecond
)

func newHost(cfg Config) (host.Host, error) {
	seed := cfg.Identity.Seed()
	key, err := crypto.UnmarshalEd25519PrivateKey(ed25519.NewKeyFromSeed(seed[:]))
	if err != nil {
		return nil, err
	}
	limits := rcmgr.PartialLimitConfig{
		System:      rcmgr.ResourceLimits{Conns: maxConns},
		Transient:   rcmgr.ResourceLimits{Conns: maxConns / 4, Streams: maxConns},
		PeerDefault: rcmgr.ResourceLimits{Conns: 8, Streams: maxStreamsPerPeer},
	}.Build(rcmgr.InfiniteLimits)
	resources, err := rcmgr.NewResourceManager(rcmgr.NewFixedLimiter(limits),
		rcmgr.WithMetricsDisabled(),
		rcmgr.WithConnRateLimiters(&rate.Limiter{GlobalLimit: rate.Limit{RPS: 200, Burst: maxConns / 4}}),
		rcmgr.WithLimitPerSubnet(
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 32, ConnCount: maxConnsPerAddress}},
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 56, ConnCount: maxConnsPerAddress}}))
	if err != nil {
		return nil, err
	}
	return libp2p.New(
		libp2p.Identity(key),
		libp2p.UserAgent("worldnode"),
		libp2p.NoListenAddrs,
		// With port reuse, a second node could bind a taken port without an error.
		libp2p.Transport(tcp.NewTCPTransport, tcp.DisableReuseport()),
		libp2p.Transport(quic.NewTransport),
		libp2p.Security(libp2ptls.ID, libp2ptls.New),
		libp2p.ResourceManager(resources),
		libp2p.ConnectionManager(connmgr.NullConnMgr{}), // Network closes the connections that no room uses
		libp2p.SwarmOpts(swarm.WithDialRanker(func(addrs []ma.Multiaddr) []network.AddrDelay {
			// Every dial passes here, with whatever libp2p has learned by itself too.
			return tcpFirst(slices.DeleteFunc(slices.Clone(addrs), func(a ma.Multiaddr) bool { return !cfg.mayDial(a) }))
		})),
		libp2p.DisableRelay(),
		libp2p.DisableMetrics(),
		libp2p.DisableIdentifyAddressDiscovery(),
		libp2p.Ping(false),
	)
}

func tcpFirst(addrs []ma.Multiaddr) []network.AddrDelay {
	ranked := make([]network.AddrDelay, len(addrs))
	for i, addr := range addrs {
		if ranked[i].Addr = addr; !isTCP(addr) && slices.ContainsFunc(addrs, isTCP) {
			ranked[i].Delay = quicDelay
		}
	}
	return ranked
}

func isTCP(addr ma.Multiaddr) bool {
	_, err := addr.ValueForProtocol(ma.P_TCP)
	return err == nil
}

// parseListen checks the addresses that the user asked for.
func parseListen(cfg Config) (addrs []ma.Multiaddr, err error) {
	for _, text := range cfg.Listen {
		addr, err := ma.NewMultiaddr(strings.TrimSpace(text))
		if err != nil || !usable(addr) {
			return nil, roles.Invalid.Errorf("cannot listen on %.80q: write an address such as /ip4/0.0.0.0/tcp/4001 or /ip4/0.0.0.0/udp/4001/quic-v1", text)
		}
		if cfg.Loopback && !manet.IsIPLoopback(addr) {
			return nil, roles.Invalid.Errorf("cannot listen on %s in loopback mode: use 127.0.0.1 or ::1", addr)
		}
		addrs = append(addrs, addr)
	}
	return addrs, nil
}

// usable reports whether addr is a host and then TCP or QUIC, and nothing more.
func usable(addr ma.Multiaddr) bool {
	return len(addr) == 2 && addr[1].Code() == ma.P_TCP ||
		len(addr) == 3 && addr[1].Code() == ma.P_UDP && addr[2].Code() == ma.P_QUIC_V1
}

// listen binds the addresses asked for, or else TCP and QUIC on one port: the
// remembered one if it is free.
func (n *Network) listen(asked []ma.Multiaddr) error {
	for _, addr := range asked {
		if err := n.host.Network().Listen(addr); err != nil {
			return listenError(addr, err)
		}
	}
	if len(asked) > 0 {
		return nil
	}
	ips := []string{"/ip4/0.0.0.0", "/ip6/::"}
	if n.cfg.Loopback {
		ips = []string{"/ip4/127.0.0.1"}
	}
	bind := func(format, ip string, port int) error {
		return n.host.Network().Listen(ma.StringCast(fmt.Sprintf(format, ip, port)))
	}
	const onTCP, onQUIC = "%s/tcp/%d", "%s/udp/%d/quic-v1"
	var err error
	for _, port := range []int{cmp.Or(n.cfg.Port, quietPort()), quietPort(), quietPort(), 0} {
		if err = bind(onTCP, ips[0], port); err == nil {
			break
		}
		if port == n.cfg.Port && port != 0 {
			n.cfg.Log.Warn("the port of the last run is taken, so invites made then no longer reach this node; using another", "port", port)
		}
	}
	if err != nil {
		return fmt.Errorf("listen for other players: %w", err)
	}
	port, _ := n.host.Network().ListenAddresses()[0].ValueForProtocol(ma.P_TCP)
	n.port, _ = strconv.Atoi(port)
	for i, ip := range ips {
		if err = bind(onQUIC, ip, n.port); i > 0 {
			err = errors.Join(err, bind(onTCP, ip, n.port))
		}
		if err != nil {
			n.cfg.Log.Debug("not listening on every transport", "ip", ip, "err", err)
		}
	}
	return nil
}

// quietPort returns a port below those that systems hand to outgoing
// connections, so that it is likely to be free at the next start too.
func quietPort() int { return 10000 + rand.IntN(22000) }

// listenError looks at the text, because libp2p does not wrap the cause.
func listenError(addr ma.Multiaddr, err error) error {
	if text := err.Error(); strings.Contains(text, "already in use") || strings.Contains(text, "one usage of each socket address") {
		return roles.Taken.Errorf("cannot listen on %s: the port is in use; stop the program that has it, or choose another", addr)
	}
	return roles.Invalid.Errorf("cannot listen on %s: %w", addr, err)
}

// ownAddrs returns where others can reach this node, the most useful first.
func (n *Network) ownAddrs() (raw [][]byte) {
	addrs := slices.Clone(n.host.Addrs())
	rank := func(a ma.Multiaddr) string {
		return fmt.Sprint(manet.IsIPLoopback(a), !manet.IsPublicAddr(a), !isTCP(a), a)
	}
	slices.SortFunc(addrs, func(a, b ma.Multiaddr) int { return strings.Compare(rank(a), rank(b)) })
	for _, addr := range addrs[:min(len(addrs), maxAddrs)] {
		raw = append(raw, addr.Bytes())
	}
	return raw
}

func (cfg Config) mayDial(addr ma.Multiaddr) bool {
	return usable(addr) && (!cfg.Loopback || manet.IsIPLoopback(addr))
}

// dialable returns the addresses from a peer or an invite that this node may dial.
func (n *Network) dialable(raw [][]byte) (addrs []ma.Multiaddr) {
	for _, b := range raw {
		addr, err := ma.NewMultiaddrBytes(b)
		if err == nil && n.cfg.mayDial(addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}
