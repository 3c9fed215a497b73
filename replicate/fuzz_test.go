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
	office := election.Leaders{Authority: peer, Simulator: peer, Term: 1}
	stance := &election.State{
		Able: true, Candidacies: map[string]election.Candidacy{"": {Present: true, Game: true, Heard: office, Term: 1, Last: peer, Follows: true}, "m": {Present: true}},
		Claims: []election.Claim{{Name: "door", Ask: 1}, {Scope: "m", Name: "car", Grant: election.Grant{1, 1}}}, Verdicts: []election.Verdict{{Asker: owner.Member(), Ask: 1, Holder: peer}},
	}
	letter := envelope{ID: 1, Letter: &rpc.Request{Queries: &rpc.Queries{Map: "m", Queries: []collision.Query{{Kind: collision.Sweep, To: collision.Vec{1, 2, 3}, Radius: 1}}}}}
	addrs := [][]byte{{4, 127, 0, 0, 1, 6, 0, 80}}
	f.Add(framed(hello{Version: wireVersion, Purpose: forJoin, Addrs: addrs, Application: &roles.Application{Proof: make([]byte, 128)}}))
	f.Add(framed(verdict{Reason: roles.Banned, Message: "no", Ban: first.Raw}))
	f.Add(framed(note{Beat: &reconcile.Heartbeat{Scopes: map[string]uint64{"": 1}}, Contacts: []roles.Contact{{Member: peer, Addrs: addrs}}, Want: []string{"m"}}))
	f.Add(framed(rumour{Frame: &state.Frame{Seq: 1, Entries: []state.FrameEntry{{Key: "k", Version: 1, Value: []byte{1}}}}}))
	f.Add(framed(letter))
	f.Add(append(framed(packet{Stance: stance}), framed(packet{Mail: &mail{Session: 2, Envelopes: []cbor.RawMessage{must(cbor.Marshal(letter))}, Yours: 1, Got: 1}})...))
	log, ticket := must(roles.NewLog(first)), roles.Ticket{Room: first.ID}
	invite := must(owner.SignEntry(first.ID, log.Heads(), 0, roles.Change{Kind: roles.Invite, Key: ticket.Key(), Role: routes.Peer}, nil))
	must(0, log.Add(invite))
	admit := roles.Change{Kind: roles.Admit, Member: peer, Invite: invite.ID, Proof: ticket.Apply(roles.NewIdentity([32]byte{1}), "").Proof}
	must(0, log.Add(must(owner.SignEntry(first.ID, log.Heads(), 0, admit, nil))))
	members := log.State()

	f.Fuzz(func(t *testing.T, stream []byte) {
		elections := election.New(members, causal.NewTracker(owner.Member(), 1))
		elections.SetSelf(election.Self{Able: true, Dedicated: true, Scopes: map[string]bool{"m": true}})
		var box mailbox
		box.put([]byte{1})
		contacts := book{entries: map[roles.Member]*bookEntry{}}
		for r := bytes.NewReader(stream); ; {
			data, err := readMessage(r, maxPacket)
			if err != nil {
				return
			}
			if h := new(hello); decode(data, h) == nil && h.Application != nil {
				if change, _ := members.Admission(owner.Member(), roles.Member{2}, *h.Application, epoch); change != nil {
					t.Fatal("a stranger was admitted with no proof")
				}
			}
			if v := new(verdict); decode(data, v) == nil && strings.ContainsFunc(v.err().Error(), unicode.IsControl) {
				t.Fatalf("the refusal %q is not safe to print", v.err())
			}
			if n := new(note); decode(data, n) == nil && (n.Beat == nil || n.Beat.Check() == nil) {
				for _, c := range n.Contacts {
					if contacts.learn(c, false); len(contacts.entries[c.Member].addrs()) > maxAddrs {
						t.Fatal("too many addresses were kept")
					}
				}
			}
			if e := new(envelope); decode(data, e) == nil && e.Letter != nil && e.Letter.Queries != nil {
				for _, q := range e.Letter.Queries.Queries {
					_ = q.Check(32)
				}
			}
			_, _ = decode(data, new(rumour)), decode(data, new(pieceRequest))

			var p packet
			if decode(data, &p) != nil {
				continue
			}
			if p.Mail != nil {
				box.take(1, *p.Mail)
				box.next(1, 0)
			}
			if p.Stance != nil && p.Stance.Check() == nil {
				elections.Hear(peer, *p.Stance)
				elections.Tick(map[roles.Member]bool{peer: true})
				if own := elections.Step().State; own != nil && own.Check() != nil {
					t.Fatalf("a member's stance made this node's own one that others refuse: %+v", own)
				}
			}
		}
	})
}
