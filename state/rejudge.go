package state

import (
	"slices"

	"github.com/worldnode/worldnode/roles"
)

// followClock judges everything again if the clock has been set back so far
// that a version is now over a century ahead, or forward past one that was.
func (u *Update) followClock() {
	if h := horizon(u.now); u.meta.Newest > h || u.meta.Beyond != 0 && u.meta.Beyond <= h {
		u.meta.Newest, u.meta.Beyond = 0, 0
		u.rejudge(everyone)
		u.finishRejudging() // a write made meanwhile would pass a version that is too far ahead
	}
}

// setAside takes a current commit out of its slots and out of the reconciled
// set, and keeps it. before gets the value that each slot had at first.
func (u *Update) setAside(c *Commit, before map[place]Record) {
	for _, w := range c.body.Writes {
		p := c.body.placeOf(w)
		s := u.slot(p)
		was := s.record(p.mapID, p.key)
		u.checkVoidBase(p, &s, c)
		if !u.vacate(p, &s, c, w) {
			continue
		}
		if _, noted := before[p]; !noted {
			before[p] = was
		}
		u.log.compaction.restart()
		u.recount(p, &s)
		u.putSlot(p, s)
	}
	u.removeCurrent(c)
	u.put(u.log.space.key(tableAside, c.id[:]...), present)
	if c.body.Writer == u.log.self.Member() {
		u.put(u.log.space.key(tableUntold, c.id[:]...), present)
		u.outcome.SetAside = true
	}
}

// vacate takes one write of a commit out of its slot, and reports whether it was there.
func (u *Update) vacate(p place, s *slot, c *Commit, w commitWrite) bool {
	if w.Add != nil {
		t := u.storedTally(p, s, decodeTallyID(w.Add, c.body.Writer))
		if t.commit == c.id {
			u.removeTally(p, s, t)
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
			s.winning = u.winningIn(s.versions[0].commit, p)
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
func (u *Update) setFloors(c *Commit) {
	limit := horizon(u.now)
	for _, w := range c.body.Writes {
		s := u.slot(c.body.placeOf(w))
		was := s.floor
		if s.floor > limit {
			s.floor = 0
		}
		if w.Version <= s.under().final.version { // every new write passes that anyway
			continue
		}
		if w.Version <= limit {
			s.floor, u.meta.Newest = max(s.floor, w.Version), max(u.meta.Newest, w.Version)
		} else if u.meta.Beyond == 0 || w.Version < u.meta.Beyond {
			u.meta.Beyond = w.Version
		}
		if s.floor != was {
			u.putSlot(c.body.placeOf(w), s)
		}
	}
}

// reinstate merges a valid commit again if it may have slots to gain: it was not current, or a void
// write has just left one of its keys. It then moves the commit to the state that it is due, current
// or retired. before gets the value that each slot had at first.
func (u *Update) reinstate(c held, before map[place]Record) {
	scope := c.scope()
	u.meta.Newest = max(u.meta.Newest, c.newest())
	refs, current := u.refCount(scope, c.id)
	gained := 0
	if !current || len(before) > 0 && slices.ContainsFunc(c.body.Writes, vacatedIn(c, before)) {
		var changes []Change
		gained, changes = u.merge(c, nil)
		for _, ch := range changes {
			p := place{ch.After.Map, ch.After.Key}
			if _, noted := before[p]; !noted {
				before[p] = ch.Before
			}
		}
	}

	wasAside := !current && u.isAside(c.id)
	if wasAside {
		u.put(u.log.space.key(tableAside, c.id[:]...), nil)
		u.put(u.log.space.key(tableUntold, c.id[:]...), nil)
	}
	switch due := refs+gained > 0 || u.pinned(c.Commit); {
	case due && !current:
		u.addCurrent(c.Commit, gained)
		if !wasAside {
			u.meta.Size += c.cost()
		}
	case due && gained > 0:
		u.setRefCount(c.Commit, refs+gained)
	case !due && current:
		u.removeCurrent(c.Commit)
		u.retire(scope, c.id)
	case !due && wasAside:
		u.retire(scope, c.id)
	}
}

// present is the value of a record that only has to exist.
var present = []byte{1}

func (u *Update) isAside(id roles.ID) bool {
	return u.get(u.log.space.key(tableAside, id[:]...)) != nil
}
