// Package antientropy runs package reconcile over a room's links. It pulls from a
// member when their heartbeats differ or the room asks, and answers members' pulls.
package antientropy

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/worldnode/worldnode/replicate/internal/link"
	"github.com/worldnode/worldnode/replicate/internal/tasks"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// A room pulls from one member at a time, so that it fetches nothing twice. But
// no pull keeps the next waiting for more than its turn, whatever its peer does.
const (
	pullTurn = 2 * time.Second
	// firstTurn is for the first sync, which is long, and loses a few replies at each change of member.
	firstTurn = 6 * time.Second
	// A pull that has been overtaken stops, and resumes later. One that has brought
	// no commit yet would have to start again, so it goes on for this long.
	pullSlice = 20 * time.Second
	// Half of a keep-list cannot be resumed, so a pull gets longer for that.
	keepListSlice = 15 * time.Minute
)

// maxAside bounds the bytes of set-aside commits taken from all members in one call.
const maxAside = 64 << 20

// Handler is the room's durable state.
type Handler interface {
	// Snapshot returns the durable state, for the caller to release.
	Snapshot() *state.Snapshot
	// Store returns once what it accepts is on disk. Commits that are not valid are no error.
	Store(context.Context, []*roles.Entry, []*state.Commit) error
	// StoreReady is Store, but gives back the commits that should wait for the rest of their pull.
	StoreReady(context.Context, []*state.Commit) (premature []*state.Commit, err error)
	// StoreCheckpoint is Store for a part of a checkpoint. With the last part, it returns once that is in use.
	StoreCheckpoint(context.Context, *state.Delivery) error
	// Pulling reports how far the first sync has got; with no scope pending, it is over.
	Pulling(reconcile.Progress)
	// Loading reports whether a view has a snapshot to read.
	Loading() bool

	// Gaps returns what this node knows itself to lack.
	Gaps() []reconcile.Gap
	// HearBeat takes a member's heartbeat, and whether that has this node's digest.
	HearBeat(from roles.Member, theirs reconcile.Heartbeat, same bool)
	// Level reports that this node has all that a member has.
	Level(with roles.Member)
}

// Status is how the room stands with its members.
type Status interface {
	// Standing returns the open realtime scopes, and whether the first sync is over.
	Standing() (positions map[string]uint64, caughtUp bool)
	// Refused reports that a member turned this node away, with the entry that banned it if there is one.
	// With the reason Protocol, the member speaks or holds something newer than this build reads.
	Refused(by roles.Member, why error, ban *roles.Entry)
}

// Syncer is one room's anti-entropy.
type Syncer struct {
	room   *link.Room
	store  Handler
	status Status

	routine routinePace
	now     func() time.Time
	peers   link.Table[Peer]
	wake    tasks.Signal // a pull is due, or one has ended
}

// New returns a Syncer that pulls nothing by itself until Run is called.
func New(room *link.Room, store Handler, status Status, now func() time.Time) *Syncer {
	return &Syncer{room: room, store: store, status: status, now: now, wake: make(tasks.Signal, 1)}
}

// Heartbeat returns what this node tells its peers now.
func (s *Syncer) Heartbeat() (b reconcile.Heartbeat) {
	b.Scopes, b.CaughtUp = s.status.Standing() // first: a digest is never older than the claim to be caught up
	snap := s.store.Snapshot()
	defer snap.Release()
	b.Describe(snap, s.now())
	b.Gaps = s.store.Gaps()
	return b
}

// Run gives the pulls that are due their turns, until the room closes.
func (s *Syncer) Run() {
	running := map[*Peer]chan struct{}{} // the pulls that have outlasted their turns
	overtake := func() {}
	for {
		select {
		case <-s.room.Tasks.Ctx.Done():
			return
		case <-s.wake:
		}
		maps.DeleteFunc(running, func(_ *Peer, done chan struct{}) bool { return isClosed(done) })
		for _, p := range s.peers.All() {
			schedule := p.current()
			if running[p] != nil || !schedule.Due() || schedule.Routine() && !s.routine.begin() {
				continue
			}
			overtaken, done, turn := make(chan struct{}), make(chan struct{}), pullTurn
			if _, caughtUp := s.status.Standing(); !caughtUp {
				turn = firstTurn
			}
			if !p.link.Tasks.Start(func() {
				compared := p.scheduledPull(overtaken)
				if schedule.Routine() {
					s.routine.end(compared)
				}
				close(done)
				s.wake.Raise()
			}) {
				continue
			}
			overtake()
			overtake = func() { close(overtaken) }
			select {
			case <-done:
			case <-time.After(turn):
				running[p] = done
			}
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Behind reports whether this node has yet to take what some member had when they met.
func (s *Syncer) Behind() bool {
	return slices.ContainsFunc(s.peers.All(), func(p *Peer) bool { return p.current().Behind() })
}

// Agreeing returns the linked members whose last heartbeat had this node's digest.
func (s *Syncer) Agreeing() (members []roles.Member) {
	mine := s.Heartbeat().Digest
	for _, p := range s.peers.All() {
		if p.current().Theirs().Digest == mine {
			members = append(members, p.link.Peer)
		}
	}
	return members
}

// Running returns the scheduled pull from a member that is under way, or nil.
func (s *Syncer) Running(from roles.Member) (running *Running) {
	if p := s.peers.Get(from); p != nil {
		p.update(func() { running = p.running })
	}
	return running
}

// PullFrom pulls from one member now, out of turn. With openOnly it leaves out the maps that are not open here.
func (s *Syncer) PullFrom(ctx context.Context, from roles.Member, openOnly bool) error {
	p := s.peers.Get(from)
	if p == nil {
		return rpc.ErrNoAnswer
	}
	err := p.within(ctx, func(ctx context.Context, p *Peer) error { return p.pull(ctx, pullOptions{openOnly: openOnly}) })
	return apartFromQuota(err)
}

// apartFromQuota is the result of a pull for those who wait for it. What a quota defers is not waited for, or any member could stop the room.
func apartFromQuota(err error) error {
	if errors.Is(err, state.ErrOverQuota) {
		return nil
	}
	return err
}

// PullFromAll pulls from every linked member at once.
func (s *Syncer) PullFromAll(ctx context.Context) {
	s.withAll(ctx, func(ctx context.Context, p *Peer) error { return p.pull(ctx, pullOptions{}) })
}

// SetAside returns the commits that the linked members have set aside.
func (s *Syncer) SetAside(ctx context.Context) (all []*state.Commit) {
	var mu sync.Mutex
	s.withAll(ctx, func(ctx context.Context, p *Peer) error {
		stream, err := p.link.Open(wire.ForSync)
		if err != nil {
			return err
		}
		defer stream.Abort()
		defer stream.EndWith(ctx)()
		quota := maxAside / max(len(s.peers.All()), 1) // so that no member crowds out another
		for req := (reconcile.AsideRequest{}); quota > 0; {
			var r reconcile.Reply
			if err := errors.Join(stream.Send(reconcile.Request{Aside: &req}), stream.Receive(wire.MaxReply, &r)); err != nil {
				return err
			}
			commits, err := state.VerifyCommits(r.Records)
			mu.Lock()
			all = append(all, commits...)
			mu.Unlock()
			if err != nil || r.After == nil {
				return err
			}
			if len(commits) == 0 {
				return reconcile.ErrBadReply
			}
			req.After = r.After
			for _, c := range commits {
				quota -= c.Size()
			}
		}
		return nil
	})
	return all
}

func (s *Syncer) withAll(ctx context.Context, do func(context.Context, *Peer) error) {
	var asking sync.WaitGroup
	for _, p := range s.peers.All() {
		asking.Go(func() {
			if err := p.within(ctx, do); err != nil {
				p.link.Debug("a member did not answer in full", err)
			}
		})
	}
	asking.Wait()
}
