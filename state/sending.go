package state

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

// A member's realtime keys leave it in two ways. A Frame is numbered, and one that is lost is repaired (frames.go). It carries
// every change but those of a key that is in motion, and gives each key a short id. Those changes go as updates, which stand alone
// and may be lost or left out. When such a key comes to rest, its value goes in a frame once more, so the last value always arrives.

const (
	// A key is in motion for as long as it changes again within restTime.
	restTime = 300 * time.Millisecond
	// An update is lost if it overtakes the frame with its id, so that gets a head start.
	headStart = 100 * time.Millisecond
)

// KeyUpdate is a new value of a key whose id its receiver has from a frame. It can neither make a key nor bring one back.
type KeyUpdate struct {
	ID      uint64
	Version Version
	Value   value.Value
}

// sender is what this member has yet to send of one scope.
type sender struct {
	seq     uint64   // of the last frame
	changed keyQueue // since the last TakeUpdates
	owed    keyQueue // to the next frame
	sent    map[string]*sentKey
	moving  map[string]*sentKey // those whose latest value has gone only as an update
}

// sentKey is a value that receivers know by an id. The id lasts only while the key keeps a value, and its version rises.
type sentKey struct {
	id             uint64
	named, changed time.Duration
}

// keyQueue holds each key once, in the order in which they first came.
type keyQueue struct {
	keys   []string
	queued map[string]bool
}

func (q *keyQueue) add(key string) {
	if q.queued == nil {
		q.queued = map[string]bool{}
	}
	if !q.queued[key] {
		q.queued[key], q.keys = true, append(q.keys, key)
	}
}

func (q *keyQueue) take() (key string) {
	key, q.keys = q.keys[0], q.keys[1:]
	delete(q.queued, key)
	return key
}

func (q *keyQueue) empty() bool { return len(q.keys) == 0 }

// noteOwn follows a change to this member's entry for a key.
func (rt *Realtime) noteOwn(s *realtimeScope, key string, was, is realtimeEntry) {
	if is.value == nil || is.version < was.version || is.kept != was.kept || is.guest != was.guest {
		delete(s.sent, key)
		delete(s.moving, key)
	}
	s.changed.add(key)
	rt.changed[s.name] = true
}

// Changed returns the scopes in which this member's keys have changed since TakeUpdates.
func (rt *Realtime) Changed() []string { return sortedNames(rt.changed) }

// Owed returns the scopes for which NextFrame has something.
func (rt *Realtime) Owed() []string { return sortedNames(rt.owed) }

func sortedNames(set map[string]bool) []string {
	if len(set) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(set))
}

// TakeUpdates returns the changes to the keys of a scope that are in motion, and leaves the others to NextFrame. now is a monotonic clock.
func (rt *Realtime) TakeUpdates(scope string, now time.Duration) (updates []KeyUpdate) {
	s := rt.scopes[scope]
	delete(rt.changed, scope)
	for s != nil && !s.changed.empty() {
		key := s.changed.take()
		k := s.sent[key]
		if k != nil && now-k.changed < restTime && now-k.named >= headStart {
			e := rt.own(s, key)
			updates, s.moving[key] = append(updates, KeyUpdate{k.id, e.version, e.value}), k
			rt.restCheck = earlier(rt.restCheck, now+restTime)
		} else {
			rt.owe(s, key)
		}
		if k != nil {
			k.changed = now
		}
	}
	return updates
}

func earlier(deadline, other time.Duration) time.Duration {
	if deadline == 0 {
		return other
	}
	return min(deadline, other)
}

func (rt *Realtime) own(s *realtimeScope, key string) realtimeEntry {
	c, _ := s.cells.Get(key)
	e, _ := c.of(rt.self)
	return e
}

func (rt *Realtime) owe(s *realtimeScope, key string) {
	s.owed.add(key)
	rt.owed[s.name] = true
}

// RestCheck returns the time at which Rest is next due, or 0.
func (rt *Realtime) RestCheck() time.Duration { return rt.restCheck }

// Rest leaves to NextFrame the keys that have stopped moving.
func (rt *Realtime) Rest(now time.Duration) {
	if rt.restCheck == 0 || now < rt.restCheck {
		return
	}
	rt.restCheck = 0
	for _, s := range rt.scopes {
		var resting []string
		for key, k := range s.moving {
			if due := k.changed + restTime; due <= now {
				resting = append(resting, key)
			} else { // not at once, or many keys would each wake the room
				rt.restCheck = earlier(rt.restCheck, max(due, now+restTime/6))
			}
		}
		slices.Sort(resting)
		for _, key := range resting {
			delete(s.moving, key)
			rt.owe(s, key)
		}
	}
}

// NextFrame takes some of what is owed in a scope. ok is false when nothing is. It comes straight after TakeUpdates.
func (rt *Realtime) NextFrame(scope string, now time.Duration) (f Frame, ok bool) {
	s := rt.scopes[scope]
	if s == nil || s.owed.empty() {
		return f, false
	}
	for size := 0; size < frameSize && !s.owed.empty(); {
		key := s.owed.take()
		e := rt.own(s, key)
		if e.value != nil && s.sent[key] == nil {
			rt.lastID++
			s.sent[key] = &sentKey{id: rt.lastID, named: now, changed: now}
		}
		delete(s.moving, key)
		f.Entries = append(f.Entries, s.frameEntry(key, e))
		size += len(key) + len(e.value) + recordOverhead
	}
	if s.owed.empty() {
		delete(rt.owed, scope)
	}
	s.seq++
	f.Seq = s.seq
	return f, true
}

func (s *sender) frameEntry(key string, e realtimeEntry) FrameEntry {
	out := FrameEntry{Key: key, Version: e.version, Value: e.value, Kept: e.kept}
	if e.guest != (roles.Member{}) {
		out.Guest = bytes.Clone(e.guest[:])
	}
	if k := s.sent[key]; k != nil {
		out.ID = k.id
	}
	return out
}

// Snapshot returns all of this member's keys in a scope.
func (rt *Realtime) Snapshot(scope string) (f Frame) {
	if s := rt.scopes[scope]; s != nil {
		f.Seq = s.seq
		s.cells.Scan(func(key string, c cell) bool {
			if e, ok := c.of(rt.self); ok {
				f.Entries = append(f.Entries, s.frameEntry(key, e))
			}
			return true
		})
	}
	return f
}

// Positions returns the open scopes, each with the number of its last frame, for heartbeats.
func (rt *Realtime) Positions() map[string]uint64 {
	at := make(map[string]uint64, len(rt.scopes))
	for name, s := range rt.scopes {
		at[name] = s.seq
	}
	return at
}
