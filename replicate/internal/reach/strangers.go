package reach

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	kad "github.com/libp2p/go-libp2p-kad-dht"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	circuit "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/proto"
	"github.com/libp2p/go-libp2p/x/rate"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/worldnode/worldnode/replicate/internal/tasks"
	"github.com/worldnode/worldnode/state/pause"
)

// Strangers can fill nothing that members need: all their streams together stay
// under maxNegotiating, and their connections give way to each other.
const (
	maxConns           = 4096
	maxConnsPerAddress = 128 // players behind one router share an address
	maxConnsPerPeer    = 32  // a caller tries all of this node's addresses at once
	maxHandshakes      = 1024
	maxTCPHandshakes   = 512 // so QUIC gets through while TCP sockets stall
	maxNegotiating     = 4096
	maxStreamsPerPeer  = 2048

	maxStrangers          = 128 // connections that they made
	maxStreamsPerStranger = 8
	strangerLife          = 2 * time.Minute
	sweepInterval         = 2 * time.Second
)

func newResources(owner Owner) (network.ResourceManager, error) {
	limits := rcmgr.PartialLimitConfig{
		System:      rcmgr.ResourceLimits{ConnsInbound: maxConns},
		Transient:   rcmgr.ResourceLimits{ConnsInbound: maxHandshakes, FD: maxTCPHandshakes, StreamsInbound: maxNegotiating},
		PeerDefault: rcmgr.ResourceLimits{ConnsInbound: maxConnsPerPeer, Streams: maxStreamsPerPeer},
	}.Build(rcmgr.InfiniteLimits)
	perAddress := rate.Limit{RPS: 32, Burst: 2 * maxConnsPerAddress}
	manager, err := rcmgr.NewResourceManager(limiter{rcmgr.NewFixedLimiter(limits), owner},
		rcmgr.WithMetricsDisabled(),
		rcmgr.WithConnRateLimiters(&rate.Limiter{
			GlobalLimit:         rate.Limit{RPS: 400, Burst: maxHandshakes},
			NetworkPrefixLimits: []rate.PrefixLimit{{Prefix: netip.MustParsePrefix("127.0.0.0/8")}, {Prefix: netip.MustParsePrefix("::1/128")}},
			SubnetRateLimiter: rate.SubnetLimiter{
				IPv4SubnetLimits: []rate.SubnetLimit{{PrefixLength: 32, Limit: perAddress}},
				IPv6SubnetLimits: []rate.SubnetLimit{{PrefixLength: 56, Limit: perAddress}},
				GracePeriod:      time.Minute,
			},
		}),
		rcmgr.WithLimitPerSubnet(
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 32, ConnCount: maxConnsPerAddress}},
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 56, ConnCount: maxConnsPerAddress}}))
	return incomingOnly{manager, owner}, err
}

// incomingOnly applies the limits on connections to those that others make, at the address that they come from.
type incomingOnly struct {
	network.ResourceManager
	owner Owner
}

func (m incomingOnly) OpenConnection(dir network.Direction, usesFD bool, remote ma.Multiaddr) (network.ConnManagementScope, error) {
	// A dial would count from its start, so dead addresses would use up what live ones need. The dialler bounds its own.
	if dir == network.DirOutbound {
		return &network.NullScope{}, nil
	}
	// A circuit bears its relay's IP address, and the relay limits its callers itself. A stranger
	// that claims to be a relay is not trusted to, so its circuits do count against its address.
	if relay, at, ok := RelayOf(remote); ok && m.owner.Knows(relay) {
		remote = remote[len(at):]
	}
	return m.ResourceManager.OpenConnection(dir, usesFD, remote)
}

type limiter struct {
	rcmgr.Limiter
	owner Owner
}

func (l limiter) GetPeerLimits(id peer.ID) rcmgr.Limit {
	return peerLimit{l.Limiter.GetPeerLimits(id), l.owner, id}
}

// peerLimit asks at each new stream, because a stranger may become a member.
type peerLimit struct {
	rcmgr.Limit
	owner Owner
	id    peer.ID
}

func (l peerLimit) GetStreamLimit(dir network.Direction) int {
	if dir == network.DirInbound && !l.owner.Knows(l.id) {
		return maxStreamsPerStranger
	}
	return l.Limit.GetStreamLimit(dir)
}

// sweeper closes the connections that nothing has used for a while, and those of
// strangers that have had their time or are too many.
type sweeper struct {
	*base
	relays  *PublicRelays
	puncher *Puncher
	arrived tasks.Signal // a peer has connected
}

// run returns when the Host closes. own is the protocol that the Owner speaks.
func (s *sweeper) run(own protocol.ID) {
	ticker := pause.NewTicker(sweepInterval)
	defer ticker.Stop()
	uses := []protocol.ID{own, circuit.ProtoIDv2Hop, circuit.ProtoIDv2Stop, kad.ProtocolDHT}
	var unused map[network.Conn]bool
	strangers := map[network.Conn]time.Time{} // since when
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-s.arrived:
			s.evictStrangers()
			continue
		case <-ticker.C:
			ticker.Again()
		}
		before, since := unused, strangers
		unused, strangers = map[network.Conn]bool{}, map[network.Conn]time.Time{}
		for _, conn := range s.libp2p.Network().Conns() {
			if id := conn.RemotePeer(); s.relays.holds(id) || conn.Stat().Limited && s.puncher.traversing.Has(id) {
				continue
			}
			unused[conn] = !slices.ContainsFunc(conn.GetStreams(), func(stream network.Stream) bool { return slices.Contains(uses, stream.Protocol()) })
			overdue := false
			if !s.owner.Knows(conn.RemotePeer()) {
				strangers[conn] = cmp.Or(since[conn], time.Now())
				overdue = time.Since(strangers[conn]) > strangerLife
			}
			if overdue || unused[conn] && before[conn] {
				_ = conn.Close()
			}
		}
	}
}

// evictStrangers closes the oldest connections of the address that has the most.
func (s *sweeper) evictStrangers() {
	conns := s.libp2p.Network().Conns()
	if len(conns) <= maxStrangers {
		return
	}
	slices.SortFunc(conns, func(a, b network.Conn) int { return a.Stat().Opened.Compare(b.Stat().Opened) })
	byAddress, count := map[netip.Prefix][]network.Conn{}, 0
	for _, conn := range conns {
		if conn.Stat().Direction == network.DirInbound && !s.owner.Knows(conn.RemotePeer()) {
			from := subnetOf(conn)
			byAddress[from], count = append(byAddress[from], conn), count+1
		}
	}
	for ; count > maxStrangers; count-- {
		var crowd netip.Prefix
		for from, conns := range byAddress {
			if most := byAddress[crowd]; len(conns) > len(most) || len(conns) > 0 && len(conns) == len(most) && conns[0].Stat().Opened.Before(most[0].Stat().Opened) {
				crowd = from
			}
		}
		_ = byAddress[crowd][0].Close()
		byAddress[crowd] = byAddress[crowd][1:]
	}
}

func subnetOf(conn network.Conn) netip.Prefix {
	raw, _ := manet.ToIP(conn.RemoteMultiaddr())
	ip, _ := netip.AddrFromSlice(raw)
	subnet, _ := ip.Unmap().Prefix(min(ip.Unmap().BitLen(), 56))
	return subnet
}
