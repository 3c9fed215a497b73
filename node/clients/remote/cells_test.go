package remote_test

import (
	"testing"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/state/chunk"
)

func TestCellsAreBuiltDugAndRead(t *testing.T) {
	for _, opts := range []remote.Options{{}, {JSON: true}} {
		ctx, w := t.Context(), startMachine(t).world(opts)
		slab := &chunk.Tile{ID: 7, Color: 0x112233ff, Shapes: []chunk.Shape{{Kind: chunk.Box, Max: [3]float32{1, 0.1, 1}}}}
		w.SetCells(ctx, "", remote.Cell{Tile: slab}, remote.Cell{At: [3]int{-1}, Tile: slab})
		c, err := w.Client()
		check(t, err)
		check(t, c.SetCells(ctx, "", remote.Cell{}))
		tiles, err := w.GetCells(ctx, "", [3]int{}, [3]int{-1})
		check(t, err)
		same(t, tiles, []*chunk.Tile{nil, slab})
		wantReason(t, c.SetCells(ctx, "", remote.Cell{At: [3]int{1 << 30}}), "out_of_range")
	}
}
