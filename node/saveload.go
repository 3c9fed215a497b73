package node

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/save"
)

var toLoad = right{routes.Admin, "putting the room back as it was saved"}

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
	ctx, stop := within(ctx, r.ctx, errLeft)
	defer stop()
	ctx, done, err := r.node.work(ctx)
	if err != nil {
		return LoadReport{}, err
	}
	defer done()
	if err := r.syncFirst(ctx, toLoad); err != nil {
		return LoadReport{}, causeOr(ctx, err)
	}
	if err := r.awaitSaves(ctx); err != nil {
		return LoadReport{}, err
	}
	file, err := save.Open(ctx, path, r.node.folder.SavesDir(), opts.Progress)
	if err != nil {
		return LoadReport{}, causeOr(ctx, err)
	}
	defer file.Close()
	l := &restorer{room: r, file: file, progress: opts.Progress}
	if err := l.run(ctx); err != nil {
		return LoadReport{}, err
	}
	if r.home {
		r.replant(ctx)
	}
	return l.report, nil
}

// restorer makes a room's durable values those of a save.
type restorer struct {
	room     *Room
	file     *save.File
	progress Progress
	report   LoadReport

	policy roles.Policy // with the save's table
	held   string       // the map whose realtime keys are being followed, or ""
}

func (l *restorer) run(ctx context.Context) error {
	r, s := l.room, l.room.saves()
	unlock, err := s.lockRewriting(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	defer r.guardBlobs()()

	l.policy = r.members.Load().Policy
	l.policy.Table = cmp.Or(l.file.Table, l.policy.Table)
	markers, err := l.rehearse(ctx)
	if err == nil {
		err = copyBlobs(ctx, l.file, l.file.BlobIDs(), r.blobs, l.progress)
	}
	if err == nil {
		err = r.noteRewound(markers)
	}
	if err != nil {
		return err
	}

	setLoading := func(loading bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		s.loading = loading
	}
	setLoading(true)
	defer setLoading(false)
	ctx, stop := within(r.ctx, r.node.ctx, ErrClosed)
	defer stop()
	if err := l.rewrite(ctx); err != nil {
		return fmt.Errorf("the room may be partly put back, and loading the save again finishes that: %w", causeOr(ctx, err))
	}
	return nil
}

// rehearse runs the gate on every change. It returns the starter's markers that the load will erase.
func (l *restorer) rehearse(ctx context.Context) (markers []string, err error) {
	role, err := l.room.ownRole()
	if err != nil {
		return nil, err
	}
	err = l.compare(ctx, "comparing", func(w placedWrite) error {
		if _, err := l.policy.Gate(roles.Writer{ID: l.room.node.id, Role: role}, w.mapID, w.Key, routes.Durable); err != nil {
			return fmt.Errorf("the save was not loaded, and nothing has changed: %w", err)
		}
		if w.Value == nil && l.room.home && isMarker(w.Key) {
			markers = append(markers, w.Key)
		}
		return nil
	})
	return markers, err
}

func (l *restorer) rewrite(ctx context.Context) error {
	r := l.room
	changesTable := !l.policy.Table.Equal(r.Routes())
	if changesTable {
		if _, err := r.change(ctx, roles.Change{Kind: roles.SetRoutes, Table: l.policy.Table.Encode()}); err != nil {
			return err
		}
	}
	out := lots[placedWrite]{update: r.updates(ctx), apply: func(u *state.Update, w placedWrite) error { return w.apply(u) }}
	if err := l.compare(ctx, "keys", func(w placedWrite) error { return out.add(w, len(w.Key)+len(w.Value)) }); err != nil {
		return err
	}
	l.report.Routes, l.report.MissingBlobs = changesTable, int(l.file.Missing)
	return out.flush()
}

// compare goes through the room as it is now and the save side by side, and
// visits the writes that would make the one the other. It counts them into a new report.
func (l *restorer) compare(ctx context.Context, stage string, visit func(placedWrite) error) error {
	l.report = LoadReport{}
	snap := replica{l.room}.Snapshot()
	defer snap.Release()
	defer l.releaseMap()
	next, stop := iter.Pull2(l.file.All())
	defer stop()

	var done int64
	saved, err, more := next()
	// step settles one key. If the save has it, that is saved.
	step := func(now state.Record, inSave bool) {
		var want save.Value
		if inSave {
			want, done = saved, done+1
			l.progress.Tell(stage, done, l.file.Values)
		}
		if err = context.Cause(ctx); err == nil {
			err = l.settle(ctx, now, want, visit)
		}
		if err == nil && inSave {
			saved, err, more = next()
		}
	}
	scanErr := snap.Each(func(now state.Record) bool {
		place := save.Value{Map: now.Map, Key: now.Key}
		for err == nil && more && save.Compare(saved, place) < 0 {
			step(state.Record{Map: saved.Map, Key: saved.Key}, true)
		}
		if err == nil {
			step(now, more && save.Compare(saved, place) == 0)
		}
		return err == nil
	})
	for err = cmp.Or(err, scanErr); err == nil && more; {
		step(state.Record{Map: saved.Map, Key: saved.Key}, true)
	}
	return err
}

// settle decides one key, which is to have want's value, or none.
func (l *restorer) settle(ctx context.Context, now state.Record, want save.Value, visit func(placedWrite) error) error {
	if !l.policy.Shows(now.Map, now.Key) && (want.Value == nil || l.file.Table != nil) {
		if want.Value != nil {
			l.report.Hidden++
		}
		return nil
	}
	live, err := l.liveOver(ctx, now)
	if err != nil {
		return err
	}
	// A demoted key of a durable row is part of the world that is put back. Other realtime keys are not.
	demoted := live.Value != nil && l.policy.Table.Resolve(now.Key).Channel() == routes.Durable
	switch same := bytes.Equal(now.Value, want.Value); {
	case want.Value == nil && same && !demoted:
		return nil
	case want.Value == nil:
		l.report.Erased++
	case same && live.Version == 0:
		l.report.Unchanged++
		return nil
	default:
		l.report.Written++
	}
	return visit(placedWrite{now.Map, state.Write{Key: now.Key, Value: want.Value, Version: state.NextVersion(l.room.node.now(), live.Version)}})
}

// liveOver returns the realtime write that hides a durable one, or a zero Record.
func (l *restorer) liveOver(ctx context.Context, durable state.Record) (state.Record, error) {
	r := l.room
	if l.held != durable.Map {
		l.releaseMap()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// An erase may be half of a demotion, and a map's realtime keys reach only the nodes that are in it.
	if erased := durable.Version != 0 && durable.Value == nil; erased && durable.Map != l.held && len(r.peers) > 0 {
		r.openMap(durable.Map)
		r.scopes[durable.Map].views++
		l.held = durable.Map
		if err := r.awaitScope(ctx, durable.Map); err != nil {
			return state.Record{}, err
		}
	}
	if live, _ := r.live.Get(durable.Map, durable.Key); live.Version > durable.Version {
		return live, nil
	}
	return state.Record{}, nil
}

func (l *restorer) releaseMap() {
	if l.held != "" {
		l.room.mu.Lock()
		defer l.room.mu.Unlock()
		l.room.scopes[l.held].views--
		l.held = ""
	}
}
