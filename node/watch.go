package node

import (
	"context"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/node/internal/feed"
	"github.com/worldnode/worldnode/node/internal/terrain"
	"github.com/worldnode/worldnode/state"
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

func (v *View) watch(ctx context.Context, prefix string, windowed bool) (uint64, error) {
	if err := checkPrefix(prefix); err != nil {
		return 0, err
	}
	v.calls.Lock()
	defer v.calls.Unlock()
	if err := v.catchUp(ctx); err != nil {
		return 0, err
	}
	return v.feed.Watch(prefix, windowed)
}

// Unwatch ends a watch, and drops its events that Next has not returned.
func (v *View) Unwatch(id uint64) error { return v.feed.Unwatch(id) }

// Next returns the view's next event, waiting for one if need be. One goroutine
// at a time may call it.
//
// A caller that falls behind costs bounded memory: realtime keys collapse to
// their newest value, and past 8 MiB its watches get replacing snapshots instead.
func (v *View) Next(ctx context.Context) (event.Event, error) { return v.feed.Next(ctx) }

// Drain returns once Next has returned every event queued so far and has been
// called again, which means that its caller has dealt with them.
func (v *View) Drain(ctx context.Context) error { return v.feed.Drain(ctx) }

// ChangesWaiting reports whether any watch has an event that the caller of Next has yet to deal with. If so after a
// claim or a reply, one that keeps a mirror calls Drain, to have the writes that led to that.
func (v *View) ChangesWaiting() bool { return v.feed.StateWaiting() }

// withReading is the view's feed.Reader.
func (v *View) withReading(use func(feed.Room, *state.Reading)) {
	r := v.Room()
	if r == nil {
		use(nil, nil)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.views[v] { // it is between rooms, and will get snapshots in the next
		use(fed{r}, nil)
		return
	}
	reading := r.read(v.Map())
	defer reading.Release()
	use(fed{r}, reading)
}

// fed is a room as its views' feeds see it.
type fed struct{ *Room }

func placeOf(at feed.Place) place {
	room, _ := at.Room.(fed)
	return place{room.Room, at.Map}
}

func (p fed) Terrain() *terrain.Loader { return p.terrain }

func (p fed) Page(reading *state.Reading, prefix, after string) ([]event.Entry, string, error) {
	return p.page(reading, state.Query{Prefix: prefix, After: after, MaxRecords: pageEntries})
}

func (p fed) Index(ctx context.Context, mapID string, whole bool) (terrain.Index, error) {
	if whole {
		return p.index(ctx, mapID)
	}
	return p.partialIndex(ctx, mapID)
}
