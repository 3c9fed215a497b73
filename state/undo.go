package state

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

// Reversal is what undoing a member does to one key.
type Reversal struct {
	Record             // the member's write, which holds the key now
	Back   value.Value // what the key goes back to; nil erases it
	// Forgotten means that the key had an earlier value of the member's own, which
	// the history no longer holds. The key is left as it is.
	Forgotten bool
}

// PlanUndo returns, by map and key, what takes back the writes by a member that
// this node has received since a time, not counting its first sync. It leaves
// out the keys that others have changed since.
func (s *Snapshot) PlanUndo(member roles.Member, since time.Time) (plan []Reversal, err error) {
	cutoff := max(since.UnixMilli(), 1)
	aside, err := s.asideSet()
	if err != nil {
		return nil, err
	}
	byMember := func(m roles.Member) bool { return m == member }
	recent := map[roles.ID]bool{}
	earlier := map[place]stake{} // for each key written since, the member's best write from before, if any
	if err := s.eachHeld(byMember, func(h held) {
		if h.received >= cutoff && !aside[h.id] {
			recent[h.id] = true
			for _, w := range h.body.Writes {
				earlier[place{h.mapOf(w), w.Key}] = stake{}
			}
		}
	}); err != nil || len(recent) == 0 {
		return nil, err
	}
	if err := s.eachHeld(byMember, func(h held) {
		for _, w := range h.body.Writes {
			p, st := place{h.mapOf(w), w.Key}, stake{version: w.Version, writer: member, commit: h.id}
			if best, wanted := earlier[p]; wanted && !recent[h.id] && !aside[h.id] && compareStakes(st, best) < 0 {
				earlier[p] = st
			}
		}
	}); err != nil {
		return nil, err
	}

	values := valueFinder{load: s.held}
	for _, p := range slices.SortedFunc(maps.Keys(earlier), comparePlaces) {
		sl, err := s.slot(p.mapID, p.key)
		if err != nil {
			return nil, err
		}
		if len(sl.stakes) == 0 || !recent[sl.stakes[0].commit] || !s.Members.Shows(p.mapID, p.key) {
			continue
		}
		r, back := Reversal{Record: sl.record(p.mapID, p.key)}, earlier[p]
		if len(sl.stakes) > 1 && compareStakes(sl.stakes[1], back) < 0 {
			back = sl.stakes[1]
		}
		if back.version == 0 {
			r.Forgotten = sl.stakes[0].since < cutoff
		} else if r.Back, err = values.in(back.commit, p.key); err != nil {
			return nil, err
		}
		if r.Forgotten || !slices.Equal(r.Back, r.Value) {
			plan = append(plan, r)
		}
	}
	return plan, nil
}

// Holds reports whether a write still wins its key, with all that the update has been given.
func (u *Update) Holds(r Record) bool {
	if u.draft == nil || u.draft.keys[r.Key] {
		u.settle()
	}
	now := u.slot(r.Map, r.Key).record(r.Map, r.Key)
	return now.Version == r.Version && now.Writer == r.Writer
}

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
		stake
	}
	aside, asideErr := s.asideSet()
	sl, slotErr := s.slot(mapID, key)
	var newest []found
	needle := []byte(key)
	err := s.eachMatching(func(record []byte) bool { return bytes.Contains(record, needle) }, func(h held) {
		at := slices.IndexFunc(h.body.Writes, func(w commitWrite) bool { return w.Key == key && h.mapOf(w) == mapID })
		if at < 0 {
			return
		}
		f := found{Revision{Record: h.record(h.body.Writes[at]), SetAside: aside[h.id]}, stake{version: h.body.Writes[at].Version, writer: h.body.Writer, commit: h.id}}
		if f.Current = len(sl.stakes) > 0 && sl.stakes[0].commit == h.id; h.received != 0 {
			f.Received = time.UnixMilli(h.received)
		}
		at, _ = slices.BinarySearchFunc(newest, f, func(a, b found) int { return compareStakes(a.stake, b.stake) })
		newest = slices.Insert(newest, at, f)
		newest = newest[:min(len(newest), limit)]
	})
	revisions := make([]Revision, len(newest))
	for i, f := range newest {
		revisions[i] = f.Revision
	}
	return revisions, errors.Join(asideErr, slotErr, err)
}
