package replicate

import (
	"encoding/hex"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/replicate/internal/blobs"
	"github.com/worldnode/worldnode/replicate/internal/calls"
	"github.com/worldnode/worldnode/replicate/internal/relay"
	"github.com/worldnode/worldnode/replicate/internal/session"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/collision"
)

// everyMessage has each field of each message set, whether or not they are ever sent together.
func everyMessage() map[string]any {
	id, member, addrs := roles.ID{1}, roles.Member{2}, [][]byte{{3}}
	frame := state.Frame{Seq: 4, Entries: []state.FrameEntry{{Key: "k", Version: 5, Value: []byte{6}, Kept: true, ID: 56, Guest: []byte{80}}, {Key: "e"}}}
	span, sum := state.Span{Scope: "m", Digits: []byte{7}}, reconcile.Summarize(state.Sum{Count: 8, Words: [4]uint64{9, 10, 11, 12}})
	leaders := election.Leaders{Authority: member, Simulator: roles.Member{13}, Term: 14, Preferred: true, Dedicated: true, Guest: roles.Member{81}}
	mark := causal.Mark{Member: member, Run: 58, Seq: 59}
	return map[string]any{
		"protocol": wire.ProtocolID,
		"numbers":  []wire.Purpose{wire.Version, wire.ForLink, wire.ForJoin, wire.ForGossip, wire.ForSync, wire.ForRPC, wire.ForBlobs, wire.ForCircuit, wire.ForReservation, wire.ForProbe},
		"audience": []rpc.Audience{rpc.ToRoom, rpc.ToMap, rpc.ToMember, rpc.ToSimulator},
		"hello": wire.Hello{
			Version: 1, Purpose: wire.ForJoin, Room: id, Link: 15, Addrs: addrs, Because: roles.ID{16}, Moves: 17, To: member, Incarnation: &wire.Incarnation{ID: 18, Age: 70},
			Application: &roles.Application{Key: member, Proof: []byte{19}, Name: "n"},
		},
		"verdict":       wire.Verdict{Reason: roles.Banned, Message: "m", Ban: []byte{20}, Prove: true, Addrs: addrs, Tried: [][]byte{{21}}, Incarnation: &wire.Incarnation{ID: 71, Age: 72}, Newer: true},
		"relay-request": relay.Request{Key: []byte{73}, Room: id, Heads: []roles.ID{id}, Entries: [][]byte{{74}}},
		"relay-answer":  relay.Answer{Refusal: &wire.Verdict{Reason: roles.Banned}, Lacks: true, Have: []roles.ID{id}},
		"control": session.Message{
			Beat: &reconcile.Heartbeat{Digest: state.Fingerprint{22}, Entries: state.Fingerprint{23}, Scopes: map[string]uint64{"m": 24}, CaughtUp: true, Fresh: true, Checkpoints: 76,
				Gaps: []reconcile.Gap{{Gap: state.Gap{Cause: state.OverQuota, Writer: member, Map: "m", Key: "k", Version: 78, Size: 79}, Heard: true}},
			},
			Contacts: []roles.Contact{{Member: member, Addrs: addrs}}, Want: []string{"m"}, Snapshot: &ScopedFrame{Scope: "m", Frame: frame},
			Time: 75, Live: []roles.Member{member}, Tag: 57,
			Preferences: &fanout.Preferences{Focus: []fanout.Sphere{{Centre: [3]float64{1, 2, 3}, Radius: 4}}, Hosts: []fanout.Short{{25}}, Forwards: true, Upload: 77, Direct: true},
		},
		"request": reconcile.Request{
			Entries: &reconcile.EntriesRequest{Have: []roles.ID{id}, From: reconcile.Cursor{Entry: 26, Part: 27}}, Scopes: &reconcile.ScopesRequest{After: new("m")},
			Split: []state.Span{span}, List: []state.Span{span, span}, Fetch: []roles.ID{id},
			Stream: &reconcile.StreamRequest{Spans: []state.Span{span}, After: &id}, Aside: &reconcile.AsideRequest{After: &id},
			Pages: &reconcile.PagesRequest{IDs: []roles.ID{id}},
		},
		"reply": reconcile.Reply{
			Records: [][]byte{{28}}, Next: &reconcile.Cursor{Entry: 29, Part: 30}, Scopes: []reconcile.ScopeSummary{{Scope: "m", Summary: sum}},
			Summaries: [][16]reconcile.Summary{{1: sum}}, IDs: []roles.ID{id}, Done: 31, After: &id, Checkpoints: []roles.ID{id},
		},
		"packet": calls.Packet{
			State: &election.State{
				Able: true, Dedicated: true, Preferred: true, Behind: true,
				Candidacies: map[string]election.Candidacy{"m": {Present: true, Game: true, Heard: leaders, Term: 32, Last: member, Follows: true, Guest: roles.Member{82}}},
				Claims:      []election.Claim{{Scope: "m", Name: "n", Ask: 33, Grant: election.Grant{34, 35}, Guest: roles.Member{83}}},
				Verdicts:    []election.Verdict{{Asker: member, Ask: 36, Holder: roles.Member{37}, Grant: election.Grant{38, 39}, After: []causal.Mark{mark}, Unheld: true, Guest: roles.Member{84}}},
				Run:         61, Written: 62, Guests: []election.Stay{{Guest: member, Map: "m", Game: true}},
			},
			Clock: 40, Segment: &calls.Segment{Incarnation: 41, First: 42, Envelopes: []cbor.RawMessage{{0xa1, 1, 2}}, Yours: 43, Got: 44},
		},
		"envelope": calls.Envelope{
			ID: 45, Refusal: &wire.Verdict{Reason: roles.NotReady},
			Request: &rpc.Request{
				Ping: true, Message: &rpc.Message{To: rpc.ToMap, Scope: "m", Name: "n", Value: []byte{46}, ReplyTimeout: 47, Timeout: 60, After: mark, FromGuest: member, ToGuest: roles.Member{85}}, Digest: true,
				Queries: &rpc.Queries{Map: "m", Terrain: id, Queries: []collision.Query{{Kind: collision.Sweep, From: collision.Vec{1, 2, 3}, To: collision.Vec{4, 5, 6}, Radius: 7, Height: 8}}},
			},
			Response: &rpc.Response{Guest: member, After: mark, Digest: state.Fingerprint{63}, Time: 48, Count: 49, Value: []byte{50}, Answers: []collision.Answer{{Hit: true, Point: collision.Vec{1, 2, 3}, Normal: collision.Vec{4, 5, 6}, Distance: 7}}},
		},
		"piece-request": blobs.PieceRequest{ID: blob.ID{51}, Offset: 52, Length: 53},
		"piece-head":    blobs.PieceHead{Size: 54, Length: 55},
	}
}

// Nodes of this peer version send what testdata/pinned.txt holds. Once that is released, a line changes only with the version.
func TestPeerMessagesArePinned(t *testing.T) {
	pinned := map[string]string{}
	for line := range strings.Lines(string(must(os.ReadFile("testdata/pinned.txt")))) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		pinned[name] = text
	}
	for name, message := range everyMessage() {
		raw := must(cbor.Marshal(message))
		if got := hex.EncodeToString(raw); got != pinned[name] {
			t.Errorf("this is not the pinned line:\n%s %s", name, got)
		}
		forms := [][]byte{raw}
		if raw[0]>>5 == 5 { // a map, to which a later build may add
			forms = append(forms, append(append([]byte{raw[0] + 1}, raw[1:]...), 0x18, 99, 0x81, 0xa1, 1, 0x40))
		}
		for _, form := range forms {
			read := reflect.New(reflect.TypeOf(message))
			if err := wire.Decode(form, read.Interface()); err != nil || !reflect.DeepEqual(read.Elem().Interface(), message) {
				t.Errorf("%s is read as %+v, %v", name, read.Elem(), err)
			}
		}
	}
}
