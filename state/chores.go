package state

import "cmp"

// A chore is work whose length follows the size of the room. It is done in slices of a few milliseconds, one
// to an update, so that no write waits long for it. The log is right after every slice, so a kill loses nothing.

// sliceKeys is about how many keys one slice may change. It may read several times as many.
const sliceKeys = 256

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

// Chores returns what was left to do after the last update.
func (l *Log) Chores() Chores {
	c := Chores{Rejudging: l.ground.Rejudging, Adopting: l.adoption != nil, Compacting: l.compaction != nil || l.ground.Sweep.Stage != 0, GaveUp: l.gaveUp}
	c.Busy = c.Rejudging || c.Adopting || c.Compacting || l.unburied || l.accounts.uncounted != nil || l.ground.unshelved(l.saved) != nil ||
		l.orphan(l.ground, l.saved) != nil
	return c
}

// Busy reports whether Work is due.
func (l *Log) Busy() bool { return l.Chores().Busy }

// Work does one slice of the most urgent chore. A second call in one update does nothing.
func (u *Update) Work() {
	if u.worked {
		return
	}
	u.worked = true
	u.settle()
	switch l := u.log; {
	case l.orphan(u.ground, u.judged) != nil:
		u.signAgain(l.orphan(u.ground, u.judged))
	case l.rejudging != nil:
		u.rejudgeFor(cmp.Or(l.pace.slice, sliceEffort))
	case l.adoption != nil:
		u.adoptSlice(l.adoption)
	case u.ground.unshelved(u.judged) != nil:
		u.unshelve()
	case l.accounts.uncounted != nil:
		u.countSlice()
	case l.unburied:
		u.buryExpired()
	case u.ground.Sweep.Stage != 0:
		u.sweepSlice()
	case l.compaction != nil:
		u.compactSlice(l.compaction)
	}
}

// dropChores forgets the chores that are held in memory, which a failed update may have left ahead of the disk.
func (l *Log) dropChores() {
	if l.compaction != nil {
		l.gaveUp = errInterrupted
	}
	l.rejudging, l.compaction, l.adoption = nil, nil, nil
}
