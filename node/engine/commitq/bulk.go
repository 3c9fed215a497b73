package commitq

import (
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/engine/wait"
	"github.com/worldnode/worldnode/state"
)

// While others are writing, a bulk job rests this long before its slice. With no rest, it and the store's work
// behind it would keep a small machine's cores busy, and each step of a write would have to queue for one.
const bulkRest = 4 * time.Millisecond

// heldJob is a bulk job that has yet to join the queue.
type heldJob struct {
	*Job
	since time.Duration // an uptime
}

// AddBulk queues a slice of long work, once it has given way to other jobs and to a store that has fallen
// behind. Its caller adds the next slice only when this one is done.
func (q *Queue) AddBulk(j *Job) {
	if q.closed != nil {
		j.done(q.closed)
		return
	}
	q.held = append(q.held, heldJob{j, q.uptime()})
}

// ReleaseBulk queues the bulk jobs that have waited long enough. It returns the uptime at which to call it again, or 0.
func (q *Queue) ReleaseBulk() (againAt time.Duration) {
	q.held = slices.DeleteFunc(q.held, func(h heldJob) bool {
		until := q.holdUntil(h)
		if until == 0 {
			q.Add(h.Job)
		}
		againAt = wait.Earliest(againAt, until)
		return until == 0
	})
	return againAt
}

func (q *Queue) holdUntil(h heldJob) time.Duration {
	now := q.uptime()
	switch waited := now - h.since; {
	case waited < bulkRest && q.contended():
		return h.since + bulkRest
	case waited < state.MaxPause && q.Congested != nil && q.Congested():
		return now.Truncate(state.PausePoll) + state.PausePoll
	}
	return 0
}
