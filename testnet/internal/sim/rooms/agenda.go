package rooms

import (
	"slices"
	"time"
)

// appointment is something that is to happen: an input to a node, or with no node a plain call.
type appointment struct {
	at   time.Duration
	node *node
	run  func()
}

// agenda has the appointments, latest first. Those of one instant happen in the order made.
// Most new ones are due soon, so a sorted slice moves little.
type agenda []appointment

func (a *agenda) add(next appointment) {
	i := len(*a)
	for i > 0 && (*a)[i-1].at <= next.at {
		i--
	}
	*a = slices.Insert(*a, i, next)
}

// take removes and returns the earliest appointment, unless it is after the end.
func (a *agenda) take(end time.Duration) (next appointment, due bool) {
	last := len(*a) - 1
	if last < 0 || (*a)[last].at > end {
		return next, false
	}
	next, *a = (*a)[last], (*a)[:last]
	return next, true
}

// at has something happen at some time, which is not past.
func (w *world) at(at time.Duration, run func()) { w.agenda.add(appointment{at: at, run: run}) }

// pass lets time go by.
func (w *world) pass(d time.Duration) {
	end := w.clock + d
	for next, due := w.agenda.take(end); due; next, due = w.agenda.take(end) {
		w.clock = next.at
		if next.node != nil {
			next.node.do(next.run)
		} else {
			next.run()
		}
	}
	w.clock = end
}
