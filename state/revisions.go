package state

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/worldnode/worldnode/routes"
)

// Revision is one write in a key's history.
type Revision struct {
	Record
	Received          time.Time // zero if it came with this node's first sync, or in a checkpoint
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
	r, p, winner := s.reader(), place{mapID, key}, sl.winner()
	tallies := newestTallies(r.storedTallies(p, &sl), sl.under().tallies)
	// A restatement stands for its original, if the history still has that.
	isWrite := func(a, b writerVersion) bool {
		return a.commit == b.commit || a.restated && a.version == b.version && a.writer == b.writer
	}
	insert := func(f found) {
		at, _ := slices.BinarySearchFunc(newest, f, func(a, b found) int { return winnerFirst(a.writerVersion, b.writerVersion) })
		newest = slices.Insert(newest, at, f)
		newest = newest[:min(len(newest), limit)]
	}
	needle, erased := []byte(key), sl.under().prefix
	matches := func(record []byte) bool {
		return bytes.Contains(record, needle) || erased.version != 0 && writerOfHeld(record) == erased.writer
	}
	err := s.eachMatching(matches, func(h held) {
		at := slices.IndexFunc(h.body.Writes, func(w commitWrite) bool {
			return h.body.mapOf(w) == mapID && (w.Key == key || w.erasesPrefix() && strings.HasPrefix(key, w.Key))
		})
		if at < 0 {
			return
		}
		w := h.body.Writes[at]
		f := found{Revision{Record: h.record(w), SetAside: aside[h.id]}, h.stamp(w)}
		f.Key, f.Current = key, isWrite(winner.writerVersion, f.writerVersion)
		if w.Add != nil {
			t := h.tally(w)
			at := slices.IndexFunc(tallies, t.same)
			f.Total, f.Current = &t.total, at >= 0 && t.countsOn(winner.writerVersion) && isWrite(tallies[at].writerVersion, t.writerVersion)
		}
		if h.received != 0 {
			f.Received = time.UnixMilli(h.received)
		}
		insert(f)
	})
	for _, w := range [...]set{sl.under().restated, erased} {
		if w.restated && !slices.ContainsFunc(newest, func(f found) bool { return isWrite(w.writerVersion, f.writerVersion) }) {
			rec := Record{Map: mapID, Key: key, Value: w.value, Version: w.version, Writer: w.writer, Expires: w.expires, Channel: routes.Durable}
			insert(found{Revision{Record: rec, Current: w.writerVersion == winner.writerVersion}, w.writerVersion})
		}
	}
	for _, t := range sl.under().tallies {
		current := slices.Contains(tallies, t) && t.countsOn(winner.writerVersion)
		if current && !slices.ContainsFunc(newest, func(f found) bool { return isWrite(t.writerVersion, f.writerVersion) }) {
			rec := Record{Map: mapID, Key: key, Version: t.version, Writer: t.adder, Channel: routes.Durable}
			insert(found{Revision{Record: rec, Current: true, Total: &t.total}, t.writerVersion})
		}
	}
	revisions := make([]Revision, len(newest))
	for i, f := range newest {
		revisions[i] = f.Revision
	}
	return revisions, errors.Join(asideErr, slotErr, r.err, err)
}
