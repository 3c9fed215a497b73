package archive

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/worldnode/worldnode/node/internal/save"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
)

// Report is what loading a save did. Its fields are those of node.LoadReport.
type Report struct {
	Written, Erased, Unchanged int
	Hidden                     int
	MissingBlobs               int
	Routes                     bool
}

// Realtime reads a room's realtime keys, for one pass through its maps.
type Realtime interface {
	// Over returns the realtime write that hides a durable one, or a zero Record.
	Over(ctx context.Context, durable state.Record) (state.Record, error)
	// Release ends the pass.
	Release()
}

// Load is one putting back of a room.
type Load struct {
	File     *save.File
	Role     routes.Role // this node's
	Live     Realtime
	Progress save.Progress
	// Starter, if set, is told which of its markers the load will erase.
	Starter *Starter
	// Lasting takes the place of the call's context once the changes begin.
	Lasting context.Context
}

// restorer makes a room's durable values those of a save.
type restorer struct {
	archive  *Archive
	file     *save.File
	live     Realtime
	progress save.Progress
	policy   roles.Policy // with the save's table
	began    time.Time    // by the room's clock
	report   Report
}

// Restore writes what differs between the room and a save, unless the gate would refuse any of it.
func (a *Archive) Restore(ctx context.Context, load Load) (Report, error) {
	unlock, err := a.lockRewriting(ctx)
	if err != nil {
		return Report{}, err
	}
	defer unlock()
	defer a.room.HoldBlobs()()
	l := &restorer{archive: a, file: load.File, live: load.Live, progress: load.Progress, policy: a.policy(), began: a.room.Now()}
	l.policy.Table = cmp.Or(l.file.Table, l.policy.Table)
	markers, err := l.rehearse(ctx, load.Role)
	if err == nil {
		err = copyBlobs(ctx, l.file, l.file.BlobIDs(), a.Blobs, l.progress)
	}
	if err == nil && load.Starter != nil {
		err = load.Starter.rewindLocked(markers)
	}
	if err != nil {
		return Report{}, err
	}
	a.setLoading(true)
	defer a.setLoading(false)
	if err := l.rewrite(load.Lasting); err != nil {
		return Report{}, fmt.Errorf("the room may be partly put back, and loading the save again finishes that: %w", cmp.Or(context.Cause(load.Lasting), err))
	}
	return l.report, nil
}

func (a *Archive) policy() roles.Policy {
	snap := a.room.Snapshot()
	defer snap.Release()
	return snap.Members.Policy
}

func (a *Archive) setLoading(loading bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.loading = loading
}

// rehearse runs the gate on every change. It returns the starter's markers that the load will erase.
func (l *restorer) rehearse(ctx context.Context, role routes.Role) (markers []string, err error) {
	self := roles.Writer{ID: l.archive.Self.String(), Role: role}
	err = l.compare(ctx, "comparing", func(w placedWrite) error {
		if _, err := l.policy.Gate(self, w.mapID, w.Key, routes.Durable); err != nil {
			return fmt.Errorf("the save was not loaded, and nothing has changed: %w", err)
		}
		if w.Value == nil && isMarker(w.Key) {
			markers = append(markers, w.Key)
		}
		return nil
	})
	return markers, err
}

func (l *restorer) rewrite(ctx context.Context) error {
	a := l.archive
	changesTable := !l.policy.Table.Equal(a.policy().Table)
	if changesTable {
		if _, err := a.room.Change(ctx, roles.Change{Kind: roles.SetRoutes, Table: l.policy.Table.Encode()}); err != nil {
			return err
		}
	}
	out := batcher[placedWrite]{update: a.updates(ctx), apply: func(u *state.Update, w placedWrite) error { return w.apply(u) }}
	if err := l.compare(ctx, "keys", func(w placedWrite) error { return out.add(w, len(w.Key)+len(w.Value)) }); err != nil {
		return err
	}
	l.report.Routes, l.report.MissingBlobs = changesTable, int(l.file.Missing)
	return out.flush()
}

// compare goes through the room as it is now and the save side by side, and
// visits the writes that would make the one the other. It counts them into a new report.
func (l *restorer) compare(ctx context.Context, stage string, visit func(placedWrite) error) error {
	l.report = Report{}
	snap := l.archive.room.Snapshot()
	defer snap.Release()
	defer l.live.Release()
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
		if want.EndedBy(l.began) {
			want = save.Value{}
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
	live, err := l.live.Over(ctx, now)
	if err != nil {
		return err
	}
	// A demoted key of a durable row is part of the world that is put back. Other realtime keys are not.
	demoted := live.Value != nil && l.policy.Table.Resolve(now.Key).Channel() == routes.Durable
	switch same := l.archive.holds(l.policy.Table, now, want.Value); {
	case want.Value == nil && same && !demoted:
		return nil
	case want.Value == nil:
		l.report.Erased++
	case same && now.Expires == want.Expires && live.Version == 0:
		l.report.Unchanged++
		return nil
	default:
		l.report.Written++
	}
	if want.Value, err = l.archive.sealed(l.policy.Table, now.Key, want.Value); err != nil {
		return err
	}
	return visit(placedWrite{now.Map, state.Write{Key: now.Key, Value: want.Value, Expires: want.Expires, MinVersion: state.NextVersion(l.archive.Now(), live.Version)}})
}
