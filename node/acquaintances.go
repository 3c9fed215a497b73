package node

import (
	"time"

	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/roles"
)

// acquaintancesNote is a room's []replicate.LastSeen.
const acquaintancesNote = "acquaintances"

func (p replica) LastSeen() (known []replicate.LastSeen) {
	if err := p.room.node.readNote(p.room.id, acquaintancesNote, &known); err != nil {
		p.room.log.Warn("members are called in no order", "err", err)
	}
	return known
}

func (p replica) SaveLastSeen(known []replicate.LastSeen) {
	p.room.node.tryNote(p.room.id, acquaintancesNote, known)
}

// clockOf returns what a member's clock reads now, as far as this node knows. An
// invite is dated by its maker's clock, so that is the one by which it expires.
func (r *Room) clockOf(member roles.Member) time.Time {
	if r.mesh == nil {
		return r.node.now()
	}
	return r.mesh.ClockOf(member)
}
