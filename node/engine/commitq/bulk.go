package commitq

import (
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/engine/wait"
	"github.com/worldnode/worldnode/state"
)

// While others are writing, a bulk job gets a short slice. Before that it rests for as long as the last one took to apply and
// store, within these bounds, so it backs off when the machine is busy. With no rest, it and the store's work behind it would
// keep a small machine's cores busy, and each step of a write would have to queue for one.
const (
	bulkSlice                = 2 * time.Millisecond
	minBulkRest, maxBulkRest = 4 * time.Millisecond, 50 * time.Millisecond
)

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
	j.bulk = true
	q.held = append(q.held, heldJob{j, q.uptime()})
}

// ReleaseBulk queues the bulk jobs that have waited long enough. It returns the uptime at which to call it again, or 0.
func (q *Queue) ReleaseBulk() (againAt time.Duration) {
	if len(q.held) == 0 {
		return 0
	}
	now, contended := q.uptime(), q.contended()
	behind, rest := q.storeIsBehind(contended), min(max(q.bulkTook, minBulkRest), maxBulkRest)
	q.held = slices.DeleteFunc(q.held, func(h heldJob) bool {
		switch waited := now - h.since; {
		case contended && waited < rest:
			againAt = wait.Earliest(againAt, h.since+rest)
		case contended && q.size > 0 && waited < maxBulkRest: // or a write that has waited for one slice would share its sync with the next
			againAt = wait.Earliest(againAt, h.since+maxBulkRest)
		case behind && waited < state.MaxPause:
			againAt = wait.Earliest(againAt, now.Truncate(state.PausePoll)+state.PausePoll)
		default:
			q.Add(h.Job)
			return true
		}
		return false
	})
	return againAt
}

// storeIsBehind counts a flush only while others are writing, since it then competes with them for the cores.
func (q *Queue) storeIsBehind(contended bool) bool {
	if q.Backlog == nil {
		return false
	}
	backlog := q.Backlog()
	return backlog == state.Congested || contended && backlog == state.Flushing
}
