package folder

import (
	"errors"
	"path/filepath"
	"testing"
)

func TestAFolderHasOneUserAtATime(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a földer")
	first, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Open(dir); !errors.Is(err, ErrInUse) {
		t.Fatalf("a second Open gave %v", err)
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	next, err := Open(dir)
	if err != nil || next.Identity.Member() != first.Identity.Member() || next.Close() != nil {
		t.Fatalf("it did not open again as it was: %v", err)
	}
}
