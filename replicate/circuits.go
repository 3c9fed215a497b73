package replicate

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/roles"
)

// A node cannot tell who can reach it, so it always asks a few members to relay
// for it, and lists the circuits through them after its own addresses.

const (
	memberRelays = 2
	// maxContactSize keeps a node's addresses within an invite.
	maxContactSize = 800
	// A reservation is renewed this often, in case the relay has lost it, and a refused one asked for again.
	renewInterval = time.Minute
	askInterval   = 10 * time.Second
)

// ownAddrs is where a room's members are told to find this node. It is never modified.
type ownAddrs struct {
	packed   [][]byte
	circuits []ma.Multiaddr
}

// chore is something that beatLoop starts for a link now and then, one at a time.
type chore struct {
	running atomic.Bool
	due     time.Time // these are the running chore's own, and otherwise beatLoop's
	wait    time.Duration
}

func (c *chore) start(l *link, do func()) {
	if !c.running.Load() && !time.Now().Before(c.due) {
		c.running.Store(true)
		l.tasks.start(func() {
			defer c.running.Store(false)
			do()
		})
	}
}

func (l *link) relayed() bool { return reach.IsCircuit(l.pipe.Conn().RemoteMultiaddr()) }

// Contact returns this node as an invite to the room names it. Just after a
// start, it waits for the router to map a port.
func (m *Mesh) Contact(ctx context.Context) roles.Contact {
	m.net.host.AwaitRouter(ctx)
	return roles.Contact{Member: m.net.self, Addrs: packAddrs(m.net.host.Addrs(), m.own.Load().circuits)}
}

// review keeps this node's reservations and addresses up to date. Only beatLoop calls it, once the Mesh has started.
func (m *Mesh) review(links []*link) {
	members := m.h.Members()
	circuits := m.net.circuitsOf(slices.Concat(m.net.cfg.Relays, members.Relays))
	relays := 0
	for _, l := range m.relayCandidates(links, members) {
		if relays == memberRelays {
			break
		}
		l.reserving.start(l, l.reserve)
		if l.reserved.Load() {
			circuits = append(circuits, reach.Circuits(peerOf(l.peer), l.addrsAsRelay())...)
		}
		if !l.refused.Load() {
			relays++
		}
	}
	next := &ownAddrs{packAddrs(m.net.host.Addrs(), circuits), circuits}
	if last := m.own.Load(); last == nil || !slices.EqualFunc(last.packed, next.packed, bytes.Equal) {
		m.own.Store(next)
		signal(m.searchNow)
		for _, l := range links {
			l.queueBeat(false)
		}
	}
}

// relayCandidates returns the direct links, the member likeliest to be reachable first.
func (m *Mesh) relayCandidates(links []*link, members *roles.State) []*link {
	if m.net.cfg.Loopback && len(m.net.host.Addrs()) > 0 {
		return nil // whoever can be dialled can dial this node
	}
	links = slices.DeleteFunc(slices.Clone(links), (*link).relayed)
	merit := make(map[*link]int, len(links))
	for _, l := range links {
		addrs := l.addrsAsRelay()
		for _, has := range []bool{slices.ContainsFunc(addrs, reach.IsPublic), members.Members[l.peer].Host, len(addrs) > 0, l.pipe.Conn().Stat().Direction == network.DirOutbound} {
			if merit[l] *= 2; has {
				merit[l]++
			}
		}
	}
	slices.SortFunc(links, func(a, b *link) int { return cmp.Or(merit[b]-merit[a], a.peer.Compare(b.peer)) })
	return links
}

// addrsAsRelay returns the peer's own addresses, the most useful first.
func (l *link) addrsAsRelay() []ma.Multiaddr {
	if addrs := l.theirAddrs.Load(); addrs != nil {
		return *addrs
	}
	return nil
}

// learnAddrs takes the addresses that the peer gives for itself.
func (l *link) learnAddrs(raw [][]byte) {
	l.mesh.book.learn(roles.Contact{Member: l.peer, Addrs: raw}, true)
	l.theirAddrs.Store(new(slices.DeleteFunc(l.mesh.net.host.Dialable(boundAddrs(raw)), reach.IsCircuit)))
}

func (l *link) reserve() {
	err := l.mesh.net.host.Reserve(l.tasks.ctx, peerOf(l.peer))
	l.reserved.Store(err == nil)
	l.refused.Store(err != nil)
	if l.reserving.due = time.Now().Add(renewInterval); err != nil {
		l.mesh.log.Debug("a member does not relay for this node", "peer", l.peer.String(), "err", err)
		l.reserving.due = time.Now().Add(askInterval)
	}
	signal(l.mesh.dialNow)
}

// circuitsOf returns the addresses through standalone relays.
func (n *Network) circuitsOf(passes []roles.Pass) (circuits []ma.Multiaddr) {
	for _, p := range passes {
		for _, addr := range reach.Circuits(peerOf(p.Relay.Member), n.host.Dialable(p.Relay.Addrs)) {
			if !ma.Contains(circuits, addr) {
				circuits = append(circuits, addr)
			}
		}
	}
	return circuits
}

// packAddrs returns as many as a contact has room for, the direct ones first.
// The least useful of those give way to circuits.
func packAddrs(direct, circuits []ma.Multiaddr) [][]byte {
	size := 0
	fit := func(addrs []ma.Multiaddr, count, limit int) (packed [][]byte) {
		for _, addr := range addrs {
			if raw := addr.Bytes(); len(packed) < count && len(raw) <= maxAddrSize && size+len(raw)+2 <= limit {
				packed, size = append(packed, raw), size+len(raw)+2
			}
		}
		return packed
	}
	relayed := fit(circuits, maxAddrs-reach.MaxDirect, maxContactSize*2/3)
	return append(fit(direct, reach.MaxDirect, maxContactSize), relayed...)
}

// Brief returns the most useful of a member's addresses, for an invite that names it
// beside its maker: two direct ones and, unless those are public, a circuit.
func Brief(raw [][]byte) (brief [][]byte) {
	public := false
	for _, b := range raw {
		addr, err := ma.NewMultiaddrBytes(b)
		switch {
		case err != nil:
		case !reach.IsCircuit(addr) && len(brief) < 2:
			brief, public = append(brief, b), public || reach.IsPublic(addr)
		case reach.IsCircuit(addr) && !public:
			return append(brief, b)
		}
	}
	return brief
}

func texts(addrs []ma.Multiaddr) (all []string) {
	for _, addr := range addrs {
		all = append(all, addr.String())
	}
	return all
}

// guestTime bounds how long the holder of an invite has to make its circuit.
const guestTime = 20 * time.Second

// acceptGuest relays the holder of an invite to a member who would admit it, for as long as its stream lasts.
func (m *Mesh) acceptGuest(p *pipe, from roles.Member, h hello) error {
	members := m.h.Members()
	if _, err := members.Admission(h.To, from, *h.Application, m.ClockOf(members.Inviter(*h.Application))); err != nil {
		return err
	}
	if members.Role(h.To) == 0 {
		return roles.Unreachable.Errorf("the invite names someone who has left the room; ask for a new one")
	}
	defer hold(m.net, m.net.guests, guest{from, h.To})()
	defer p.abort()
	if p.within(guestTime); p.send(verdict{}) == nil {
		_, _ = p.Read(make([]byte, 1))
	}
	return nil
}
