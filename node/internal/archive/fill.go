package archive

import (
	"cmp"
	"context"

	"github.com/worldnode/worldnode/node/internal/save"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/secret"
)

// builder fills the log of a room that has not been started.
type builder struct {
	Config
	log      *state.Log
	file     *save.File
	progress save.Progress
	report   Report
}

// Fill copies a save into the log of a new room that nothing else is using. The
// keys that the table files under the saver's id move to that of cfg.Self.
func Fill(ctx context.Context, cfg Config, log *state.Log, file *save.File, progress save.Progress) (Report, error) {
	b := &builder{Config: cfg, log: log, file: file, progress: progress}
	err := b.fill(ctx)
	return b.report, err
}

func (b *builder) fill(ctx context.Context) error {
	b.report.MissingBlobs = int(b.file.Missing)
	members := b.log.Members()
	if err := copyBlobs(ctx, b.file, b.file.BlobIDs(), b.Blobs, b.progress); err != nil {
		return err
	}
	owner := newAuthorRenamer(members.Table, b.file.Header, b.Self)
	moved := false
	err := b.copy(ctx, func(v save.Value) (string, error) {
		if b.file.Hides(v) {
			b.report.Hidden++
			return "", nil
		}
		if owner.rename(v.Key) != v.Key && !secret.IsSealed(v.Value) {
			moved = true
			return "", nil
		}
		return v.Key, nil
	})
	if err != nil || !moved {
		return err
	}

	// The saver's keys go last, so that it is known where this node has its own.
	others := b.log.Snapshot()
	defer others.Release()
	return b.copy(ctx, func(v save.Value) (string, error) {
		renamed := owner.rename(v.Key)
		if renamed == v.Key || b.file.Hides(v) || secret.IsSealed(v.Value) {
			return "", nil
		}
		own, _, err := others.Get(v.Map, renamed)
		if own.Value != nil {
			return v.Key, err
		}
		return renamed, err
	})
}

// copy writes each of the save's values under the key that keyOf gives it, unless that is "".
func (b *builder) copy(ctx context.Context, keyOf func(save.Value) (string, error)) error {
	out := batcher[placedWrite]{
		apply: func(u *state.Update, w placedWrite) error {
			if !u.Members().Shows(w.mapID, w.Key) {
				return roles.Invalid.Errorf("the export has no routes, and the default table has no place for %q in the map %q; check the line's map, or add the routes", w.Key, w.mapID)
			}
			return w.apply(u)
		},
		update: func(apply func(*state.Update) error) (refusal error) {
			b.Pause(ctx)
			_, err := b.log.Update(b.Now(), func(u *state.Update) { refusal = apply(u) })
			b.progress.Tell("keys", int64(b.report.Written), b.file.Values)
			return cmp.Or(refusal, err)
		},
	}
	table := b.log.Members().Table
	for v, err := range b.file.All() {
		var key string
		if err = cmp.Or(err, ctx.Err()); err == nil && !v.EndedBy(b.Now()) {
			key, err = keyOf(v)
		}
		if err == nil && key != "" {
			v.Value, err = b.sealed(table, key, v.Value)
		}
		if err == nil && key != "" {
			b.report.Written++
			err = out.add(placedWrite{v.Map, state.Write{Key: key, Value: v.Value, Expires: v.Expires}}, len(key)+len(v.Value))
		}
		if err != nil {
			return err
		}
	}
	return out.flush()
}
