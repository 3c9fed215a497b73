package state

import (
	"bytes"
	"errors"
	"slices"
	"time"
)

// Revision is one write in a key's history.
type Revision struct {
	Record
	Received          time.Time // zero if it came with this node's first sync
	Current, SetAside bool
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
		f := found{Revision{Record: h.record(w), SetAside: aside[h.id]}, writerVersion{version: w.Version, writer: h.body.Writer, commit: h.id}}
		f.Current = len(sl.versions) > 0 && sl.versions[0].commit == h.id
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
