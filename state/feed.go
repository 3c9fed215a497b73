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
	Seq     uint64   // 0 in a whole frame: the member is not in the scope
	Entries []FrameEntry
}

// FrameEntry is one key of a Frame.
type FrameEntry struct {
	_       struct{} `cbor:",toarray"`
	Key     string
	Version Version // 0 withdraws the key
	Value   []byte  // null erases it
	Kept    bool
}

const (
	frameSize       = 64 << 10 // a frame is closed once it passes this
	maxFrameEntries = frameSize / recordOverhead
	// What is held back of one member's frames: how many in one scope, and their size in all.
	maxHeldFrames = 256
	maxHeldSize   = 4 << 20
)

// feed follows one member's frames in one scope. When one is missed, later ones
// are held back until the member has sent its whole set.
type feed struct {
	seq      uint64 // of the last frame applied; 0 until the first whole one
	broken   bool   // a frame is missing
	asked    bool
	held     []Frame
	heldSize int
}

// NextFrame takes queued writes of one scope for sending. ok is false when there are none.
func (l *Live) NextFrame(scope string) (f Frame, ok bool) {
	s := l.scopes[scope]
	if s == nil || len(s.queue) == 0 {
		return f, false
	}
	for size := 0; size < frameSize && len(s.queue) > 0; s.queue = s.queue[1:] {
		key := s.queue[0]
		delete(s.queued, key)
		c, _ := s.cells.Get(key)
		e, _ := c.of(l.self)
		f.Entries = append(f.Entries, FrameEntry{Key: key, Version: e.version, Value: e.value, Kept: e.kept})
		size += len(key) + len(e.value) + recordOverhead
	}
	s.seq++
	f.Seq = s.seq
	return f, true
}

// Unsent returns the scopes for which NextFrame has something.
func (l *Live) Unsent() (scopes []string) {
	for name, s := range l.scopes {
		if len(s.queue) > 0 {
			scopes = append(scopes, name)
		}
	}
	slices.Sort(scopes)
	return scopes
}

// WholeFrame returns all of this member's keys in a scope.
func (l *Live) WholeFrame(scope string) (f Frame) {
	if s := l.scopes[scope]; s != nil {
		f.Seq = s.seq
		s.cells.Scan(func(key string, c cell) bool {
			if e, ok := c.of(l.self); ok {
				f.Entries = append(f.Entries, FrameEntry{Key: key, Version: e.version, Value: e.value, Kept: e.kept})
			}
			return true
		})
	}
	return f
}

// Positions returns the open scopes, each with the number of its last frame, for heartbeats.
func (l *Live) Positions() map[string]uint64 {
	at := make(map[string]uint64, len(l.scopes))
	for name, s := range l.scopes {
		at[name] = s.seq
	}
	return at
}

// Announce takes a live member's Positions. Frames travel apart from heartbeats,
// so one counts as lost only if it is still missing at the next heartbeat, or
// at once if the member says that it may have sent it before we were listening.
// It reports whether Missing has something to ask for.
func (l *Live) Announce(now time.Time, peer roles.Member, at map[string]uint64, atOnce bool) (missing bool) {
	previous := l.peers[peer]
	l.peers[peer] = at
	var left []string
	for name, s := range l.scopes {
		seq, in := at[name]
		switch f := s.feeds[peer]; {
		case !in && f != nil:
			left = append(left, name)
		case in && f == nil:
			s.feeds[peer], missing = &feed{}, true
		case in && (f.seq < previous[name] || atOnce && f.seq < seq):
			f.broken, missing = true, true
		}
	}
	slices.Sort(left) // so that the same inputs give the same order of changes
	for _, name := range left {
		l.dropFeed(now, l.scopes[name], peer)
	}
	return missing
}

// Depart drops the keys of a member that is no longer live.
func (l *Live) Depart(now time.Time, peer roles.Member) {
	delete(l.peers, peer)
	for _, s := range l.sortedScopes() {
		if s.feeds[peer] != nil {
			l.dropFeed(now, s, peer)
		}
	}
}

// Missing calls ask, once, for each whole frame that is needed.
func (l *Live) Missing(ask func(peer roles.Member, scope string)) {
	for name, s := range l.scopes {
		for peer, f := range s.feeds {
			if (f.seq == 0 || f.broken) && !f.asked {
				f.asked = true
				ask(peer, name)
			}
		}
	}
}

// Loaded reports whether every live member in the scope has sent its keys.
func (l *Live) Loaded(scope string) bool {
	if s := l.scopes[scope]; s != nil {
		for _, f := range s.feeds {
			if f.seq == 0 {
				return false
			}
		}
	}
	return true
}

// LoadedFrom reports whether a member has sent its keys in every open scope that it is in.
func (l *Live) LoadedFrom(peer roles.Member) bool {
	for _, s := range l.scopes {
		if f := s.feeds[peer]; f != nil && f.seq == 0 {
			return false
		}
	}
	return true
}

// Receive takes a frame of changes. It returns false if an earlier one is missing.
// One with more entries than NextFrame gives counts as lost.
func (l *Live) Receive(now time.Time, peer roles.Member, scope string, frame Frame) bool {
	s, f := l.feedOf(peer, scope)
	switch {
	case f == nil || frame.Seq <= f.seq || len(frame.Entries) > maxFrameEntries:
	case f.seq != 0 && frame.Seq == f.seq+1:
		f.seq = frame.Seq
		for _, e := range frame.Entries {
			l.mirror(now, s, peer, e)
		}
	default:
		f.broken = true
		f.held, f.heldSize = append(f.held, frame), f.heldSize+frame.size()
		room := maxHeldSize
		for _, other := range l.scopes {
			if o := other.feeds[peer]; o != nil && o != f {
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

// ReceiveWhole replaces the mirror of a member's keys in a scope.
func (l *Live) ReceiveWhole(now time.Time, peer roles.Member, scope string, frame Frame) {
	s, f := l.feedOf(peer, scope)
	if f == nil {
		return
	}
	if frame.Seq == 0 {
		l.dropFeed(now, s, peer)
		return
	}
	if f.seq != 0 && frame.Seq>>visitShift > f.seq>>visitShift { // it has left and come back between two heartbeats
		l.dropFeed(now, s, peer)
		*f = feed{held: f.held}
		s.feeds[peer] = f
	}
	frame.Entries = frame.Entries[:min(len(frame.Entries), maxLiveKeys)]
	if frame.Seq >= f.seq { // else the missing frames came after all
		present := make(map[string]bool, len(frame.Entries))
		for _, e := range frame.Entries {
			present[e.Key] = true
		}
		if s.usage[peer].keys > 0 {
			l.editAll(s, func(key string, c cell) cell {
				return c.without(func(e liveEntry) bool { return e.from == peer && !present[key] })
			})
		}
		for _, e := range frame.Entries {
			l.mirror(now, s, peer, e)
		}
		f.seq = frame.Seq
	}
	held := f.held
	*f = feed{seq: f.seq}
	for _, later := range held {
		if later.Seq == f.seq+1 { // past a gap, the next frame or heartbeat asks again
			l.Receive(now, peer, scope, later)
		}
	}
}

func (l *Live) feedOf(peer roles.Member, scope string) (*liveScope, *feed) {
	s := l.scopes[scope]
	if _, live := l.peers[peer]; s == nil || !live {
		return nil, nil
	}
	if s.feeds[peer] == nil { // its frame came ahead of its heartbeat
		s.feeds[peer] = &feed{}
	}
	return s, s.feeds[peer]
}

func (l *Live) mirror(now time.Time, s *liveScope, peer roles.Member, e FrameEntry) {
	if e.Version != 0 && roles.CheckKey(e.Key) == nil && (e.Value == nil || value.Check(e.Value) == nil) {
		entry := liveEntry{from: peer, version: e.Version, value: e.Value, allowed: l.allows(now, peer, s.name, e.Key, e.Version)}
		if e.Kept && e.Value != nil {
			r := l.members.Table.Resolve(e.Key)
			entry.kept = r.Movable() || r.Row.Keep
		}
		if l.put(s, e.Key, entry, mirrorQuota) {
			return
		}
	}
	old, _ := s.cells.Get(e.Key)
	l.replace(s, e.Key, old, old.without(func(e liveEntry) bool { return e.from == peer }))
}

// dropFeed removes a member's keys from a scope. Its kept ones go to an heir:
// the authority, or else the member with the lowest id that is in the scope and
// may write them. If the authority itself has gone, they wait for its successor.
func (l *Live) dropFeed(now time.Time, s *liveScope, peer roles.Member) {
	delete(s.feeds, peer)
	present := append(slices.Collect(maps.Keys(s.feeds)), l.self)
	slices.SortFunc(present, roles.Member.Compare)
	if at := slices.Index(present, s.authority); at >= 0 {
		present[0], present[at] = present[at], present[0]
	}
	l.editAll(s, func(key string, c cell) cell {
		w := c.winner()
		if !w.orphan && (w.from != peer || !w.kept) {
			return c.without(func(e liveEntry) bool { return e.from == peer })
		}
		c = c.without(func(e liveEntry) bool { return e.from == peer || e.orphan })
		heir := slices.IndexFunc(present, func(m roles.Member) bool { return l.allows(now, m, s.name, key, w.version) })
		switch {
		case heir < 0:
			return c
		case present[heir] == l.self && (s.authority != peer || len(present) == 1):
			return l.adopt(s, key, c, w)
		}
		w.orphan, w.deadline = true, now.Add(orphanWait)
		return c.with(w)
	})
}

// SetAuthority names a scope's authority, or zero for none. If it is this
// member, it takes over the kept keys that are waiting for an heir.
func (l *Live) SetAuthority(now time.Time, scope string, authority roles.Member) {
	s := l.scopes[scope]
	if s == nil || s.authority == authority {
		return
	}
	if s.authority = authority; authority != l.self {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(s.timed)) {
		old, _ := s.cells.Get(key)
		if w := old.winner(); w.orphan && l.allows(now, l.self, scope, key, w.version) {
			l.replace(s, key, old, l.adopt(s, key, old, w))
		}
	}
}

// Keeps reports whether any member's key in a scope is one that outlives its writer.
func (l *Live) Keeps(scope string) (found bool) {
	if s := l.scopes[scope]; s != nil {
		s.cells.Scan(func(_ string, c cell) bool {
			found = c.winner().kept
			return !found
		})
	}
	return found
}

// Follows reports whether a live member has said that it is in a scope.
func (l *Live) Follows(peer roles.Member, scope string) bool {
	_, in := l.peers[peer][scope]
	return in
}

// adopt returns c with e as this member's own, if it has room. The version stays,
// so that it never beats a later write by the old writer.
func (l *Live) adopt(s *liveScope, key string, c cell, e liveEntry) cell {
	own := liveEntry{from: l.self, version: e.version, value: e.value, kept: true, allowed: true}
	if !l.fits(s, key, c, own, heirQuota) {
		return c
	}
	return c.with(own)
}

func (f Frame) size() (n int) {
	for _, e := range f.Entries {
		n += len(e.Key) + len(e.Value) + recordOverhead
	}
	return n
}
