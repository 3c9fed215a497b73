package node

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/save"
)

// SaveInfo describes a save.
type SaveInfo struct {
	Name, Path string
	Size       int64
	Time       time.Time
	Saver      string
	// Keys counts the values of every map. MissingBlobs is 0 unless the save is partial.
	Keys, Blobs, MissingBlobs int
	// Scheduled is set if Autosave made it.
	Scheduled bool
	// Problem is why the file cannot be loaded, as far as its two ends tell.
	Problem error

	digest [16]byte
}

// roomSaves is the saving and loading that is under way in one room.
type roomSaves struct {
	// rewriting is a lock, held while a save or starter content is copied into the room.
	rewriting chan struct{}

	// Under the room's lock.
	latest  <-chan struct{} // closed once every save begun so far has ended
	pending int
	loading bool

	mu     sync.Mutex // taken before the room's collecting
	guards int
}

// saves takes n.mu, so the caller does not hold r.mu.
func (r *Room) saves() *roomSaves {
	n := r.node
	n.mu.Lock()
	defer n.mu.Unlock()
	s := n.saves[r]
	if s == nil {
		s = &roomSaves{rewriting: make(chan struct{}, 1), latest: finished}
		if n.rooms[r.id] == r {
			n.saves[r] = s
		}
	}
	return s
}

// guardBlobs keeps any collection of blobs waiting until release is called.
func (r *Room) guardBlobs() (release func()) {
	s := r.saves()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.guards++; s.guards == 1 {
		r.collecting.Lock()
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.guards--; s.guards == 0 {
			r.collecting.Unlock()
		}
	}
}

func (s *roomSaves) lockRewriting(ctx context.Context) (unlock func(), err error) {
	select {
	case s.rewriting <- struct{}{}:
		return func() { <-s.rewriting }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// awaitSaves waits for the saves that have been started.
func (r *Room) awaitSaves(ctx context.Context) error {
	s := r.saves()
	r.mu.Lock()
	latest := s.latest
	r.mu.Unlock()
	select {
	case <-latest:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// prepareSaves makes a room's folder. A room can be played without it, as it must be on a full disk.
func (n *Node) prepareSaves(room roles.ID) {
	if err := os.MkdirAll(n.folder.SaveDir(room), 0o700); err != nil {
		n.log.Warn("a room's folder for saves was not made", "err", err)
		return
	}
	n.sweepSaves(n.folder.SaveDir(room))
}

func (n *Node) sweepSaves(dir string) {
	if err := save.Sweep(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		n.log.Warn("an unfinished save still takes up space", "err", err)
	}
}

// SaveDir returns the folder that holds the room's saves, each as NAME.wnsave.
func (r *Room) SaveDir() string { return r.node.folder.SaveDir(r.id) }

func (r *Room) savePath(name string) string { return filepath.Join(r.SaveDir(), name+save.Extension) }

// saveNames returns the names as the folder spells them.
func (r *Room) saveNames() (names []string, err error) {
	files, err := os.ReadDir(r.SaveDir())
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
func (r *Room) storedName(name string) (string, error) {
	names, err := r.saveNames()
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

func (r *Room) describeSave(name string) SaveInfo {
	h, totals, err := save.Peek(r.savePath(name))
	info := r.saveInfo(name, h, totals)
	if file, statErr := os.Stat(info.Path); statErr == nil {
		if info.Size = file.Size(); h.Time.IsZero() {
			info.Time = file.ModTime()
		}
	}
	info.Problem = err
	return info
}

func (r *Room) saveInfo(name string, h save.Header, t save.Totals) SaveInfo {
	return SaveInfo{
		Name: name, Path: r.savePath(name), Time: h.Time, Saver: r.idOf(h.Saver), Scheduled: h.Scheduled, digest: h.Digest,
		Keys: int(t.Values), Blobs: int(t.Blobs), MissingBlobs: int(t.Missing),
	}
}

// Saves lists the room's saves, newest first, once those under way are written.
func (r *Room) Saves(ctx context.Context) ([]SaveInfo, error) {
	if err := r.awaitSaves(ctx); err != nil {
		return nil, err
	}
	names, err := r.saveNames()
	saves := make([]SaveInfo, len(names))
	for i, name := range names {
		saves[i] = r.describeSave(name)
	}
	slices.SortFunc(saves, func(a, b SaveInfo) int { return cmp.Or(b.Time.Compare(a.Time), strings.Compare(b.Name, a.Name)) })
	return saves, err
}

// FindSave finds a save by its name in any letter case, once those under way are written.
func (r *Room) FindSave(ctx context.Context, name string) (SaveInfo, error) {
	if err := r.awaitSaves(ctx); err != nil {
		return SaveInfo{}, err
	}
	stored, err := r.storedName(name) // a file that was copied in may have any name
	if err == nil && stored == "" {
		if _, err = save.CleanName(name); err == nil {
			err = ErrNotFound.Errorf("the room %q has no save called %q; list its saves to see what there is", r.Name(), name)
		}
	}
	if err != nil {
		return SaveInfo{}, err
	}
	return r.describeSave(stored), nil
}

// DeleteSave removes the save that FindSave finds.
func (r *Room) DeleteSave(ctx context.Context, name string) error {
	info, err := r.FindSave(ctx, name)
	if err != nil {
		return err
	}
	return os.Remove(info.Path)
}
