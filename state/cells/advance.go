package cells

import (
	"bytes"
	"slices"

	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/chunk"
)

// Laid is a chunk with edits over it, and what it takes to add later ones. It never changes.
type Laid struct {
	Chunk *chunk.Chunk

	edits      Edits
	firstLayer string // the name of the layer that takes the tiles of edits which name none
	limited    bool   // some edit was left out or simplified
}

// Footprint returns about how many bytes of memory it holds. The zero Laid has none.
func (l Laid) Footprint() int {
	if l.Chunk == nil {
		return 0
	}
	return l.Chunk.Weight() + l.edits.Footprint()
}

// Advance lays only what is new in later edits, which takes no longer in a chunk that has been dug for hours than in
// a fresh one. The result has the same collision as [Edits.Lay] would give, but its palettes and blocks may have more in them.
//
// It reports false unless that is plainly right: the edits have only gained some that are newer than all the others, and need nothing unusual.
func (l Laid) Advance(later Edits) (_ Laid, ok bool) {
	sameRecord := func(a, b state.Record) bool { return a.Key == b.Key && bytes.Equal(a.Value, b.Value) }
	if l.limited || later.size != l.edits.size || later.size > smallChunk || !slices.EqualFunc(l.edits.drops, later.drops, sameRecord) {
		return Laid{}, false
	}
	var gained []*patch
	earlier := l.edits.live
	for _, s := range later.live {
		var was stored
		if len(earlier) > 0 && earlier[0].Key == s.Key {
			was, earlier = earlier[0], earlier[1:]
		}
		if sameRecord(was.Record, s.Record) {
			continue
		}
		fresh := later.gainOf(was, s, l.edits.latest)
		if fresh == nil {
			return Laid{}, false
		}
		gained = append(gained, fresh)
	}
	if len(earlier) > 0 {
		return Laid{}, false
	}
	o := newOverlay(merge(later.size, gained...), l.Chunk, l.firstLayer)
	o.shapeCost = 0 // what is left of it is not known
	next := o.lay(later)
	return next, !next.limited && len(next.Chunk.Layers) == len(l.Chunk.Layers) && len(next.Chunk.Layers) < maxLayers
}

// gainOf returns the edits after a stamp that turn one recent patch into another, or nil if there is more to the difference.
func (e Edits) gainOf(was, is stored, after stamp) *patch {
	if is.key.slot != recentSlot {
		return nil
	}
	fresh := func() *patch {
		p := e.decode(is)
		_, p.edits = cutWhile(p.edits, func(each edit) bool { return each.stamp <= after })
		return p
	}
	got, want := merge(e.size, e.decode(was), fresh()), merge(e.size, e.decode(is))
	if !slices.Equal(got.edits, want.edits) || !slices.Equal(got.layers, want.layers) || !slices.Equal(got.tiles, want.tiles) {
		return nil
	}
	return fresh()
}
