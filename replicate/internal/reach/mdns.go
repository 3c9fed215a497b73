package reach

import (
	"io"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/discovery/mdns"
	ma "github.com/multiformats/go-multiaddr"
)

// mdnsService is the same for every room. An announcement holds the node's id and its addresses.
const mdnsService = "_worldnode._udp"

func (w *watcher) startMDNS() io.Closer {
	service := mdns.NewMdnsService(lanHost{w.libp2p, w.listener.Addrs()}, mdnsService, finder{w.owner})
	if err := service.Start(); err != nil {
		w.log.Warn("mDNS is off until the network changes", "err", err)
	}
	return service
}

type finder struct{ owner Owner }

func (f finder) HandlePeerFound(info peer.AddrInfo) { f.owner.Found(info) }

// lanHost shows mDNS today's addresses. The host's own are up to a minute old.
type lanHost struct {
	host.Host
	addrs []ma.Multiaddr
}

func (l lanHost) Network() network.Network { return lanNetwork{l.Host.Network(), l.addrs} }

type lanNetwork struct {
	network.Network
	addrs []ma.Multiaddr
}

func (l lanNetwork) InterfaceListenAddresses() ([]ma.Multiaddr, error) { return l.addrs, nil }
