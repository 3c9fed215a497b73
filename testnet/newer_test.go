package testnet_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/harness"
	"github.com/worldnode/worldnode/testnet/testenv"
)

// laterBuild stands in for a later worldnode that owns a room. It speaks the peer
// protocol of docs/reference/formats.md by hand, and holds records that this build cannot make.
type laterBuild struct {
	id           *roles.Identity
	ticket       roles.Ticket
	pulls, beats atomic.Int64

	mu      sync.Mutex
	log     *roles.Log
	entries [][]byte
	commits [][]byte
}

func newLaterBuild(t *testing.T) *laterBuild {
	b := &laterBuild{id: roles.NewIdentity([32]byte{2})}
	seed, member := b.id.Seed(), b.id.Member()
	h := must(libp2p.New(libp2p.Identity(must(crypto.UnmarshalEd25519PrivateKey(append(seed[:], member[:]...)))),
		libp2p.ListenAddrStrings("/ip4/127.0.0.1/tcp/0"), libp2p.Transport(tcp.NewTCPTransport), libp2p.DisableRelay()))
	t.Cleanup(func() { check(h.Close()) })

	first := must(b.id.SignEntry(roles.ID{}, nil, 1, roles.Change{Kind: roles.Create, Text: "Later", Table: routes.Default().Encode(), Key: member}, nil))
	b.log, b.entries = must(roles.NewLog(first)), [][]byte{first.Raw}
	b.ticket = roles.Ticket{Room: first.ID, Contacts: []roles.Contact{{Member: member, Addrs: [][]byte{h.Addrs()[0].Bytes()}}}}
	b.sign(roles.Change{Kind: roles.Invite, Key: b.ticket.Key(), Role: routes.Peer})
	h.SetStreamHandler("/worldnode/peer", b.serve)
	return b
}

func (b *laterBuild) sign(c roles.Change) {
	e := must(b.id.SignEntry(b.log.Room(), b.log.Heads(), 1, c, nil))
	check(b.log.Add(e))
	b.entries = append(b.entries, e.Raw)
}

func (b *laterBuild) addEntry(kind, field int, value any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.entries = append(b.entries, b.id.Seal("worldnode entry", message{1: 1, 2: b.log.Room(), 3: b.id.Member(), 4: b.log.Heads(), 5: 1, 6: kind, field: value}))
}

// addCommits adds one of format 3, and behind it one that this build reads.
func (b *laterBuild) addCommits() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.commits = [][]byte{
		b.id.Seal("worldnode commit", []any{3, message{1: "another shape"}}),
		b.id.Seal("worldnode commit", []any{1, b.log.Room(), b.id.Member(), b.log.Heads(), "", []any{[]any{"state:behind", false, state.NextVersion(time.Now(), 0), []byte{1}}}}),
	}
}

func sendTo(s network.Stream, m message) bool { return sendMessage(s, m) == nil }

func receiveFrom(s network.Stream) (m map[int]cbor.RawMessage) {
	var size uint32
	if binary.Read(s, binary.BigEndian, &size) == nil {
		_ = cbor.NewDecoder(io.LimitReader(s, int64(size))).Decode(&m) // a stream that has ended gives nil
	}
	return m
}

func (b *laterBuild) serve(s network.Stream) {
	defer s.Close()
	switch hello := receiveFrom(s); string(hello[2]) {
	case "\x01": // a link
		go func() { _, _ = io.Copy(io.Discard, s) }()
		for note := (message{}); sendTo(s, note); time.Sleep(20 * time.Millisecond) {
			digest := make([]byte, len(state.Fingerprint{}))
			binary.BigEndian.PutUint64(digest, uint64(b.beats.Add(1))) // as in a busy room
			note = message{1: message{1: digest, 2: bytes.Repeat([]byte{1}, len(digest)), 3: map[string]int{"": 1}, 4: true}, 99: "news"}
		}
	case "\x02": // a join
		var a roles.Application
		check(cbor.Unmarshal(hello[6], &a))
		b.mu.Lock()
		defer b.mu.Unlock()
		b.sign(*must(b.log.State().Admission(b.id.Member(), must(roles.ParseMember(s.Conn().RemotePeer().String())), a, time.Now())))
		sendTo(s, message{99: "news"})
		receiveFrom(s)
		sendTo(s, message{1: b.entries})
	case "\x04":
		b.pulls.Add(1)
		b.answerPull(s)
	default:
		_, _ = io.Copy(io.Discard, s)
	}
}

// answerPull sends each commit in a reply of its own.
func (b *laterBuild) answerPull(s network.Stream) {
	b.mu.Lock()
	entries, commits := b.entries, b.commits
	b.mu.Unlock()
	for request := receiveFrom(s); request != nil; request = receiveFrom(s) {
		switch {
		case request[1] != nil:
			sendTo(s, message{1: entries})
		case request[2] != nil:
			sendTo(s, message{3: []any{[]any{"", []any{len(commits), state.Fingerprint{1}}}}})
		case request[4] != nil:
			sendTo(s, message{5: []roles.ID{roles.Hash(commits[0]), roles.Hash(commits[1])}})
		case request[6] != nil && len(commits) > 1:
			sendTo(s, message{1: commits[:1], 7: roles.Hash(commits[0])})
			commits = commits[1:]
		default:
			sendTo(s, message{1: commits, 6: 1})
		}
	}
}

// warnings is a node's log.
type warnings struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (w *warnings) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.Write(line)
}

func (w *warnings) count(text string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Count(w.text.String(), text)
}

func wantUpgrade(t *testing.T, err error, says string) {
	t.Helper()
	if wantReason(t, err, node.ErrProtocol); !strings.Contains(err.Error(), "upgrade this node") || !strings.Contains(err.Error(), says) {
		t.Errorf("got %q, want to hear of %q and to upgrade this node", err, says)
	}
}

// awaitProblem waits for a problem that has all the words. An earlier one may differ: a member that is stopping hangs up on a call, and refuses the next.
func awaitProblem(t *testing.T, room *node.Room, words ...string) (problem error) {
	t.Helper()
	harness.Eventually(t, func() error {
		if problem = room.Status().Problem; problem == nil {
			return fmt.Errorf("the room's status has no problem")
		}
		for _, word := range words {
			if !strings.Contains(problem.Error(), word) {
				return fmt.Errorf("the room's problem lacks %q: %w", word, problem)
			}
		}
		return nil
	})
	return problem
}

func TestANodeThatMeetsNewerRecordsSaysThatItMustUpgrade(t *testing.T) {
	t.Parallel()
	for says, add := range map[string]func(*laterBuild){
		"format 3": (*laterBuild).addCommits,
		"kind 99":  func(b *laterBuild) { b.addEntry(99, 9, "name") },
		"a field":  func(b *laterBuild) { b.addEntry(7, 99, true) },
		"a column": func(b *laterBuild) { b.addEntry(6, 11, []byte("\xa2\x01\x02\x03\x81\xa3\x01\x61a\x03\x02\x17\xf5")) },
	} {
		t.Run("joining with "+says, func(t *testing.T) {
			if says == "format 3" {
				testenv.Long(t) // it waits for a timeout
			}
			t.Parallel()
			later := newLaterBuild(t)
			add(later)
			room, err := harness.New(t, 1, harness.Options{}).Peers[0].Node().Join(t.Context(), later.ticket.String())
			if err == nil {
				err = room.Synced(t.Context())
			}
			wantUpgrade(t, err, says)
		})
		t.Run("a member meeting "+says, func(t *testing.T) {
			t.Parallel()
			later, log := newLaterBuild(t), new(warnings)
			p := harness.New(t, 1, harness.Options{Configure: func(_ int, o *node.Options) { o.Logger = slog.New(slog.NewTextHandler(log, nil)) }}).Peers[0]
			room := must(p.Node().Join(t.Context(), later.ticket.String()))
			check(room.Synced(t.Context()))
			add(later)
			problem := awaitProblem(t, room)
			wantUpgrade(t, problem, says)
			wantUpgrade(t, problem, later.id.Member().String())

			const beats = 64
			pulls, from := later.pulls.Load(), later.beats.Load()
			harness.Eventually(t, func() error {
				if later.beats.Load() < from+beats {
					return fmt.Errorf("the link has ended")
				}
				return nil
			})
			if again, over := later.pulls.Load()-pulls, later.beats.Load()-from; again > over/8 {
				t.Errorf("it pulled %d more times in %d heartbeats", again, over)
			}
			wantEqual(t, "the warnings", log.count("must upgrade"), 1)
			wantEqual(t, "the live members", len(room.Status().Peers), 1)
			if says == "format 3" {
				wantEqual(t, "the commits that it can read", room.Status().Commits, 1)
			}
		})
	}
}

func TestALaterPeerVersionCanFallBackOrIsRefusedOnBothSides(t *testing.T) {
	net := share(t, 1, "")
	room, id, member := roomOf(t, net, net.Peers[0]), must(roles.ParseID(net.Room)), newRogue(t)
	must(member.net.Join(t.Context(), must(roles.ParseTicket(net.Peers[0].Invite("peer"))), "", nil))
	verdict := func(from *rogue, hello message) (reason, sentence string) {
		v := receiveFrom(newProber(t, from.id, net.Peers[0]).open(hello))
		if v == nil {
			t.Fatalf("%v got no answer", hello)
		}
		_, _ = cbor.Unmarshal(v[1], &reason), cbor.Unmarshal(v[2], &sentence) // a welcome has neither
		return reason, sentence
	}

	// The next version alone, whose purposes are of another type.
	onlyNext := message{1: peerVersion + 1, 2: "link", 3: id[:]}
	for _, from := range []*rogue{newRogue(t), member} {
		check(room.Status().Problem)
		if reason, sentence := verdict(from, onlyNext); reason != "protocol" || !strings.Contains(sentence, "older worldnode") {
			t.Errorf("the next version was told %s: %s", reason, sentence)
		}
	}
	wantUpgrade(t, room.Status().Problem, fmt.Sprint("peer protocol ", peerVersion+1))
	must(room.Ban(t.Context(), member.id.Member().String()))
	check(room.Status().Problem)

	both := newRogue(t)
	must(both.net.Join(t.Context(), must(roles.ParseTicket(net.Peers[0].Invite("peer"))), "", nil))
	if reason, sentence := verdict(both, message{1: peerVersion, 2: 1, 3: id[:], 4: 7, 11: peerVersion + 1}); reason != "" {
		t.Errorf("this version and the next were told %s: %s", reason, sentence)
	}
	if reason, sentence := verdict(both, message{1: peerVersion - 1, 2: 1, 3: id[:], 4: 8}); reason != "protocol" || !strings.Contains(sentence, "upgrade yours") {
		t.Errorf("the version before was told %s: %s", reason, sentence)
	}
}

func TestAMembersWordThatItIsNewerShutsNobodyOutAndLapses(t *testing.T) {
	t.Parallel()
	var ahead atomic.Int64
	net := harness.New(t, 2, harness.Options{Configure: func(_ int, o *node.Options) {
		o.Clock = func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	}})
	net.Share("")
	room, id, member := roomOf(t, net, net.Peers[0]), must(roles.ParseID(net.Room)), newRogue(t)
	must(member.net.Join(t.Context(), must(roles.ParseTicket(net.Peers[0].Invite("peer"))), "", nil))
	receiveFrom(newProber(t, member.id, net.Peers[0]).open(message{1: peerVersion + 1, 3: id[:]}))
	wantUpgrade(t, room.Status().Problem, fmt.Sprint("peer protocol ", peerVersion+1))
	wantEqual(t, "shut out", room.Status().ShutOut, false)
	ahead.Store(int64(11 * time.Minute))
	check(room.Status().Problem)
}
