package subscription

import (
	"slices"

	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/node/internal/interest"
	"github.com/worldnode/worldnode/roles"
)

// This file is the part of the queue that puts snapshots in, and takes events out.

// snapshotsOf takes some of q.watches itself, because that on entities follows the table.
func (q *backlog) snapshotsOf(reading *keyspace.Reading, watches []watch) (items []*item) {
	if reading == nil {
		return nil
	}
	for i, w := range watches {
		if w.id == entityWatch {
			watches[i].prefixes = interest.Prefixes(q.at.Room.Routes())
		}
		it := &item{kind: snapshotItem, watch: watches[i]}
		items = append(items, it)
		if w.id != chunkWatch {
			it.reading = reading.Retain()
		}
	}
	return items
}

// Move announces a new place. A snapshot of the old one that is not out yet is
// dropped, with the changes that follow it.
func (q *backlog) Move(to Place, reading *keyspace.Reading, newRoom bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var deferred []*item
	if unfinished := slices.IndexFunc(q.items, func(it *item) bool { return it.kind == snapshotItem || it.kind == reloadItem }); unfinished >= 0 {
		deferred = q.dropState(unfinished, to)
	}
	q.at, q.latest, q.focusing, q.stopping = to, nil, nil, nil
	q.announce(newRoom)
	if !q.stale {
		q.push(q.snapshotsOf(reading, q.watches)...)
	}
	q.push(deferred...)
}

// dropState drops the snapshots and changes from a position on. Messages, claims, new leaders and
// barriers must not come ahead of the writes before them, so it takes out and returns
// those that still apply at a place, for the caller to queue behind the snapshots of that.
func (q *backlog) dropState(from int, next Place) (deferred []*item) {
	here := q.at // where the items belong, going backwards
	var rest []*item
	for _, it := range slices.Backward(q.items[from:]) {
		scope, follows := it.followsWrites()
		switch {
		case it.kind == barrierItem, follows && here.Room == next.Room && (scope == "" || scope == next.Map):
			deferred = append(deferred, it)
		case it.holdsState(), follows && it.kind == noticeItem: // a leader or a claim where the view no longer is
			q.forget(it)
		default:
			rest = append(rest, it)
		}
		if m, is := it.event.(moved); is {
			if _, ofRoom := m.Event.(event.RoomChanging); ofRoom {
				here = Place{}
			}
		}
	}
	slices.Reverse(rest)
	slices.Reverse(deferred)
	q.items = slices.Concat(q.items[:from], rest)
	return deferred
}

// followsWrites reports whether the item is one that a game gets only after the writes that led to it, and its scope.
func (it *item) followsWrites() (scope string, follows bool) {
	switch e := it.event.(type) {
	case event.Message:
		return e.Map, true
	case event.AuthorityChanged:
		return e.Map, true
	case event.ClaimChanged:
		return e.Map, true
	}
	return "", false
}

func (q *backlog) watch(prefix string, reading *keyspace.Reading) (uint64, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if own := slices.IndexFunc(q.watches, func(w watch) bool { return w.id < chunkWatch }); len(q.watches)-own >= q.limits.watches && own >= 0 {
		return 0, roles.TooLarge.Errorf("the view has its limit of %d watches; end one, or watch a shorter prefix", q.limits.watches)
	}
	q.watched++
	w := watch{q.watched, []string{prefix}}
	q.watches = append(q.watches, w)
	if !q.stale {
		q.push(q.snapshotsOf(reading, q.watches[len(q.watches)-1:])...)
	}
	return w.id, nil
}

func (q *backlog) unwatch(id uint64) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	at := slices.IndexFunc(q.watches, func(w watch) bool { return w.id == id })
	if at < 0 || id >= chunkWatch {
		return roles.NotFound.Errorf("the view has no watch %d", id)
	}
	q.watches = slices.Delete(q.watches, at, at+1)
	q.drop(func(it *item) bool { return it.watch.id == id })
	return nil
}

// work is what Next must do outside the queue's lock before it has an event:
// read a page and release the reading, or with no reading, reload.
type work struct {
	item     *item
	reading  *keyspace.Reading
	prefixes []string // the first is next
	after    string
}

// take returns the next event, or the work that leads to it, or neither if the queue is empty.
func (q *backlog) take() (event.Event, *work) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stalled, q.stateOut = 0, false
	for len(q.items) > 0 {
		it := q.items[0]
		q.stateOut = it.holdsState()
		switch {
		case it.kind == reloadItem:
			return nil, &work{}
		case it.reading != nil:
			return nil, &work{it, it.reading.Retain(), it.watch.prefixes, it.after}
		}
		q.pop()
		switch it.kind {
		case barrierItem:
			close(it.reached)
		case snapshotItem:
			return event.Loaded{Watch: it.watch.id, Room: q.at.Room.ID, Map: q.at.Map}, nil
		default:
			if it.deferred != nil {
				return event.Changed{Watch: it.watch.id, Room: it.place.Room.ID, Map: it.place.Map, Changes: it.deferred}, nil
			}
			return it.event, nil
		}
	}
	return nil, nil
}

func (q *backlog) pop() {
	q.forget(q.items[0])
	if q.items[0] = nil; len(q.items) == 1 && cap(q.items) <= usualDeferred { // the next item needs no new list
		q.items = q.items[:0]
	} else {
		q.items = q.items[1:]
	}
}

// paged returns a page as an event, or nil if its snapshot was dropped while it was being read.
func (q *backlog) paged(it *item, entries []event.Entry, next string) event.Event {
	q.mu.Lock()
	defer q.mu.Unlock()
	if it.reading == nil {
		return nil
	}
	e := event.Changed{Watch: it.watch.id, Room: q.at.Room.ID, Map: q.at.Map, Snapshot: true, First: !it.started, Changes: entries}
	it.started, it.after = true, next
	if next == "" && len(it.watch.prefixes) > 1 {
		it.watch.prefixes = it.watch.prefixes[1:]
	} else if next == "" {
		q.forget(it)
	}
	return e
}

// reload replaces the reload at the head of the queue with snapshots of a reading of that room.
func (q *backlog) reload(of *Room, reading *keyspace.Reading) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if of != nil && q.at.Room == of && len(q.items) > 0 && q.items[0].kind == reloadItem {
		q.pop()
		q.insert(0, q.snapshotsOf(reading, q.watches)...)
	}
}
