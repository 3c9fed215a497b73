package kv

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/state/pause"
)

const (
	// bulkBytes of reads and writes set the trimmer watching, every trimInterval until none have come for trimLooks.
	bulkBytes    = 1 << 20
	trimInterval = 10 * time.Millisecond
	trimLooks    = 100
	// maxMapped is how far the mapped files may grow between two trims.
	maxMapped = 8 << 20
	// maxUnlisted is how much of the tables of unfinished compactions stays mapped. It is enough for a usual one.
	maxUnlisted = 48 << 20
)

// residentTrimmer keeps the process's resident size from following the size of the store.
//
// Badger maps its tables, and each page that it has read or written counts as the process's own until the table is deleted.
// So while much data is moving, the pages are handed back. They stay in the system's cache, and the next read maps them again.
type residentTrimmer struct {
	dir   string
	tree  *atomic.Pointer[tree] // the store's
	moved atomic.Int64          // bytes since the last wake
	woken chan struct{}
}

// count is told of bytes that have been read or written.
func (r *residentTrimmer) count(bytes int) {
	if r.moved.Add(int64(bytes)) >= bulkBytes {
		r.moved.Store(0)
		r.wake()
	}
}

func (r *residentTrimmer) wake() {
	select {
	case r.woken <- struct{}{}:
	default:
	}
}

// run must have returned before Badger is closed.
func (r *residentTrimmer) run(ctx context.Context) {
	floor, known := mappedResident() // the least that has ever been mapped, which is mostly the binary
	trimmed := floor                 // the least since the last trim
	for looks, last := 0, floor; known; looks-- {
		var next <-chan time.Time
		if looks > 0 {
			next = time.After(trimInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-r.woken:
			looks = trimLooks
		case <-next:
		}
		mapped, _ := mappedResident()
		if mapped-last >= bulkBytes { // a compaction goes on after the reads and writes that led to it
			looks, last = trimLooks, mapped
		}
		if trimmed = min(trimmed, mapped); mapped-trimmed > maxMapped {
			r.trim(floor)
			mapped, _ = mappedResident()
			trimmed, floor = mapped, min(floor, mapped)
		}
		last = min(last, mapped)
	}
}

// trim is given the least that the process has had mapped.
func (r *residentTrimmer) trim(floor int64) {
	tree := r.tree.Load()
	if tree == nil {
		return
	}
	listed := map[uint64]bool{}
	for _, level := range tree.levels {
		for _, t := range level.retain() {
			listed[t.ID()] = true
			releasePages(t.Data)
			_ = t.DecrRef() // a file that could not be deleted goes at the next start
		}
	}
	// One compaction may rewrite much of the store, and Badger lists none of its tables until it has written all.
	r.pageOut(listed, floor)
}

// pageOut is for tables that Badger has not listed. Finding them takes long, so it first looks whether there can be too many.
func (r *residentTrimmer) pageOut(listed map[uint64]bool, floor int64) {
	if mapped, _ := mappedResident(); mapped-floor > maxUnlisted {
		pageOutTables(r.dir, listed, maxUnlisted)
	}
}

// whileOpening runs open, in which Badger reads the index of every table before it lists any.
func (r *residentTrimmer) whileOpening(open func() error) error {
	floor, _ := mappedResident()
	ctx, opened := context.WithCancel(context.Background())
	var trimming sync.WaitGroup
	trimming.Go(func() {
		for pause.For(ctx, trimInterval) == nil {
			r.pageOut(nil, floor)
		}
	})
	err := open()
	opened()
	trimming.Wait()
	r.trim(floor)
	return err
}
