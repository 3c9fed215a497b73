package driver

import (
	"context"
	"sync"
	"time"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/messaging"
	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/collision"
)

// This file turns what each of a room's peer protocols brings into inputs.

// Services is what a room offers its peers that is not the engine's.
type Services struct {
	Contacts replicate.ContactStore
	Blobs    *blob.Store
	Collide  func(context.Context, rpc.Queries) ([]collision.Answer, error)
}

// Connect gives the room its Mesh. It comes before Start.
func (d *Driver) Connect(net *replicate.Network, known []roles.Contact, s Services) (err error) {
	d.Mesh, err = net.Mesh(replicate.Handlers{
		Session: sessionHandler{d}, Gossip: gossipHandler{d}, Sync: syncHandler{d}, Election: electionHandler{d}, RPC: rpcHandler{d, s.Collide},
		Contacts: s.Contacts, Blobs: s.Blobs, Members: d.engine.Presence.Members, Now: d.now,
	}, known)
	return err
}

// doFor is Do for an input that a member has brought. The time for which it holds the lock counts against that member's rate limit.
func (d *Driver) doFor(member roles.Member, class replicate.TrafficClass, input func(*engine.Engine)) {
	var began time.Time
	d.Do(func(e *engine.Engine) {
		began = time.Now()
		input(e)
	})
	d.Mesh.Charge(member, class, began)
}

type sessionHandler struct{ d *Driver }

func (h sessionHandler) Standing() (positions map[string]uint64, caughtUp bool) {
	h.d.mu.Lock()
	defer h.d.mu.Unlock()
	return h.d.engine.Realtime.Positions(), h.d.engine.Presence.FirstSync.Done()
}

func (h sessionHandler) Announce(from roles.Member, positions map[string]uint64, atOnce bool) {
	h.d.doFor(from, replicate.SessionClass, func(e *engine.Engine) { e.Announce(from, positions, atOnce) })
}

func (h sessionHandler) Depart(peer roles.Member) {
	h.d.doFor(peer, replicate.SessionClass, func(e *engine.Engine) { e.Depart(peer) })
}

func (h sessionHandler) Refused(by roles.Member, why error, ban *roles.Entry) {
	_ = h.d.Await(context.Background(), func(e *engine.Engine, done func(error)) { e.Refused(by, why, ban, done) }) // it logs a failure
}

func (h sessionHandler) Admit(ctx context.Context, joiner roles.Member, a roles.Application) error {
	p := h.d.engine.Presence
	if h.d.Check() != nil { // its own log may not show that it was removed
		return roles.Unreachable.Errorf("the node that answered is no longer a member of the room; ask for a new invite")
	}
	now := h.d.Mesh.ClockOf(p.Members().Inviter(a))
	// A stranger's bad proof must not take the writer's time.
	if change, err := p.Members().Admission(p.Self, joiner, a, now); change == nil {
		return err
	}
	return h.d.Update(ctx, func(u *state.Update) error {
		change, err := u.Members().Admission(p.Self, joiner, a, now)
		if change != nil {
			_, err = u.Change(*change)
		}
		return err
	})
}

type gossipHandler struct{ d *Driver }

func (h gossipHandler) Receive(from roles.Member, scope string, p fanout.Packet) {
	h.d.doFor(from, replicate.GossipClass, func(e *engine.Engine) { e.Receive(from, scope, p) })
}

func (h gossipHandler) HoldFrames(hold time.Duration) {
	h.d.Do(func(e *engine.Engine) { e.HoldFrames(hold) })
}

func (h gossipHandler) ReceiveSnapshot(from roles.Member, f replicate.ScopedFrame) {
	h.d.doFor(from, replicate.SessionClass, func(e *engine.Engine) { e.ReceiveSnapshot(from, f) })
}

func (h gossipHandler) RealtimeSnapshot(scope string) state.Frame {
	return Query(h.d, func(e *engine.Engine) state.Frame { return e.Realtime.Snapshot(scope) })
}

// ReceiveCommits leaves them in the member's inbox, so that its realtime keys do not wait for the disk.
func (h gossipHandler) ReceiveCommits(from roles.Member, commits fanout.Commits) {
	if h.d.inboxes.Put(from, commits.Raw, commits.Run, commits.First) {
		h.d.mu.Lock()
		defer h.d.mu.Unlock()
		h.d.SpawnLocked(func() { h.emptyInbox(from) })
	}
}

// emptyInbox verifies one turn's commits while those of the turn before are being stored. A member never has two turns in the commit queue.
func (h gossipHandler) emptyInbox(from roles.Member) {
	d := h.d
	var storing sync.WaitGroup
	for d.Ctx.Err() == nil {
		raws, span := d.inboxes.Take(from, false)
		if raws == nil {
			storing.Wait()
			raws, span = d.inboxes.Take(from, true)
			if raws == nil {
				return
			}
		}
		began := time.Now()
		commits, err := d.engine.Verifier.Verify(raws)
		if err != nil { // the writer will not slow down a member whose commits never reach it
			d.log.Debug("a member sent a commit that cannot be read", "peer", from.String(), "err", err)
			d.Mesh.Charge(from, replicate.GossipClass, began)
			span = causal.Span{}
		}
		storing.Wait()
		if len(commits) > 0 {
			storing.Add(1)
			d.Do(func(e *engine.Engine) { e.StoreGossip(from, commits, span, func(error) { storing.Done() }) })
		}
	}
}

type syncHandler struct{ d *Driver }

func (h syncHandler) Snapshot() *state.Snapshot { return h.d.Snapshot() }

func (h syncHandler) Store(ctx context.Context, entries []*roles.Entry, commits []*state.Commit) error {
	return h.d.Store(ctx, entries, commits)
}

func (h syncHandler) StoreReady(ctx context.Context, commits []*state.Commit) ([]*state.Commit, error) {
	left := make(chan []*state.Commit, 1)
	err := h.d.awaitJob(ctx, engine.SizeOf(commits), func(e *engine.Engine, done func(error)) {
		e.StoreReady(commits, func(premature []*state.Commit, err error) {
			left <- premature
			done(err)
		})
	})
	select {
	case premature := <-left:
		return premature, err
	default: // ctx has ended first
		return nil, err
	}
}

func (h syncHandler) StoreCheckpoint(ctx context.Context, d *state.Delivery) error {
	return h.d.Await(ctx, func(e *engine.Engine, done func(error)) { e.Chores.Deliver(ctx, d, done) })
}

func (h syncHandler) Pulling(progress reconcile.Progress) {
	_ = h.d.Await(context.Background(), func(e *engine.Engine, done func(error)) { e.Pulling(progress, done) }) // it logs a failure
}

func (h syncHandler) Loading() bool {
	return Query(h.d, func(e *engine.Engine) bool { return e.Views.Loading() })
}

func (h syncHandler) Gaps() []reconcile.Gap {
	return Query(h.d, func(e *engine.Engine) []reconcile.Gap { return e.Presence.Gaps.Told() })
}

func (h syncHandler) HearBeat(from roles.Member, theirs reconcile.Heartbeat, same bool) {
	h.d.doFor(from, replicate.SessionClass, func(e *engine.Engine) {
		e.HearGaps(from, theirs.Gaps)
		e.Chores.Hear(theirs, same)
	})
}

func (h syncHandler) Level(with roles.Member) { h.d.Do(func(e *engine.Engine) { e.Level(with) }) }

type electionHandler struct{ d *Driver }

func (h electionHandler) Hear(from roles.Member, s election.State, clock int64) {
	h.d.doFor(from, replicate.RPCClass, func(e *engine.Engine) { e.Hear(from, s, clock) })
}

func (h electionHandler) Tick(heard map[roles.Member]bool) (more bool) {
	h.d.Do(func(e *engine.Engine) { more = e.ElectionTick(heard) })
	return more
}

func (h electionHandler) Catching(starting, behind bool) {
	h.d.Do(func(e *engine.Engine) { e.Leadership.SetCatchingUp(starting, behind) })
}

func (h electionHandler) Clock() int64 { return h.d.engine.Clock.Now() }

type rpcHandler struct {
	d       *Driver
	collide func(context.Context, rpc.Queries) ([]collision.Answer, error)
}

func (h rpcHandler) Deliver(from roles.Member, m rpc.Message, respond func(rpc.Response, error)) {
	if err := messaging.Check(m); err != nil {
		respond(rpc.Response{}, err)
		return
	}
	h.d.doFor(from, replicate.RPCClass, func(e *engine.Engine) { e.Messages.Receive(from, m, respond) })
}

func (h rpcHandler) Digest(from roles.Member, respond func(rpc.Response, error)) {
	h.d.doFor(from, replicate.RPCClass, func(e *engine.Engine) { e.Digest(from, respond) })
}

func (h rpcHandler) Decide(from roles.Member, d rpc.Decision, respond func(rpc.Response, error)) {
	h.d.doFor(from, replicate.RPCClass, func(e *engine.Engine) { e.Decisions.Serve(from, d, respond) })
}

func (h rpcHandler) Collide(ctx context.Context, q rpc.Queries) ([]collision.Answer, error) {
	return h.collide(ctx, q)
}
