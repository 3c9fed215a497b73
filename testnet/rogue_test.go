package testnet_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/collision"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

// rogue is a modified node. It speaks the real peer protocol, sends whatever a
// test says with no gate, and records all that it is sent.
type rogue struct {
	t      *testing.T
	id     *roles.Identity
	net    *replicate.Network
	mesh   *replicate.Mesh
	blobs  *blob.Store
	unsent chan struct{}

	mu        sync.Mutex
	log       *state.Log
	out       replicate.Outgoing
	frames    map[string]state.Frame // all that it has sent, by scope
	peers     map[roles.Member]bool
	keys      map[[2]string]bool   // sender and key, of every realtime key received
	received  []byte               // every realtime value and every commit that has come over its links
	gossiped  map[roles.Member]int // messages of commits, by sender
	commits   int
	size      int
	sendLimit int64 // if above 0, it loses its blobs once it has sent this many bytes
	synced    bool
	stalls    bool // it admits, and says that its own first sync is not over
	mute      bool // it does not say what it holds
	elections map[string]election.State
	refusals  []error
}

func newRogue(t *testing.T) *rogue {
	var seed [32]byte
	rand.Read(seed[:])
	id := roles.NewIdentity(seed)
	net := must(replicate.Listen(replicate.Config{Identity: id, Loopback: true, Log: slog.New(slog.DiscardHandler)}))
	t.Cleanup(func() { check(net.Close()) })
	return &rogue{t: t, id: id, net: net}
}

// joinRogue joins honestly, and waits for a link.
func joinRogue(t *testing.T, invite string) *rogue {
	t.Helper()
	return newRogue(t).join(invite)
}

// join returns a rogue for one more room, with the same identity and connections.
func (r *rogue) join(invite string) *rogue {
	r.t.Helper()
	ticket := must(roles.ParseTicket(invite))
	in := r.enter(must(r.net.Join(r.t.Context(), ticket, "", nil)), ticket.Contacts)
	in.await("a link", func() bool { return len(in.peers) > 0 })
	return in
}

// enter starts to call members, whether or not the log has the rogue in it.
func (r *rogue) enter(members *roles.Log, contacts []roles.Contact) *rogue {
	in := &rogue{
		t: r.t, id: r.id, net: r.net, stalls: r.stalls, blobs: blob.NewStore(r.t.TempDir()), unsent: make(chan struct{}, 1), elections: map[string]election.State{}, log: must(state.MemoryStore(state.Retention{}).CreateLog(r.id, members)),
		frames: map[string]state.Frame{"": {Seq: 1}}, peers: map[roles.Member]bool{}, keys: map[[2]string]bool{}, gossiped: map[roles.Member]int{},
	}
	in.mesh = must(r.net.Mesh(replicate.Handlers{
		Session: in, Gossip: in, Sync: in, Election: in, RPC: in, Contacts: in, Blobs: in.blobs, Members: in.Members, Now: time.Now,
	}, contacts))
	r.t.Cleanup(in.mesh.Close)
	in.mesh.Declare(&election.State{})
	in.mesh.Start()
	var sending sync.WaitGroup
	sending.Go(in.publish)
	r.t.Cleanup(sending.Wait)
	return in
}

// publish sends what is waiting, until the test ends.
func (r *rogue) publish() {
	for {
		select {
		case <-r.t.Context().Done():
			return
		case <-r.unsent:
		}
		var out replicate.Outgoing
		r.locked(func() { out, r.out = r.out, out })
		r.mesh.Publish(out)
	}
}

func (r *rogue) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *rogue) send(f func()) {
	r.locked(f)
	select {
	case r.unsent <- struct{}{}:
	default:
	}
}

func (r *rogue) await(what string, done func() bool) {
	r.t.Helper()
	harness.Eventually(r.t, func() (err error) {
		r.locked(func() {
			if !done() {
				err = fmt.Errorf("the modified node is still waiting for %s", what)
			}
		})
		return err
	})
}

// inviteAndStall returns an invite that leads to the rogue first.
func (r *rogue) inviteAndStall(invite string) string {
	r.await("the invite", func() bool { return len(r.log.Members().Invites) == 3 })
	r.locked(func() { r.stalls = true })
	ticket := must(roles.ParseTicket(invite))
	ticket.Contacts = append([]roles.Contact{r.net.Contact()}, ticket.Contacts...)
	return ticket.String()
}

func (r *rogue) follow(mapID string) {
	r.send(func() {
		r.frames[mapID] = state.Frame{Seq: 1}
		r.out.Scopes = slices.Collect(maps.Keys(r.frames))
	})
}

// broadcast sets realtime keys to 1. lose does the same, but its frame never leaves.
func (r *rogue) broadcast(scope string, keys ...string) {
	r.send(func() { r.out.Posts = append(r.out.Posts, r.frame(scope, keys)) })
}

func (r *rogue) lose(scope string, keys ...string) { r.locked(func() { r.frame(scope, keys) }) }

func (r *rogue) frame(scope string, keys []string) fanout.Post {
	f := state.Frame{Seq: r.frames[scope].Seq + 1}
	for _, key := range keys {
		f.Entries = append(f.Entries, state.FrameEntry{Key: key, Version: state.NextVersion(time.Now(), 0), Value: []byte{1}})
	}
	r.frames[scope] = state.Frame{Seq: f.Seq, Entries: slices.Concat(r.frames[scope].Entries, f.Entries)}
	return fanout.FramePost(scope, f)
}

// rogueCommit is a commit's body, as docs/reference/formats.md gives it.
type rogueCommit struct {
	_      struct{} `cbor:",toarray"`
	Format int
	Room   roles.ID
	Writer roles.Member
	Heads  []roles.ID
	Map    string
	Writes []rogueWrite
}

type rogueWrite struct {
	_       struct{} `cbor:",toarray"`
	Key     string
	InMap   bool
	Version state.Version
	Value   []byte
}

// commit sets durable keys to 1.
func (r *rogue) commit(mapID string, keys ...string) rogueCommit {
	members := r.Members()
	c := rogueCommit{Format: 1, Room: members.Room, Writer: r.id.Member(), Heads: members.Heads, Map: mapID}
	for _, key := range keys {
		c.Writes = append(c.Writes, rogueWrite{Key: key, InMap: mapID != "", Version: state.NextVersion(time.Now(), 0), Value: []byte{1}})
	}
	return c
}

func (r *rogue) seal(c rogueCommit) []byte { return r.id.Seal("worldnode commit", c) }

// gossip sends commits in one message, once every live member is known to listen.
func (r *rogue) gossip(commits ...rogueCommit) {
	r.t.Helper()
	members := 0
	r.await("every member to be linked", func() bool {
		members = -1 // all but itself
		for _, m := range r.log.Members().Members {
			if m.Role != routes.None {
				members++
			}
		}
		return len(r.peers) == members && !slices.Contains(slices.Collect(maps.Values(r.peers)), false)
	})
	// Its commits are in no log, so nobody would pull one that was sent too early.
	harness.Eventually(r.t, func() error { return errUnless(r.mesh.Listeners() >= members, "a member has yet to subscribe") })
	r.send(func() {
		for _, c := range commits {
			r.out.Commits.Raw = append(r.out.Commits.Raw, r.seal(c))
		}
	})
}

func (r *rogue) heardFrom(member, key string) (heard bool) {
	r.locked(func() { heard = r.keys[[2]string{member, key}] })
	return heard
}

func (r *rogue) heard(key string) bool { return r.heardFrom("", key) }

func (r *rogue) awaitKey(key string) {
	r.t.Helper()
	r.await(key, func() bool { return r.keys[[2]string{"", key}] })
}

// awaitSync returns the number and size of the commits that it has been sent.
func (r *rogue) awaitSync() (commits, size int) {
	r.t.Helper()
	r.await("the first sync", func() bool {
		commits, size = r.commits, r.size
		return r.synced
	})
	return commits, size
}

// The rest is replicate.Handlers.

// Members is called, among other times, before each piece of a blob is served.
func (r *rogue) Members() (s *roles.State) {
	var limit int64
	r.locked(func() { s, limit = r.log.Members(), r.sendLimit })
	if limit > 0 {
		if sent, _ := r.mesh.Traffic(); sent > limit {
			check(r.blobs.Erase())
		}
	}
	return s
}

func (r *rogue) Snapshot() (s *state.Snapshot) {
	r.locked(func() { s = r.log.Snapshot() })
	return s
}

func (r *rogue) Standing() (at map[string]uint64, caughtUp bool) {
	at = map[string]uint64{}
	r.locked(func() {
		for scope, f := range r.frames {
			at[scope] = f.Seq
		}
		caughtUp = r.synced && !r.stalls
	})
	return at, caughtUp
}

func (r *rogue) RealtimeSnapshot(scope string) (f state.Frame) {
	r.locked(func() { f = r.frames[scope] })
	return f
}

// Announce asks for everything that a member says it has, in the maps followed.
func (r *rogue) Announce(from roles.Member, at map[string]uint64, fresh bool) {
	r.send(func() {
		r.peers[from] = r.peers[from] || fresh
		for scope := range at {
			if _, follows := r.frames[scope]; follows {
				r.out.Wants = append(r.out.Wants, replicate.Want{From: from, Scope: scope})
			}
		}
	})
}

func (r *rogue) Depart(m roles.Member) { r.locked(func() { delete(r.peers, m) }) }

func (r *rogue) Receive(from roles.Member, scope string, p fanout.Packet) {
	for _, f := range p.Frames {
		r.ReceiveSnapshot(from, replicate.ScopedFrame{Scope: scope, Frame: f.Record})
	}
	for _, u := range p.Updates {
		r.locked(func() { r.received = append(r.received, u.Record.Value...) })
	}
}

func (r *rogue) ReceiveSnapshot(from roles.Member, f replicate.ScopedFrame) {
	r.locked(func() {
		for _, e := range f.Frame.Entries {
			r.keys[[2]string{from.String(), e.Key}], r.keys[[2]string{"", e.Key}] = true, true
			r.received = append(r.received, e.Value...)
		}
	})
}

func (*rogue) HoldFrames(time.Duration) {}

func (r *rogue) ReceiveCommits(from roles.Member, offered fanout.Commits) {
	r.locked(func() { r.gossiped[from]++ })
	commits, _ := state.VerifyCommits(offered.Raw)
	_ = r.Store(context.Background(), nil, commits)
}

func (r *rogue) StoreReady(ctx context.Context, commits []*state.Commit) ([]*state.Commit, error) {
	return nil, r.Store(ctx, nil, commits)
}

func (r *rogue) Store(_ context.Context, entries []*roles.Entry, commits []*state.Commit) (err error) {
	r.locked(func() {
		must(r.log.Update(time.Now(), func(u *state.Update) {
			for _, e := range entries {
				err = errors.Join(err, u.AcceptEntry(e))
			}
			for _, c := range commits {
				_ = u.Accept(c, false)
				r.commits, r.size = r.commits+1, r.size+c.Size()
				r.received = append(r.received, c.Raw()...)
			}
		}))
	})
	return err
}

func (*rogue) Loading() bool { return false }

func (*rogue) Gaps() []reconcile.Gap { return nil }

func (*rogue) HearBeat(roles.Member, reconcile.Heartbeat, bool) {}

func (*rogue) StoreCheckpoint(context.Context, *state.Delivery) error { return errors.ErrUnsupported }

func (*rogue) Level(roles.Member) {}

func (r *rogue) Pulling(p reconcile.Progress) { r.locked(func() { r.synced = len(p.Pending) == 0 }) }

func (r *rogue) Admit(_ context.Context, joiner roles.Member, a roles.Application) (err error) {
	r.locked(func() {
		var change *roles.Change
		if change, err = r.log.Members().Admission(r.id.Member(), joiner, a, time.Now()); !r.stalls {
			err = errors.New("it admits nobody")
		} else if change != nil {
			must(r.log.Update(time.Now(), func(u *state.Update) { _, err = u.Change(*change) }))
		}
	})
	return err
}

func (r *rogue) Refused(_ roles.Member, why error, _ *roles.Entry) {
	r.locked(func() { r.refusals = append(r.refusals, why) })
}

func (*rogue) SaveContacts([]roles.Contact)      {}
func (*rogue) LastSeen() []replicate.LastSeen    { return nil }
func (*rogue) SaveLastSeen([]replicate.LastSeen) {}

func (r *rogue) Hear(from roles.Member, s election.State, _ int64) {
	r.locked(func() { r.elections[from.String()] = s })
}

func (r *rogue) Tick(map[roles.Member]bool) bool { return false }

func (r *rogue) Catching(_, _ bool) {}

func (r *rogue) Clock() int64 { return 0 }

func (r *rogue) Deliver(roles.Member, rpc.Message, func(rpc.Response, error)) {}

func (r *rogue) Decide(roles.Member, rpc.Decision, func(rpc.Response, error)) {}

func (r *rogue) Digest(_ roles.Member, respond func(rpc.Response, error)) {
	mute := false
	if r.locked(func() { mute = r.mute }); !mute {
		snap := r.Snapshot()
		defer snap.Release()
		respond(rpc.Response{Digest: snap.Digest()}, nil)
	}
}

func (r *rogue) Collide(context.Context, rpc.Queries) ([]collision.Answer, error) {
	return nil, errors.New("it has no collision")
}
