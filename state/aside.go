package state

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/worldnode/worldnode/roles"
)

// Refused is a write that was accepted and has since been set aside.
type Refused struct {
	Record
	Commit roles.ID
	Why    error
	// Added is set for an add. It is what the counter has lost with it and the adds before it, and there is no Value.
	Added *int64

	run uint64 // of an add: the one under which any member adopts it
}

// TakeUntold returns the set-aside writes of some local members that no earlier call has
// returned, up to about limit of them.
func (u *Update) TakeUntold(of []roles.Member, limit int) (untold []Refused) {
	u.settle()
	u.eachMarked(tableUntold, func(c *Commit) bool {
		if !slices.Contains(of, c.body.Writer) {
			return true
		}
		u.put(u.log.space.key(tableUntold, c.id[:]...), nil)
		untold = append(untold, u.refusedIn(c)...)
		return len(untold) < limit
	})
	return untold
}

// SetAside returns the set-aside writes that would hold their key, with another
// value, had they stayed valid: each writer's newest to a key, by map and key. It covers the
// commits that this node has set aside, and those among others that it would have.
func (u *Update) SetAside(others []*Commit) []Refused {
	u.settle()
	type writerKey struct {
		place
		writer roles.Member
		run    uint64
	}
	newest := map[writerKey]Refused{}
	consider := func(c *Commit) bool {
		for _, r := range u.refusedIn(c) {
			if k := (writerKey{r.place(), r.Writer, r.run}); r.Version > newest[k].Version {
				newest[k] = r
			}
		}
		return true
	}
	u.eachMarked(tableAside, consider)
	for _, c := range others {
		if c.body.Room == u.judged.Room && u.log.members.AllowedAtItsHeads(c.summary()) {
			consider(c)
		}
	}
	erased := map[roles.Member]prefixErases{}
	for k, r := range newest {
		if own := erased[k.writer]; r.Prefix {
			own.put(k.key, erasedBy{final: writerVersion{version: r.Version}})
			erased[k.writer] = own
		}
	}
	maps.DeleteFunc(newest, func(k writerKey, r Refused) bool {
		now, own := u.record(k.place), erased[k.writer]
		if own.over(k.place).final.version > r.Version {
			return true
		}
		if r.Added != nil {
			*r.Added -= u.adopted(k.place, r.run)
			return *r.Added == 0
		}
		return now.Version > r.Version || slices.Equal(now.Value, r.Value) && (!r.Prefix || now.Version == r.Version)
	})
	return slices.SortedFunc(maps.Values(newest), func(a, b Refused) int {
		return cmp.Or(comparePlaces(place{a.Map, a.Key}, place{b.Map, b.Key}), cmp.Compare(a.Version, b.Version), a.Writer.Compare(b.Writer))
	})
}

// adopted returns how much of a void tally members have made again.
func (u *Update) adopted(p place, run uint64) (total int64) {
	s := u.slot(p)
	for _, t := range u.counters().tallies(p, &s) {
		if t.run == run && s.bears(t.base) {
			total += t.total
		}
	}
	return total
}

// Adopt makes a set-aside write again as this member's own, and newer than the
// original, so that it is not listed again when the key is next changed.
func (u *Update) Adopt(r Refused) error {
	w := Write{Key: r.Key, Value: r.Value, Expires: r.Expires, Add: r.Added}
	if r.Version < horizon(u.now) {
		w.MinVersion = NextVersion(u.now, r.Version)
	}
	if r.Prefix {
		r.Version = cmp.Or(min(r.Version, w.MinVersion), clock(u.now))
		return u.prefixer().eraseAgain(r.Record)
	}
	call := Call{Map: r.Map, Writes: []Write{w}}
	if r.Added == nil {
		return u.Write(call)
	}
	u.seal()
	err := u.drafter().admit(&call)
	if err == nil {
		u.draft, err = u.drafter().newDraft(call, r.run)
		u.seal()
	}
	return err
}

// refusedIn returns the writes of a commit that is not valid, less those that
// their writer has since made again.
func (u *Update) refusedIn(c *Commit) (refused []Refused) {
	why := u.judge(c)
	if why == nil {
		return nil
	}
	if !errors.Is(why, errTooFarAhead) {
		why = roles.Forbidden.Errorf("the write was set aside: its writer lost the right to make it before any moderator had seen it")
	}
	for _, w := range c.body.Writes {
		r := Refused{Record: c.record(w), Commit: c.id, Why: why}
		s := u.slot(r.place())
		if w.Add != nil {
			void := held{Commit: c}.tally(w)
			left := u.counters().tally(r.place(), &s, void.tallyID)
			if s.bears(void.base) && left.version < w.Version {
				r.Added, r.run = new(void.total-left.total), void.run+markOf(roles.Hash(void.adder[:]))
				refused = append(refused, r)
			}
		} else if at := s.indexOf(c.body.Writer); (at < 0 || s.versions[at].version < w.Version) && !u.covered(c, w) {
			refused = append(refused, r)
		}
	}
	return refused
}

// eachMarked visits the commits that a table named at the start of the update, and still names.
func (u *Update) eachMarked(table byte, visit func(*Commit) bool) {
	u.fail(u.base.kv.Scan(u.log.space.key(table), nil, func(key, _ []byte) bool {
		if u.get(key) == nil {
			return true
		}
		h, err := u.held(idAtEnd(key))
		u.fail(err)
		return err == nil && visit(h.Commit)
	}))
}

// AsideIDs visits the IDs of the set-aside commits in ascending order, from the
// first above after if that is not nil.
func (s *Snapshot) AsideIDs(after *roles.ID, visit func(roles.ID) bool) error {
	var from []byte
	if after != nil {
		from = append(s.space.key(tableAside, after[:]...), 0)
	}
	return s.kv.Scan(s.space.key(tableAside), from, func(key, _ []byte) bool { return visit(idAtEnd(key)) })
}

func (s *Snapshot) asideSet() (aside map[roles.ID]bool, err error) {
	aside = map[roles.ID]bool{}
	err = s.AsideIDs(nil, func(id roles.ID) bool {
		aside[id] = true
		return true
	})
	return aside, err
}
