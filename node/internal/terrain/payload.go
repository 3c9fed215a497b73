package terrain

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/node/internal/interest"
	"github.com/worldnode/worldnode/state/chunk"
)

// Payload is what a view is given of one chunk. It is all of what the load called for, or the load has failed.
type Payload struct {
	Terrain *chunk.Chunk // with no objects; nil if the view has it already
	Objects []chunk.Object
	Built   *Built // nil unless the chunk is near
}

// Payload carries out one load of a stream. index gives the map as it is now.
func (l *Loader) Payload(ctx context.Context, index func(context.Context) (Index, error), load interest.Load) (r interest.Result[Payload]) {
	defer func() {
		if r.Err != nil {
			r.Payload = Payload{}
		}
	}()
	defer catch(&r.Err)
	mapID, size, source, err := resolve(ctx, index, load.Has.Coord)
	r.Blob, r.Err = source.Blob, err
	if err != nil || !source.Written() || !source.Edited() && source.Blob == load.Has.Blob && load.Want == load.Has.Detail {
		return r
	}
	var c *Content
	if source.Edited() {
		c, r.Err = l.Content(ctx, mapID, source)
	} else { // the view keeps it, so the cache need not
		c, r.Err = l.decode(ctx, mapID, source.Blob)
	}
	if r.Err != nil {
		return r
	}
	if r.Blob, r.Err = l.identify(c), c.Check(load.Has.Coord, size); r.Err != nil {
		return r
	}
	if r.Blob != load.Has.Blob {
		r.Payload.Terrain = c.Chunk.Terrain()
	}
	if load.Want == event.Near {
		if r.Payload.Built, r.Err = l.Load(ctx, mapID, source); r.Err == nil {
			r.Payload.Objects, r.Err = c.Chunk.Objects, r.Payload.Built.Check(load.Has.Coord, size)
		}
	}
	return r
}

func resolve(ctx context.Context, index func(context.Context) (Index, error), at chunk.Coord) (mapID string, size int, s Source, err error) {
	ix, err := index(ctx)
	if err != nil {
		return "", 0, s, err
	}
	defer ix.Release()
	if s, err = ix.Source(at); err != nil || !s.Written() {
		return ix.Map, 0, s, err
	}
	m, _, err := ix.Manifest()
	return ix.Map, m.ChunkSize, s, err
}

// catch, when deferred, turns a worker's panic into an error: one bad chunk must not end the game.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("loading the chunk failed inside the node: %v\n%s", cause, debug.Stack())
	}
}
