package node

import (
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/node/engine"
)

// Guests are told of realtime changes in rounds, whose interval grows with the number of guests that are being told of
// any. That holds a host to about one packet of them for each pacePerGuest, in all of its rooms together.
const (
	pacePerGuest = 100 * time.Microsecond
	// Up to unpacedGuests, a host has the time to send each change at once.
	unpacedGuests = 16
	maxGuestPace  = 33 * time.Millisecond
)

// guestPace is one room's part in that.
type guestPace struct {
	here       int64
	everywhere *atomic.Int64
}

// count replaces the room's share of the busy guests, and returns how many the node has.
func (p *guestPace) count(here int64) int64 {
	total := p.everywhere.Add(here - p.here)
	p.here = here
	return total
}

func (p *guestPace) tickLocked(e *engine.Engine) {
	busy := p.count(int64(e.Views.TakeBusyGuests()))
	e.PaceGuests(min(time.Duration(max(busy-unpacedGuests, 0))*pacePerGuest, maxGuestPace))
}
