package reconcile

import "github.com/worldnode/worldnode/state"

const (
	// While a peer's digest keeps moving, the difference is most likely gossip
	// that is still on its way, so it is pulled only after this many heartbeats.
	busyBeats = 4
	// A difference that a pull did not close is tried again after this many:
	// commits that were too far ahead of the clock may no longer be.
	staleBeats = 120
	// A peer that is about to drop commits which this node has dropped gets this many to do so, or a pull would fetch them all back.
	// In a large room that takes minutes, so it gets up to longSweepBeats for as long as its digest keeps moving.
	sweepBeats     = 60
	longSweepBeats = 1200
)

// Schedule decides from a peer's heartbeats when to pull from it. The zero value is ready.
type Schedule struct {
	theirs    Heartbeat // the latest
	agreed    bool      // it had this node's digest
	differing int       // heartbeats in a row, since the last pull
	still     int       // heartbeats in a row that have had the same digest
	pulled    Mark      // how things stood at the start of the last complete pull
	due       bool
	routine   bool // a pull is due if only to look past the gossip that is on its way
	met       bool // this node has had all that the peer had, at some time

	resting, rested int // heartbeats left before the next pull, and the length of that pause
	awaited         int // as this node's own heartbeat last said
}

// Mark is what the result of a pull depends on.
type Mark struct {
	theirDigest, myEntries state.Fingerprint
	TheyCaughtUp           bool
}

func (g *Schedule) mark(myEntries state.Fingerprint) Mark {
	return Mark{g.theirs.Digest, myEntries, g.theirs.Whole()}
}

// Due reports whether a pull should start.
func (g Schedule) Due() bool { return g.due || g.routine }

// Routine reports whether that is only because the peer's digest keeps moving. Such a pull seldom brings anything that gossip would not.
func (g Schedule) Routine() bool { return g.routine && !g.due }

// Theirs returns the peer's latest heartbeat.
func (g Schedule) Theirs() Heartbeat { return g.theirs }

// Behind reports whether this node has yet to take what the peer had when they met.
func (g Schedule) Behind() bool { return !g.met && g.theirs.CaughtUp }

// Successor returns the schedule for a link that takes this one's place with no gap.
func (g Schedule) Successor() Schedule { return Schedule{met: g.met} }

// Begin notes the start of a pull. If that completes, the caller gives the mark to Done.
func (g *Schedule) Begin(mine Heartbeat) Mark {
	g.due, g.routine, g.differing = false, false, 0
	return g.mark(mine.Entries)
}

// Done notes that a pull has brought all that it can.
func (g *Schedule) Done(began Mark) { g.pulled, g.met = began, true }

// Rest puts off the next pull, after one of some heartbeats that brought what there is no space for, or what is too new to read.
func (g *Schedule) Rest(took int) {
	g.rested = min(max(2*g.rested, 2), staleBeats)
	g.resting, g.due, g.routine, g.met = max(g.rested, 10*took), false, false, true
}

// Observe takes a heartbeat, along with what this node would put in its own.
func (g *Schedule) Observe(theirs, mine Heartbeat) {
	// If they agreed at the last heartbeat, this node is only the first to have had some commit.
	settled := theirs.Digest == g.theirs.Digest && !g.agreed
	first := g.theirs.Digest == state.Fingerprint{}
	newEntries := theirs.Entries != g.theirs.Entries && theirs.Entries != mine.Entries
	if g.still++; theirs.Digest != g.theirs.Digest {
		g.still = 0
	}
	g.theirs, g.agreed = theirs, theirs.Digest == mine.Digest
	if theirs.Digest == mine.Digest && (mine.CaughtUp || !theirs.Whole()) {
		g.differing, g.due, g.routine, g.met = 0, false, false, true
		g.pulled, g.resting, g.rested = Mark{}, 0, 0 // what is lost from now on is pulled at once
		return
	}
	g.differing++
	if mine.awaited() > g.awaited { // there is space at last
		g.pulled, g.resting, g.rested = Mark{}, 0, 0
	}
	g.awaited = mine.awaited()
	if g.resting > 0 {
		g.resting--
		if !newEntries { // a change of membership does not wait
			return
		}
	}
	lagging := theirs.Checkpoints < mine.Checkpoints || theirs.Checkpoints == mine.Checkpoints && theirs.Checkpoints%2 == 1
	patient := g.differing < sweepBeats || g.still < sweepBeats && g.differing < longSweepBeats
	if lagging && mine.CaughtUp && !mine.outdated && patient && (first || !newEntries) {
		return
	}
	if g.mark(mine.Entries) == g.pulled {
		g.due = g.due || g.differing >= staleBeats
		return
	}
	g.due = g.due || first || settled || theirs.Fresh || theirs.Entries != mine.Entries || !mine.CaughtUp
	g.routine = g.differing >= busyBeats
}
