package node

import (
	"time"

	"github.com/worldnode/worldnode/replicate/rpc"
)

const (
	// The authority's clock is read at every tick until there are firstSamples, and then at every clockTicks'th.
	firstSamples = 4
	clockTicks   = 4
	pingTimeout  = 2 * time.Second
)

// Now returns the room's time, which all its live members share to within about
// half their round trip. It starts as its first authority's wall clock, and goes
// on through handovers. It never runs backwards, except by more than a second at
// once, on meeting an authority whose clock is that far behind.
func (r *Room) Now() time.Time { return time.UnixMicro(r.clock.Now(r.node.now())) }

// followClock starts to follow a new authority. The caller holds r.mu.
func (r *Room) followClock() {
	if !r.office("").Vacant() {
		r.clock.Reset()
		r.sampleClock()
	}
}

// sampleClock asks the authority for the time. The caller holds r.mu.
func (r *Room) sampleClock() {
	authority, sent := r.office("").Authority, r.node.now()
	if !r.peers[authority] {
		return
	}
	// One that is lost is made up for by the next.
	_ = r.mesh.Call(authority, rpc.Request{Ping: true}, pingTimeout, func(answer rpc.Response, err error) {
		now := r.node.now()
		r.mu.Lock()
		defer r.mu.Unlock()
		if err == nil && r.office("").Authority == authority {
			r.clock.Sample(sent, now, answer.Time)
		}
	})
}
