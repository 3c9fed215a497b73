package election

import (
	"maps"
	"slices"
)

// Played returns the maps in which a player has a game, in order, as of the last Step. The result must not be changed.
// A host's own games are its logic and not players, or two hosts would keep each other's running for ever.
func (e *Elections) Played() []string {
	if e.playedAt == e.steps {
		return e.played
	}
	played := map[string]bool{}
	addGuests := func(stays []Stay) {
		for _, stay := range stays {
			played[stay.Map] = played[stay.Map] || stay.Game
		}
	}
	addGuests(e.self.Guests)
	for m, p := range e.peers {
		if !p.live() {
			continue
		}
		addGuests(p.Guests)
		if !p.Dedicated {
			for _, scope := range e.MapsOf(m) {
				played[scope] = played[scope] || p.Candidacies[scope].Game
			}
		}
	}
	maps.DeleteFunc(played, func(_ string, game bool) bool { return !game })
	e.played, e.playedAt = slices.Sorted(maps.Keys(played)), e.steps
	return e.played
}
