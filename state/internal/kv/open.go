package kv

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/worldnode/worldnode/state/disk"
	"github.com/worldnode/worldnode/state/filesync"
)

// Open opens or creates the Badger database in dir, and finishes any write that
// a crash interrupted. It first reads every file, and if one is damaged returns a
// *Damage and changes nothing. The caller makes sure that nobody else has it open.
func Open(dir string, opts Options) (DB, error) {
	b := &badgerDB{dir: filepath.Clean(dir), opts: opts, held: map[*badgerSnapshot]struct{}{}, pacer: newCompactionPacer()}
	b.resident.dir, b.resident.tree, b.resident.woken = b.dir, &b.tree, make(chan struct{}, 1)
	if opts.sync == nil {
		b.opts.sync = systemSyncer()
	}
	if !opts.ReadOnly {
		if err := errors.Join(filesync.MkdirAll(dir), finishReplacing(b.dir)); err != nil {
			return nil, disk.Explain(err)
		}
	}
	b.lowOnDisk.Store(opts.ReadOnly || b.need(spaceToWrite) != nil)
	if err := b.resident.whileOpening(func() error { return b.open(b.lowOnDisk.Load()) }); err != nil {
		return nil, disk.Explain(err)
	}
	b.publish()
	b.startScrubber()
	return b, nil
}

func (b *badgerDB) open(readOnly bool) error {
	report, spare, err := inspect(b.dir, b.opts.Vital)
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(b.dir, badger.ManifestFilename)); err != nil && readOnly && !b.opts.ReadOnly {
		return b.need(disk.Reserve)
	}
	// Badger fails on an empty log, and when only reading, on one with unused space.
	for _, name := range slices.Sorted(maps.Keys(report.Trim)) {
		if path, size := filepath.Join(b.dir, name), report.Trim[name]; size > 0 {
			err = errors.Join(err, os.Truncate(path, size))
		} else {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	b.spare, b.version = spare, report.Version
	if err == nil && !readOnly {
		err = b.repairSpareLocked()
	}
	if err == nil && readOnly {
		err = b.openToRead()
	} else if err == nil {
		err = b.openToWrite()
	}
	if err != nil {
		b.db = nil
		if strings.Contains(err.Error(), "Level validation") {
			err = &Damage{[]string{"the tables are out of order"}}
		}
		return errors.Join(err, spare.close())
	}
	b.makePrivate()
	return nil
}

func (b *badgerDB) openToRead() (err error) {
	b.db, err = badger.Open(b.tuning().WithReadOnly(true).WithBypassLockGuard(true))
	if err == nil && b.halfWritten() {
		return errors.Join(errUnfinished, b.need(spaceToWrite), b.db.Close())
	}
	return err
}

func (b *badgerDB) openToWrite() (err error) {
	// The guard comes first, because Badger starts to make tables of old logs as it opens.
	if b.manifest, err = guardManifest(b.dir, b.opts.sync, b.fail); err != nil {
		return err
	}
	if b.db, err = badger.Open(b.tuning()); err != nil {
		b.manifest.release()
		return err
	}
	tree, err := treeOf(b.db)
	if err = cmp.Or(err, checkMemTable(b.db)); err == nil {
		b.builders, err = builderPool(b.db)
	}
	if err == nil {
		tree.levels[0].keepYoung()
		b.syncsValueLog, err = valueLogSync(b.db)
	}
	if err == nil {
		b.compactors.closer, err = compactorsCloser(b.db)
	}
	if err == nil {
		b.logs, err = findLogs(b.db, b.dir, b.opts.sync, b.opts.Log)
	}
	if err == nil {
		err = b.restoreGarbage()
	}
	if err == nil {
		err = b.replayJournal()
	}
	if err != nil {
		err = errors.Join(err, b.db.Close())
		b.manifest.release()
		return err
	}
	b.tree.Store(tree)
	return nil
}

func (b *badgerDB) restoreGarbage() error {
	snap := b.newSnapshot()
	defer snap.Release()
	record, err := snap.Get(filler)
	b.garbage.restore(record)
	return err
}

func (b *badgerDB) tuning() badger.Options {
	opts := badger.DefaultOptions(b.dir)
	// Tables do not double in size with each level, since a compaction builds up to 13 at once, each in a buffer of two to four times its size.
	opts.TableSizeMultiplier = 1
	return opts.
		WithSyncWrites(true).
		WithMemTableSize(memTableSize).
		WithBaseTableSize(tableSize).
		WithBaseLevelSize(baseLevelSize).
		WithNumMemtables(2).
		WithNumLevelZeroTables(busyTables).
		WithNumLevelZeroTablesStall(2 * busyTables).
		WithNumCompactors(2).
		WithCompression(options.None).
		WithBlockCacheSize(0).
		WithValueThreshold(largeValue).
		WithValueLogFileSize(16 << 20).
		WithDetectConflicts(false).
		WithMetricsEnabled(false).
		WithLogger(badgerLog{b.opts.Log, b.fail, b.beforeFlattenStep, b.afterTable})
}

// reopenToWrite opens Badger again, to write, if there is space now and nobody is reading.
func (b *badgerDB) reopenToWrite() {
	b.writeMu.Lock()
	defer b.writeMu.Unlock()
	b.snapMu.Lock()
	defer b.snapMu.Unlock()
	if b.broken != nil || b.need(disk.Reserve) != nil || b.snap.holders.Load() > 1 {
		return
	}
	b.snap.Release()
	b.snap = nil
	err := b.db.Close()
	b.db = nil
	if err == nil {
		err = b.open(false)
	}
	if err != nil {
		b.broken = b.MarkDamaged("it could not be opened again: " + err.Error())
		return
	}
	b.snap = b.newSnapshot()
	b.lowOnDisk.Store(false)
}
