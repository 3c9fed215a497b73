package engine

import (
	"time"

	"github.com/worldnode/worldnode/node/engine/authority"
	"github.com/worldnode/worldnode/node/engine/presence"
	"github.com/worldnode/worldnode/node/internal/clock"
	"github.com/worldnode/worldnode/replicate/rpc"
)

const (
	// The authority's clock is read at every tick until there are firstSamples, and then at every sampleTicks'th.
	firstSamples  = 4
	sampleTicks   = 4
	sampleTimeout = 2 * time.Second
)

// Clock keeps the room's time by asking the room's authority for it, as in Cristian's algorithm.
type Clock struct {
	time  *clock.Clock
	ticks int

	presence   *presence.Presence
	leadership *authority.Leadership
	out        *effects
	local      func() time.Time
}

func newClock(p *presence.Presence, l *authority.Leadership, out *effects, local func() time.Time) *Clock {
	return &Clock{time: clock.New(local()), presence: p, leadership: l, out: out, local: local}
}

// Now returns the room's time in Unix microseconds. It needs no lock.
func (c *Clock) Now() int64 { return c.time.Now(c.local()) }

func (c *Clock) guess(theirs int64) { c.time.Guess(c.local(), theirs) }

func (c *Clock) followAuthority() {
	if !c.leadership.Leaders("").Vacant() {
		c.time.Reset()
		c.sample()
	}
}

func (c *Clock) tick() {
	c.ticks++
	if c.ticks%sampleTicks == 0 || c.time.Samples() < firstSamples {
		c.sample()
	}
}

// sample does not try again if its call is lost, since the next makes up for it.
func (c *Clock) sample() {
	authority, sent := c.leadership.Leaders("").Authority, c.local()
	if !c.presence.Online(authority) {
		return
	}
	c.out.Call(authority, rpc.Request{Ping: true}, sampleTimeout, func(answer rpc.Response, err error) {
		if err == nil && c.leadership.Leaders("").Authority == authority {
			c.time.Sample(sent, c.local(), answer.Time)
		}
	})
}
