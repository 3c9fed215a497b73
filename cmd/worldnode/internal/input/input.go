// Package input reads a small file that a user has named, and words what goes wrong.
package input

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/worldnode/worldnode/node"
)

// ReadFile returns a file of at most limit bytes, which is a whole number of MiB.
func ReadFile(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, explain(path, err)
	}
	defer file.Close()
	return Read(path, file, limit)
}

// Read is ReadFile for what is already open.
func Read(name string, r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	switch {
	case err != nil:
		return nil, explain(name, err)
	case len(data) > limit:
		return nil, node.ErrTooLarge.Errorf("%s is too large: the limit is %d MiB", name, limit>>20)
	}
	return data, nil
}

func explain(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return node.ErrNotFound.Errorf("there is no file %s", name)
	}
	return node.ErrInvalid.Errorf("cannot read %s: %w", name, WithoutPath(err))
}

// WithoutPath is for a message that names the file itself.
func WithoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
