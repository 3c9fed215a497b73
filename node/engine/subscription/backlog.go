package subscription

import (
	"slices"
	"strings"
	"sync"

	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/routes"
)

const (
	maxWatches = 256
	// Past collapseSize of waiting changes, a realtime key's newest value replaces
	// its queued one. Past maxQueueSize, snapshots replace them all.
	collapseSize = 256 << 10
	maxQueueSize = 8 << 20
	entryCost    = 128 // beside its key and value
	// Past maxNotices of other events, the older half are dropped.
	maxNotices = 16384
	// Past maxMail of waiting messages, those of a sender with over fairMail are refused, and it knows.
	maxMail  = 32 << 20
	fairMail = 1 << 20
	// A snapshot that nobody has read for this long is let go, and taken anew
	// later, because it keeps the store from reclaiming space.
	maxStalledTicks = 60
)

// The same for a guest, whose queue is in its host's memory.
const (
	maxGuestWatches   = 64
	maxGuestQueueSize = 2 << 20
	maxGuestMail      = 1 << 20
	fairGuestMail     = 16 << 10
)

// Limits bounds a Queue.
type Limits struct{ watches, size, mail, fairMail int }

// The limits of a node's own views, and of its guests'.
var (
	OwnLimits   = Limits{maxWatches, maxQueueSize, maxMail, fairMail}
	GuestLimits = Limits{maxGuestWatches, maxGuestQueueSize, maxGuestMail, fairGuestMail}
)

// backlog is where a view is, what it watches, and what it has yet to be
// told. Its lock is taken after the room's, and nothing blocks under it.
type backlog struct {
	ready  chan struct{} // signalled when an item is added
	limits Limits

	mu       sync.Mutex
	at       Place
	watches  []watch
	watched  uint64 // watches made so far
	items    []*item
	size     int
	notices  int
	mail     int
	mailFrom map[string]int              // each sender's part of it
	latest   map[watchedKey]*event.Entry // the queued realtime values that may be replaced
	stale    bool                        // a reload is queued, so changes need not be
	// The latest focus and the latest stop that are waiting in the view's present map, if any.
	focusing, stopping *item
	stalled            int // ticks since an item was taken
	// stateOut is set from the taking of a change or a part of a snapshot until the next take, by when its caller has dealt with it.
	stateOut bool
}

type watch struct {
	id       uint64
	prefixes []string // one, except in the view's own
}

func (w watch) covers(key string) bool {
	return slices.ContainsFunc(w.prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

type watchedKey struct {
	watch uint64
	key   string
}

type itemKind uint8

const (
	noticeItem   itemKind = iota // event
	messageItem                  // event is a Message
	focusItem                    // event is a focused
	changesItem                  // event is a Changed
	snapshotItem                 // pages of reading, and then Loaded
	reloadItem                   // a snapshot for every watch, to be taken when it is reached
	barrierItem                  // reached is closed when it is
)

type item struct {
	kind    itemKind
	watch   watch
	event   event.Event
	size    int
	reading *keyspace.Reading // nil once the last page is out
	after   string
	started bool
	// deferred is set on changes that Defer has queued, whose entries are in this until they are taken.
	deferred []event.Entry
	place    Place // where those were made
	reached  chan struct{}
}

func (it *item) holdsState() bool {
	return it.kind == changesItem || it.kind == snapshotItem || it.kind == reloadItem
}

func (it *item) announces() bool {
	_, is := it.event.(moved)
	return is
}

// Where returns where the view is, which Next may not have told yet.
func (q *backlog) Where() Place {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.at
}

func (q *backlog) insert(at int, items ...*item) {
	q.items = slices.Insert(q.items, at, items...)
	q.wake()
}

// wake needs no lock.
func (q *backlog) wake() {
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

func (q *backlog) push(items ...*item) { q.insert(len(q.items), items...) }

// forget undoes what queueing an item has counted or held.
func (q *backlog) forget(it *item) {
	q.size -= it.size
	switch {
	case it.kind == noticeItem:
		q.notices--
	case it.kind == messageItem:
		q.countMail(it.event.(event.Message), -1)
	case it.kind == focusItem:
		if it == q.focusing {
			q.focusing = nil
		}
		if it == q.stopping {
			q.stopping = nil
		}
	case it.kind == reloadItem:
		q.stale = false
	case it.reading != nil:
		it.reading.Release()
		it.reading = nil
	case it.kind == changesItem && it.deferred == nil && len(q.latest) > 0:
		changes := it.event.(event.Changed).Changes
		for i := range changes {
			if key := (watchedKey{it.watch.id, changes[i].Key}); q.latest[key] == &changes[i] {
				delete(q.latest, key)
			}
		}
	}
}

func (q *backlog) drop(match func(*item) bool) {
	q.items = slices.DeleteFunc(q.items, func(it *item) bool {
		if !match(it) {
			return false
		}
		q.forget(it)
		return true
	})
}

// Notice queues an event that is no state, so that no snapshot takes its place.
func (q *backlog) Notice(e event.Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.pushNotice(e)
}

// Message reports whether there was room for m.
func (q *backlog) Message(m event.Message) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.mail > q.limits.mail && q.mailFrom[m.From]+mailCost(m) > q.limits.fairMail {
		return false
	}
	q.countMail(m, 1)
	q.push(&item{kind: messageItem, event: m})
	return true
}

func (q *backlog) countMail(m event.Message, sign int) {
	if q.mailFrom == nil {
		q.mailFrom = map[string]int{}
	}
	q.mail += sign * mailCost(m)
	q.mailFrom[m.From] += sign * mailCost(m)
}

func mailCost(m event.Message) int { return len(m.Name) + len(m.Value) + 2*entryCost }

func (q *backlog) pushNotice(e event.Event) {
	if q.notices >= maxNotices {
		// Where the view is now is announced again, since that may be among the losses.
		q.drop(func(it *item) bool { return it.kind == noticeItem && !it.announces() && q.notices > maxNotices/2 })
		deferred := q.dropState(0, q.at)
		q.drop(func(it *item) bool { return it.kind == focusItem || it.announces() })
		q.announce(true)
		q.restart(false)
		q.push(deferred...)
	}
	q.notices++
	q.push(&item{event: e})
}

func (q *backlog) announce(room bool) {
	if q.at.Room == nil {
		q.pushNotice(moved{event.RoomChanging{}, q.at})
		return
	}
	if room {
		q.pushNotice(moved{event.RoomChanging{Room: q.at.Room.ID}, q.at})
	}
	q.pushNotice(moved{event.MapChanging{Map: q.at.Map}, q.at})
}

// Change queues, for each watch, the part of one set of changes that it covers.
func (q *backlog) Change(changes []keyspace.Change) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.change(changes)
}

func costOf(e event.Entry) int { return len(e.Key) + len(e.Value) + entryCost }

func (q *backlog) change(changes []keyspace.Change) {
	for _, w := range q.watches {
		if q.stale {
			return
		}
		covered := func(c *keyspace.Change) bool { return (c.Map == "" || c.Map == q.at.Map) && w.covers(c.Key) }
		count, size := 0, 0
		for i := range changes {
			if covered(&changes[i]) {
				count++
			}
		}
		if count == 0 {
			continue
		}
		entries := make([]event.Entry, 0, count)
		for i := range changes {
			c := &changes[i]
			if !covered(c) {
				continue
			}
			if queued := q.latest[watchedKey{w.id, c.Key}]; queued != nil {
				if c.Channel == routes.Realtime && len(c.Value) <= len(queued.Value)+entryCost/2 && q.size > collapseSize {
					*queued = c.Entry
					continue
				}
				delete(q.latest, watchedKey{w.id, c.Key})
			}
			entries, size = append(entries, c.Entry), size+costOf(c.Entry)
		}
		if len(entries) == 0 {
			continue
		}
		q.push(&item{kind: changesItem, watch: w, size: size, event: event.Changed{Watch: w.id, Room: q.at.Room.ID, Map: q.at.Map, Changes: entries}})
		q.size += size
		if q.size > q.limits.size {
			q.restart(true)
		} else if q.size > collapseSize {
			q.offerForCollapse(w, entries)
		}
	}
}

func (q *backlog) offerForCollapse(w watch, entries []event.Entry) {
	if q.latest == nil {
		q.latest = map[watchedKey]*event.Entry{}
	}
	for i, e := range entries {
		if e.Channel == routes.Realtime {
			q.latest[watchedKey{w.id, e.Key}] = &entries[i]
		} else {
			delete(q.latest, watchedKey{w.id, e.Key})
		}
	}
}

// restart replaces all queued state with a reload, straight after the last
// announcement. A snapshot that is half delivered is finished first, if allowed.
func (q *backlog) restart(finishStarted bool) {
	q.drop(func(it *item) bool { return it.holdsState() && (!it.started || !finishStarted) })
	at := len(q.items)
	for at > 0 && !q.items[at-1].announces() && !q.items[at-1].started {
		at--
	}
	if q.at.Room != nil {
		q.stale = true
		q.insert(at, &item{kind: reloadItem})
	}
}

// Invalidate has every watch take a new snapshot.
func (q *backlog) Invalidate() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.restart(true)
}

// Abandon is Invalidate for when the snapshots that were taken can no longer be read.
func (q *backlog) Abandon() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.restart(false)
}

// Loading reports whether a snapshot has pages left to be taken.
func (q *backlog) Loading() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.ContainsFunc(q.items, (*item).unread)
}

func (it *item) unread() bool { return it.reading != nil }

// Tick counts the passing of time.
func (q *backlog) Tick() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stalled++
	if q.stalled%maxStalledTicks == 0 && slices.ContainsFunc(q.items, (*item).unread) {
		q.restart(false)
	}
}

// StateWaiting reports whether Next has a change or a snapshot yet to return, or its caller may still be dealing with one.
func (q *backlog) StateWaiting() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.stateOut || slices.ContainsFunc(q.items, (*item).holdsState)
}

func (q *backlog) barrier() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	it := &item{kind: barrierItem, reached: make(chan struct{})}
	q.push(it)
	return it.reached
}

func (q *backlog) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.drop(func(*item) bool { return true })
	q.at, q.watches = Place{}, nil
}
