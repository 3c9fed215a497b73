package rooms

import (
	"log/slog"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// slowestSync is the longest that any disk takes, unless it has stalled.
const slowestSync = 10 * time.Millisecond

// machine is one member's computer. Its disk outlasts its node.
type machine struct {
	name   string
	index  int
	id     *roles.Identity
	member roles.Member
	guests []*roles.Identity

	dedicated, willing bool
	store              *state.Store
	log                *state.Log    // as it was last opened
	skew               time.Duration // of its wall clock
	upload             int64         // its budget, or 0
	syncTime           time.Duration // of its disk, at most
	joined             bool          // the room is on its disk
	run                *node         // nil while it is stopped
}

func (m *machine) String() string { return m.name }

// disk returns what the machine has stored, which may be ahead of what its games can read. A snapshot in memory needs no releasing.
func (m *machine) disk() *state.Snapshot { return m.log.Snapshot() }

// node is one run of a machine's node: an engine, and what drives it.
type node struct {
	*machine
	*engine.Engine
	world *world
	games []*game // never changed in place, since a game may close during a loop over them
	links links

	began                     time.Duration
	stalledUntil, diskStalled time.Duration
	backlog                   []func() // what came due while it was stalled
	wakeAt                    time.Duration
	hurry, redialling         bool
	latestTime                int64 // the most that its room clock had shown at any write
	exiting                   bool
	until                     func() bool // the next stage of its exit, which returns true once it has been taken
	leaders                   map[string]event.AuthorityChanged
	newAuthorities            map[string]int // how many it has been told of, by scope
}

func (w *world) start(m *machine) {
	w.logf("%s starts", m)
	var record engine.Record
	if raw := sim.Must(m.store.Metadata(w.room, engine.RecordName)); raw != nil {
		sim.Must(0, cbor.Unmarshal(raw, &record))
	}
	n := &node{machine: m, world: w, began: w.clock, leaders: map[string]event.AuthorityChanged{}, newAuthorities: map[string]int{}}
	m.log = sim.Must(m.store.OpenLog(m.id, w.room))
	requests, none := w.Random.Uint64N(1<<48), func() error { return nil }
	n.Engine = engine.New(engine.Config{
		Self: m.member, Log: m.log, Record: record, Run: w.Random.Uint64() | 1,
		Dedicated: m.dedicated, Willing: m.willing, Networked: true, Starting: true, MaxVoters: w.maxVoters,
		Now: n.now, Uptime: func() time.Duration { return w.clock }, Writable: none, Displaced: none,
		NextRequest: func() uint64 { requests++; return requests }, Logger: slog.New(slog.DiscardHandler),
	})
	m.run, n.links = n, newLinks(n)
	n.every(engine.TickInterval, n.Tick)
	n.every(beatInterval, n.links.beat)
	n.every(election.TickInterval, n.links.watch)
	n.after(w.upTo(dialInterval), n.dial)
	n.every(w.network.redial, n.dial)
	w.script.started(n)
	n.step(func() {})
}

func (n *node) now() time.Time { return epoch.Add(n.world.clock + n.skew) }

func (n *node) dial() { n.world.network.dial(n) }

// redialInHurry dials several times a second for as long as the engine asks for that.
func (n *node) redialInHurry() {
	if n.redialling = n.hurry; n.hurry {
		n.after(hurryInterval, n.redialInHurry)
		n.dial()
	}
}

func (n *node) alive() bool { return n.run == n }

func (n *node) lacksMajority() bool { return n.Decisions.Waiting() }

func (n *node) stalled() bool { return n.stalledUntil > n.world.clock }

// stall stops the whole process for a while. What comes due meanwhile happens afterwards, in order.
func (n *node) stall(d time.Duration) {
	n.stalledUntil = max(n.stalledUntil, n.world.clock+d)
	n.world.at(n.stalledUntil, func() { n.do(nil) })
}

// after makes an input later, if the node is still alive then.
func (n *node) after(d time.Duration, input func()) {
	n.world.agenda.add(appointment{n.world.clock + d, n, input})
}

func (n *node) do(input func()) {
	if input != nil {
		n.backlog = append(n.backlog, input)
	}
	for n.alive() && !n.stalled() && len(n.backlog) > 0 {
		input = n.backlog[0]
		n.backlog = slices.Delete(n.backlog, 0, 1)
		n.step(input)
	}
}

// every is a ticker, which like a real one drops the ticks that a stall has missed.
func (n *node) every(interval time.Duration, input func()) {
	var tick func()
	tick = func() {
		n.after(interval, tick)
		input()
	}
	n.after(n.world.upTo(interval), tick)
}

// step makes an input, and carries out what follows. The node's games then read their events, and make their next calls.
func (n *node) step(input func()) {
	input()
	for again := true; again && n.alive(); {
		n.perform(n.Flush())
		again = false
		for _, g := range n.games {
			again = g.turn() || again
		}
		if stage := n.until; stage != nil && stage() {
			again = true
		}
	}
}

func (n *node) perform(out engine.Effects) {
	w := n.world
	w.script.stepped(n, out)
	if out.State != nil {
		n.links.declare(out.State)
	}
	for _, call := range out.Calls {
		n.links.call(call)
	}
	if out.Gossip != nil {
		n.links.publish(out.Gossip)
		n.after(w.upTo(time.Millisecond), n.Published)
	}
	for _, pull := range out.Pulls {
		n.links.syncWith(pull)
	}
	if out.Write {
		n.write(n.Commits.Begin())
	}
	if n.hurry = out.Hurry; n.hurry && !n.redialling {
		n.redialling = true
		n.after(0, n.redialInHurry)
	}
	if out.WakeAt != n.wakeAt && out.WakeAt != 0 {
		n.after(out.WakeAt-w.clock, func() {})
	}
	n.wakeAt = out.WakeAt
	for _, news := range out.News {
		if leaders, is := news.(event.AuthorityChanged); is {
			w.checkNewLeaders(n, leaders)
		}
	}
}

// write takes a group to the disk. A stall may come before the disk has it or after, which matters if the node dies meanwhile.
func (n *node) write(group *commitq.Group) {
	w := n.world
	stall := func() time.Duration { return max(n.diskStalled-w.clock, 0) }
	n.after(sim.Pick(w.Random, 0, 0, stall()+w.upTo(n.syncTime/2)), func() {
		n.latestTime = max(n.latestTime, n.Clock.Now())
		group.Write(n.now(), n.Signed)
		n.after(stall()+w.upTo(n.syncTime/2), func() { n.Stored(group) })
	})
}

// exit closes the node in the stages that a real one goes through.
func (n *node) exit() {
	w := n.world
	w.logf("%s exits", n)
	n.exiting = true
	w.ledger.lose(w, n)
	n.do(func() {
		n.Leadership.SetWilling(false)
		for _, g := range n.games {
			g.close()
		}
		n.when(func() bool { return len(n.games) == 0 }, func() {
			steppedDown := false
			n.StepDown(func(error) { steppedDown = true })
			n.when(func() bool { return steppedDown }, n.closeRoom)
		})
	})
}

func (n *node) closeRoom() {
	const settleTimeout = 2 * time.Second
	w, drained := n.world, false
	n.Close()
	n.Commits.Add(&commitq.Job{Done: func(error) { drained = true }})
	n.when(func() bool { return drained }, func() {
		n.Resign()
		deadline := w.clock + settleTimeout
		n.when(func() bool { return !n.WroteLately() || n.links.settled() || w.clock >= deadline }, func() {
			n.links.farewell()
			n.run = nil
		})
	})
}

func (n *node) when(ready func() bool, then func()) {
	n.until = func() bool {
		if !ready() {
			return false
		}
		n.until = nil
		then()
		return true
	}
}

// kill ends the node at once. Its peers see their links end, unless it has lost its power.
func (n *node) kill(linksEnd bool) {
	n.exiting = true
	n.world.ledger.lose(n.world, n)
	for _, l := range n.links.all() {
		if linksEnd {
			l.close()
		}
	}
	n.run = nil
}

// holds reports whether the node can read a key.
func (n *node) holds(scope, key string) bool {
	_, found, err := n.Keys.Get(scope, key)
	return sim.Must(found, err)
}
