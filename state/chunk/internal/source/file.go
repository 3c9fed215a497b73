package source

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/worldnode/worldnode/roles"
)

const (
	maxFileBytes = 1 << 30
	maxPathBytes = 4096
	readStep     = 4 << 20
)

// A scheme has two letters or more, so that a Windows drive is not one.
var remote = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]+:|//)`)

// Tiled names a file in full if it is on another drive than the map.
var onDrive = regexp.MustCompile(`^[A-Za-z]:/`)

// Companion returns the path of the file that the file at from calls name.
func Companion(from, name string) (string, error) {
	slashed := strings.ReplaceAll(name, `\`, "/")
	switch {
	case len(name) > maxPathBytes:
		return "", roles.Invalid.Errorf("%.100q is too long to be a file's name", name)
	case remote.MatchString(slashed):
		return "", roles.Invalid.Errorf("%.200q is a URL or a network path, and an import fetches nothing; put the file beside the map and name it by a relative path", name)
	case filepath.IsAbs(slashed):
		return filepath.Clean(slashed), nil
	case onDrive.MatchString(slashed):
		return "", roles.Invalid.Errorf("%.200q is on a drive of the machine where the map was made; put the file beside the map and name it by a relative path", name)
	}
	return filepath.Join(filepath.Dir(from), slashed), nil
}

// readFile looks before it opens, because opening a FIFO blocks and opening a
// device may do anything.
func (j *Job) readFile(path string) ([]byte, error) {
	path = inAnyCase(path)
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, fileError(path, err)
	case info.IsDir():
		return nil, roles.Invalid.Errorf("%.300q is a folder; name a file", path)
	case !info.Mode().IsRegular():
		return nil, roles.Invalid.Errorf("%.300q is a device, a pipe or a socket; only ordinary files are read", path)
	case info.Size() > maxFileBytes:
		return nil, roles.TooLarge.Errorf("%.300q has %d bytes; the limit is %d GiB", path, info.Size(), maxFileBytes>>30)
	}
	if err := j.Spend(int(info.Size())); err != nil {
		return nil, err
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, fileError(path, err)
	}
	defer f.Close()
	data := make([]byte, info.Size())
	for at := 0; at < len(data); at += readStep {
		if err := j.Err(); err != nil {
			return nil, err
		}
		if _, err := io.ReadFull(f, data[at:min(at+readStep, len(data))]); err != nil {
			return nil, fileError(path, err)
		}
	}
	return data, nil
}

func listFiles(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // a folder above the map's may well be closed to its user
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names
}

// Within reports whether the file at path lies below dir, once links are followed.
func Within(path, dir string) bool {
	real := func(path string) string {
		path, _ = filepath.Abs(inAnyCase(path))
		path, _ = filepath.EvalSymlinks(path) // empty if either fails
		return path
	}
	path, dir = real(path), real(dir)
	rest, err := filepath.Rel(dir, path)
	return path != "" && dir != "" && err == nil && filepath.IsLocal(rest)
}

func fileError(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return roles.NotFound.Errorf("there is no file %.300q", path)
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err // without the unquoted path
	}
	return roles.Invalid.Errorf("cannot read %.300q: %w", path, err)
}

// inAnyCase finds a file that is missing as spelled, as the systems on which
// most maps are made would: in any letter case, and with accents composed or not.
func inAnyCase(path string) string {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) || filepath.Dir(path) == path {
		return path
	}
	dir := inAnyCase(filepath.Dir(path))
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return path
	}
	entries, _ := os.ReadDir(dir) // the caller reports the file as missing
	for _, entry := range entries {
		if strings.EqualFold(norm.NFC.String(entry.Name()), norm.NFC.String(filepath.Base(path))) {
			return filepath.Join(dir, entry.Name())
		}
	}
	return path
}
