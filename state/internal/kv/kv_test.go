package kv

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dgraph-io/ristretto/v2/z"
)

var testOptions = Options{Vital: func(key []byte) bool { return key[0] == '!' }, Log: slog.New(slog.DiscardHandler)}

func open(t *testing.T, dir string) *badgerDB {
	t.Helper()
	return openWith(t, dir, nil)
}

func openWith(t *testing.T, dir string, sync syncer) *badgerDB {
	t.Helper()
	opts := testOptions
	opts.sync = sync
	db, err := Open(dir, opts)
	if err != nil {
		t.Fatal(err)
	}
	return db.(*badgerDB)
}

func logNumber(db *badgerDB) int {
	db.writeMu.Lock()
	defer db.writeMu.Unlock()
	return db.logs.log.number
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contents(t *testing.T, snap Snapshot, prefix, from string) map[string]string {
	t.Helper()
	got, last := map[string]string{}, ""
	ok(t, snap.Scan([]byte(prefix), []byte(from), func(key, value []byte) bool {
		if string(key) <= last {
			t.Errorf("%q came after %q", key, last)
		}
		got[string(key)], last = string(value), string(key)
		return true
	}))
	return got
}

func count(t *testing.T, db DB) int {
	snap := db.Snapshot()
	defer snap.Release()
	return len(contents(t, snap, "", ""))
}

func TestBothStoresBehaveAsAMap(t *testing.T) {
	for name, db := range map[string]DB{"badger": open(t, t.TempDir()), "memory": Memory()} {
		random := rand.New(rand.NewPCG(1, 2))
		key := func() string { return fmt.Sprintf("%03o", random.IntN(200))[:1+random.IntN(3)] }
		model := map[string]string{}
		for round := range 200 {
			before, snap := maps.Clone(model), db.Snapshot()
			var ops []Op
			for range 1 + random.IntN(5) {
				op := Op{Key: []byte(key())}
				if delete(model, string(op.Key)); random.IntN(3) > 0 {
					op.Value = fmt.Append(nil, round)
					model[string(op.Key)] = string(op.Value)
				}
				ops = append(ops, op)
			}
			ok(t, db.Write(ops))

			prefix, from, one := key()[:1], key(), key()
			if value, err := snap.Get([]byte(one)); err != nil || string(value) != before[one] {
				t.Fatalf("%s, round %d: %s is %q, %v", name, round, one, value, err)
			}
			maps.DeleteFunc(before, func(k, _ string) bool { return !strings.HasPrefix(k, prefix) || k < from })
			if got := contents(t, snap, prefix, from); !maps.Equal(got, before) {
				t.Fatalf("%s, round %d: got %v, want %v", name, round, got, before)
			}
			snap.Release()
		}
		ok(t, db.Close())
	}
}

func largeWrite(name string) (ops []Op) {
	for i := range 20_000 {
		ops = append(ops, Op{fmt.Appendf(nil, "%s%d", name, i), bytes.Repeat([]byte{1}, 100)})
	}
	return ops
}

func TestALargeWriteIsSeenWholeOrNotAtAll(t *testing.T) {
	db := open(t, t.TempDir())
	var writers sync.WaitGroup
	for _, name := range []string{"a", "b", "c"} {
		writers.Go(func() {
			if err := db.Write(largeWrite(name)); err != nil {
				t.Error(err)
			}
		})
	}
	for n := 0; n < 60_000 && !t.Failed(); {
		if n = count(t, db); n%20_000 != 0 {
			t.Errorf("a snapshot had %d keys", n)
		}
	}
	writers.Wait()
	ok(t, db.Close())
}

func TestACrashInALargeWriteLeavesAllOrNone(t *testing.T) {
	ops := append(largeWrite("k"), Op{Key: []byte("old")})
	journal, err := journalOf(ops)
	ok(t, err)
	steps := slices.Concat(journal, ops, []Op{{Key: journalMark}})
	for _, done := range []int{1, len(journal) - 1, len(journal), len(journal) + 5000, len(steps)} {
		dir := t.TempDir()
		db := open(t, dir)
		ok(t, db.Write([]Op{{[]byte("old"), []byte{1}}}))
		db.writeMu.Lock()
		ok(t, db.transactInOrder(steps[:done]))
		db.writeMu.Unlock()
		ok(t, db.Close())
		db = open(t, dir)
		want := 20_000
		if done < len(journal) {
			want = 1
		}
		if got := count(t, db); got != want {
			t.Errorf("after %d steps: %d keys, want %d", done, got, want)
		}
		ok(t, db.Close())
	}
}

func TestEmptyLogsFromACrashDoNotBlockOpening(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir)
	ok(t, db.Write([]Op{{[]byte("k"), []byte{1}}}))
	ok(t, db.Close())
	for _, name := range []string{"00009.mem", "000009.vlog"} {
		ok(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	db = open(t, dir)
	if count(t, db) != 1 {
		t.Error("the key is gone")
	}
	ok(t, db.Close())
	if _, err := db.Snapshot().Get([]byte("k")); err == nil || db.Write(nil) == nil {
		t.Error("a closed store gave no error")
	}
}

func TestOnlyUsualBuffersOfBadgersAreKept(t *testing.T) {
	db := open(t, t.TempDir())
	pool, huge, usual := db.builders, z.NewAllocator(2*keptBuilders, ""), z.NewAllocator(2*tableSize, "")
	pool.Return(huge)
	pool.Return(usual)
	ok(t, db.Write([]Op{{[]byte("k"), make([]byte, dropEvery)}}))
	if first, second := pool.Get(0, ""), pool.Get(0, ""); first != usual || second == huge {
		t.Errorf("the pool has buffers of %d and %d bytes", first.Allocated(), second.Allocated())
	}
	ok(t, db.Close())
}
