package state

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/checkpoint"
)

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
func (u *Update) PlanUndo(member roles.Member, since time.Time) *UndoPlan {
	u.settle()
	up := &undoPlanner{Update: u, member: member, cutoff: max(since.UnixMilli(), 1), plan: new(UndoPlan)}
	up.erases = up.standingErases()
	// Most keys are settled by the one commit that holds them. Only the others wait in memory for further scans.
	entangled, waiting := up.entangled(), map[place]*undoable{}
	up.eachWrite(true, func(h held, p place, w commitWrite) {
		switch k := up.noteRecent(waiting[p], h, p, w); {
		case k == nil:
		case entangled(p):
			waiting[p] = k
		default:
			up.finish(p, k)
		}
	})
	if len(waiting) > 0 {
		up.findEarlier(waiting)
		up.findTallies(waiting)
	}
	for p, k := range waiting {
		up.finish(p, k)
	}
	up.plan.list.Sort()
	return up.plan
}

// undoPlanner is the steps of PlanUndo.
type undoPlanner struct {
	*Update
	member roles.Member
	cutoff int64 // commits that were received from then on are recent
	erases standingErases
	plan   *UndoPlan
}

// finish adds a key to the plan, unless the undo would leave it the same.
func (up *undoPlanner) finish(p place, k *undoable) {
	if own := k.indexOf(up.member); k.set && own >= 0 && up.isRecent(k, k.versions[own].commit) {
		k.undone = k.best()
		if own > 0 {
			k.undone = set{k.versions[own], up.winningIn(k.versions[own].commit, p)}
		}
	}
	back := up.without(p, k, up.erases.newest.over(p).newest)
	rec := back.record(p.mapID, p.key)
	r := Reversal{Record: k.record(p.mapID, p.key), Back: rec.Value, BackExpires: rec.Expires}
	r.Forgotten = k.undone.value != nil && back.winner().value == nil && k.earlier.version == 0 && k.undone.since < up.cutoff ||
		k.set && rec.Value != nil && back.winner().since < up.cutoff && up.erases.forgotten.over(p).newest.beats(back.winner().writerVersion) ||
		slices.ContainsFunc(k.older, func(id tallyID) bool { return k.stay[id].adder != up.member })
	if r.Forgotten || !slices.Equal(r.Back, r.Value) || r.BackExpires != r.Expires {
		up.plan.add(r)
	}
}

// isRecent is for a commit of the member's, in the slot of a key that a recent one holds.
func (up *undoPlanner) isRecent(k *undoable, commit roles.ID) bool {
	if commit == k.winner().commit {
		return true
	}
	if !up.holdsCommit(commit) {
		return false
	}
	h, err := up.held(commit)
	up.fail(err)
	return h.received >= up.cutoff
}

// without returns the slot that a key would have if the member had not made its recent writes. erased is the newest erase of a prefix that stays.
func (up *undoPlanner) without(p place, k *undoable, erased set) slot {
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

// eachWrite visits the member's recent writes, or its older ones. A recent erase of a prefix counts as a write to each key under it.
func (up *undoPlanner) eachWrite(recent bool, visit func(held, place, commitWrite)) {
	up.eachHeld(func(m roles.Member) bool { return m == up.member }, func(h held) {
		for _, w := range h.body.Writes {
			switch {
			case (h.received >= up.cutoff) != recent:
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

// entangled finds the keys that have an older write of the member's, or anyone's add. It keeps only their hashes, so it may name a few more.
func (up *undoPlanner) entangled() func(place) bool {
	seed, hashes := maphash.MakeSeed(), map[uint64]bool{}
	up.eachWrite(false, func(_ held, p place, _ commitWrite) { hashes[maphash.Comparable(seed, p)] = true })
	up.eachAdding(func(h held) {
		for _, w := range h.body.Writes {
			if w.Add != nil {
				hashes[maphash.Comparable(seed, h.body.placeOf(w))] = true
			}
		}
	})
	return func(p place) bool { return hashes[maphash.Comparable(seed, p)] }
}

// noteRecent adds a recent write to what is known of its key, which is nil until a write is found that holds the key or counts in it.
func (up *undoPlanner) noteRecent(k *undoable, h held, p place, w commitWrite) *undoable {
	s := up.slot(p)
	var t tally
	if w.Add != nil {
		t = up.counters().tally(p, &s, h.tally(w).tallyID)
	}
	holds := s.winner().commit == h.id
	if !holds && (t.commit != h.id || !t.countsOn(s.winner().writerVersion)) || !up.judged.Shows(p.mapID, p.key) {
		return k
	}
	if k == nil {
		k = &undoable{slot: s, stay: map[tallyID]tally{}}
		for _, t := range s.under().tallies {
			k.stay[t.tallyID] = t
		}
	}
	if holds {
		k.set, k.heads = true, h.body.Heads
	} else if t.since < up.cutoff {
		k.older = append(k.older, t.tallyID)
	}
	return k
}

// findEarlier finds the member's best sets from before. A ban keeps only current commits, so whether an
// overwritten one is valid today says nothing. What counts is whether it was when it was overwritten.
func (up *undoPlanner) findEarlier(keys map[place]*undoable) {
	up.eachWrite(false, func(h held, p place, w commitWrite) {
		k, wv := keys[p], h.stamp(w)
		if k != nil && k.set && w.Add == nil && k.winner().beats(wv) && winnerFirst(wv, k.earlier) < 0 && up.log.members.ValidAt(h.summary(), k.heads) {
			k.earlier = wv
		}
	})
}

// standingErases is the erases of prefixes that an undo leaves in force.
type standingErases struct {
	newest prefixErases
	// forgotten has the member's recent erases that replaced one of its own which the history no longer holds.
	forgotten prefixErases
}

func (up *undoPlanner) standingErases() (x standingErases) {
	member, cutoff := up.member, up.cutoff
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
func (up *undoPlanner) findTallies(keys map[place]*undoable) {
	up.eachAdding(func(h held) {
		own := h.body.Writer == up.member
		if own && h.received >= up.cutoff || up.isAside(h.id) {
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
