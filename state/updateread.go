package state

import (
	"math"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/internal/kv"
)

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

// Relaid returns the update's base as it reads over the checkpoints that are now in use, and the scopes in which
// those may have changed keys that Changes does not list. It returns no scope for a member that has no write to lose.
func (u *Update) Relaid() (after *Snapshot, scopes []string) {
	u.settle()
	if !u.relaid() || u.log.Stored(u.Self()) == 0 && u.judged.CountGuests(u.Self()) == 0 {
		return nil, nil
	}
	scopes = u.outcome.ReloadMaps
	if u.outcome.Reload {
		maps, err := u.base.Maps(math.MaxInt)
		u.fail(err)
		scopes = slices.Concat(maps, []string{""})
	}
	next := *u.base
	next.ground, next.kv = u.ground, withPages{u.base.kv, u}
	return &next, scopes
}

// withPages is an update's base, with the pages of checkpoints that the update has stored.
type withPages struct {
	kv.Snapshot
	u *Update
}

func (s withPages) Get(key []byte) ([]byte, error) {
	if _, table := splitKey(key); table == tableRestated {
		return s.u.get(key), nil
	}
	return s.Snapshot.Get(key)
}

// Self returns the member whose log this is.
func (u *Update) Self() roles.Member { return u.log.self.Member() }

// Admits returns why Write would refuse a call now, or nil.
func (u *Update) Admits(call Call) error { return u.drafter().admit(&call) }
