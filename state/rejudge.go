package state

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/worldnode/worldnode/roles"
)

type place struct{ mapID, key string }

func comparePlaces(a, b place) int {
	return cmp.Or(cmp.Compare(a.mapID, b.mapID), cmp.Compare(a.key, b.key))
}

// followClock judges everything again if the clock has been set back so far
// that a valid commit is now over a century ahead, or forward past one that was.
func (u *Update) followClock() {
	if h := horizon(u.now); u.meta.Newest > h || u.meta.Beyond != 0 && u.meta.Beyond <= h {
		u.meta.Newest, u.meta.Beyond = 0, 0
		u.rejudge(nil)
	}
}

// rejudge brings the index in line with the membership and the clock, for the
// commits of some writers, or of all if by is nil.
func (u *Update) rejudge(by func(roles.Member) bool) {
	// First take out what is no longer valid, so that older writes can then move back in.
	before := map[place]Record{}
	invalid := map[roles.ID]bool{}
	u.eachHeld(by, func(h held) {
		err := u.judge(h.Commit)
		if err == nil {
			return
		}
		invalid[h.id] = true
		ahead := errors.Is(err, errTooFarAhead)
		if ahead && (u.meta.Beyond == 0 || h.newest() < u.meta.Beyond) {
			u.meta.Beyond = h.newest()
		}
		if _, current := u.stakes(h.scope(), h.id); current {
			u.setAside(h.Commit, !ahead, before)
		}
	})

	u.eachHeld(by, func(h held) {
		if !invalid[h.id] {
			u.reinstate(h.Commit, before)
		}
	})

	var changes []Change
	for _, p := range slices.SortedFunc(maps.Keys(before), comparePlaces) {
		if c := (Change{before[p], u.slot(p.mapID, p.key).record(p.mapID, p.key)}); c.changed() {
			changes = append(changes, c)
		}
	}
	if len(changes) > 0 {
		u.outcome.Changes = append(u.outcome.Changes, changes)
	}
}

// setAside takes a current commit out of its slots and out of the reconciled
// set, and keeps it. before gets the value that each slot had at first.
func (u *Update) setAside(c *Commit, versionsCount bool, before map[place]Record) {
	for _, w := range c.body.Writes {
		p := place{c.mapOf(w), w.Key}
		s := u.slot(p.mapID, p.key)
		at := slices.IndexFunc(s.stakes, func(st stake) bool { return st.commit == c.id })
		if at < 0 {
			continue
		}
		if _, noted := before[p]; !noted {
			before[p] = s.record(p.mapID, p.key)
		}
		s.stakes = slices.Delete(s.stakes, at, at+1)
		if versionsCount {
			s.floor = max(s.floor, w.Version)
		}
		if at == 0 {
			s.value = nil
			if len(s.stakes) > 0 {
				s.value = u.valueIn(s.stakes[0].commit, p.key)
			}
		}
		u.putSlot(p.mapID, p.key, s)
	}
	u.delist(c.scope(), c.id)
	u.put(u.log.space.key(tableAside, c.id[:]...), present)
	if c.body.Writer == u.log.self.Member() {
		u.put(u.log.space.key(tableUntold, c.id[:]...), present)
		u.outcome.SetAside = true
	}
}

// reinstate gives a valid commit the slots and the standing that are its due.
func (u *Update) reinstate(c *Commit, before map[place]Record) {
	scope := c.scope()
	u.meta.Newest = max(u.meta.Newest, c.newest())
	stakes, current := u.stakes(scope, c.id)
	vacated := func(w commitWrite) bool {
		_, touched := before[place{c.mapOf(w), w.Key}]
		return touched
	}
	gained := 0
	if !current || len(before) > 0 && slices.ContainsFunc(c.body.Writes, vacated) {
		var changes []Change
		gained, changes = u.stake(c, nil)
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
	switch due := stakes+gained > 0 || u.log.members.Keeps(c.body.Writer, c.id); {
	case due && !current:
		u.enlist(scope, c.id, gained)
	case due && gained > 0:
		u.setStakes(scope, c.id, stakes+gained)
	case !due && current:
		u.delist(scope, c.id)
		u.remember(scope, c.id)
	case !due && wasAside:
		u.remember(scope, c.id)
	}
}

// present is the value of a record that only has to exist.
var present = []byte{1}

func (u *Update) isAside(id roles.ID) bool {
	return u.get(u.log.space.key(tableAside, id[:]...)) != nil
}

// valueIn returns what a stored commit wrote to key.
func (u *Update) valueIn(id roles.ID, key string) []byte {
	h := u.decoded[id]
	if h.Commit == nil {
		var err error
		if h, err = decodeHeld(id, u.get(u.log.space.key(tableCommits, id[:]...))); err != nil {
			u.fail(err)
			return nil
		}
		if len(u.decoded) >= 64 || u.decoded == nil {
			u.decoded = map[roles.ID]held{}
		}
		u.decoded[id] = h
	}
	for _, w := range h.body.Writes {
		if w.Key == key {
			return w.Value
		}
	}
	u.fail(errDamaged)
	return nil
}
