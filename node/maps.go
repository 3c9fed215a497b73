package node

import (
	"context"

	"github.com/worldnode/worldnode/replicate/election"
)

// This file keeps the maps that a room follows, for its views and its offices.

const (
	// maxOpenMaps bounds a room's open maps, with those that only linger.
	maxOpenMaps = 1024
	// lingerTicks keeps a map open after its last view has gone, so that the
	// view's last frames can be repaired if they are lost.
	lingerTicks = 4
)

// scopeUse counts the views that are in a map or loading it.
type scopeUse struct{ views, idleTicks int }

// openMap starts to follow a map, and makes way for it if need be. The caller holds r.mu.
func (r *Room) openMap(mapID string) {
	if r.scopes[mapID] != nil {
		return
	}
	for other := range r.scopes {
		if len(r.scopes) >= maxOpenMaps && !r.inUse(other) && !r.live.Keeps(other) {
			r.closeMap(other)
		}
	}
	for other := range r.scopes { // kept keys go last
		if len(r.scopes) >= maxOpenMaps && !r.inUse(other) {
			r.closeMap(other)
		}
	}
	r.scopes[mapID] = &scopeUse{}
	r.live.Open(mapID)
	if r.notes.Joining { // its fetches so far have left this map out
		r.causes.Forget()
	}
	r.outbox.scopes = true
	r.flush()
}

func (r *Room) closeMap(mapID string) {
	delete(r.scopes, mapID)
	r.live.Close(mapID)
	r.outbox.scopes = true
	r.flush()
}

func (r *Room) inUse(mapID string) bool {
	_, seated := r.offices[mapID]
	return seated || r.scopes[mapID].views > 0
}

// followOccupied has a host follow the maps that a member is in, even if it takes no part
// in their elections, since it is the last heir of their kept keys. The caller holds r.mu.
func (r *Room) followOccupied(s election.State) {
	for mapID, seat := range s.Candidacies {
		if mapID != "" && seat.Present && len(r.scopes) < maxOpenMaps/2 {
			r.openMap(mapID)
		}
	}
}

// loadMap holds a map for a view once it can be shown whole. The caller holds r.mu.
func (r *Room) loadMap(ctx context.Context, mapID string) error {
	r.openMap(mapID)
	r.scopes[mapID].views++
	r.scopes[mapID].idleTicks = 0
	err := r.awaitScope(ctx, mapID)
	if err == nil {
		err = r.plantStarter(ctx, mapID)
	}
	if err != nil {
		r.scopes[mapID].views--
	}
	return err
}

// release takes a view out of the room, with its realtime keys. The caller holds r.mu.
func (r *Room) release(v *View) {
	if !r.views[v] {
		return
	}
	delete(r.views, v)
	mapID := v.Map()
	r.scopes[mapID].views--
	r.live.DropView(v.id, mapID)
	r.live.DropView(v.id, "")
	r.showLive()
	r.dropClaims(v, mapID)
	r.dropClaims(v, "")
	r.stand(nil)
}

// closeIdleMaps counts a tick. The caller holds r.mu.
func (r *Room) closeIdleMaps() {
	for mapID, use := range r.scopes {
		// A host stays for the kept keys, which come to it only once their writer has stopped lingering.
		if use.idleTicks++; r.inUse(mapID) || r.node.dedicated && (r.live.Keeps(mapID) || r.elections.Occupied(mapID)) {
			use.idleTicks = 0
		} else if use.idleTicks >= lingerTicks {
			r.closeMap(mapID)
		}
	}
}
