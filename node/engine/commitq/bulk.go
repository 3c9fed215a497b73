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

// Bulk paces the long work of one Queue. Its methods need the room's lock.
type Bulk struct {
	// Backlog, if set, reports how far the store has fallen behind.
	Backlog func() state.Backlog

	queue *Queue
	held  []heldJob
	took  time.Duration // the last group that had a bulk job, from Begin to Finish
}

// heldJob is a bulk job that has yet to join the queue.
type heldJob struct {
	*Job
	since time.Duration // an uptime
}

// Add queues a slice of long work, once it has given way to other jobs and to a store that has fallen
// behind. Its caller adds the next slice only when this one is done.
func (b *Bulk) Add(j *Job) {
	if b.queue.closed != nil {
		j.done(b.queue.closed)
		return
	}
	j.bulk = true
	b.held = append(b.held, heldJob{j, b.queue.uptime()})
}

// Release queues the jobs that have waited long enough. It returns the uptime at which to call it again, or 0.
func (b *Bulk) Release() (againAt time.Duration) {
	if len(b.held) == 0 {
		return 0
	}
	now, contended := b.queue.uptime(), b.queue.contended()
	behind, rest := b.storeIsBehind(contended), min(max(b.took, minBulkRest), maxBulkRest)
	b.held = slices.DeleteFunc(b.held, func(h heldJob) bool {
		switch waited := now - h.since; {
		case contended && waited < rest:
			againAt = wait.Earliest(againAt, h.since+rest)
		case contended && b.queue.size > 0 && waited < maxBulkRest: // or a write that has waited for one slice would share its sync with the next
			againAt = wait.Earliest(againAt, h.since+maxBulkRest)
		case behind && waited < state.MaxPause:
			againAt = wait.Earliest(againAt, now.Truncate(state.PausePoll)+state.PausePoll)
		default:
			b.queue.Add(h.Job)
			return true
		}
		return false
	})
	return againAt
}

func (b *Bulk) releaseAll() {
	for _, h := range b.held {
		b.queue.Add(h.Job)
	}
	b.held = nil
}

// storeIsBehind counts a flush only while others are writing, since it then competes with them for the cores.
func (b *Bulk) storeIsBehind(contended bool) bool {
	if b.Backlog == nil {
		return false
	}
	backlog := b.Backlog()
	return backlog == state.Congested || contended && backlog == state.Flushing
}
