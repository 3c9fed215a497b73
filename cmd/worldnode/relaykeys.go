package main

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/sidecar"
)

const (
	relayFormat      = 1
	maxRelayFileSize = 4096
)

// relayKeys is what a relay keeps between runs, so that its pass stays good.
// It has a lock of its own, so a relay and a node can share a folder.
type relayKeys struct {
	Format int    `json:"format"`
	Seed   []byte `json:"seed"`
	Key    []byte `json:"key"`
	Port   int    `json:"port,omitzero"`

	path string
	lock *flock.Flock
}

// openRelayKeys writes nothing but the lock until store is called.
func (c *cli) openRelayKeys(newPass bool) (*relayKeys, error) {
	if c.data == "" {
		return nil, errNoDataDir
	}
	k := &relayKeys{path: filepath.Join(c.data, "relay.json"), lock: flock.New(filepath.Join(c.data, "relay.lock"))}
	locked, err := false, os.MkdirAll(c.data, 0o700)
	if err == nil {
		locked, err = k.lock.TryLock()
	}
	switch {
	case err != nil:
		return nil, node.ErrInvalid.Errorf("cannot use %s as the relay's folder: %w; choose one that you can write to", c.data, err)
	case !locked:
		return nil, node.ErrTaken.Errorf("another relay is running on %s; stop that one, or give this one a folder of its own", c.data)
	}
	if err := k.load(); err != nil {
		k.close()
		return nil, err
	}
	if newPass {
		rand.Read(k.Key)
	}
	return k, nil
}

func (k *relayKeys) load() error {
	file, err := os.Open(k.path)
	if errors.Is(err, fs.ErrNotExist) {
		k.Format, k.Seed, k.Key = relayFormat, make([]byte, 32), make([]byte, 16)
		rand.Read(k.Seed)
		rand.Read(k.Key)
		return nil
	}
	var text []byte
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(file, maxRelayFileSize))
	}
	if err != nil {
		return fmt.Errorf("read the relay's keys: %w", err)
	}
	err = json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), k)
	switch {
	case k.Format > relayFormat:
		return node.ErrProtocol.Errorf("%s is of format %d and this build reads up to %d; upgrade worldnode", k.path, k.Format, relayFormat)
	case err != nil || k.Format < 1 || len(k.Seed) != 32 || len(k.Key) != 16 || k.Port < 0 || k.Port > 65535:
		return node.ErrInvalid.Errorf("%s is damaged; restore it from a backup, or delete it to get a new pass", k.path)
	}
	return nil
}

// store keeps the remembered port if port is 0.
func (k *relayKeys) store(port int) error {
	if port != 0 {
		k.Port = port
	}
	return sidecar.WriteStatusFile(k.path, k)
}

func (k *relayKeys) close() { _ = k.lock.Close() } // the process is about to end
