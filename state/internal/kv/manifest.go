package kv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"

	"github.com/worldnode/worldnode/state/internal/scrub"
)

// retryPause keeps Badger, which tries a failed compaction again at once, from thrashing a failing disk.
const retryPause = time.Second

// manifestGuard commits each change to the tables of one store.
//
// Badger makes tables from a full log, or by compacting other tables. It appends a record to the
// MANIFEST, syncs that, and then deletes the log or the old tables. It does not first sync the folder for a
// table made from a log, nor on Windows any table at all. So the guard takes the place of that one sync, and saves
// the new tables and their names ahead of it. The system may write the record out sooner by itself, but
// nothing has been deleted by then, and after a power cut scrub.Check goes back to the tables before it.
//
// Badger makes one call at a time.
type manifestGuard struct {
	dir    string
	sync   syncer
	failed func(error)

	tablesAtOpen int
	called       atomic.Bool // Badger has asked for a sync
	changedAt    atomic.Pointer[time.Time]

	// The MANIFEST as of the last record that was committed, and that record.
	committed []byte
	last      scrub.Change
}

// manifestGuards has the *manifestGuard of each store that is open for writing, by its folder.
var manifestGuards sync.Map

// guardManifest guards a store that Badger is about to open for writing, until release.
func guardManifest(dir string, sync syncer, failed func(error)) (*manifestGuard, error) {
	if !manifestSyncHooked {
		return nil, unknownBadger("it syncs its MANIFEST in another way")
	}
	manifest, err := os.ReadFile(filepath.Join(dir, badger.ManifestFilename))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	change := scrub.LastChange(manifest)
	g := &manifestGuard{dir: dir, sync: sync, failed: failed, tablesAtOpen: len(change.After), committed: manifest[:change.End], last: change}
	if _, taken := manifestGuards.LoadOrStore(dir, g); taken {
		return nil, fmt.Errorf("the store in %s is open already", dir)
	}
	if err := syncLeftovers(dir, change, sync); err != nil {
		g.release()
		return nil, err
	}
	return g, nil
}

func (g *manifestGuard) release() { manifestGuards.Delete(g.dir) }

// checkCalled fails the store if Badger has changed its tables without the guard. Badger
// syncs its MANIFEST before it uses a new table, so the tables are counted first.
func (g *manifestGuard) checkCalled(db *badger.DB) {
	tables := 0
	for _, level := range db.Levels() {
		tables += level.NumTables
	}
	if tables != g.tablesAtOpen && !g.called.Load() {
		g.failed(unknownBadger("it syncs its MANIFEST in another way"))
	}
}

// syncManifest is called by every Badger in the process, including any that an embedding program has for itself.
func syncManifest(file *os.File) error {
	found, ours := manifestGuards.Load(filepath.Dir(file.Name()))
	if !ours {
		return file.Sync()
	}
	guard := found.(*manifestGuard)
	guard.called.Store(true)
	err := guard.commit(file)
	if err != nil {
		guard.failed(err)
		time.Sleep(retryPause)
	}
	return err
}

// commit saves the record that Badger has just appended, or else withdraws it.
// After an error Badger deletes the new tables, and keeps what it made them from.
func (g *manifestGuard) commit(file *os.File) error {
	manifest, err := io.ReadAll(io.NewSectionReader(file, 0, math.MaxInt64))
	if err != nil {
		return err
	}
	var known scrub.Change
	if bytes.HasPrefix(manifest, g.committed) { // or else Badger has replaced the file
		known = g.last
	}
	change := known.Onward(manifest)
	if change.End != int64(len(manifest)) {
		return errors.Join(errors.New("the MANIFEST ends in a record that is not sound"), cutAt(file, change.End))
	}
	err = g.saveTables(change.After)
	if err == nil {
		err = g.sync.File(file)
	}
	if err != nil {
		return errors.Join(err, g.withdraw(file, change))
	}
	g.committed, g.last = manifest, change
	g.changedAt.Store(new(time.Now()))
	return nil
}

// changedAround reports whether files that were in use at some time may have been replaced since. g may be nil.
func (g *manifestGuard) changedAround(t time.Time) bool {
	const lag = 100 * time.Millisecond // from a record in the MANIFEST until Badger has acted on it
	if g == nil {
		return false
	}
	at := g.changedAt.Load()
	return at != nil && t.Sub(*at) < lag
}

func (g *manifestGuard) withdraw(file *os.File, change scrub.Change) error {
	if !change.First() {
		return cutAt(file, change.Start)
	}
	// Once in many thousand deletions Badger replaces the file with one record of all its tables. It takes
	// them from its memory, which counts the changes that were withdrawn, so the old file is put back.
	_, err := file.WriteAt(g.committed, 0)
	return errors.Join(err, cutAt(file, int64(len(g.committed))))
}

func (g *manifestGuard) saveTables(after scrub.Levels) error {
	if err := checkCompaction(g.dir, g.last.After, after); err != nil {
		return err
	}
	for id := range after.Without(g.last.After) {
		if err := g.sync.Table(table.NewFilename(id, g.dir)); err != nil {
			return fmt.Errorf("sync a new table: %w", err)
		}
	}
	return g.sync.Dir(g.dir)
}

// cutAt ends a file at an offset, and has the next write go there.
func cutAt(file *os.File, offset int64) error {
	_, err := file.Seek(offset, io.SeekStart)
	return errors.Join(err, file.Truncate(offset), file.Sync())
}
