package relay

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/filesync"
)

// rostersDir has a file for each room, named by its id: a CBOR array of its membership entries.
const rostersDir = "relay-rooms"

// Rosters keeps the memberships of the rooms that use a relay.
type Rosters struct {
	dir   string
	stale bool // they are those of an earlier pass
	log   *slog.Logger
}

// Rosters returns those that belong to the relay's pass.
func (k *Keys) Rosters(log *slog.Logger) Rosters {
	return Rosters{k.rostersPath(), k.fresh, log}
}

func (k *Keys) rostersPath() string { return filepath.Join(filepath.Dir(k.path), rostersDir) }

// Load goes on past a file that is damaged, since the room's next member brings its entries again.
func (r Rosters) Load(each func(entries [][]byte) error) {
	if r.stale {
		return
	}
	files, err := os.ReadDir(r.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.log.Warn("the rooms' memberships cannot be read, so their bans hold only once a member connects", "err", err)
	}
	for _, file := range files {
		if strings.HasPrefix(file.Name(), ".") { // a write that was cut short
			continue
		}
		var entries [][]byte
		path := filepath.Join(r.dir, file.Name())
		raw, err := os.ReadFile(path)
		if err == nil {
			err = cbor.Unmarshal(raw, &entries)
		}
		if err == nil {
			err = each(entries)
		}
		if err != nil {
			r.log.Warn("a room's membership is damaged, so its bans hold only once a member connects", "file", path, "err", err)
		}
	}
}

// Save replaces a room's file atomically.
func (r Rosters) Save(room roles.ID, entries [][]byte) error {
	raw, err := cbor.Marshal(entries)
	if err = errors.Join(err, filesync.MkdirAll(r.dir)); err != nil {
		return err
	}
	return filesync.WriteFile(filepath.Join(r.dir, room.String()), raw)
}

// Remove deletes a room's file.
func (r Rosters) Remove(room roles.ID) error { return os.Remove(filepath.Join(r.dir, room.String())) }
