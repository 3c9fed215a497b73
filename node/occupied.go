package node

import (
	"context"

	"github.com/worldnode/worldnode/node/engine"
)

// OccupiedMaps gives the maps in which a player has a game, in order: another member, or a guest of any host. The games of this
// node's own member and of other hosts do not count. With known, even an empty one, it first waits until the maps differ from that.
func (r *Room) OccupiedMaps(ctx context.Context, known []string) *Later[[]string] {
	result := newLater[[]string]()
	r.driver.Do(func(e *engine.Engine) {
		e.AwaitOccupied(ctx, known, func(maps []string, err error) { result.settle(maps, err) })
	})
	return result
}
