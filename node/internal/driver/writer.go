package driver

import (
	"context"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/pause"
)

// write is the one goroutine that waits for the disk. It also gives the engine its ticks,
// so that a stalled disk does not let the jobs that ticks queue pile up.
func (d *Driver) write(quit <-chan struct{}) {
	ticker := pause.NewTicker(engine.TickInterval)
	defer ticker.Stop()
	for {
		select {
		case <-d.writes:
			d.writeGroup()
		case <-ticker.C:
			ticker.Again()
			d.Do(func(e *engine.Engine) {
				e.Tick()
				d.observer.Ticked(e)
			})
		case <-quit:
			for d.writeGroup() {
			}
			return
		}
	}
}

// writeGroup reports whether there was one.
func (d *Driver) writeGroup() bool {
	group := Query(d, func(e *engine.Engine) *commitq.Group { return e.Commits.Begin() })
	if group == nil {
		return false
	}
	group.Write(d.now(), func(commits [][]byte) { d.Do(func(e *engine.Engine) { e.Signed(commits) }) })
	d.Do(func(e *engine.Engine) { e.Stored(group) })
	return true
}

// Update has the writer call apply, and returns once what that did is on disk. Ending ctx ends the wait, and not the job.
func (d *Driver) Update(ctx context.Context, apply func(*state.Update) error) error {
	return d.awaitJob(ctx, 0, func(e *engine.Engine, done func(error)) { e.Commits.Add(&commitq.Job{Apply: apply, Done: done}) })
}

// UpdateInBulk is Update for one slice of long work, which gives way to games' writes and to a store that has fallen behind.
func (d *Driver) UpdateInBulk(ctx context.Context, apply func(*state.Update) error) error {
	return d.awaitJob(ctx, 0, func(e *engine.Engine, done func(error)) { e.Commits.Bulk.Add(&commitq.Job{Apply: apply, Done: done}) })
}

// UpdateAs is Update on behalf of a guest, as in state.Update.As.
func (d *Driver) UpdateAs(ctx context.Context, guest *roles.Identity, apply func(*state.Update) error) error {
	return d.Update(ctx, func(u *state.Update) error { return u.As(guest, apply) })
}

// Store is Update for membership entries and verified commits that another member has sent.
func (d *Driver) Store(ctx context.Context, entries []*roles.Entry, commits []*state.Commit) error {
	if pages := state.NewStaging(entries); pages != nil {
		defer pages.Close()
		if err := d.inSteps(ctx, pages.Stage); err != nil {
			return err
		}
	}
	return d.awaitJob(ctx, engine.SizeOf(commits), func(e *engine.Engine, done func(error)) { e.Store(entries, commits, done) })
}

// awaitJob makes an input that queues a job of some size, and waits for that. Such jobs share a budget, which is their backpressure.
func (d *Driver) awaitJob(ctx context.Context, size int, input func(e *engine.Engine, done func(error))) error {
	cost := int64(commitq.Cost(size))
	if err := d.updates.Acquire(ctx, cost); err != nil {
		return err
	}
	result := make(chan error, 1)
	d.Do(func(e *engine.Engine) {
		input(e, func(err error) {
			d.updates.Release(cost)
			result <- err
		})
	})
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// drain waits for the jobs that are queued, and reports whether this node has written lately.
func (d *Driver) drain() (wroteLately bool) {
	_ = d.Update(context.Background(), nil) // their callers hear of any error
	return Query(d, (*engine.Engine).WroteLately)
}
