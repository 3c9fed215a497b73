package kv

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/internal/scrub"
	"github.com/worldnode/worldnode/state/pause"
)

const (
	// Each scrubInterval the files are listed, and those that have changed are read.
	scrubInterval = time.Second
	// Bytes can rot with no sign of it, so one table is also read then, if any has not been for scrubAge.
	scrubAge = 10 * time.Minute
	// A problem in a file that Badger writes counts if it is still there after recheckDelay.
	recheckDelay = 200 * time.Millisecond
)

// Damage is the error of a store that must be salvaged. It is roles.NotReady too.
type Damage struct{ Problems []string }

func (d *Damage) Error() string {
	const named = 4
	return "this node's store is damaged (" + strings.Join(d.Problems[:min(len(d.Problems), named)], "; ") + "); it is repaired unless the log says why not, so try again"
}

func (*Damage) Unwrap() error { return roles.NotReady }

// guard is how an open store finds damage, and stops using Badger once it has.
type guard struct {
	damage  atomic.Pointer[Damage]
	readers atomic.Int64 // calls that may be in Badger. Each looks at damage after it has counted itself

	stop      context.CancelFunc
	scrubbing sync.WaitGroup
}

func (b *badgerDB) Damage() error {
	if d := b.damage.Load(); d != nil {
		return d
	}
	return nil
}

func (b *badgerDB) MarkDamaged(problem string) error { return b.markDamaged([]string{problem}) }

func (b *badgerDB) markDamaged(problems []string) error {
	if len(problems) > 0 && b.damage.CompareAndSwap(nil, &Damage{problems}) && b.opts.Damaged != nil {
		b.opts.Damaged()
	}
	return b.Damage()
}

// awaitReaders is for a damaged store, which no more can enter.
func (b *badgerDB) awaitReaders() {
	for b.readers.Load() > 0 {
		time.Sleep(time.Millisecond)
	}
}

func (b *badgerDB) startScrubber() {
	var ctx context.Context
	ctx, b.stop = context.WithCancel(context.Background())
	if b.opts.ReadOnly {
		return
	}
	s := &scrubber{db: b, files: map[string]fileState{}}
	s.check(ctx) // Open has just read them all
	b.scrubbing.Go(func() { b.resident.run(ctx) })
	b.scrubbing.Go(func() {
		ticker := pause.NewTicker(scrubInterval)
		defer ticker.Stop()
		for b.Damage() == nil {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				ticker.Again()
			}
			if s.pass(ctx) == nil {
				b.maintain(ctx)
			}
		}
	})
}

func (b *badgerDB) stopScrubber() {
	b.stop()
	b.scrubbing.Wait()
}

func (b *badgerDB) maintain(ctx context.Context) {
	if b.lowOnDisk.Load() {
		b.reopenToWrite()
		return
	}
	b.manifest.checkCalled(b.db)
	b.tree.Load().levels[0].keepYoung()
	b.restCompactors()
	b.compactIfDue(ctx)
	b.writeMu.Lock()
	defer b.writeMu.Unlock()
	if b.need(spaceToWrite) == nil {
		_ = b.repairSpareLocked() // it is tried again next time
	}
}

// makePrivate is needed because Badger leaves its files' modes to the umask.
func (b *badgerDB) makePrivate() {
	files, _ := os.ReadDir(b.dir) // the scrubber finds a folder that has gone
	for _, f := range files {
		if info, err := f.Info(); err == nil {
			b.restrict(info)
		}
	}
}

func (b *badgerDB) restrict(info fs.FileInfo) {
	if info.Mode().IsRegular() && info.Mode().Perm()&othersBits != 0 && !b.opts.ReadOnly {
		_ = os.Chmod(filepath.Join(b.dir, info.Name()), 0o600) // some file systems have no modes
	}
}

// scrubber is what one goroutine knows of the files.
type scrubber struct {
	db       *badgerDB
	thorough bool // read every table, and not just those that have changed
	files    map[string]fileState
	tables   []string // as the MANIFEST had them
}

type fileState struct {
	size, modified int64
	checked        time.Time
}

// pass marks the store damaged for the problems that two checks have in common.
func (s *scrubber) pass(ctx context.Context) error {
	first := s.check(ctx)
	if len(first) == 0 {
		return s.db.Damage()
	}
	time.Sleep(recheckDelay)
	delete(s.files, badger.ManifestFilename)
	return s.db.markDamaged(slices.DeleteFunc(s.check(ctx), func(p string) bool { return !slices.Contains(first, p) }))
}

// check reports nothing of a file that it cannot open, since that may be no fault of the file's.
func (s *scrubber) check(ctx context.Context) (problems []string) {
	b, now := s.db, time.Now()
	listed, err := os.ReadDir(b.dir)
	if err != nil && !os.IsNotExist(err) {
		return nil
	}
	files := make(map[string]fileState, len(listed))
	for _, f := range listed {
		// On Windows a listing's own sizes are out of date for a file that is open.
		if info, err := os.Lstat(filepath.Join(b.dir, f.Name())); err == nil {
			b.restrict(info)
			files[f.Name()] = fileState{info.Size(), info.ModTime().UnixNano(), now}
		}
	}
	if name := scrub.NewestLog(listed); !b.lowOnDisk.Load() && files[name].size != 2*memTableSize {
		problems = append(problems, "the log that is being written is cut or missing")
	}
	changed := func(name string) bool {
		was, is := s.files[name], files[name]
		return was.size != is.size || was.modified != is.modified || is.size == 0
	}
	if changed(badger.ManifestFilename) {
		tables, problem, err := scrub.Tables(b.dir)
		if err != nil || problem != "" {
			delete(files, badger.ManifestFilename)
		}
		s.tables = tables
		if problem != "" {
			problems = append(problems, problem)
		}
	}
	scrubbed := false
	for _, name := range s.tables {
		was, known := s.files[name]
		is := files[name]
		switch due := known && !scrubbed && now.Sub(was.checked) > scrubAge; {
		case ctx.Err() != nil:
			return nil
		case s.thorough || is.size == 0 || known && changed(name) || due:
			scrubbed = scrubbed || due
			if problem, _ := scrub.CheckTable(b.dir, name); problem != "" {
				problems, files[name] = append(problems, problem), fileState{}
			}
		case known:
			files[name] = was
		}
	}
	s.files = files
	return problems
}

func (b *badgerDB) Verify(ctx context.Context) (repaired []string, err error) {
	if !b.opts.ReadOnly { // or else Open has just done it
		err = (&scrubber{db: b, thorough: true}).pass(ctx)
	}
	if err != nil || ctx.Err() != nil {
		return nil, cmp.Or(err, ctx.Err())
	}
	b.writeMu.Lock()
	defer b.writeMu.Unlock()
	if err := cmp.Or(b.broken, b.failed()); err != nil {
		return nil, err
	}
	if b.written {
		files, _ := os.ReadDir(b.dir) // then the log is not found
		name := scrub.NewestLog(files)
		if log, err := scrub.ReadFile(filepath.Join(b.dir, name)); err == nil && !scrub.LogHolds(log, b.version) {
			return nil, b.MarkDamaged(name + " is damaged")
		}
	}
	onDisk, err := readSpare(b.dir, b.opts.Vital)
	if err != nil || onDisk.problem == "" {
		return nil, err
	}
	if !b.lowOnDisk.Load() {
		err = b.spare.rewrite()
	}
	return []string{onDisk.problem}, err
}
