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

	kv    kv.Snapshot
	space keyspace
	meta  meta
	asOf  int64 // see Expiry
}

// Retain adds a holder, and returns s.
func (s *Snapshot) Retain() *Snapshot {
	s.kv.Retain()
	return s
}

// Release ends one holder's use of s.
func (s *Snapshot) Release() { s.kv.Release() }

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
	raw, err := s.kv.Get(s.space.scoped(tableSlots, mapID, key))
	if err != nil {
		return slot{}, err
	}
	return decodeSlot(raw, s.asOf)
}

// Scan visits, in key order, the winning writes in a map ("" for room-wide)
// whose keys have the prefix and are above after. It includes erases, and skips
// what does not fit the route table.
func (s *Snapshot) Scan(mapID, prefix, after string, visit func(Record) bool) error {
	return s.scanSlots(s.kv.Scan, mapID, prefix, after+"\x00", visit)
}

// ScanReverse is Scan in descending order, of the keys below before, or of all if that is "".
func (s *Snapshot) ScanReverse(mapID, prefix, before string, visit func(Record) bool) error {
	return s.scanSlots(s.kv.ScanReverse, mapID, prefix, reverseStart(prefix, before), func(r Record) bool { return r.Key == before || visit(r) })
}

// reverseStart returns where a descending scan begins. No key holds the byte 0xff, since keys are UTF-8.
func reverseStart(prefix, before string) string {
	if end := prefix + "\xff"; before == "" || before > end {
		return end
	}
	return before
}

func (s *Snapshot) scanSlots(scan func(prefix, from []byte, visit func(k, raw []byte) bool) error, mapID, prefix, from string, visit func(Record) bool) error {
	skip := len(s.space.scoped(tableSlots, mapID, ""))
	var failed error
	err := scan(s.space.scoped(tableSlots, mapID, prefix), s.space.scoped(tableSlots, mapID, from), func(k, raw []byte) bool {
		var sl slot
		if sl, failed = decodeSlot(raw, s.asOf); failed != nil {
			return false
		}
		key := string(k[skip:])
		if !sl.written() || !s.Members.Shows(mapID, key) {
			return true
		}
		sl.value = slices.Clone(sl.value)
		return visit(sl.record(mapID, key))
	})
	return errors.Join(err, failed)
}

// Compare visits each key, in any map, whose value the room's table shows and
// the other would hide, or the reverse.
func (s *Snapshot) Compare(other *routes.Table, visit func(mapID, key string, hidden bool)) error {
	prefix := s.space.key(tableSlots)
	var failed error
	err := s.kv.Scan(prefix, nil, func(k, raw []byte) bool {
		var sl slot
		sl, failed = decodeSlot(raw, s.asOf)
		mapID, key := splitScoped(k)
		if shown := s.Members.Shows(mapID, key); sl.record(mapID, key).Value != nil && shown != (roles.Policy{Table: other}).Shows(mapID, key) {
			visit(mapID, key, shown)
		}
		return failed == nil
	})
	return errors.Join(err, failed)
}

// Digest is equal on nodes that hold the same membership entries and the same
// valid, current commits.
func (s *Snapshot) Digest() Fingerprint {
	hash := sha256.Sum256(append(s.meta.Entries.encode(), s.meta.Commits.encode()...))
	return Fingerprint(hash[:16])
}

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
