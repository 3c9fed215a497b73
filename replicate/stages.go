package replicate

import "sync"

// Stage is how far a join has got.
type Stage uint8

// The stages, in order. A join skips those that it does not need.
const (
	Calling   Stage = iota + 1 // the members that the invite names
	Searching                  // the DHT, for any member
	Punching                   // a hole to a member that has answered through a public relay
	Asking                     // a member for admission
)

// stages reports each stage that any of a join's tries is the first to reach.
type stages struct {
	report func(Stage) // may be nil

	mu      sync.Mutex
	reached Stage
}

func (s *stages) reach(stage Stage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stage > s.reached && s.report != nil {
		s.reached = stage
		s.report(stage)
	}
}
