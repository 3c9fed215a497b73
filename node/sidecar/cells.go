package sidecar

import (
	"context"
	"math"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/state/cborhead"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/value"
)

// cellsWait is how long cells.get waits for chunks that are on their way, since the requests behind it wait too.
const cellsWait = 5 * time.Second

var null = value.Value{cborhead.Null}

type cellEdit struct {
	At   point       `json:"at"`
	Tile value.Value `json:"tile"`
}

func cellsSet(ctx context.Context, s *session, p struct {
	Cells []cellEdit `json:"cells"`
	Layer string     `json:"layer,omitzero"`
}) (any, error) {
	edits, tiles := make([]node.Cell, len(p.Cells)), map[string]*chunk.Tile{string(null): nil}
	for i, c := range p.Cells {
		at, err := cellOf(c.At)
		if _, parsed := tiles[string(c.Tile)]; err == nil && !parsed {
			var tile chunk.Tile
			tile, err = chunk.ParseTile(c.Tile)
			tiles[string(c.Tile)] = &tile
		}
		if err != nil {
			return nil, node.ReasonOf(err).Errorf("cells[%d]: %w", i, err)
		}
		edits[i] = node.Cell{At: at, Tile: tiles[string(c.Tile)]}
	}
	return startedWrite{s.view.StartCells(ctx, p.Layer, edits...)}, nil
}

func cellsGet(ctx context.Context, s *session, p struct {
	At    []point `json:"at"`
	Layer string  `json:"layer,omitzero"`
}) (_ any, err error) {
	places := make([][3]int, len(p.At))
	for i := range places {
		if places[i], err = cellOf(p.At[i]); err != nil {
			return nil, node.ReasonOf(err).Errorf("at[%d]: %w", i, err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, cellsWait)
	defer cancel()
	tiles, err := s.view.GetCells(ctx, p.Layer, places...)
	if err != nil && ctx.Err() != nil {
		err = node.ErrNotReady.Errorf("the chunks of those cells are still on their way; try again")
	}
	if err != nil {
		return nil, err
	}
	values, known, size := make([]value.Value, len(tiles)), map[*chunk.Tile]value.Value{nil: null}, 0
	for i, tile := range tiles {
		if known[tile] == nil {
			if known[tile], err = tile.Value(); err != nil {
				return nil, err
			}
		}
		values[i], size = known[tile], size+len(known[tile])
	}
	if size > maxTilesReply {
		return nil, node.ErrTooLarge.Errorf("the tiles have more than %d MiB together; ask for fewer cells at a time", maxTilesReply>>20)
	}
	return fields{"tiles": values}, nil
}

// maxTilesReply keeps the reply to cells.get within a frame, as JSON too.
const maxTilesReply = 4 << 20

// cellOf refuses a fraction, which would mean a different cell to each way of rounding it.
func cellOf(p point) (at [3]int, err error) {
	for i, x := range p {
		switch {
		case x != math.Trunc(x):
			return at, node.ErrInvalid.Errorf("%v is not a cell; give three whole numbers, such as the floor of a point's", p)
		case math.Abs(x) > math.MaxInt32:
			return at, node.ErrOutOfRange.Errorf("the cell %v is outside any map", p)
		}
		at[i] = int(x)
	}
	return at, nil
}
