package state

import (
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// AcceptEntry adds a membership entry from a peer. One that is held already is no error.
func (u *Update) AcceptEntry(e *roles.Entry) error {
	u.seal()
	return u.log.members.Add(e)
}

// Change signs a change to the membership as this member, and applies it. A
// change that can take a right away keeps the commits that were made under it.
func (u *Update) Change(c roles.Change) (*roles.Entry, error) {
	if c.Kind == roles.SetName {
		if err := u.Members().CheckRename(u.log.self.Member()); err != nil {
			return nil, err
		}
	}
	if err := u.mergeHeads(); err != nil {
		return nil, err
	}
	u.settle()
	keep, err := u.keepList(c)
	if err != nil {
		return nil, err
	}
	return u.sign(u.log.members.Heads(), c, keep)
}

func (u *Update) sign(parents []roles.ID, c roles.Change, keep []roles.ID) (*roles.Entry, error) {
	e, err := u.log.self.SignEntry(u.log.members.Room(), parents, u.now.UnixMilli(), c, keep)
	if err != nil {
		return nil, err
	}
	return e, u.log.members.Add(e)
}

// keepList returns the current commits that c could otherwise turn void.
func (u *Update) keepList(c roles.Change) (keep []roles.ID, err error) {
	var by func(roles.Member) bool
	affects := func(held, commitWrite) bool { return true }
	switch c.Kind {
	case roles.SetRole:
		by = func(m roles.Member) bool { return m == c.Member }
	case roles.SetAuthorityRole:
		tables := tablesOver(u.Members())
		affects = func(h held, w commitWrite) bool {
			return slices.ContainsFunc(tables(h.body.Heads), func(t *routes.Table) bool {
				row := t.Resolve(w.Key).Row
				return row != nil && (row.Authority || row.Personal)
			})
		}
	case roles.SetRoutes:
		var next roles.Policy
		if next.Table, err = routes.Decode(c.Table); err != nil {
			return nil, roles.Invalid.Errorf("the route table: %w", err)
		}
		tables := tablesOver(u.Members())
		affects = func(h held, w commitWrite) bool {
			return slices.ContainsFunc(tables(h.body.Heads), func(t *routes.Table) bool { return !next.TreatsAlike(roles.Policy{Table: t}, w.Key) })
		}
	default:
		return nil, nil
	}
	u.eachHeld(by, func(h held) {
		if slices.ContainsFunc(h.body.Writes, func(w commitWrite) bool { return affects(h, w) }) {
			if _, current := u.refCount(h.scope(), h.id); current {
				keep = append(keep, h.id)
			}
		}
	})
	return keep, nil
}

// tablesOver returns a function that gives the tables which a commit with some
// heads may come to be judged by. A commit older than today's table needs them
// all: if a change that it had not seen turns void, that change's keep-list goes
// too, while a later table still repeats its rows.
func tablesOver(members *roles.State) func(heads []roles.ID) []*routes.Table {
	var all []*routes.Table
	var positions []int
	for i := range members.Len() {
		if e, _ := members.Entry(i); len(e.Table) > 0 {
			table, _ := routes.Decode(e.Table) // it was checked with its entry
			all, positions = append(all, table), append(positions, i)
		}
	}
	known := map[string][]*routes.Table{}
	return func(heads []roles.ID) []*routes.Table {
		var key []byte
		for _, h := range heads {
			key = append(key, h[:]...)
		}
		tables := known[string(key)]
		if tables == nil {
			tables = []*routes.Table{members.Table}
			if seen := members.Covered(heads); slices.ContainsFunc(positions, func(i int) bool { return !seen(i) }) {
				tables = all
			}
			known[string(key)] = tables
		}
		return tables
	}
}
