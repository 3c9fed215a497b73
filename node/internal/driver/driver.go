// Package driver runs one room's engine against the real world. It has the
// room's lock and its goroutines, and decides nothing: it makes inputs, and carries out effects.
//
//	views and links ──Do──▶ engine ──effects──▶ mesh          election state, RPCs
//	                          ▲                 publisher     gossip
//	                          │                 writer        groups of commits, and ticks
//	                          └────────Do────── workers       pulls, and gossiped commits to verify
package driver

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/node/engine/presence"
	"github.com/worldnode/worldnode/node/internal/inbox"
	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/state"
)

const (
	// settleTimeout is how long a closing room waits for its last writes, on each channel, to reach someone.
	settleTimeout = 2 * time.Second
	// pullTimeout bounds a pull that the engine has asked for. What it brought is kept, so the next goes on from there.
	pullTimeout = time.Minute
)

// Observer is whatever else a room does at each step, under its lock. It must not block, make a step itself, or keep the Effects.
type Observer interface {
	Stepped(*engine.Engine, *engine.Effects)
	Ticked(*engine.Engine)
}

// Driver is one running room. It is safe for concurrent use.
type Driver struct {
	// Mesh is nil in Home, and offline. It is set by Connect, before the driver is shared.
	Mesh *replicate.Mesh
	// Ctx ends when the room closes.
	Ctx context.Context

	observer Observer
	now      func() time.Time
	began    time.Time
	log      *slog.Logger

	cancel  context.CancelFunc
	workers sync.WaitGroup      // see SpawnLocked
	updates *semaphore.Weighted // the bytes of the jobs whose callers wait for them
	inboxes inbox.Inboxes

	writes            chan struct{} // holds a token while a group is due
	gossip            chan *replicate.Outgoing
	writer, publisher loop

	mu      sync.Mutex // the room's lock, which is never held for anything slow
	engine  *engine.Engine
	timer   *time.Timer
	wakeAt  time.Duration
	hurry   bool
	effects engine.Effects // flushLocked's own, and here so that a step allocates none
}

// New makes a room's engine. It fills in the config's Uptime and Displaced.
func New(cfg engine.Config, observer Observer) *Driver {
	d := &Driver{
		observer: observer, now: cfg.Now, began: time.Now(), log: cfg.Logger,
		updates: semaphore.NewWeighted(commitq.Budget), writes: make(chan struct{}, 1), gossip: make(chan *replicate.Outgoing, 1),
	}
	d.Ctx, d.cancel = context.WithCancel(context.Background())
	cfg.Uptime = func() time.Duration { return time.Since(d.began) }
	cfg.Displaced = func() error {
		if d.Mesh == nil {
			return nil
		}
		return d.Mesh.Displaced()
	}
	d.engine = engine.New(cfg)
	return d
}

// Start starts the room's goroutines. Its links come about once the caller has started the Mesh.
func (d *Driver) Start() {
	d.Wake()
	d.writer.start(d.write)
	d.publisher.start(d.publish)
}

// Unlocked returns the engine, for those few of its methods that say that they need no lock.
func (d *Driver) Unlocked() *engine.Engine { return d.engine }

// Do makes one step: it calls input under the room's lock, and sets the effects under way.
func (d *Driver) Do(input func(*engine.Engine)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	input(d.engine)
	d.flushLocked()
}

// Wake makes a step with no input, in which the waits that are over end.
func (d *Driver) Wake() { d.Do(func(*engine.Engine) {}) }

// Query calls read under the room's lock. It must change nothing that could have an effect.
func Query[T any](d *Driver, read func(*engine.Engine) T) T {
	d.mu.Lock()
	defer d.mu.Unlock()
	return read(d.engine)
}

// Await is Do for an input that waits, by the same ctx. It returns what the input gives its callback.
func (d *Driver) Await(ctx context.Context, input func(e *engine.Engine, done func(error))) error {
	result := make(chan error, 1)
	d.Do(func(e *engine.Engine) { input(e, func(err error) { result <- err }) })
	if len(result) == 0 {
		select {
		case err := <-result:
			return err
		case <-ctx.Done():
			d.Wake() // which ends the wait, with its cause
		}
	}
	return <-result
}

func (d *Driver) flushLocked() {
	for again := true; again; {
		out := &d.effects
		*out = d.engine.Flush()
		again = d.sendLocked(out)
		for _, p := range out.Pulls {
			d.SpawnLocked(func() { d.pull(p) })
		}
		if out.Write && len(d.writes) == 0 {
			d.writes <- struct{}{}
		}
		d.setTimerLocked(out.WakeAt)
		d.observer.Stepped(d.engine, out)
	}
	d.effects = engine.Effects{}
}

// sendLocked hands the network its effects, and reports whether any ended at once, as another input.
func (d *Driver) sendLocked(out *engine.Effects) (ended bool) {
	if d.Mesh == nil { // then nobody is online, and nobody is called
		if out.Gossip != nil {
			d.engine.Published()
		}
		return false
	}
	if out.Hurry != d.hurry {
		d.hurry = out.Hurry
		d.Mesh.Hurry(d.hurry)
	}
	if out.State != nil {
		d.Mesh.Declare(out.State)
	}
	for _, call := range out.Calls {
		answered := func(response rpc.Response, err error) { d.Do(func(*engine.Engine) { call.Done(response, err) }) }
		if err := d.Mesh.Call(call.To, call.Request, call.Timeout, answered); err != nil {
			call.Done(rpc.Response{}, err)
			ended = true
		}
	}
	if out.Gossip != nil {
		d.gossip <- out.Gossip // which has room, since there is one batch at a time
	}
	return ended
}

func (d *Driver) setTimerLocked(wakeAt time.Duration) {
	if wakeAt == d.wakeAt {
		return
	}
	if d.timer != nil {
		d.timer.Stop()
	}
	d.wakeAt = wakeAt
	if wakeAt != 0 {
		d.timer = time.AfterFunc(wakeAt-time.Since(d.began), d.Wake)
	}
}

// SpawnLocked runs work in a goroutine that Close waits for, unless the room has closed. It is for use within a step.
func (d *Driver) SpawnLocked(work func()) {
	if !d.engine.Presence.Closed {
		d.workers.Go(work)
	}
}

func (d *Driver) pull(p engine.Pull) {
	ctx, cancel := context.WithTimeout(d.Ctx, pullTimeout)
	defer cancel()
	err := d.Mesh.SyncWith(ctx, p.From, p.OpenOnly)
	if err != nil {
		d.log.Debug("a member's commits could not be fetched", "peer", p.From.String(), "err", err)
	}
	d.Do(func(*engine.Engine) { p.Done(err) })
}

func (d *Driver) publish(quit <-chan struct{}) {
	for {
		select {
		case <-quit:
			return
		case out := <-d.gossip:
			d.Mesh.Publish(*out)
			d.Do((*engine.Engine).Published)
		}
	}
}

// Snapshot returns the durable state that views know. The caller releases it.
func (d *Driver) Snapshot() *state.Snapshot {
	return Query(d, func(e *engine.Engine) *state.Snapshot { return e.Commits.Snapshot() })
}

// Close returns once every goroutine of the room has. It calls endWork, once Ctx has ended, to stop those that are not the driver's.
func (d *Driver) Close(endWork func()) {
	_ = d.Await(context.Background(), (*engine.Engine).StepDown) // which only waits
	d.Do((*engine.Engine).Close)
	wroteLately := d.drain()
	d.Do((*engine.Engine).Resign)
	d.cancel()
	endWork()
	d.workers.Wait()

	wroteLately = d.drain() || wroteLately // a worker may have written since
	briefly := func(wait func(context.Context)) {
		ctx, cancel := context.WithTimeout(context.Background(), settleTimeout)
		defer cancel()
		wait(ctx)
	}
	if d.Mesh != nil {
		if wroteLately {
			briefly(d.Mesh.Settle)
		}
		briefly(d.Mesh.Farewell)
	}
	d.publisher.stop()
	if d.Mesh != nil {
		d.Mesh.Close()
	}
	d.Do(func(e *engine.Engine) { e.Commits.Close(presence.ErrLeft) })
	d.writer.stop()
}

// loop is a goroutine that runs until it is told to quit.
type loop struct {
	quit chan struct{}
	done sync.WaitGroup
}

func (l *loop) start(run func(quit <-chan struct{})) {
	l.quit = make(chan struct{})
	l.done.Go(func() { run(l.quit) })
}

func (l *loop) stop() {
	close(l.quit)
	l.done.Wait()
}
