package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/worldnode/worldnode/state/checkpoint"
)

// Each visits the winning write to every key of every map, erases and hidden
// values too, until visit returns false. Maps come by the length of their id
// and then by its bytes, so room-wide keys are first; keys come in byte order.
func (s *Snapshot) Each(visit func(Record) bool) error {
	return s.walk(route{erased: true}, func(p place, sl *slot) bool {
		sl.value = slices.Clone(sl.value)
		return p.isPrefix() || !sl.written() || visit(sl.record(p.mapID, p.key))
	})
}

// EachValue is Each for the keys that have a value. Erased ones cost it nothing.
func (s *Snapshot) EachValue(visit func(Record) bool) error {
	return s.walk(route{}, func(p place, sl *slot) bool {
		sl.value = slices.Clone(sl.value)
		rec := sl.record(p.mapID, p.key)
		return rec.Value == nil || visit(rec)
	})
}

// Maps returns up to limit of the maps in which a key has ever been written, in the order of Each.
func (s *Snapshot) Maps(limit int) (ids []string, err error) {
	found := map[string]bool{}
	for _, table := range [...]byte{tableSlots, tableGraves} {
		for last, n := "", 0; n <= limit && err == nil; n++ { // one seek for each
			before := last
			// No key is UTF-8 and starts with this byte.
			err = s.kv.Scan(s.space.key(table), s.space.scoped(table, last, "\xff"), func(k, _ []byte) bool {
				last, _ = splitScoped(k)
				found[last] = true
				return false
			})
			if last == before {
				break
			}
		}
	}
	for _, l := range s.ground.layers {
		for page := range l.Pages {
			found[page.Map()] = true
		}
	}
	delete(found, "")
	delete(found, checkpoint.PrefixMap)
	ids = slices.SortedFunc(maps.Keys(found), func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
	return ids[:min(len(ids), limit)], err
}
