package state

import (
	"cmp"
	"math"

	"github.com/worldnode/worldnode/roles"
)

// A chore is work whose length follows the size of the room. It is done in slices of a few milliseconds, one
// to an update, so that no write waits long for it. The log is right after every slice, so a kill loses nothing.

// sliceKeys is about how many keys one slice may change. It may read several times as many. What a key
// costs depends on the machine and on the size of the store, so a slice also ends when its time is up.
const sliceKeys = 256

// SetOvertime gives the update its clock. Without one its time is never up.
func (u *Update) SetOvertime(over func() bool) { u.overtime = over }

// Overtime reports whether work that can be left to a later update should be.
func (u *Update) Overtime() bool { return u.overtime != nil && u.overtime() }

// timed returns what a slice is to be charged for a step: its cost, or more than any budget once time is up.
func (u *Update) timed(cost int) int {
	if u.Overtime() {
		return math.MaxInt32
	}
	return cost
}

// Chores is what a log has left to do.
type Chores struct {
	// Busy means that Work is due.
	Busy bool
	// Rejudging means that some commits have yet to be judged by the membership as it is now.
	Rejudging bool
	// Adopting means that a checkpoint which has been delivered is not in use yet.
	Adopting bool
	// Compacting means that a checkpoint is being made, or what one covers is being dropped.
	Compacting bool
	// GaveUp is why the last compaction came to nothing, or nil.
	GaveUp error
}

// chore is one kind of long work.
type chore struct {
	due   func(*Log, *ground, *roles.State) bool
	slice func(*Update)
}

// chores lists them all, the most urgent first.
var chores = [...]chore{
	{
		func(l *Log, g *ground, members *roles.State) bool { return l.orphan(g, members) != nil },
		func(u *Update) { u.layers().signAgain(u.log.orphan(u.ground, u.judged)) },
	},
	{ // after a restart only the mark is left, until an update resumes it
		func(l *Log, g *ground, _ *roles.State) bool { return l.rejudging != nil || g.Rejudging },
		func(u *Update) { u.log.rejudging.slice(u, cmp.Or(u.log.pace.slice, sliceEffort)) },
	},
	{
		func(l *Log, _ *ground, _ *roles.State) bool { return l.adoption != nil },
		func(u *Update) { u.log.adoption.slice(u) },
	},
	{
		func(_ *Log, g *ground, members *roles.State) bool { return g.unshelved(members) != nil },
		func(u *Update) { u.layers().unshelve() },
	},
	{func(l *Log, _ *ground, _ *roles.State) bool { return l.accounts.uncounted != nil }, countSlice},
	{func(l *Log, _ *ground, _ *roles.State) bool { return l.unburied }, buryExpired},
	{
		func(_ *Log, g *ground, _ *roles.State) bool { return g.Sweep.Stage != 0 },
		func(u *Update) { u.sweeper().slice() },
	},
	{
		func(l *Log, _ *ground, _ *roles.State) bool { return l.compaction != nil },
		func(u *Update) { u.log.compaction.slice(u) },
	},
}

// urgent returns the first chore that is due, or nil.
func (l *Log) urgent(g *ground, members *roles.State) *chore {
	for i := range chores {
		if chores[i].due(l, g, members) {
			return &chores[i]
		}
	}
	return nil
}

// Chores returns what was left to do after the last update.
func (l *Log) Chores() Chores {
	return Chores{
		Busy: l.Busy(), Rejudging: l.ground.Rejudging, Adopting: l.adoption != nil,
		Compacting: l.compaction != nil || l.ground.Sweep.Stage != 0, GaveUp: l.gaveUp,
	}
}

// Busy reports whether Work is due.
func (l *Log) Busy() bool { return l.urgent(l.ground, l.saved) != nil }

// Work does one slice of the most urgent chore. A second call in one update does nothing.
func (u *Update) Work() {
	if u.worked {
		return
	}
	u.worked = true
	u.settle()
	if c := u.log.urgent(u.ground, u.judged); c != nil {
		c.slice(u)
	}
}

// dropChores forgets the chores that are held in memory, which a failed update may have left ahead of the disk.
func (l *Log) dropChores() {
	if l.compaction != nil {
		l.gaveUp = errInterrupted
	}
	l.rejudging, l.compaction, l.adoption = nil, nil, nil
}

// walkSlice is scanSlice for slots.
func (u *Update) walkSlice(of *Snapshot, rt route, budget int, visit func(place, *slot) int) (next string) {
	rt.sliced = true
	u.fail(of.walk(rt, func(p place, s *slot) bool {
		if budget <= 0 {
			next = p.position()
			return false
		}
		if s == nil {
			budget--
		} else {
			budget -= visit(p, s)
		}
		return true
	}))
	return next
}
