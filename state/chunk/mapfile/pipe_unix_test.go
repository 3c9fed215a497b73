//go:build unix

package mapfile

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/worldnode/worldnode/roles"
)

// Nothing writes to the pipe, so opening it would block.
func TestAPipeIsNeverOpened(t *testing.T) {
	for _, text := range []string{
		tmx(`<tileset source="pipe"/>`), tmx(`<objectgroup><object template="pipe"/></objectgroup>`), asset("pipe", 36, cornerNode),
	} {
		path := folder(t, "m", text)
		pipe := filepath.Join(filepath.Dir(path), "pipe")
		if err := syscall.Mkfifo(pipe, 0o600); err != nil {
			t.Fatal(err)
		}
		wantRefusal(t, path, Options{}, roles.Invalid, "only ordinary files")
		wantRefusal(t, pipe, Options{}, roles.Invalid, "only ordinary files")
	}
}
