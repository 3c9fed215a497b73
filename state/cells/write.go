package cells

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/chunk"
)

// A call rewrites the recent patch of each chunk that it touches, all in one commit. A recent patch that has
// outgrown its size spills first (spill.go). That keeps a call's commit small, however long its chunk has been dug.

// Author is who makes a batch, and where and when.
type Author struct {
	Series    Series
	Map       string
	Simulator bool // as in state.Call
	Now       time.Time
}

// ScopeOf returns the scope in which a map has its chunks, and so its edits.
func ScopeOf(table *routes.Table, mapID string) string {
	return state.ScopeOf(table, mapID, chunk.ManifestKey)
}

// Apply makes all of the batch's edits, as one commit that passes the gate, or none of them.
func (b *Batch) Apply(u *state.Update, by Author) error {
	if len(b.places) == 0 {
		return nil
	}
	size, err := chunkSize(u, ScopeOf(u.Members().Table, by.Map))
	if err != nil {
		return err
	}
	strokes, err := b.strokes(size)
	if err != nil {
		return err
	}
	// The whole call has one stamp, or a concurrent call could win only some of the cells that the two share.
	trees, now := make([]*tree, len(strokes)), stamp(max(by.Now.UnixMicro(), 1))
	for i, s := range strokes {
		if trees[i], err = openTree(u, by, s.at, size); err == nil {
			err = trees[i].checkRoom(b.patch(s, size, 0))
		}
		if err != nil {
			return err
		}
		now = max(now, trees[i].latest+1)
	}
	write := func(spillOver int) error {
		writes := make([]state.Write, len(strokes))
		for i, t := range trees {
			if err := t.spillIfOver(spillOver); err != nil {
				return err
			}
			fresh := b.patch(strokes[i], size, now)
			fresh.witnesses = t.witnesses(fresh)
			writes[i] = t.write(recentSlot, merge(size, t.patch(recentSlot), fresh))
		}
		return commit(u, by, writes...)
	}
	if err = write(recentSize); errors.Is(err, roles.TooLarge) { // it touches so many chunks that their recent patches do not fit in one commit
		err = write(0)
	}
	return err
}

func chunkSize(u *state.Update, scope string) (int, error) {
	v := u.Get(scope, chunk.ManifestKey).Value
	if v == nil {
		return chunk.DefaultSize, nil
	}
	m, err := chunk.ParseManifest(v)
	if err != nil {
		return 0, roles.Invalid.Errorf("%s in the map %q: %w", chunk.ManifestKey, scope, err)
	}
	return m.ChunkSize, nil
}

// checkRoom refuses a stroke that would take its chunk past the limits on its edits.
func (t *tree) checkRoom(fresh *patch) error {
	if t.bytes > maxBytes {
		return t.errFull("have more than %d MiB", maxBytes>>20)
	}
	layers, tiles := table{limit: maxLayers}, table{limit: maxTiles}
	renumber(fresh, &layers, &tiles)
	for _, s := range t.patches {
		// The series' own dropped patches count, because its next spill merges them.
		if s.size != t.size || s.key.Series != t.by.Series && t.dropped.covers(s.key.Series, s.span) {
			continue
		}
		r := readerOf(s.Value)
		p, _ := r.decodeTables(s.Version)
		if r.failed {
			continue
		}
		if slices.ContainsFunc(p.layers, func(name string) bool { return layers.number(name) < 0 }) && fresh.edits[0].layer != 0 {
			return t.errFull("would name more than %d layers", maxLayers)
		}
		if slices.ContainsFunc(p.tiles, func(tile string) bool { return tiles.number(tile) < 0 }) {
			return t.errFull("would have more than %d different tiles", maxTiles)
		}
	}
	return nil
}

func (t *tree) errFull(what string, limit int) error {
	return roles.TooLarge.Errorf("the edits of the chunk at %s "+what+", which is the limit; have a mod get the chunk and put it back, which makes them part of it", t.at, limit)
}

// witnesses returns the version vector of a new stroke: the newest edit that each other series has made to any of its cells.
func (t *tree) witnesses(fresh *patch) (seen []witness) {
	for _, s := range t.live {
		if s.key.Series == t.by.Series {
			continue
		}
		for _, e := range slices.Backward(t.decode(s).edits) {
			if _, shared := slices.BinarySearchFunc(fresh.edits, e.cell, func(e edit, cell uint32) int { return cmp.Compare(e.cell, cell) }); shared {
				seen = append(seen, witness{fresh.edits[0].stamp, s.key.Series, e.stamp})
				break
			}
		}
	}
	slices.SortStableFunc(seen, func(a, b witness) int { return cmp.Compare(b.upTo, a.upTo) })
	newest := seen[:0]
	for _, w := range seen {
		if len(newest) < maxWitnesses && !slices.ContainsFunc(newest, func(other witness) bool { return other.series == w.series }) {
			newest = append(newest, w)
		}
	}
	return newest
}

// commit makes writes as one commit. The table must store them beside the map's chunks, or no reader would find them.
func commit(u *state.Update, by Author, writes ...state.Write) error {
	for _, w := range writes {
		if !stores(u.Members().Table, w.Key) {
			return roles.Invalid.Errorf("the room's route table does not store cell edits beside the chunks; give it a durable row for the prefix %q, with a map_scope if %q has one, as in the default table", KeyPrefix, chunk.KeyPrefix)
		}
	}
	return u.Write(by.call(writes...))
}

func stores(table *routes.Table, key string) bool {
	route := table.Resolve(key)
	return route.Channel()&routes.Durable != 0 && route.MapScoped == table.Resolve(chunk.ManifestKey).MapScoped
}

func (by Author) call(writes ...state.Write) state.Call {
	return state.Call{Map: by.Map, Writes: writes, Simulator: by.Simulator}
}
