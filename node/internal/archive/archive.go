// Package archive copies a room's content to and from the files of package save:
// it keeps a room's folder of saves, puts a room back, fills a new one, and
// plants a game's starter content in Home.
//
// These always hold:
//   - A save is one snapshot, never taken halfway through a load, and a room's
//     saves are written in the order begun.
//   - Only one load or planting changes a room at a time.
//   - A blob is stored before any value that links to it, and none is collected meanwhile.
//   - Every change is an ordinary write of this node's, which passes the gate.
package archive

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"sync"
	"time"

	"github.com/worldnode/worldnode/node/internal/save"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/filesync"
	"github.com/worldnode/worldnode/state/secret"
)

// Room is what an Archive needs of a running room.
type Room interface {
	// Snapshot returns the durable state, which the caller releases.
	Snapshot() *state.Snapshot
	// UpdateInBulk gives way to games' writes, and returns once what apply has done is on disk.
	UpdateInBulk(ctx context.Context, apply func(*state.Update) error) error
	// Change signs a change to the membership, and returns once it has taken effect.
	Change(ctx context.Context, c roles.Change) (*roles.Entry, error)
	// Now returns the room's time, by which lifetimes end.
	Now() time.Time
	// Fetch gets a blob from another member.
	Fetch(ctx context.Context, id blob.ID) error
	// HoldBlobs keeps any collection of blobs waiting until release is called.
	HoldBlobs() (release func())
}

// Config is where an Archive works, and as whom.
type Config struct {
	Dir     string // the room's folder of saves
	Self    roles.Member
	Keyring *secret.Keyring // Self's
	Blobs   *blob.Store
	Now     func() time.Time
	Log     *slog.Logger
	// Pause waits for a store that has fallen behind, so that filling a new room takes the same memory however large it is.
	Pause func(context.Context)
}

// Archive is one room's saves, and the saving and loading that is under way. It is safe for concurrent use.
type Archive struct {
	Config
	room Room
	// rewriting is a lock, held while a save or starter content is copied into the room.
	rewriting chan struct{}

	// mu is taken after the room's lock, and nothing blocks under it.
	mu      sync.Mutex
	latest  chan struct{} // closed once every save begun so far has ended
	pending int
	loading bool
}

// New makes the room's folder, and clears it of what a crash has left. A room
// can be played without the folder, as it must be on a full disk.
func New(room Room, cfg Config) *Archive {
	if err := filesync.MkdirAll(cfg.Dir); err != nil {
		cfg.Log.Warn("a room's folder for saves was not made", "err", err)
	} else {
		Sweep(cfg.Dir, cfg.Log)
	}
	a := &Archive{Config: cfg, room: room, rewriting: make(chan struct{}, 1), latest: make(chan struct{})}
	close(a.latest)
	return a
}

// Sweep removes the unfinished saves in a folder.
func Sweep(dir string, log *slog.Logger) {
	if err := save.Sweep(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Warn("an unfinished save still takes up space", "err", err)
	}
}

// Await waits for the saves that have been begun.
func (a *Archive) Await(ctx context.Context) error {
	a.mu.Lock()
	latest := a.latest
	a.mu.Unlock()
	select {
	case <-latest:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (a *Archive) lockRewriting(ctx context.Context) (unlock func(), err error) {
	select {
	case a.rewriting <- struct{}{}:
		return func() { <-a.rewriting }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
