package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/worldnode/worldnode/node/engine/authority"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/state"
)

const (
	// maxOpenMaps bounds the maps that a room follows, with those that only linger.
	maxOpenMaps = 1024
	// lingerTicks keeps a map open after its last view has gone, so that the view's last frames can be repaired if they are lost.
	lingerTicks = 4
)

// Maps decides which maps' realtime keys this node follows: those that its views are in or are loading, those in
// whose election it takes part, and on a host those whose kept keys it may be the last to hold.
type Maps struct {
	open map[string]*mapUse

	realtime   *state.Realtime
	leadership *authority.Leadership
	dedicated  bool
	changed    func(opened bool)
}

type mapUse struct{ holds, idleTicks int }

// Hold follows a map until a matching Release.
func (m *Maps) Hold(mapID string) {
	m.follow(mapID)
	m.open[mapID].holds++
	m.open[mapID].idleTicks = 0
}

// Release ends a Hold.
func (m *Maps) Release(mapID string) { m.open[mapID].holds-- }

// follow opens a map, and makes way for it if need be.
func (m *Maps) follow(mapID string) {
	if m.open[mapID] != nil {
		return
	}
	m.evict(func(other string) bool { return !m.realtime.Keeps(other) })
	m.evict(func(string) bool { return true }) // kept keys go last
	m.open[mapID] = &mapUse{}
	m.realtime.Open(mapID)
	m.changed(true)
}

func (m *Maps) evict(may func(mapID string) bool) {
	for mapID := range m.open {
		if len(m.open) >= maxOpenMaps && !m.inUse(mapID) && may(mapID) {
			m.close(mapID)
		}
	}
}

func (m *Maps) close(mapID string) {
	delete(m.open, mapID)
	m.realtime.Close(mapID)
	m.changed(false)
}

func (m *Maps) inUse(mapID string) bool {
	return m.open[mapID].holds > 0 || m.leadership.TakesPart(mapID)
}

// followOccupied has a host follow the maps that a member is in, even if it takes no part in their elections, since it is the last heir of their kept keys.
func (m *Maps) followOccupied(s election.State) {
	if !m.dedicated {
		return
	}
	for _, mapID := range slices.Sorted(maps.Keys(s.Candidacies)) {
		if mapID != "" && s.Candidacies[mapID].Present && len(m.open) < maxOpenMaps/2 {
			m.follow(mapID)
		}
	}
}

// guardsKeptKeys reports whether a host stays in a map for its kept keys, which come to it only once their writer has stopped lingering.
func (m *Maps) guardsKeptKeys(mapID string) bool {
	return m.dedicated && (m.realtime.Keeps(mapID) || m.leadership.Elections.Occupied(mapID))
}

func (m *Maps) tick() {
	for mapID, use := range m.open {
		use.idleTicks++
		if m.inUse(mapID) || m.guardsKeptKeys(mapID) {
			use.idleTicks = 0
		} else if use.idleTicks >= lingerTicks {
			m.close(mapID)
		}
	}
}

// AwaitOccupied calls done with the maps in which a player has a game, once they differ from known. Nil differs from any.
func (e *Engine) AwaitOccupied(ctx context.Context, known []string, done func(mapIDs []string, err error)) {
	played, sorted := e.Leadership.Elections.Played, slices.Compact(slices.Sorted(slices.Values(known)))
	e.waits.Until(ctx, forever, func() bool { return known == nil || !slices.Equal(played(), sorted) }, func(err error) {
		done(append([]string{}, played()...), err)
	})
}
