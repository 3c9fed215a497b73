package driver

import (
	"context"
	"errors"
	"time"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/presence"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// This file has the calls that read every commit. They do so in their caller's goroutine, so that the writer goes on.

// A change is prepared again when another that bears on it comes first. Past both of these it holds up
// the writer instead, or a member could put off its own ban for ever by signing entries.
const (
	maxPreparations = 3
	preparingTime   = 20 * time.Second
)

// Change signs a change to the membership. It returns once that is on disk, and the commits that it bears on have been judged again.
func (d *Driver) Change(ctx context.Context, c roles.Change) (*roles.Entry, error) {
	began := time.Now()
	e, err := d.tryChange(ctx, c, true)
	for tries := 1; errors.Is(err, state.ErrOutdated); tries++ {
		if err = d.awaitJudged(ctx); err == nil {
			e, err = d.tryChange(ctx, c, tries < maxPreparations || time.Since(began) < preparingTime)
		}
	}
	if err != nil {
		return nil, err
	}
	if c.Kind.HasKeepList() {
		snap, err := d.judged(ctx)
		if err != nil {
			return nil, err
		}
		snap.Release()
	}
	return e, nil
}

func (d *Driver) tryChange(ctx context.Context, c roles.Change, prepare bool) (e *roles.Entry, err error) {
	// The jobs are short, and must be over before the preparation is closed.
	update := func(apply func(*state.Update) error) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return d.Update(context.WithoutCancel(ctx), apply)
	}
	var p *state.Preparation
	err = update(func(u *state.Update) (err error) {
		if prepare {
			p, err = u.Prepare(c)
		}
		if p == nil && err == nil {
			e, err = u.Change(c)
		}
		return err
	})
	if p == nil {
		return e, err
	}
	defer p.Close()
	if err == nil {
		err = d.whileOpen(ctx, p.List)
	}
	if err == nil {
		err = d.inSteps(ctx, p.Stage)
	}
	if err == nil {
		err = update(func(u *state.Update) (err error) {
			e, err = p.Sign(u)
			return err
		})
	}
	return e, err
}

// inSteps has the writer call step in one update after another, for as long as it asks for more.
func (d *Driver) inSteps(ctx context.Context, step func(*state.Update) (more bool)) error {
	for more := true; more; {
		if err := d.Update(ctx, func(u *state.Update) error {
			more = step(u)
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// judged returns a snapshot in which every commit has been judged by the membership. The caller releases it.
func (d *Driver) judged(ctx context.Context) (*state.Snapshot, error) {
	for {
		snap := d.Snapshot()
		if !snap.Rejudging() {
			return snap, nil
		}
		snap.Release()
		if err := d.awaitJudged(ctx); err != nil {
			return nil, err
		}
	}
}

// Rehearse is state.Snapshot.Rehearse, on the room as it is once every commit has been judged by the membership.
func (d *Driver) Rehearse(ctx context.Context, look func(*state.Update)) error {
	snap, err := d.judged(ctx)
	if err != nil {
		return err
	}
	defer snap.Release()
	return d.whileOpen(ctx, func(ctx context.Context) error { return snap.Rehearse(ctx, d.now(), look) })
}

func (d *Driver) awaitJudged(ctx context.Context) error {
	return d.Await(ctx, func(e *engine.Engine, done func(error)) { e.Chores.Judged(ctx, done) })
}

// whileOpen cuts work short when the room closes, which waits for its snapshots.
func (d *Driver) whileOpen(ctx context.Context, work func(context.Context) error) error {
	open, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.Ctx, cancel)()
	err := work(open)
	if err != nil && d.Ctx.Err() != nil {
		return presence.ErrLeft
	}
	return err
}
