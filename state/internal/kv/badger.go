package kv

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/worldnode/worldnode/state/internal/disk"
)

type badgerDB struct {
	dir string
	db  *badger.DB

	queueMu sync.Mutex
	queue   []*request // at most one for each caller of Write

	writeMu sync.Mutex // held by the caller that is writing for all who wait
	broken  error      // a write failed half done; only reopening sorts it out

	snapMu sync.Mutex
	snap   *badgerSnapshot // nil once closed
	snaps  sync.WaitGroup  // the snapshots that anyone still holds
}

var errClosed = errors.New("the store is closed")

type request struct {
	ops  []Op
	done bool // guarded by writeMu, like err
	err  error
}

// Open opens or creates the Badger database in dir, and finishes any write
// that a crash interrupted. The caller makes sure that nobody else has it open.
func Open(dir string, log *slog.Logger) (DB, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if free, err := disk.Free(dir); err == nil && free < disk.Reserve/4 {
		return nil, diskFull(dir, free)
	}
	if err := removeEmptyLogs(dir); err != nil {
		return nil, err
	}
	db, err := badger.Open(badger.DefaultOptions(dir).
		WithSyncWrites(true).
		WithMemTableSize(8 << 20). // never lower this: a smaller one dies on the log of an unclean exit
		WithNumMemtables(2).
		WithNumLevelZeroTables(2).
		WithNumLevelZeroTablesStall(8).
		WithNumCompactors(2).
		WithCompression(options.None).
		WithBlockCacheSize(0).
		WithValueLogFileSize(16 << 20).
		WithDetectConflicts(false).
		WithMetricsEnabled(false).
		WithLogger(badgerLog{log}))
	if err != nil {
		return nil, err
	}
	b := &badgerDB{dir: dir, db: db}
	if err := b.replayJournal(); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	b.publish()
	return b, nil
}

// removeEmptyLogs deletes the zero-length files that a crash can leave, which
// hold nothing and which Badger refuses to open.
func removeEmptyLogs(dir string) error {
	files, err := os.ReadDir(dir)
	for _, f := range files {
		if ext := filepath.Ext(f.Name()); ext == ".mem" || ext == ".vlog" {
			if info, statErr := f.Info(); statErr == nil && info.Size() == 0 {
				err = errors.Join(err, os.Remove(filepath.Join(dir, f.Name())))
			}
		}
	}
	return err
}

func (b *badgerDB) Writable() error {
	if free, err := disk.Free(b.dir); err == nil && free < disk.Reserve {
		return diskFull(b.dir, free)
	}
	return nil
}

func diskFull(dir string, free uint64) error {
	return fmt.Errorf("%w: %d MiB are free at %s and %d are needed; free some space", ErrDiskFull, free>>20, dir, disk.Reserve>>20)
}

// Write joins the queue. Whoever gets the lock takes all that is waiting into one sync.
func (b *badgerDB) Write(ops []Op) error {
	req := &request{ops: ops}
	b.queueMu.Lock()
	b.queue = append(b.queue, req)
	b.queueMu.Unlock()

	b.writeMu.Lock()
	defer b.writeMu.Unlock()
	if req.done {
		return req.err
	}
	b.queueMu.Lock()
	group := b.queue
	b.queue = nil
	b.queueMu.Unlock()

	var all []Op
	for _, r := range group {
		all = append(all, r.ops...)
	}
	err := b.writeGroup(all)
	for _, r := range group {
		r.done, r.err = true, err
	}
	return err
}

func (b *badgerDB) writeGroup(ops []Op) error {
	if b.broken != nil {
		return b.broken
	}
	if err := b.Writable(); err != nil {
		return err
	}
	var err error
	if b.fitting(ops) == len(ops) {
		err = b.transact(ops)
	} else {
		err = b.writeJournaled(ops)
	}
	if err != nil {
		b.broken = fmt.Errorf("writing to %s failed; check the disk and restart the node: %w", b.dir, err)
		return b.broken
	}
	b.publish()
	return nil
}

// fitting returns how many of the first ops one Badger transaction can hold.
func (b *badgerDB) fitting(ops []Op) int {
	const overhead = 16 // Badger counts 12 bytes for each record, and one more record
	size := int64(4 * overhead)
	for i, op := range ops {
		size += int64(len(op.Key) + len(op.Value) + overhead)
		if i > 0 && (size >= b.db.MaxBatchSize() || int64(i+2) >= b.db.MaxBatchCount()) {
			return i
		}
	}
	return len(ops)
}

func (b *badgerDB) transact(ops []Op) error {
	err := b.db.Update(func(txn *badger.Txn) (err error) {
		for _, op := range ops {
			if op.Value == nil {
				err = txn.Delete(op.Key)
			} else {
				err = txn.Set(op.Key, op.Value)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flushLogs(b.dir)
}

// publish replaces the shared snapshot. Sharing one keeps readers from waiting
// on a sync, as a new Badger transaction would, and from seeing part of a
// journaled write.
func (b *badgerDB) publish() {
	next := &badgerSnapshot{txn: b.db.NewTransaction(false), released: b.snaps.Done}
	next.Retain()
	b.snaps.Add(1)
	b.swap(next)
}

func (b *badgerDB) swap(next *badgerSnapshot) {
	b.snapMu.Lock()
	old := b.snap
	b.snap = next
	b.snapMu.Unlock()
	if old != nil {
		old.Release()
	}
}

func (b *badgerDB) Snapshot() Snapshot {
	b.snapMu.Lock()
	defer b.snapMu.Unlock()
	if b.snap == nil {
		return closedSnapshot{}
	}
	b.snap.Retain()
	return b.snap
}

func (b *badgerDB) Close() error {
	b.writeMu.Lock()
	b.broken = errClosed
	b.writeMu.Unlock()
	b.swap(nil)
	b.snaps.Wait()
	return b.db.Close()
}

type closedSnapshot struct{}

func (closedSnapshot) Get([]byte) ([]byte, error)                       { return nil, errClosed }
func (closedSnapshot) Scan(_, _ []byte, _ func(_, _ []byte) bool) error { return errClosed }
func (closedSnapshot) Retain()                                          {}
func (closedSnapshot) Release()                                         {}

type badgerSnapshot struct {
	txn      *badger.Txn
	holders  atomic.Int32
	released func()
}

func (s *badgerSnapshot) Retain() { s.holders.Add(1) }

func (s *badgerSnapshot) Release() {
	if s.holders.Add(-1) == 0 {
		s.txn.Discard()
		s.released()
	}
}

func (s *badgerSnapshot) Get(key []byte) ([]byte, error) { return get(s.txn, key) }

func get(txn *badger.Txn, key []byte) ([]byte, error) {
	item, err := txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return item.ValueCopy([]byte{})
}

func (s *badgerSnapshot) Scan(prefix, from []byte, visit func(key, value []byte) bool) error {
	it := s.txn.NewIterator(badger.IteratorOptions{Prefix: prefix})
	defer it.Close()
	more := true
	for it.Seek(slices.MaxFunc([][]byte{prefix, from}, bytes.Compare)); more && it.Valid(); it.Next() {
		item := it.Item()
		if err := item.Value(func(value []byte) error {
			more = visit(item.Key(), value)
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// badgerLog passes on Badger's errors, and keeps its chatter for debugging.
type badgerLog struct{ log *slog.Logger }

func (l badgerLog) Errorf(format string, args ...any)   { l.log.Error(badgerLine(format, args)) }
func (l badgerLog) Warningf(format string, args ...any) { l.log.Debug(badgerLine(format, args)) }
func (badgerLog) Infof(string, ...any)                  {}
func (badgerLog) Debugf(string, ...any)                 {}

func badgerLine(format string, args []any) string {
	return "badger: " + strings.TrimSpace(fmt.Sprintf(format, args...))
}
