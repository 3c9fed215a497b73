package engine_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/engine/presence"
	"github.com/worldnode/worldnode/node/engine/subscription"
	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
)

var (
	ana   = roles.NewIdentity([32]byte{1})
	epoch = time.Date(2040, 1, 1, 0, 0, 0, 0, time.UTC)
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// room is an engine whose steps a test makes by hand.
type room struct {
	*engine.Engine
	uptime time.Duration
	tick   time.Duration // passes at each reading of the uptime
	views  uint64
}

func newLog() *state.Log {
	first := must(ana.SignEntry(roles.ID{}, nil, 0, roles.Change{Kind: roles.Create, Text: "Room", Table: routes.Default().Encode()}, nil))
	return must(state.MemoryStore(state.Retention{}).CreateLog(ana, must(roles.NewLog(first))))
}

func newRoom(record engine.Record) *room {
	r, none := new(room), func() error { return nil }
	r.Engine = engine.New(engine.Config{
		Self: ana.Member(), Log: newLog(), Record: record, Run: 1, Willing: true, Networked: true,
		Now: func() time.Time { return epoch.Add(r.uptime) }, Uptime: func() time.Duration { r.uptime += r.tick; return r.uptime },
		Writable: none, Displaced: none, Logger: slog.New(slog.DiscardHandler),
	})
	r.Flush()
	return r
}

// sync writes one group, and reports whether there was one.
func (r *room) sync() bool {
	group := r.Commits.Begin()
	if group != nil {
		group.Write(epoch.Add(r.uptime), r.Signed)
		r.Stored(group)
	}
	return group != nil
}

func (r *room) enter() *view.View {
	r.views++
	id, ctx := r.views, context.Background()
	events := subscription.New(ctx, func(use func(*subscription.Room, *keyspace.Reading)) { r.Read(id, use) }, subscription.OwnLimits)
	r.Load(ctx, "cave", func(_ string, err error) { must(0, err) })
	return r.Enter(ctx, engine.Entrant{ID: id, Game: true, Principal: ana.Member(), Events: events}, "cave", func(error) {})
}

func (r *room) has(key string) bool {
	_, found, err := r.Keys.Get("cave", key)
	return must(found, err)
}

func set(v *view.View, key string, n byte) error {
	_, err := v.Set(keyspace.Write{Key: key, Value: []byte{n}}, func(error) {})
	return err
}

func TestAWriteIsGossipedBeforeItsSyncAndReadableOnlyAfter(t *testing.T) {
	r := newRoom(engine.Record{})
	v := r.enter()
	r.Flush()
	r.Published()
	must(0, errors.Join(set(v, "state:a", 1), set(v, "state:b", 2)))
	if out := r.Flush(); !out.Write || out.Gossip != nil {
		t.Fatalf("queued writes gave %+v", out)
	}
	group := r.Commits.Begin()
	group.Write(epoch, r.Signed)
	if out := r.Flush(); out.Gossip == nil || len(out.Gossip.Commits.Raw) != 1 || r.has("state:a") || v.Idle() {
		t.Fatalf("before the sync has been reported, the gossip is %+v, and the key is readable: %t", out.Gossip, r.has("state:a"))
	}
	r.Published()
	r.Stored(group)
	if out := r.Flush(); out.Gossip != nil || out.Write || !r.has("state:a") || !r.has("state:b") || !v.Idle() {
		t.Errorf("after the sync, the effects are %+v", out)
	}
}

func TestRealtimeWritesMadeWhileAFrameIsBeingSentShareTheNext(t *testing.T) {
	r := newRoom(engine.Record{})
	v := r.enter()
	for r.Published(); r.Flush().Gossip != nil; {
		r.Published()
	}
	must(0, set(v, "player:pos:a", 0))
	if out := r.Flush(); out.Gossip == nil || len(out.Gossip.Posts) != 1 {
		t.Fatalf("the first write gave %+v", out.Gossip)
	}
	for n := range byte(9) {
		must(0, set(v, "player:pos:a", 1+n))
		if r.Flush().Gossip != nil {
			t.Fatal("a second batch came before the first was published")
		}
	}
	r.Published()
	if entries := must(fanout.Decode(r.Flush().Gossip.Posts[0].Packet)).Frames[0].Record.Entries; len(entries) != 1 || entries[0].Value[0] != 9 {
		t.Errorf("the next frame has %+v", entries)
	}
}

func TestAFullQueueHoldsBackOnlyTheViewThatFilledIt(t *testing.T) {
	r := newRoom(engine.Record{})
	greedy, other := r.enter(), r.enter()
	queued := 0
	for ; set(greedy, fmt.Sprint("state:", queued), 1) == nil; queued++ {
		if queued > commitq.Budget/commitq.Cost(0) {
			t.Fatal("the queue has no bound")
		}
	}
	if err := set(greedy, "state:more", 1); !errors.Is(err, keyspace.ErrBusy) {
		t.Errorf("a write past the budget gave %v", err)
	}
	if err := errors.Join(set(greedy, "player:pos:a", 1), set(other, "state:other", 1)); err != nil {
		t.Errorf("a realtime write and another view's gave %v", err)
	}
	for r.sync() {
	}
	if err := set(greedy, "state:more", 1); err != nil || !r.has(fmt.Sprint("state:", queued-1)) || r.has(fmt.Sprint("state:", queued)) || r.Keys.Refusals.List() != nil {
		t.Errorf("once the queue is empty, a write gives %v, and the refusals are %v", err, r.Keys.Refusals.List())
	}
}

func TestAWriteIsGatedAgainIfTheTableChangesAheadOfIt(t *testing.T) {
	r := newRoom(engine.Record{})
	v := r.enter()
	strict := must(routes.Parse([]byte(`unrouted = "reject"
[[route]]
prefix = "other:"
channel = "durable"
role = "peer"
map_scope = ""
author = []`)))
	r.Commits.Add(&commitq.Job{Apply: func(u *state.Update) error {
		must(u.Change(roles.Change{Kind: roles.SetRoutes, Table: strict.Encode()}))
		return nil
	}})
	var result error
	must(v.Set(keyspace.Write{Key: "state:a", Value: []byte{1}}, func(err error) { result = err }))
	r.sync()
	if snap := r.Commits.Snapshot(); !errors.Is(result, roles.Forbidden) || snap.Commits().Count != 0 {
		t.Errorf("the write gave %v, and the log has %d commits", result, snap.Commits().Count)
	}
}

func TestAViewEntersOnceItsMapHasArrived(t *testing.T) {
	r := newRoom(engine.Record{Joining: true})
	var loaded []string
	for _, mapID := range []string{"cave", "hill"} {
		r.Load(context.Background(), mapID, func(mapID string, err error) { loaded = append(loaded, must(mapID, err)) })
	}
	for _, c := range []struct {
		pending []string
		loaded  int
	}{{[]string{"", "hill"}, 0}, {[]string{"hill"}, 1}, {nil, 1}} {
		progress := reconcile.Progress{Total: 7, Pending: map[string]bool{}}
		for _, scope := range c.pending {
			progress.Pending[scope] = true
		}
		r.Pulling(progress, func(error) {})
		r.Flush()
		if len(loaded) != c.loaded || r.Presence.FirstSync.Done() || r.Presence.FirstSync.Expected() != 7 {
			t.Fatalf("with %q to come, %q have loaded, and the first sync is %+v", c.pending, loaded, r.Presence.FirstSync)
		}
	}
	r.sync()
	if out := r.Flush(); len(loaded) != 2 || !r.Presence.FirstSync.Done() || !out.State.Able {
		t.Errorf("once the end is on disk, %q have loaded, and the node declares %+v", loaded, out.State)
	}
}

// Another member may have taken the map because this one was behind. The answer to a later ping follows the news of that.
func TestANodeThatCatchesUpDuringAnElectionAsksAgainBeforeItStands(t *testing.T) {
	r := newRoom(engine.Record{})
	r.Announce(roles.Member{2}, nil, false)
	r.Leadership.SetCatchingUp(false, true)
	r.Flush()
	r.enter()
	whileBehind := r.Flush().Calls
	r.Leadership.SetCatchingUp(false, false)
	caughtUp := r.Flush().Calls
	standsAfter := func(pings []engine.Call) bool {
		for _, ping := range pings {
			ping.Done(rpc.Response{}, nil)
		}
		r.Flush()
		return r.Leadership.Serves("cave")
	}
	if standsAfter(whileBehind) {
		t.Fatal("it stood before the other member had heard that it has caught up")
	}
	if !standsAfter(caughtUp) {
		t.Error("it did not stand once the other member had answered")
	}
}

func TestAWaitForTheFirstSyncEndsWithItsCause(t *testing.T) {
	for _, c := range []struct {
		name string
		end  func(r *room, cancel func())
		want error
	}{
		{"nobody sends", func(r *room, _ func()) { r.uptime = r.Flush().WakeAt }, roles.NotReady},
		{"the caller gives up", func(_ *room, cancel func()) { cancel() }, context.Canceled},
		{"the room closes", func(r *room, _ func()) { r.Close() }, presence.ErrLeft},
		{"a member refuses", func(r *room, _ func()) { r.Refused(roles.Member{2}, roles.ErrBanned, nil, func(error) {}) }, roles.Banned},
	} {
		r := newRoom(engine.Record{Joining: true})
		ctx, cancel := context.WithCancel(context.Background())
		var got []error
		r.Load(ctx, "", func(_ string, err error) { got = append(got, err) })
		c.end(r, cancel)
		if out := r.Flush(); len(got) != 1 || !errors.Is(got[0], c.want) || out.WakeAt != 0 {
			t.Errorf("when %s, the wait gives %v, and the next timeout is at %v", c.name, got, out.WakeAt)
		}
		cancel()
	}
}

// A first sync that is interrupted may never bring the value that such a commit overwrote.
func TestUndoLeavesGossipThatCameDuringTheFirstSync(t *testing.T) {
	r, elsewhere := newRoom(engine.Record{Joining: true}), newLog()
	for _, key := range []string{"state:during", "state:after"} {
		out := must(elsewhere.Update(epoch, func(u *state.Update) {
			must(0, u.Write(state.Call{Writes: []state.Write{{Key: key, Value: []byte{1}}}}))
		}))
		r.StoreGossip(ana.Member(), must(state.VerifyCommits(out.Written)), causal.Span{}, func(err error) { must(0, err) })
		r.Pulling(reconcile.Progress{}, func(error) {})
		for r.sync() {
		}
	}
	var plan []state.Reversal
	r.Commits.Add(&commitq.Job{Apply: func(u *state.Update) error {
		plan = slices.Collect(u.PlanUndo(ana.Member(), epoch.Add(-time.Hour)).All())
		return nil
	}})
	r.sync()
	if len(plan) != 1 || plan[0].Key != "state:after" || !r.has("state:during") {
		t.Errorf("undo would take back %v", plan)
	}
}

func TestAWriteDoesNotWaitForAllOfASlowIntake(t *testing.T) {
	const count = 50
	r, elsewhere := newRoom(engine.Record{}), newLog()
	v := r.enter()
	var raws [][]byte
	for i := range count {
		raws = append(raws, must(elsewhere.Update(epoch, func(u *state.Update) {
			must(0, u.Write(state.Call{Writes: []state.Write{{Key: fmt.Sprint("state:", i), Value: []byte{1}}}}))
		})).Written...)
	}
	var ends []error
	r.Store(nil, must(state.VerifyCommits(raws)), func(err error) { ends = append(ends, err) })
	must(0, set(v, "state:own", 1))

	r.tick = time.Millisecond
	r.sync()
	if !r.has("state:own") || !r.has("state:0") || r.has("state:10") || len(ends) > 0 {
		t.Fatalf("the first group has stored %d commits, and the intake has ended with %v", r.Commits.Snapshot().Commits().Count, ends)
	}
	for r.sync() {
	}
	if got := r.Commits.Snapshot().Commits().Count; got != count+1 || len(ends) != 1 || ends[0] != nil {
		t.Errorf("%d commits are stored, and the intake has ended with %v", got, ends)
	}
}

func TestBulkWorkGivesWayToWritesAndToAStoreThatHasFallenBehind(t *testing.T) {
	r := newRoom(engine.Record{})
	v := r.enter()
	// waited returns how long a slice is held back, by the times at which the engine asks to be woken.
	waited := func() time.Duration {
		began, done := r.uptime, false
		r.Commits.Bulk.Add(&commitq.Job{Done: func(error) { done = true }})
		for out := r.Flush(); !out.Write; out = r.Flush() {
			r.uptime = out.WakeAt
		}
		if r.sync(); !done {
			t.Fatal("the slice is not done")
		}
		return r.uptime - began
	}
	backlog := state.Flushing
	r.Commits.Bulk.Backlog = func() state.Backlog { return backlog }
	if got := waited(); got != 0 {
		t.Errorf("alone, a slice waits %v", got)
	}

	r.Commits.Add(&commitq.Job{Apply: func(u *state.Update) error {
		for !u.Overtime() {
			r.uptime += time.Millisecond
		}
		return nil
	}})
	must(0, set(v, "state:own", 1))
	r.sync()
	backlog = state.CaughtUp
	if got := waited(); got != 4*time.Millisecond {
		t.Errorf("after a write has had to wait, a slice waits %v", got)
	}

	r.Commits.Bulk.Add(&commitq.Job{Apply: func(u *state.Update) error {
		began := r.uptime
		for !u.Overtime() {
			r.uptime += time.Millisecond
		}
		if ran := r.uptime - began; ran != 2*time.Millisecond {
			t.Errorf("beside writes, a slice runs for %v", ran)
		}
		r.uptime = began + 15*time.Millisecond
		return nil
	}})
	r.uptime += 4 * time.Millisecond
	r.Flush()
	r.sync()
	if got := waited(); got != 15*time.Millisecond {
		t.Errorf("after a slice that took 15 ms, the next waits %v", got)
	}

	sliced := false
	r.Commits.Bulk.Add(&commitq.Job{Done: func(error) { sliced = true }})
	r.uptime += 4 * time.Millisecond
	r.Commits.Add(&commitq.Job{})
	r.Flush()
	if r.sync(); sliced {
		t.Error("a slice has shared the sync of a write that was waiting")
	}
	r.Flush()
	if r.sync(); !sliced {
		t.Error("the slice has not followed that write")
	}

	flushedAt := r.uptime + 50*time.Millisecond
	r.Commits.Bulk.Backlog = func() state.Backlog {
		if r.uptime < flushedAt {
			return state.Flushing
		}
		return state.CaughtUp
	}
	if got := waited(); got < 50*time.Millisecond || got > 50*time.Millisecond+state.PausePoll {
		t.Errorf("beside writes and a flush of 50 ms, a slice waits %v", got)
	}

	r.Commits.Bulk.Backlog = func() state.Backlog { return state.Congested }
	if got := waited(); got < state.MaxPause || got > state.MaxPause+state.PausePoll {
		t.Errorf("beside a store that never catches up, a slice waits %v", got)
	}

	var ends []error
	r.Commits.Bulk.Add(&commitq.Job{Done: func(err error) { ends = append(ends, err) }})
	r.Commits.Close(context.Canceled)
	if r.sync(); len(ends) != 1 || ends[0] != nil {
		t.Errorf("a slice that was held at the close has ended with %v", ends)
	}
}

// A receiver takes every writer for the simulator. To it the first write needs a peer, and the second a mod.
func TestWritesShareACommitOnlyIfAReceiverPassesThemByOneRule(t *testing.T) {
	r := newRoom(engine.Record{})
	table := must(routes.Parse([]byte(`[[route]]
prefix = "bots:"
channel = "durable"
role = "mod"
authority = true
map_scope = ""
author = ["bots:"]`)))
	r.Commits.Add(&commitq.Job{Apply: func(u *state.Update) error {
		must(u.Change(roles.Change{Kind: roles.SetRoutes, Table: table.Encode()}))
		return nil
	}})
	r.sync()
	for _, owner := range []roles.Member{ana.Member(), roles.NewIdentity([32]byte{2}).Member()} {
		must(r.Own.Set(keyspace.Write{Key: "bots:" + owner.String() + ":a", Value: []byte{1}}, func(err error) { must(0, err) }))
	}
	r.sync()
	if commits := r.Commits.Snapshot().Commits().Count; commits != 2 {
		t.Errorf("the two writes are in %d commits", commits)
	}
}

// Every read, heartbeat and collision query makes such a step, and a host follows hundreds of maps.
func BenchmarkAStepThatChangesNothing(b *testing.B) {
	r := newRoom(engine.Record{})
	for i := range 512 {
		r.Maps.Hold(fmt.Sprint("map", i))
	}
	r.Published()
	r.Flush()
	r.Published()
	for b.Loop() {
		r.Flush()
	}
}
