package kv

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/ristretto/v2/z"

	"github.com/worldnode/worldnode/state/disk"
	"github.com/worldnode/worldnode/state/internal/scrub"
)

const memTableSize = 8 << 20 // never lower this: a smaller one dies on the log of an unclean exit

// The free space that Badger needs. It writes through memory maps, so it meets a
// full disk as SIGBUS and not as an error. Both are under disk.Reserve, which
// leaves room for the small writes that tidy up.
const (
	spaceToWrite = disk.Reserve / 2
	spaceToClose = disk.Reserve / 4
)

// Options says how to open a store on disk.
type Options struct {
	// Vital picks the keys that the spare file has a copy of. Their values stay in memory too.
	Vital func(key []byte) bool
	// Damaged is called once, and must not wait, when damage is found while the store is open.
	Damaged func()
	// ReadOnly is for a look at a store. It loses only what Badger would not replay.
	ReadOnly bool
	Log      *slog.Logger

	sync syncer // nil means the system's
}

type badgerDB struct {
	dir  string
	opts Options

	queueMu sync.Mutex
	queue   []*request // at most one for each caller of Write

	writeMu   sync.Mutex // held by the caller that is writing for all who wait
	db        *badger.DB // nil once closed
	spare     *spare
	version   uint64           // of the last transaction
	written   bool             // in this run
	broken    error            // the store is closed, or could not be opened again
	builders  *z.AllocatorPool // see dropBuildersLocked
	sinceDrop int              // bytes written since that last freed them
	logs      *logSyncer
	manifest  *manifestGuard
	garbage   garbage
	// sealBuffer is empty, and about as large as one transaction. Badger has copied the values from it by the time that it returns.
	sealBuffer []byte
	// syncsValueLog is Badger's own switch, which is off only during a transaction that has no large value.
	syncsValueLog *bool
	// failure is the first write or sync that failed. What the disk holds is then unknown, so nothing more is written.
	failure atomic.Pointer[error]
	// lowOnDisk is set while Badger is open only to read, because the disk was full at the start.
	lowOnDisk atomic.Bool

	snapMu sync.Mutex
	snap   *badgerSnapshot // nil once closed
	snaps  sync.WaitGroup  // the snapshots that anyone still holds
	heldMu sync.Mutex
	held   map[*badgerSnapshot]struct{} // the same

	tree       atomic.Pointer[tree] // nil while Badger is open only to read
	resident   residentTrimmer
	pacer      compactionPacer
	compactors compactors
	closing    atomic.Bool
	guard
	compaction
}

var errClosed = errors.New("the store is closed")

type request struct {
	ops  []Op
	done bool // guarded by writeMu, like err
	err  error
}

func (b *badgerDB) Writable() error {
	if err := cmp.Or(b.Damage(), b.failed()); err != nil {
		return err
	}
	if err := b.need(disk.Reserve); err != nil || !b.lowOnDisk.Load() {
		return err
	}
	return errLowOnDisk
}

// fail stops all writes until the store is opened again. Any goroutine may call it.
func (b *badgerDB) fail(cause error) {
	err := fmt.Errorf("writing to %s failed; check the disk and restart the node: %w", b.dir, cause)
	if b.failure.CompareAndSwap(nil, &err) {
		b.opts.Log.Error("the store takes no more writes", "err", err)
	}
}

func (b *badgerDB) failed() error {
	if err := b.failure.Load(); err != nil {
		return *err
	}
	return nil
}

var errLowOnDisk = fmt.Errorf("%w, or was until a moment ago; try again", ErrDiskFull)

// need returns ErrDiskFull unless so many bytes are free.
func (b *badgerDB) need(space uint64) error {
	if free, err := disk.Free(b.dir); err == nil && free < space {
		return fmt.Errorf("%w: %d MiB are free at %s and %d are needed; free some space", ErrDiskFull, free>>20, b.dir, disk.Reserve>>20)
	}
	return nil
}

// Write is a group commit. Each caller joins the queue and then waits for writeMu. The one that gets
// it writes all that is waiting with one sync, and the others find their requests done when their turn comes.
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

	for len(group) > 0 {
		// Writes share a transaction only while they fit in one, since the journal writes everything twice.
		all, n := slices.Clip(group[0].ops), 1
		for size := sizeOf(all); n < len(group) && b.db != nil; n++ {
			if size += sizeOf(group[n].ops); !b.fits(len(all)+len(group[n].ops), size) {
				break
			}
			all = append(all, group[n].ops...)
		}
		err := b.writeLocked(all)
		for _, r := range group[:n] {
			r.done, r.err = true, err
		}
		group = group[n:]
	}
	return req.err
}

func (b *badgerDB) writeLocked(ops []Op) error {
	if err := errors.Join(b.Damage(), b.need(spaceToWrite)); err != nil {
		return err
	}
	if err := cmp.Or(b.broken, b.failed()); err != nil {
		return err
	}
	switch {
	case b.lowOnDisk.Load():
		return errLowOnDisk
	case len(ops) == 0:
		return nil
	}
	before := b.Snapshot()
	b.garbage.count(before, ops)
	before.Release()
	var err error
	if b.fitting(ops) == len(ops) {
		err = b.transactLocked(ops)
	} else {
		err = b.writeJournaledLocked(ops)
	}
	if err != nil {
		b.fail(err)
		return b.failed()
	}
	b.publish()
	return nil
}

// opOverhead is what an op adds to a transaction beside its key and value. Badger counts 12 bytes.
const opOverhead = 16 + scrub.SealSize

func sizeOf(ops []Op) (size int64) {
	for _, op := range ops {
		size += int64(len(op.Key) + len(op.Value) + opOverhead)
	}
	return size
}

// fits reports whether one Badger transaction can hold so many ops of such a size, with the filler and Badger's own last record.
func (b *badgerDB) fits(count int, size int64) bool {
	return size+6*opOverhead < b.db.MaxBatchSize() && int64(count+2) < b.db.MaxBatchCount()
}

// fitting returns how many of the first ops one Badger transaction can hold.
func (b *badgerDB) fitting(ops []Op) int {
	var size int64
	for i := range ops {
		if size += sizeOf(ops[i : i+1]); i > 0 && !b.fits(i+1, size) {
			return i
		}
	}
	return len(ops)
}

// filler is set by every transaction that ends in a deletion. Compaction drops deletions, and the
// tables must go on showing the number of the last transaction. Its value is the estimate of garbage.
var filler = []byte("\x00last")

func (b *badgerDB) transactLocked(ops []Op) error {
	size := scrub.SealSize
	for _, op := range ops {
		size += len(op.Value) + scrub.SealSize
	}
	buf, large := slices.Grow(b.sealBuffer, size), hasLargeValue(ops)
	if !large {
		b.sealBuffer = buf
	}
	*b.syncsValueLog = large
	err := b.db.Update(func(txn *badger.Txn) (err error) {
		sealed, sets := buf, false
		for _, op := range ops {
			if op.Value == nil {
				err, sets = txn.Delete(op.Key), false
			} else {
				sealed, sets = scrub.Seal(sealed[len(sealed):], op.Key, op.Value), true
				err = txn.Set(op.Key, sealed)
			}
			if err != nil {
				return err
			}
		}
		if sets && !b.garbage.unrecorded() { // the last op is one that nothing here has undone
			return nil
		}
		return txn.Set(filler, scrub.Seal(nil, filler, b.garbage.record()))
	})
	*b.syncsValueLog = true
	if err == nil {
		err = cmp.Or(b.logs.afterWrite(large), b.failed()) // Badger may have logged a failure
	}
	if err == nil {
		b.version, b.written = b.version+1, true
		b.spare.note(b.version, ops)
		b.dropBuildersLocked(size)
		moved := sizeOf(ops)
		if total := b.bytesWritten.Add(moved); total/idleBytes != (total-moved)/idleBytes {
			b.startCompactors()
		}
		b.resident.count(int(moved))
	}
	return err
}

// Close fails with ErrDiskFull, and can be called again, while Badger has no space to write out its logs.
func (b *badgerDB) Close() error {
	b.closing.Store(true)
	b.stopScrubber()
	b.writeMu.Lock()
	sound := b.broken == nil && b.failed() == nil
	b.broken = errClosed
	b.writeMu.Unlock()
	b.swap(nil)
	if b.Damage() == nil {
		b.snaps.Wait()
	} else {
		b.awaitReaders()
	}

	b.writeMu.Lock()
	defer b.writeMu.Unlock()
	if b.db == nil {
		return nil
	}
	if b.lowOnDisk.Load() {
		defer func() { b.db = nil }()
		return b.db.Close()
	}
	// Badger tries for ever to write its last table, if the folder has been removed.
	if err := os.MkdirAll(b.dir, 0o700); err != nil {
		return disk.Explain(err)
	}
	if err := b.need(spaceToClose); err != nil && b.written {
		return err
	}
	if b.Damage() != nil {
		_ = b.spare.rewrite() // a repair makes do with the file as it is
	} else if b.written && sound {
		b.compactToClose()
	}
	err := errors.Join(b.db.Close(), b.spare.close())
	b.db = nil
	b.manifest.release()
	b.makePrivate()
	return err
}
