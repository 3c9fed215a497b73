// Package relay keeps a standalone relay's keys between runs, so that its pass stays
// good, and the memberships of its rooms, so that their bans do.
//
// The files are replaced atomically, and only by the holder of the lock. That
// lock is not the data folder's, so a relay and a node can share a folder.
package relay

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes/textfile"
	"github.com/worldnode/worldnode/state/filesync"
)

const (
	format      = 1
	maxFileSize = 4096
)

// Keys is the file relay.json.
type Keys struct {
	Format int    `json:"format"`
	Seed   []byte `json:"seed"`
	Key    []byte `json:"key"`
	Port   int    `json:"port,omitzero"`

	path  string
	lock  *flock.Flock
	fresh bool // the Key is not an earlier run's
}

// Open writes nothing but the lock until Store is called.
func Open(dir string, newPass bool) (*Keys, error) {
	k := &Keys{path: filepath.Join(dir, "relay.json"), lock: flock.New(filepath.Join(dir, "relay.lock"))}
	locked, err := false, filesync.MkdirAll(dir)
	if err == nil {
		locked, err = k.lock.TryLock()
	}
	switch {
	case err != nil:
		return nil, roles.Invalid.Errorf("cannot use %s as the relay's folder: %w; choose one that you can write to", dir, err)
	case !locked:
		return nil, roles.Taken.Errorf("another relay is running on %s; stop that one, or give this one a folder of its own", dir)
	}
	if err := k.load(); err != nil {
		return nil, errors.Join(err, k.Close())
	}
	if newPass {
		rand.Read(k.Key)
		k.fresh = true
	}
	return k, nil
}

func (k *Keys) load() error {
	file, err := os.Open(k.path)
	if errors.Is(err, fs.ErrNotExist) {
		k.Format, k.Seed, k.Key = format, make([]byte, 32), make([]byte, 16)
		rand.Read(k.Seed)
		rand.Read(k.Key)
		k.fresh = true
		return nil
	}
	var text []byte
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(file, maxFileSize))
	}
	if err != nil {
		return fmt.Errorf("read the relay's keys: %w", err)
	}
	err = json.Unmarshal(textfile.Decode(text), k)
	switch {
	case k.Format > format:
		return roles.Protocol.Errorf("%s is of format %d and this build reads up to %d; upgrade worldnode", k.path, k.Format, format)
	case err != nil || k.Format < 1 || len(k.Seed) != 32 || len(k.Key) != 16 || k.Port < 0 || k.Port > 65535:
		return roles.Invalid.Errorf("%s is damaged; restore it from a backup, or delete it to get a new pass", k.path)
	}
	return nil
}

// Store keeps the remembered port if port is 0. With a new pass, it removes the rooms of the old one.
func (k *Keys) Store(port int) error {
	if port != 0 {
		k.Port = port
	}
	text, err := json.Marshal(k)
	if err == nil {
		err = filesync.WriteFile(k.path, append(text, '\n'))
	}
	if err == nil && k.fresh {
		err = filesync.RemoveAll(k.rostersPath())
	}
	if err != nil {
		return fmt.Errorf("write the relay's keys: %w", err)
	}
	return nil
}

// Close lets go of the lock.
func (k *Keys) Close() error { return k.lock.Close() }
