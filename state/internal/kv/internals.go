package kv

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"sync"
	"time"
	_ "unsafe" // for go:linkname

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/ristretto/v2/z"
)

// This file has all that the store takes from Badger beyond its API. A program that embeds a node
// may be built with a later Badger than go.mod names, so a store refuses to open if any of it has gone.

func unknownBadger(difference string) error {
	return fmt.Errorf("this program was built with a version of Badger that worldnode cannot use safely, since %s; build it with the one in worldnode's go.mod", difference)
}

// badgerSyncFunc is the variable through which Badger syncs a MANIFEST, which it has for its own tests.
// No option, callback or log line comes between a new table and the deletion of what it replaces, but this does.
// A Badger that had the variable and did not call it would be caught by manifestGuard.checkCalled.
//
//go:linkname badgerSyncFunc github.com/dgraph-io/badger/v4.syncFunc
var badgerSyncFunc func(*os.File) error

// manifestSyncHooked is false if Badger has no such variable. The linker then makes a new one, which is nil.
var manifestSyncHooked bool

func init() {
	manifestSyncHooked = badgerSyncFunc != nil
	badgerSyncFunc = syncManifest
}

// flattenStepLine starts what Flatten logs before each of its compactions. Without it, Flatten could not be stopped.
const flattenStepLine = "Attempting to compact"

// builtTableLine starts what a compaction logs after each of its tables, and ends in the time that this took. Without it, none would be paced.
const builtTableLine = "[%d] LOG Compact. Added"

// field follows a path of names from a pointer to a struct. It returns the zero Value if there is no such field.
func field(v reflect.Value, path ...string) reflect.Value {
	for _, name := range path {
		if v = reflect.Indirect(v); v.Kind() != reflect.Struct {
			return reflect.Value{}
		}
		v = v.FieldByName(name)
	}
	return v
}

// fieldOf returns the address of such a field, or nil unless it is a T.
func fieldOf[T any](v reflect.Value, path ...string) *T {
	if v = field(v, path...); !v.IsValid() || v.Type() != reflect.TypeFor[T]() {
		return nil
	}
	return (*T)(v.Addr().UnsafePointer())
}

// builderPool finds the buffers that dropBuildersLocked frees. No sync depends on it.
func builderPool(db *badger.DB) (*z.AllocatorPool, error) {
	pool := fieldOf[*z.AllocatorPool](reflect.ValueOf(db), "allocPool")
	if pool == nil || *pool == nil {
		return nil, unknownBadger("it keeps its buffers in another way")
	}
	return *pool, nil
}

// compactorsCloser finds what stops Badger's compactors.
func compactorsCloser(db *badger.DB) (**z.Closer, error) {
	closer := fieldOf[*z.Closer](reflect.ValueOf(db), "closers", "compactors")
	if closer == nil || *closer == nil {
		return nil, unknownBadger("it stops its compactors in another way")
	}
	return closer, nil
}

// memTableLimit finds the size at which the memtable that is taking writes is full. Each has its own copy of the options.
func memTableLimit(db *badger.DB) *int64 {
	return fieldOf[int64](reflect.ValueOf(db), "mt", "opt", "MemTableSize")
}

// logMapping finds the mapping of the log that is taking writes. No write may be under way.
func logMapping(db *badger.DB) *[]byte {
	return fieldOf[[]byte](reflect.ValueOf(db), "mt", "wal", "MmapFile", "Data")
}

func checkMemTable(db *badger.DB) error {
	if memTableLimit(db) == nil || logMapping(db) == nil {
		return unknownBadger("it keeps its memtable in another way")
	}
	return nil
}

// markMemTableFull has the next write begin a new memtable. No write may be under way.
// Badger's only call that flushes one is DropPrefix, which stops all reads and writes for a whole compaction.
func markMemTableFull(db *badger.DB) {
	if limit := memTableLimit(db); limit != nil { // or else a write has failed to make a memtable
		*limit = 0
	}
}

// valueLogSync finds the value log's own copy of SyncWrites. Badger syncs that log for every transaction, even one that has put
// nothing in it, and the drive then flushes its cache for nothing. That is a seventh of the time of a small write (BenchmarkWrite).
func valueLogSync(db *badger.DB) (*bool, error) {
	on := fieldOf[bool](reflect.ValueOf(db), "vlog", "opt", "SyncWrites")
	if on == nil {
		return nil, unknownBadger("it keeps its value log in another way")
	}
	return on, nil
}

// tree is Badger's full memtables and its levels of tables.
//
// Badger's own list of tables reads the index of each. That maps a tenth of the store at once, so the list is not used.
type tree struct {
	levels []levelTables

	mu   *sync.RWMutex // guards full
	full reflect.Value // a slice of the memtables that have yet to become tables
}

// levelTables is one level's list of tables, and the lock that guards it.
type levelTables struct {
	mu     *sync.RWMutex
	tables *[]*table.Table
}

func treeOf(db *badger.DB) (*tree, error) {
	differs := unknownBadger("it keeps its tables in another way")
	t := &tree{mu: fieldOf[sync.RWMutex](reflect.ValueOf(db), "lock"), full: field(reflect.ValueOf(db), "imm")}
	handlers := field(reflect.ValueOf(db), "lc", "levels")
	if t.mu == nil || t.full.Kind() != reflect.Slice || handlers.Kind() != reflect.Slice {
		return nil, differs
	}
	for i := range handlers.Len() {
		level := levelTables{fieldOf[sync.RWMutex](handlers.Index(i), "RWMutex"), fieldOf[[]*table.Table](handlers.Index(i), "tables")}
		if level.mu == nil || level.tables == nil {
			return nil, differs
		}
		t.levels = append(t.levels, level)
	}
	return t, nil
}

// flushing reports whether a memtable is being made into a table. It never waits, and Badger holds the lock only to add or remove one.
func (t *tree) flushing() bool {
	if !t.mu.TryRLock() {
		return true
	}
	defer t.mu.RUnlock()
	return t.full.Len() > 0
}

// tables returns those of all levels, as levelTables.list does.
func (t *tree) tables() (all []*table.Table) {
	for _, level := range t.levels {
		all = append(all, level.list()...)
	}
	return all
}

// list returns tables that may be deleted at any moment. So it is only for their ranges, counts and versions, which Badger keeps in memory.
func (l levelTables) list() []*table.Table {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return slices.Clone(*l.tables)
}

// retain returns the tables, each of which stays mapped until the caller's DecrRef.
func (l levelTables) retain() []*table.Table {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, t := range *l.tables {
		t.IncrRef()
	}
	return slices.Clone(*l.tables)
}

// keepYoung makes the tables look as if they had just been made, for the next hour.
//
// When level 0 has to wait for the level below, Badger merges those of its tables that are over 10 s old into one. It takes
// 256 MiB to build that, whatever their size, and then has to compact the same records again. No option turns it off.
func (l levelTables) keepYoung() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, t := range *l.tables {
		t.CreatedAt = time.Now().Add(time.Hour)
	}
}

func (l levelTables) count() int {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return len(*l.tables)
}
