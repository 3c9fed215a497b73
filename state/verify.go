package state

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"

	"github.com/worldnode/worldnode/roles"
)

// Verified is a room whose records are sound.
type Verified struct {
	Room          roles.ID
	Name          string
	Commits, Keys int // with the history, and with erased keys
}

// Verify reads every file, and checks every room's commits against their IDs and its index
// against its commits. Damage is an error that Problems explains, and the store then needs Repair.
// spare is what was wrong with the spare file, which is written again unless the store is read-only.
func (s *Store) Verify(ctx context.Context) (rooms []Verified, spare []string, err error) {
	if spare, err = s.current().Verify(ctx); err != nil {
		return nil, nil, err
	}
	ids, err := s.Rooms()
	for _, id := range ids {
		log, err := s.OpenLog(nil, id)
		if errors.Is(err, roles.NotFound) { // it has just been erased
			continue
		}
		var room Verified
		if err == nil {
			room, err = log.verify(ctx)
		}
		if err != nil {
			return nil, spare, err
		}
		rooms = append(rooms, room)
	}
	return rooms, spare, err
}

// verify compares sums of IDs, so that it needs no memory for each record.
func (l *Log) verify(ctx context.Context) (Verified, error) {
	snap := l.db.Snapshot()
	defer snap.Release()
	v := Verified{Room: l.saved.Room, Name: l.saved.Name}
	if number, err := snap.Get(directoryKey(v.Room)); number == nil {
		return v, err
	}
	// The room may have moved on since it was opened, and its layers must be those of this snapshot.
	loaded, err := l.read(snap)
	if err != nil {
		return v, asDamage(l.db, err)
	}
	wanted := map[roles.ID]bool{}
	for _, id := range loaded.ground.whole() {
		for page := range loaded.ground.layer(id).Pages {
			wanted[page.ID] = true
			v.Keys += int(page.Keys)
		}
	}
	var totals meta
	var current, scopes, buckets, counted, referenced Sum
	var failed error
	err = snap.Scan(l.space[:], nil, func(key, record []byte) bool {
		switch _, table := splitKey(key); table {
		case tableMeta:
			failed = decodeFixed(record, &totals)
		case tableCommits:
			v.Commits++
			if roles.Hash(record[min(len(record), heldHeadSize):]) != idAtEnd(key) {
				failed = l.db.MarkDamaged("a commit does not match its ID")
			}
		case tableCurrent:
			id := idAtEnd(key)
			current = current.plus(sumOf(id))
			refs, _ := binary.Uvarint(record)
			for range min(refs, MaxBatchWrites) {
				counted = counted.plus(sumOf(id))
			}
			if commit, err := snap.Get(l.space.key(tableCommits, id[:]...)); commit == nil {
				failed = cmp.Or(err, errDamaged)
			}
		case tableScopes:
			scopes = scopes.plus(decodeSum(record))
		case tableBuckets:
			buckets = buckets.plus(decodeSum(record))
		case tableTallies:
			var t tally
			_, t, failed = decodeTally(key, record)
			referenced = referenced.plus(sumOf(t.commit))
		case tableRestated, tableManifests:
			if roles.Hash(record) != idAtEnd(key) {
				failed = l.db.MarkDamaged("a page of a checkpoint does not match its ID")
			}
			delete(wanted, idAtEnd(key))
		case tableSlots, tableGraves:
			var s slot
			s, failed = decodeSlot(record)
			if s.inline != nil {
				referenced = referenced.plus(sumOf(s.inline.commit))
			}
			for _, wv := range s.versions {
				referenced = referenced.plus(sumOf(wv.commit))
			}
			v.Keys++
		}
		failed = cmp.Or(failed, ctx.Err())
		return failed == nil
	})
	if err = cmp.Or(err, failed); err == nil && (current != totals.Commits || scopes != current || buckets != current || referenced != counted || len(wanted) > 0) {
		err = errDamaged
	}
	return v, asDamage(l.db, err)
}
