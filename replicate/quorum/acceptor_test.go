package quorum

import (
	"errors"
	"testing"

	"github.com/worldnode/worldnode/roles"
)

// slowRoom ends pulls at once, and keeps its writes waiting.
type slowRoom struct {
	Room
	writes []func(error)
}

func (r *slowRoom) Pull(_ roles.Member, done func(error)) { done(nil) }

func (r *slowRoom) Store(_ [][]byte, done func(error)) { r.writes = append(r.writes, done) }

// offer has a voter accept a chosen proposal of the largest size.
func offer(a *acceptor, seq uint64) (refusal error) {
	at := Position{Ballot: Ballot{Number: 1}, Seq: seq}
	a.accept(&Proposal{At: at, Commits: largest}, true, func(_ Vote, err error) { refusal = err })
	return refusal
}

var largest = [][]byte{make([]byte, MaxSize)}

func TestAVoterWhoseDiskFallsBehindTakesNoMoreUntilItHasCaughtUp(t *testing.T) {
	room := new(slowRoom)
	a := &acceptor{room: room}
	seq := uint64(1)
	for ; offer(a, seq) == nil; seq++ {
		if len(room.writes) > 100 {
			t.Fatal("it takes proposals without limit")
		}
	}
	for _, done := range room.writes {
		done(nil)
	}
	if err := offer(a, seq); err != nil {
		t.Errorf("after its writes it says %v", err)
	}
}

func TestAVoterKeepsAProposalThatItCouldNotStoreUntilItNeedsTheNext(t *testing.T) {
	room, full := new(slowRoom), errors.New("the disk is full")
	a := &acceptor{room: room}
	if err := errors.Join(offer(a, 1), offer(a, 2)); err != nil {
		t.Fatal(err)
	}
	room.writes[0](nil)
	room.writes[1](full)
	if a.accepted == nil || a.accepted.At.Seq != 2 {
		t.Fatalf("it would hand a successor %+v", a.accepted)
	}
	if err := offer(a, 3); err != nil {
		t.Fatal(err)
	}
	room.writes[2](full) // its second try
	if a.accepted != nil {
		t.Error("it vouches for a log that it lacks a part of")
	}
}
