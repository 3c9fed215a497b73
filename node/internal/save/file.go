package save

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/blob"
)

// File is a save that has been checked, safe for concurrent use until Close.
type File struct {
	Header
	Totals

	path    string
	content io.ReaderAt
	close   func() error
	end     int64 // where the sections stop
	sum     [32]byte
	maps    map[string]span
	blobs   map[blob.ID]placedBlob
}

// span is a run of sections.
type span struct{ from, to int64 }

type placedBlob struct{ at, size int64 }

// Open checks all of a save or an export. An export is first rewritten as a
// save, in a file under scratch that Close removes.
func Open(ctx context.Context, path, scratch string, progress Progress) (*File, error) {
	file, size, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	f := &File{path: path, content: file, close: file.Close}
	if isExport(file) {
		var converted *Draft
		converted, err = convert(ctx, file, size, scratch, progress)
		_ = file.Close()
		if err != nil { // it was only read
			return nil, f.failure(err)
		}
		f.content, f.close, size = converted.file, converted.Discard, converted.size
	}
	if err := f.check(ctx, size, progress); err != nil {
		return nil, errors.Join(f.failure(err), f.Close())
	}
	return f, nil
}

// Peek reads the two ends of a save, or the first line of an export, which has no totals.
func Peek(path string) (Header, Totals, error) {
	file, size, err := openRegular(path)
	if err != nil {
		return Header{}, Totals{}, err
	}
	defer file.Close()
	f := &File{path: path, content: file}
	if isExport(file) {
		f.Header, err = newLines(file).header()
	} else {
		_, err = f.readEnds(size)
	}
	return f.Header, f.Totals, f.failure(err)
}

func openRegular(path string) (file *os.File, size int64, err error) {
	info, err := os.Stat(path) // first, because opening a pipe waits
	if err == nil && !info.Mode().IsRegular() {
		return nil, 0, roles.Invalid.Errorf("%.300q is a folder, a device or a pipe; name a save's file", path)
	}
	if err == nil {
		file, err = os.Open(path)
	}
	if err == nil {
		if info, err = file.Stat(); err != nil { // of what was opened: the name may have been given to another since
			return nil, 0, errors.Join(err, file.Close())
		}
		return file, info.Size(), nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, roles.NotFound.Errorf("there is no file %.300q", path)
	}
	return nil, 0, roles.Invalid.Errorf("cannot read %.300q: %w", path, errors.Unwrap(err))
}

// failure puts the file's name before an error about it.
func (f *File) failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot use %.300q: %w", f.path, err)
}

// Close lets go of the file.
func (f *File) Close() error { return f.close() }

// open returns a reader of sections, unless the file has been written over since it was checked.
func (f *File) open(within span) (*sections, error) {
	var sum [32]byte
	_, _ = f.content.ReadAt(sum[:], f.end+endSize-int64(len(sum)))
	if sum != f.sum { // as after any error
		return nil, roles.Invalid.Errorf("it has changed since it was opened")
	}
	return &sections{file: f.content, at: within.from, end: within.to}, nil
}
