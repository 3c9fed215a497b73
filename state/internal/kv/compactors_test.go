package kv

import (
	"testing"
	"time"
)

func TestCompactorsStopWhileThereIsNoWorkAndWritesStartThem(t *testing.T) {
	t.Parallel()
	db := byHand(t, t.TempDir())
	defer func() { ok(t, db.Close()) }()
	db.restCompactors()
	select {
	case <-(*db.compactors.closer).HasBeenClosed():
	default:
		t.Fatal("an idle store's compactors are running")
	}
	writeRange(t, db, "k", (busyTables+1)*memTableSize/(64<<10), 64<<10)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if shape := shapeOf(db.db); shape.size > shape.newSize {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("none of %d new tables has been compacted", shape.newTables)
		}
	}
}
