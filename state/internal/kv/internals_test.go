package kv

import (
	"bytes"
	"testing"
)

func TestBadgersLogCanBeReached(t *testing.T) {
	db := open(t, t.TempDir())
	ok(t, db.Write([]Op{{[]byte("k"), []byte("a value in the log")}}))
	if !bytes.Contains(mappedLog(db.db), []byte("a value in the log")) {
		t.Error("Badger's log is not where it was; usePagesLocked depends on it")
	}
	ok(t, db.Close())
}
