package state

import (
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// followClock judges everything again if the clock has been set back so far
// that a version is now over a century ahead, or forward past one that was.
func (rj rejudger) followClock() {
	if h := horizon(rj.now); rj.meta.Newest > h || rj.meta.Beyond != 0 && rj.meta.Beyond <= h {
		rj.meta.Newest, rj.meta.Beyond = 0, 0
		rj.start(everyone)
		rj.finish() // a write made meanwhile would pass a version that is too far ahead
	}
}

// reviewSpared follows a checkpoint's being put in use. That may be the one for which void commits were spared, or replace it.
func (rj rejudger) reviewSpared() {
	if rj.ground.Spared {
		rj.reshape().Spared = false
		rj.start(everyone)
	}
}

// standing moves commits between current, set aside and retired, once their validity has changed.
type standing struct{ *Update }

func (u *Update) standing() standing { return standing{u} }

// setAside takes a current commit out of its slots and out of the reconciled
// set, and keeps it. before gets the value that each slot had at first.
func (st standing) setAside(c *Commit, before map[place]Record) {
	for _, w := range c.body.Writes {
		p := c.body.placeOf(w)
		s := st.slot(p)
		was := s.record(p.mapID, p.key)
		st.losses().checkVoidBase(p, &s, c)
		if !st.vacate(p, &s, c, w) {
			continue
		}
		if _, noted := before[p]; !noted {
			before[p] = was
		}
		st.log.compaction.restart()
		st.counters().recount(p, &s)
		st.putSlot(p, s)
	}
	st.current().remove(c)
	st.put(st.log.space.key(tableAside, c.id[:]...), present)
	if w := c.body.Writer; w == st.Self() || st.judged.GuestRole(st.Self(), w) != routes.None {
		st.put(st.log.space.key(tableUntold, c.id[:]...), present)
		st.outcome.SetAside = true
	}
}

// vacate takes one write of a commit out of its slot, and reports whether it was there.
func (st standing) vacate(p place, s *slot, c *Commit, w commitWrite) bool {
	if w.Add != nil {
		t := st.counters().storedTally(p, s, decodeTallyID(w.Add, c.body.Writer))
		if t.commit == c.id {
			st.counters().removeTally(p, s, t)
		}
		return t.commit == c.id
	}
	at := slices.IndexFunc(s.versions, func(wv writerVersion) bool { return wv.commit == c.id })
	if at < 0 {
		return false
	}
	s.versions = slices.Delete(s.versions, at, at+1)
	if at == 0 {
		s.winning = winning{}
		if len(s.versions) > 0 {
			s.winning = st.winningIn(s.versions[0].commit, p)
		}
	}
	return true
}

// vacatedIn returns a test for the writes of a commit whose keys are in before.
func vacatedIn(c held, before map[place]Record) func(commitWrite) bool {
	return func(w commitWrite) bool {
		_, touched := before[c.body.placeOf(w)]
		return touched
	}
}

// setFloors makes new writes pass the versions of a commit that is not valid,
// since it may become valid again. No floor stays over the horizon: nobody would
// accept a write that passed it.
func (st standing) setFloors(c *Commit) {
	limit := horizon(st.now)
	for _, w := range c.body.Writes {
		s := st.slot(c.body.placeOf(w))
		was := s.floor
		if s.floor > limit {
			s.floor = 0
		}
		if w.Version <= s.under().final.version { // every new write passes that anyway
			continue
		}
		if w.Version <= limit {
			s.floor, st.meta.Newest = max(s.floor, w.Version), max(st.meta.Newest, w.Version)
		} else if st.meta.Beyond == 0 || w.Version < st.meta.Beyond {
			st.meta.Beyond = w.Version
		}
		if s.floor != was {
			st.putSlot(c.body.placeOf(w), s)
		}
	}
}

// reinstate merges a valid commit again if it may have slots to gain: it was not current, or a void
// write has just left one of its keys. It then moves the commit to the state that it is due, current
// or retired. before gets the value that each slot had at first.
func (st standing) reinstate(c held, before map[place]Record) {
	scope := c.scope()
	st.meta.Newest = max(st.meta.Newest, c.newest())
	refs, current := st.current().refCount(scope, c.id)
	gained := 0
	if !current || len(before) > 0 && slices.ContainsFunc(c.body.Writes, vacatedIn(c, before)) {
		var changes []Change
		gained, changes = st.merge(c, nil)
		for _, ch := range changes {
			p := place{ch.After.Map, ch.After.Key}
			if _, noted := before[p]; !noted {
				before[p] = ch.Before
			}
		}
	}

	wasAside := !current && st.isAside(c.id)
	if wasAside {
		st.put(st.log.space.key(tableAside, c.id[:]...), nil)
		st.put(st.log.space.key(tableUntold, c.id[:]...), nil)
	}
	switch due := refs+gained > 0 || st.current().pinned(c.Commit); {
	case due && !current:
		st.current().add(c.Commit, gained)
		if !wasAside {
			st.meta.Size += c.cost()
		}
	case due && gained > 0:
		st.current().setRefCount(c.Commit, refs+gained)
	case !due && current:
		st.current().remove(c.Commit)
		st.history().retire(scope, c.id)
	case !due && wasAside:
		st.history().retire(scope, c.id)
	}
}

// present is the value of a record that only has to exist.
var present = []byte{1}

func (u *Update) isAside(id roles.ID) bool {
	return u.get(u.log.space.key(tableAside, id[:]...)) != nil
}

// misplaced reports whether reinstating a valid commit could change anything, with its slots as they are.
func (st standing) misplaced(h held, refs int, current bool) bool {
	if current {
		return refs == 0 && !st.current().pinned(h.Commit)
	}
	return st.current().pinned(h.Commit) || st.isAside(h.id) || slices.ContainsFunc(h.body.Writes, func(w commitWrite) bool {
		p := h.body.placeOf(w)
		s := st.slot(p)
		if w.Add == nil {
			own := s.indexOf(h.body.Writer)
			return (own < 0 || h.stamp(w).beats(s.versions[own])) && h.stamp(w).beats(s.under().final)
		}
		t := h.tally(w)
		return !s.outdates(t.base) && t.beats(st.counters().tally(p, &s, t.tallyID).writerVersion)
	})
}
