// Package blob keeps one room's blobs as files named by their hash.
//
// A file under its final name is whole, verified and synced, and never changes.
// Everything else is under partial/, from where a transfer resumes.
package blob

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/worldnode/worldnode/roles"
)

// MaxSize is the largest blob, in bytes.
const MaxSize = 1 << 30

const partialDir = "partial"

// maxSound bounds the blobs that are remembered as checked.
const maxSound = 4096

// stamp changes when a file does.
type stamp struct{ size, modified int64 }

func stampOf(info fs.FileInfo) stamp { return stamp{info.Size(), info.ModTime().UnixNano()} }

// Store is safe for concurrent use. Its folder is made with the first blob.
type Store struct {
	dir string
	// mu also keeps a blob that is being put again from being collected.
	mu      sync.Mutex
	writing map[string]bool // the partial files that are open
	sound   map[ID]stamp    // the files whose bytes have been checked in this run
}

// NewStore returns the store in dir.
func NewStore(dir string) *Store {
	return &Store{dir: dir, writing: map[string]bool{}, sound: map[ID]stamp{}}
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

// Open returns a blob's file, or roles.NotFound.
func (s *Store) Open(id ID) (*os.File, int64, error) {
	f, err := os.Open(s.path(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, roles.NotFound.Errorf("this node does not hold the blob %s", id)
	}
	if err != nil {
		return nil, 0, err
	}
	info, err := f.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	return f, info.Size(), nil
}

// OpenChecked is Open for a reader that will not verify the bytes itself. It does
// so once in a run. A damaged blob is removed, and is then roles.NotFound like any other not held.
func (s *Store) OpenChecked(id ID) (*os.File, int64, error) {
	f, size, err := s.Open(id)
	if err != nil {
		return nil, 0, err
	}
	info, err := f.Stat()
	s.mu.Lock()
	known := err == nil && s.sound[id] == stampOf(info)
	s.mu.Unlock()
	if known {
		return f, size, nil
	}
	hash := sha256.New()
	if err == nil {
		_, err = io.Copy(hash, io.NewSectionReader(f, 0, size))
	}
	switch {
	case err != nil:
		return nil, 0, errors.Join(err, f.Close())
	case ID(hash.Sum(nil)) != id:
		return nil, 0, errors.Join(f.Close(), s.damaged(id))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.vouch(id, info)
	return f, size, nil
}

// vouch needs s.mu.
func (s *Store) vouch(id ID, info fs.FileInfo) {
	if len(s.sound) >= maxSound {
		clear(s.sound)
	}
	s.sound[id] = stampOf(info)
}

func (s *Store) damaged(id ID) error {
	return errors.Join(roles.NotFound.Errorf("this node's copy of the blob %s was damaged", id), os.Remove(s.path(id)))
}

// Read returns a blob of at most limit bytes, and checks it every time, as OpenChecked does once.
func (s *Store) Read(id ID, limit int64) ([]byte, error) {
	f, size, err := s.Open(id)
	if err != nil {
		return nil, err
	}
	if size > limit {
		return nil, errors.Join(roles.TooLarge.Errorf("the blob %s has %d bytes, and the limit here is %d", id, size, limit), f.Close())
	}
	data := make([]byte, size)
	_, err = io.ReadFull(f, data)
	if err = errors.Join(err, f.Close()); err == nil && Hash(data) != id {
		return nil, s.damaged(id)
	}
	return data, err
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
		s.vouch(id, info)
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
		}
		return nil
	})
	if err != nil {
		err = fmt.Errorf("collect blobs: %w", err)
	}
	return c, err
}

// Used reports whether the store has ever been given a blob.
func (s *Store) Used() bool {
	_, err := os.Stat(s.dir)
	return err == nil
}

// Erase removes every blob.
func (s *Store) Erase() error { return os.RemoveAll(s.dir) }
