package scrub

import (
	"bytes"
	"cmp"
	"container/heap"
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
	var all cursors
	for _, run := range runs {
		next, stop := iter.Pull(run)
		defer stop()
		if r, ok := next(); ok {
			heap.Push(&all, &cursor{r, next})
		}
	}
	for last := []byte(nil); len(all) > 0 && failed == nil; {
		c := all[0]
		if bytes.Compare(c.Key, last) > 0 {
			last = append(last[:0], c.Key...)
			if c.Value != nil {
				failed = visit(c.Key, c.Value)
			}
		}
		var more bool
		if c.Record, more = c.next(); more {
			heap.Fix(&all, 0)
		} else {
			heap.Pop(&all)
		}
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

// cursors is a heap.
type cursors []*cursor

func (h cursors) Len() int           { return len(h) }
func (h cursors) Less(i, j int) bool { return compareRecords(h[i].Record, h[j].Record) < 0 }
func (h cursors) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *cursors) Push(c any)        { *h = append(*h, c.(*cursor)) }

func (h *cursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
