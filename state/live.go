package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/value"
)

// Limits on the realtime keys that one member holds in one scope.
const (
	maxLiveKeys = 100_000
	MaxLiveSize = 16 << 20
)

// Limits on those that it holds in all scopes together.
const (
	maxRoomLiveKeys = 250_000
	maxRoomLiveSize = 32 << 20
)

// quota bounds what one member holds in a scope, and in all scopes together.
type quota struct{ scope, total usage }

var (
	ownQuota = quota{usage{maxLiveKeys, MaxLiveSize}, usage{maxRoomLiveKeys, maxRoomLiveSize}}
	// A mirror of one scope can be out of date when that of another is not, so its total has room for both.
	mirrorQuota = quota{ownQuota.scope, ownQuota.total.times(2, 1)}
	// Kept keys are taken over only so far, so that no member can leave its heir without room for keys of its own.
	heirQuota = quota{ownQuota.scope.times(7, 8), ownQuota.total.times(7, 8)}
)

const (
	// lingering is how long an erase, or the realtime copy of a durable write,
	// is kept: far longer than a live member can go without hearing of it.
	lingering = 15 * time.Second
	// orphanWait is how long a kept key waits for its heir before anyone may take it.
	orphanWait = 3 * time.Second
	// The bits of a frame's number from visitShift up count its sender's openings of scopes.
	visitShift = 40
)

// Live holds a room's realtime keys for the scopes that this node is in: ""
// for the room-wide keys, and one for each map.
//
// Each member sends its own set of keys, and mirrors everyone else's. A key's
// value is the newest in any set, and a member withdraws its own when it sees a
// newer one. Members with exact mirrors therefore agree; feed.go keeps them
// exact. Live does no I/O and is not safe for concurrent use.
type Live struct {
	self    roles.Member
	members *roles.State
	scopes  map[string]*liveScope
	peers   map[roles.Member]map[string]uint64 // each live member's scopes, as it last announced them
	totals  map[roles.Member]usage             // over all scopes
	opened  uint64                             // scopes opened so far
	changes []Change
}

type liveScope struct {
	name   string
	cells  btree.Map[string, cell]
	timed  map[string]bool // keys that may have an entry with a deadline
	usage  map[roles.Member]usage
	feeds  map[roles.Member]*feed
	seq    uint64   // of this member's last frame
	queue  []string // this member's keys that changed since
	queued map[string]bool

	authority roles.Member // the first heir of kept keys
}

type usage struct{ keys, size int }

func (u usage) plus(o usage) usage { return usage{u.keys + o.keys, u.size + o.size} }

func (u usage) times(n, over int) usage { return usage{u.keys * n / over, u.size * n / over} }

func (u usage) within(limit usage) bool { return u.keys <= limit.keys && u.size <= limit.size }

// cell holds each member's entry for one key. It is never modified in place,
// because readings share it.
type cell []liveEntry

type liveEntry struct {
	from     roles.Member
	version  Version
	value    value.Value // nil for an erase
	kept     bool        // it outlives its writer
	allowed  bool        // it passes the gate today; one that does not is never shown
	orphan   bool        // its writer has left, and its heir has yet to send it
	view     uint64      // of an own entry: the view that it leaves with, or 0
	deadline time.Time   // when an own entry or an orphan expires, if not zero
}

// NewLive returns the realtime state of a room, with only its room-wide scope open.
func NewLive(self roles.Member, members *roles.State) *Live {
	l := &Live{
		self: self, members: members, scopes: map[string]*liveScope{},
		peers: map[roles.Member]map[string]uint64{}, totals: map[roles.Member]usage{},
	}
	l.Open("")
	return l
}

// Open starts to follow a scope.
func (l *Live) Open(scope string) {
	if l.scopes[scope] != nil {
		return
	}
	l.opened++
	s := &liveScope{
		name: scope, timed: map[string]bool{}, usage: map[roles.Member]usage{}, feeds: map[roles.Member]*feed{},
		// A gap tells peers that what they mirrored before is gone.
		seq: l.opened << visitShift, queued: map[string]bool{},
	}
	for peer, announced := range l.peers {
		if _, in := announced[scope]; in {
			s.feeds[peer] = &feed{}
		}
	}
	l.scopes[scope] = s
}

// Close forgets a scope.
func (l *Live) Close(scope string) {
	if s := l.scopes[scope]; s != nil {
		for m, u := range s.usage {
			l.totals[m] = l.totals[m].plus(u.times(-1, 1))
		}
	}
	delete(l.scopes, scope)
}

// IsOpen reports whether a scope is being followed.
func (l *Live) IsOpen(scope string) bool { return l.scopes[scope] != nil }

// TakeChanges returns the changes of winner since the last call.
func (l *Live) TakeChanges() []Change {
	changes := l.changes
	l.changes = nil
	return changes
}

// Get returns the winning realtime write to a key, and whether it is kept.
func (l *Live) Get(scope, key string) (r Record, kept bool) {
	var c cell
	if s := l.scopes[scope]; s != nil {
		c, _ = s.cells.Get(key)
	}
	w := c.winner()
	return w.record(scope, key), w.kept
}

// LiveWrite is a realtime write by this member that has passed the gate.
type LiveWrite struct {
	Map, Key string
	Value    value.Value // nil erases
	Version  Version
	View     uint64 // the view that it leaves with
	Kept     bool   // it outlives the view, and this node
	Fleeting bool   // it only runs ahead of a durable write
}

// Set applies a write in an open scope, and queues it for the next frame.
func (l *Live) Set(now time.Time, w LiveWrite) error {
	s := l.scopes[w.Map]
	if s == nil {
		return roles.NotReady.Errorf("this node is no longer in the map %q", w.Map)
	}
	e := liveEntry{from: l.self, version: w.Version, value: w.Value, allowed: true}
	switch {
	case w.Value == nil || w.Fleeting:
		e.deadline = now.Add(lingering)
	case w.Kept:
		e.kept = true
	default:
		e.view = w.View
	}
	if !l.put(s, w.Key, e, ownQuota) {
		return errLiveFull
	}
	return nil
}

var errLiveFull = roles.TooLarge.Errorf("this node holds its limit of %d realtime keys or %d MiB in one map, or of %d or %d MiB in the room; erase some, or route them as durable",
	maxLiveKeys, MaxLiveSize>>20, ownQuota.total.keys, ownQuota.total.size>>20)

// CheckFits returns the error that Set would give for lack of room for this key and value.
func (l *Live) CheckFits(scope, key string, v value.Value) error {
	if s := l.scopes[scope]; s != nil {
		if old, _ := s.cells.Get(key); !l.fits(s, key, old, liveEntry{from: l.self, value: v}, ownQuota) {
			return errLiveFull
		}
	}
	return nil
}

// DropView withdraws the keys that a view wrote in a scope.
func (l *Live) DropView(view uint64, scope string) {
	if s := l.scopes[scope]; s != nil && s.usage[l.self].keys > 0 {
		l.editAll(s, func(_ string, c cell) cell {
			return c.without(func(e liveEntry) bool { return e.view == view })
		})
	}
}

// SetMembers runs the gate again on every key, after the membership has changed.
func (l *Live) SetMembers(now time.Time, members *roles.State) {
	l.members = members
	for _, s := range l.sortedScopes() {
		l.editAll(s, func(key string, c cell) cell {
			c = slices.Clone(c)
			for i, e := range c {
				c[i].allowed = l.allows(now, e.from, s.name, key, e.version)
			}
			return c
		})
	}
}

// Tick expires what has lingered, and takes over the kept keys that no heir has.
func (l *Live) Tick(now time.Time) {
	for _, s := range l.sortedScopes() {
		for _, key := range slices.Sorted(maps.Keys(s.timed)) {
			old, _ := s.cells.Get(key)
			due := func(e liveEntry) bool { return !e.deadline.IsZero() && !now.Before(e.deadline) }
			c := old.without(due)
			if w := old.winner(); w.orphan && due(w) && l.allows(now, l.self, s.name, key, w.version) {
				c = l.adopt(s, key, c, w)
			}
			l.replace(s, key, old, c)
			if !slices.ContainsFunc(c, func(e liveEntry) bool { return !e.deadline.IsZero() }) {
				delete(s.timed, key)
			}
		}
	}
}

func (l *Live) sortedScopes() []*liveScope {
	return slices.SortedFunc(maps.Values(l.scopes), func(a, b *liveScope) int { return cmp.Compare(a.name, b.name) })
}

func (l *Live) allows(now time.Time, from roles.Member, scope, key string, v Version) bool {
	m := l.members.Members[from]
	_, err := l.members.Gate(roles.Writer{ID: m.ID, Role: m.Role, Simulator: true}, scope, key, routes.Realtime)
	return err == nil && v <= horizon(now)
}

// put sets one member's entry, unless that takes it past its limits.
func (l *Live) put(s *liveScope, key string, e liveEntry, q quota) bool {
	old, _ := s.cells.Get(key)
	if !l.fits(s, key, old, e, q) {
		return false
	}
	l.replace(s, key, old, old.with(e))
	return true
}

func (l *Live) fits(s *liveScope, key string, old cell, e liveEntry, q quota) bool {
	more := usage{1, len(key) + len(e.value)}
	if was, ok := old.of(e.from); ok {
		more = usage{0, len(e.value) - len(was.value)}
	}
	return s.usage[e.from].plus(more).within(q.scope) && l.totals[e.from].plus(more).within(q.total)
}

func (l *Live) editAll(s *liveScope, edit func(key string, c cell) cell) {
	s.cells.Copy().Scan(func(key string, old cell) bool {
		l.replace(s, key, old, edit(key, old))
		return true
	})
}

// replace is the one way that a cell changes. It withdraws this member's entry
// and any orphan that has lost, and notes what must be sent and shown.
func (l *Live) replace(s *liveScope, key string, old, c cell) {
	if len(old) == len(c) && (len(c) == 0 || &old[0] == &c[0]) {
		return
	}
	winner := c.winner()
	c = c.without(func(e liveEntry) bool { return (e.from == l.self || e.orphan) && e.from != winner.from })
	l.account(s, key, old, -1)
	l.account(s, key, c, +1)
	if len(c) == 0 {
		s.cells.Delete(key)
	} else {
		s.cells.Set(key, c)
	}
	was, _ := old.of(l.self)
	if is, _ := c.of(l.self); is.version != was.version && !s.queued[key] {
		s.queued[key], s.queue = true, append(s.queue, key)
	}
	if change := (Change{old.winner().record(s.name, key), winner.record(s.name, key)}); change.changed() {
		l.changes = append(l.changes, change)
	}
}

func (l *Live) account(s *liveScope, key string, c cell, sign int) {
	for _, e := range c {
		u := usage{sign, sign * (len(key) + len(e.value))}
		s.usage[e.from], l.totals[e.from] = s.usage[e.from].plus(u), l.totals[e.from].plus(u)
		if sign > 0 && !e.deadline.IsZero() {
			s.timed[key] = true
		}
	}
}

// winner returns the entry that is shown, or a zero one.
func (c cell) winner() (best liveEntry) {
	for _, e := range c {
		if e.allowed && e.beats(best) {
			best = e
		}
	}
	return best
}

func (e liveEntry) beats(o liveEntry) bool {
	switch {
	case e.version != o.version:
		return e.version > o.version
	case e.orphan != o.orphan:
		return o.orphan
	}
	return e.from.Compare(o.from) > 0
}

func (e liveEntry) record(scope, key string) Record {
	return Record{Map: scope, Key: key, Value: e.value, Version: e.version, Writer: e.from, Channel: routes.Realtime}
}

func (c cell) of(m roles.Member) (liveEntry, bool) {
	for _, e := range c {
		if e.from == m {
			return e, true
		}
	}
	return liveEntry{}, false
}

func (c cell) with(e liveEntry) cell {
	next := append(make(cell, 0, len(c)+1), e)
	for _, other := range c {
		if other.from != e.from {
			next = append(next, other)
		}
	}
	return next
}

// without returns c itself if nothing matches.
func (c cell) without(match func(liveEntry) bool) cell {
	if !slices.ContainsFunc(c, match) {
		return c
	}
	return slices.DeleteFunc(slices.Clone(c), match)
}

// OwnKey is a realtime value that this member is sending.
type OwnKey struct {
	Record
	View uint64 // the view that it leaves with, or 0 if it is kept
}

// Own returns the values that this member is sending, other than those that only run ahead of a durable write.
func (l *Live) Own() (own []OwnKey) {
	for _, s := range l.sortedScopes() {
		s.cells.Scan(func(key string, c cell) bool {
			if e, ok := c.of(l.self); ok && e.deadline.IsZero() {
				own = append(own, OwnKey{e.record(s.name, key), e.view})
			}
			return true
		})
	}
	return own
}
