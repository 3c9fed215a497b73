package folder

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/worldnode/worldnode/state/filesync"
)

// WriteFile replaces a file atomically and durably. Only its owner can read it.
// Windows refuses that while a program has the file open, so there it keeps trying for a moment.
func WriteFile(path string, data []byte) error {
	tmp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	_, err = tmp.Write(data)
	if err = errors.Join(err, tmp.Sync(), tmp.Close()); err == nil {
		err = filesync.Rename(tmp.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(tmp.Name()))
	}
	return nil
}
