package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/node/engine/presence"
	"github.com/worldnode/worldnode/node/engine/wait"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

const (
	// realtimeTimeout bounds the wait for other members' realtime keys. Any that are later arrive as changes.
	realtimeTimeout = 2 * time.Second
	// A first sync is given up on after a round of syncRound in which no commit came and nobody
	// is online, or else after maxIdleRounds of them: a member may be on a slow line, in the middle of a large commit.
	syncRound     = 8 * time.Second
	maxIdleRounds = 8
)

// Arrivals waits for what other members bring. Each of its methods calls done once, as wait.List.Until does.
type Arrivals struct {
	presence  *presence.Presence
	realtime  *state.Realtime
	commits   *commitq.Queue
	waits     *wait.List
	networked bool
	writable  func() error
}

// Room waits until the first sync is over.
func (a *Arrivals) Room(ctx context.Context, done func(error)) {
	a.sync(ctx, a.presence.FirstSync.Done, 0, done)
}

// Durable waits until the first sync has brought all of a scope.
func (a *Arrivals) Durable(ctx context.Context, scope string, done func(error)) {
	first := &a.presence.FirstSync
	a.sync(ctx, func() bool { return first.Done() || first.Has(scope) && !a.doubtful() }, 0, done)
}

func (a *Arrivals) doubtful() bool {
	snap := a.commits.Snapshot()
	defer snap.Release()
	return snap.Doubtful()
}

// Scope waits until a scope can be shown whole, on both channels.
func (a *Arrivals) Scope(ctx context.Context, scope string, done func(error)) {
	a.Durable(ctx, scope, func(err error) {
		if err != nil {
			done(err)
			return
		}
		a.waits.Until(ctx, realtimeTimeout, func() bool { return a.realtime.Loaded(scope) }, done)
	})
}

// Realtime waits for every member's realtime keys, in each scope that this node follows.
func (a *Arrivals) Realtime(ctx context.Context, done func(error)) {
	lacking := func(m roles.Member) bool { return !a.realtime.LoadedFrom(m) }
	a.waits.Until(ctx, realtimeTimeout, func() bool { return !slices.ContainsFunc(a.presence.Peers(), lacking) }, done)
}

func (a *Arrivals) realtimeOf(ctx context.Context, m roles.Member, done func(error)) {
	a.waits.Until(ctx, realtimeTimeout, func() bool { return a.realtime.LoadedFrom(m) }, done)
}

// Members waits until each of some members has been online, or for timeout. It takes over the set.
func (a *Arrivals) Members(ctx context.Context, expected map[roles.Member]bool, timeout time.Duration, done func(error)) {
	a.waits.Until(ctx, timeout, func() bool {
		maps.DeleteFunc(expected, func(m roles.Member, _ bool) bool { return a.presence.Playing(m) })
		return len(expected) == 0
	}, done)
}

// sync waits for the first sync to bring something, round after round for as long as it is getting anywhere.
func (a *Arrivals) sync(ctx context.Context, arrived func() bool, idleRounds int, done func(error)) {
	if arrived() {
		done(nil)
		return
	}
	// One member that seems to run a newer build does not end the wait, since another may yet link.
	refused := func() bool {
		err := a.presence.ShutOut()
		return err != nil && !errors.Is(err, roles.Protocol)
	}
	before := a.held()
	a.waits.Until(ctx, syncRound, func() bool { return arrived() || refused() || !a.networked }, func(err error) {
		if err != nil || arrived() {
			done(err)
			return
		}
		idle := a.held() == before
		switch shutOut, full := a.presence.ShutOut(), a.writable(); {
		case shutOut != nil && (idle || refused()):
			done(shutOut)
		case full != nil:
			done(full)
		case !idle:
			a.sync(ctx, arrived, 0, done)
		case a.incomplete() != nil:
			done(a.incomplete())
		case a.presence.Alone() || idleRounds+1 >= maxIdleRounds:
			done(roles.NotReady.Errorf("the room has not finished arriving, and no member that has all of it is sending; try again when one is online"))
		default:
			a.sync(ctx, arrived, idleRounds+1, done)
		}
	})
}

// incomplete returns the lack of space, here or at a member, that is the likely reason why the first sync has stopped.
func (a *Arrivals) incomplete() error {
	return cmp.Or(a.presence.Gaps.NoSpace(a.presence.Members()), a.presence.SourceLacks())
}

func (a *Arrivals) held() int64 {
	snap := a.commits.Snapshot()
	defer snap.Release()
	return snap.Size()
}
