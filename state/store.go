package state

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/disk"
	"github.com/worldnode/worldnode/state/internal/kv"
)

// Store holds the logs of all a node's rooms. It is safe for concurrent use.
type Store struct {
	dir  string // "" in memory
	opts StoreOptions
	db   atomic.Pointer[kv.DB] // a repair replaces it

	mu      sync.Mutex // orders repairs, and changes to the directory of rooms
	repairs []Repair
}

// StoreOptions says how to open a Store. Self and Log are required.
type StoreOptions struct {
	Self    *roles.Identity
	History Retention
	Log     *slog.Logger
	Now     func() time.Time // nil means time.Now
	// Damaged is called, and must not wait, when the open store turns out to need Repair.
	Damaged func()
	// ReadOnly is for Verify. Damage is then an error, and is not repaired.
	ReadOnly bool
}

// Retention caps each room's history: the commits that have been overwritten.
type Retention struct {
	Size int64         // in bytes; 0 means 32 MiB
	Age  time.Duration // 0 means 7 days
}

// OpenStore opens or creates the store in dir, and repairs it if it is damaged.
// The caller makes sure that no other process has it open.
func OpenStore(dir string, opts StoreOptions) (*Store, error) {
	s := newStore(opts)
	s.dir = dir
	err := s.open()
	if problems := Problems(err); problems != nil && !opts.ReadOnly {
		err = s.replace(context.Background(), problems)
	}
	if err != nil {
		return nil, withReason(err)
	}
	if !opts.ReadOnly {
		if err := s.emptyTrash(); err != nil {
			opts.Log.Warn("an erased room still takes up space", "err", err)
		}
	}
	return s, nil
}

// open also reads each room's totals, without which a node could not start.
func (s *Store) open() error {
	db, err := kv.Open(s.dir, s.kvOptions())
	if err != nil {
		return err
	}
	snap := db.Snapshot()
	var failed error
	err = snap.Scan([]byte{tableDirectory}, nil, func(_, number []byte) bool {
		raw, err := snap.Get(keyspaceOf(number).key(tableMeta))
		failed = cmp.Or(err, asDamage(db, decodeFixed(raw, &meta{})))
		return failed == nil
	})
	snap.Release()
	if err = cmp.Or(err, failed); err != nil {
		return errors.Join(err, db.Close())
	}
	s.db.Store(&db)
	return nil
}

func (s *Store) kvOptions() kv.Options {
	return kv.Options{Vital: isVital, Damaged: s.opts.Damaged, ReadOnly: s.opts.ReadOnly, Log: s.opts.Log}
}

// MemoryStore returns a store with no disk, for simulations.
func MemoryStore(history Retention) *Store {
	return storeOn(kv.Memory(), StoreOptions{History: history})
}

// MemoryCopy returns a MemoryStore with all that s holds, as a backup of its folder would have.
func (s *Store) MemoryCopy() (*Store, error) {
	var ops []kv.Op
	err := s.scan(nil, func(key, value []byte) bool {
		ops = append(ops, kv.Op{Key: slices.Clone(key), Value: slices.Clone(value)})
		return true
	})
	copied := MemoryStore(s.opts.History)
	return copied, cmp.Or(err, copied.write(ops...))
}

func storeOn(db kv.DB, opts StoreOptions) *Store {
	s := newStore(opts)
	s.db.Store(&db)
	return s
}

func newStore(opts StoreOptions) *Store {
	opts.History = Retention{cmp.Or(opts.History.Size, 32<<20), cmp.Or(opts.History.Age, 7*24*time.Hour)}
	if opts.Now == nil {
		opts.Now = time.Now
	}
	return &Store{opts: opts}
}

func (s *Store) current() kv.DB { return *s.db.Load() }

// Close waits until every snapshot is released.
func (s *Store) Close() error {
	err := s.current().Close()
	if errors.Is(err, kv.ErrDiskFull) {
		s.opts.Log.Warn("the store is left as after a crash, and nothing is lost", "err", err)
		return nil
	}
	return err
}

// Writable returns the error that a write would meet for lack of space, or from damage.
func (s *Store) Writable() error { return withReason(s.current().Writable()) }

// Backlog is the work that a store has yet to do for earlier writes.
type Backlog = kv.Backlog

// The sizes of a Backlog, in rising order.
const (
	CaughtUp  = kv.CaughtUp
	Flushing  = kv.Flushing
	Congested = kv.Congested
)

// Backlog tells bulk writers whether to pause, for the store to catch up.
func (s *Store) Backlog() Backlog { return s.current().Backlog() }

// A bulk writer looks at a congested store every PausePoll, and goes on after MaxPause whatever it finds, since other rooms may keep it so.
const (
	PausePoll = 10 * time.Millisecond
	MaxPause  = time.Second
)

// Pause is backpressure for a bulk writer. Without it Badger falls so far behind that it stops all writes, games' too, and memory grows with the backlog.
func (s *Store) Pause(ctx context.Context) {
	for waited := time.Duration(0); waited < MaxPause && ctx.Err() == nil && s.Backlog() == Congested; waited += PausePoll {
		time.Sleep(PausePoll)
	}
}

// Free returns the bytes that can still be written on the store's disk.
func (s *Store) Free() (uint64, error) { return disk.Free(s.dir) }

func (s *Store) write(ops ...kv.Op) error { return withReason(s.current().Write(ops)) }

func withReason(err error) error {
	if errors.Is(err, kv.ErrDiskFull) {
		return roles.DiskFull.Errorf("%w", err)
	}
	return err
}

func (s *Store) get(key []byte) ([]byte, error) {
	snap := s.current().Snapshot()
	defer snap.Release()
	return snap.Get(key)
}

func (s *Store) scan(prefix []byte, visit func(key, value []byte) bool) error {
	snap := s.current().Snapshot()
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

func trashKey(number []byte) []byte { return append([]byte{tableTrash}, number...) }

func metadataKey(room roles.ID, name string) []byte {
	return append(append([]byte{tableMetadata}, room[:]...), name...)
}

// Metadata returns what SetMetadata stored, or nil.
func (s *Store) Metadata(room roles.ID, name string) ([]byte, error) {
	return s.get(metadataKey(room, name))
}

// SetMetadata stores something that only this node needs to remember about a room,
// or about itself if room is zero. A nil value deletes it.
func (s *Store) SetMetadata(room roles.ID, name string, value []byte) error {
	return s.write(kv.Op{Key: metadataKey(room, name), Value: value})
}

// Metadata is Store.Metadata for the update's room, with its changes so far.
func (u *Update) Metadata(name string) []byte { return u.get(metadataKey(u.judged.Room, name)) }

// SetMetadata is Store.SetMetadata as a part of the update.
func (u *Update) SetMetadata(name string, value []byte) {
	u.put(metadataKey(u.judged.Room, name), value)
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

// Erase deletes a room and its metadata. Its Log must no longer be in use.
func (s *Store) Erase(room roles.ID) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	number, err := s.get(directoryKey(room))
	if err != nil || number == nil {
		return err
	}
	ops := []kv.Op{{Key: directoryKey(room)}, {Key: trashKey(number), Value: number}}
	err = s.scan(metadataKey(room, ""), func(key, _ []byte) bool {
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
	snap := s.current().Snapshot()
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
