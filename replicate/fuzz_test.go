package replicate

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"
	"unicode"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/internal/blobs"
	"github.com/worldnode/worldnode/replicate/internal/calls"
	"github.com/worldnode/worldnode/replicate/internal/contacts"
	"github.com/worldnode/worldnode/replicate/internal/session"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/collision"
)

func framed(message any) []byte {
	raw := must(cbor.Marshal(message))
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(raw))), raw...)
}

// Each message of a stream is read as every kind, and handed to the rules that do no I/O.
func FuzzPeerMessages(f *testing.F) {
	peer := roles.NewIdentity([32]byte{1}).Member()
	leaders := election.Leaders{Authority: peer, Simulator: peer, Term: 1}
	declared := &election.State{
		Able: true, Candidacies: map[string]election.Candidacy{"": {Present: true, Game: true, Heard: leaders, Term: 1, Last: peer, Follows: true}, "m": {Present: true}},
		Claims: []election.Claim{{Name: "door", Ask: 1}, {Scope: "m", Name: "car", Grant: election.Grant{1, 1}}}, Verdicts: []election.Verdict{{Asker: owner.Member(), Ask: 1, Holder: peer}},
	}
	call := calls.Envelope{ID: 1, Request: &rpc.Request{Queries: &rpc.Queries{Map: "m", Queries: []collision.Query{{Kind: collision.Sweep, To: collision.Vec{1, 2, 3}, Radius: 1}}}}}
	addrs := [][]byte{{4, 127, 0, 0, 1, 6, 0, 80}}
	f.Add(framed(wire.Hello{Version: wire.Version, Purpose: wire.ForJoin, Addrs: addrs, Application: &roles.Application{Proof: make([]byte, 128)}}))
	f.Add(framed(wire.Verdict{Reason: roles.Banned, Message: "no", Ban: first.Raw}))
	f.Add(framed(session.Message{Beat: &reconcile.Heartbeat{Scopes: map[string]uint64{"": 1}}, Contacts: []roles.Contact{{Member: peer, Addrs: addrs}}, Want: []string{"m"}}))
	f.Add(framed(session.Message{Snapshot: &ScopedFrame{Frame: state.Frame{Seq: 1, Entries: []state.FrameEntry{{Key: "k", Version: 1, Value: []byte{1}}}}}}))
	f.Add(framed(call))
	f.Add(append(framed(calls.Packet{State: declared}), framed(calls.Packet{Segment: &calls.Segment{Incarnation: 2, Envelopes: []cbor.RawMessage{must(cbor.Marshal(call))}, Yours: 1, Got: 1}})...))
	log, ticket := must(roles.NewLog(first)), roles.Ticket{Room: first.ID}
	invite := must(owner.SignEntry(first.ID, log.Heads(), 0, roles.Change{Kind: roles.Invite, Key: ticket.Key(), Role: routes.Peer}, nil))
	must(0, log.Add(invite))
	admit := roles.Change{Kind: roles.Admit, Member: peer, Invite: invite.ID, Proof: ticket.Apply(roles.NewIdentity([32]byte{1}), "").Proof}
	must(0, log.Add(must(owner.SignEntry(first.ID, log.Heads(), 0, admit, nil))))
	members := log.State()

	f.Fuzz(func(t *testing.T, stream []byte) {
		elections := election.New(members, causal.NewTracker(owner.Member(), 1))
		elections.SetSelf(election.Self{Able: true, Dedicated: true, Scopes: map[string]bool{"m": true}})
		book := contacts.NewBook(nil, nil)
		for r := bytes.NewReader(stream); ; {
			data, err := wire.ReadMessage(r, 4<<20)
			if err != nil {
				return
			}
			if h := new(wire.Hello); wire.Decode(data, h) == nil && h.Application != nil {
				if change, _ := members.Admission(owner.Member(), roles.Member{2}, *h.Application, epoch); change != nil {
					t.Fatal("a stranger was admitted with no proof")
				}
			}
			if v := new(wire.Verdict); wire.Decode(data, v) == nil && strings.ContainsFunc(v.Err().Error(), unicode.IsControl) {
				t.Fatalf("the refusal %q is not safe to print", v.Err())
			}
			if n := new(session.Message); wire.Decode(data, n) == nil && (n.Beat == nil || n.Beat.Check() == nil) {
				for _, c := range n.Contacts {
					book.Learn(c, false)
				}
				kept, _ := book.Since(0)
				for _, c := range kept {
					if len(c.Addrs) > contacts.MaxAddrs {
						t.Fatal("too many addresses were kept")
					}
				}
			}
			if e := new(calls.Envelope); wire.Decode(data, e) == nil && e.Request != nil && e.Request.Queries != nil {
				for _, q := range e.Request.Queries.Queries {
					_ = q.Check(32)
				}
			}
			_ = wire.Decode(data, new(blobs.PieceRequest))

			var p calls.Packet
			if wire.Decode(data, &p) != nil {
				continue
			}
			if p.State != nil && p.State.Check() == nil {
				elections.Hear(peer, *p.State)
				elections.Tick(map[roles.Member]bool{peer: true})
				if own := elections.Step().State; own != nil && own.Check() != nil {
					t.Fatalf("a member's state made this node's own one that others refuse: %+v", own)
				}
			}
		}
	})
}
