package quorum

import (
	"slices"
	"testing"

	"github.com/worldnode/worldnode/roles"
)

// callRoom keeps a leader's calls until they are answered.
type callRoom struct {
	Room
	hurried []byte
	answers map[byte][]func()
}

func (r *callRoom) Store(_ [][]byte, done func(error)) { done(nil) }

func (r *callRoom) Call(to roles.Member, req Request, unhurried bool, done func(Vote, error)) {
	if !unhurried {
		r.hurried = append(r.hurried, to[0])
	}
	r.answers[to[0]] = append(r.answers[to[0]], func() { done(Vote{Promised: req.Accept.At.Ballot}, nil) })
}

func TestALeaderHurriesOnlyTheWriterAndTheQuickestVoters(t *testing.T) {
	room := &callRoom{answers: map[byte][]func(){}}
	self := Voter{Member: roles.Member{1}}
	all, standing := []Voter{self}, Standing{Candidate: true}
	for m := byte(2); m <= 5; m++ {
		all = append(all, Voter{Member: roles.Member{m}})
		standing.Peers = append(standing.Peers, Peer{Voter: all[m-1]})
	}
	q := New(self, MaxVoters, room)
	q.SetStanding(standing)
	first := &Proposal{At: Position{Ballot: Ballot{Number: 1, Leader: self}}, Founded: 1, Voters: q.votersOf(all)}
	q.leader = &leader{current: first, phase: stored, established: true, followers: map[roles.Member]*follower{}}

	for _, round := range []struct {
		writer           byte
		hurried, answers []byte
	}{
		{2, []byte{2, 3, 4, 5}, []byte{2, 4}}, // nobody is known to be quick
		{2, []byte{2, 4}, []byte{2, 5}},       // 4 stalls
		{2, []byte{2, 5}, []byte{2, 5}},
		{3, []byte{2, 3}, []byte{2, 3}},
	} {
		chosen := false
		room.hurried = nil
		q.Propose([][]byte{{1}}, false, []roles.Member{{round.writer}}, func(_ Position, err error) { chosen = err == nil })
		q.Step()
		for _, m := range round.answers {
			for _, answer := range room.answers[m] {
				answer()
			}
			room.answers[m] = nil
		}
		q.Step()
		if !chosen || !slices.Equal(room.hurried, round.hurried) {
			t.Fatalf("in the round %v it hurries %v, and the proposal is chosen: %t", round, room.hurried, chosen)
		}
	}
}

func TestALargeRoomCostsItsLeaderOnlyTheVoters(t *testing.T) {
	room := &callRoom{answers: map[byte][]func(){}}
	self := Voter{Member: roles.Member{100}}
	standing := Standing{Candidate: true}
	for m := range byte(63) {
		standing.Peers = append(standing.Peers, Peer{Voter: Voter{Member: roles.Member{1 + m}}})
	}
	q := New(self, MaxVoters, room)
	first := &Proposal{At: Position{Ballot: Ballot{Number: 1, Leader: self}, Seq: 1}, Founded: 1, Voters: q.votersOf([]Voter{self})}
	q.leader = &leader{current: first, phase: stored, established: true, followers: map[roles.Member]*follower{}}
	settle := func() (voters []byte) {
		q.SetStanding(standing)
		for q.Step(); len(room.answers) > 0; q.Step() {
			due := room.answers
			room.answers = map[byte][]func(){}
			for _, answers := range due {
				for _, answer := range answers {
					answer()
				}
			}
		}
		for _, m := range membersOf(q.leader.current.all()) {
			voters = append(voters, m[0])
		}
		return voters
	}
	if got := settle(); !slices.Equal(got, []byte{1, 2, 3, 4, 5, 6, 7, 8, 100}) || slices.Max(room.hurried) != 8 {
		t.Fatalf("the voters are %v, and %v have been called", got, room.hurried)
	}

	standing.Peers = standing.Peers[1:]
	if got := settle(); !slices.Equal(got, []byte{2, 3, 4, 5, 6, 7, 8, 9, 100}) {
		t.Fatalf("after one has gone, the voters are %v", got)
	}

	room.hurried, standing.Peers = nil, slices.Insert(slices.Clone(standing.Peers), 0, Peer{Voter: Voter{Member: roles.Member{1}, Run: 2}})
	if settle(); room.hurried != nil {
		t.Errorf("an arrival has had %v called", room.hurried)
	}
}
