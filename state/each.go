package state

import (
	"errors"
	"slices"
)

// Each visits the winning write to every key of every map, erases and hidden
// values too, until visit returns false. Maps come by the length of their id
// and then by its bytes, so room-wide keys are first; keys come in byte order.
func (s *Snapshot) Each(visit func(Record) bool) error {
	prefix := s.space.key(tableSlots)
	var failed error
	err := s.kv.Scan(prefix, nil, func(k, raw []byte) bool {
		var sl slot
		if sl, failed = decodeSlot(raw, s.asOf); failed != nil || !sl.written() {
			return failed == nil
		}
		sl.value = slices.Clone(sl.value)
		return visit(sl.record(splitScoped(k)))
	})
	return errors.Join(err, failed)
}

// Maps returns up to limit of the maps in which a key has ever been written, with one seek for each.
func (s *Snapshot) Maps(limit int) (ids []string, err error) {
	prefix := s.space.key(tableSlots)
	for last := ""; len(ids) < limit; last = ids[len(ids)-1] {
		found := len(ids)
		// No key is UTF-8 and starts with this byte.
		err := s.kv.Scan(prefix, s.space.scoped(tableSlots, last, "\xff"), func(k, _ []byte) bool {
			mapID, _ := splitScoped(k)
			ids = append(ids, mapID)
			return false
		})
		if err != nil || len(ids) == found {
			return ids, err
		}
	}
	return ids, nil
}
