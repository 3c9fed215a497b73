package view

import (
	"cmp"
	"maps"
	"slices"

	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/routes"
)

// A node's focus is applied by those who send to it. A guest's line is the one from its host, so the host applies the guest's.

// farKeys holds the latest change to each key that is moving outside a guest's focus, until the next tick.
type farKeys map[place]keyspace.Change

type place struct{ scope, key string }

// Show queues those of some changes that the view is to be told of. A guest's realtime ones wait for Events.Wake, and it reports whether any does.
func (v *View) Show(changes []keyspace.Change) (deferred bool) {
	if changes = v.Visible(changes); v.IsGuest() && v.Focus != nil || len(v.far) > 0 {
		changes = slices.DeleteFunc(slices.Clone(changes), v.holdIfFar)
	}
	if !v.IsGuest() || slices.ContainsFunc(changes, func(c keyspace.Change) bool { return c.Channel != routes.Realtime }) {
		v.Events.Change(changes)
		return false
	}
	for _, c := range changes {
		deferred = v.Events.Defer(c) || deferred
	}
	v.busy = v.busy || deferred
	return deferred
}

func (v *View) holdIfFar(c keyspace.Change) bool {
	at := place{c.Map, c.Key}
	delete(v.far, at)
	// A key's first value is never held back, and nor is the game's own, which it may be waiting to see.
	if v.Focus == nil || c.Channel != routes.Realtime || c.Value == nil || !v.In(c.Map) || !c.Continues() || c.By(v.Member) {
		return false
	}
	if point, placed := c.Value.Position(); !placed || v.Focus.Contains(point) {
		return false
	}
	if v.far == nil {
		v.far = farKeys{}
	}
	v.far[at] = c
	return true
}

// Tick counts half a second.
func (v *View) Tick() {
	if len(v.far) > 0 {
		v.Events.Change(slices.SortedFunc(maps.Values(v.far), func(a, b keyspace.Change) int { return cmp.Compare(a.Key, b.Key) }))
		v.ForgetFar()
	}
	v.Events.Tick()
}

// ForgetFar drops the changes that are being held back, for a view that is about to get snapshots.
func (v *View) ForgetFar() { clear(v.far) }
