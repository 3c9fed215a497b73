// Package bench puts moving, building bots in a room, and measures what reaches them.
// All are in this process, so one clock times both ends of a write.
package bench

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/state/pause"
)

const (
	// botsTimeout bounds the wait for the bots to meet, and for their erasures to be written.
	botsTimeout = time.Minute
	// settleTimeout is how long nothing may arrive before the rest counts as lost, and how long digests get to agree.
	settleTimeout = 10 * time.Second
	pollInterval  = 20 * time.Millisecond
)

// Observer follows a run.
type Observer struct {
	Log *slog.Logger
	// Stage gets what the run is doing now.
	Stage func(string)
	// Note gets what the run has left in a room that it joined, however it ends.
	Note func(string)
}

type run struct {
	plan  Plan
	obs   Observer
	epoch time.Time
	fail  context.CancelCauseFunc // ends the run with that error
	// bots and byID do not change once the bots follow their watches.
	bots []*bot
	byID map[string]*bot
	// gathered is set once all are in the room. None writes before that.
	gathered bool
}

func (r *run) now() time.Duration { return time.Since(r.epoch) }

// Run carries out a plan that has passed Check. However it ends, it leaves nothing running or on
// this disk, and the bots erase what they built in a room that they joined.
func Run(ctx context.Context, plan Plan, obs Observer) (report *Report, err error) {
	dir, err := os.MkdirTemp("", "worldnode-bench-")
	if err != nil {
		return nil, fmt.Errorf("make the bots' temporary folder: %w", err)
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	r := &run{plan: plan, obs: obs, epoch: time.Now(), fail: fail, byID: map[string]*bot{}}
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if plan.Invite != "" {
			r.tidy(context.WithoutCancel(ctx))
		}
		obs.Stage("Stopping the bots")
		err = errors.Join(err, r.each((*bot).stop), os.RemoveAll(dir))
	}()
	if err := r.gather(ctx, dir); err != nil {
		return nil, err
	}
	if err := r.meet(ctx); err != nil {
		return nil, err
	}
	return r.measure(ctx)
}

// gather brings the bots in one at a time, so that a room that refuses their keys gains only one member.
func (r *run) gather(ctx context.Context, dir string) error {
	invite := r.plan.Invite
	for i := range r.plan.Bots {
		b := &bot{
			run: r, index: i, name: fmt.Sprintf("bot %d", i+1),
			greeted: map[*bot]bool{}, moves: make([]moveTally, r.plan.Bots), builds: make([]buildTally, r.plan.Bots),
		}
		r.bots = append(r.bots, b)
		r.obs.Stage(fmt.Sprintf("Bringing in %s of %d", b.name, r.plan.Bots))
		err := b.start(ctx, filepath.Join(dir, b.name), r.obs.Log.With("bot", i+1))
		if err != nil {
			return fmt.Errorf("%s could not start: %w", b.name, err)
		}
		r.byID[b.id] = b
		if invite != "" {
			b.room, err = b.node.Join(ctx, invite)
		} else if b.room, err = b.node.CreateRoom("Bench", node.RoomOptions{Routes: r.plan.Routes}); err == nil {
			invite, _, err = b.room.Invite(ctx, node.InviteOptions{})
		}
		if errors.Is(err, node.ErrInviteSpent) {
			err = fmt.Errorf("%w\nEach of the %d bots uses the invite once", err, r.plan.Bots)
		}
		if err != nil {
			return fmt.Errorf("%s could not join: %w", b.name, err)
		}
		if err := b.enter(ctx); err != nil {
			return err
		}
	}
	r.gathered = true
	return nil
}

// meet waits until every bot is linked to every other, and has seen where it stands.
func (r *run) meet(ctx context.Context) error {
	r.obs.Stage("Waiting for the bots to meet")
	for _, b := range r.bots {
		b.following.Go(func() { r.fail(b.follow()) })
		if r.plan.Rate > 0 {
			if err := b.sendMove(ctx, 0); err != nil {
				return err
			}
		}
	}
	met := r.awaitAll(ctx, botsTimeout, func(b *bot) bool {
		peers := b.room.Status().Peers
		b.mu.Lock()
		defer b.mu.Unlock()
		return len(peers)-len(r.others(peers)) == len(r.bots)-1 && (r.plan.Rate == 0 || len(b.greeted) == len(r.bots)-1)
	})
	if !met {
		return node.ErrUnreachable.Errorf("the %d bots had not all reached each other after %v; try fewer", len(r.bots), botsTimeout)
	}
	return nil
}

// tidy erases the bots' keys, and waits until a member that will outlast them has the erasures.
func (r *run) tidy(ctx context.Context) {
	members, built := 0, uint64(0)
	for _, b := range r.bots {
		built += b.built
		if b.room != nil {
			members++
		}
	}
	switch {
	case members == 1:
		defer r.obs.Note("The room keeps bot 1 as a member.")
	case members > 1:
		defer r.obs.Note(fmt.Sprintf("The room keeps bot 1 to bot %d as members.", members))
	}
	if !r.gathered {
		return
	}
	r.obs.Stage("Erasing what the bots built")
	ctx, cancel := context.WithTimeout(ctx, botsTimeout)
	defer cancel()
	err := r.each(func(b *bot) error { return b.erase(ctx) })
	if built == 0 {
		return
	}
	confirmed := r.awaitAll(ctx, settleTimeout, func(b *bot) bool { return len(r.others(b.room.Stats().Agreeing)) > 0 })
	if err == nil && confirmed {
		r.obs.Note("The bots have erased what they built, and the room has confirmed it.")
		return
	}
	why := "no other member confirmed the erasures"
	if err != nil {
		why, _, _ = strings.Cut(err.Error(), "\n") // the first bot's
	}
	r.obs.Note(fmt.Sprintf("Some of what the bots built may be left (%s). `worldnode list %s` shows it, and `worldnode member undo` takes it back.",
		why, r.plan.BuildPrefix))
}

// others returns those of members that are not bots.
func (r *run) others(members []string) []string {
	return slices.DeleteFunc(slices.Clone(members), func(id string) bool { return r.byID[id] != nil })
}

// each calls do for all the bots at once.
func (r *run) each(do func(*bot) error) error {
	errs := make([]error, len(r.bots))
	var doing sync.WaitGroup
	for i, b := range r.bots {
		doing.Go(func() { errs[i] = do(b) })
	}
	doing.Wait()
	return errors.Join(errs...)
}

// awaitAll reports whether holds became true of each bot in time.
func (r *run) awaitAll(ctx context.Context, timeout time.Duration, holds func(*bot) bool) bool {
	waiting := slices.Clone(r.bots)
	return await(ctx, timeout, func() bool {
		waiting = slices.DeleteFunc(waiting, holds)
		return len(waiting) == 0
	})
}

func await(ctx context.Context, timeout time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(timeout); !holds(); {
		if time.Now().After(deadline) || pause.For(ctx, pollInterval) != nil {
			return false
		}
	}
	return true
}
