package checkpoints

import (
	"maps"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// compact has the owner compact: at one go, or slice by slice among other events, or with one of the worst between two slices.
func (w *world) compact(other *replica) {
	n := w.owner()
	if n == nil {
		return
	}
	if w.Chance(25) {
		w.compactWhole(n)
		return
	}
	w.beginCompaction(n, other, state.Compaction{KeepRecent: w.Chance(35)})
	if w.Chance(50) {
		return
	}
	for left := w.Random.IntN(8); left > 0 && n.log.Busy(); left-- {
		w.update(n, func(u *state.Update) { u.Work() })
	}
	w.Tally[Ambushes]++
	sim.Pick(w.Random, w.changeRights, w.changeRights, w.transfer, w.partition, w.goAway, w.erasePrefix)(other)
	if w.Chance(50) { // the owner hears of it before it has finished
		w.deliver(n)
	}
}

// beginCompaction gives the owner another member's clock first, as a link would.
func (w *world) beginCompaction(n, other *replica, how state.Compaction) {
	w.Logf("%s starts to compact: %+v", n, how.KeepRecent)
	w.update(n, func(u *state.Update) {
		if other.member != n.member {
			u.NoteClock(w.clock(other))
		}
		sim.Must(0, u.Compact(how))
	})
	if !how.KeepRecent {
		_, n.compacting = w.judge(n.log.Members(), n.holds)
		n.tookBefore = maps.Clone(n.took)
	}
}

// compactWhole checks that a compaction which nothing disturbs changes nothing that a game can read.
func (w *world) compactWhole(n *replica) {
	w.update(n, func(*state.Update) {}) // whatever has expired goes now
	w.finishChores(n)
	if n != w.owner() {
		return
	}
	before := valuesOf(n.log)
	w.beginCompaction(n, sim.Pick(w.Random, w.replicas...), state.Compaction{})
	w.finishChores(n)
	sim.Must(0, n.log.Chores().GaveUp)
	after := valuesOf(n.log)
	if p, differs := difference(before, after); differs {
		sim.Failf("a compaction changes no value or version", "%s had %s, and has %s", n, show(before[p]), show(after[p]))
	}
}

// noteCheckpoint works out what a new checkpoint may have restated: all that its signer had found valid. If it was
// asked to settle everything, it must have restated those that it had at the start, unless their writers have written since.
func (w *world) noteCheckpoint(n *replica, e *roles.Entry) {
	w.Tally[Checkpoints]++
	s := &signing{entry: e.ID, must: map[*commit]bool{}}
	_, s.may = w.judge(n.log.Members(), func(c *commit) bool { return n.took[c] })
	for _, id := range n.spared() {
		s.may[w.ledger.commitOf[id]] = true
	}
	for c := range n.compacting {
		s.must[c] = s.may[c] && !slices.ContainsFunc(w.ledger.commits, func(later *commit) bool {
			return later.Writer() == c.Writer() && n.took[later] && !n.tookBefore[later]
		})
	}
	n.compacting, w.ledger.checkpoints = nil, append(w.ledger.checkpoints, s)
	for _, other := range w.replicas {
		if other.away && slices.ContainsFunc(w.ledger.commits, func(c *commit) bool { return c.by == other && !n.took[c] }) {
			w.Tally[Returns]++
		}
	}
}
