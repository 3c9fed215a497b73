package interest

import (
	"testing"
	"time"

	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/chunk"
)

func TestAChunkThatIsDugDuringEveryLoadStillArrives(t *testing.T) {
	var s Stream[int]
	var now time.Time
	s.Move(chunk.Coord{}, Radii{})
	for round := range 3 {
		loads, cancelled := s.Start(now)
		if len(loads) != 1 || len(cancelled) > 0 {
			t.Fatalf("round %d starts %v and cancels %v", round, loads, cancelled)
		}
		if round < 2 {
			s.CellsEdited(chunk.Coord{})
		}
		s.Finish(loads[0].Generation, Result[int]{Blob: blob.ID{byte(round + 1)}, Payload: round})
		if d, ok := s.Take(now); !ok || d.Payload != round {
			t.Fatalf("round %d delivers %+v", round, d)
		}
	}
	if backlog := s.Counts().Backlog; backlog != 0 {
		t.Errorf("the backlog is %d after the last edit", backlog)
	}
}
