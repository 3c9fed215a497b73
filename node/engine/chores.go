package engine

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/node/engine/presence"
	"github.com/worldnode/worldnode/node/engine/wait"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
)

const (
	// The owner's node asks itself this often whether the room is worth a look for waste. It is once it has
	// grown by a quarter, or after lookAgain, since commits also become settled just by ageing.
	lookTicks = 120
	lookAgain = 6 * time.Hour
	// A smaller room is never worth it.
	lookFrom = 1 << 20
	// A write may wait for shareLag before it is in a digest. No more than one note is stored in that time.
	shareLag = 2 * time.Second
	// forever stands for no timeout.
	forever = 100 * 365 * 24 * time.Hour
)

// Chores has the log do its long work, a slice to a job, so that other jobs come between. It starts the owner's compactions, and takes in other members' checkpoints.
type Chores struct {
	left   state.Chores // as of the last group
	queued bool
	failed error // until the next tick

	ticks      int
	lookedAt   time.Time
	lookedSize int64

	unshared time.Time // when this member last wrote, unless another is known to have all that it has written
	notedAt  time.Time
	clock    time.Time // on another member's machine, at its last heartbeat

	commits  *commitq.Queue
	waits    *wait.List
	presence *presence.Presence
	now      func() time.Time
	log      *slog.Logger
}

// step queues the next slice.
func (c *Chores) step() {
	if !c.left.Busy || c.queued || c.failed != nil || c.presence.Closed {
		return
	}
	c.queued = true
	c.commits.Bulk.Add(&commitq.Job{
		Apply: func(u *state.Update) error {
			u.Work()
			return nil
		},
		Done: func(err error) { c.queued, c.failed = false, err },
	})
}

// stored takes a group's outcome, and reports whether members should hear of it without waiting for a heartbeat.
func (c *Chores) stored(out state.Outcome) (news bool) {
	if len(out.Written) > 0 {
		c.unshared = c.now()
	}
	if out.GaveUp != nil && c.left.GaveUp == nil {
		c.log.Warn("the room was not compacted", "err", out.GaveUp)
	}
	news = c.left.Compacting && !out.Compacting
	c.left = out.Chores
	return news
}

func (c *Chores) tick() {
	c.failed = nil
	if c.ticks++; c.ticks%lookTicks != 0 || c.presence.Role() != routes.Owner || !c.presence.FirstSync.Done() || c.left.Busy {
		return
	}
	snap := c.commits.Snapshot()
	defer snap.Release()
	now, size := c.now(), snap.Size()
	if size < lookFrom || snap.Outdated() || size < c.lookedSize+c.lookedSize/4 && now.Sub(c.lookedAt).Abs() < lookAgain {
		return
	}
	c.lookedAt, c.lookedSize = now, size
	c.Start(state.Compaction{KeepRecent: true, IfWasteful: true}, nil)
}

// Hear takes a member's heartbeat, and whether that has this node's digest.
func (c *Chores) Hear(theirs reconcile.Heartbeat, same bool) {
	now := c.now()
	c.clock = time.Unix(theirs.Clock, 0)
	since := now.Sub(c.notedAt).Abs()
	if !same || c.presence.Closed || since < shareLag || c.unshared.IsZero() && (since < time.Hour || c.presence.Role() != routes.Owner) {
		return
	}
	shared, clock := now.Add(-shareLag), c.clock
	if c.notedAt = now; c.unshared.Before(shared) || c.unshared.After(now) {
		c.unshared = time.Time{}
	}
	c.commits.Add(&commitq.Job{Apply: func(u *state.Update) error {
		u.NoteShared(shared)
		u.NoteClock(clock)
		return nil
	}})
}

// Start begins a compaction. It calls done, unless that is nil, once the log has taken it on.
func (c *Chores) Start(how state.Compaction, done func(error)) {
	clock := c.clock
	c.commits.Add(&commitq.Job{Done: done, Apply: func(u *state.Update) error {
		if !clock.IsZero() {
			u.NoteClock(clock)
		}
		return u.Compact(how)
	}})
}

// Compact settles every commit, and calls done once this node has dropped them all. If ctx ends first, the compaction goes on.
func (c *Chores) Compact(ctx context.Context, done func(error)) {
	c.Start(state.Compaction{}, func(err error) {
		if err != nil {
			done(err)
			return
		}
		c.await(ctx, func() bool { return !c.left.Compacting }, func(err error) { done(cmp.Or(err, c.left.GaveUp)) })
	})
}

var errNotAdopted = roles.NotReady.Errorf("a checkpoint has arrived, and could not be put in use yet")

// Deliver queues a part of a checkpoint that a pull has brought. With the last part, it calls done once the checkpoint is in use.
func (c *Chores) Deliver(ctx context.Context, d *state.Delivery, done func(error)) {
	adopted := func(err error) {
		if err == nil {
			snap := c.commits.Snapshot()
			defer snap.Release()
			if snap.Lacks(d.Checkpoint) {
				err = errNotAdopted
			}
		}
		done(err)
	}
	add := c.commits.Bulk.Add
	if !c.presence.FirstSync.Done() { // a newcomer's game is waiting for it
		add = c.commits.Add
	}
	add(&commitq.Job{
		Size:  d.Size(),
		Apply: func(u *state.Update) error { return u.Deliver(*d) },
		Done: func(err error) {
			if err != nil || !d.Last {
				done(err)
				return
			}
			c.await(ctx, func() bool { return !c.left.Adopting }, adopted)
		},
	})
}

// Judged waits until every commit has been judged by the membership, or until that has changed again.
func (c *Chores) Judged(ctx context.Context, done func(error)) {
	members := c.presence.Members()
	c.await(ctx, func() bool { return !c.left.Rejudging || c.presence.Members() != members }, done)
}

// await waits until some chore is over, or a slice of any has failed.
func (c *Chores) await(ctx context.Context, over func() bool, done func(error)) {
	c.waits.Until(ctx, forever, func() bool { return over() || c.failed != nil }, func(err error) { done(cmp.Or(err, c.failed)) })
}
