package kv

import (
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dgraph-io/badger/v4"
)

func TestCompactionsRestOneAtATimeUnlessWritesWouldWait(t *testing.T) {
	for _, c := range []struct {
		took, want       time.Duration
		urgent, flushing bool
	}{
		{took: 0, want: 3 * minRest},
		{took: 10 * time.Millisecond, want: 60 * time.Millisecond},
		{took: time.Second, want: 3 * maxRest},
		{took: time.Second, flushing: true, want: 3 * (maxRest + maxFlushWait)},
		{took: time.Second, urgent: true, flushing: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			pacer, began := newCompactionPacer(), time.Now()
			var compactions sync.WaitGroup
			for range 3 {
				compactions.Go(func() { pacer.rest(c.took, func() bool { return c.urgent }, func() bool { return c.flushing }) })
			}
			compactions.Wait()
			if rested := time.Since(began); rested != c.want {
				t.Errorf("%+v: they rested for %v", c, rested)
			}
		})
	}
}

// tableSpy counts the tables that Badger reports as pacing expects it to.
type tableSpy struct {
	badgerLog
	timed *atomic.Int64
}

func (s tableSpy) Debugf(format string, args ...any) {
	s.builtTable = func(time.Duration) {
		if _, isTime := args[len(args)-1].(time.Duration); isTime {
			s.timed.Add(1)
		}
	}
	s.badgerLog.Debugf(format, args...)
}

func TestBadgerSaysHowLongEachTableOfACompactionTook(t *testing.T) {
	t.Parallel()
	spy := tableSpy{badgerLog{log: slog.New(slog.DiscardHandler), failed: func(err error) { t.Error(err) }, flattenStep: func() {}}, new(atomic.Int64)}
	db, err := badger.Open((&badgerDB{dir: t.TempDir()}).tuning().WithLogger(spy).WithSyncWrites(false).WithCompactL0OnClose(true))
	ok(t, err)
	const tables = 4
	for i := range tables * 16 {
		ok(t, db.Update(func(txn *badger.Txn) error { return txn.Set(fmt.Append(nil, i), make([]byte, tableSize/16)) }))
	}
	ok(t, db.Close())
	if got := spy.timed.Load(); got < tables {
		t.Errorf("Badger reported %d of %d tables", got, tables)
	}
}

func TestNoNewTableGetsOldEnoughToBeMergedWithItsLikes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	wantYoung := func(db *badgerDB) {
		tables := db.tree.Load().levels[0].retain()
		if len(tables) == 0 {
			t.Error("there is no new table")
		}
		for _, table := range tables {
			if time.Until(table.CreatedAt) < time.Minute {
				t.Errorf("table %d counts as made at %v", table.ID(), table.CreatedAt)
			}
			ok(t, table.DecrRef())
		}
	}
	db := byHand(t, dir)
	ok(t, db.Write([]Op{{[]byte("k"), []byte("v")}}))
	ok(t, db.flush(t.Context().Err))
	db.maintain(t.Context())
	wantYoung(db)
	ok(t, db.Close())

	db = byHand(t, dir)
	wantYoung(db)
	ok(t, db.Close())
}

func TestAStoreSaysWhileItIsFlushing(t *testing.T) {
	t.Parallel()
	db := byHand(t, t.TempDir())
	ok(t, db.Write([]Op{{[]byte("k"), []byte("v")}}))
	if got := db.Backlog(); got != CaughtUp {
		t.Errorf("with a memtable that has room, the backlog is %v", got)
	}
	during := make(chan Backlog, 1)
	db.manifest.sync = tableWatcher{db.manifest.sync, func() { during <- db.Backlog() }}
	ok(t, db.flush(t.Context().Err))
	if got := <-during; got != Flushing {
		t.Errorf("during a flush, the backlog is %v", got)
	}
	waitFor(t, "the end of the flush", func() bool { return db.Backlog() == CaughtUp })
	ok(t, db.Close())
}

type tableWatcher struct {
	syncer
	saving func()
}

func (w tableWatcher) Table(path string) error {
	w.saving()
	return w.syncer.Table(path)
}
