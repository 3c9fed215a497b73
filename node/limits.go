package node

import (
	"sync"
	"time"

	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/roles"
)

// This file keeps one member from taking what a room has for all of them.

// intake is what each member has waiting in a room. The zero value is ready.
type intake struct {
	requests map[roles.Member]int // how many of Room.requests are each one's; under Room.mu

	mu      sync.Mutex // taken after Room.mu
	inboxes map[roles.Member]*inbox
}

type inbox struct{}

// lockFor takes r.mu for work that a member has brought, and returns the time for unlockFor.
func (r *Room) lockFor() time.Time {
	r.mu.Lock()
	return time.Now()
}

// unlockFor lets go of r.mu, and charges the member for having held it.
func (r *Room) unlockFor(member roles.Member, lane replicate.Lane, since time.Time) {
	r.mu.Unlock()
	if r.mesh != nil {
		r.mesh.Charge(member, lane, since)
	}
}
