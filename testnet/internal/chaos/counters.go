package chaos

import (
	"fmt"
	"sync"
)

// counters is the record of adds, each of which adds 1. It is safe for concurrent use.
type counters struct {
	mu     sync.Mutex
	bounds map[place]bounds
}

// bounds counts the adds that a counter must hold, and those that it may.
type bounds struct{ least, most hash }

func newCounters() *counters { return &counters{bounds: map[place]bounds{}} }

// begin records an add before it is sent, and returns what records that it was acknowledged.
func (c *counters) begin(p place) (acked func()) {
	c.raise(p, bounds{most: 1})
	return func() { c.raise(p, bounds{least: 1}) }
}

func (c *counters) raise(p place, by bounds) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bounds[p] = bounds{c.bounds[p].least + by.least, c.bounds[p].most + by.most}
}

// settle judges the sums that all the nodes hold, and counts on from them.
func (c *counters) settle(held map[place]hash) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for p, b := range c.bounds {
		sum := held[p]
		switch {
		case sum < b.least:
			return fmt.Errorf("%w: %v is %d, after %d adds", ErrLost, p, sum, b.least)
		case sum > b.most:
			return fmt.Errorf("%w: %v is %d, after at most %d adds", errInvented, p, sum, b.most)
		}
		if b.least = sum; !p.is(decidedCounter) { // a decision that is in doubt may yet be applied
			b.most = sum
		}
		c.bounds[p] = b
	}
	return nil
}
