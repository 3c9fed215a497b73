package remote

import (
	"context"

	"github.com/worldnode/worldnode/state/cborhead"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/value"
)

// Cell is one tile or voxel of a map: the one-metre cube whose lowest corner is At.
type Cell struct {
	At   [3]int
	Tile *chunk.Tile // nil digs the cell out
}

var null = value.Value{cborhead.Null}

// SetCells edits cells of the view's map, all of them or none, and returns once that is on the
// node's disk. With the layer "" each edit replaces whatever is in its cell.
func (c *Client) SetCells(ctx context.Context, layer string, cells ...Cell) error {
	params, err := cellsParams(layer, cells)
	if err != nil {
		return err
	}
	return c.Call(ctx, "cells.set", params, nil)
}

// SetCells is [Client.SetCells] without the wait. Cells are not keys, so the mirror does not show them.
func (w *World) SetCells(ctx context.Context, layer string, cells ...Cell) *Call {
	params, err := cellsParams(layer, cells)
	if err != nil {
		return failedCall(err)
	}
	return w.Start(ctx, "cells.set", params)
}

func cellsParams(layer string, cells []Cell) (_ fields, err error) {
	type edit struct {
		At   [3]int      `json:"at"`
		Tile value.Value `json:"tile"`
	}
	edits, tiles := make([]edit, len(cells)), map[*chunk.Tile]value.Value{nil: null}
	for i, c := range cells {
		if tiles[c.Tile] == nil {
			if tiles[c.Tile], err = c.Tile.Value(); err != nil {
				return nil, unsendable("cells.set", err)
			}
		}
		edits[i] = edit{c.At, tiles[c.Tile]}
	}
	return fields{"cells": edits, "layer": layer}, nil
}

// GetCells returns the tile in each of some cells of the view's map, or nil where there is none,
// after the client's own earlier writes. With the layer "" it is the tile of the last layer that has one.
func (c *Client) GetCells(ctx context.Context, layer string, at ...[3]int) ([]*chunk.Tile, error) {
	return getCells(ctx, c.Call, layer, at)
}

// GetCells is [Client.GetCells]. It asks the node, so a listener must not call it.
func (w *World) GetCells(ctx context.Context, layer string, at ...[3]int) ([]*chunk.Tile, error) {
	return getCells(ctx, w.Call, layer, at)
}

func getCells(ctx context.Context, call func(context.Context, string, any, any) error, layer string, at [][3]int) ([]*chunk.Tile, error) {
	var result struct {
		Tiles []value.Value `json:"tiles"`
	}
	if err := call(ctx, "cells.get", fields{"at": append([][3]int{}, at...), "layer": layer}, &result); err != nil {
		return nil, err
	}
	tiles := make([]*chunk.Tile, len(result.Tiles))
	for i, v := range result.Tiles {
		if len(v) == 0 || v[0] == cborhead.Null {
			continue
		}
		tile, err := chunk.ParseTile(v)
		if err != nil {
			return nil, err
		}
		tiles[i] = &tile
	}
	return tiles, nil
}
