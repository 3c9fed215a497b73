package state

import (
	"maps"
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

// Reversal is what undoing a member does to one key.
type Reversal struct {
	Record             // the member's write, which holds the key now
	Back   value.Value // what the key goes back to; nil erases it
	// Forgotten means that the key had an earlier value of the member's own, which
	// the history no longer holds. The key is left as it is.
	Forgotten bool
}

// undoable is a key that the member's recent write holds.
type undoable struct {
	winner  writerVersion
	heads   []roles.ID    // of the winner's commit
	earlier writerVersion // the member's best write from before, or zero
}

// PlanUndo returns, by map and key, what takes back the writes by a member that
// this node has received since a time, not counting its first sync. It leaves
// out the keys that others have changed since, and changes nothing.
func (u *Update) PlanUndo(member roles.Member, since time.Time) (plan []Reversal) {
	u.settle()
	cutoff := max(since.UnixMilli(), 1)
	keys := u.undoables(member, cutoff)
	for _, p := range slices.SortedFunc(maps.Keys(keys), comparePlaces) {
		sl, k := u.slot(p.mapID, p.key), keys[p]
		r, back := Reversal{Record: sl.record(p.mapID, p.key)}, k.earlier
		if len(sl.versions) > 1 && winnerFirst(sl.versions[1], back) < 0 {
			back = sl.versions[1]
		}
		if back.version != 0 {
			var err error
			r.Back, err = u.values.in(back.commit, p.key)
			u.fail(err)
		}
		r.Forgotten = r.Back == nil && k.earlier.version == 0 && k.winner.since < cutoff
		if r.Forgotten || !slices.Equal(r.Back, r.Value) {
			plan = append(plan, r)
		}
	}
	return plan
}

func (u *Update) undoables(member roles.Member, cutoff int64) map[place]*undoable {
	keys := map[place]*undoable{}
	eachWrite := func(recent bool, visit func(held, place, writerVersion)) {
		u.eachHeld(func(m roles.Member) bool { return m == member }, func(h held) {
			for _, w := range h.body.Writes {
				if (h.received >= cutoff) == recent {
					visit(h, place{h.body.mapOf(w), w.Key}, writerVersion{version: w.Version, writer: member, commit: h.id})
				}
			}
		})
	}
	eachWrite(true, func(h held, p place, _ writerVersion) {
		if sl := u.slot(p.mapID, p.key); len(sl.versions) > 0 && sl.versions[0].commit == h.id && u.judged.Shows(p.mapID, p.key) {
			keys[p] = &undoable{winner: sl.versions[0], heads: h.body.Heads}
		}
	})
	// A ban keeps only current commits, so whether an overwritten one is valid
	// today says nothing. What counts is whether it was when it was overwritten.
	eachWrite(false, func(h held, p place, wv writerVersion) {
		if k := keys[p]; k != nil && winnerFirst(k.winner, wv) < 0 && winnerFirst(wv, k.earlier) < 0 && u.log.members.ValidAt(h.summary(), k.heads) {
			k.earlier = wv
		}
	})
	return keys
}

// Holds reports whether a write still wins its key, with all that the update has been given.
func (u *Update) Holds(r Record) bool {
	if u.draft == nil || u.draft.keys[r.Key] {
		u.settle()
	}
	now := u.slot(r.Map, r.Key).record(r.Map, r.Key)
	return now.Version == r.Version && now.Writer == r.Writer
}
