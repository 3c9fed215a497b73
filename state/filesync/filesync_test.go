package filesync

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAFileIsMovedIntoNewFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	dir := filepath.Join("a", "b", "c")
	if err := errors.Join(MkdirAll(dir), MkdirAll(dir), os.WriteFile("draft", []byte("x"), 0o600), Rename("draft", filepath.Join(dir, "kept"))); err != nil {
		t.Fatal(err)
	}
	if data, err := os.ReadFile(filepath.Join(dir, "kept")); string(data) != "x" {
		t.Errorf("got %q, %v", data, err)
	}
	if err := MkdirAll(filepath.Join(dir, "kept", "d")); err == nil {
		t.Error("a folder was made inside a file")
	}
}

func TestAFolderIsRemovedIfItIsThere(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a")
	if err := errors.Join(MkdirAll(filepath.Join(dir, "b")), RemoveAll(dir), RemoveAll(filepath.Join(dir, "b"))); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestAFolderThatHasGoneIsAnError(t *testing.T) {
	if err := SyncDir(filepath.Join(t.TempDir(), "gone")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

// A game polls the status file, and Windows replaces no file that is open.
func TestAFileIsReplacedUnderItsReader(t *testing.T) {
	path := filepath.Join(t.TempDir(), "status.json")
	if err := WriteFile(path, []byte("old")); err != nil {
		t.Fatal(err)
	}
	reader, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	time.AfterFunc(200*time.Millisecond, func() { _ = reader.Close() })
	if err := WriteFile(path, []byte("new")); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(path); string(got) != "new" {
		t.Errorf("it holds %q, %v", got, err)
	}
}

func TestANewFileNeverReplacesAnother(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "key")
	if err := WriteNewFile(path, []byte("first")); err != nil {
		t.Fatal(err)
	}
	if err := WriteNewFile(path, []byte("second")); !errors.Is(err, fs.ErrExist) {
		t.Errorf("the second write gave %v", err)
	}
	if got, err := os.ReadFile(path); string(got) != "first" {
		t.Errorf("it holds %q, %v", got, err)
	}
	if WriteFile(dir, nil) == nil {
		t.Error("a file replaced a folder")
	}
	if left, _ := filepath.Glob(filepath.Join(filepath.Dir(dir), ".*")); len(left) > 0 {
		t.Errorf("a failed write left %q", left)
	}
}
