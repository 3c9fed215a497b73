// Package wait is how the parts of an engine wait for something without blocking:
// a condition variable whose waiters are callbacks. It does no I/O.
package wait

import (
	"context"
	"time"
)

// List holds the waits that are under way. It is not safe for concurrent use.
type List struct {
	uptime  func() time.Duration
	waiting []waiter
	closed  error
}

type waiter struct {
	ctx      context.Context
	deadline time.Duration
	ready    func() bool
	done     func(error)
}

// NewList returns an empty List, whose timeouts go by a monotonic clock.
func NewList(uptime func() time.Duration) *List { return &List{uptime: uptime} }

// Until calls done once, now or from a later Run. It gives nil when ready holds or the timeout
// has passed, which the caller can tell apart, and otherwise why ctx ended or the List was closed.
func (l *List) Until(ctx context.Context, timeout time.Duration, ready func() bool, done func(error)) {
	now := l.uptime()
	if w := (waiter{ctx, now + timeout, ready, done}); !l.try(w, now) {
		l.waiting = append(l.waiting, w)
	}
}

func (l *List) try(w waiter, now time.Duration) (ended bool) {
	switch {
	case l.closed != nil:
		w.done(l.closed)
	case now >= w.deadline || w.ready():
		w.done(nil)
	case w.ctx.Err() != nil:
		w.done(context.Cause(w.ctx))
	default:
		return false
	}
	return true
}

// Run ends the waits that are over, oldest first, and reports whether there were any.
func (l *List) Run() (ended bool) {
	if len(l.waiting) == 0 {
		return false
	}
	waiting, now := l.waiting, l.uptime()
	l.waiting = nil // a callback may start another wait
	for _, w := range waiting {
		if l.try(w, now) {
			ended = true
		} else {
			l.waiting = append(l.waiting, w)
		}
	}
	return ended
}

// Deadline returns the uptime at which the next timeout passes, or 0 if nothing waits.
func (l *List) Deadline() (earliest time.Duration) {
	for _, w := range l.waiting {
		earliest = Earliest(earliest, w.deadline)
	}
	return earliest
}

// Close has the next Run end every wait with err, and later ones end with it at once.
func (l *List) Close(err error) { l.closed = err }

// Earliest returns the earlier of two deadlines, where 0 is none.
func Earliest(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
