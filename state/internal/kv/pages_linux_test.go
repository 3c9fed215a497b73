package kv

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestEveryLogIsCachedInSinglePages(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir)
	for first := db.logs.log.number; db.logs.log.number < first+2; {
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
	if useSinglePages(dir) == nil {
		t.Error("what is not mapped gave no error")
	}
}
