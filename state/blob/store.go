// Package blob keeps one room's blobs as files named by their hash.
//
// A file under its final name is whole, verified and synced, and never changes.
// One that has changed all the same is never given out, but moved aside.
// Everything else is under partial/, from where a transfer resumes.
package blob

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/filesync"
)

// MaxSize is the largest blob, in bytes.
const MaxSize = 1 << 30

const partialDir = "partial"

// Store is safe for concurrent use. Its folder is made with the first blob.
type Store struct {
	// Allow, if set, can refuse more bytes of a blob that had some. Damaged, if set, hears of each file
	// that is moved aside. Admit, if set, can refuse to take a blob from a member, and otherwise is told when
	// the transfer has ended. All are set before the store is shared.
	Allow   func(had, more int64) error
	Admit   func(id ID, size int64, from roles.Member) (done func(), err error)
	Damaged func(id ID, movedTo string)

	dir      string
	counting sync.Once // done before anything changes used
	used     atomic.Int64
	// mu also keeps a blob that is being put again from being collected.
	mu      sync.Mutex
	writing map[string]bool // the partial files that are open
	sound   map[ID]checked  // the files whose bytes have been checked in this run
}

// NewStore returns the store in dir.
func NewStore(dir string) *Store {
	return &Store{dir: dir, writing: map[string]bool{}, sound: map[ID]checked{}}
}

func (s *Store) path(id ID) string {
	name := hex.EncodeToString(id[:])
	return filepath.Join(s.dir, name[:2], name)
}

// Size returns a blob's size, and whether it is held.
func (s *Store) Size(id ID) (int64, bool) {
	info, err := os.Stat(s.path(id))
	if err != nil {
		return 0, false
	}
	return info.Size(), true
}

// open does not check the bytes.
func (s *Store) open(id ID) (*os.File, fs.FileInfo, error) {
	f, err := os.Open(s.path(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, roles.NotFound.Errorf("this node does not hold the blob %s", id)
	}
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err != nil {
		return nil, nil, errors.Join(err, f.Close())
	}
	return f, info, nil
}

// Read returns a blob of at most limit bytes. It is Open, but checks the bytes every time.
func (s *Store) Read(id ID, limit int64) ([]byte, error) {
	f, info, err := s.open(id)
	if err != nil {
		return nil, err
	}
	if info.Size() > limit {
		return nil, errors.Join(roles.TooLarge.Errorf("the blob %s has %d bytes, and the limit here is %d", id, info.Size(), limit), f.Close())
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(f, data)
	if errors.Join(err, f.Close()) != nil || Hash(data) != id {
		return nil, s.setAside(id, info)
	}
	return data, nil
}

// Put stores all that r holds.
func (s *Store) Put(r io.Reader) (ID, int64, error) {
	p, err := s.begin(func(dir string) (*os.File, error) { return os.CreateTemp(dir, "put-*") })
	if err != nil {
		return ID{}, 0, err
	}
	if _, err = io.Copy(p, r); err != nil {
		return ID{}, 0, errors.Join(err, p.Discard())
	}
	id := ID(p.hash.Sum(nil))
	return id, p.size, p.Finish(id)
}

// renew starts a sound blob's grace anew, and reports whether it is held.
func (s *Store) renew(id ID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := os.Chtimes(s.path(id), time.Time{}, time.Now())
	if info, statErr := os.Stat(s.path(id)); err == nil && statErr == nil {
		s.markSoundLocked(id, info)
	}
	return err == nil
}

// Collected is what Collect has removed.
type Collected struct {
	Blobs int
	Size  int64
}

// Collect removes the blobs, whole or partial, that were last written before a
// time and that keep does not want.
func (s *Store) Collect(before time.Time, keep func(ID) bool) (c Collected, err error) {
	s.Used()
	err = filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil || entry.IsDir() {
			return err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		id, _ := hex.DecodeString(entry.Name())
		named := len(id) == len(ID{})
		if s.writing[path] || named && keep(ID(id)) || !named && filepath.Base(filepath.Dir(path)) != partialDir {
			return nil
		}
		// A file that cannot be removed, such as one that is open on Windows, is left for next time.
		if info, err := os.Stat(path); err == nil && info.ModTime().Before(before) && os.Remove(path) == nil {
			c.Blobs, c.Size = c.Blobs+1, c.Size+info.Size()
			s.used.Add(-info.Size())
		}
		return nil
	})
	if err != nil {
		err = fmt.Errorf("collect blobs: %w", err)
	}
	return c, err
}

// Remove removes a blob, whole or partial, and reports whether it is gone.
func (s *Store) Remove(id ID) bool {
	s.Used()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, path := range [...]string{s.path(id), s.partialPath(id)} {
		info, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil || s.writing[path] || os.Remove(path) != nil {
			return false
		}
		s.used.Add(-info.Size())
	}
	delete(s.sound, id)
	return true
}

// Erase removes every blob.
func (s *Store) Erase() error { return filesync.RemoveAll(s.dir) }
