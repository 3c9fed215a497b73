package terrain

import (
	"context"

	"github.com/worldnode/worldnode/state/cells"
	"github.com/worldnode/worldnode/state/chunk"
)

// Tiles returns what some cells of a map hold, as cells.TileAt does for one chunk.
func (l *Loader) Tiles(ctx context.Context, ix Index, layer string, places [][3]int) ([]*chunk.Tile, error) {
	m, _, err := ix.Manifest()
	if err != nil {
		return nil, err
	}
	var order []chunk.Coord
	byChunk, within := map[chunk.Coord][]int{}, make([][3]int, len(places))
	for i, place := range places {
		var at chunk.Coord
		if at, within[i], err = cells.Locate(place, m.ChunkSize); err != nil {
			return nil, err
		}
		if byChunk[at] == nil {
			order = append(order, at)
		}
		byChunk[at] = append(byChunk[at], i)
	}
	tiles := make([]*chunk.Tile, len(places))
	for _, at := range order {
		source, err := l.memo.source(ix, at, m.ChunkSize)
		if err != nil {
			return nil, err
		}
		if !source.Written() {
			continue
		}
		c, err := l.Content(ctx, ix.Map, source)
		if err == nil {
			err = c.Check(at, m.ChunkSize)
		}
		if err != nil {
			return nil, err
		}
		for _, i := range byChunk[at] {
			tiles[i] = cells.TileAt(c.Chunk, within[i], layer)
		}
	}
	return tiles, nil
}
