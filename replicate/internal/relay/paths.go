package relay

import (
	"bytes"
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/worldnode/worldnode/replicate/internal/contacts"
	"github.com/worldnode/worldnode/replicate/internal/link"
	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/replicate/internal/tasks"
	"github.com/worldnode/worldnode/roles"
)

// A node cannot tell who can reach it, so it always asks a few members to relay
// for it, and lists the circuits through them after its own addresses. A link that
// runs through a relay is upgraded to a direct connection once there is one.

const (
	memberRelays = 2
	// maxPunchCircuits keeps invites short. The DHT has them all.
	maxPunchCircuits = 3
	// A reservation is renewed this often, in case the relay has lost it, and a refused one asked for again.
	renewInterval = time.Minute
	askInterval   = 10 * time.Second

	// libp2p punches a hole by itself when a circuit is made, so the first try of ours is the second.
	firstPunchWait = 15 * time.Second
	maxPunchWait   = 10 * time.Minute
	moveInterval   = 2 * time.Second
)

// Addrs is where a room's members are told to find this node. It is never modified.
type Addrs struct {
	Packed   [][]byte
	Circuits []ma.Multiaddr
}

// Paths keeps the ways between this node and one room's members. One goroutine calls Review and Upgrade.
type Paths struct {
	Host     *reach.Host
	Room     *link.Room
	Passes   []roles.Pass // the node's own standalone relays
	Loopback bool
	Wake     tasks.Signal // raised when a Review is due

	links link.Table[Path]
	own   atomic.Pointer[Addrs]
}

// Path is what is known of the way to one linked member.
type Path struct {
	link                        *link.Link
	host                        *reach.Host
	moveTo                      func(network.Conn) error
	addrs                       atomic.Pointer[[]ma.Multiaddr] // the peer's direct ones, the most useful first
	reserved, refused           atomic.Bool                    // the peer relays for this node, or would not
	reserving, punching, moving periodic
}

// periodic is a job that is started for a link now and then, one at a time.
type periodic struct {
	running atomic.Bool
	due     time.Time // these belong to the job while it runs
	wait    time.Duration
}

// start runs do if it is due. do returns the wait until the next time.
func (j *periodic) start(l *link.Link, do func() time.Duration) {
	if !j.running.Load() && !time.Now().Before(j.due) {
		j.running.Store(true)
		l.Tasks.Start(func() {
			defer j.running.Store(false)
			j.wait = do()
			j.due = time.Now().Add(j.wait)
		})
	}
}

// Attach takes on a new link, which moveTo moves to another connection.
func (ps *Paths) Attach(l *link.Link, moveTo func(network.Conn) error) *Path {
	p := &Path{link: l, host: ps.Host, moveTo: moveTo}
	p.LearnAddrs(nil)
	return ps.links.Add(l, p)
}

// LearnAddrs takes the addresses that the peer gives for itself.
func (p *Path) LearnAddrs(raw [][]byte) {
	p.addrs.Store(new(slices.DeleteFunc(p.host.Dialer.Dialable(contacts.Bound(raw)), reach.IsCircuit)))
}

// Own returns this node's addresses as of the last Review. The pointer changes when they do.
func (ps *Paths) Own() *Addrs { return ps.own.Load() }

// Review keeps this node's reservations and addresses up to date, and reports whether the addresses have changed.
func (ps *Paths) Review() (changed bool) {
	members := ps.Room.Members()
	circuits := Circuits(ps.Host, slices.Concat(ps.Passes, members.Relays))
	relays := 0
	for _, p := range ps.candidates(members) {
		if relays == memberRelays {
			break
		}
		p.reserving.start(p.link, func() time.Duration {
			defer ps.Wake.Raise()
			return p.reserve()
		})
		if p.reserved.Load() {
			circuits = append(circuits, reach.Circuits(reach.PeerOf(p.link.Peer), *p.addrs.Load())...)
		}
		if !p.refused.Load() {
			relays++
		}
	}
	next, last := &Addrs{Pack(ps.Host, circuits), circuits}, ps.Own()
	if last != nil && slices.EqualFunc(last.Packed, next.Packed, bytes.Equal) {
		return false
	}
	ps.own.Store(next)
	return true
}

// Pack returns a node's addresses as a contact has them.
func Pack(host *reach.Host, circuits []ma.Multiaddr) [][]byte {
	public := host.PublicRelays.PunchCircuits()
	return contacts.Pack(host.Listener.Addrs(), spread(slices.Concat(circuits, public[:min(len(public), maxPunchCircuits)])))
}

// spread orders circuits for a contact that may not have room for all: those of the first
// relay, and then one from each other relay in turn. A relay that has gone must not crowd out the rest.
func spread(circuits []ma.Multiaddr) []ma.Multiaddr {
	var turns [][]ma.Multiaddr
	taken, first := map[string]int{}, ""
	for _, circuit := range circuits {
		relay, _ := circuit.ValueForProtocol(ma.P_P2P) // every circuit names one
		turn := taken[relay]
		if first = cmp.Or(first, relay); relay != first {
			taken[relay]++
		}
		if turn == len(turns) {
			turns = append(turns, nil)
		}
		turns[turn] = append(turns[turn], circuit)
	}
	return slices.Concat(turns...)
}

// candidates returns the direct links, the member likeliest to be reachable first.
func (ps *Paths) candidates(members *roles.State) []*Path {
	if ps.Loopback && len(ps.Host.Listener.Addrs()) > 0 {
		return nil // whoever can be dialled can dial this node
	}
	paths := slices.DeleteFunc(ps.links.All(), func(p *Path) bool { return p.link.Relayed() })
	merit := make(map[*Path]int, len(paths))
	for _, p := range paths {
		for _, has := range []bool{p.public(), members.Members[p.link.Peer].Host, len(*p.addrs.Load()) > 0, p.outbound()} {
			merit[p] *= 2
			if has {
				merit[p]++
			}
		}
	}
	slices.SortFunc(paths, func(a, b *Path) int { return cmp.Or(merit[b]-merit[a], a.link.Peer.Compare(b.link.Peer)) })
	return paths
}

func (p *Path) public() bool   { return slices.ContainsFunc(*p.addrs.Load(), reach.IsPublic) }
func (p *Path) outbound() bool { return p.link.Control.Conn().Stat().Direction == network.DirOutbound }

func (p *Path) reserve() time.Duration {
	err := p.host.Relay.Reserve(p.link.Tasks.Ctx, reach.PeerOf(p.link.Peer))
	p.reserved.Store(err == nil)
	p.refused.Store(err != nil)
	if err != nil {
		p.link.Debug("a member does not relay for this node", err)
		return askInterval
	}
	return renewInterval
}

// Relays returns the members that relay for this node.
func (ps *Paths) Relays() (relays []Info) {
	for _, p := range ps.links.All() {
		if p.reserved.Load() {
			relays = append(relays, Info{Member: p.link.Peer, Public: p.public()})
		}
	}
	return relays
}

// Upgrade punches holes towards a direct connection for each relayed link, and moves the link there.
func (ps *Paths) Upgrade() {
	for _, p := range ps.links.All() {
		l := p.link
		if !l.Relayed() {
			continue
		}
		switch conn := ps.Host.Dialer.Direct(reach.PeerOf(l.Peer)); {
		case conn == nil:
			p.punching.start(l, p.punch)
		case ps.Room.Self.Compare(l.Peer) < 0: // only one side, so that no calls cross
			p.moving.start(l, func() time.Duration {
				next := time.Now().Add(moveInterval)
				if err := p.moveTo(conn); err != nil {
					l.Debug("a link did not move to a direct connection", err)
				}
				return time.Until(next)
			})
		}
	}
}

func (p *Path) punch() time.Duration {
	// A direct dial that was merely slower than the circuit is repeated at once.
	if first := p.punching.wait == 0; !first || p.outbound() {
		p.host.Puncher.Punch(p.link.Tasks.Ctx, p.link.Control.Conn(), *p.addrs.Load())
	}
	return min(max(2*p.punching.wait, firstPunchWait), maxPunchWait)
}

// Circuits returns the addresses through standalone relays.
func Circuits(host *reach.Host, passes []roles.Pass) (circuits []ma.Multiaddr) {
	for _, p := range passes {
		for _, addr := range reach.Circuits(reach.PeerOf(p.Relay.Member), host.Dialer.Dialable(p.Relay.Addrs)) {
			if !ma.Contains(circuits, addr) {
				circuits = append(circuits, addr)
			}
		}
	}
	return circuits
}
