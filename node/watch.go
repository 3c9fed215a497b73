package node

import (
	"context"

	"github.com/worldnode/worldnode/node/event"
)

// Watch follows the keys that start with prefix, and returns the id that its
// events carry: a snapshot, then Loaded, then changes. A watch outlasts changes
// of map and room, and can be made before the view is in any.
func (v *View) Watch(ctx context.Context, prefix string) (uint64, error) {
	return v.watch(ctx, prefix, false)
}

// WatchWindow is Watch, except that it has the keys of an entity and of its
// position only while that entity is placed in a chunk around the view's focus.
func (v *View) WatchWindow(ctx context.Context, prefix string) (uint64, error) {
	return v.watch(ctx, prefix, true)
}

func (v *View) watch(ctx context.Context, prefix string, windowed bool) (id uint64, err error) {
	if err := checkPrefix(prefix); err != nil {
		return 0, err
	}
	err = v.inTurn(ctx, func() (err error) {
		id, err = v.events.Watch(prefix, windowed)
		return err
	})
	return id, err
}

// Unwatch ends a watch, and drops its events that Next has not returned.
func (v *View) Unwatch(id uint64) error { return v.events.Unwatch(id) }

// Next returns the view's next event, waiting for one if need be. One goroutine
// at a time may call it.
//
// A caller that falls behind costs bounded memory: realtime keys collapse to
// their newest value, and past 8 MiB its watches get replacing snapshots instead.
func (v *View) Next(ctx context.Context) (event.Event, error) { return v.events.Next(ctx) }

// Drain returns once Next has returned every event queued so far and has been
// called again, which means that its caller has dealt with them.
func (v *View) Drain(ctx context.Context) error { return v.events.Drain(ctx) }

// ChangesWaiting reports whether any watch has an event that the caller of Next has yet to deal with. If so after a
// claim or a reply, one that keeps a mirror calls Drain, to have the writes that led to that.
func (v *View) ChangesWaiting() bool { return v.events.StateWaiting() }
