package node

import (
	"context"
	"time"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/internal/archive"
	"github.com/worldnode/worldnode/node/internal/driver"
	"github.com/worldnode/worldnode/node/internal/save"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
)

// Progress is told how far a save or a load has come, often, and never by two
// goroutines at once. The stages "reading", "checking" and "blobs" count bytes,
// "fetching" counts blobs, and "comparing" and "keys" count keys. total is 0 if it is not known.
type Progress func(stage string, done, total int64)

// SaveOptions says how to save.
type SaveOptions struct {
	// Partial leaves out the linked blobs that no member in reach has, and the writes
	// that this node has no space for. Without it they are ErrNotReady.
	Partial  bool
	Progress Progress
}

// Save writes the route table, every map's durable values and the blobs that
// they link to into one file, while play goes on. A save of that name is
// replaced, atomically. Any member may save.
func (r *Room) Save(ctx context.Context, name string, opts SaveOptions) (SaveInfo, error) {
	return r.StartSave(ctx, name, opts).Wait(context.Background())
}

// StartSave is Save without the wait. The save holds the writes that had reached
// the disk when it returned. A room's saves are written in the order started,
// and ending ctx abandons this one.
func (r *Room) StartSave(ctx context.Context, name string, opts SaveOptions) *Later[SaveInfo] {
	result := newLater[SaveInfo]()
	r.startSave(ctx, name, archive.Options{Partial: opts.Partial, Progress: save.Progress(opts.Progress)}, func(info archive.Info, err error) {
		result.settle(saveInfoOf(info), err)
	})
	return result
}

// startSave has report called once.
func (r *Room) startSave(ctx context.Context, name string, opts archive.Options, report func(archive.Info, error)) {
	name, err := save.CleanName(name)
	if err != nil {
		report(archive.Info{}, err)
		return
	}
	release := r.blobs.collector.hold()
	done := func(info archive.Info, err error) {
		release()
		report(info, err)
	}
	r.driver.Do(func(e *engine.Engine) {
		if lack := e.Presence.Gaps.NoSpace(e.Presence.Members()); lack != nil && !opts.Partial {
			err = ErrNotReady.Errorf("a save would not be whole, so only a partial one can be made: %w", lack)
			return
		}
		var snap *state.Snapshot
		if snap, err = wholeSnapshot(e, "a save would lack part of it; try again when it has"); err != nil {
			return
		}
		var saving *archive.Saving
		if saving, err = r.archive.Begin(name, snap, opts); err == nil {
			r.driver.SpawnLocked(func() { saving.Finish(ctx, done) })
		}
	})
	if err != nil {
		done(archive.Info{}, err)
	}
}

// AutosaveOptions says how a schedule saves.
type AutosaveOptions struct {
	Keep int // how many of its saves stay: at least 1
}

// Autosave is one turn of a schedule. Unless the room is as it was at the last
// turn, it saves under a name like auto-20260131-180000, in UTC. Then it deletes
// all but the newest Keep of the saves that it has made and that nobody has
// renamed or replaced. A blob that cannot be had makes the save partial.
func (r *Room) Autosave(ctx context.Context, opts AutosaveOptions) (info SaveInfo, made bool, err error) {
	latest, made, err := r.archive.Autosave(ctx, opts.Keep, func(name string, how archive.Options) (archive.Info, error) {
		result := newLater[archive.Info]()
		r.startSave(ctx, name, how, func(info archive.Info, err error) { result.settle(info, err) })
		return result.Wait(context.Background())
	})
	return saveInfoOf(latest), made, err
}

// archivedRoom is a room as its archive sees it.
type archivedRoom struct {
	*driver.Driver
	blobs *roomBlobs
}

func (r archivedRoom) Now() time.Time { return time.UnixMicro(r.Unlocked().Clock.Now()) }

func (r archivedRoom) HoldBlobs() (release func()) { return r.blobs.collector.hold() }

func (r archivedRoom) Fetch(ctx context.Context, id blob.ID) error {
	ctx, stop := within(ctx, r.Ctx, errLeft)
	defer stop()
	err := r.blobs.Fetch(ctx, id)
	if ReasonOf(err) != "" {
		return err
	}
	return causeOr(ctx, err)
}

func (n *Node) archiveConfig(room roles.ID, blobs *blob.Store) archive.Config {
	return archive.Config{Dir: n.folder.SaveDir(room), Self: n.self.Member(), Keyring: n.keyring, Blobs: blobs, Now: n.now, Pause: n.store.Pause, Log: n.log.With("room", room.String())}
}
