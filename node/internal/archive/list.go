package archive

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/node/internal/save"
)

// Info describes a save.
type Info struct {
	Name, Path string
	Size       int64
	Header     save.Header
	Totals     save.Totals
	Problem    error // why the file cannot be loaded, as far as its two ends tell
}

// Describe reads the two ends of a file. One that gives no date has that of its last change.
func Describe(path string) Info {
	info := Info{Name: strings.TrimSuffix(filepath.Base(path), save.Extension), Path: path}
	info.Header, info.Totals, info.Problem = save.Peek(path)
	if file, err := os.Stat(path); err == nil {
		info.Size = file.Size()
		if info.Header.Time.IsZero() {
			info.Header.Time = file.ModTime()
		}
	}
	return info
}

// List returns the saves, newest first, once those under way are written.
func (a *Archive) List(ctx context.Context) ([]Info, error) {
	if err := a.Await(ctx); err != nil {
		return nil, err
	}
	names, err := a.names()
	saves := make([]Info, len(names))
	for i, name := range names {
		saves[i] = Describe(a.path(name))
	}
	slices.SortFunc(saves, func(x, y Info) int {
		return cmp.Or(y.Header.Time.Compare(x.Header.Time), strings.Compare(y.Name, x.Name))
	})
	return saves, err
}

// Find finds a save by its name in any letter case, once those under way are written.
func (a *Archive) Find(ctx context.Context, name string) (info Info, found bool, err error) {
	if err := a.Await(ctx); err != nil {
		return info, false, err
	}
	stored, err := a.storedName(name) // a file that was copied in may have any name
	if err == nil && stored != "" {
		return Describe(a.path(stored)), true, nil
	}
	if err == nil {
		_, err = save.CleanName(name)
	}
	return info, false, err
}

func (a *Archive) path(name string) string { return filepath.Join(a.Dir, name+save.Extension) }

// names returns the names as the folder spells them.
func (a *Archive) names() (names []string, err error) {
	files, err := os.ReadDir(a.Dir)
	for _, f := range files {
		if name, ok := strings.CutSuffix(f.Name(), save.Extension); ok && !f.IsDir() && !strings.HasPrefix(f.Name(), ".") {
			names = append(names, name)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return names, err
}

// storedName returns how the folder spells a save's name, or "" if it has none such.
func (a *Archive) storedName(name string) (string, error) {
	names, err := a.names()
	if slices.Contains(names, name) {
		return name, err
	}
	for _, other := range names {
		if save.SameName(name, other) {
			return other, err
		}
	}
	return "", err
}
