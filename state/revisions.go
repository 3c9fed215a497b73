package state

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"time"
)

// Revision is one write in a key's history.
type Revision struct {
	Record
	Received          time.Time // zero if it came with this node's first sync
	Current, SetAside bool
	// Total is set for an add, which has no Value. It is all that its writer has added since the set before it, in one run of its node.
	Total *int64
}

// History returns the newest writes to a key that this node still holds, newest
// first. It reads every commit in the room, but decodes only those that have the key.
func (s *Snapshot) History(mapID, key string, limit int) ([]Revision, error) {
	type found struct {
		Revision
		writerVersion
	}
	aside, asideErr := s.asideSet()
	sl, slotErr := s.slot(mapID, key)
	var newest []found
	needle := []byte(key)
	err := s.eachMatching(func(record []byte) bool { return bytes.Contains(record, needle) }, func(h held) {
		at := slices.IndexFunc(h.body.Writes, func(w commitWrite) bool { return w.Key == key && h.body.mapOf(w) == mapID })
		if at < 0 {
			return
		}
		w := h.body.Writes[at]
		f := found{Revision{Record: h.record(w), SetAside: aside[h.id]}, h.stamp(w)}
		f.Current = len(sl.versions) > 0 && sl.versions[0].commit == h.id
		if w.Add != nil {
			t := h.tally(w)
			record, err := s.kv.Get(s.space.tallyKey(place{mapID, key}, t.tallyID))
			slotErr = cmp.Or(slotErr, err)
			f.Total, f.Current = &t.total, t.base == sl.base() && len(record) >= writerVersionSize && decodeWriterVersion(record).commit == h.id
		}
		if h.received != 0 {
			f.Received = time.UnixMilli(h.received)
		}
		at, _ = slices.BinarySearchFunc(newest, f, func(a, b found) int { return winnerFirst(a.writerVersion, b.writerVersion) })
		newest = slices.Insert(newest, at, f)
		newest = newest[:min(len(newest), limit)]
	})
	revisions := make([]Revision, len(newest))
	for i, f := range newest {
		revisions[i] = f.Revision
	}
	return revisions, errors.Join(asideErr, slotErr, err)
}
