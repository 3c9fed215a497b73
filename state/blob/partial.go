package blob

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/disk"
	"github.com/worldnode/worldnode/state/filesync"
)

// stride is how much is written between syncs and checks of the free space.
// One sync at the end would hold up the log's own for seconds.
const stride = 16 << 20

// ErrMismatch means that the bytes are not those that the ID names.
var ErrMismatch = errors.New("the bytes do not match the blob's CID")

// Partial is a blob that is being written. Exactly one of Finish, Close and Discard ends it.
type Partial struct {
	store   *Store
	file    *os.File
	hash    hash.Hash
	size    int64
	checked int64 // the size up to which there is known to be space
}

func (s *Store) begin(open func(dir string) (*os.File, error)) (*Partial, error) {
	dir := filepath.Join(s.dir, partialDir)
	p := &Partial{store: s, hash: sha256.New()}
	s.Used()
	err := filesync.MkdirAll(dir)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		p.file, err = open(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("store a blob: %w", disk.Explain(err))
	}
	s.writing[p.file.Name()] = true
	return p, nil
}

func (p *Partial) end() {
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	delete(p.store.writing, p.file.Name())
}

func (s *Store) partialPath(id ID) string {
	return filepath.Join(s.dir, partialDir, hex.EncodeToString(id[:]))
}

// Received returns how many bytes of a blob an unfinished transfer has left.
func (s *Store) Received(id ID) int64 {
	info, err := os.Stat(s.partialPath(id))
	if err != nil {
		return 0
	}
	return info.Size()
}

// Resume goes on from where an earlier transfer of a blob stopped. One at a time may have it.
func (s *Store) Resume(id ID) (*Partial, error) {
	p, err := s.begin(func(string) (*os.File, error) { return os.OpenFile(s.partialPath(id), os.O_RDWR|os.O_CREATE, 0o600) })
	if err != nil {
		return nil, err
	}
	if p.size, err = io.Copy(p.hash, p.file); err != nil {
		return nil, errors.Join(err, p.Discard())
	}
	return p, nil
}

// Size returns how many bytes it has so far.
func (p *Partial) Size() int64 { return p.size }

// Write adds to the end.
func (p *Partial) Write(b []byte) (int, error) {
	end := p.size + int64(len(b))
	if end > MaxSize {
		return 0, roles.TooLarge.Errorf("the blob has more than %d MiB, which is the limit; split it", MaxSize>>20)
	}
	if err := p.store.allow(p.size, int64(len(b))); err != nil {
		return 0, err
	}
	if end > p.checked {
		if err := p.store.checkDisk(int64(len(b))); err != nil {
			return 0, err
		}
		if p.checked > 0 {
			if err := p.file.Sync(); err != nil {
				return 0, disk.Explain(err)
			}
		}
		p.checked = end + stride
	}
	n, err := p.file.Write(b)
	p.hash.Write(b[:n])
	p.size += int64(n)
	p.store.used.Add(int64(n))
	return n, disk.Explain(err)
}

// Finish makes it the blob id, or discards it with ErrMismatch.
func (p *Partial) Finish(id ID) error {
	if ID(p.hash.Sum(nil)) != id {
		return errors.Join(ErrMismatch, p.Discard())
	}
	if held, _, err := p.store.Open(id); err == nil && held.Close() == nil && p.store.renew(id) {
		return p.Discard()
	}
	path := p.store.path(id)
	// A link to the blob may be on disk next, so the name of its folder is saved too.
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), filesync.SyncDir(p.store.dir)); err != nil {
		return errors.Join(fmt.Errorf("store a blob: %w", disk.Explain(err)), p.Discard())
	}
	defer p.end()
	if err := filesync.Commit(p.file, path); err != nil {
		p.store.used.Add(-p.size)
		return fmt.Errorf("store a blob: %w", disk.Explain(err))
	}
	p.store.renew(id) // a transfer may have had all its bytes long ago
	return nil
}

// Close keeps what it has, for Resume.
func (p *Partial) Close() error {
	defer p.end()
	return p.file.Close()
}

// Discard throws it away.
func (p *Partial) Discard() error {
	defer p.end()
	p.store.used.Add(-p.size)
	return filesync.Discard(p.file)
}
