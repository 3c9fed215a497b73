package state

import (
	"maps"
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/checkpoint"
	"github.com/worldnode/worldnode/state/value"
)

// Reversal is what undoing a member does to one key.
type Reversal struct {
	Record                  // what the key holds now, with the member's write
	Back        value.Value // what the key goes back to; nil erases it
	BackExpires int64
	// Forgotten means that the key had an earlier value of the member's own, which
	// the history no longer holds. The key is left as it is.
	Forgotten bool
}

// undoable is a key that the member's recent set holds, or that its recent adds count in.
type undoable struct {
	slot
	set     bool          // the winner is such a set, or such an erase of a prefix
	undone  set           // then the member's recent set in the slot, or zero
	heads   []roles.ID    // of the winner's commit
	earlier writerVersion // the member's best set from before, or zero
	// stay holds the newest total of each tally that is not the member's recent work.
	stay map[tallyID]tally
	// older holds the member's tallies that began before the time that is undone.
	older []tallyID
}

// PlanUndo returns, by map and key, what takes back the writes by a member that
// this node has received since a time, not counting its first sync. It leaves
// out the keys that others have set since, and changes nothing. A counter goes
// back to what it would hold without those writes, with all that others have added.
func (u *Update) PlanUndo(member roles.Member, since time.Time) (plan []Reversal) {
	u.settle()
	cutoff := max(since.UnixMilli(), 1)
	keys, erases := u.undoPlanner().undoables(member, cutoff), u.undoPlanner().standingErases(member, cutoff)
	u.undoPlanner().findTallies(keys, member, cutoff)
	// Both are made at their full size, for the reason in listAll.
	places, plan := slices.AppendSeq(make([]place, 0, len(keys)), maps.Keys(keys)), slices.Grow(plan, len(keys))
	slices.SortFunc(places, comparePlaces)
	for _, p := range places {
		k := keys[p]
		back := u.undoPlanner().without(p, k, erases.newest.over(p).newest)
		rec := back.record(p.mapID, p.key)
		r := Reversal{Record: k.record(p.mapID, p.key), Back: rec.Value, BackExpires: rec.Expires}
		r.Forgotten = k.undone.value != nil && back.winner().value == nil && k.earlier.version == 0 && k.undone.since < cutoff ||
			k.set && rec.Value != nil && back.winner().since < cutoff && erases.forgotten.over(p).newest.beats(back.winner().writerVersion) ||
			slices.ContainsFunc(k.older, func(id tallyID) bool { return k.stay[id].adder != member })
		if r.Forgotten || !slices.Equal(r.Back, r.Value) || r.BackExpires != r.Expires {
			plan = append(plan, r)
		}
	}
	return plan
}

// undoPlanner is the steps of PlanUndo.
type undoPlanner struct{ *Update }

func (u *Update) undoPlanner() undoPlanner { return undoPlanner{u} }

// without returns the slot that a key would have if the member had not made its recent writes. erased is the newest erase of a prefix that stays.
func (up undoPlanner) without(p place, k *undoable, erased set) slot {
	w := k.winner()
	best := w
	if k.set {
		b, stored := k.under(), k.earlier
		for _, wv := range k.versions {
			if wv != k.undone.writerVersion && wv.beats(stored) {
				stored = wv
			}
		}
		if best = better(b.restated, erased); stored.beats(best.writerVersion) {
			best = set{stored, up.winningIn(stored.commit, p)}
		}
	}
	back := slot{beneath: &beneath{restated: best}, asOf: k.asOf}
	for _, t := range k.stay {
		if k.set && t.countsOn(w.writerVersion) { // what others have added to the member's set moves over
			t.base = back.base()
		}
		back.count(t, +1)
	}
	return back
}

func (up undoPlanner) undoables(member roles.Member, cutoff int64) map[place]*undoable {
	keys, undone := map[place]*undoable{}, map[roles.ID]bool{}
	eachWrite := func(recent bool, visit func(held, place, commitWrite)) {
		up.eachHeld(func(m roles.Member) bool { return m == member }, func(h held) {
			for _, w := range h.body.Writes {
				switch {
				case (h.received >= cutoff) != recent:
				case !w.erasesPrefix():
					visit(h, h.body.placeOf(w), w)
				case recent:
					up.fail(up.base.walk(route{prefix: place{h.body.mapOf(w), w.Key}.position(), erased: true}, func(p place, _ *slot) bool {
						visit(h, p, w)
						return true
					}))
				}
			}
		})
	}
	eachWrite(true, func(h held, p place, w commitWrite) {
		undone[h.id] = true
		s := up.slot(p)
		var t tally
		if w.Add != nil {
			t = up.counters().tally(p, &s, h.tally(w).tallyID)
		}
		holds := s.winner().commit == h.id
		if !holds && (t.commit != h.id || !t.countsOn(s.winner().writerVersion)) || !up.judged.Shows(p.mapID, p.key) {
			return
		}
		if keys[p] == nil {
			keys[p] = &undoable{slot: s, stay: map[tallyID]tally{}}
			for _, t := range s.under().tallies {
				keys[p].stay[t.tallyID] = t
			}
		}
		if k := keys[p]; holds {
			k.set, k.heads = true, h.body.Heads
		} else if t.since < cutoff {
			k.older = append(k.older, t.tallyID)
		}
	})
	// A ban keeps only current commits, so whether an overwritten one is valid
	// today says nothing. What counts is whether it was when it was overwritten.
	eachWrite(false, func(h held, p place, w commitWrite) {
		k, wv := keys[p], h.stamp(w)
		if k != nil && k.set && w.Add == nil && k.winner().beats(wv) && winnerFirst(wv, k.earlier) < 0 && up.log.members.ValidAt(h.summary(), k.heads) {
			k.earlier = wv
		}
	})
	for p, k := range keys {
		if own := k.indexOf(member); k.set && own >= 0 && undone[k.versions[own].commit] {
			k.undone = k.best()
			if own > 0 {
				k.undone = set{k.versions[own], up.winningIn(k.versions[own].commit, p)}
			}
		}
	}
	return keys
}

// standingErases is the erases of prefixes that an undo leaves in force.
type standingErases struct {
	newest prefixErases
	// forgotten has the member's recent erases that replaced one of its own which the history no longer holds.
	forgotten prefixErases
}

func (up undoPlanner) standingErases(member roles.Member, cutoff int64) (x standingErases) {
	replacing := map[string]held{} // by position, the recent erases that had one of the member's before them
	for _, position := range up.ground.prefixes.positions() {
		s := up.slot(place{checkpoint.PrefixMap, position})
		newest := s.under().restated
		for _, wv := range s.versions {
			if wv.writer == member {
				h, err := up.held(wv.commit)
				if up.fail(err); err == nil && h.received >= cutoff {
					if wv.since < cutoff {
						replacing[position] = h
					}
					continue
				}
			}
			newest = better(newest, set{writerVersion: wv})
		}
		x.newest.put(position, erasedBy{newest: newest})
	}
	if len(replacing) == 0 {
		return x
	}
	found := map[string]bool{}
	up.eachHeld(func(m roles.Member) bool { return m == member }, func(h held) {
		for _, w := range h.body.Writes {
			position := h.body.placeOf(w).key
			if next, wanted := replacing[position]; wanted && w.erasesPrefix() && h.received < cutoff && up.log.members.ValidAt(h.summary(), next.body.Heads) {
				found[position] = true
				x.newest.put(position, erasedBy{newest: better(x.newest.at(position).newest, set{writerVersion: h.stamp(w)})})
			}
		}
	})
	for position := range replacing {
		if !found[position] {
			x.forgotten.put(position, up.ground.prefixes.at(position))
		}
	}
	return x
}

// findTallies reads the history too, which has the member's earlier totals, and the tallies that went with a set that it has replaced.
func (up undoPlanner) findTallies(keys map[place]*undoable, member roles.Member, cutoff int64) {
	if len(keys) == 0 {
		return
	}
	up.eachAdding(func(h held) {
		own := h.body.Writer == member
		if own && h.received >= cutoff || up.isAside(h.id) {
			return
		}
		for _, w := range h.body.Writes {
			k := keys[h.body.placeOf(w)]
			if k == nil || w.Add == nil {
				continue
			}
			if t := h.tally(w); winnerFirst(t.writerVersion, k.stay[t.tallyID].writerVersion) < 0 && (own || up.judge(h.Commit) == nil) {
				k.stay[t.tallyID] = t
			}
		}
	})
}

// Holds reports whether a key is still as a record has it, with all that the update has been given.
func (u *Update) Holds(r Record) bool {
	if u.draft == nil {
		u.settle()
	} else if _, drafted := u.draft.keys[r.Key]; drafted {
		u.settle()
	}
	now := u.record(place{r.Map, r.Key})
	return now.Version == r.Version && now.Writer == r.Writer && now.Tag == r.Tag
}
