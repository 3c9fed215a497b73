package kv

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/dgraph-io/badger/v4"
)

func TestAnIdleStoreIsFlattenedAndABurstMeanwhileIsKept(t *testing.T) {
	t.Parallel()
	db := open(t, t.TempDir())
	defer func() { ok(t, db.Close()) }()
	const keys, size = 8, 256 << 10
	round := byte(0)
	overwrite := func() {
		round++
		for i := range keys {
			ok(t, db.Write([]Op{{fmt.Append(nil, i), bytes.Repeat([]byte{round}, size)}}))
		}
	}
	tables := func() (fresh, compacted int) {
		for _, level := range db.db.Levels()[1:] {
			compacted += level.NumTables
		}
		return db.db.Levels()[0].NumTables, compacted
	}
	// Too few for Badger to compact, over some that it has.
	leaveTables := func() {
		for fresh, compacted := tables(); compacted == 0 || fresh != idleTables; fresh, compacted = tables() {
			overwrite()
		}
	}

	db.stopScrubber()
	leaveTables()
	db.startScrubber()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if fresh, _ := tables(); fresh < idleTables {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("a idle store still has %d new tables", fresh)
		}
	}

	db.stopScrubber()
	leaveTables()
	db.compactIfDue(t.Context()) // finds it busy
	flattened := make(chan struct{})
	go func() {
		db.compactIfDue(t.Context())
		close(flattened)
	}()
	for range 2 * memTableSize / (keys * size) {
		overwrite()
	}
	<-flattened
	snap := db.Snapshot()
	defer snap.Release()
	for i := range keys {
		if got, err := snap.Get(fmt.Append(nil, i)); err != nil || !bytes.Equal(got, bytes.Repeat([]byte{round}, size)) {
			t.Errorf("key %d is not as it was last written: %v", i, err)
		}
	}
}

// byHand opens a store that compacts only when the test says that a second has passed.
func byHand(t *testing.T, dir string) *badgerDB {
	db := open(t, dir)
	db.stopScrubber()
	return db
}

func fallIdle(t *testing.T, db *badgerDB) {
	db.compactIfDue(t.Context()) // finds it busy
	db.compactIfDue(t.Context())
}

// writeRange sets n keys under a prefix to values of a size, or with 0 deletes them.
func writeRange(t *testing.T, db DB, prefix string, n, size int) {
	t.Helper()
	ops := make([]Op, n)
	for i := range ops {
		if ops[i].Key = fmt.Appendf(nil, "%s%06d", prefix, i); size > 0 {
			ops[i].Value = make([]byte, size)
		}
	}
	for part := range slices.Chunk(ops, max(1, (512<<10)/(size+64))) {
		ok(t, db.Write(part))
	}
}

// wantClean checks that a store has so many keys, and that neither its scans nor its tables have anything else.
func wantClean(t *testing.T, db *badgerDB, keys int, size int64) {
	t.Helper()
	before := db.skipped.Load()
	if got, skipped := count(t, db), db.skipped.Load()-before; got != keys || skipped > 2 || shapeOf(db.db).size > size {
		t.Errorf("a scan finds %d keys of %d and skips %d records, in tables of %d bytes", got, keys, skipped, shapeOf(db.db).size)
	}
}

func TestAnIdleStoreDropsItsGarbageAndThenRests(t *testing.T) {
	t.Parallel()
	db := byHand(t, t.TempDir())
	defer func() { ok(t, db.Close()) }()
	writeRange(t, db, "keep", 10, 100)
	// First all is in the memtable of a young store. Then a few deletions free much.
	for _, gone := range []struct{ keys, size int }{{10_000, 400}, {12, 256 << 10}} {
		writeRange(t, db, "drop", gone.keys, gone.size)
		writeRange(t, db, "drop", gone.keys, 0)
		fallIdle(t, db)
		wantClean(t, db, 10, 8<<10)
	}
	version := db.version
	fallIdle(t, db)
	if db.version != version {
		t.Error("a store with no garbage was written to")
	}
}

func TestGarbageThatASnapshotHeldGoesAfterItAndAfterARestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	db := byHand(t, dir)
	writeRange(t, db, "drop", 200, 32<<10)
	held := db.Snapshot()
	writeRange(t, db, "drop", 200, 0)
	version := db.version
	if fallIdle(t, db); db.version != version {
		t.Error("the store was compacted for garbage that a snapshot can see")
	}
	// As Badger may do by itself, which leaves the garbage in the last level.
	ok(t, db.collect(position{}, func() error { return nil }))
	if got := len(contents(t, held, "drop", "")); got != 200 {
		t.Errorf("the snapshot has %d keys left", got)
	}
	held.Release()
	ok(t, db.Close())

	db = byHand(t, dir)
	fallIdle(t, db)
	wantClean(t, db, 0, 8<<10)
	ok(t, db.Close())
}

func TestScansThatSkipMuchHaveABusyStoreCompacted(t *testing.T) {
	t.Parallel()
	db := byHand(t, t.TempDir())
	defer func() { ok(t, db.Close()) }()
	writeRange(t, db, "drop", 10_000, 0)
	for range minSkips / 10_000 {
		count(t, db)
	}
	writeRange(t, db, "keep", 1, idleBytes)
	db.compactIfDue(t.Context())
	wantClean(t, db, 1, 2*idleBytes)
}

func TestAFlattenCanBeStopped(t *testing.T) {
	t.Parallel()
	db := byHand(t, t.TempDir())
	defer func() { ok(t, db.Close()) }()
	goOn := func() error { return nil }
	ok(t, db.collect(position{}, goOn))
	ok(t, db.flush(goOn))
	if err := db.flatten(func() error { return errGaveWay }); !errors.Is(err, errGaveWay) || shapeOf(db.db).newTables != 1 {
		t.Fatalf("got %v, and %d new tables", err, shapeOf(db.db).newTables)
	}
	for range busyTables {
		ok(t, db.flush(goOn))
	}
	waitFor(t, "Badger's own compaction", func() bool { return db.Backlog() == CaughtUp })
	if left := shapeOf(db.db).newTables; left >= busyTables {
		t.Errorf("a store with %d new tables is not congested", left)
	}
}

func TestNoPowerCutDuringACollectionLosesOrRevivesAKey(t *testing.T) {
	t.Parallel()
	disk := &worstDisk{real: viewSyncer{}, dir: filepath.Join(t.TempDir(), "store"), names: map[string]bool{}, bytes: map[string][]byte{}}
	db := openWith(t, disk.dir, disk)
	db.stopScrubber()
	ok(t, disk.keep(filepath.Join(disk.dir, badger.ManifestFilename)))
	collect := func() { ok(t, db.collect(db.oldestSnapshot(), func() error { return nil })) }
	writeRange(t, db, "drop", 50, 10)
	writeRange(t, db, "keep", 50, 10)
	collect()
	writeRange(t, db, "drop", 50, 0)
	writeRange(t, db, "keep", 50, 20)
	want := all(t, db)
	disk.mu.Lock()
	disk.cuts = nil
	disk.mu.Unlock()
	collect()
	disk.cut("after the collection")
	wantClean(t, db, 50, 8<<10)
	ok(t, db.Close())
	for _, cut := range disk.cuts {
		dir := cut.files.restore(t)
		again := open(t, dir)
		if !maps.Equal(all(t, again), want) {
			t.Errorf("%s: the store has changed", cut.when)
		}
		ok(t, errors.Join(again.Close(), os.RemoveAll(dir)))
	}
}

func TestALongScanGivesEachKeyOnceWhileItsTablesAreReplaced(t *testing.T) {
	t.Parallel()
	db := byHand(t, t.TempDir())
	defer func() { ok(t, db.Close()) }()
	const size, keys = 2 * maxStepBytes, 3 * legBytes / (2 * maxStepBytes)
	writeRange(t, db, "k", keys, size)
	snap := db.Snapshot()
	defer snap.Release()
	var forward, backward []string
	ok(t, snap.Scan([]byte("k"), nil, func(key, _ []byte) bool {
		if len(forward) == 0 {
			writeRange(t, db, "k", keys, 0)
			ok(t, db.collect(position{}, func() error { return nil }))
		}
		forward = append(forward, string(key))
		return true
	}))
	ok(t, snap.ScanReverse([]byte("k"), []byte("l"), func(key, _ []byte) bool {
		backward = append(backward, string(key))
		return len(backward) <= keys
	}))
	slices.Reverse(backward)
	if len(forward) != keys || !slices.IsSorted(forward) || !slices.Equal(forward, backward) {
		t.Errorf("of %d keys a scan gives %d, and a reverse scan %d", keys, len(forward), len(backward))
	}
}

func TestABoundedScanCanStopAmongDeletedKeys(t *testing.T) {
	t.Parallel()
	db := byHand(t, t.TempDir())
	defer func() { ok(t, db.Close()) }()
	writeRange(t, db, "a", 1, 1)
	writeRange(t, db, "b", 100*boundedStep, 0)
	writeRange(t, db, "c", 1, 1)
	snap := db.Snapshot()
	defer snap.Release()
	var values, deleted int
	ok(t, snap.ScanBounded(nil, nil, func(key, value []byte) bool {
		if (value == nil) != (key[0] == 'b') {
			t.Errorf("%s has the value %v", key, value)
		}
		values, deleted = values+len(value), deleted+1-len(value)
		return true
	}))
	if values != 2 || deleted != 100 {
		t.Errorf("it visited %d values and %d deleted keys", values, deleted)
	}
	before := db.skipped.Load()
	ok(t, snap.ScanBounded([]byte("b"), nil, func(_, _ []byte) bool { return false }))
	if skipped := db.skipped.Load() - before; skipped != boundedStep {
		t.Errorf("it passed %d deleted keys before it stopped", skipped)
	}
}

func TestWritesThatWaitTogetherDoNotNeedTheJournal(t *testing.T) {
	t.Parallel()
	db := byHand(t, t.TempDir())
	defer func() { ok(t, db.Close()) }()
	const writers, size = 4, 500 << 10
	var all sync.WaitGroup
	db.writeMu.Lock()
	for i := range writers {
		all.Go(func() {
			if err := db.Write([]Op{{fmt.Append(nil, i), make([]byte, size)}}); err != nil {
				t.Error(err)
			}
		})
	}
	waitFor(t, "the writers", func() bool {
		db.queueMu.Lock()
		defer db.queueMu.Unlock()
		return len(db.queue) == writers
	})
	db.writeMu.Unlock()
	all.Wait()
	if written := db.bytesWritten.Load(); count(t, db) != writers || db.version != 2 || written > writers*size+1024 {
		t.Errorf("%d keys took %d transactions and %d bytes", count(t, db), db.version, written)
	}
}
