package state

import (
	"maps"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/checkpoint"
)

// adoption is the chore that comes before a checkpoint is put in use. It makes sure of every page, and
// then finds the keys that will change, of which a member that has kept up has none.
type adoption struct {
	layer     *layer
	newest    Version
	unchecked []*checkpoint.Page
	from      string // the position up to which it has compared
	differing map[place]bool
	tooMany   bool
}

func newAdoption(id roles.ID, m *checkpoint.Manifest) *adoption {
	return &adoption{layer: newLayer(id, m, false), newest: Version(m.Newest()), unchecked: slices.Collect(m.Pages), differing: map[place]bool{}}
}

// note takes what an update has changed, which the checkpoint may change back. a may be nil.
func (a *adoption) note(out *Outcome) {
	if a == nil {
		return
	}
	a.tooMany = a.tooMany || out.Reload || len(out.ReloadMaps) > 0
	for _, changes := range out.Changes {
		for _, c := range changes {
			// What is later than all of the checkpoint stays, but for a counter, whose base it may beat.
			if _, integer := integerIn(c.After.Value); integer && c.After.Value != nil || c.After.Version <= a.newest {
				a.add(c.After.place())
			}
		}
	}
}

func (a *adoption) add(p place) {
	if a.tooMany = a.tooMany || len(a.differing) >= 4*maxListed; !a.tooMany {
		a.differing[p] = true
	}
}

func (a *adoption) slice(u *Update) {
	id := a.layer.ID
	if !u.ground.lacks(u.judged, id) {
		u.log.adoption = nil
		return
	}
	if len(a.unchecked) > 0 {
		a.checkSome(u)
		return
	}
	// A partial layer has shown each page as it came.
	if shown := u.ground.layer(id) != nil; shown && len(u.ground.layers) == 1 {
		a.differing, a.tooMany = nil, false
	} else if a.tooMany = a.tooMany || shown; !a.tooMany && a.compareSome(u) {
		return
	}
	a.finish(u)
}

func (a *adoption) checkSome(u *Update) {
	for budget := sliceKeys; budget > 0 && len(a.unchecked) > 0; budget -= u.timed(1) {
		if !u.layers().holdsPage(a.unchecked[0]) {
			u.log.adoption = nil
			u.layers().forgetShelved(a.layer.ID)
			return
		}
		a.unchecked = a.unchecked[1:]
	}
}

// compareSome reports whether there is more to compare.
func (a *adoption) compareSome(u *Update) (more bool) {
	next, g := *u.base, *u.base.ground
	g.layers, next.ground = g.with(u.judged, a.layer), &g
	if a.from == "" && !samePrefixErases(u, &next) {
		a.tooMany = true
		return false
	}
	tags := func(of *Snapshot) (map[place]Tag, string) {
		found := map[place]Tag{}
		return found, u.walkSlice(of, route{from: a.from, erased: true}, 8*sliceKeys, func(p place, s *slot) int {
			if tag := s.record(p.mapID, p.key).Tag; tag != 0 {
				found[p] = tag
			}
			return 1
		})
	}
	g.Epoch++ // so that counters are summed afresh
	before, end := tags(u.base)
	after, afterEnd := tags(&next)
	if end == "" || afterEnd != "" && afterEnd < end {
		end = afterEnd
	}
	for _, found := range [...]map[place]Tag{before, after} {
		for p := range found {
			if before[p] != after[p] && (end == "" || p.position() < end) {
				a.add(p)
			}
		}
	}
	a.from = end
	return end != "" && !a.tooMany
}

// samePrefixErases reports whether a snapshot with other layers has the erases of prefixes that the update's base has.
func samePrefixErases(u *Update, next *Snapshot) bool {
	same := true
	u.fail(next.walk(prefixRoute, func(p place, s *slot) bool {
		same = s.winner().version == u.base.ground.prefixes.at(p.key).newest.version
		return same
	}))
	return same
}

func (a *adoption) finish(u *Update) {
	u.log.adoption = nil
	if a.differing != nil {
		a.note(&u.outcome)
	}
	before := map[place]Record{}
	if a.tooMany {
		u.reload("")
	} else {
		for p := range maps.Keys(a.differing) {
			before[p] = u.record(p)
		}
	}
	u.layers().lay(a.layer)
	u.reportSince(before)
	u.rejudger().reviewSpared()
}

// reportSince reports, as one list, how some keys have changed from the values that they had.
func (u *Update) reportSince(before map[place]Record) {
	var changes []Change
	for _, p := range slices.SortedFunc(maps.Keys(before), comparePlaces) {
		if c := (Change{before[p], u.record(p)}); c.changed() && !p.isPrefix() {
			changes = append(changes, c)
		}
	}
	u.report(changes)
}
