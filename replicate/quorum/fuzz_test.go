package quorum

import (
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/roles"
)

// waitingRoom ends pulls and writes at once, and keeps calls until they are answered.
type waitingRoom struct {
	t     *testing.T
	calls []func(Vote, error)
}

func (r *waitingRoom) Pull(_ roles.Member, done func(error)) { done(nil) }
func (r *waitingRoom) Store(_ [][]byte, done func(error))    { done(nil) }
func (r *waitingRoom) Now() uint64                           { return 5 }

func (r *waitingRoom) Call(_ roles.Member, req Request, _ bool, done func(Vote, error)) {
	if req.Accept != nil && !req.Accept.wellFormed() || req.Prepare != nil && req.Prepare.Number > maxNumber {
		r.t.Fatalf("it sends what a voter would refuse: %+v, %+v", req.Prepare, req.Accept)
	}
	r.calls = append(r.calls, done)
}

// Whatever a member asks or answers, a node answers each request once, never takes back a promise, and sends only what is well formed.
func FuzzRequestsAndVotes(f *testing.F) {
	type step struct {
		_       struct{} `cbor:",toarray"`
		Request *Request
		Vote    *Vote // for the oldest call
		Ticks   uint8
	}
	self, peer := Voter{Member: roles.Member{1}, Run: 1}, Voter{Member: roles.Member{2}, Run: 1}
	theirs, ours := Ballot{Number: 3, Leader: peer}, Ballot{Number: 1, Leader: self}
	proposal := &Proposal{At: Position{Ballot: theirs, Seq: 1}, Founded: 1, Voters: &Voters{All: []Voter{self, peer}, TieBreaker: peer.Member}, Commits: [][]byte{{1}}}
	yes := step{Vote: &Vote{Run: 1, Promised: ours}}
	for _, steps := range [][]step{
		{yes, yes, yes, {Request: &Request{Prepare: &theirs}}},
		{{Request: &Request{Accept: proposal, Chosen: true}, Ticks: 1}, yes, {Vote: &Vote{Run: 1, Promised: Ballot{Number: 4, Leader: self}, Accepted: proposal}, Ticks: 30}},
	} {
		raw, err := cbor.Marshal(steps)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(raw)
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		var steps []step
		if cbor.Unmarshal(raw, &steps) != nil {
			return
		}
		room := &waitingRoom{t: t}
		q := New(self, MaxVoters, room)
		q.SetStanding(Standing{Candidate: true, Peers: []Peer{{Voter: peer}}, Members: []roles.Member{self.Member, peer.Member}})
		q.Step()
		for _, s := range steps {
			promised, answers := q.acceptor.promised, 0
			if s.Request != nil {
				if q.Serve(peer.Member, *s.Request, func(Vote, error) { answers++ }); answers != 1 {
					t.Fatalf("%+v is answered %d times", s.Request, answers)
				}
			}
			if s.Vote != nil && len(room.calls) > 0 {
				answer := room.calls[0]
				room.calls = room.calls[1:]
				answer(*s.Vote, nil)
			}
			q.Step()
			for range s.Ticks % 64 {
				q.Tick()
				q.Step()
			}
			if q.Idle() {
				q.Propose([][]byte{{2}}, false, nil, func(Position, error) {})
				q.Step()
			}
			if q.acceptor.promised.compare(promised) < 0 {
				t.Fatalf("its promise has gone from %+v to %+v", promised, q.acceptor.promised)
			}
		}
	})
}
