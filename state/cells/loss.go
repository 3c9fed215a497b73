package cells

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/chunk"
)

// An edit that loses its cell is still in its patch, so the log knows nothing of the loss. This file finds
// those losses, as their causes arrive. One is told if none of the edits that beat it had seen it.

// lostPrefix starts the name by which a lost edit is told: then come x, y and z, and the layer if it had one. No key has that name.
const lostPrefix = "world:terrain:cell:"

// NoteLosses notes each edit by a local member that an update has lost to a concurrent one. It is called last in the update.
func NoteLosses(u *state.Update) {
	var order []place
	changed, disputed := map[place][]state.Record{}, map[place]bool{}
	dispute := func(p place) {
		if !disputed[p] {
			order, disputed[p] = append(order, p), true
		}
	}
	for _, changes := range u.Changes() {
		for _, c := range changes {
			if key, ok := ParseKey(c.After.Key); ok {
				p := place{c.After.Map, key.Chunk}
				if changed[p] = append(changed[p], c.After); !u.IsLocal(c.After.Writer) {
					dispute(p)
				}
			}
		}
	}
	// A checkpoint that changes many keys does not list them, so any chunk that the member has edited may have a new rival.
	relaid, scopes := u.Relaid()
	for _, scope := range scopes {
		_ = u.Base().Scan(scope, KeyPrefix, "", func(rec state.Record) bool { // a store that is damaged knows it
			if u.IsLocal(rec.Writer) {
				if key, ok := ParseKey(rec.Key); ok {
					dispute(place{scope, key.Chunk})
				}
			}
			return true
		})
	}
	for _, p := range order {
		size, err := chunkSize(u, p.scope)
		if err != nil {
			continue // then no edit shows
		}
		before, err := Read(u.Base(), p.scope, p.at, size)
		after := before
		if err == nil && slices.Contains(scopes, p.scope) {
			after, err = Read(relaid, p.scope, p.at, size)
		}
		if err != nil {
			continue
		}
		for _, lost := range after.with(changed[p]).losses(before, u) {
			lost.Map = p.scope
			u.NoteOverwrite(lost)
		}
	}
}

// place is a chunk of some map.
type place struct {
	scope string
	at    chunk.Coord
}

// with returns the edits as they are after some writes to their keys.
func (e Edits) with(writes []state.Record) Edits {
	records := map[string]state.Record{}
	for _, p := range e.patches {
		records[p.Key] = p.Record
	}
	for _, rec := range slices.Concat(e.drops, writes) {
		records[rec.Key] = rec
	}
	after := Edits{at: e.at, size: e.size}
	for _, name := range slices.Sorted(maps.Keys(records)) {
		key, _ := ParseKey(name)
		after.add(key, records[name])
	}
	return after.finish()
}

// rival is an edit of a cell that is in dispute.
type rival struct {
	edit
	from  *stored
	patch *patch
	fresh bool // it is another member's, and has only just arrived
}

// layerName returns "" for an edit of all of a cell.
func (r rival) layerName() string {
	if r.layer == 0 {
		return ""
	}
	return r.patch.layers[r.layer-1]
}

// saw reports whether r's writer had seen an earlier edit of its cell.
func (r rival) saw(earlier rival) bool {
	first, _ := slices.BinarySearchFunc(r.patch.witnesses, r.stamp, func(w witness, at stamp) int { return cmp.Compare(w.stroke, at) })
	seen, _ := cutWhile(r.patch.witnesses[first:], func(w witness) bool { return w.stroke == r.stamp })
	if i := slices.IndexFunc(seen, func(w witness) bool { return w.series == earlier.from.key.Series }); i >= 0 {
		return earlier.stamp <= seen[i].upTo
	}
	return len(seen) == maxWitnesses && earlier.stamp <= seen[maxWitnesses-1].upTo
}

// losses returns the local members' edits that were unbeaten before, and have been beaten since by edits that had not seen them.
func (e Edits) losses(before Edits, u *state.Update) (lost []state.Overwrite) {
	own := func(s stored) bool { return u.IsLocal(s.Writer) }
	if !slices.ContainsFunc(e.live, own) {
		return nil
	}
	known := dropped{}
	for _, s := range before.patches {
		known[s.key.Series] = append(known[s.key.Series], s.span)
	}
	known.tidy()

	// Usually no cell that has a fresh edit has one of the member's too, and the other patches are never decoded.
	patches := make([]*patch, len(e.live))
	each := func(wanted func(stored) bool, visit func(rival)) {
		for i := range e.live {
			if s := &e.live[i]; wanted(*s) {
				if patches[i] == nil {
					patches[i] = e.decode(*s)
				}
				for _, one := range patches[i].edits {
					visit(rival{edit: one, from: s, patch: patches[i]})
				}
			}
		}
	}
	isFresh := func(r rival) bool { return !own(*r.from) && !known.covers(r.from.key.Series, span{r.stamp, r.stamp}) }
	touched, disputed := newShadow(e.size), map[uint32][]rival{}
	each(func(s stored) bool { return !own(s) && !known.covers(s.key.Series, s.span) }, func(r rival) {
		if isFresh(r) {
			touched.add(0, r.cell)
		}
	})
	each(own, func(r rival) {
		if touched.has(0, r.cell) {
			disputed[r.cell] = nil
		}
	})
	each(func(stored) bool { return len(disputed) > 0 }, func(r rival) {
		if rivals, is := disputed[r.cell]; is {
			r.fresh = isFresh(r)
			disputed[r.cell] = append(rivals, r)
		}
	})
	for _, cell := range slices.Sorted(maps.Keys(disputed)) {
		rivals := disputed[cell]
		slices.SortStableFunc(rivals, func(a, b rival) int { return cmp.Compare(a.stamp, b.stamp) }) // as in merge
		for i, mine := range rivals {
			if !own(*mine.from) {
				continue
			}
			if winner, unseen := beatenUnseen(mine, rivals[i+1:]); unseen {
				lost = append(lost, e.overwrite(mine, winner))
			}
		}
	}
	return lost
}

// beatenUnseen returns the last of the later edits that overlap one, and whether all of those are fresh and had not seen it.
func beatenUnseen(mine rival, later []rival) (winner rival, unseen bool) {
	for _, r := range later {
		if r.layer != 0 && mine.layer != 0 && r.layerName() != mine.layerName() {
			continue
		}
		if !r.fresh || r.saw(mine) {
			return r, false
		}
		winner, unseen = r, true
	}
	return winner, unseen
}

func (e Edits) overwrite(mine, winner rival) state.Overwrite {
	at := placeOf(mine.cell, e.size)
	for i := range at {
		at[i] += int(e.at[i]) * e.size
	}
	o := state.Overwrite{Key: fmt.Sprintf("%s%d:%d:%d", lostPrefix, at[0], at[1], at[2]), Of: mine.from.Writer, By: winner.from.Writer}
	if mine.layer != 0 {
		o.Key += ":" + mine.layerName()
	}
	if mine.tile != 0 {
		tile, _ := chunk.DecodeTile([]byte(mine.patch.tiles[mine.tile-1])) // decodePatch has checked it
		o.Value, _ = tile.Value()
	}
	return o
}
