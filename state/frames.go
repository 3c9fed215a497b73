package state

import (
	"maps"
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

// Frame is a numbered part of one member's realtime keys in one scope: those
// that changed since the frame before, or all of them.
type Frame struct {
	_       struct{} `cbor:",toarray"`
	Seq     uint64   // 0 in a snapshot: the member is not in the scope
	Entries []FrameEntry
}

// FrameEntry is one key of a Frame.
type FrameEntry struct {
	_       struct{} `cbor:",toarray"`
	Key     string
	Version Version // 0 withdraws the key
	Value   []byte  // null erases it
	Kept    bool
	ID      uint64 // by which updates name it, or 0
	Guest   []byte // the member that wrote it, if that is a guest of the sender
}

const (
	frameSize       = 64 << 10 // a frame is closed once it passes this
	maxFrameEntries = frameSize / recordOverhead
	// What is held back of one member's frames: how many in one scope, and their size in all.
	maxHeldFrames = 256
	maxHeldSize   = 4 << 20
)

// window is the receive window for one member's frames in one scope. When a
// frame is missed, later ones are held back until the member has sent a snapshot of its keys.
type window struct {
	seq      uint64 // of the last frame applied; 0 until the first snapshot
	broken   bool   // a frame is missing
	asked    bool
	held     []Frame
	heldSize int
}

// Announce takes a live member's Positions. Frames travel apart from heartbeats,
// so one counts as lost only if it is still missing at the next heartbeat, or
// at once if the member says that it may have sent it before we were listening.
// It reports whether Missing has something to ask for.
func (rt *Realtime) Announce(now time.Time, peer roles.Member, at map[string]uint64, atOnce bool) (missing bool) {
	previous := rt.peers[peer]
	rt.peers[peer] = at
	var left []string
	for name, s := range rt.scopes {
		seq, in := at[name]
		switch f := s.windows[peer]; {
		case !in && f != nil:
			left = append(left, name)
		case in && f == nil:
			s.windows[peer], missing = &window{}, true
		case in && (f.seq < previous[name] || atOnce && f.seq < seq):
			f.broken, missing = true, true
		}
	}
	slices.Sort(left) // so that the same inputs give the same order of changes
	for _, name := range left {
		rt.dropWindow(now, rt.scopes[name], peer)
	}
	return missing
}

// Depart drops the keys of a member that is no longer live.
func (rt *Realtime) Depart(now time.Time, peer roles.Member) {
	defer delete(rt.present, peer)
	delete(rt.peers, peer)
	for _, s := range rt.sortedScopes() {
		if s.windows[peer] != nil {
			rt.dropWindow(now, s, peer)
		}
	}
}

// Missing calls ask, once, for each snapshot that is needed.
func (rt *Realtime) Missing(ask func(peer roles.Member, scope string)) {
	for name, s := range rt.scopes {
		for peer, f := range s.windows {
			if (f.seq == 0 || f.broken) && !f.asked {
				f.asked = true
				ask(peer, name)
			}
		}
	}
}

// Loaded reports whether every live member in the scope has sent its keys.
func (rt *Realtime) Loaded(scope string) bool {
	if s := rt.scopes[scope]; s != nil {
		for _, f := range s.windows {
			if f.seq == 0 {
				return false
			}
		}
	}
	return true
}

// LoadedFrom reports whether a member has sent its keys in every open scope that it is in.
func (rt *Realtime) LoadedFrom(peer roles.Member) bool {
	for _, s := range rt.scopes {
		if f := s.windows[peer]; f != nil && f.seq == 0 {
			return false
		}
	}
	return true
}

// Receive takes a frame of changes. It returns false if an earlier one is missing.
// One with more entries than NextFrame gives counts as lost.
func (rt *Realtime) Receive(now time.Time, peer roles.Member, scope string, frame Frame) bool {
	s, f := rt.windowOf(peer, scope)
	switch {
	case f == nil || frame.Seq <= f.seq || len(frame.Entries) > maxFrameEntries:
	case f.seq != 0 && frame.Seq == f.seq+1:
		f.seq = frame.Seq
		for _, e := range frame.Entries {
			rt.mirror(now, s, peer, e)
		}
	default:
		f.broken = true
		f.held, f.heldSize = append(f.held, frame), f.heldSize+frame.size()
		room := maxHeldSize
		for _, other := range rt.scopes {
			if o := other.windows[peer]; o != nil && o != f {
				room -= o.heldSize
			}
		}
		for len(f.held) > maxHeldFrames || f.heldSize > room {
			f.heldSize -= f.held[0].size()
			f.held[0], f.held = Frame{}, f.held[1:]
		}
		return false
	}
	return true
}

// ReceiveSnapshot replaces the mirror of a member's keys in a scope.
func (rt *Realtime) ReceiveSnapshot(now time.Time, peer roles.Member, scope string, frame Frame) {
	s, f := rt.windowOf(peer, scope)
	if f == nil {
		return
	}
	if frame.Seq == 0 {
		rt.dropWindow(now, s, peer)
		return
	}
	if f.seq != 0 && frame.Seq>>visitShift > f.seq>>visitShift { // it has left and come back between two heartbeats
		rt.dropWindow(now, s, peer)
		*f = window{held: f.held}
		s.windows[peer] = f
	}
	frame.Entries = frame.Entries[:min(len(frame.Entries), maxRealtimeKeys)]
	if frame.Seq >= f.seq { // else the missing frames came after all
		present := make(map[string]bool, len(frame.Entries))
		for _, e := range frame.Entries {
			present[e.Key] = true
		}
		if s.usage[peer].keys > 0 {
			rt.editAll(s, func(key string, c cell) cell {
				return c.without(func(e realtimeEntry) bool { return e.from == peer && !present[key] })
			})
		}
		for _, e := range frame.Entries {
			rt.mirror(now, s, peer, e)
		}
		f.seq = frame.Seq
	}
	held := f.held
	*f = window{seq: f.seq}
	for _, later := range held {
		if later.Seq == f.seq+1 { // past a gap, the next frame or heartbeat asks again
			rt.Receive(now, peer, scope, later)
		}
	}
}

func (rt *Realtime) windowOf(peer roles.Member, scope string) (*realtimeScope, *window) {
	s := rt.scopes[scope]
	if _, live := rt.peers[peer]; s == nil || !live {
		return nil, nil
	}
	if s.windows[peer] == nil { // its frame came ahead of its heartbeat
		s.windows[peer] = &window{}
	}
	return s, s.windows[peer]
}

func (rt *Realtime) mirror(now time.Time, s *realtimeScope, peer roles.Member, e FrameEntry) {
	old, _ := s.cells.Get(e.Key)
	if was, _ := old.of(peer); e.ID != 0 && was.id == e.ID && was.version > e.Version { // an update has overtaken it
		return
	}
	if e.Version != 0 && roles.CheckKey(e.Key) == nil && (e.Value == nil || value.Check(e.Value) == nil) {
		entry := realtimeEntry{from: peer, version: e.Version, value: e.Value}
		copy(entry.guest[:], e.Guest)
		if _, taken := rt.ids[keyID{peer, e.ID}]; e.Value != nil && (!taken || old.names(realtimeEntry{from: peer, id: e.ID})) {
			entry.id = e.ID
		}
		if e.Kept && e.Value != nil {
			r := rt.members.Table.Resolve(e.Key)
			entry.kept = r.Movable() || r.Row.Keep
		}
		entry.allowed = rt.allowsEntry(now, s.name, e.Key, entry)
		if rt.put(s, e.Key, entry, mirrorQuota) {
			return
		}
	}
	rt.replace(s, e.Key, old, old.without(func(e realtimeEntry) bool { return e.from == peer }))
}

// dropWindow removes a member's keys from a scope. Its kept ones go to an heir:
// the authority, or else the member with the lowest id that is in the scope and
// may write them. If the authority itself has gone, they wait for its successor.
func (rt *Realtime) dropWindow(now time.Time, s *realtimeScope, peer roles.Member) {
	delete(s.windows, peer)
	present := append(slices.Collect(maps.Keys(s.windows)), rt.self)
	slices.SortFunc(present, roles.Member.Compare)
	if at := slices.Index(present, s.authority); at >= 0 {
		present[0], present[at] = present[at], present[0]
	}
	rt.editAll(s, func(key string, c cell) cell {
		w := c.winner()
		if !w.orphan && (w.from != peer || !w.kept) {
			return c.without(func(e realtimeEntry) bool { return e.from == peer })
		}
		c = c.without(func(e realtimeEntry) bool { return e.from == peer || e.orphan })
		heir := slices.IndexFunc(present, func(m roles.Member) bool { return rt.allows(now, m, s.name, key, w.version) })
		switch {
		case heir < 0:
			return c
		case present[heir] == rt.self && (s.authority != peer || len(present) == 1):
			return rt.adopt(s, key, c, w)
		}
		w.orphan, w.deadline, w.id = true, now.Add(orphanWait), 0
		return c.with(w)
	})
}

// SetAuthority names a scope's authority, or zero for none. If it is this
// member, it takes over the kept keys that are waiting for an heir.
func (rt *Realtime) SetAuthority(now time.Time, scope string, authority roles.Member) {
	s := rt.scopes[scope]
	if s == nil || s.authority == authority {
		return
	}
	s.authority = authority
	if authority != rt.self {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(s.timed)) {
		old, _ := s.cells.Get(key)
		if w := old.winner(); w.orphan && rt.allows(now, rt.self, scope, key, w.version) {
			rt.replace(s, key, old, rt.adopt(s, key, old, w))
		}
	}
}

// Keeps reports whether any member's key in a scope is one that outlives its writer.
func (rt *Realtime) Keeps(scope string) (found bool) {
	if s := rt.scopes[scope]; s != nil {
		s.cells.Scan(func(_ string, c cell) bool {
			found = c.winner().kept
			return !found
		})
	}
	return found
}

// Follows reports whether a live member has said that it is in a scope.
func (rt *Realtime) Follows(peer roles.Member, scope string) bool {
	_, in := rt.peers[peer][scope]
	return in
}

// adopt returns c with e as this member's own, if it has room. The version stays,
// so that it never beats a later write by the old writer.
func (rt *Realtime) adopt(s *realtimeScope, key string, c cell, e realtimeEntry) cell {
	own := realtimeEntry{from: rt.self, version: e.version, value: e.value, kept: true, allowed: true}
	if !rt.fits(s, key, c, own, heirQuota) {
		return c
	}
	return c.with(own)
}

func (f Frame) size() (n int) {
	for _, e := range f.Entries {
		n += len(e.Key) + len(e.Value) + len(e.Guest) + recordOverhead
	}
	return n
}
