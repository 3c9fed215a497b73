package kv

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
)

// Badger compacts only when writes have filled a level. Until then deleted and overwritten records keep
// their space, and a scan steps over each of them. So the store asks for a full compaction itself:
//
//   - when it is idle, and its garbage is a fair share of its size;
//   - busy or not, when scans have spent about as long on garbage as a compaction would take.
//
// Either way the work is in proportion to what caused it, so a store that is left alone does none.
const (
	// Badger compacts once it has busyTables new tables. Each compaction rewrites most of
	// a small store, so waiting for several makes a join much quicker.
	busyTables = 5
	// A store of up to smallStore that falls idle or closes with idleTables new tables has them merged, which speeds up its reads.
	idleTables = 2
	smallStore = 160 << 20
	// A store is idle if it has taken less than idleBytes in a scrubInterval.
	idleBytes = 256 << 10

	// Garbage is collected once it is minGarbage, and one part in garbageShare of the tables.
	minGarbage   = 2 << 20
	garbageShare = 8
	// To rewrite a record takes about as long as to skip it skipsPerRecord times, and to begin as long as minSkips.
	skipsPerRecord = 4
	minSkips       = 200_000

	// A compaction gives way to a burst of so many bytes. Badger would go on for as long as new tables come.
	burstBytes = 2 * memTableSize
	flushPoll  = 5 * time.Millisecond
	// touchAtOnce is how many tables one write marks for a rewrite. Other writes wait meanwhile.
	touchAtOnce = 16
)

var errGaveWay = errors.New("it gave way to writes")

// compaction belongs to the scrubber's goroutine, during which badgerDB.db does not change, and then to Close.
type compaction struct {
	bytesWritten atomic.Int64 // in this run
	skipped      atomic.Int64 // records that scans have stepped over since the last full compaction

	lastCheck int64        // bytesWritten, one scrubInterval ago
	collected uint64       // the last full compaction dropped the garbage up to this transaction
	interrupt func() error // why the Flatten under way should stop, or nil. It needs compactors.mu
}

func (b *badgerDB) idle() bool { return b.bytesWritten.Load()-b.lastCheck < idleBytes }

// compactIfDue is called once in each scrubInterval.
func (b *badgerDB) compactIfDue(ctx context.Context) {
	written, idle := b.bytesWritten.Load(), b.idle()
	b.lastCheck = written

	shape := shapeOf(b.db)
	oldest := b.oldestSnapshot() // Badger keeps whatever that can still see
	garbage := oldest.garbage - b.garbage.freed.Load()
	wasteful := idle && garbage >= max(minGarbage, shape.size/garbageShare)
	slow := oldest.version > b.collected && b.scansAreSlow()
	if !wasteful && !slow && (!idle || !shape.untidy()) || !b.canRewrite(shape) {
		return
	}
	interrupt := func() error {
		if b.bytesWritten.Load()-written > burstBytes {
			return errGaveWay
		}
		return cmp.Or(ctx.Err(), b.Damage(), b.failed())
	}
	var err error
	if wasteful || slow {
		err = b.collect(oldest, interrupt)
	} else {
		err = b.flatten(interrupt)
	}
	if err != nil {
		b.opts.Log.Debug("the store was not compacted", "err", err)
	}
}

// compactToClose cannot be stopped, so it leaves a large store as it is.
func (b *badgerDB) compactToClose() {
	if shape := shapeOf(b.db); shape.untidy() && b.canRewrite(shape) {
		if err := b.flatten(func() error { return nil }); err != nil {
			b.opts.Log.Debug("the store was not compacted", "err", err)
		}
	}
}

// shape is the sizes of Badger's tables.
type shape struct {
	size, newSize int64 // of all, and of those in level 0
	newTables     int
}

func shapeOf(db *badger.DB) shape {
	levels := db.Levels()
	s := shape{newSize: levels[0].Size, newTables: levels[0].NumTables}
	for _, level := range levels {
		s.size += level.Size
	}
	return s
}

// flattens reports whether Flatten would compact level 0. It leaves a single level as it is, unless that is over its limit.
func (s shape) flattens() bool { return s.size > s.newSize || s.newTables > busyTables }

func (s shape) untidy() bool {
	return s.newTables >= idleTables && s.size <= smallStore && s.flattens()
}

func (b *badgerDB) canRewrite(s shape) bool {
	return b.failed() == nil && b.need(uint64(s.size)+spaceToWrite) == nil
}

func (b *badgerDB) scansAreSlow() bool {
	spare := b.skipped.Load() - minSkips
	if spare < 0 {
		return false
	}
	for _, t := range b.tree.Load().tables() {
		spare -= skipsPerRecord * int64(t.KeyCount())
	}
	return spare >= 0
}

// collect rewrites the whole store, which drops all the garbage that is older than a snapshot. Writes go on meanwhile.
func (b *badgerDB) collect(upTo position, interrupt func() error) error {
	defer b.skipped.Store(0)
	err := cmp.Or(b.touchLastLevel(), b.Write([]Op{{Key: filler}})) // an empty memtable would make no table
	// Only a young store has nothing but level 0. It gets the tables that it lacks by flushing again.
	for flushed := false; err == nil && (!flushed || !shapeOf(b.db).flattens()); flushed = true {
		err = b.flush(interrupt)
	}
	if err == nil {
		err = b.flatten(interrupt)
	}
	if err != nil && interrupt() != nil {
		return err
	}
	// After any other failure too, since trying again each second would keep an idle node busy.
	b.collected = upTo.version
	b.garbage.freed.Store(upTo.garbage)
	return errors.Join(err, b.Write([]Op{{Key: filler}})) // which records that
}

// touchLastLevel deletes an absent key in the range of each table of the last level. Badger rewrites such a table only
// when a newer record falls in its range, and it may have put garbage there that a snapshot could still see at the time.
func (b *badgerDB) touchLastLevel() error {
	levels := b.tree.Load().levels
	for tables := range slices.Chunk(levels[len(levels)-1].list(), touchAtOnce) {
		if err := b.touch(tables); err != nil {
			return err
		}
	}
	return nil
}

func (b *badgerDB) touch(tables []*table.Table) error {
	// Once without the lock, so that no write waits while the tables are read from the disk.
	if _, err := b.absentKeys(tables); err != nil {
		return err
	}
	b.writeMu.Lock()
	defer b.writeMu.Unlock()
	ops, err := b.absentKeys(tables) // which stay absent, under the lock
	if err != nil {
		return err
	}
	return b.writeLocked(ops)
}

// absentKeys returns a deletion for each table, of the first key in its range that has no value.
func (b *badgerDB) absentKeys(tables []*table.Table) ([]Op, error) {
	snap := b.Snapshot()
	defer snap.Release()
	ops := []Op{{Key: filler}}
	for _, t := range tables {
		for key := bytes.Clone(y.ParseKey(t.Smallest())); ; key = append(slices.Clip(key), 0) {
			value, err := snap.Get(key)
			if err != nil {
				return nil, err
			}
			if value == nil {
				ops = append(ops, Op{Key: key})
				break
			}
		}
	}
	return ops, nil
}

// flush returns once all that has been written is in tables. The memtable ends just as a full one does, with the same syncs.
func (b *badgerDB) flush(interrupt func() error) error {
	b.writeMu.Lock()
	last := b.version
	markMemTableFull(b.db)
	err := b.writeLocked([]Op{{Key: filler}})
	b.writeMu.Unlock()
	holdsLast := func(t *table.Table) bool { return t.MaxVersion() >= last }
	for ; err == nil && !slices.ContainsFunc(b.tree.Load().tables(), holdsLast); err = interrupt() {
		time.Sleep(flushPoll)
	}
	return err
}

// flatten merges all tables into one level. It asks interrupt before each of the compactions that this takes.
func (b *badgerDB) flatten(interrupt func() error) error {
	b.compactors.mu.Lock()
	defer b.compactors.mu.Unlock()
	return b.flattenLocked(interrupt)
}

func (b *badgerDB) flattenLocked(interrupt func() error) (err error) {
	b.interrupt = interrupt
	defer func() {
		b.interrupt, b.compactors.stopped = nil, false
		switch cause := recover().(type) {
		case nil:
		case flattenStopped:
			err = cause.why
		default:
			panic(cause)
		}
	}()
	return b.db.Flatten(1)
}

// flattenStopped unwinds Flatten, which takes no context. Between two of its compactions it holds
// no lock and has no work under way, and it restarts Badger's own compactors in a deferred call.
type flattenStopped struct{ why error }

// beforeFlattenStep is called from inside Flatten, on its goroutine.
func (b *badgerDB) beforeFlattenStep() {
	if why := b.interrupt(); why != nil {
		panic(flattenStopped{why})
	}
	b.resident.wake()
}
