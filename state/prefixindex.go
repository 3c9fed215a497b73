package state

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/worldnode/worldnode/state/checkpoint"
)

// erasedBy is the erases of a prefix, or of all the prefixes of a key.
type erasedBy struct {
	newest set
	final  writerVersion // the newest that a checkpoint restates
}

func (s *slot) erased() erasedBy { return erasedBy{s.winner(), s.under().final} }

// prefixErases is an index, in memory, of the slots that prefixes have. The zero value is empty.
type prefixErases struct {
	byPosition *btree.Map[string, erasedBy]
	lengths    []int // of those positions, ascending
	shared     bool  // with another ground, so it is copied before it changes
}

func (x *prefixErases) at(position string) (e erasedBy) {
	if x.byPosition != nil {
		e, _ = x.byPosition.Get(position)
	}
	return e
}

func (x *prefixErases) positions() []string {
	if x.byPosition == nil {
		return nil
	}
	return x.byPosition.Keys()
}

func (x *prefixErases) put(position string, e erasedBy) {
	if x.byPosition == nil {
		x.byPosition = new(btree.Map[string, erasedBy])
	} else if x.shared {
		x.byPosition, x.lengths = x.byPosition.Copy(), slices.Clone(x.lengths)
	}
	x.shared = false
	x.byPosition.Set(position, e)
	if at, known := slices.BinarySearch(x.lengths, len(position)); !known {
		x.lengths = slices.Insert(x.lengths, at, len(position))
	}
}

// over returns the erases that cover a key.
func (x *prefixErases) over(p place) (all erasedBy) {
	if len(x.lengths) == 0 {
		return all
	}
	position := p.position()
	for _, n := range x.lengths {
		if n > len(position) {
			break
		}
		if e, found := x.byPosition.Get(position[:n]); found {
			if all.newest = better(all.newest, e.newest); e.final.beats(all.final) {
				all.final = e.final
			}
		}
	}
	return all
}

// hide reports whether one erase beats everything in a page.
func (x *prefixErases) hide(page *checkpoint.Page) bool {
	return uint64(x.over(placeAt(string(checkpoint.CommonPrefix(page.First, page.Last)))).newest.version) > page.Newest
}

var prefixRoute = route{prefix: checkpoint.Position(checkpoint.PrefixMap, ""), erased: true}

func (s *Snapshot) readPrefixErases() (x prefixErases, err error) {
	err = s.walk(prefixRoute, func(p place, sl *slot) bool {
		sl.seen = slices.Clone(sl.seen)
		x.put(p.key, sl.erased())
		return true
	})
	return x, err
}
