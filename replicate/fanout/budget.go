package fanout

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// demand is what one link would take of the uplink with no budget and no host.
type demand struct {
	fixed   float64 // heartbeats, elections and messages, which are never slowed
	frames  float64
	updates float64
	keys    float64 // one update of each key that is in motion
	packets float64
}

// at returns what the updates cost if a key is sent once in an interval, or with 0 at its full rate.
func (d demand) at(interval time.Duration) float64 {
	if interval == 0 {
		return d.updates
	}
	return min(d.updates, d.keys/interval.Seconds())
}

// claim is one link's part in a plan.
type claim struct {
	demand
	distance float64
	interval time.Duration // the result
}

// The budget slows a link through these intervals. None goes past SlowInterval until all have reached that.
var (
	firstSteps = []time.Duration{50 * time.Millisecond, 100 * time.Millisecond, 200 * time.Millisecond, SlowInterval}
	lastSteps  = []time.Duration{time.Second, 2 * time.Second}
)

// slow fits some links' updates into so many bytes a second, at the expense of the farthest. Those that are equally far are slowed alike.
func slow(claims []*claim, available float64) {
	slices.SortStableFunc(claims, func(a, b *claim) int { return cmp.Compare(b.distance, a.distance) })
	over := -available
	for _, c := range claims {
		over += c.updates
	}
	for _, steps := range [...][]time.Duration{firstSteps, lastSteps} {
		for rest := claims; len(rest) > 0 && over > 0; {
			alike := 1
			for alike < len(rest) && rest[alike].distance == rest[0].distance {
				alike++
			}
			for i := 0; i < len(steps) && over > 0; i++ {
				for _, c := range rest[:alike] {
					if saved := c.at(c.interval) - c.at(steps[i]); saved > 0 {
						c.interval, over = steps[i], over-saved
					}
				}
			}
			rest = rest[alike:]
		}
	}
}

// Budget is a node's uplink for realtime keys, which its rooms share. It is safe for concurrent use.
type Budget struct {
	Rate int64 // in bytes a second, or 0 for no limit

	mu     sync.Mutex
	wanted map[*Router]float64
}

// share notes what a room would use, and returns what it may: all that the others leave, or else an equal part.
func (b *Budget) share(room *Router, wanted float64) float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.wanted == nil {
		b.wanted = map[*Router]float64{}
	}
	delete(b.wanted, room)
	left, equal := float64(b.Rate), float64(b.Rate)/float64(len(b.wanted)+1)
	for _, theirs := range b.wanted {
		left -= min(theirs, equal)
	}
	if wanted > 0 {
		b.wanted[room] = wanted
	}
	return left
}
