package state

import "github.com/worldnode/worldnode/roles"

// This file is what a layer that packs its data into keys, such as package cells, reads of an update.

// Base returns the room as it was before the update. It is good until the update ends.
func (u *Update) Base() *Snapshot { return u.base }

// Get returns the winning write to a key, with all that the update has been given.
func (u *Update) Get(mapID, key string) Record {
	u.settle()
	return u.record(place{mapID, key})
}

// Changes returns the new winning writes so far, as Outcome will.
func (u *Update) Changes() [][]Change {
	u.settle()
	return u.outcome.Changes
}

// Self returns the member whose log this is.
func (u *Update) Self() roles.Member { return u.log.self.Member() }

// Admits returns why Write would refuse a call now, or nil.
func (u *Update) Admits(call Call) error { return u.admit(&call) }
