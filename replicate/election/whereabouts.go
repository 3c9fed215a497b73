package election

import (
	"slices"

	"github.com/worldnode/worldnode/roles"
)

// MapsOf returns the maps that another member's games are in, by its latest
// stance. For a member with no game, it returns those that its tools are in.
func (e *Elections) MapsOf(m roles.Member) []string {
	p := e.peers[m]
	if p == nil {
		return nil
	}
	hasGame := p.Candidacies[""].Game
	var maps []string
	for scope, seat := range p.Candidacies {
		if scope != "" && seat.Present && seat.Game == hasGame {
			maps = append(maps, scope)
		}
	}
	slices.Sort(maps)
	return maps[:min(len(maps), maxPresent)]
}
