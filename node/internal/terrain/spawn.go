package terrain

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
)

const (
	// spawnRadius is how far around the spawn, in chunks, LoadSpawn goes.
	spawnRadius = 2
	spawnLoads  = 16 // at once
)

// Spawn is what LoadSpawn has loaded. Its fields are those of node.Content.
type Spawn struct {
	Written        bool
	Chunks, Shapes int
	Problem        error
}

// LoadSpawn fetches the chunks around a map's spawn and builds their collision. It releases the index first.
func (l *Loader) LoadSpawn(ctx context.Context, index Index) (c Spawn, err error) {
	m, _, err := index.Manifest()
	empty, emptyErr := index.Empty()
	var sources map[chunk.Coord]Source
	if err = errors.Join(err, emptyErr); err == nil {
		var box Box
		for i, at := range chunk.CoordOf(m.Spawn, m.ChunkSize) {
			box.Min[i], box.Max[i] = at-spawnRadius, at+spawnRadius
		}
		sources, err = index.Sources(box)
	}
	index.Release()
	if err != nil {
		return c, err
	}

	c.Written = !empty
	var mu sync.Mutex
	var loading errgroup.Group
	loading.SetLimit(spawnLoads)
	for at, source := range sources {
		loading.Go(func() error {
			built, err := l.Load(ctx, index.Map, source)
			if err != nil && ctx.Err() != nil {
				return roles.NotReady.Errorf("the chunks around the spawn of the map %q are still on their way", index.Map)
			} else if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			if problem := built.Check(at, m.ChunkSize); problem != nil {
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
