package subscription

import (
	"slices"

	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/event"
)

// An item of deferred changes starts with room for usualDeferred entries, and takes up to maxDeferred.
const usualDeferred, maxDeferred = 8, 64

// Defer is Change for one realtime change that may wait for Wake, or for any other event. Changes
// to different keys that wait together become one event. It reports whether the change is waiting.
func (q *backlog) Defer(c keyspace.Change) (waiting bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stale || q.size > collapseSize || len(q.latest) > 0 { // its game is behind anyway
		q.change([]keyspace.Change{c})
		return false
	}
	for _, w := range q.watches {
		if c.Map != "" && c.Map != q.at.Map || !w.covers(c.Key) {
			continue
		}
		it := q.lastDeferred(w)
		if it == nil || len(it.deferred) == maxDeferred || slices.ContainsFunc(it.deferred, func(e event.Entry) bool { return e.Key == c.Key }) {
			it = &item{kind: changesItem, watch: w, place: q.at, deferred: make([]event.Entry, 0, usualDeferred)}
			q.items = append(q.items, it)
		}
		it.deferred, it.size = append(it.deferred, c.Entry), it.size+costOf(c.Entry)
		q.size, waiting = q.size+costOf(c.Entry), true
	}
	return waiting
}

// lastDeferred returns a watch's latest item, if that and all that follow it are deferred changes.
func (q *backlog) lastDeferred(w watch) *item {
	for _, it := range slices.Backward(q.items[max(len(q.items)-len(q.watches), 0):]) {
		if it.deferred == nil {
			return nil
		}
		if it.watch.id == w.id {
			return it
		}
	}
	return nil
}

// Wake has Next return the changes that are deferred.
func (q *backlog) Wake() { q.wake() }
