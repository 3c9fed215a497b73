package node

import (
	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/internal/driver"
)

// Authority is who serves a room or one of its maps.
type Authority struct {
	Map string // "" for the room
	// Member serves chunks and grants claims, and Simulator runs the bots. Either is "" if there is none.
	Member, Simulator string
	// Term rises with each new Member.
	Term uint64
}

// Authority returns who serves a map, or with "" the room. A map that nobody is in has none.
func (r *Room) Authority(mapID string) Authority {
	return driver.Query(r.driver, func(e *engine.Engine) Authority { return Authority(e.Leadership.Of(mapID)) })
}

// Authorities returns the room's authority, and then that of each map in whose election this node has a part.
func (r *Room) Authorities() []Authority {
	return driver.Query(r.driver, func(e *engine.Engine) (all []Authority) {
		for _, leaders := range e.Leadership.All() {
			all = append(all, Authority(leaders))
		}
		return all
	})
}

// SetWilling says whether this node may be elected, or be the simulator. Saying
// no hands over whatever it serves at once.
func (n *Node) SetWilling(willing bool) {
	n.unwilling.Store(!willing)
	for _, r := range n.Rooms() {
		r.driver.Do(n.tellWilling)
	}
}

func (n *Node) tellWilling(e *engine.Engine) { e.Leadership.SetWilling(!n.unwilling.Load()) }
