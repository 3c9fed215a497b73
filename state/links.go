package state

import (
	"errors"

	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/value"
)

// Linked visits the blobs that the winning values link to, in every map, hidden
// ones too, until visit returns false.
func (s *Snapshot) Linked(visit func(blob.ID) bool) error {
	var failed error
	more := true
	err := s.kv.Scan(s.space.key(tableSlots), nil, func(_, raw []byte) bool {
		if value.MayLink(raw) {
			var sl slot
			sl, failed = decodeSlot(raw, s.asOf)
			blob.Linked(sl.record("", "").Value, func(id blob.ID) { more = more && visit(id) })
		}
		return more && failed == nil
	})
	return errors.Join(err, failed)
}

// Pinned visits the blobs that any commit held links to: all that could be a
// key's value again, by an undo or when another's write is set aside.
func (s *Snapshot) Pinned(visit func(blob.ID)) error {
	return s.eachMatching(value.MayLink, func(h held) {
		for _, w := range h.body.Writes {
			blob.Linked(w.Value, visit)
		}
	})
}

// Pinned visits the blobs that realtime values link to.
func (l *Realtime) Pinned(visit func(blob.ID)) {
	for _, s := range l.scopes {
		s.cells.Scan(func(_ string, c cell) bool {
			for _, e := range c {
				blob.Linked(e.value, visit)
			}
			return true
		})
	}
}
