package reach

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

const (
	dialTimeout = 5 * time.Second
	// A circuit takes about ten round trips to the relay, where a direct dial takes three.
	circuitTimeout = 12 * time.Second
	// The better transport gets a head start, and both get one on relays.
	secondDelay  = 250 * time.Millisecond
	circuitDelay = 600 * time.Millisecond
	// IPv4 gets a head start too: only a connection over it shows what a router does with IPv4 packets.
	ipv6Delay = 100 * time.Millisecond
	// libp2p says what went wrong at each address only if all have failed before the dial's own
	// deadline. It gives up on a silent one after dialTimeout, and the last starts a little late.
	reportDelay = time.Second
	// maxDialsPerPeer is more than the addresses that a peer can have, from all sources together.
	// It is as many as libp2p dials: of any more, it picks that many at random.
	maxDialsPerPeer = 100
)

func init() {
	// With libp2p's 8, a member's dead addresses would keep its circuits from being tried.
	// There is no option for one host.
	swarm.DefaultPerPeerRateLimit = max(swarm.DefaultPerPeerRateLimit, maxDialsPerPeer)
}

var errNoAddress = errors.New("it has no address that this node may dial")

// Dialer makes connections to peers, and picks among those that are open.
type Dialer struct {
	*base
	hedger hedger
}

// Dialable returns the addresses from a peer or an invite that this node may dial.
func (d *Dialer) Dialable(raw [][]byte) (addrs []ma.Multiaddr) {
	for _, b := range raw {
		addr, err := ma.NewMultiaddrBytes(b)
		if relay, _, _ := RelayOf(addr); err == nil && d.plan.mayDial(addr) && relay != d.libp2p.ID() {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// Relayable reports whether one of addrs is a circuit that is likely to work from here.
func (d *Dialer) Relayable(raw [][]byte) bool {
	return slices.ContainsFunc(d.Dialable(raw), func(addr ma.Multiaddr) bool {
		relay, at, ok := RelayOf(addr)
		return ok && (!IsLocal(at) || d.Direct(relay) != nil)
	})
}

// Dial returns a connection to a peer: the best that is open, else a new one to one of addrs.
// It may be a limited one, which is good only for Traverse.
func (d *Dialer) Dial(ctx context.Context, id peer.ID, addrs []ma.Multiaddr) (network.Conn, error) {
	s, _ := d.libp2p.Network().(*swarm.Swarm)
	if len(addrs) == 0 && s.Connectedness(id) == network.NotConnected {
		return nil, errNoAddress
	}
	if forced, _ := network.GetForceDirectDial(ctx); !forced && s.Connectedness(id) == network.Limited {
		if !slices.ContainsFunc(addrs, d.throughLinkedRelay) {
			return s.DialPeer(ctx, id) // a punch is under way, and needs the addresses that it has
		}
		d.closeLimited(id)
	}
	timeout := dialTimeout
	s.Backoff().Clear(id) // its wait grows to five minutes; the caller has its own
	for _, addr := range addrs {
		if relay, _, ok := RelayOf(addr); ok {
			timeout = circuitTimeout
			s.Backoff().Clear(relay)
		}
	}
	// The caller is the one source, so what identify has learned goes.
	s.Peerstore().ClearAddrs(id)
	s.Peerstore().AddAddrs(id, addrs, 2*timeout)
	ctx, cancel := context.WithTimeout(ctx, timeout+reportDelay)
	defer cancel()
	return s.DialPeer(ctx, id)
}

// throughLinkedRelay reports whether addr is a circuit through a member or a standalone relay that is connected.
func (d *Dialer) throughLinkedRelay(addr ma.Multiaddr) bool {
	relay, _, ok := RelayOf(addr)
	return ok && d.owner.Knows(relay) && d.Direct(relay) != nil
}

// DialDirect is Dial for a connection through no relay.
func (d *Dialer) DialDirect(ctx context.Context, id peer.ID, addrs []ma.Multiaddr) (network.Conn, error) {
	if conn := d.Direct(id); conn != nil {
		return conn, nil
	}
	return d.Dial(network.WithForceDirectDial(ctx, "no relay"), id, slices.DeleteFunc(slices.Clone(addrs), IsCircuit))
}

// Direct returns the newest open connection to a peer that is through no relay, or nil.
func (d *Dialer) Direct(id peer.ID) network.Conn {
	for _, conn := range slices.Backward(d.libp2p.Network().ConnsToPeer(id)) {
		if !IsCircuit(conn.RemoteMultiaddr()) && !conn.IsClosed() {
			return conn
		}
	}
	return nil
}

func (d *Dialer) limited(id peer.ID) []network.Conn {
	return slices.DeleteFunc(d.libp2p.Network().ConnsToPeer(id), func(c network.Conn) bool { return !c.Stat().Limited })
}

// closeLimited matters because libp2p hands out a limited connection in place of dialling a relay that carries links.
func (d *Dialer) closeLimited(id peer.ID) {
	for _, conn := range d.limited(id) {
		_ = conn.Close()
	}
}

// publicAddrsOf returns those that a peer has given for itself, in a fixed order.
func (d *Dialer) publicAddrsOf(id peer.ID) []ma.Multiaddr {
	addrs := ma.FilterAddrs(d.libp2p.Peerstore().Addrs(id), isDirect, manet.IsPublicAddr)
	slices.SortFunc(addrs, ma.Multiaddr.Compare)
	return addrs
}

// rankDials prefers TCP on this machine, where it costs less CPU and nothing is lost. Elsewhere, on
// a LAN too, it prefers QUIC, whose datagrams no lost packet holds up, and which shows a router's mapping.
func rankDials(addrs []ma.Multiaddr) []network.AddrDelay {
	ranked := make([]network.AddrDelay, len(addrs))
	for i, addr := range addrs {
		ranked[i].Addr = addr
		if IsTCP(addr) != manet.IsIPLoopback(addr) {
			ranked[i].Delay = secondDelay
		}
		if IsCircuit(addr) {
			ranked[i].Delay += circuitDelay
		}
		if isPublicIPv6(addr) {
			ranked[i].Delay += ipv6Delay
		}
	}
	return ranked
}

const (
	maxDialBacks    = 6
	dialBackTimeout = 3 * time.Second
)

// DialBack tries the peer of conn as a stranger would, from new sockets, on the
// ports of addrs. It dials only the IP address that conn comes from, so no peer
// can aim it at anyone else. It returns the addresses that it tried, and those that answered.
func (d *Dialer) DialBack(ctx context.Context, conn network.Conn, addrs []ma.Multiaddr) (tried, open []ma.Multiaddr) {
	from := conn.RemoteMultiaddr()
	for _, addr := range addrs {
		if isDirect(from) && isDirect(addr) && len(tried) < maxDialBacks && !ma.Contains(tried, onHost(from, addr)) {
			tried = append(tried, onHost(from, addr))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, dialBackTimeout)
	defer cancel()
	answered := make([]bool, len(tried))
	var dials sync.WaitGroup
	for i, addr := range tried {
		dials.Go(func() {
			var seed [32]byte
			rand.Read(seed[:])
			stranger, err := newLibp2p(seed, &gater{plan: d.plan}, new(hedger), libp2p.ResourceManager(&network.NullResourceManager{}))
			if err != nil {
				return
			}
			defer stranger.Close()
			stranger.Peerstore().AddAddr(conn.RemotePeer(), addr, time.Minute)
			_, err = stranger.Network().DialPeer(ctx, conn.RemotePeer())
			answered[i] = err == nil
		})
	}
	dials.Wait()
	for i, addr := range tried {
		if answered[i] {
			open = append(open, addr)
		}
	}
	return tried, open
}
