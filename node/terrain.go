package node

import (
	"context"
	"log/slog"
	"sync"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/internal/driver"
	"github.com/worldnode/worldnode/node/internal/terrain"
	"github.com/worldnode/worldnode/roles"
)

// roomTerrain is the maps of one room: it reads their indexes, edits them (chunkedit.go) and answers collision queries (collide.go).
type roomTerrain struct {
	driver    *driver.Driver
	loader    *terrain.Loader
	referee   *terrain.Referee // nil unless asked for
	dedicated bool
	log       *slog.Logger
	editing   sync.Mutex // held while a map's chunks are edited; taken before the room's lock
}

func (t *roomTerrain) Loader() *terrain.Loader { return t.loader }

// Index returns a map's index, which the caller releases, once the first sync has
// brought the map. Unless whole is set, it may be halfway through a replacement.
func (t *roomTerrain) Index(ctx context.Context, mapID string, whole bool) (index terrain.Index, err error) {
	if err := roles.CheckMap(mapID); err != nil {
		return index, err
	}
	err = t.driver.Await(ctx, func(e *engine.Engine, done func(error)) {
		e.Arrivals.Durable(ctx, mapID, func(err error) {
			switch {
			case e.Presence.Closed:
				err = errLeft
			case err != nil && ctx.Err() != nil:
				err = ErrNotReady.Errorf("the map %q has not finished arriving; try again", mapID)
			case err == nil:
				index = terrain.IndexOf(e.Commits.Snapshot(), mapID)
			}
			done(err)
		})
	})
	if err == nil && whole {
		if err = index.CheckWhole(); err != nil {
			index.Release()
		}
	}
	return index, err
}
