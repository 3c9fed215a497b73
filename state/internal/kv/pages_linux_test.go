package kv

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
)

func TestEveryLogIsCachedInSinglePages(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir)
	for first := logNumber(db); logNumber(db) < first+2; {
		// The kernel shows the advice as the flag rr.
		name := filepath.Join(filepath.Base(filepath.Dir(dir)), filepath.Base(dir), filepath.Base(db.logs.log.path(db.logs.log.number)))
		mappings, err := os.ReadFile("/proc/self/smaps")
		ok(t, err)
		if !regexp.MustCompile(regexp.QuoteMeta(name) + `\n(?:[A-Z].*\n)*VmFlags:.* rr`).Match(mappings) {
			t.Fatalf("%s is left to read ahead", name)
		}
		ok(t, db.Write([]Op{{[]byte("k"), make([]byte, largeValue/2)}}))
	}
	ok(t, db.Close())
}

func TestOnlyAStoresUnlistedTablesArePagedOut(t *testing.T) {
	const mappings = `1000-2000 rw-s 00000000 fe:00 1    /my data/store/000009.sst
2000-3000 rw-s 00000000 fe:00 2    /my data/store/000003.sst
3000-5000 rw-s 00000000 fe:00 3    /my data/store/000007.sst
5000-6000 rw-s 00000000 fe:00 4    /my data/store/00001.mem
6000-7000 rw-s 00000000 fe:00 5    /my data/store2/000008.sst
7000-8000 rw-p 00000000 00:00 0
`
	got := unlistedTables(mappings, "/my data/store", map[uint64]bool{3: true})
	if !slices.Equal(got, []tableMapping{{7, 0x3000, 0x5000}, {9, 0x1000, 0x2000}}) {
		t.Errorf("got %x", got)
	}
}
