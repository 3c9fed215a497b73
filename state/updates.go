package state

import (
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

// This file is the receiving end of the updates of sending.go.

// keyID is a member's short name for one of its keys, in any scope.
type keyID struct {
	member roles.Member
	id     uint64
}

// keyIDs finds the mirrored entries that have an id.
type keyIDs map[keyID]place

// follow takes a change to a cell.
func (ids keyIDs) follow(p place, old, c cell) {
	for _, e := range old {
		if e.id != 0 && !c.names(e) {
			delete(ids, keyID{e.from, e.id})
		}
	}
	for _, e := range c {
		if e.id != 0 && !old.names(e) {
			ids[keyID{e.from, e.id}] = p
		}
	}
}

func (c cell) names(e realtimeEntry) bool {
	return slices.ContainsFunc(c, func(other realtimeEntry) bool { return other.id == e.id && other.from == e.from })
}

// ReceiveUpdate takes a member's update. It returns the key's scope, and false if the update is unknown, out of date or malformed.
func (rt *Realtime) ReceiveUpdate(now time.Time, peer roles.Member, u KeyUpdate) (scope string, taken bool) {
	p, known := rt.ids[keyID{peer, u.ID}]
	if !known {
		return "", false
	}
	s := rt.scopes[p.mapID]
	c, _ := s.cells.Get(p.key)
	e, _ := c.of(peer)
	if u.Version <= e.version || value.Check(u.Value) != nil {
		return "", false
	}
	e.version, e.value = u.Version, u.Value
	e.allowed = rt.allowsEntry(now, s.name, p.key, e)
	return s.name, rt.put(s, p.key, e, mirrorQuota)
}
