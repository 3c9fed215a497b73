package folder

import (
	"errors"
	"os"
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

func TestAnOlderFolderIsMarkedWhenOpenedButNotWhenLookedAt(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, formatFile)
	formatAfter := func(open func(string) (*Folder, error)) int {
		f, err := open(dir)
		if err != nil {
			t.Fatal(err)
		}
		format, err := f.checkFormat()
		if err := errors.Join(err, f.Close()); err != nil {
			t.Fatal(err)
		}
		return format
	}
	formatAfter(Open)
	if err := os.WriteFile(path, []byte(formatPrefix+"1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if looked, opened := formatAfter(Look), formatAfter(Open); looked != 1 || opened != Format {
		t.Errorf("the format is %d after Look, and %d after Open", looked, opened)
	}
}
