package rooms

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate/quorum"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/value"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// The files named shared_* are a second kind of history, which is about chests, gold and digging. It has the same
// machines and links, and is short, so that there can be very many. Games act only around the moments when trouble starts and ends.

// The features of a history of shared state.
const (
	WithinLimits  sim.Feature = "only trouble within the limits"
	BoundToHost   sim.Feature = "decisions bound to a host"
	BeyondLimits  sim.Feature = "trouble beyond the limits"
	Encoded       sim.Feature = "calls that went through CBOR"
	Applied       sim.Feature = "applied decisions"
	Refused       sim.Feature = "refused decisions"
	InDoubt       sim.Feature = "decisions left in doubt"
	Adds          sim.Feature = "acknowledged adds and transfers"
	CellEdits     sim.Feature = "acknowledged cell edits"
	Spills        sim.Feature = "cell edits that spilled"
	Expiries      sim.Feature = "values seen to expire"
	LossesTold    sim.Feature = "lost writes that were told"
	Restores      sim.Feature = "restored folders"
	Failovers     sim.Feature = "timed decisions with a majority"
	WentAlone     sim.Feature = "timed decisions without one"
	HostMissed    sim.Feature = "timed decisions without their host"
	RivalGrants   sim.Feature = "names granted on both sides of a split"
	DecidedBefore sim.Feature = "messages that followed a decision"
)

const sharedMap = "default"

// sharedWorld is one history of shared state in progress.
type sharedWorld struct {
	*world
	books books
	host  *machine // to which decisions are bound, or nil
	// safe is set if the trouble is such that only one node may ever decide at a time.
	safe bool
	// compacted is set if the room may have checkpoints. Those keep no record of what a write had seen, so a node that
	// learns of a loss from one tells of it unless it knows that its write had reached another member.
	compacted bool
	// mining is set if games dig often, with tiles so large that a patch soon spills.
	mining   bool
	digs     map[*node][]*deed // the cell edits that each has shown
	backups  map[*machine]*state.Store
	mandates map[*node]quorum.Mandate // as each last declared
	mandated map[quorum.Mandate]*node
}

func newSharedWorld(seed uint64) *sharedWorld {
	s := &sharedWorld{
		world: newWorld(seed), books: newBooks(), backups: map[*machine]*state.Store{},
		mining: seed%6 == 0, digs: map[*node][]*deed{},
		mandates: map[*node]quorum.Mandate{}, mandated: map[quorum.Mandate]*node{},
	}
	s.script = s
	return s
}

// RunShared plays the history of shared state that a seed stands for.
func RunShared(seed uint64) sim.Result {
	s := newSharedWorld(seed)
	return s.Try(func() {
		kind := sim.Pick(s.Random, WithinLimits, WithinLimits, WithinLimits, BoundToHost, BeyondLimits, BeyondLimits)
		s.Tally[kind]++
		s.safe = kind != BeyondLimits
		s.populate(kind == BoundToHost)
		s.logf("%s: latency is up to %v, and %d%% of gossip is lost", kind, s.network.latency, s.network.loss)
		s.settle()
		episodes := []func(){s.blip, s.blip, s.blip, s.blip, s.death, s.restoration}
		if kind != WithinLimits {
			sim.Pick(s.Random, s.longSplit, s.disaster, s.disaster)()
			s.settle()
		} else {
			sim.Pick(s.Random, episodes...)()
			s.settle()
		}
		sim.Pick(s.Random, episodes...)()
		s.settle()
		s.reunite()
		s.audit()
	})
}

func (s *sharedWorld) populate(bound bool) {
	if !s.safe { // then the checks work out the majority from who is running
		s.maxVoters = 0
	}
	s.network = newNetwork(s.world)
	s.network.redial = sim.Pick(s.Random, beatInterval, beatInterval, beatInterval, 8*beatInterval)
	if s.network.encodes = s.Chance(10); s.network.encodes {
		s.Tally[Encoded]++
	}
	f := foundingOf(foundingKind{size: sim.Pick(s.Random, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 4, 5, 5), bound: bound})
	s.room = f.room
	for i, id := range f.ids {
		m := &machine{
			name: machineNames[i], index: i, id: id, member: id.Member(), store: sim.Must(f.stores[i].MemoryCopy()), joined: true,
			willing: true, dedicated: i == 0 && s.Chance(20), syncTime: sim.Pick(s.Random, time.Millisecond, time.Millisecond, slowestSync),
		}
		if s.Chance(30) {
			off := sim.Pick(s.Random, 5*time.Second, 24*time.Hour)
			m.skew = s.upTo(2*off) - off
		}
		s.machines = append(s.machines, m)
	}
	if bound {
		s.host = s.machines[0]
	}
	for _, i := range s.Random.Perm(len(s.machines)) {
		s.start(s.machines[i])
		s.pass(s.upTo(50 * time.Millisecond))
	}
}

// started gives every node but a dedicated one a game, and some a second.
func (s *sharedWorld) started(n *node) {
	for games := sim.Pick(s.Random, 1, 1, 1, 1, 1, 2); games > 0 && !n.dedicated; games-- {
		n.attach(false).enter(sharedMap)
	}
}

func (s *sharedWorld) stepped(n *node, out engine.Effects) {
	if out.State != nil {
		s.checkMandate(n, out.State.Mandate)
	}
	for _, changes := range out.Changed {
		s.noteChanges(n, changes)
	}
	s.checkDigs(n, slices.Concat(out.Changed...))
}

func (s *sharedWorld) heard(g *game, e event.Event) {
	switch e := e.(type) {
	case event.Changed:
		s.checkExpiries(g, e)
	case event.Overwritten:
		s.noteTold(g, e)
	case event.Message:
		s.checkMessage(g, s.books.deeds[integerOf(e.Value)-1])
	}
}

// settle waits until every running node has every link, the same log, the same time and one decider, and all calls have been answered.
func (s *sharedWorld) settle() {
	const limit = time.Minute
	for began := s.clock; s.unsettled() != ""; s.pass(100 * time.Millisecond) {
		if s.clock > began+limit {
			sim.Failf("the room converges", "after %v, %s", limit, s.unsettled())
		}
	}
}

func (s *sharedWorld) unsettled() string {
	nodes := s.running()
	if slices.ContainsFunc(s.machines, func(m *machine) bool { return m.run != nil && m.run.exiting }) {
		return "a node has yet to exit"
	}
	_, first := nodes[0].Leadership.Elections.Decider()
	for _, n := range nodes {
		_, mandate := n.Leadership.Elections.Decider()
		sound := slices.DeleteFunc(n.links.all(), func(l *link) bool { return l.broken || l.far.broken || !l.hasState || !l.peer.alive() })
		switch {
		case len(sound) != len(nodes)-1 || n.stalled() || n.diskStalled > s.clock:
			return n.name + " lacks a link"
		case mandate != first || n.lacksMajority() || mandate == (quorum.Mandate{}) && (s.host == nil || s.host.run != nil):
			return n.name + " has no decider, or another one"
		case slices.ContainsFunc(n.games, func(g *game) bool { return g.waiting || len(g.calls) > 0 || s.books.unanswered[g] > 0 }):
			return n.name + " has a call that has not returned"
		case n.disk().Commits() != nodes[0].disk().Commits():
			return n.name + " has another log"
		case (time.Duration(n.Clock.Now()-nodes[0].Clock.Now()) * time.Microsecond).Abs() > time.Second+2*s.network.latency:
			return n.name + " has another room time"
		}
	}
	return ""
}

// reunite starts the machines that are stopped, and lets the last changes reach every game.
func (s *sharedWorld) reunite() {
	for _, m := range s.machines {
		if m.run == nil {
			s.start(m)
		}
	}
	s.settle()
	s.pass(engine.TickInterval + 4*slowestSync)
	s.settle()
}

// founding is a new room on each of its members' disks. Histories copy it, since making one takes many signatures.
type founding struct {
	room   roles.ID
	ids    []*roles.Identity
	stores []*state.Store
}

type foundingKind struct {
	size  int
	bound bool // decisions are bound to the owner
}

var foundings sync.Map // of *founding, by foundingKind

func foundingOf(kind foundingKind) *founding {
	f, made := foundings.Load(kind)
	if !made {
		f, _ = foundings.LoadOrStore(kind, found(kind))
	}
	return f.(*founding)
}

func found(kind foundingKind) *founding {
	w, f := newWorld(0), new(founding)
	w.network = newNetwork(w)
	for i, name := range machineNames[:kind.size] {
		id := roles.NewIdentity(sha256.Sum256(fmt.Append(nil, name, kind)))
		w.machines = append(w.machines, &machine{name: name, index: i, id: id, member: id.Member(), store: state.MemoryStore(state.Retention{})})
		f.ids, f.stores = append(f.ids, id), append(f.stores, w.machines[i].store)
	}
	owner := w.machines[0]
	w.found(w.machines, func(u *state.Update) {
		if kind.bound {
			sim.Must(u.Change(roles.Change{Kind: roles.MarkHost, Member: owner.member, Host: true}))
			sim.Must(u.Change(roles.Change{Kind: roles.SetFailover, Member: owner.member}))
		}
		for _, key := range slices.Concat(vaults, purses, []string{stock}) {
			sim.Must(0, u.Write(state.Call{Writes: []state.Write{{Key: key, Value: sim.Must(value.From(opening))}}}))
		}
	})
	f.room = w.room
	return f
}
