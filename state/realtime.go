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
	maxRealtimeKeys = 100_000
	MaxRealtimeSize = 16 << 20
)

// Limits on those that it holds in all scopes together.
const (
	maxRoomRealtimeKeys = 250_000
	maxRoomRealtimeSize = 32 << 20
)

// Limits on a guest's part of its host's.
const (
	maxGuestRealtimeKeys = 4096
	maxGuestRealtimeSize = 1 << 20
)

// quota bounds what one member holds in a scope, and in all scopes together.
type quota struct{ scope, total usage }

var (
	ownQuota = quota{usage{maxRealtimeKeys, MaxRealtimeSize}, usage{maxRoomRealtimeKeys, maxRoomRealtimeSize}}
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

// Realtime holds a room's realtime keys for the scopes that this node is in: ""
// for the room-wide keys, and one for each map.
//
// Each member sends its own set of keys, and mirrors everyone else's. A key's
// value is the newest in any set, and a member withdraws its own when it sees a
// newer one. Members with exact mirrors therefore agree; frames.go keeps them
// exact. A host's set includes its guests' keys (realtimeguest.go). Realtime does no I/O and is not safe for concurrent use.
type Realtime struct {
	self    roles.Member
	members *roles.State
	scopes  map[string]*realtimeScope
	peers   map[roles.Member]map[string]uint64     // each live member's scopes, as it last announced them
	totals  map[roles.Member]usage                 // over all scopes
	guests  map[roles.Member]usage                 // each of this member's guests' part of its total
	present map[roles.Member]map[roles.Member]bool // each other host's guests that are online
	opened  uint64                                 // scopes opened so far
	ids     keyIDs
	changes []Change

	// These are for sending.
	changed, owed map[string]bool // the scopes whose queue of that name has keys
	lastID        uint64
	restCheck     time.Duration
}

type realtimeScope struct {
	name    string
	cells   btree.Map[string, cell]
	timed   map[string]bool // keys that may have an entry with a deadline
	usage   map[roles.Member]usage
	windows map[roles.Member]*window
	sender

	authority roles.Member // the first heir of kept keys
}

type usage struct{ keys, size int }

func (u usage) plus(o usage) usage { return usage{u.keys + o.keys, u.size + o.size} }

func (u usage) times(n, over int) usage { return usage{u.keys * n / over, u.size * n / over} }

func (u usage) within(limit usage) bool { return u.keys <= limit.keys && u.size <= limit.size }

// cell holds each member's entry for one key. It is never modified in place,
// because readings share it.
type cell []realtimeEntry

type realtimeEntry struct {
	from     roles.Member
	guest    roles.Member // who wrote it, if that is a guest of from
	version  Version
	value    value.Value // nil for an erase
	kept     bool        // it outlives its writer
	allowed  bool        // it passes the gate today; one that does not is never shown
	orphan   bool        // its writer has left, and its heir has yet to send it
	id       uint64      // of a mirrored entry: what its updates name it by, or 0
	view     uint64      // of an own entry: the view that it leaves with, or 0
	deadline time.Time   // when an own entry or an orphan expires, if not zero
}

// NewRealtime returns the realtime state of a room, with only its room-wide scope open.
func NewRealtime(self roles.Member, members *roles.State) *Realtime {
	rt := &Realtime{
		self: self, members: members, scopes: map[string]*realtimeScope{},
		peers: map[roles.Member]map[string]uint64{}, totals: map[roles.Member]usage{}, ids: keyIDs{},
		guests: map[roles.Member]usage{}, present: map[roles.Member]map[roles.Member]bool{},
		changed: map[string]bool{}, owed: map[string]bool{},
	}
	rt.Open("")
	return rt
}

// Open starts to follow a scope.
func (rt *Realtime) Open(scope string) {
	if rt.scopes[scope] != nil {
		return
	}
	rt.opened++
	s := &realtimeScope{
		name: scope, timed: map[string]bool{}, usage: map[roles.Member]usage{}, windows: map[roles.Member]*window{},
		// A gap tells peers that what they mirrored before is gone.
		sender: sender{seq: rt.opened << visitShift, sent: map[string]*sentKey{}, moving: map[string]*sentKey{}},
	}
	for peer, announced := range rt.peers {
		if _, in := announced[scope]; in {
			s.windows[peer] = &window{}
		}
	}
	rt.scopes[scope] = s
}

// Close forgets a scope.
func (rt *Realtime) Close(scope string) {
	if s := rt.scopes[scope]; s != nil {
		s.cells.Scan(func(key string, c cell) bool {
			rt.account(s, key, c, -1)
			rt.ids.follow(place{scope, key}, c, nil)
			return true
		})
	}
	delete(rt.scopes, scope)
	delete(rt.changed, scope)
	delete(rt.owed, scope)
}

// IsOpen reports whether a scope is being followed.
func (rt *Realtime) IsOpen(scope string) bool { return rt.scopes[scope] != nil }

// TakeChanges returns the changes of winner since the last call.
func (rt *Realtime) TakeChanges() []Change {
	changes := rt.changes
	rt.changes = nil
	return changes
}

// Get returns the winning realtime write to a key, and whether it is kept.
func (rt *Realtime) Get(scope, key string) (r Record, kept bool) {
	var c cell
	if s := rt.scopes[scope]; s != nil {
		c, _ = s.cells.Get(key)
	}
	w := c.winner()
	return w.record(scope, key), w.kept
}

// RealtimeWrite is a realtime write by this member that has passed the gate.
type RealtimeWrite struct {
	Map, Key string
	Value    value.Value // nil erases
	Version  Version
	Guest    roles.Member // the guest that makes it, or zero
	View     uint64       // the view that it leaves with
	Kept     bool         // it outlives the view, and this node
	Fleeting bool         // it only runs ahead of a durable write
}

// Set applies a write in an open scope, and queues it for sending.
func (rt *Realtime) Set(now time.Time, w RealtimeWrite) error {
	s := rt.scopes[w.Map]
	if s == nil {
		return roles.NotReady.Errorf("this node is no longer in the map %q", w.Map)
	}
	e := realtimeEntry{from: rt.self, guest: w.Guest, version: w.Version, value: w.Value, allowed: true}
	switch {
	case w.Value == nil || w.Fleeting:
		e.deadline = now.Add(lingering)
	case w.Kept:
		e.kept = true
	default:
		e.view = w.View
	}
	if !rt.fitsGuest(w.Guest, s, w.Key, w.Value) {
		return errGuestFull
	}
	if !rt.put(s, w.Key, e, quotaFor(w.Guest)) {
		return errRealtimeFull
	}
	return nil
}

var errRealtimeFull = roles.TooLarge.Errorf("this node holds its limit of %d realtime keys or %d MiB in one map, or of %d or %d MiB in the room; erase some, or route them as durable",
	maxRealtimeKeys, MaxRealtimeSize>>20, ownQuota.total.keys, ownQuota.total.size>>20)

// CheckFits returns the error that Set would give for lack of room for this key and value.
func (rt *Realtime) CheckFits(guest roles.Member, scope, key string, v value.Value) error {
	if s := rt.scopes[scope]; s != nil {
		if !rt.fitsGuest(guest, s, key, v) {
			return errGuestFull
		}
		if old, _ := s.cells.Get(key); !rt.fits(s, key, old, realtimeEntry{from: rt.self, value: v}, quotaFor(guest)) {
			return errRealtimeFull
		}
	}
	return nil
}

// DropView withdraws the keys that a view wrote in a scope.
func (rt *Realtime) DropView(view uint64, scope string) {
	if s := rt.scopes[scope]; s != nil && s.usage[rt.self].keys > 0 {
		rt.editAll(s, func(_ string, c cell) cell {
			return c.without(func(e realtimeEntry) bool { return e.view == view })
		})
	}
}

// SetMembers runs the gate again on every key, after the membership has changed.
func (rt *Realtime) SetMembers(now time.Time, members *roles.State) {
	rt.members = members
	for _, s := range rt.sortedScopes() {
		rt.editAll(s, func(key string, c cell) cell {
			c = slices.Clone(c)
			for i, e := range c {
				c[i].allowed = rt.allowsEntry(now, s.name, key, e)
			}
			return c
		})
	}
}

// Tick expires what has lingered, and takes over the kept keys that no heir has.
func (rt *Realtime) Tick(now time.Time) {
	for _, s := range rt.sortedScopes() {
		for _, key := range slices.Sorted(maps.Keys(s.timed)) {
			old, _ := s.cells.Get(key)
			due := func(e realtimeEntry) bool { return !e.deadline.IsZero() && !now.Before(e.deadline) }
			c := old.without(due)
			if w := old.winner(); w.orphan && due(w) && rt.allows(now, rt.self, s.name, key, w.version) {
				c = rt.adopt(s, key, c, w)
			}
			rt.replace(s, key, old, c)
			if !slices.ContainsFunc(c, func(e realtimeEntry) bool { return !e.deadline.IsZero() }) {
				delete(s.timed, key)
			}
		}
	}
}

func (rt *Realtime) sortedScopes() []*realtimeScope {
	return slices.SortedFunc(maps.Values(rt.scopes), func(a, b *realtimeScope) int { return cmp.Compare(a.name, b.name) })
}

func (rt *Realtime) allows(now time.Time, from roles.Member, scope, key string, v Version) bool {
	m := rt.members.Members[from]
	_, err := rt.members.Gate(roles.Writer{ID: m.ID, Role: m.Role, Simulator: true}, scope, key, routes.Realtime)
	return err == nil && v <= horizon(now)
}

// put sets one member's entry, unless that takes it past its limits.
func (rt *Realtime) put(s *realtimeScope, key string, e realtimeEntry, q quota) bool {
	old, _ := s.cells.Get(key)
	if !rt.fits(s, key, old, e, q) {
		return false
	}
	rt.replace(s, key, old, old.with(e))
	return true
}

func (rt *Realtime) fits(s *realtimeScope, key string, old cell, e realtimeEntry, q quota) bool {
	more := usage{1, len(key) + len(e.value)}
	if was, ok := old.of(e.from); ok {
		more = usage{0, len(e.value) - len(was.value)}
	}
	return s.usage[e.from].plus(more).within(q.scope) && rt.totals[e.from].plus(more).within(q.total)
}

func (rt *Realtime) editAll(s *realtimeScope, edit func(key string, c cell) cell) {
	s.cells.Copy().Scan(func(key string, old cell) bool {
		rt.replace(s, key, old, edit(key, old))
		return true
	})
}

// replace is the one way that a cell changes. It withdraws this member's entry
// and any orphan that has lost, and notes what must be sent and shown.
func (rt *Realtime) replace(s *realtimeScope, key string, old, c cell) {
	if len(old) == len(c) && (len(c) == 0 || &old[0] == &c[0]) {
		return
	}
	winner := c.winner()
	c = c.without(func(e realtimeEntry) bool { return (e.from == rt.self || e.orphan) && e.from != winner.from })
	rt.account(s, key, old, -1)
	rt.account(s, key, c, +1)
	rt.ids.follow(place{s.name, key}, old, c)
	if len(c) == 0 {
		s.cells.Delete(key)
	} else {
		s.cells.Set(key, c)
	}
	was, _ := old.of(rt.self)
	if is, _ := c.of(rt.self); is.version != was.version || is.guest != was.guest {
		rt.noteOwn(s, key, was, is)
	}
	if change := (Change{old.winner().record(s.name, key), winner.record(s.name, key)}); change.changed() {
		rt.changes = append(rt.changes, change)
	}
}

func (rt *Realtime) account(s *realtimeScope, key string, c cell, sign int) {
	for _, e := range c {
		u := usage{sign, sign * (len(key) + len(e.value))}
		s.usage[e.from], rt.totals[e.from] = s.usage[e.from].plus(u), rt.totals[e.from].plus(u)
		if e.from == rt.self && e.guest != (roles.Member{}) {
			rt.guests[e.guest] = rt.guests[e.guest].plus(u)
		}
		if sign > 0 && !e.deadline.IsZero() {
			s.timed[key] = true
		}
	}
}

// winner returns the entry that is shown, or a zero one.
func (c cell) winner() (best realtimeEntry) {
	for _, e := range c {
		if e.allowed && e.beats(best) {
			best = e
		}
	}
	return best
}

func (e realtimeEntry) beats(o realtimeEntry) bool {
	switch {
	case e.version != o.version:
		return e.version > o.version
	case e.orphan != o.orphan:
		return o.orphan
	}
	return e.from.Compare(o.from) > 0
}

func (e realtimeEntry) record(scope, key string) Record {
	return Record{Map: scope, Key: key, Value: e.value, Version: e.version, Writer: cmp.Or(e.guest, e.from), Channel: routes.Realtime}
}

func (c cell) of(m roles.Member) (realtimeEntry, bool) {
	for _, e := range c {
		if e.from == m {
			return e, true
		}
	}
	return realtimeEntry{}, false
}

func (c cell) with(e realtimeEntry) cell {
	next := cell{e} // mostly a key has one writer
	for _, other := range c {
		if other.from != e.from {
			next = append(next, other)
		}
	}
	return next
}

// without returns c itself if nothing matches.
func (c cell) without(match func(realtimeEntry) bool) cell {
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
func (rt *Realtime) Own() (own []OwnKey) {
	for _, s := range rt.sortedScopes() {
		s.cells.Scan(func(key string, c cell) bool {
			if e, ok := c.of(rt.self); ok && e.deadline.IsZero() {
				own = append(own, OwnKey{e.record(s.name, key), e.view})
			}
			return true
		})
	}
	return own
}
