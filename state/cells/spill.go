package cells

import (
	"cmp"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/value"
)

// The sizes, in bytes, past which a patch spills into the next level, or at which a sealed one is left as it is.
const (
	recentSize = 384
	middleSize = 8 << 10
	sealedSize = 192 << 10
)

// tree is one chunk's edits within an update, and the levels that one series has among them.
type tree struct {
	Edits
	u   *state.Update
	by  Author
	own []stored // by slot; one that is free has no Value
}

// openTree reads other series from before the update, which is all that a game can have seen, and its own as the update has it.
func openTree(u *state.Update, by Author, at chunk.Coord, size int) (*tree, error) {
	scope := ScopeOf(u.Members().Table, by.Map)
	edits, err := Read(u.Base(), scope, at, size)
	t := &tree{Edits: edits, u: u, by: by, own: make([]stored, recentSlot)}
	t.addErased(u.Members().Table, u.Get(scope, ErasedKey)) // so that a new edit is later, in a chunk with no keys too
	// The series' slots end with the first that has never been written. Under an erased prefix, that reads as the
	// erase, and so may a free slot with others after it.
	unwritten, lastUsed := u.Get(scope, seriesPrefix(at, by.Series)).Version, recentSlot
	for _, s := range t.patches {
		if s.key.Series == by.Series {
			lastUsed = max(lastUsed, s.key.slot)
		}
	}
	t.patches = slices.DeleteFunc(t.patches, func(s stored) bool { return s.key.Series == by.Series })
	for slot := recentSlot; ; slot++ {
		key := Key{at, by.Series, slot}
		rec, known := u.Get(scope, key.String()), len(t.patches)
		if slot >= sealedSlot && slot > lastUsed && rec.Value == nil && rec.Version <= unwritten {
			break
		}
		t.add(key, rec)
		t.own = append(t.own, stored{})
		if len(t.patches) > known && t.patches[known].size == size {
			t.own[slot] = t.patches[known]
		}
	}
	t.finish()
	return t, err
}

// patch returns what one of the series' slots holds. It keeps edits that have been dropped, in case the replacement is taken back.
func (t *tree) patch(slot int) *patch {
	return cmp.Or(decodePatch(t.own[slot].Record), &patch{size: t.size})
}

// write returns the write that gives a slot a patch, or erases it if that has no edits.
func (t *tree) write(slot int, p *patch) state.Write {
	w := state.Write{Key: Key{t.at, t.by.Series, slot}.String(), Value: p.encode()}
	if len(p.edits) > 0 {
		w.MinVersion = versionFor(p.edits[len(p.edits)-1].stamp)
	}
	return w
}

// spillIfOver empties the recent patch if it has more than some bytes. No reader can tell the difference.
//
// A spill is a commit of its own. The log keeps a whole commit for as long as it holds any key,
// so one that spilled several chunks would keep the old patches of all but the last to spill again.
func (t *tree) spillIfOver(limit int) error {
	if len(t.own[recentSlot].Value) <= limit {
		return nil
	}
	spilled, none := merge(t.size, t.patch(middleSlot), t.patch(recentSlot)), &patch{}
	writes := []state.Write{t.write(recentSlot, none), t.write(middleSlot, spilled)}
	var stale []state.Write
	if len(writes[1].Value) > middleSize {
		var sealed state.Write
		sealed, stale = t.seal(spilled)
		if len(sealed.Value) > value.MaxSize {
			return roles.TooLarge.Errorf("%s holds more than any node writes there; erase it", writes[0].Key)
		}
		writes = []state.Write{writes[0], t.write(middleSlot, none), sealed}
	}
	if err := commit(t.u, t.by, writes...); err != nil {
		return err
	}
	t.own[recentSlot] = stored{}
	for _, w := range stale {
		// With a second write it shares its commit with no other call's.
		if err := commit(t.u, t.by, w, writes[0]); err != nil {
			return err
		}
	}
	return nil
}

// seal returns the write that merges a patch into the newest sealed one, or else puts it in a free slot. In that case it also
// returns writes that shrink each sealed patch of which later ones have overwritten half. So the sealed patches stay within
// about twice the size of the edits that count, however many there have been.
func (t *tree) seal(p *patch) (sealed state.Write, stale []state.Write) {
	var slots []int // that are in use, newest first
	free := len(t.own)
	for slot := len(t.own) - 1; slot >= sealedSlot; slot-- {
		if t.own[slot].Value == nil {
			free = slot
		} else {
			slots = append(slots, slot)
		}
	}
	slices.SortFunc(slots, func(a, b int) int { return cmp.Compare(t.own[b].last, t.own[a].last) })
	sealed = t.write(free, p)
	if len(slots) == 0 {
		return sealed, nil
	}
	if joined := t.write(slots[0], merge(t.size, t.patch(slots[0]), p)); len(joined.Value) <= sealedSize {
		return joined, nil
	}
	later, layers := newShadow(t.size), table{limit: maxLayersRead}
	for _, slot := range slots {
		old, tiles := t.patch(slot), table{limit: maxTilesRead}
		before := len(old.edits)
		old.edits = later.filter(renumber(old, &layers, &tiles))
		old.layers, old.tiles = layers.names, tiles.names
		if len(old.edits) <= before/2 {
			stale = append(stale, t.write(slot, merge(t.size, old)))
		}
	}
	return sealed, stale
}
