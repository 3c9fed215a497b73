package filesync

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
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

func TestAFolderThatHasGoneIsAnError(t *testing.T) {
	if err := SyncDir(filepath.Join(t.TempDir(), "gone")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
