package main

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/clients/remote"
)

const (
	chunkSide = 32
	// tileKinds is how many different tiles there are. All are solid, and each cell has one at random.
	tileKinds = 8
	// A call edits as many cells as a block has.
	blockSide  = 16
	blockCells = blockSide * blockSide * blockSide
)

type tile struct {
	ID    int  `json:"id"`
	Solid bool `json:"solid"`
}

type cell struct {
	At   [3]int `json:"at"`
	Tile *tile  `json:"tile"`
}

// ground returns the height at which a ray from above meets a column of cells, or 0 if it meets none.
func (g game) ground(x, z int) float64 {
	var ray struct {
		Point [3]float64 `json:"point"`
	}
	at := func(y float64) [3]float64 { return [3]float64{float64(x) + 0.5, y, float64(z) + 0.5} }
	g.call("collision.raycast", params{"from": at(chunkSide + 1), "to": at(0.5), "wait_s": 60}, &ray)
	return ray.Point[1]
}

// putFullChunk writes the chunk at the origin, with a tile in every cell.
func (g game) putFullChunk() {
	palette, cells := make([]tile, tileKinds), make([]int, chunkSide*chunkSide*chunkSide)
	for i := range palette {
		palette[i] = tile{i + 1, true}
	}
	for i := range cells {
		cells[i] = 1 + rand.N(tileKinds)
	}
	body, err := json.Marshal(params{"layers": []params{{
		"name": "rock", "min": [3]int{}, "dim": [3]int{chunkSide, chunkSide, chunkSide}, "palette": palette, "cells": cells,
	}}})
	g.t.check(err)
	g.t.check(g.HTTPCall(g.t.ctx, http.MethodPut, roomName, remote.MapPath("default", "chunks/0,0,0"), bytes.NewReader(body), nil))
}

// digging has a peer dig the top cell out of one column after another, in random order, with a tenth as many first to warm up.
// The other node's game casts a ray whenever a watch tells it of an edit, since casting without a pause would take one of the cores.
func digging(t *trial) figures {
	nodes := t.newRoom(2)
	looker, digger := nodes[0].enter(roomName), nodes[1].enter(roomName)
	looker.putFullChunk()
	t.await("the digger to have the chunk", func() bool { return digger.ground(0, 0) == chunkSide })
	looker.watch("world:terrain:")
	columns, dug := rand.Perm(chunkSide*chunkSide), 0
	one := func() float64 {
		column := columns[dug%len(columns)]
		x, y, z := column%chunkSide, chunkSide-1-dug/len(columns), column/chunkSide
		dug++
		if height := looker.ground(x, z); height != float64(y+1) {
			t.failf("the column at %d, %d is %v high before an edit, and not %d", x, z, height, y+1)
		}
		began := time.Now()
		answered := digger.begin("cells.set", params{"cells": []cell{{At: [3]int{x, y, z}}}})
		defer answered()
		for {
			if len(looker.changes().Changes) > 0 && looker.ground(x, z) == float64(y) {
				return millis(time.Since(began))
			}
		}
	}
	samples := make([]float64, t.size(2000))
	for range len(samples)/10 + 1 {
		one()
	}
	defer profiles(map[string]*sidecar{"looker": nodes[0], "digger": nodes[1]})()()
	for i := range samples {
		samples[i] = one()
	}
	return figures{"p50": quantile(samples, 0.5), "p99": quantile(samples, 0.99)}
}

// slab returns the cells of some blocks that lie side by side, block by block. They are the same in every run.
func slab(blocks int) []cell {
	const blocksInARow = 16
	rng, cells := rand.New(rand.NewPCG(1, 1)), make([]cell, blocks*blockCells)
	for i := range cells {
		block := i / blockCells
		x, z, y := i%blockSide, i/blockSide%blockSide, i/(blockSide*blockSide)%blockSide
		cells[i] = cell{[3]int{block%blocksInARow*blockSide + x, y, block/blocksInARow*blockSide + z}, &tile{1 + rng.IntN(tileKinds), true}}
	}
	return cells
}

// joinCells joins a map that was built a block at a time, and one whose calls each took their cells from all over it.
func joinCells(t *trial) figures {
	cells := slab(t.size(1_000_000/blockCells + 1))
	scattered := slices.Clone(cells)
	rand.Shuffle(len(scattered), func(i, j int) { scattered[i], scattered[j] = scattered[j], scattered[i] })
	found := figures{}
	found["s"], found["bytes"] = joinEdited(t, "blocks", cells, cells)
	found["scatteredS"], found["scatteredBytes"] = joinEdited(t, "scattered", cells, scattered)
	return found
}

// joinEdited lasts until the joiner's rays have met every block of a slab, which was written in the order of edits.
// The bytes are all that the joiner has received by then, for each cell.
func joinEdited(t *trial, name string, cells, edits []cell) (seconds, bytesEach float64) {
	owner := t.runNode(t.preparedRoom("cells-"+name, len(edits), 1, func(g game) {
		for call := range slices.Chunk(edits, blockCells) {
			g.call("cells.set", params{"cells": call}, nil)
		}
	})[0])
	defer owner.stop()
	seconds, _ = coldJoin(owner, name+"-", func(joiner *sidecar, g game, invite string) float64 {
		began := time.Now()
		g.call("room.join", params{"invite": invite}, nil)
		for block := range slices.Chunk(cells, blockCells) {
			if height := g.ground(block[0].At[0], block[0].At[2]); height != blockSide {
				t.failf("the joiner finds the block at %v to be %v high", block[0].At, height)
			}
		}
		took := time.Since(began)
		_, received := joiner.traffic()
		bytesEach = received * 1000 / float64(len(cells))
		g.checkCells(cells)
		return took.Seconds()
	})
	return seconds, bytesEach
}

func (g game) checkCells(cells []cell) {
	for want := range slices.Chunk(cells, blockCells) {
		at := make([][3]int, len(want))
		for i, c := range want {
			at[i] = c.At
		}
		var got struct {
			Tiles []tile `json:"tiles"`
		}
		g.call("cells.get", params{"at": at}, &got)
		if !slices.EqualFunc(got.Tiles, want, func(got tile, want cell) bool { return got == *want.Tile }) {
			g.t.failf("the block at %v has other tiles than were written", want[0].At)
		}
	}
}
