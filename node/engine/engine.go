// Package engine is all that one room decides on one node, as a state machine with no
// I/O and no goroutine. Inputs go in as method calls, and [Effects] come out:
//
//	e.Announce(peer, …)   // any input, on the engine or on one of its parts
//	out := e.Flush()      // what must now be sent, written, fetched or timed
//
// Whoever drives it holds one lock around each such step, and reports the end of each effect as
// another input. A node drives it with sockets, Badger and timers, and the simulator with fakes.
//
// Views are told of a change in the same step that makes it readable. So a reading
// taken in any step is followed by exactly the changes that it lacks.
//
// No input blocks. One that must wait takes a callback, which runs in a later
// step, and which must neither block nor make another input itself.
package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/worldnode/worldnode/node/engine/authority"
	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/node/engine/decision"
	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/engine/messaging"
	"github.com/worldnode/worldnode/node/engine/presence"
	"github.com/worldnode/worldnode/node/engine/subscription"
	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/node/engine/wait"
	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/replicate/quorum"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/cells"
)

// TickInterval is how often Tick is to be called.
const TickInterval = 500 * time.Millisecond

const stepDownTimeout = time.Second

// Config is what an Engine is made from. None of its functions may block.
type Config struct {
	Self   roles.Member
	Log    *state.Log // which only the engine's commit queue may use from now on
	Record Record     // as it is stored
	Run    uint64     // not 0, and different at each start

	// Dedicated marks a host, Willing a node that may be elected, and Networked one that can reach
	// members at all. Starting is set if it knows of members to call.
	Dedicated, Willing, Networked, Starting bool
	// Kept is the kept realtime keys that a host had when it last ran.
	Kept []state.KeptKey
	// MaxVoters lowers quorum.MaxVoters, so that a small room can be simulated in place of a large one.
	MaxVoters int

	Now    func() time.Time     // the wall clock, which dates writes and may be wrong
	Uptime func() time.Duration // a monotonic clock, for timeouts

	Writable    func() error         // the error that a write would meet for lack of space
	Backlog     func() state.Backlog // nil if the store never falls behind
	Displaced   func() error         // an error while this identity is playing on another computer
	NextRequest func() uint64        // numbers the requests that games are given
	Terrain     subscription.Terrain
	Logger      *slog.Logger
}

// Engine is one room on one node. It connects its parts, each of which owns its state and takes its own inputs.
type Engine struct {
	Presence   *presence.Presence    // the members, who is online, and the first sync
	Views      *view.Set             // the games and tools that are in the room
	Keys       *keyspace.Keyspace    // routing, gating and merging the two stores below
	Realtime   *state.Realtime       // the realtime keys
	Commits    *commitq.Queue        // the durable keys, behind group commit
	Leadership *authority.Leadership // elections and claims
	Decisions  *decision.Decisions   // the majority, and conditional batches
	Messages   *messaging.Messenger  // messages, requests and replies
	Maps       *Maps                 // the maps that this node follows
	Arrivals   *Arrivals             // waiting for what other members bring
	Clock      *Clock                // the room's time
	Chores     *Chores               // checkpoints, and the log's other long work

	// Verifier checks the commits that come by gossip or for a decision. It needs no lock.
	Verifier state.Verifier

	// Own makes the node's own writes, which belong to no view.
	Own *keyspace.Session

	cfg     Config
	place   *subscription.Room
	waits   *wait.List
	out     *effects
	outbox  *outbox
	catchUp *catchUp
	record  *recordKeeper
	expirer *expirer
	upkeep  upkeep
	gaps    gapKeeper
	pacer   pacer
	kept    keptStanding

	preferences preferences
	directory   fanout.Directory
}

// New returns the engine of a stored room. A Flush must follow, as after any input.
func New(cfg Config) *Engine {
	members, tracker := cfg.Log.Members(), causal.NewTracker(cfg.Self, cfg.Run)
	e := &Engine{
		Presence: presence.New(cfg.Self, members, cfg.Now, cfg.Displaced), Views: new(view.Set),
		Realtime: state.NewRealtime(cfg.Self, members), Commits: commitq.New(cfg.Log, cfg.Uptime),
		cfg: cfg, waits: wait.NewList(cfg.Uptime), out: new(effects), upkeep: newUpkeep(),
	}
	e.Presence.Banned = cfg.Record.Banned
	if cfg.Record.Gaps != nil {
		e.Presence.Gaps = *cfg.Record.Gaps
	}
	if cfg.Record.Joining {
		e.Presence.FirstSync = presence.Admitted()
	}
	e.place = &subscription.Room{ID: members.Room.String(), Routes: func() *routes.Table { return e.Presence.Members().Table }, Terrain: cfg.Terrain}
	e.outbox = &outbox{realtime: e.Realtime, run: cfg.Run, alone: e.Presence.Alone, decided: func(raw []byte) bool { return e.Decisions.Proposed(raw) }}
	e.Commits.Review = cells.NoteLosses
	e.record = &recordKeeper{commits: e.Commits}
	e.gaps = gapKeeper{gaps: &e.Presence.Gaps, commits: e.Commits, record: e.record, outbox: e.outbox, cfg: &e.cfg}
	e.Keys = keyspace.New(keyspace.Config{
		Self: cfg.Self, Run: cfg.Run, Members: e.Presence.Members, Realtime: e.Realtime, Durable: e.Commits, Room: keyspaceRoom{e},
		Writable: cfg.Writable, Now: cfg.Now, RoomTime: func() int64 { return e.Clock.Now() }, Log: cfg.Logger,
	})
	e.Own = e.Keys.NewSession(0, &principal{engine: e, member: cfg.Self}, "")
	e.Leadership = authority.New(authority.Config{
		Room: authorityRoom{e, e.out}, Presence: e.Presence, Views: e.Views, Commits: tracker,
		Dedicated: cfg.Dedicated, Starting: cfg.Starting, Willing: cfg.Willing,
	})
	e.Messages = messaging.New(messaging.Config{
		Presence: e.Presence, Views: e.Views, Leadership: e.Leadership, Commits: tracker, Waits: e.waits,
		Uptime: cfg.Uptime, Call: e.out.Call, Gossip: e.outbox.addMessage, Hurry: e.outbox.hurry, Follows: e.Realtime.Follows, NextRequest: cfg.NextRequest,
	})
	e.Arrivals = &Arrivals{presence: e.Presence, realtime: e.Realtime, commits: e.Commits, waits: e.waits, networked: cfg.Networked, writable: cfg.Writable}
	e.catchUp = &catchUp{
		Tracker: tracker, presence: e.Presence, commits: e.Commits, arrivals: e.Arrivals, out: e.out,
		elections: e.Leadership.Elections, owesReplies: e.Messages.OwesAsSimulator,
	}
	e.Maps = &Maps{realtime: e.Realtime, leadership: e.Leadership, dedicated: cfg.Dedicated, changed: e.mapsChanged, open: map[string]*mapUse{}}
	e.Clock = newClock(e.Presence, e.Leadership, e.out, cfg.Now)
	e.Decisions = decision.New(decision.Config{
		Run: cfg.Run, Seats: cmp.Or(cfg.MaxVoters, quorum.MaxVoters), Presence: e.Presence, Leadership: e.Leadership, Commits: e.Commits, Call: e.out.Call, Pull: e.catchUp.pull,
		Verifier: &e.Verifier, Whole: e.Arrivals.Room, RoomTime: e.Clock.Now, Uptime: cfg.Uptime, Log: cfg.Logger,
	})
	e.expirer = &expirer{Expiry: cfg.Log.Attach(cfg.Run, e.Clock.Now), commits: e.Commits, now: e.Clock.Now}
	e.Chores = &Chores{left: cfg.Log.Chores(), commits: e.Commits, waits: e.waits, presence: e.Presence, now: cfg.Now, log: cfg.Logger, unshared: cfg.Now()}
	e.Commits.Bulk.Backlog = cfg.Backlog
	e.Leadership.Stand()
	if cfg.Kept != nil {
		e.cfg.Kept = nil // for the collector
		e.restoreKept(cfg.Kept)
	}
	return e
}

// ID returns the room's id, as text. It needs no lock.
func (e *Engine) ID() string { return e.place.ID }

// Flush ends a step. It lets each part act on what the inputs have changed, and returns the effects.
func (e *Engine) Flush() Effects {
	for again := true; again; again = e.waits.Run() { // a wait that ends may itself change something
		e.showGuests()
		e.Keys.ShowRealtime()
		for news := true; news; news = e.Decisions.Step() {
			e.Leadership.Step()
		}
		e.Messages.Retry()
		e.catchUp.step()
	}
	e.Chores.step()
	bulkAt := e.Commits.Bulk.Release()
	untilExpiry := e.expirer.step()
	out := Effects(*e.out)
	*e.out = effects{}
	out.Hurry = e.Decisions.Waiting()
	if out.State != nil || e.Presence.Closed { // a claim that is let go names this node's commits
		e.outbox.hurry()
	}
	out.Gossip, out.Write = e.outbox.next(e.cfg.Uptime()), e.Commits.Due()
	out.WakeAt = wait.Earliest(wait.Earliest(e.waits.Deadline(), bulkAt), wait.Earliest(e.outbox.deadline(), e.Decisions.Deadline()))
	out.WakeAt = wait.Earliest(out.WakeAt, e.pacer.step(e.cfg.Uptime()))
	if untilExpiry > 0 && untilExpiry <= 2*TickInterval { // a tick comes before a later one
		out.WakeAt = wait.Earliest(out.WakeAt, (e.cfg.Uptime() + untilExpiry + time.Millisecond).Truncate(time.Millisecond))
	}
	return out
}

// Tick counts a TickInterval.
func (e *Engine) Tick() {
	e.Realtime.Tick(e.cfg.Now())
	e.Keys.ShowRealtime()
	e.Maps.tick()
	e.preferences.hurried = false
	for v := range e.Views.All() {
		v.Tick()
	}
	e.Clock.tick()
	e.Leadership.Tick(e.cfg.Now())
	e.Decisions.Tick()
	e.expirer.tick()
	e.Chores.tick()
	e.Messages.ExpireRequests()
	e.gaps.review()
	e.keepUp()
}

// StepDown comes before Close. It calls done once the other voters no longer count on this node, or have had a moment to see to that.
func (e *Engine) StepDown(done func(error)) {
	e.Leadership.Leave()
	e.Leadership.Step()
	e.Decisions.Step()
	e.waits.Until(context.Background(), stepDownTimeout, func() bool { return !e.Decisions.Missed() }, done)
}

// Close begins to close the room: it ends every wait, and refuses views' calls from now on.
// The driver then lets the commit queue drain, so that the last writes come ahead of what Resign lets go of.
func (e *Engine) Close() {
	e.Presence.Closed = true
	e.waits.Close(presence.ErrLeft)
	e.Decisions.Close()
}

// Resign takes every view out of the room, and gives up this node's claims and its leadership.
func (e *Engine) Resign() {
	e.Messages.Close()
	for v := range e.Views.All() {
		e.expel(v)
	}
	e.Leadership.Resign()
}

// Decide has the room's authority decide a view's batch, which has passed its Check. Unless it returns an error, it calls done as keyspace.Session.Batch does.
func (e *Engine) Decide(v *view.View, b keyspace.Batch, done func(sum int64, err error)) error {
	call, conditions, err := v.Prepare(b)
	if err != nil {
		return err
	}
	return e.Decisions.Submit(v.ID, v.Signer(), call, conditions, func(sum int64, err error) {
		if err != nil && !errors.Is(err, roles.Conflict) && !errors.Is(err, roles.OutOfRange) { // those two are answers, and no mistake
			e.Keys.Refuse(v.Member, call.Map, call.Writes[0].Key, err)
		}
		done(sum, err)
	})
}
