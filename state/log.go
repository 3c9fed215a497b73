package state

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/internal/kv"
)

// Log is one room's durable state, as one member holds it. One goroutine at a
// time may use it; the others read its snapshots.
type Log struct {
	store   *Store
	db      kv.DB // the store's, as of the last load
	space   keyspace
	self    *roles.Identity
	members *roles.Log
	meta    meta
	ground  *ground
	// stale is set when members has run ahead of the disk, after a failed update.
	stale bool
	// repaired is set from a move to a repaired store until an Outcome has told of it.
	repaired bool
	saved    *roles.State // the membership that is on disk
	lastOps  int
	// recent is a write-through cache of one update: the records that the latest one wrote, if it was small.
	// A busy counter or chest is written by update after update, which then need not look for it in the store.
	recent map[string][]byte
	limit  Limit
	size   atomic.Int64

	accounts accounts
	links    LinkAccount // may be nil

	// The chores that are not stored, and start again after a restart. Each may be nil.
	rejudging  *rejudging
	compaction *compaction
	adoption   *adoption
	gaveUp     error // why the last compaction did
	unburied   bool  // some values may have expired since ground.Buried

	pace      pace
	preparing []*Preparation
	stagings  []*Staging
	tidy      bool // no loose page is stored

	expiry   Expiry
	run      uint64 // see Attach
	roomTime func() int64
}

// CreateLog stores a new room, in one write, from a membership log that the
// caller hands over.
func (s *Store) CreateLog(self *roles.Identity, members *roles.Log) (*Log, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if number, err := s.get(directoryKey(members.Room())); err != nil || number != nil {
		return nil, errors.Join(err, fmt.Errorf("room %s is stored already", members.Room()))
	}
	number, err := s.freeNumber()
	if err != nil {
		return nil, err
	}
	return s.createLog(self, members, number)
}

func (s *Store) createLog(self *roles.Identity, members *roles.Log, number []byte) (*Log, error) {
	l := &Log{store: s, db: s.current(), space: keyspaceOf(number), self: self, members: members, saved: members.State(), ground: new(ground)}
	l.startRun()
	ops := l.entryOps(0, &l.meta)
	ops = append(ops, kv.Op{Key: l.space.key(tableMeta), Value: encodeFixed(l.meta)}, kv.Op{Key: directoryKey(members.Room()), Value: number},
		kv.Op{Key: l.space.key(tableProgress), Value: encodeRecord(progress{})})
	return l, s.write(ops...)
}

// startRun is Attach for a log that no room runs on.
func (l *Log) startRun() {
	now := l.store.opts.Now()
	l.run, l.expiry = uint64(now.UnixNano()), Expiry{AsOf: now.UnixMicro()}
}

// nextRun is called when there may be a total of this run that the log does not count, which its next add would replace.
func (l *Log) nextRun() { l.run = markOf(roles.Hash(encodeFixed(l.run))) }

// entryOps returns the ops that store the entries from a position on, and counts them into m.
func (l *Log) entryOps(from int, m *meta) (ops []kv.Op) {
	members := l.members.State()
	for i := from; i < members.Len(); i++ {
		e, _ := members.Entry(i)
		ops = append(ops, kv.Op{Key: l.space.numbered(tableEntries, uint64(i)), Value: e.Raw})
		for p, page := range e.Pages {
			ops = append(ops, kv.Op{Key: l.space.key(tablePages, e.Keep[p][:]...), Value: page})
		}
		m.Entries = m.Entries.plus(sumOf(e.ID))
	}
	return ops
}

// OpenLog opens a stored room. It reads the membership, and no commit.
func (s *Store) OpenLog(self *roles.Identity, room roles.ID) (*Log, error) {
	number, err := s.get(directoryKey(room))
	if err != nil {
		return nil, err
	}
	if number == nil {
		return nil, roles.NotFound.Errorf("this node holds no room %s", room)
	}
	l := &Log{store: s, space: keyspaceOf(number), self: self}
	l.startRun()
	if err := l.load(); err != nil {
		return nil, fmt.Errorf("open room %s: %w", room, err)
	}
	return l, nil
}

// read returns the room as the store has it.
func (l *Log) read(snap kv.Snapshot) (*loadedRoom, error) {
	page := func(id roles.ID) ([]byte, error) { return snap.Get(l.space.key(tablePages, id[:]...)) }
	var members *roles.Log
	var failed error
	err := snap.Scan(l.space.key(tableEntries), nil, func(_, raw []byte) bool {
		members, failed = restoreEntry(members, slices.Clone(raw), page)
		return failed == nil
	})
	raw, metaErr := snap.Get(l.space.key(tableMeta))
	room := &loadedRoom{Snapshot{kv: snap, space: l.space}, members}
	if err := cmp.Or(err, failed, metaErr, decodeFixed(raw, &room.meta)); err != nil {
		return nil, err
	}
	if members == nil {
		return nil, errDamaged
	}
	room.Members = members.State()
	return room, room.loadGround()
}

type loadedRoom struct {
	Snapshot
	log *roles.Log
}

func (l *Log) load() error {
	db := l.store.current()
	snap := db.Snapshot()
	defer snap.Release()
	room, err := l.read(snap)
	if err != nil {
		return err
	}
	if err := l.accounts.load(&room.Snapshot); err != nil {
		return err
	}
	l.dropChores()
	if l.db != nil && l.db != db {
		l.repaired = true
		l.nextRun()
	}
	l.db, l.members, l.ground, l.recent, l.stale, l.expiry.Next = db, room.log, room.ground, nil, false, 0
	l.commit(room.meta)
	return nil
}

// restoreEntry adds a stored entry to a membership, or starts one if that is nil.
func restoreEntry(members *roles.Log, raw []byte, page func(roles.ID) ([]byte, error)) (*roles.Log, error) {
	e, err := roles.LoadEntry(raw)
	if err != nil {
		return nil, err
	}
	for _, id := range e.Keep {
		page, err := page(id)
		if err := errors.Join(err, e.AddPage(page)); err != nil {
			return nil, err
		}
	}
	if members == nil {
		return roles.NewLog(e)
	}
	return members, members.Restore(e)
}

// commit notes that the disk has the membership as it is now, and these totals.
func (l *Log) commit(m meta) {
	l.meta, l.saved = m, l.members.State()
	l.size.Store(m.Size + int64(m.HistorySize))
}

// Members returns the membership as of the last update.
func (l *Log) Members() *roles.State { return l.saved }

// Snapshot returns the room as of the last update. The caller releases it.
func (l *Log) Snapshot() *Snapshot {
	return &Snapshot{Members: l.saved, kv: l.db.Snapshot(), space: l.space, meta: l.meta, ground: l.ground, asOf: l.expiry.AsOf}
}
