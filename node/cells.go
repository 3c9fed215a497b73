package node

import (
	"context"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/cells"
	"github.com/worldnode/worldnode/state/chunk"
)

// MaxCells is the most that one call to SetCells or GetCells takes.
const MaxCells = cells.MaxCells

// Cell is one tile or voxel of a map: the one-metre cube whose lowest corner is At.
type Cell struct {
	At   [3]int
	Tile *chunk.Tile // nil digs the cell out
}

// SetCells edits cells of the view's map, all of them or none, in one layer of its chunks. With the layer ""
// each edit replaces whatever is in its cell. It is a durable write, which needs nobody else, and which a peer may make.
//
// Each cell is last-write-wins by itself, so edits of different cells all survive. Collision, streaming and
// everything else that reads a chunk has them. A cell beyond the map's coordinates gives ErrOutOfRange.
func (v *View) SetCells(ctx context.Context, layer string, edits ...Cell) error {
	_, err := v.StartCells(ctx, layer, edits...).Wait(ctx)
	return err
}

// StartCells is SetCells without the wait for the disk.
func (v *View) StartCells(ctx context.Context, layer string, edits ...Cell) *Pending {
	list := make([]cells.Cell, len(edits))
	for i, c := range edits {
		list[i] = cells.Cell(c)
	}
	batch, err := cells.NewBatch(layer, list)
	if err != nil {
		return v.refuse(cells.KeyPrefix, err)
	}
	v.calls.Lock()
	defer v.calls.Unlock()
	return v.writeLocked(ctx, func(s *keyspace.Session, done func(error)) (routes.Channel, error) {
		return routes.Durable, s.SetCells(batch, done)
	})
}

// GetCells returns the tile in each of some cells of the view's map, or nil where there is none, after the view's own
// earlier writes. With the layer "" it is the tile of the last layer that has one. The tiles are shared, and must not be modified.
//
// It fetches the chunks that this node lacks, and gives ErrNotReady if no member that has them is online.
func (v *View) GetCells(ctx context.Context, layer string, at ...[3]int) ([]*chunk.Tile, error) {
	if err := cells.CheckCall(layer, len(at)); err != nil {
		return nil, err
	}
	var r *Room
	var mapID string
	if err := v.step(ctx, func(_ *engine.Engine, stay *view.View) error {
		r, mapID = v.room.Load(), stay.Map
		return nil
	}); err != nil {
		return nil, err
	}
	index, err := r.terrain.Index(ctx, mapID, true)
	if err != nil {
		return nil, err
	}
	defer index.Release()
	return r.terrain.loader.Tiles(ctx, index, layer, at)
}
