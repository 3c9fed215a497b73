package replicate

import (
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// hostOwner is a Network as its host sees it: who is a stranger, and who is relayed.
type hostOwner struct{ net *Network }

// guest is the holder of an invite, and the member that it may be relayed to.
type guest struct{ from, to roles.Member }

// memberOf returns the zero Member, which is in no room, for a peer that cannot be one.
func memberOf(id peer.ID) roles.Member {
	m, _ := roles.MemberOfPeer(string(id))
	return m
}

func (o hostOwner) Knows(id peer.ID) bool {
	n, m := o.net, memberOf(id)
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.tenancies[m] != nil || n.expected[m] > 0 || n.tenants[m] > 0 || n.shareRoom(m, m)
}

func (o hostOwner) MayReserve(id peer.ID) bool {
	n, m := o.net, memberOf(id)
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.tenants[m] > 0 || n.shareRoom(m, m)
}

// MayRelay lets anyone call a standalone relay's tenant, who gives a stranger
// the admission protocol and nothing else.
func (o hostOwner) MayRelay(caller, called peer.ID) bool {
	n, from, to := o.net, memberOf(caller), memberOf(called)
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.tenants[to] > 0 || n.guests[guest{from, to}] > 0 || n.shareRoom(from, to)
}

// shareRoom reports whether a and b are both members of one of this node's rooms. It needs n.mu.
func (n *Network) shareRoom(a, b roles.Member) bool {
	for _, m := range n.meshes {
		if members := m.h.Members(); members.Role(a) != routes.None && members.Role(b) != routes.None {
			return !n.blocked[a] && !n.blocked[b]
		}
	}
	return false
}

func (o hostOwner) Circuits() (circuits []ma.Multiaddr) {
	for _, m := range o.net.allMeshes() {
		circuits = append(circuits, m.own.Load().circuits...)
	}
	circuits = ma.Unique(circuits)
	return circuits[:min(len(circuits), maxAddrs)]
}

func (o hostOwner) Moved() {
	for _, m := range o.net.allMeshes() {
		m.book.hurry()
		signal(m.dialNow)
		signal(m.searchNow)
	}
	o.net.mu.Lock()
	defer o.net.mu.Unlock()
	for _, t := range o.net.tenancies {
		signal(t.retry)
	}
}

func (o hostOwner) Found(info peer.AddrInfo) { o.net.learnFound(info, byMDNS) }
