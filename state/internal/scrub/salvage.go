package scrub

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
)

// Salvage visits, in the order of their keys, the newest record of each key that
// verifies in any file in dir or is among extra, unless it is a deletion. It goes by
// no MANIFEST. acknowledged is the last transaction that is known to have been finished.
//
// It is a k-way merge, which holds the logs in memory, and one block of each table.
func Salvage(dir string, extra []Record, acknowledged uint64, visit func(key, value []byte) error) (err error) {
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	values, loose := &valueLogs{dir: dir}, slices.Clone(extra)
	for _, name := range withSuffix(files, logSuffix) {
		log, err := ReadFile(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		loose = append(loose, salvageLog(log, values, acknowledged)...)
	}
	slices.SortFunc(loose, compareRecords)

	var failed error
	runs := []iter.Seq[Record]{slices.Values(loose)}
	for _, name := range withSuffix(files, tableSuffix) {
		runs = append(runs, func(yield func(Record) bool) {
			_, err := walkTable(filepath.Join(dir, name), values, nil, yield)
			failed = cmp.Or(failed, err)
		})
	}
	var pending []cursor // one for each run that has records left, with the next to visit last
	advance := func(next func() (Record, bool)) {
		if r, more := next(); more {
			at, _ := slices.BinarySearchFunc(pending, r, func(c cursor, r Record) int { return compareRecords(r, c.Record) })
			pending = slices.Insert(pending, at, cursor{r, next})
		}
	}
	for _, run := range runs {
		next, stop := iter.Pull(run)
		defer stop()
		advance(next)
	}
	for last := []byte(nil); len(pending) > 0 && failed == nil; {
		c := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if bytes.Compare(c.Key, last) > 0 {
			last = append(last[:0], c.Key...)
			if c.Value != nil {
				failed = visit(c.Key, c.Value)
			}
		}
		advance(c.next)
	}
	return failed
}

// salvageLog leaves out a last write that a crash cut short, since part of a batch is worse than none.
func salvageLog(log []byte, values *valueLogs, acknowledged uint64) (records []Record) {
	var finished uint64
	for e := range entries(log, true) {
		if e.flags&flagEnd != 0 {
			finished = e.version()
		} else if r, ok := e.record(values); ok {
			records = append(records, r)
		}
	}
	return slices.DeleteFunc(records, func(r Record) bool { return r.Version == acknowledged+1 && r.Version > finished })
}

// compareRecords orders a key's newest version first.
func compareRecords(a, b Record) int {
	return cmp.Or(bytes.Compare(a.Key, b.Key), cmp.Compare(b.Version, a.Version))
}

type cursor struct {
	Record
	next func() (Record, bool)
}
