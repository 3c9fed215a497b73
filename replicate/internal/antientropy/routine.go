package antientropy

import (
	"sync"
	"time"

	"github.com/worldnode/worldnode/replicate/internal/link"
)

const (
	// Routine pulls take about one part in routineShare of a core, but one starts at least every maxRoutinePause.
	routineShare    = 50
	maxRoutinePause = 30 * time.Second
)

// routinePace spaces out a room's routine pulls, from all of its members together. While everyone writes, every digest keeps moving, and
// a pull from any member shows what gossip has lost. Each one compares ids all over the log, so in a large log, or with many members, they would add up.
type routinePace struct {
	mu      sync.Mutex
	notTill time.Time
}

// begin reports whether one may start now.
func (r *routinePace) begin() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if now.Before(r.notTill) {
		return false
	}
	r.notTill = now.Add(maxRoutinePause)
	return true
}

// end takes the time that it has spent comparing.
func (r *routinePace) end(compared time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notTill = time.Now().Add(min(max(routineShare*compared, link.BeatInterval), maxRoutinePause))
}
