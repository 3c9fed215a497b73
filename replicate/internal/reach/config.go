package reach

import (
	"log/slog"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/worldnode/worldnode/roles"
)

const (
	maxListen    = 16
	maxAnnounce  = 4
	maxBootstrap = 16
)

// Config says where a Host listens, and what it may do to be found.
type Config struct {
	Seed     [32]byte
	Listen   []string // multiaddrs, or the word "none"; with no entry, TCP and QUIC on Port
	Port     int      // used if it is free; 0 means any
	Loopback bool     // listen on and dial loopback addresses only
	Announce []string

	Internet      bool // the internet switch, at the start
	MDNS, PortMap bool
	DHT           bool
	Bootstrap     []string // with none, the DHT is the public one
	ServeDHT      bool     // answer others' queries, and never fall back on the public DHT

	// RelayRate and PeerRate cap the bytes a second that are relayed, in all and from one peer. 0 is no cap.
	RelayRate, PeerRate int64

	Log *slog.Logger
}

// plan is a Config that has been checked.
type plan struct {
	Config
	listen    []ma.Multiaddr
	deaf      bool           // it listens nowhere
	announce  []ma.Multiaddr // one that is only a host takes the ports listened on
	bootstrap []peer.AddrInfo
}

// Check returns the error that New would.
func (cfg Config) Check() error {
	_, err := cfg.parse()
	return err
}

func (cfg Config) parse() (p plan, err error) {
	p.Config = cfg
	switch {
	case len(cfg.Listen) > maxListen || len(cfg.Announce) > maxAnnounce || len(cfg.Bootstrap) > maxBootstrap:
		return p, roles.TooLarge.Errorf("a node takes at most %d addresses to listen on, %d to announce and %d to bootstrap from", maxListen, maxAnnounce, maxBootstrap)
	case cfg.Loopback && cfg.Internet:
		return p, errLoopbackInternet
	case cfg.Loopback && (cfg.MDNS || cfg.PortMap || cfg.DHT && !cfg.ServeDHT && len(cfg.Bootstrap) == 0):
		return p, roles.Invalid.Errorf("mDNS, port mapping and the public DHT reach beyond this machine, so they cannot be on in loopback mode; leave out one or the other")
	case len(cfg.Bootstrap) > 0 && !cfg.DHT && (cfg.Loopback || cfg.ServeDHT): // elsewhere the internet switch can turn it on
		return p, roles.Invalid.Errorf("bootstrap addresses are for the DHT, which is off; turn it on, or leave them out")
	}
	if p.deaf = len(cfg.Listen) == 1 && strings.EqualFold(strings.TrimSpace(cfg.Listen[0]), "none"); p.deaf {
		cfg.Listen = nil
	}
	for _, text := range cfg.Listen {
		addr, err := ma.NewMultiaddr(strings.TrimSpace(text))
		if err != nil || !isDirect(addr) || isName(addr) {
			return p, roles.Invalid.Errorf("cannot listen on %.80q: write an address such as /ip4/0.0.0.0/tcp/4001 or /ip4/0.0.0.0/udp/4001/quic-v1", text)
		}
		if cfg.Loopback && !manet.IsIPLoopback(addr) {
			return p, roles.Invalid.Errorf("cannot listen on %s in loopback mode: use 127.0.0.1 or ::1", addr)
		}
		p.listen = append(p.listen, addr)
	}
	for _, text := range cfg.Announce {
		addrs := parseAnnounce(strings.TrimSpace(text))
		if len(addrs) == 0 || manet.IsIPUnspecified(addrs[0]) {
			return p, roles.Invalid.Errorf("cannot announce %.80q: write the name or the address that friends reach, such as play.example.org or 203.0.113.7:4001", text)
		}
		if cfg.Loopback && !manet.IsIPLoopback(addrs[0]) {
			return p, roles.Invalid.Errorf("cannot announce %.80q in loopback mode, where nobody could reach it; leave out one or the other", text)
		}
		p.announce = append(p.announce, addrs...)
	}
	for _, text := range cfg.Bootstrap {
		info, err := peer.AddrInfoFromString(strings.TrimSpace(text))
		if err != nil || len(info.Addrs) != 1 || !isDirect(info.Addrs[0]) && !isDNSAddr(info.Addrs[0]) {
			return p, roles.Invalid.Errorf("cannot bootstrap from %.80q: write an address with its peer id, such as /dns/dht.example.org/tcp/4001/p2p/12D3KooW…", text)
		}
		if cfg.Loopback && !p.mayDial(info.Addrs[0]) {
			return p, roles.Invalid.Errorf("cannot bootstrap from %s in loopback mode: use 127.0.0.1 or ::1", info.Addrs[0])
		}
		if i := slices.IndexFunc(p.bootstrap, func(known peer.AddrInfo) bool { return known.ID == info.ID }); i >= 0 {
			p.bootstrap[i].Addrs = append(p.bootstrap[i].Addrs, info.Addrs...)
		} else {
			p.bootstrap = append(p.bootstrap, *info)
		}
	}
	return p, nil
}

// hostName ends in a label that starts with a letter, so that a mistyped IP address is not one.
var hostName = regexp.MustCompile(`^([a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9])?\.)*[a-z]([a-z0-9-]{0,61}[a-z0-9])?$`)

// maxHostName keeps an invite that names a node twice over within its size.
const maxHostName = 100

// parseAnnounce reads a multiaddr, a host, or a host and a port. It returns nil for anything else.
func parseAnnounce(text string) []ma.Multiaddr {
	if strings.HasPrefix(text, "/") {
		if addr, err := ma.NewMultiaddr(text); err == nil && isDirect(addr) && len(addr[0].RawValue()) <= maxHostName {
			return []ma.Multiaddr{addr}
		}
		return nil
	}
	name, port, err := net.SplitHostPort(text)
	if err != nil {
		name = strings.Trim(text, "[]")
	}
	var host ma.Multiaddr
	if ip, ipErr := netip.ParseAddr(name); ipErr == nil && ip.Zone() == "" {
		host, _ = manet.FromIP(ip.Unmap().AsSlice())
	} else if name = strings.TrimSuffix(strings.ToLower(name), "."); len(name) <= maxHostName && hostName.MatchString(name) {
		host, _ = ma.NewMultiaddr("/dns/" + name)
	}
	if host == nil {
		return nil
	}
	if err != nil {
		return []ma.Multiaddr{host}
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return nil
	}
	return []ma.Multiaddr{ma.Join(host, ma.StringCast("/tcp/"+port)), ma.Join(host, ma.StringCast("/udp/"+port+"/quic-v1"))}
}
