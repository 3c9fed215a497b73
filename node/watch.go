package node

import (
	"context"

	"github.com/worldnode/worldnode/state"
)

// Watch follows the keys that start with prefix, and returns the id that its
// events carry: a snapshot, then Loaded, then changes. A watch outlasts changes
// of map and room, and can be made before the view is in any.
func (v *View) Watch(ctx context.Context, prefix string) (uint64, error) {
	if err := checkPrefix(prefix); err != nil {
		return 0, err
	}
	v.calls.Lock()
	defer v.calls.Unlock()
	if err := v.catchUp(ctx); err != nil {
		return 0, err
	}
	var reading *state.Reading
	if at, err := v.lockRoom(); err == nil {
		defer at.room.mu.Unlock()
		reading = at.room.read(at.mapID)
		defer reading.Release()
	}
	return v.events.watch(prefix, reading)
}

// Unwatch ends a watch, and drops its events that Next has not returned.
func (v *View) Unwatch(id uint64) error { return v.events.unwatch(id) }

// Next returns the view's next event, waiting for one if need be. One goroutine
// at a time may call it.
//
// A caller that falls behind costs bounded memory: realtime keys collapse to
// their newest value, and past 8 MiB its watches get replacing snapshots instead.
func (v *View) Next(ctx context.Context) (Event, error) {
	for {
		if v.ctx.Err() != nil {
			return nil, ErrClosed
		}
		switch e, work := v.events.take(); {
		case e != nil:
			return e, nil
		case work == nil:
			select {
			case <-v.events.ready:
			case <-v.ctx.Done():
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		case work.reading == nil:
			v.reload()
		default:
			entries, next, err := work.room.page(work.reading, state.Query{Prefix: work.prefix, After: work.after, MaxRecords: pageEntries})
			work.reading.Release()
			if err != nil {
				return nil, err
			}
			if e := v.events.paged(work.item, entries, next); e != nil {
				return e, nil
			}
		}
	}
}

// reload takes the snapshots that were put off until the caller came back for them.
func (v *View) reload() {
	r := v.Room()
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.views[v] { // it is between rooms, and will get snapshots in the next
		v.events.reload(r, nil)
		return
	}
	reading := r.read(v.Map())
	defer reading.Release()
	v.events.reload(r, reading)
}

// Drain returns once Next has returned every event queued so far and has been
// called again, which means that its caller has dealt with them.
func (v *View) Drain(ctx context.Context) error {
	select {
	case <-v.events.barrier():
		return nil
	case <-v.ctx.Done():
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}
