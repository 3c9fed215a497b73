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
		if sl, failed = decodeSlot(raw); failed != nil || len(sl.stakes) == 0 {
			return failed == nil
		}
		size, rest := int(k[len(prefix)]), string(k[len(prefix)+1:])
		sl.value = slices.Clone(sl.value)
		return visit(sl.record(rest[:size], rest[size:]))
	})
	return errors.Join(err, failed)
}
