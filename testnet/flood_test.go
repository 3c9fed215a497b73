package testnet_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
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
}

func newFlooded(t *testing.T) *flooded {
	net := share(t, 2, "")
	return &flooded{t, net, playAll(t, net)}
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

// gossip has the rogue send what next adds, whenever the last has left.
func (f *flooded) gossip(r *rogue, next func(round int)) {
	r.gossip() // waits until every member listens
	f.repeat(func(round int) error {
		r.send(func() {
			if len(r.out.Frames)+len(r.out.Commits.Raw) == 0 {
				next(round)
			}
		})
		return nil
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

// goOn checks that each honest member still hears the other in every way, and that a write made while they were apart is pulled.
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

func TestAFloodOfRealtimeKeysStarvesNobody(t *testing.T) {
	f := newFlooded(t)
	r := joinRogue(t, f.net.Peers[0].Invite("peer"))
	f.gossip(r, func(round int) {
		frame := state.Frame{Seq: r.frames[""].Seq + 1}
		for i := range 200 {
			frame.Entries = append(frame.Entries, state.FrameEntry{
				Key: fmt.Sprint("player:pos:flood:", i), Version: state.NextVersion(time.Now(), 0), Value: []byte{byte(round % 24)},
			})
		}
		r.frames[""], r.out.Frames = frame, []replicate.ScopedFrame{{Frame: frame}}
	})
	f.await("the flood", func() bool { return len(f.games[0].changesTo("player:pos:flood:0")) > 10 })
	f.goOn()
}

func TestAFloodOfCommitsStarvesNobody(t *testing.T) {
	f := newFlooded(t)
	r := joinRogue(t, f.net.Peers[0].Invite("peer"))
	c := r.commit("elsewhere", "world:sky:flood")
	f.gossip(r, func(round int) {
		for i := range 20 {
			c.Writes[0].Key = fmt.Sprint("world:sky:", round, ":", i)
			r.out.Commits.Raw = append(r.out.Commits.Raw, r.seal(c), []byte("not a commit"))
		}
	})
	f.await("the flood", func() bool { return f.net.Peers[0].Status().Commits > 500 })
	f.goOn()
}

// What a stream is for, as its hello says.
const forLink, forPull, forBlobs = 1, 4, 6

func sendMessage(s network.Stream, m message) error {
	raw := must(cbor.Marshal(m))
	_, err := s.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(raw))), raw...))
	return err
}

// It asks on more streams than a member may have, and leaves the answers on the first unread.
func TestAFloodOfRequestsStarvesNobody(t *testing.T) {
	large := blob.Hash(must(io.ReadAll(noise(9, 1<<20))))
	for name, flood := range map[string]struct {
		purpose int
		request message
	}{
		"pulls": {forPull, message{6: message{1: []any{[]any{"", []byte{}}}}}},
		"blobs": {forBlobs, message{1: large[:], 3: 256 << 10}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFlooded(t)
			host := f.net.Peers[0]
			must(f.games[0].Room().PutBlob(noise(9, 1<<20)))
			f.games[0].set("state:large", strings.Repeat("x", 200<<10))
			r := newRogue(t)
			room := must(r.net.Join(t.Context(), must(roles.ParseTicket(host.Invite("peer"))), "")).Room()
			p := newProber(t, r.id, host)
			hello := func(purpose int) message { return message{1: peerVersion, 2: purpose, 3: room[:], 4: 7} }

			var answered atomic.Int64
			ask := func(purpose int, request message, reads bool) {
				s := p.open(hello(purpose), request)
				context.AfterFunc(t.Context(), func() { _ = s.Reset() })
				_, _ = s.Read(make([]byte, 1)) // by which time it has been taken or refused
				f.repeat(func(int) error {
					err := sendMessage(s, request)
					if reads && err == nil {
						n, _ := io.CopyN(io.Discard, s, 200<<10)
						answered.Add(n)
					}
					return err
				})
			}
			ask(forLink, message{}, false) // empty notes keep the link up
			for i := range 8 {
				ask(flood.purpose, flood.request, i > 0)
			}
			f.await("the flood", func() bool { return answered.Load() > 16<<20 })
			f.goOn()
		})
	}
}

func TestAStalledPullDoesNotHoldUpTheNext(t *testing.T) {
	f := newFlooded(t)
	host, r := f.net.Peers[0], newRogue(t)
	room := must(r.net.Join(t.Context(), must(roles.ParseTicket(host.Invite("peer"))), "")).Room()
	f.net.Settle()
	p := newProber(t, r.id, host)
	var asked, givenUp atomic.Bool
	p.host.SetStreamHandler("/worldnode/peer", func(s network.Stream) {
		var hello map[int]any
		_, _ = io.CopyN(io.Discard, s, 4)
		pull := cbor.NewDecoder(s).Decode(&hello) == nil && hello[2] == uint64(forPull)
		asked.CompareAndSwap(false, pull)
		_, _ = io.Copy(io.Discard, s)
		givenUp.CompareAndSwap(false, pull)
	})
	unheardOf := bytes.Repeat([]byte{1}, len(state.Fingerprint{}))
	link := p.open(message{1: peerVersion, 2: forLink, 3: room[:], 4: 7})
	context.AfterFunc(t.Context(), func() { _ = link.Reset() })
	f.repeat(func(int) error {
		time.Sleep(100 * time.Millisecond)
		return sendMessage(link, message{1: message{1: unheardOf, 2: unheardOf}})
	})
	f.await("the pull", asked.Load)
	f.goOn()
	wantEqual(t, "whether the stalled pull had to end first", givenUp.Load(), false)
}

func TestAFloodOfLettersLeavesRoomForOthers(t *testing.T) {
	f := newFlooded(t)
	r := joinRogue(t, f.net.Peers[0].Invite("peer"))
	target := must(roles.ParseMember(f.net.Peers[0].ID))
	letter := rpc.Request{Message: &rpc.Message{To: rpc.ToMember, Value: must(value.From(make([]byte, 200<<10)))}}

	f.games[0].paused.Lock()
	resume := sync.OnceFunc(f.games[0].paused.Unlock)
	defer resume()
	var refused atomic.Bool
	onTheirWay := make(chan struct{}, 16)
	f.repeat(func(int) error {
		onTheirWay <- struct{}{}
		return r.mesh.Call(target, letter, time.Minute, func(_ rpc.Response, err error) {
			if <-onTheirWay; errors.Is(err, node.ErrNotReady) {
				refused.Store(true)
			}
		})
	})
	f.await("the game's mail to fill", refused.Load)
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
