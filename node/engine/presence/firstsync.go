package presence

import "github.com/worldnode/worldnode/replicate/reconcile"

// FirstSync is the state machine of a join, from admission until this node holds the whole room:
//
//	          a member lists          the last scope          the disk has
//	          its scopes              has arrived             recorded that
//	admitted ────────────▶ fetching ────────────▶ recording ────────────▶ done
//	                          ▲                       │
//	                          └───── it could not ────┘
//
// Only the end is stored, so a node that restarts before it is admitted again, and keeps the commits that it
// has. Views can enter a scope as soon as that has arrived. The zero value is done, as for the room's creator.
type FirstSync struct {
	phase    phase
	progress reconcile.Progress // from fetching on
}

type phase uint8

const (
	done phase = iota
	admitted
	fetching
	recording
)

// Admitted returns the state of a node that holds the membership, and perhaps nothing else.
func Admitted() FirstSync { return FirstSync{phase: admitted} }

// Advance takes the progress of a pull. If it returns true the room is whole, and the caller stores that and then calls Recorded.
func (s *FirstSync) Advance(p reconcile.Progress) (record bool) {
	switch {
	case s.phase == done || s.phase == recording:
		return false
	case len(p.Pending) == 0:
		// Waiting views are kept waiting, so that they enter a room in whose elections this node can stand.
		s.phase, s.progress.Total = recording, p.Total
		return true
	}
	s.phase, s.progress = fetching, p
	return false
}

// Recorded takes the result of storing the end of the first sync.
func (s *FirstSync) Recorded(ok bool) {
	if ok {
		*s = FirstSync{}
	} else { // every scope can be played in, and the next pull tries again
		s.phase, s.progress.Pending = fetching, map[string]bool{}
	}
}

// Done reports whether this node holds the whole room.
func (s *FirstSync) Done() bool { return s.phase == done }

// Has reports whether all of a scope has arrived. A map needs the room-wide scope too.
func (s *FirstSync) Has(scope string) bool {
	pending := s.progress.Pending
	return s.phase == done || pending != nil && !pending[""] && !pending[scope]
}

// Expected returns how many commits the room has, or 0 if no member has said so yet or the first sync is done.
func (s *FirstSync) Expected() uint64 { return s.progress.Total }
