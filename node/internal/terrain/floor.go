package terrain

import (
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/collision"
)

// A host's floor is a stand-in for the chunks just under y = 0 that nobody has
// written. So writing a chunk never changes what is solid in any other. A
// manifest with bounds, as an import writes, says that the map is complete: what
// it leaves unwritten is a pit or the void, and it has no floor at all.
//
// Cell edits alone leave the floor as it is, or one dig would take a whole chunk of it away.

// floorLayer is the y of the chunks whose top is at y = 0.
const floorLayer = -1

// floorChunk returns a chunk that is solid throughout.
func floorChunk(size int) *chunk.Chunk {
	edge := float32(size)
	slab := chunk.Shape{Kind: chunk.Box, Max: [3]float32{edge, edge, edge}}
	return &chunk.Chunk{Size: size, Objects: []chunk.Object{{ID: "floor", Shapes: []chunk.Shape{slab}}}}
}

// LayFloor gives the world a host's floor, unless the map is complete without one.
func (w *World) LayFloor() (err error) {
	if w.bounded {
		return nil
	}
	w.floor, err = collision.Build(floorChunk(w.size))
	return err
}

// Fallback reports whether answers are about a host's floor: one of them touches it, or the map has nothing else.
func (w *World) Fallback(queries []collision.Query, answers []collision.Answer) (bool, error) {
	if w.floor == nil {
		return false, nil
	}
	const under = 0.01 // how far behind a surface to look for whose it is
	for i, a := range answers {
		behind, underfoot := a.Point, a.Position
		for axis := range behind {
			behind[axis] -= under * a.Normal[axis]
		}
		underfoot[1] -= max(queries[i].Radius, queries[i].Height/2) + under
		if a.Hit && w.isFloor(chunk.CoordOf(behind, w.size)) || a.OnFloor && w.isFloor(chunk.CoordOf(underfoot, w.size)) {
			return true, nil
		}
	}
	return w.index.Empty()
}

// isFloor reports whether the host's floor fills a place.
func (w *World) isFloor(c chunk.Coord) bool {
	return w.floor != nil && c[1] == floorLayer && w.place(c).Blob == blob.ID{}
}
