package testnet_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/libp2p/go-libp2p/core/network"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/value"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

// flooded is a room of two honest members, each with a game, and a modified third.
type flooded struct {
	t     *testing.T
	net   *harness.Net
	games []*game
	brake *brake // in the first member's node
}

func newFlooded(t *testing.T) *flooded {
	t.Parallel()
	b := &brake{ctx: t.Context(), resume: make(chan struct{})}
	net := harness.New(t, 2, harness.Options{Configure: func(i int, opts *node.Options) {
		if i == 0 {
			b.Handler = opts.Logger.Handler()
			opts.Logger = slog.New(b)
		}
	}})
	net.Share("")
	return &flooded{t, net, playAll(t, net), b}
}

// brake is a log handler that stops each goroutine which logs a chosen message, until it is told to resume.
// A test can so build up a backlog behind one stage of a real node, however fast or slow the machine is.
type brake struct {
	slog.Handler
	ctx     context.Context
	message atomic.Value
	stops   atomic.Int64
	resume  chan struct{}
}

func (b *brake) Enabled(context.Context, slog.Level) bool { return true }
func (b *brake) WithAttrs([]slog.Attr) slog.Handler       { return b }

func (b *brake) Handle(ctx context.Context, r slog.Record) error {
	if r.Message == b.message.Load() {
		b.stops.Add(1)
		select {
		case <-b.resume:
		case <-b.ctx.Done():
		}
	}
	if !b.Handler.Enabled(ctx, r.Level) {
		return nil
	}
	return b.Handler.Handle(ctx, r)
}

// stallAt returns once provoke has made the first member's node log a message, and so stop there.
func (f *flooded) stallAt(message string, provoke func()) {
	f.t.Helper()
	before := f.brake.stops.Load()
	f.brake.message.Store(message)
	provoke()
	f.await("the node to log: "+message, func() bool { return f.brake.stops.Load() > before })
}

func (f *flooded) resume() { f.brake.resume <- struct{}{} }

// unannounced sends a realtime key that no heartbeat tells of, so that no repair can bring it if gossip does not.
func (r *rogue) unannounced(seq uint64, key string) state.Frame {
	frame := state.Frame{Seq: seq, Entries: []state.FrameEntry{{Key: key, Version: state.NextVersion(time.Now(), 0), Value: []byte{1}}}}
	r.send(func() { r.out.Posts = append(r.out.Posts, fanout.FramePost("", frame)) })
	return frame
}

// joinHeard returns a modified node whose gossip has reached the first member. Its next frame is number 3.
func (f *flooded) joinHeard() *rogue {
	f.t.Helper()
	r := joinRogue(f.t, f.net.Peers[0].Invite("peer"))
	key := "player:pos:" + r.id.Member().String()
	f.await("the first gossip", func() bool {
		frame := r.unannounced(2, key)
		if f.games[0].mirrored(key).Value == nil {
			return false
		}
		r.locked(func() { r.frames[""] = frame })
		return true
	})
	return r
}

// repeat calls step until it fails or the test ends.
func (f *flooded) repeat(step func(round int) error) {
	var running sync.WaitGroup
	f.t.Cleanup(running.Wait)
	running.Go(func() {
		for round := 0; f.t.Context().Err() == nil && step(round) == nil; round++ {
			time.Sleep(time.Millisecond) // the flooder shares the test's processors
		}
	})
}

func (f *flooded) await(what string, done func() bool) {
	f.t.Helper()
	harness.Eventually(f.t, func() error {
		if !done() {
			return errors.New("still waiting for " + what)
		}
		return nil
	})
}

// goOn checks that each honest member still hears the other in every way, and gets a write made while they were apart.
func (f *flooded) goOn() {
	f.t.Helper()
	for i, from := range f.games {
		to := f.games[1-i]
		for _, key := range []string{fmt.Sprint("state:honest:", i), fmt.Sprint("player:pos:honest:", i)} {
			from.set(key, 1)
			to.sees(key, "1")
		}
		wantEqual(f.t, "the receipts", must(from.send(node.Outgoing{To: f.net.Peers[1-i].ID, Value: 1, Timeout: time.Minute})), 1)
		wantBlob(f.t, to.Room(), must(from.Room().PutBlob(noise(byte(i), 300<<10))))
	}
	f.net.Partition(f.net.Peers[:1])
	f.games[1].set("state:honest:apart", 1)
	f.net.Heal()
	f.games[0].sees("state:honest:apart", "1")
}

// The flooder's frames are stuck, as if one took for ever to handle. Another member's must pass them.
func TestAFloodOfRealtimeKeysStarvesNobody(t *testing.T) {
	const frames = 200 // gossip drops what is more than 256 messages behind
	f := newFlooded(t)
	flooder, honest := f.joinHeard(), f.joinHeard()
	f.stallAt("malformed gossip", func() {
		cut := fanout.FramePost("", state.Frame{Seq: 1, Entries: []state.FrameEntry{{Key: "cut"}}})
		cut.Packet = cut.Packet[:len(cut.Packet)-1]
		flooder.send(func() { flooder.out.Posts = append(flooder.out.Posts, cut) })
	})
	for i := range uint64(frames) {
		flooder.unannounced(3+i, fmt.Sprint("player:pos:flood:", i))
	}
	honest.unannounced(3, "player:pos:honest")
	f.games[0].sees("player:pos:honest", "1")
	f.games[0].has("player:pos:flood:0", absent)
	f.resume()
	f.games[0].sees(fmt.Sprint("player:pos:flood:", frames-1), "1")
	f.goOn()
}

// The store is stalled until a whole flood of commits has arrived, and again partway through it, while
// an honest commit arrives. That may wait for a turn or two of the flooder's, but not for the rest of the flood.
func TestAFloodOfCommitsStarvesNobody(t *testing.T) {
	const commits, secondStall, mayGoFirst = 96, 16, 48 // of 64 KiB each, so that a turn has 2 to 4
	f := newFlooded(t)
	target, honest := f.games[0], f.games[1]
	r := f.joinHeard()
	const refusal = "a commit was not accepted"
	f.stallAt(refusal, func() { r.gossip(r.commit("", "world:settings:forbidden")) })

	// Each large commit goes to a map that no game is in, and a small one behind it tells the game.
	var flood []rogueCommit
	for i := range commits {
		if i == secondStall {
			flood = append(flood, r.commit("", "world:settings:forbidden"))
		}
		large := r.commit("elsewhere", fmt.Sprint("world:sky:", i))
		large.Writes[0].Value = must(value.From(make([]byte, 64<<10)))
		flood = append(flood, large, r.commit("", fmt.Sprint("state:flood:", i)))
	}
	r.gossip(flood...)
	// A realtime key follows its sender's commits on the wire, and does not wait for the store.
	r.await("the flood to leave", func() bool { return len(r.out.Commits.Raw) == 0 })
	r.broadcast("", "player:pos:flood")
	target.sees("player:pos:flood", "1")
	f.stallAt(refusal, f.resume)
	honest.set("state:honest", 1)
	honest.flush(target)

	f.resume()
	target.sees("state:honest", "1")
	var order []string
	for _, e := range target.history() {
		changed, _ := e.(event.Changed)
		for _, c := range changed.Changes {
			if strings.HasPrefix(c.Key, "state:") {
				order = append(order, c.Key)
			}
		}
	}
	first := slices.Index(order, "state:honest")
	t.Logf("%d of the flood's %d large commits were stored before the honest one", first, commits)
	if first > mayGoFirst {
		t.Errorf("at most %d may be", mayGoFirst)
	}
	target.sees(fmt.Sprint("state:flood:", commits-1), "1")
	f.goOn()
}

// The modified node is the receiver here, because a test can put a member in debt with its mesh.
func TestAMemberPastItsRateLimitIsNotReadWhileOthersAre(t *testing.T) {
	f := newFlooded(t)
	debtor, other := must(roles.ParseMember(f.net.Peers[0].ID)), must(roles.ParseMember(f.net.Peers[1].ID))
	r := joinRogue(t, f.net.Peers[0].Invite("peer"))
	gossiped := func(from roles.Member) (n int) {
		r.locked(func() { n = r.gossiped[from] })
		return n
	}
	writeUntilHeard := func(g *game, member roles.Member) {
		before := gossiped(member)
		f.await("a gossiped commit", func() bool {
			g.set("state:heard", 1)
			return gossiped(member) > before
		})
	}
	charge := func() {
		for range 40 { // a call charges at most a second
			r.mesh.Charge(debtor, replicate.GossipClass, time.Time{})
		}
	}
	writeUntilHeard(f.games[0], debtor)
	charge()
	before := gossiped(debtor)
	for round := range 10 {
		f.games[0].set("state:debtor", round)
		f.games[1].sees("state:debtor", fmt.Sprint(round))
		writeUntilHeard(f.games[1], other)
		charge()
	}
	if read := gossiped(debtor) - before; read > 1 { // one may have been under way
		t.Errorf("%d of the debtor's messages were read", read)
	}
}

// What a stream is for, as its hello says.
const forLink, forPull, forBlobs = 1, 4, 6

// The flooder asks on more streams than a member may have, and leaves the answers on the first unread.
// Another member's one request, which is not retried, must be answered while that stream is still stalled.
func TestAFloodOfRequestsStarvesNobody(t *testing.T) {
	large := blob.Hash(must(io.ReadAll(noise(9, 1<<20))))
	for name, flood := range map[string]struct {
		purpose, limit int
		request        message
	}{
		"pulls": {forPull, 4, message{6: message{1: []any{[]any{"", []byte{}}}}}},
		"blobs": {forBlobs, 2, message{1: large[:], 3: 256 << 10}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFlooded(t)
			host := f.net.Peers[0]
			must(f.games[0].Room().PutBlob(noise(9, 1<<20)))
			f.games[0].set("state:large", strings.Repeat("x", 200<<10))
			flooder, honest := f.linkByHand(host), f.linkByHand(host)

			var answered, taken, ended atomic.Int64
			for i := range 2 * flood.limit {
				s, ok := flooder(flood.purpose, flood.request)
				if !ok {
					continue
				}
				taken.Add(1)
				f.repeat(func(int) error {
					err := sendMessage(s, flood.request)
					if i > 0 && err == nil {
						var n int64
						n, err = io.CopyN(io.Discard, s, 200<<10)
						answered.Add(n)
					}
					if err != nil {
						ended.Add(1)
					}
					return err
				})
			}
			wantEqual(t, "the number of the flooder's streams that are served", taken.Load(), int64(flood.limit))
			f.await("the flood", func() bool { return answered.Load() > 16<<20 })

			s, ok := honest(flood.purpose, flood.request)
			wantEqual(t, "whether the honest request was taken", ok, true)
			must(io.CopyN(io.Discard, s, 200<<10))
			after := answered.Load()
			f.await("more of the flood", func() bool { return answered.Load() > after+1<<20 || ended.Load() > 0 })
			wantEqual(t, "the number of the flooder's streams that had to end first", ended.Load(), 0)
			f.goOn()
		})
	}
}

// linkByHand joins a new member, and keeps up its link to host. The function that it
// returns makes a request on a new stream, and reports whether an answer began to arrive.
func (f *flooded) linkByHand(host *harness.Peer) func(purpose int, request message) (network.Stream, bool) {
	r := newRogue(f.t)
	room := must(r.net.Join(f.t.Context(), must(roles.ParseTicket(host.Invite("peer"))), "", nil)).Room()
	p := newProber(f.t, r.id, host)
	link := p.link(room)
	f.repeat(func(int) error { return sendMessage(link, message{}) }) // empty messages keep the link up
	return func(purpose int, request message) (network.Stream, bool) {
		s := p.open(message{1: peerVersion, 2: purpose, 3: room[:], 4: 7}, request)
		context.AfterFunc(f.t.Context(), func() { _ = s.Reset() })
		_, err := s.Read(make([]byte, 1))
		_ = s.SetDeadline(time.Time{}) // only the node may end it
		return s, err == nil
	}
}

// link returns the control stream of a new link. The node refuses one that crosses its own call to the new member, and
// asks for proof until it has heard of an admission that another member has made. So this may take several tries.
func (p *prober) link(room roles.ID) (s network.Stream) {
	harness.Eventually(p.t, func() error {
		s = p.open(message{1: peerVersion, 2: forLink, 3: room[:], 4: 7})
		var verdict message
		_, _ = io.CopyN(io.Discard, s, 4)
		if err := cbor.NewDecoder(s).Decode(&verdict); err != nil || verdict[1] != nil || verdict[4] != nil {
			return errors.Join(fmt.Errorf("the link was refused: %v", verdict[2]), err, s.Reset())
		}
		return s.SetDeadline(time.Time{})
	})
	context.AfterFunc(p.t.Context(), func() { _ = s.Reset() })
	return s
}

func TestAStalledPullDoesNotHoldUpTheNext(t *testing.T) {
	f := newFlooded(t)
	host, r := f.net.Peers[0], newRogue(t)
	room := must(r.net.Join(t.Context(), must(roles.ParseTicket(host.Invite("peer"))), "", nil)).Room()
	holder := joinRogue(t, host.Invite("peer"))
	holder.awaitSync()
	f.net.Settle()
	p := newProber(t, r.id, host)
	var asked, givenUp atomic.Bool
	p.host.SetStreamHandler("/worldnode/peer", func(s network.Stream) {
		var hello map[int]any
		_, _ = io.CopyN(io.Discard, s, 4)
		pull := cbor.NewDecoder(s).Decode(&hello) == nil && hello[2] == uint64(forPull)
		asked.CompareAndSwap(false, pull)
		if hello[2] == uint64(forLink) { // left unanswered, the node's own call would cross ours
			_ = s.Reset()
		}
		_, _ = io.Copy(io.Discard, s)
		givenUp.CompareAndSwap(false, pull)
	})
	unheardOf := bytes.Repeat([]byte{1}, len(state.Fingerprint{}))
	link := p.link(room)
	f.repeat(func(int) error {
		time.Sleep(100 * time.Millisecond)
		return sendMessage(link, message{1: message{1: unheardOf, 2: unheardOf}})
	})
	f.await("the pull", asked.Load)

	// This commit is never gossiped, and no link is new, so only the next regular pull can bring it.
	check(holder.Store(t.Context(), nil, must(state.VerifyCommits([][]byte{holder.seal(holder.commit("", "state:pulled"))}))))
	f.games[0].sees("state:pulled", "1")
	wantEqual(t, "whether the stalled pull had to end first", givenUp.Load(), false)
	f.goOn()
}

func TestAFloodOfMessagesLeavesRoomForOthers(t *testing.T) {
	f := newFlooded(t)
	r := joinRogue(t, f.net.Peers[0].Invite("peer"))
	target := must(roles.ParseMember(f.net.Peers[0].ID))
	request := rpc.Request{Message: &rpc.Message{To: rpc.ToMember, Value: must(value.From(make([]byte, 200<<10)))}}

	f.games[0].paused.Lock()
	resume := sync.OnceFunc(f.games[0].paused.Unlock)
	defer resume()
	var refused atomic.Bool
	onTheirWay := make(chan struct{}, 16)
	f.repeat(func(int) error {
		onTheirWay <- struct{}{}
		return r.mesh.Call(target, request, time.Minute, func(_ rpc.Response, err error) {
			<-onTheirWay
			if errors.Is(err, node.ErrNotReady) {
				refused.Store(true)
			}
		})
	})
	f.await("the game's queue to fill", refused.Load)
	wantEqual(t, "the receipts", must(f.games[1].send(node.Outgoing{To: f.net.Peers[0].ID, Value: 1, Timeout: time.Minute})), 1)

	f.games[0].onEvent(func(map[string]event.Entry, event.Event) { f.games[0].events = nil }) // or the test would keep the flood
	resume()
	f.goOn()
}

func TestAFloodOfMembershipEntriesIsCutOff(t *testing.T) {
	const quota, signed = 2048, 2600
	f := newFlooded(t)
	r := joinRogue(t, f.net.Peers[0].Invite("peer"))
	r.awaitSync()
	members := r.Members()
	var entries []*roles.Entry
	for parents := members.Heads; len(entries) < signed; parents = []roles.ID{entries[len(entries)-1].ID} {
		entries = append(entries, must(r.id.SignEntry(members.Room, parents, 0, roles.Change{Kind: roles.SetName, Name: fmt.Sprint(len(entries))}, nil)))
	}
	check(r.Store(t.Context(), entries, nil))
	room := f.games[0].Room()
	f.await("the flood", func() bool { return len(room.Audit()) >= quota })
	f.goOn()

	must(room.Ban(t.Context(), r.id.Member().String()))
	f.net.Settle()
	if held := len(room.Audit()); held >= signed {
		t.Errorf("the room has taken %d entries", held)
	}
}
