package engine

import (
	"time"

	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/state"
)

// expirer has the log follow the room's clock while nothing else is being written. Any update does that, even an empty one.
type expirer struct {
	state.Expiry        // as of the last group
	queued, failed bool // after a failure it waits for a tick

	commits *commitq.Queue
	now     func() int64
}

// step returns how long it is until the next lifetime ends, or 0 if there is nothing to wait for.
func (x *expirer) step() time.Duration {
	if x.queued || x.failed || x.Next == state.Never {
		return 0
	}
	left := x.Next - x.now()
	if left <= 0 {
		x.update()
		return 0
	}
	return time.Duration(min(left, time.Hour.Microseconds())) * time.Microsecond
}

// tick notices a clock that has been put back.
func (x *expirer) tick() {
	x.failed = false
	if !x.queued && x.now() < x.AsOf {
		x.update()
	}
}

func (x *expirer) update() {
	x.queued = true
	x.commits.Add(&commitq.Job{Done: func(err error) { x.queued, x.failed = false, err != nil }})
}
