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
	old := u.Members().Policy
	switch c.Kind {
	case roles.SetRole:
		by = func(m roles.Member) bool { return m == c.Member }
	case roles.SetAuthorityRole:
		affects = func(_ held, w commitWrite) bool {
			row := old.Table.Resolve(w.Key).Row
			return row != nil && row.Authority
		}
	case roles.SetRoutes:
		next := old
		if next.Table, err = routes.Decode(c.Table); err != nil {
			return nil, roles.Invalid.Errorf("the route table: %w", err)
		}
		// A table also repeats the changes of earlier ones, whose keep-lists stop
		// counting if they turn void. So it keeps again what rests on them.
		earlier := tablesIn(u.Members())
		affects = func(h held, w commitWrite) bool {
			differs := func(t *routes.Table) bool { return !next.TreatsAlike(roles.Policy{Table: t}, w.Key) }
			return differs(old.Table) || u.log.members.Keeps(h.body.Writer, h.id) && slices.ContainsFunc(earlier, differs)
		}
	default:
		return nil, nil
	}
	u.eachHeld(by, func(h held) {
		if slices.ContainsFunc(h.body.Writes, func(w commitWrite) bool { return affects(h, w) }) {
			if _, current := u.stakes(h.scope(), h.id); current {
				keep = append(keep, h.id)
			}
		}
	})
	return keep, nil
}

// tablesIn returns every route table that the room has had.
func tablesIn(members *roles.State) (tables []*routes.Table) {
	for i := range members.Len() {
		if e, _ := members.Entry(i); e.Table != nil {
			table, _ := routes.Decode(e.Table) // the entry was parsed
			tables = append(tables, table)
		}
	}
	return tables
}
