package node

import (
	"context"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/internal/archive"
	"github.com/worldnode/worldnode/node/internal/driver"
	"github.com/worldnode/worldnode/node/internal/save"
	"github.com/worldnode/worldnode/state"
)

// LoadOptions says how to load a save.
type LoadOptions struct {
	// Name is the name of the room that LoadAsNew makes. "" means the saved
	// room's, with a number after it if this node has a room of that name.
	Name     string
	Progress Progress
}

// LoadReport is what loading a save did.
type LoadReport struct {
	Written, Erased, Unchanged int
	// Hidden counts the save's values that its own table has no place for. They are not loaded.
	Hidden int
	// MissingBlobs counts the linked blobs that a partial save lacks.
	MissingBlobs int
	// Routes is set if the room's table was changed.
	Routes bool
}

// Load puts the room back, for everyone, as a save or an export has it: the
// table, and the durable values of every map. It needs an admin, syncs first as
// SetRole does, and writes only what differs, as this node's ordinary commits.
// The membership and the room's name stay.
//
// A bad file, or a key that this node may not write, changes nothing. Once the
// changes have begun, ending ctx no longer stops them. If the node stops
// halfway, loading again finishes the job.
func (r *Room) Load(ctx context.Context, path string, opts LoadOptions) (LoadReport, error) {
	ctx, stop := within(ctx, r.driver.Ctx, errLeft)
	defer stop()
	ctx, done, err := r.node.work(ctx)
	if err != nil {
		return LoadReport{}, err
	}
	defer done()
	if err := r.moderator.syncFirst(ctx, toLoad); err != nil {
		return LoadReport{}, causeOr(ctx, err)
	}
	if err := r.archive.Await(ctx); err != nil {
		return LoadReport{}, err
	}
	file, err := r.node.openSave(ctx, path, opts.Progress)
	if err != nil {
		return LoadReport{}, err
	}
	defer file.Close()
	load := archive.Load{File: file, Live: &realtimeReader{driver: r.driver}, Progress: save.Progress(opts.Progress)}
	if load.Role, err = r.moderator.role(); err != nil {
		return LoadReport{}, err
	}
	if r.home {
		load.Starter = r.node.starter
	}
	lasting, stopLasting := within(r.driver.Ctx, r.node.ctx, ErrClosed)
	defer stopLasting()
	load.Lasting = lasting
	report, err := r.archive.Restore(ctx, load)
	if err == nil && r.home {
		r.node.replant(ctx)
	}
	return LoadReport(report), err
}

// openSave checks all of a save or an export.
func (n *Node) openSave(ctx context.Context, path string, progress Progress) (*save.File, error) {
	file, err := save.Open(ctx, path, n.folder.SavesDir(), save.Progress(progress))
	return file, causeOr(ctx, err)
}

// realtimeReader is a room's archive.Realtime.
type realtimeReader struct {
	driver *driver.Driver
	held   string // the map whose realtime keys are being followed, or ""
}

func (l *realtimeReader) Over(ctx context.Context, durable state.Record) (over state.Record, err error) {
	if l.held != durable.Map {
		l.Release()
	}
	err = l.driver.Await(ctx, func(e *engine.Engine, done func(error)) {
		read := func(err error) {
			over = e.Keys.Over(durable)
			done(err)
		}
		// An erase may be half of a demotion, and a map's realtime keys reach only the nodes that follow it.
		if erased := durable.Version != 0 && durable.Value == nil; !erased || durable.Map == l.held || e.Presence.Alone() {
			read(nil)
			return
		}
		l.held = durable.Map
		e.Maps.Hold(l.held)
		e.Arrivals.Scope(ctx, l.held, read)
	})
	return over, err
}

func (l *realtimeReader) Release() {
	if l.held != "" {
		l.driver.Do(func(e *engine.Engine) { e.Maps.Release(l.held) })
		l.held = ""
	}
}
