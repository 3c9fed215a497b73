package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

// A host sends its guests' realtime keys in its own set, each marked with its guest. A receiver runs the gate for that
// guest, and shows the key only if the membership says that it is the sender's, and the sender says that it is online.

var (
	guestQuota   = usage{maxGuestRealtimeKeys, maxGuestRealtimeSize}
	errGuestFull = roles.TooLarge.Errorf("a guest may hold %d realtime keys and %d MiB, and an erase counts as a key for %v; erase some, or route them as durable",
		maxGuestRealtimeKeys, maxGuestRealtimeSize>>20, lingering)
)

// quotaFor returns how far a write may fill this member's set. Guests leave their host room for keys of its own, as kept keys do.
func quotaFor(guest roles.Member) quota {
	if guest != (roles.Member{}) {
		return heirQuota
	}
	return ownQuota
}

// SetGuests takes over the set of another member's guests that are online. That travels apart from
// its frames, so a guest's keys appear no sooner than the guest does, and are gone no later.
func (rt *Realtime) SetGuests(now time.Time, host roles.Member, online map[roles.Member]bool) {
	if maps.Equal(rt.present[host], online) {
		return
	}
	rt.present[host] = online
	for _, s := range rt.sortedScopes() {
		if s.usage[host].keys == 0 {
			continue
		}
		rt.editAll(s, func(key string, c cell) cell {
			at := slices.IndexFunc(c, func(e realtimeEntry) bool { return e.from == host && e.guest != roles.Member{} })
			if at >= 0 && c[at].allowed != rt.allowsEntry(now, s.name, key, c[at]) {
				c = slices.Clone(c)
				c[at].allowed = !c[at].allowed
			}
			return c
		})
	}
}

// allowsEntry is allows for whoever wrote an entry.
func (rt *Realtime) allowsEntry(now time.Time, scope, key string, e realtimeEntry) bool {
	if e.guest != (roles.Member{}) {
		outlastsGuest := e.kept || e.value == nil
		if !rt.members.ActsFor(e.from, e.guest) || e.from != rt.self && !outlastsGuest && !rt.present[e.from][e.guest] {
			return false
		}
	}
	return rt.allows(now, cmp.Or(e.guest, e.from), scope, key, e.version)
}

// fitsGuest reports whether one of this member's guests has room for a write. The zero Member always has.
func (rt *Realtime) fitsGuest(guest roles.Member, s *realtimeScope, key string, v value.Value) bool {
	if guest == (roles.Member{}) {
		return true
	}
	old, _ := s.cells.Get(key)
	return rt.guests[guest].plus(rt.guestGrowth(guest, old, key, v)).within(guestQuota)
}

func (rt *Realtime) guestGrowth(guest roles.Member, old cell, key string, v value.Value) usage {
	if was, _ := old.of(rt.self); was.guest == guest {
		return usage{0, len(v) - len(was.value)}
	}
	return usage{1, len(key) + len(v)}
}
