//go:build unix

package chaos

import (
	"github.com/worldnode/worldnode/node/clients/remote"
)

// This file has a game's moves beyond setting and erasing keys.

// dropLifetime is short, since each check waits for the last drop to end.
const dropLifetime = 500 * ms

func (g *game) add() error {
	return g.count("add", g.pick("counter", sharedCounters), remote.Add{Amount: 1})
}

// addBounded has the authority decide an add. The bank checks what such decisions answer.
func (g *game) addBounded() error {
	err := g.count("bounded add", g.pick("decided", sharedCounters), remote.Add{Amount: 1, Min: new(int64)})
	if refused(err, "unreachable") || refused(err, "conflict") {
		g.node.run.count("bounded adds that were not decided")
		return nil
	}
	return err
}

func (g *game) count(kind string, counter place, add remote.Add) error {
	acked := g.node.run.counters.begin(counter)
	_, err := g.Add(g.node.ctx, counter.key, add)
	if err == nil {
		acked()
		g.node.run.count("acknowledged: " + kind)
	}
	return err
}

// editCell builds a tile that no other edit has had, or digs.
func (g *game) editCell() error {
	i := g.rng.IntN(cellsInAMap)
	tile, m := any(nil), absent
	if g.rng.IntN(4) > 0 {
		m = hash(g.node.run.serial.Add(1))
		tile = fields{"id": m}
	}
	return g.write("cells.set", fields{"cells": []fields{{"at": cellAt(i), "tile": tile}}}, m, cellPlace(g.showing(), i))()
}

// readCells adds the cells of the mirror's map to a reading.
func (w *mirror) readCells(r reading) error {
	all := make([][3]int, cellsInAMap)
	for i := range all {
		all[i] = cellAt(i)
	}
	tiles, err := w.GetCells(w.node.ctx, "", all...)
	for i, tile := range tiles {
		if tile != nil {
			r.hashes[cellPlace(r.mapID, i)] = hash(tile.ID)
		}
	}
	return err
}

func (g *game) eraseGroup() error {
	group := g.pick("shared", sharedGroups)
	return g.write("erase_prefix", fields{"prefix": group.key + "/"}, absent, group.group(groupWidth)...)()
}

func (g *game) drop() error {
	err := g.Call(g.node.ctx, "set", fields{"key": g.pick("drop", sharedKeys).key, "value": true, "ttl_s": dropLifetime.Seconds()}, nil)
	if err == nil {
		g.node.run.count("acknowledged: set with a lifetime")
	}
	return err
}

// compact is not for a soak, whose figures would then depend on when the last one fell.
func (g *game) compact() error {
	if g.node.slot != ownerSlot || g.node.run.Soak > 0 {
		return nil
	}
	err := g.Call(g.node.ctx, "room.compact", nil, nil)
	if err == nil {
		g.node.run.count("compactions")
	}
	return err
}
