package blob

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/worldnode/worldnode/roles"
)

const (
	// damagedSuffix ends the name of a file that has been moved aside. Nothing removes it.
	damagedSuffix = ".damaged"
	// maxSound bounds the blobs that are remembered as checked, and soundFor how long.
	maxSound = 4096
	soundFor = time.Hour
)

// stamp changes when a file does.
type stamp struct{ size, modified int64 }

func stampOf(info fs.FileInfo) stamp { return stamp{info.Size(), info.ModTime().UnixNano()} }

type checked struct {
	stamp
	at time.Time
}

// Open returns a blob's file, or roles.NotFound. It checks the bytes unless it has
// lately. A damaged blob is moved aside, and is then like any other not held.
func (s *Store) Open(id ID) (*os.File, int64, error) {
	f, info, err := s.open(id)
	if err != nil {
		return nil, 0, err
	}
	s.mu.Lock()
	last := s.sound[id]
	s.mu.Unlock()
	if last.stamp == stampOf(info) && time.Since(last.at) < soundFor {
		return f, info.Size(), nil
	}
	if !matches(f, info.Size(), id) {
		return nil, 0, errors.Join(f.Close(), s.setAside(id, info))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.markSoundLocked(id, info)
	return f, info.Size(), nil
}

// matches counts a file that cannot be read to its end as damaged.
func matches(f *os.File, size int64, id ID) bool {
	hash := sha256.New()
	_, err := io.Copy(hash, io.NewSectionReader(f, 0, size))
	return err == nil && ID(hash.Sum(nil)) == id
}

// markSoundLocked remembers that a file has just been checked.
func (s *Store) markSoundLocked(id ID, info fs.FileInfo) {
	if len(s.sound) >= maxSound {
		clear(s.sound)
	}
	s.sound[id] = checked{stampOf(info), time.Now()}
}

// setAside moves a damaged file away, unless a sound one has taken its place. It returns roles.NotFound.
func (s *Store) setAside(id ID, bad fs.FileInfo) error {
	refusal, path := roles.NotFound.Errorf("this node's copy of the blob %s was damaged", id), s.path(id)
	s.Used()
	s.mu.Lock()
	now, err := os.Stat(path)
	if err != nil || !os.SameFile(now, bad) {
		s.mu.Unlock()
		return refusal
	}
	aside := fmt.Sprintf("%s.%d%s", path, time.Now().UnixMilli(), damagedSuffix)
	err = os.Rename(path, aside)
	delete(s.sound, id)
	s.mu.Unlock()
	if err != nil {
		return errors.Join(refusal, err)
	}
	s.used.Add(-bad.Size())
	if s.Damaged != nil {
		s.Damaged(id, aside)
	}
	return refusal
}

// Verify reads every blob. It returns how many are sound, and which are not: those left in place, and those moved aside as asked.
func (s *Store) Verify(ctx context.Context, setAside bool) (sound int, damaged, moved []ID, err error) {
	err = filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		name, _ := hex.DecodeString(entry.Name())
		if len(name) != len(ID{}) || path != s.path(ID(name)) {
			return nil
		}
		f, info, err := s.open(ID(name))
		if errors.Is(err, roles.NotFound) { // it has just been collected
			return nil
		}
		if err != nil {
			return err
		}
		ok := matches(f, info.Size(), ID(name))
		err = f.Close()
		if ok {
			sound++
			return errors.Join(err, ctx.Err())
		}
		if setAside {
			_ = s.setAside(ID(name), info) // one that stays is seen below
		}
		if now, err := os.Stat(path); err == nil && os.SameFile(now, info) {
			damaged = append(damaged, ID(name))
		} else {
			moved = append(moved, ID(name))
		}
		return ctx.Err()
	})
	return sound, damaged, moved, err
}
