package logs

import (
	"cmp"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// set is a set of the model's entries, one bit each.
type set uint64

const maxEntries = 64

func (s set) has(e *entry) bool { return s&e.bit != 0 }

// entry is a signed membership entry. Of production's Entry, the model reads
// only the fields that were signed.
type entry struct {
	*roles.Entry
	name            string
	signer, subject *replica
	invite          *entry // that it revokes or admits by
	table           *table
	keeps           map[*commit]bool
	badProof        bool

	// What its own past fixes for good. bit is 0 if it is not allowed there.
	bit, past, voidThere set
	rank, need, grants   routes.Role
	revokes              set

	witness
}

func (e *entry) String() string { return e.name }

func concurrent(a, b *entry) bool { return a != b && !a.past.has(b) && !b.past.has(a) }

// model is the design's "Membership", read as plainly as possible: the allowed
// entries, parents first. Every question about a set of them is worked out afresh.
type model []*entry

func (m model) in(s set) (found []*entry) {
	for _, e := range m {
		if s.has(e) {
			found = append(found, e)
		}
	}
	return found
}

// upTo returns the heads and all that they follow.
func (m model) upTo(heads []roles.ID) (s set) {
	for _, e := range m {
		if slices.Contains(heads, e.ID) {
			s |= e.bit | e.past
		}
	}
	return s
}

// add takes e if it is allowed in its own past.
func (m *model) add(e *entry) {
	e.past = m.upTo(e.Parents)
	e.voidThere = m.void(e.past)
	live := e.past &^ e.voidThere
	e.rank, e.grants = m.role(live, e.signer), e.Role
	switch {
	case e.Kind == roles.Create:
		e.rank, e.grants, e.subject = routes.Owner, routes.Owner, e.signer
	case e.badProof || !m.allowed(e, e.voidThere):
		return
	case e.Kind == roles.Admit:
		e.grants = e.invite.Role
	case e.Kind == roles.Revoke:
		e.revokes = e.invite.bit
	case e.Kind == roles.SetRole && e.Role < m.role(live, e.subject):
		for _, p := range m.in(e.past) {
			if p.Kind == roles.Invite && p.signer == e.subject && p.need > e.Role {
				e.revokes |= p.bit
			}
			if p.Kind == roles.Admit && p.subject == e.subject && p.invite.need > e.Role {
				e.revokes |= p.invite.bit
			}
		}
	}
	e.need, e.bit = m.needs(e, live), 1<<len(*m)
	*m = append(*m, e)
}

// needs returns the lowest role that could make e among the live entries.
func (m model) needs(e *entry, live set) routes.Role {
	switch e.Kind {
	case roles.Invite:
		return max(routes.Mod, e.Role+1)
	case roles.Revoke:
		return max(routes.Mod, e.invite.Role+1)
	case roles.Admit:
		return e.invite.Role
	case roles.SetRole:
		return max(routes.Mod, e.Role+1, m.role(live, e.subject)+1)
	case roles.SetName, roles.Merge:
		return routes.ReadOnly
	}
	return routes.Admin
}

// allowed reports whether e is allowed once the void entries are taken out of its past.
func (m model) allowed(e *entry, void set) bool {
	live := e.past &^ void
	switch e.Kind {
	case roles.Revoke, roles.Admit:
		if e.invite == nil || !e.past.has(e.invite) {
			return false
		}
		if e.Kind == roles.Admit && (m.revoked(live, e.invite) || len(m.roleEntries(live, e.subject)) > 0) {
			return false
		}
	case roles.SetRole, roles.MarkHost:
		if len(m.roleEntries(e.past, e.subject)) == 0 {
			return false
		}
	}
	return m.role(live, e.signer) >= m.needs(e, live)
}

func (m model) revoked(live set, invite *entry) bool {
	return !live.has(invite) || slices.ContainsFunc(m.in(live), func(e *entry) bool { return e.revokes.has(invite) })
}

// strikes reports whether a, unless it is void itself, voids b.
func strikes(a, b *entry) bool {
	return concurrent(a, b) &&
		(a.Kind == roles.SetRole && a.subject == b.signer && b.rank < a.rank && b.need > a.Role ||
			b.Kind == roles.Admit && a.revokes.has(b.invite))
}

// void returns the void entries of a set that holds its own past.
func (m model) void(held set) (void set) {
	all := m.in(held)
	for struck := set(0); ; {
		var victims [routes.Owner + 1]set // by the voider's rank
		top := routes.None
		for _, a := range all {
			for _, b := range all {
				if !void.has(a) && !struck.has(b) && strikes(a, b) {
					victims[a.rank] |= b.bit
					top = max(top, a.rank)
				}
			}
		}
		if top == routes.None {
			return void
		}
		struck |= victims[top]
		void = struck
		for _, e := range all[1:] {
			if !m.allowed(e, void) {
				void |= e.bit
			}
		}
	}
}

// latest returns the live entries on a subject that no other such entry follows.
func (m model) latest(live set, about func(*entry) bool) []*entry {
	var all, followed set
	for _, e := range m {
		if live.has(e) && about(e) {
			all, followed = all|e.bit, followed|e.past
		}
	}
	return m.in(all &^ followed)
}

func choose(latest []*entry) *entry {
	return slices.MinFunc(latest, func(a, b *entry) int {
		return cmp.Or(-cmp.Compare(a.rank, b.rank), cmp.Compare(a.grants, b.grants), slices.Compare(a.ID[:], b.ID[:]))
	})
}

func (m model) roleEntries(live set, member *replica) []*entry {
	if found := m.latest(live, func(e *entry) bool {
		return e.subject == member && (e.Kind == roles.SetRole || e.Kind == roles.Create)
	}); len(found) > 0 {
		return found
	}
	return m.latest(live, func(e *entry) bool { return e.subject == member && e.Kind == roles.Admit })
}

func (m model) tableEntries(live set) []*entry {
	return m.latest(live, func(e *entry) bool { return e.table != nil })
}

func (m model) authorityEntries(live set) []*entry {
	return m.latest(live, func(e *entry) bool { return e.Kind == roles.SetAuthorityRole })
}

func (m model) role(live set, member *replica) routes.Role {
	if found := m.roleEntries(live, member); len(found) > 0 {
		return choose(found).grants
	}
	return routes.None
}

func (m model) standing(live set, member *replica) standing {
	s := standing{table: choose(m.tableEntries(live)).table, role: m.role(live, member), authorityRole: routes.Peer}
	if found := m.authorityEntries(live); len(found) > 0 {
		s.authorityRole = choose(found).Role
	}
	return s
}
