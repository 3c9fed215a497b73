package kv

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"

	"github.com/worldnode/worldnode/state/internal/scrub"
)

var errDisk = errors.New("input/output error")

// failingDisk fails the next sync of one kind.
type failingDisk struct {
	next atomic.Value // the kind, or ""
}

func (d *failingDisk) try(kind string) error {
	if d.next.CompareAndSwap(kind, "") {
		return errDisk
	}
	return nil
}

func (d *failingDisk) Log(path string, _ int) (int, error) { return 0, d.try(filepath.Ext(path)) }
func (d *failingDisk) Table(string) error                  { return d.try("table") }
func (d *failingDisk) File(*os.File) error                 { return d.try("MANIFEST") }
func (d *failingDisk) Dir(string) error                    { return d.try("folder") }

func TestAFailedSyncStopsWritesAndLosesNothing(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{".mem", ".vlog", "table", "MANIFEST", "folder"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			dir, disk := t.TempDir(), &failingDisk{}
			db := openWith(t, dir, disk)
			ok(t, db.Write(numbered(0)))
			disk.next.Store(kind)
			acked := 1
			for ; acked < 200 && db.Write(numbered(acked)) == nil; acked++ {
			}
			for _, err := range []error{db.Writable(), db.Write(numbered(acked))} {
				if !errors.Is(err, errDisk) || !strings.Contains(err.Error(), "check the disk") {
					t.Errorf("after %d writes: got %v", acked, err)
				}
			}
			holdsWrites(t, "after the failure", db, acked)
			ok(t, db.Close())

			db = open(t, dir)
			holdsWrites(t, "after a restart", db, acked)
			ok(t, errors.Join(db.Write(numbered(0)), db.Close()))
		})
	}
}

func TestAnErrorThatBadgerOnlyLogsStopsWrites(t *testing.T) {
	db := open(t, t.TempDir())
	log := db.db.Opts().Logger
	log.Errorf("while deleting file: %s, err: %v", "00001.mem", errDisk)
	ok(t, db.Write(numbered(0)))
	log.Errorf("Error while curlf sync: %v\n", errDisk)
	if err := db.Write(numbered(1)); err == nil || !strings.Contains(err.Error(), errDisk.Error()) {
		t.Errorf("got %v", err)
	}
	ok(t, db.Close())
}

func TestACompactionThatCannotWriteATableLosesNothing(t *testing.T) {
	t.Parallel()
	// The compaction makes three tables.
	for missing := range uint64(3) {
		t.Run(fmt.Sprint("table ", missing), func(t *testing.T) {
			t.Parallel()
			dir, want := t.TempDir(), map[string]string{}
			db := open(t, dir)
			put := func(key string, size int) {
				want[key] = strings.Repeat("x", size)
				ok(t, db.Write([]Op{{[]byte(key), []byte(want[key])}}))
			}
			for run := range busyTables - 1 { // each leaves a table
				for i := range 12 {
					put(fmt.Sprint(i, run), 100<<10)
				}
				ok(t, db.Close())
				db = open(t, dir)
			}
			// Badger will not make a table whose name is taken. The next is that of the log, which starts the compaction.
			ok(t, os.Mkdir(table.NewFilename(busyTables+1+missing, dir), 0o700))
			for logNumber(db) == 1 {
				put("last", 500<<10)
			}
			waitFor(t, "a compaction", func() bool { return db.Writable() != nil || db.db.Levels()[6].NumTables > 0 })
			if err := db.Writable(); !errors.Is(err, errTableLeftOut) {
				t.Errorf("got %v", err)
			}
			ok(t, db.Close())
			db = open(t, dir)
			if got := all(t, db); !maps.Equal(got, want) {
				t.Errorf("%d keys of %d are left", len(got), len(want))
			}
			ok(t, db.Close())
		})
	}
}

func TestACompactionMayDropOnlyDeletionsThatHideNothing(t *testing.T) {
	dir, next := t.TempDir(), uint64(0)
	// build makes a table of keys at one version. A key that starts with "-" is a deletion.
	build := func(version uint64, keys ...string) uint64 {
		builder := table.NewTableBuilder(table.Options{BlockSize: 4096, TableSize: 1 << 20})
		defer builder.Close()
		for _, key := range keys {
			value := y.ValueStruct{Value: []byte{1}}
			if strings.HasPrefix(key, "-") {
				key, value = key[1:], y.ValueStruct{Meta: scrub.FlagDelete}
			}
			builder.Add(y.KeyWithTs([]byte(key), version), value, 0)
		}
		next++
		made, err := table.CreateTable(table.NewFilename(next, dir), builder)
		ok(t, err)
		ok(t, made.Close(-1))
		return next
	}
	older, newer := build(2, "a", "b", "c", "e"), build(3, "-b", "-d", "e")
	first, second := build(2, "a"), build(3, "c", "e")
	hasD, lacksD := build(1, "d"), build(1, "c", "f")
	short := build(3, "c")
	for name, c := range map[string]struct {
		after scrub.Levels
		sound bool
	}{
		"whole":                  {scrub.Levels{first: 5, second: 5}, true},
		"over other keys":        {scrub.Levels{first: 5, second: 5, lacksD: 6}, true},
		"no first table":         {scrub.Levels{second: 5}, false},
		"no last table":          {scrub.Levels{first: 5, short: 5}, false},
		"no table":               {scrub.Levels{}, false},
		"over a key it deletes":  {scrub.Levels{first: 5, short: 5, build(3, "e"): 5, hasD: 6}, false},
		"with that one deletion": {scrub.Levels{first: 5, build(3, "c", "-d", "e"): 5, hasD: 6}, true},
	} {
		before := maps.Clone(c.after)
		maps.DeleteFunc(before, func(_ uint64, level uint32) bool { return level == 5 })
		before[older], before[newer] = 5, 0
		if err := checkCompaction(dir, before, c.after); c.sound && err != nil || !c.sound && !errors.Is(err, errTableLeftOut) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestARewrittenManifestThatLosesATableIsPutBack(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir)
	ok(t, errors.Join(db.Write(numbered(0)), db.Close()))
	guard, err := guardManifest(dir, fileSyncer{}, nil)
	ok(t, err)
	file, err := os.OpenFile(filepath.Join(dir, badger.ManifestFilename), os.O_RDWR, 0)
	ok(t, err)
	ok(t, file.Truncate(16)) // which leaves one record, of no tables
	if err := guard.commit(file); !errors.Is(err, errTableLeftOut) {
		t.Errorf("got %v", err)
	}
	ok(t, file.Close())
	guard.release()
	db = open(t, dir)
	holdsWrites(t, "afterwards", db, 1)
	ok(t, db.Close())
}

func TestAStoreDoesNotOpenWithoutItsHoldOnBadger(t *testing.T) {
	manifestSyncHooked = false
	defer func() { manifestSyncHooked = true }()
	if _, err := Open(t.TempDir(), testOptions); err == nil || !strings.Contains(err.Error(), "version of Badger") {
		t.Errorf("got %v", err)
	}
	if _, err := builderPool(&badger.DB{}); err == nil {
		t.Error("a Badger with no buffers was taken")
	}
}

func TestAStoreTakesNoWritesOnceBadgerHasBypassedTheGuard(t *testing.T) {
	db := open(t, t.TempDir())
	db.manifest.release() // so Badger's calls go straight to the file
	var err error
	for deadline := time.Now().Add(time.Minute); err == nil && time.Now().Before(deadline); {
		err = db.Write([]Op{{[]byte("k"), make([]byte, largeValue/2)}})
		db.manifest.checkCalled(db.db)
	}
	if err == nil || !strings.Contains(err.Error(), "version of Badger") {
		t.Errorf("got %v", err)
	}
	ok(t, db.Close())
}
