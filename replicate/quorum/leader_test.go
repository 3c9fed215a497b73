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
	q := New(self, room)
	q.SetStanding(standing)
	first := &Proposal{At: Position{Ballot: Ballot{Number: 1, Leader: self}}, Founded: 1, Voters: votersOf(all, self.Member)}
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
