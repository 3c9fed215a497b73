package node

import (
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/worldnode/worldnode/state"
)

// This file is the way into a room's writer.

const (
	// Each source of jobs has a budget of bytes, and every job costs at least
	// minJobCost. A caller waits for its budget. The writer's own chores
	// cannot, so one that is past theirs is left to a later tick.
	jobBudget  = 16 << 20
	minJobCost = 4 << 10
	maxJobs    = 2 * jobBudget / minJobCost
)

// job is a piece of work for a room's writer.
type job struct {
	Pending
	apply func(*state.Update) error
	// then runs under the room's lock once the job is on disk, before views hear of it.
	then   func() error
	shown  func()      // likewise, but after views have heard of it
	failed func(error) // if set, it hears of an error before the caller does
	cost   int64
	budget *semaphore.Weighted
}

// submit queues a job of about size bytes, and waits only for room in the queue.
func (w *writer) submit(ctx context.Context, size int, j *job) *Pending {
	j.cost, j.budget = jobCost(size), w.callers
	if err := j.budget.Acquire(ctx, j.cost); err != nil {
		return settled(0, err)
	}
	return w.send(j)
}

// offer is submit for the writer's own chores.
func (w *writer) offer(size int, j *job) {
	if j.cost, j.budget = jobCost(size), w.chores; j.budget.TryAcquire(j.cost) {
		w.send(j)
	}
}

func jobCost(size int) int64 { return int64(min(max(size, minJobCost), jobBudget)) }

func (w *writer) send(j *job) *Pending {
	j.done = make(chan struct{})
	w.gate.RLock()
	defer w.gate.RUnlock()
	if w.stopped {
		j.finish(errLeft)
	} else {
		w.jobs <- j // the budgets leave room for it
	}
	return &j.Pending
}

func (j *job) finish(err error) {
	if err != nil && j.failed != nil {
		j.failed(err)
	}
	if j.err, j.apply, j.then, j.shown, j.failed = err, nil, nil, nil, nil; err != nil {
		j.value = 0
	}
	j.budget.Release(j.cost)
	close(j.done)
}

// do runs a job and waits for it.
func (w *writer) do(ctx context.Context, apply func(*state.Update) error) error {
	_, err := w.submit(ctx, 0, &job{apply: apply}).Wait(ctx)
	return err
}
