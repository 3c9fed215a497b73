package state

import (
	"errors"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/value"
)

// Linked visits the blobs that the winning values link to, in every map, hidden
// ones too, until visit returns false.
func (s *Snapshot) Linked(visit func(blob.ID) bool) error {
	return s.Links(func(id blob.ID, _ roles.Member) bool { return visit(id) })
}

// Links is Linked with the writer of each value.
func (s *Snapshot) Links(visit func(blob.ID, roles.Member) bool) error {
	more := true
	return s.walk(route{}, func(_ place, sl *slot) bool {
		if r := sl.record("", ""); value.MayLink(r.Value) {
			blob.Linked(r.Value, func(id blob.ID) { more = more && visit(id, r.Writer) })
		}
		return more
	})
}

// Pinned visits the blobs that any commit or checkpoint held links to: all that could be a
// key's value again, by an undo or when another's write is set aside.
func (s *Snapshot) Pinned(visit func(blob.ID)) error {
	r := s.reader()
	for _, l := range s.ground.layers {
		for i := range l.Live {
			if raw := r.page(l, &l.Live[i]); value.MayLink(raw) {
				for _, e := range l.Live[i].Entries(raw, "") {
					blob.Linked(e.Value, visit)
				}
			}
		}
	}
	return errors.Join(r.err, s.eachMatching(value.MayLink, func(h held) {
		for _, w := range h.body.Writes {
			blob.Linked(w.Value, visit)
		}
	}))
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
