package kv

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"

	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
	"github.com/dgraph-io/ristretto/v2/z"

	"github.com/worldnode/worldnode/state/internal/scrub"
)

var errTableLeftOut = errors.New("a compaction could not write all of its tables")

// checkCompaction returns an error if a change of tables would lose a key or bring back a deleted one.
//
// When Badger cannot create or sync one of a compaction's tables, as on a disk that is full or failing, it drops the
// error, commits the other tables and deletes the old ones. A compaction's tables hold separate ranges of keys, so one that is
// missing leaves a gap. Between sound tables, the old ones have only deletions that have nothing left to hide.
func checkCompaction(dir string, before, after scrub.Levels) (err error) {
	removed, added := before.Without(after), after.Without(before)
	if len(removed) == 0 {
		return nil
	}
	tables := tableReader{dir: dir}
	defer func() { err = errors.Join(err, tables.close()) }()
	inputs, err := tables.open(removed)
	if err != nil {
		return err
	}
	outputs, err := tables.open(added)
	if err != nil {
		return err
	}
	deleted, err := deletionsInGaps(inputs, outputs)
	if err != nil || len(deleted) == 0 {
		return err
	}

	level := slices.Max(slices.AppendSeq(slices.Collect(maps.Values(removed)), maps.Values(added)))
	below := maps.Clone(after)
	maps.DeleteFunc(below, func(_ uint64, l uint32) bool { return l <= level })
	older, err := tables.open(below)
	if err == nil && slices.ContainsFunc(older, func(t *table.Table) bool { return holdsAny(t, deleted) }) {
		return errTableLeftOut
	}
	return err
}

// deletionsInGaps returns, in order, the keys of inputs that are in the range of no
// output. It fails if the newest version of one is not a deletion.
func deletionsInGaps(inputs, outputs []*table.Table) (deleted [][]byte, err error) {
	slices.SortFunc(outputs, func(a, b *table.Table) int { return y.CompareKeys(a.Smallest(), b.Smallest()) })
	gaps := make([]gap, len(outputs)+1)
	for i, t := range outputs {
		gaps[i].before, gaps[i+1].after = y.ParseKey(t.Smallest()), y.ParseKey(t.Biggest())
	}
	for _, g := range gaps {
		found, err := g.deletions(inputs)
		if err != nil {
			return nil, err
		}
		deleted = append(deleted, found...)
	}
	return deleted, nil
}

// gap is the keys between two others. An end that is nil is open.
type gap struct{ after, before []byte }

func (g gap) endsBy(key []byte) bool { return g.before != nil && bytes.Compare(key, g.before) >= 0 }

// deletions reads only the tables that reach into the gap. A compaction may have hundreds, and no memtable is flushed until it has been checked.
func (g gap) deletions(tables []*table.Table) (deleted [][]byte, err error) {
	var iterators []y.Iterator
	for _, t := range tables {
		if bytes.Compare(y.ParseKey(t.Biggest()), g.after) > 0 && !g.endsBy(y.ParseKey(t.Smallest())) {
			iterators = append(iterators, t.NewIterator(table.NOCACHE))
			defer releasePages(t.Data)
		}
	}
	if iterators == nil {
		return nil, nil
	}
	merged := table.NewMergeIterator(iterators, false)
	defer merged.Close()
	last := g.after
	for merged.Seek(y.KeyWithTs(g.after, 0)); merged.Valid() && !g.endsBy(y.ParseKey(merged.Key())); merged.Next() {
		switch key := y.ParseKey(merged.Key()); {
		case bytes.Equal(key, last): // an older version
		case merged.Value().Meta&scrub.FlagDelete == 0:
			return nil, errTableLeftOut
		default:
			last = bytes.Clone(key)
			deleted = append(deleted, last)
		}
	}
	return deleted, nil
}

// holdsAny reports whether a table has a version of one of some sorted keys.
func holdsAny(t *table.Table, keys [][]byte) bool {
	it := t.NewIterator(table.NOCACHE)
	defer it.Close()
	first, _ := slices.BinarySearchFunc(keys, y.ParseKey(t.Smallest()), bytes.Compare)
	for _, key := range keys[first:] {
		it.Seek(y.KeyWithTs(key, math.MaxUint64))
		if !it.Valid() {
			return false
		}
		if bytes.Equal(y.ParseKey(it.Key()), key) {
			return true
		}
	}
	return false
}

// tableReader opens tables to read, beside Badger.
type tableReader struct {
	dir    string
	opened []*table.Table
}

func (r *tableReader) open(ids scrub.Levels) (tables []*table.Table, err error) {
	for id := range ids {
		mapped, err := z.OpenMmapFile(table.NewFilename(id, r.dir), os.O_RDONLY, 0)
		if err != nil {
			return nil, err
		}
		t, err := table.OpenTable(mapped, table.Options{})
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", table.IDToFilename(id), err)
		}
		releasePages(mapped.Data)
		tables, r.opened = append(tables, t), append(r.opened, t)
	}
	return tables, nil
}

// close does not let go of the tables' last references, since that would delete their files.
func (r *tableReader) close() (err error) {
	for _, t := range r.opened {
		err = errors.Join(err, t.Close(-1))
	}
	return err
}
