// Package commitq is a room's commit queue. Everything that changes the log is a job in
// it, and the jobs that are waiting go to the disk together, in one sync: group commit.
// There is no timer. A lone job is written at once, and a group is whatever gathered meanwhile.
//
// A group passes three stages, and only the second is slow:
//
//	Begin   under the room's lock   pins the state that views know
//	Write   without the lock        applies the jobs, and syncs
//	Finish  under the lock          unpins, and lets the room tell views what changed
//
// So the disk is never waited for under the lock, and yet a change becomes readable at the
// very moment at which views are told of it.
//
// Long work is scheduled cooperatively. A job that can stop partway asks state.Update.Overtime as it goes, and does the rest in a later group.
package commitq

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

const (
	// Budget is the bytes past which the queue is full. Every job counts for at least minJobCost.
	Budget     = 16 << 20
	minJobCost = 4 << 10

	// A job's time slice is short while the queue is contended. Alone it runs longer, but not so long that the group would then be slow to write.
	sharedSlice = 4 * time.Millisecond
	loneSlice   = 20 * time.Millisecond
	// The queue counts as contended for this long after one job has held up another, since a game that has just written will soon write again.
	contendedFor = time.Second
)

// Job is one change to the log.
type Job struct {
	Size int // roughly, in bytes
	// Apply runs without the room's lock, so it must touch nothing of the room but the update. It may be nil.
	Apply func(*state.Update) error
	// Unfinished, if set, is asked under the lock once what Apply did is on disk. If it says so, the job is queued again in place of ending.
	Unfinished func() bool
	// Then, if set, is a second half that runs under the lock once the job is on disk, before views hear of either.
	Then func() error
	// Done, if set, runs under the lock after views have heard of the job, or with the reason why it failed.
	Done func(error)

	bulk bool // it came through Bulk.Add
	err  error
}

// Cost returns what a job of some size counts for in the queue.
func Cost(size int) int { return min(max(size, minJobCost), Budget) }

// Queue holds the jobs that wait for one log. Its methods need the room's lock, but Group.Write does not.
type Queue struct {
	// Review, if set, is given each group's update once its jobs have been applied. It runs as Job.Apply does.
	Review func(*state.Update)
	// Bulk is the way in for long work.
	Bulk Bulk

	log    *state.Log
	uptime func() time.Duration
	pinned *state.Snapshot // while a group is being written
	size   int             // of the jobs that are not done
	closed error

	contendedUntil atomic.Int64 // an uptime

	mu      sync.Mutex // lets Group.Write take the jobs that arrive while it runs
	waiting []*Job
}

// New returns the queue of a log, which nothing else may then use. uptime is called without the room's lock.
func New(log *state.Log, uptime func() time.Duration) *Queue {
	q := &Queue{log: log, uptime: uptime}
	q.Bulk.queue = q
	return q
}

// Snapshot returns the durable state that views know. The caller releases it.
func (q *Queue) Snapshot() *state.Snapshot {
	if q.pinned != nil {
		return q.pinned.Retain()
	}
	return q.log.Snapshot()
}

// Add queues a job, even if the queue is full. Backpressure is its callers' business: each
// either has a bounded number of jobs, or adds none to a full queue until its earlier ones are done.
func (q *Queue) Add(j *Job) {
	if q.closed != nil {
		j.done(q.closed)
		return
	}
	q.size += Cost(j.Size)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, j)
}

// Full reports whether the queue is past its budget.
func (q *Queue) Full() bool { return q.size >= Budget }

// Due reports whether Begin would return a group.
func (q *Queue) Due() bool { return q.size > 0 && q.pinned == nil }

// contended reports whether jobs have lately had to wait for each other.
func (q *Queue) contended() bool { return q.uptime() < time.Duration(q.contendedUntil.Load()) }

// Close has later jobs fail with err. Those that are waiting are still to be written.
func (q *Queue) Close(err error) {
	q.Bulk.releaseAll()
	q.closed = err
}

// take returns the next job, or nil if none is waiting.
func (q *Queue) take() (j *Job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) > 0 {
		j, q.waiting[0], q.waiting = q.waiting[0], nil, q.waiting[1:]
	}
	return j
}

func (q *Queue) anyWaiting() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting) > 0
}

func (j *Job) done(err error) {
	if j.Done != nil {
		j.Done(err)
	}
}

// Group is the jobs that share one sync.
type Group struct {
	queue   *Queue
	began   time.Duration // an uptime
	jobs    []*Job
	outcome state.Outcome
	early   int // how many of the outcome's commits were handed out before the sync
	err     error
}

// Begin returns the next group, or nil if no job is waiting or another group is being written.
func (q *Queue) Begin() *Group {
	if !q.Due() {
		return nil
	}
	q.pinned = q.log.Snapshot()
	return &Group{queue: q, began: q.uptime(), jobs: []*Job{q.take()}}
}

// Write applies the waiting jobs, up to a size that the store writes well, and syncs them. Before the sync it
// gives signed this member's new commits, if they can go out already, so that the members' disks sync while this one does.
func (g *Group) Write(now time.Time, signed func(commits [][]byte)) {
	g.outcome, g.err = g.queue.log.Update(now, func(u *state.Update) {
		began, slice := time.Duration(0), sharedSlice
		u.SetOvertime(func() bool {
			now := g.queue.uptime()
			if now-began < slice {
				return false
			}
			if len(g.jobs) > 1 || g.queue.anyWaiting() {
				g.queue.contendedUntil.Store(int64(now + contendedFor))
			}
			return now-began >= loneSlice || g.queue.contended()
		})
		defer func() { began = g.queue.uptime() }() // the update's own tidying up gets a slice too
		for i := 0; i < len(g.jobs); i++ {
			if j := g.jobs[i]; j.Apply != nil {
				if began = g.queue.uptime(); j.bulk {
					slice = bulkSlice
				}
				j.err = j.Apply(u)
			}
			if u.Full() {
				break
			}
			if next := g.queue.take(); next != nil {
				g.jobs = append(g.jobs, next)
			}
		}
		if review := g.queue.Review; review != nil {
			defer review(u)
		}
		// The commits of a job with a second half wait, so as to arrive with that.
		if slices.ContainsFunc(g.jobs, func(j *Job) bool { return j.Then != nil }) {
			return
		}
		if commits := u.Sign(); len(commits) > 0 {
			g.early = len(commits)
			signed(commits)
		}
	})
}

// Observer is told of a group that is on disk, in two steps, between which the second halves of its jobs run.
type Observer interface {
	MembersStored(*roles.State)
	// KeysStored is given the group's outcome, and those of its commits that Write did not hand out.
	KeysStored(out state.Outcome, unsent [][]byte)
}

// Finish makes a group that has been written readable, and ends its jobs.
func (g *Group) Finish(room Observer) {
	q := g.queue
	q.pinned.Release()
	q.pinned = nil
	if g.err == nil {
		room.MembersStored(q.log.Members())
		for _, j := range g.jobs {
			if j.err == nil && j.Then != nil {
				j.err = j.Then()
			}
		}
		room.KeysStored(g.outcome, g.outcome.Written[g.early:])
	}
	for _, j := range g.jobs {
		q.size -= Cost(j.Size)
		if j.bulk {
			q.Bulk.took = q.uptime() - g.began
		}
		if err := cmp.Or(j.err, g.err); err == nil && j.Unfinished != nil && j.Unfinished() {
			q.Add(j)
		} else {
			j.done(err)
		}
	}
}
