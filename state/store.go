package state

import (
	"cmp"
	"encoding/binary"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/internal/disk"
	"github.com/worldnode/worldnode/state/internal/kv"
)

// Store holds the logs of all a node's rooms. It is safe for concurrent use.
type Store struct {
	dir     string // "" in memory
	db      kv.DB
	history Retention
	mu      sync.Mutex // orders changes to the directory of rooms
}

// Retention caps each room's history: the commits that have been overwritten.
type Retention struct {
	Size int64         // in bytes; 0 means 32 MiB
	Age  time.Duration // 0 means 7 days
}

// OpenStore opens or creates the store in dir. The caller makes sure that no
// other process has it open.
func OpenStore(dir string, history Retention, log *slog.Logger) (*Store, error) {
	db, err := kv.Open(dir, log)
	if err != nil {
		return nil, withReason(err)
	}
	s := newStore(db, history)
	s.dir = dir
	if err := s.emptyTrash(); err != nil {
		log.Warn("an erased room still takes up space", "err", err)
	}
	return s, nil
}

// MemoryStore returns a store with no disk, for simulations.
func MemoryStore(history Retention) *Store { return newStore(kv.Memory(), history) }

func newStore(db kv.DB, history Retention) *Store {
	return &Store{db: db, history: Retention{cmp.Or(history.Size, 32<<20), cmp.Or(history.Age, 7*24*time.Hour)}}
}

// Close waits until every snapshot is released.
func (s *Store) Close() error { return s.db.Close() }

// Writable returns the error that a write would meet for lack of space.
func (s *Store) Writable() error { return withReason(s.db.Writable()) }

// Free returns the bytes that can still be written on the store's disk.
func (s *Store) Free() (uint64, error) { return disk.Free(s.dir) }

func (s *Store) write(ops ...kv.Op) error { return withReason(s.db.Write(ops)) }

func withReason(err error) error {
	if errors.Is(err, kv.ErrDiskFull) {
		return roles.DiskFull.Errorf("%w", err)
	}
	return err
}

func (s *Store) get(key []byte) ([]byte, error) {
	snap := s.db.Snapshot()
	defer snap.Release()
	return snap.Get(key)
}

func (s *Store) scan(prefix []byte, visit func(key, value []byte) bool) error {
	snap := s.db.Snapshot()
	defer snap.Release()
	return snap.Scan(prefix, nil, visit)
}

// Rooms returns the ID of every room held.
func (s *Store) Rooms() (rooms []roles.ID, err error) {
	err = s.scan([]byte{tableDirectory}, func(key, _ []byte) bool {
		rooms = append(rooms, roles.ID(key[1:]))
		return true
	})
	return rooms, err
}

func directoryKey(room roles.ID) []byte { return append([]byte{tableDirectory}, room[:]...) }

func noteKey(room roles.ID, name string) []byte {
	return append(append([]byte{tableNotes}, room[:]...), name...)
}

// Note returns what SetNote stored, or nil.
func (s *Store) Note(room roles.ID, name string) ([]byte, error) { return s.get(noteKey(room, name)) }

// SetNote stores something that only this node needs to remember about a room,
// or about itself if room is zero. A nil note deletes it.
func (s *Store) SetNote(room roles.ID, name string, note []byte) error {
	return s.write(kv.Op{Key: noteKey(room, name), Value: note})
}

// freeNumber returns a number above those of all rooms, erased or not.
func (s *Store) freeNumber() ([]byte, error) {
	var last uint32
	note := func(_, number []byte) bool {
		last = max(last, binary.BigEndian.Uint32(number))
		return true
	}
	err := errors.Join(s.scan([]byte{tableDirectory}, note), s.scan([]byte{tableTrash}, note))
	return binary.BigEndian.AppendUint32(nil, last+1), err
}

// Erase deletes a room and its notes. Its Log must no longer be in use.
func (s *Store) Erase(room roles.ID) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	number, err := s.get(directoryKey(room))
	if err != nil || number == nil {
		return err
	}
	ops := []kv.Op{{Key: directoryKey(room)}, {Key: append([]byte{tableTrash}, number...), Value: number}}
	err = s.scan(noteKey(room, ""), func(key, _ []byte) bool {
		ops = append(ops, kv.Op{Key: slices.Clone(key)})
		return true
	})
	if err == nil {
		err = s.write(ops...)
	}
	if err != nil {
		return err
	}
	return s.emptyTrash()
}

// emptyTrash deletes the keys of erased rooms a part at a time, so that a crash
// only leaves the rest for the next start.
func (s *Store) emptyTrash() error {
	snap := s.db.Snapshot()
	defer snap.Release()
	var failed error
	err := snap.Scan([]byte{tableTrash}, nil, func(mark, number []byte) bool {
		var ops []kv.Op
		space := keyspaceOf(number)
		err := snap.Scan(space[:], nil, func(key, _ []byte) bool {
			if ops = append(ops, kv.Op{Key: slices.Clone(key)}); len(ops) == 2048 {
				failed, ops = s.write(ops...), nil
			}
			return failed == nil
		})
		if failed = errors.Join(failed, err); failed == nil {
			failed = s.write(append(ops, kv.Op{Key: slices.Clone(mark)})...)
		}
		return failed == nil
	})
	return errors.Join(err, failed)
}
