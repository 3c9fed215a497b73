package node

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/worldnode/worldnode/node/internal/terrain"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/chunk"
)

const (
	// spawnRadius is how far around the spawn, in chunks, LoadContent goes.
	spawnRadius = 2
	spawnLoads  = 16 // at once
)

// Content is what LoadContent has loaded.
type Content struct {
	// Written is whether the map has any chunk, near its spawn or not.
	Written        bool
	Chunks, Shapes int
	// Problem is why a chunk there is not among them: it is no chunk, or not of the map's size.
	Problem error
}

// LoadContent fetches the chunks around a map's spawn and builds their
// collision. With ErrNotReady, the map or some of those chunks have yet to arrive.
func (r *Room) LoadContent(ctx context.Context, mapID string) (c Content, err error) {
	index, err := r.index(ctx, mapID)
	if err != nil {
		return c, err
	}
	m, _, err := index.Manifest()
	empty, emptyErr := index.Empty()
	var places []chunk.Coord
	var ids []blob.ID
	if err = errors.Join(err, emptyErr); err == nil {
		var box terrain.Box
		for i, at := range chunk.CoordOf(m.Spawn, m.ChunkSize) {
			box.Min[i], box.Max[i] = at-spawnRadius, at+spawnRadius
		}
		err = index.Scan(box, func(at chunk.Coord, id blob.ID) bool {
			places, ids = append(places, at), append(ids, id)
			return true
		})
	}
	if index.Release(); err != nil {
		return c, err
	}

	c.Written = !empty
	var mu sync.Mutex
	var loading errgroup.Group
	loading.SetLimit(spawnLoads)
	for i, id := range ids {
		loading.Go(func() error {
			built, err := r.terrain.Load(ctx, mapID, id)
			if err != nil && ctx.Err() != nil {
				return ErrNotReady.Errorf("the chunks around the spawn of the map %q are still on their way", mapID)
			} else if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			if problem := built.Check(places[i], m.ChunkSize); problem != nil {
				c.Problem = problem
			} else {
				c.Chunks, c.Shapes = c.Chunks+1, c.Shapes+built.Flat.Shapes()
			}
			return nil
		})
	}
	err = loading.Wait()
	return c, err
}

// StartMap returns the map that a view starts in, as far as this node knows.
func (r *Room) StartMap() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return defaultMap
	}
	setting, _ := r.get("", startMapKey) // one that cannot be read names no map
	return startMap(setting.Value)
}
