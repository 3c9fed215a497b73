package subscription

import (
	"math"
	"slices"

	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/state/cells"
	"github.com/worldnode/worldnode/state/chunk"
)

// This file is the part of the queue that feeds the surroundings.

// The view's own watches. The one on chunks takes no snapshot: its Loaded says that any may have changed.
const (
	entityWatch = math.MaxUint64 - iota
	chunkWatch
)

// moved is an announcement and where it leads. The game gets only the first.
type moved struct {
	event.Event // the announcement
	to          Place
}

// focused is a call of Focus, or with nil of Unfocus.
type focused struct {
	event.Event // nil
	focus       *Focus
}

func (it *item) feedsSurroundings() bool {
	return it.watch.id >= chunkWatch || it.kind == focusItem || it.kind == reloadItem || it.announces()
}

func (q *backlog) tracks() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.watches) > 0 && q.watches[0].id == entityWatch
}

// track adds the view's own watches, ahead of the game's.
func (q *backlog) track(reading *keyspace.Reading) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.watches = slices.Insert(q.watches, 0, watch{id: entityWatch}, watch{id: chunkWatch, prefixes: []string{chunk.KeyPrefix, cells.KeyPrefix}})
	if !q.stale {
		q.push(q.snapshotsOf(reading, q.watches[:2])...)
	}
}

// focus queues a focus, in place of one that is waiting in the same map. A stop is never replaced.
func (q *backlog) focus(f *Focus) {
	q.mu.Lock()
	defer q.mu.Unlock()
	last := q.focusing
	if last == nil || last.event == (focused{}) && f != nil {
		q.focusing = &item{kind: focusItem}
		q.push(q.focusing)
	} else if f == nil && q.stopping != nil { // the stop ahead of it will do
		q.drop(func(it *item) bool { return it == last && it != q.stopping })
		q.focusing = q.stopping
	}
	q.focusing.event = (focused{focus: f})
	if f == nil {
		q.stopping = q.focusing
	}
}

// current reports whether the surroundings, being at a place, have the view's latest focus.
func (q *backlog) current(at Place) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.focusing == nil && q.at == at
}

// tracked counts the items that the surroundings have yet to take.
func (q *backlog) tracked() (n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, it := range q.items {
		if it.feedsSurroundings() {
			n++
		}
	}
	return n
}
