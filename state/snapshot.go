package state

import (
	"crypto/sha256"
	"errors"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/internal/kv"
)

// Snapshot is a room at one instant, safe for concurrent use. While it is held,
// the store cannot reclaim the space of anything overwritten since.
type Snapshot struct {
	Members *roles.State

	kv     kv.Snapshot
	space  keyspace
	meta   meta
	ground *ground
	asOf   int64 // see Expiry
}

// Retain adds a holder, and returns s.
func (s *Snapshot) Retain() *Snapshot {
	s.kv.Retain()
	return s
}

// Release ends one holder's use of s.
func (s *Snapshot) Release() { s.kv.Release() }

func (s *Snapshot) reader() reader {
	return reader{records: s.kv, ground: s.ground, space: s.space, asOf: s.asOf}
}

// Get returns the winning write to a key, and the version that a new write
// must pass. A value that does not fit the route table reads as never written.
func (s *Snapshot) Get(mapID, key string) (r Record, top Version, err error) {
	sl, err := s.slot(mapID, key)
	if !s.Members.Shows(mapID, key) {
		return new(slot).record(mapID, key), sl.newest(), err
	}
	return sl.record(mapID, key), sl.newest(), err
}

func (s *Snapshot) slot(mapID, key string) (slot, error) {
	r := s.reader()
	sl := r.slot(place{mapID, key})
	return sl, r.err
}

// Scan visits, in key order, the values in a map ("" for room-wide) whose keys have the prefix and are
// above after. It skips what does not fit the route table. Keys that have been erased cost it nothing.
func (s *Snapshot) Scan(mapID, prefix, after string, visit func(Record) bool) error {
	return s.scanValues(route{prefix: place{mapID, prefix}.position(), from: place{mapID, after + "\x00"}.position()}, visit)
}

// ScanReverse is Scan in descending order, of the keys below before, or of all if that is "".
func (s *Snapshot) ScanReverse(mapID, prefix, before string, visit func(Record) bool) error {
	rt := route{prefix: place{mapID, prefix}.position(), from: place{mapID, reverseStart(prefix, before)}.position(), reverse: true}
	return s.scanValues(rt, func(r Record) bool { return r.Key == before || visit(r) })
}

// reverseStart returns where a descending scan begins. No key holds the byte 0xff, since keys are UTF-8.
func reverseStart(prefix, before string) string {
	if end := prefix + "\xff"; before == "" || before > end {
		return end
	}
	return before
}

func (s *Snapshot) scanValues(rt route, visit func(Record) bool) error {
	return s.walk(rt, func(p place, sl *slot) bool {
		sl.value = slices.Clone(sl.value)
		rec := sl.record(p.mapID, p.key)
		return rec.Value == nil || !s.Members.Shows(p.mapID, p.key) || visit(rec)
	})
}

// Compare visits each key, in any map, whose value the room's table shows and
// the other would hide, or the reverse.
func (s *Snapshot) Compare(other *routes.Table, visit func(mapID, key string, hidden bool)) error {
	return s.walk(route{}, func(p place, sl *slot) bool {
		if shown := s.Members.Shows(p.mapID, p.key); sl.record(p.mapID, p.key).Value != nil && shown != (roles.Policy{Table: other}).Shows(p.mapID, p.key) {
			visit(p.mapID, p.key, shown)
		}
		return true
	})
}

// Digest is equal on nodes that hold the same membership entries, the same checkpoints and the same
// valid, current commits.
func (s *Snapshot) Digest() Fingerprint {
	held := s.meta.Commits
	for _, l := range s.offered() {
		id := l.ID
		id[0] += byte(index(l.Partial))
		held = held.plus(sumOf(id))
	}
	hash := sha256.Sum256(append(s.meta.Entries.encode(), held.encode()...))
	return Fingerprint(hash[:16])
}

// Mark is equal for two snapshots of one log only if they have the same writes.
type Mark struct {
	members *roles.State
	commits Sum
	epoch   uint64
}

// Mark returns the snapshot's. It costs nothing, so it suits a cache.
func (s *Snapshot) Mark() Mark { return Mark{s.Members, s.meta.Commits, s.ground.Epoch} }

// Size returns the bytes of the room's current commits, its checkpoints and its index.
func (s *Snapshot) Size() int64 { return s.meta.Size }

// Entries returns the sum of the membership entries.
func (s *Snapshot) Entries() Sum { return s.meta.Entries }

// Commits returns the sum of the current commits.
func (s *Snapshot) Commits() Sum { return s.meta.Commits }

// RawCommit returns the signed bytes of a commit that is held, current or not, or nil.
func (s *Snapshot) RawCommit(id roles.ID) ([]byte, error) {
	record, err := s.kv.Get(s.space.key(tableCommits, id[:]...))
	return record[min(len(record), heldHeadSize):], err
}

// eachHeld visits every commit held by the writers that pass the filter, or by all if it is nil.
func (s *Snapshot) eachHeld(by func(roles.Member) bool, visit func(held)) error {
	return s.eachMatching(func(record []byte) bool { return by == nil || by(writerOfHeld(record)) }, visit)
}

// eachMatching decodes only the commits whose stored bytes pass the filter.
func (s *Snapshot) eachMatching(match func(record []byte) bool, visit func(held)) error {
	var failed error
	err := s.kv.Scan(s.space.key(tableCommits), nil, func(key, record []byte) bool {
		if !match(record) {
			return true
		}
		var h held
		if h, failed = decodeHeld(idAtEnd(key), record); failed == nil {
			visit(h)
		}
		return failed == nil
	})
	return errors.Join(err, failed)
}

func idAtEnd(key []byte) roles.ID { return roles.ID(key[len(key)-len(roles.ID{}):]) }
