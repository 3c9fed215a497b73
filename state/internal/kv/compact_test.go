package kv

import (
	"bytes"
	"fmt"
	"testing"
	"time"
)

func TestAnIdleStoreIsFlattenedAndABurstMeanwhileIsKept(t *testing.T) {
	t.Parallel()
	db := open(t, t.TempDir())
	defer func() { ok(t, db.Close()) }()
	const keys, size = 8, 256 << 10
	round := byte(0)
	overwrite := func() {
		round++
		for i := range keys {
			ok(t, db.Write([]Op{{fmt.Append(nil, i), bytes.Repeat([]byte{round}, size)}}))
		}
	}
	tables := func() (fresh, compacted int) {
		for _, level := range db.db.Levels()[1:] {
			compacted += level.NumTables
		}
		return db.db.Levels()[0].NumTables, compacted
	}
	// Too few for Badger to compact, over some that it has.
	leaveTables := func() {
		for fresh, compacted := tables(); compacted == 0 || fresh != idleTables; fresh, compacted = tables() {
			overwrite()
		}
	}

	leaveTables()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if fresh, _ := tables(); fresh < idleTables {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("a idle store still has %d new tables", fresh)
		}
	}

	db.stopScrubber()
	leaveTables()
	db.flattenIfIdle() // finds it busy
	flattened := make(chan struct{})
	go func() {
		db.flattenIfIdle()
		close(flattened)
	}()
	for range 2 * memTableSize / (keys * size) {
		overwrite()
	}
	<-flattened
	snap := db.Snapshot()
	defer snap.Release()
	for i := range keys {
		if got, err := snap.Get(fmt.Append(nil, i)); err != nil || !bytes.Equal(got, bytes.Repeat([]byte{round}, size)) {
			t.Errorf("key %d is not as it was last written: %v", i, err)
		}
	}
}
