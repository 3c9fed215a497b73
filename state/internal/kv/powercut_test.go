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

	"github.com/worldnode/worldnode/roles"
)

// worstDisk follows a store's syncs, and knows the least that a power cut can leave. Badger's own
// msync and syncs of the folder count for nothing, as on Windows; a file's bytes and its name each
// last only once the store has synced them; and a deletion reaches the disk at once.
type worstDisk struct {
	real syncer
	dir  string

	mu    sync.Mutex
	names map[string]bool
	bytes map[string][]byte
	acked int // how many writes have been acknowledged
	cuts  []powerCut
}

// powerCut is what one cut leaves.
type powerCut struct {
	when  string
	files image
	acked int
}

func (d *worstDisk) Log(path string, from int) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if from == 0 || filepath.Ext(path) == ".vlog" {
		d.cutLocked("before a sync of " + filepath.Base(path))
	}
	next, err := d.real.Log(path, from)
	// Only the range that was synced counts.
	name, added := filepath.Base(path), make([]byte, max(0, next-from))
	file, openErr := os.Open(path)
	if openErr != nil {
		return 0, openErr
	}
	_, readErr := file.ReadAt(added, int64(from))
	d.bytes[name] = slices.Concat(d.bytes[name][:from], added)
	return next, errors.Join(err, readErr, file.Close())
}

func (d *worstDisk) Table(path string) error { return errors.Join(d.keep(path), d.real.Table(path)) }
func (d *worstDisk) File(f *os.File) error   { return errors.Join(d.keep(f.Name()), d.real.File(f)) }

func (d *worstDisk) keep(path string) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.cutLocked("before a sync of " + filepath.Base(path))
	d.bytes[filepath.Base(path)], err = os.ReadFile(path)
	return err
}

func (d *worstDisk) Dir(path string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.cutLocked("before a sync of the folder")
	files, err := os.ReadDir(path)
	for _, f := range files {
		d.names[f.Name()] = true
	}
	return errors.Join(err, d.real.Dir(path))
}

func (d *worstDisk) cut(when string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.cutLocked(when)
}

// cutLocked takes one image with the MANIFEST as it was synced, and another with any
// record that the system may have written out early.
func (d *worstDisk) cutLocked(when string) {
	written, _ := os.ReadFile(filepath.Join(d.dir, badger.ManifestFilename))
	files := image{}
	for name := range d.names {
		if info, err := os.Stat(filepath.Join(d.dir, name)); err != nil || info.Size() == 0 && d.bytes[name] != nil { // Badger empties a file first
			delete(d.names, name)
			delete(d.bytes, name)
		} else if name != "LOCK" {
			files["/store/"+name] = d.bytes[name]
		}
	}
	d.addLocked(powerCut{when, files, d.acked})
	if len(written) > len(d.bytes[badger.ManifestFilename]) {
		early := maps.Clone(files)
		early["/store/"+badger.ManifestFilename] = written
		d.addLocked(powerCut{when + ", with the MANIFEST ahead", early, d.acked})
	}
}

// addLocked keeps one cut of those that leave the same files: the last, which has the most to show.
func (d *worstDisk) addLocked(cut powerCut) {
	d.cuts = append(slices.DeleteFunc(d.cuts, func(c powerCut) bool { return maps.EqualFunc(c.files, cut.files, bytes.Equal) }), cut)
}

// numbered is write i of a long run. Each of its keys comes round again, so that compactions have work.
func numbered(i int) []Op {
	size := 500 << 10
	if i%30 == 7 {
		size = largeValue
	}
	return []Op{{fmt.Append(nil, "k", i%6), bytes.Repeat([]byte{byte(i + 1)}, size)}, {fmt.Append(nil, "n", i), []byte{1}}}
}

// holdsWrites checks that a store has the first writes of that run, and at least so many.
func holdsWrites(t *testing.T, when string, db DB, least int) {
	t.Helper()
	got, want := all(t, db), map[string]string{}
	for i := 0; i < least || got[fmt.Sprint("n", i)] != ""; i++ {
		for _, op := range numbered(i) {
			want[string(op.Key)] = string(op.Value)
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("%s: the store's %d keys are not those of its %d acknowledged writes", when, len(got), least)
	}
}

func waitFor(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func TestNoPowerCutLosesAnAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	disk := &worstDisk{real: viewSyncer{}, dir: filepath.Join(t.TempDir(), "store"), names: map[string]bool{}, bytes: map[string][]byte{}}
	db := openWith(t, disk.dir, disk)
	ok(t, disk.keep(filepath.Join(disk.dir, badger.ManifestFilename))) // Badger syncs a new one itself
	// The test counts logs and tables, which a rewrite of the idle store would change under it.
	db.stopScrubber()
	written := 0
	write := func() {
		ok(t, db.Write(numbered(written)))
		disk.mu.Lock()
		defer disk.mu.Unlock()
		written++
		disk.acked = written
	}
	// writeUntil goes on until Badger has begun so many logs, and has made tables of the full ones.
	writeUntil := func(logs, tables int) {
		for db.logs.log.number < logs {
			write()
		}
		disk.cut("after a write")
		waitFor(t, "a table", func() bool { return len(db.db.Tables()) == tables && !exists(db.logs.log.path(logs-1)) })
		disk.cut("after a log is deleted")
	}
	writeUntil(2, 1)
	writeUntil(3, 2)
	ok(t, db.Close())
	disk.cut("after closing")

	// With a table from each further run, Badger soon compacts.
	for compacted := false; !compacted; {
		db = openWith(t, disk.dir, disk)
		if len(db.db.Tables()) < busyTables {
			write()
		} else {
			waitFor(t, "a compaction", func() bool { return db.db.Levels()[0].NumTables == 0 })
			compacted = true
		}
		ok(t, db.Close())
	}
	disk.cut("after a compaction")

	for _, cut := range disk.cuts {
		dir := cut.files.restore(t)
		again, err := Open(dir, testOptions)
		if err != nil {
			t.Fatalf("%s, with %v: %v", cut.when, slices.Sorted(maps.Keys(cut.files)), err)
		}
		holdsWrites(t, cut.when, again, cut.acked)
		ok(t, errors.Join(again.Close(), os.RemoveAll(dir)))
	}
	t.Log(len(disk.cuts), "cuts")
}

func TestALastWriteWithoutItsLargeValueIsNoDamage(t *testing.T) {
	t.Parallel()
	db := usedStore(t)
	root := filepath.Dir(db.dir)
	want, before := all(t, db), imageOf(t, root)
	ok(t, db.Write(numbered(7)))
	after := imageOf(t, root)
	log, valueLog := db.logs.log.path(db.logs.log.number)[len(root):], db.logs.valueLog.path(db.logs.valueLog.number)[len(root):]
	before[log] = after[log]
	for _, left := range []int{0, 4096} {
		before[valueLog] = after[valueLog][:left]
		again := open(t, before.restore(t))
		if !maps.Equal(all(t, again), want) {
			t.Errorf("with %d bytes of the value log, the store is not as before the write", left)
		}
		ok(t, again.Close())
	}

	after[valueLog] = after[valueLog][:4096]
	if _, err := Open(after.restore(t), testOptions); !errors.Is(err, roles.NotReady) {
		t.Errorf("the same for a write that was acknowledged: got %v, want damage", err)
	}
}

func TestATornRecordOfTheManifestIsNoDamage(t *testing.T) {
	t.Parallel()
	db := usedStore(t)
	want, im := all(t, db), imageOf(t, filepath.Dir(db.dir))
	name := filepath.FromSlash("/store/MANIFEST")
	im[name] = append(im[name], 0, 0, 0, 4, 1, 2, 3, 4, 0, 0, 0, 0) // its length and CRC, but not its bytes
	again := open(t, im.restore(t))
	if !maps.Equal(all(t, again), want) {
		t.Error("the store has changed")
	}
	ok(t, again.Close())
}
