package logs

import (
	"cmp"
	"iter"
	"math/bits"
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
	successor       *replica // who replaces the subject
	invite          *entry   // that it revokes or admits by
	table           *table
	keeps           map[*commit]bool
	badProof        bool

	// What its own past fixes for good. bit is 0 if it is not allowed there.
	bit, past, voidThere set
	rank, need, grants   routes.Role
	revokes              set
	title                *entry // by which its signer was the owner there, or nil

	late bool // only in the copies that asOf makes

	witness
}

func (e *entry) String() string { return e.name }

func concurrent(a, b *entry) bool { return a.bit != b.bit && !a.past.has(b) && !b.past.has(a) }

// setsRole reports whether e gives its subject a role by virtue of a higher one.
func (e *entry) setsRole() bool { return e.Kind == roles.SetRole || e.Kind == roles.Replace }

// aboutRoleOf reports whether e says what role the member has, other than by admitting it.
func (e *entry) aboutRoleOf(member *replica) bool {
	return e.subject == member && (e.setsRole() || e.Kind == roles.Create) || e.Kind == roles.Transfer && (e.subject == member || e.signer == member)
}

// model is the design's "Membership", read as plainly as possible: the allowed
// entries, parents first, each at the index of its bit. Every question about a set of them is worked out afresh.
type model []*entry

// each yields the entries of a set, parents first.
func (m model) each(s set) iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for rest := uint64(s); rest != 0 && yield(m[bits.TrailingZeros64(rest)]); {
			rest &= rest - 1
		}
	}
}

func (m model) in(s set) []*entry {
	return slices.AppendSeq(make([]*entry, 0, bits.OnesCount64(uint64(s))), m.each(s))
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
	if e.Kind == roles.Create {
		e.rank, e.need, e.grants, e.subject = routes.Owner, routes.Owner, routes.Owner, e.signer
	} else if !m.asOf(e.past).place(e, m.void(e.past)) {
		return
	}
	e.bit = 1 << len(*m)
	*m = append(*m, e)
}

// place fills in what e's past fixes, and reports whether e is allowed there.
func (m model) place(e *entry, void set) bool {
	live := e.past &^ void
	e.voidThere, e.rank, e.grants = void, m.role(live, e.signer), e.Role
	if e.rank == routes.Owner {
		e.title = m.title(live)
	}
	switch {
	case e.badProof || !m.allowed(e, void):
		return false
	case e.Kind == roles.Admit:
		e.grants = e.invite.Role
	case e.Kind == roles.Revoke:
		e.revokes = e.invite.bit
	case e.Kind == roles.SetRole && !e.SparesInvites && e.Role < m.role(live, e.subject):
		e.revokes = m.invitesAbove(e.past, e.subject, e.Role)
	case e.Kind == roles.Transfer:
		e.grants, e.revokes = routes.Admin, m.invitesAbove(e.past, e.signer, routes.Admin)
	}
	e.need = m.needs(e, live)
	return true
}

// invitesAbove returns the invites that a member made or came in by, and that the role could not make.
func (m model) invitesAbove(among set, member *replica, role routes.Role) (invites set) {
	for p := range m.each(among) {
		if p.Kind == roles.Invite && p.signer == member && p.need > role {
			invites |= p.bit
		}
		if p.Kind == roles.Admit && p.subject == member && p.invite.need > role {
			invites |= p.invite.bit
		}
	}
	return invites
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
	case roles.Transfer:
		return routes.Owner
	case roles.SetRole, roles.Replace:
		return max(routes.Mod, e.Role+1, m.role(live, e.subject)+1)
	case roles.SetName, roles.Merge:
		return routes.ReadOnly
	}
	return routes.Admin
}

// allowed reports whether e is allowed once the void entries are taken out of its past.
func (m model) allowed(e *entry, void set) bool {
	live := e.past &^ void
	known := func(member *replica) bool { return len(m.roleEntries(e.past, member)) > 0 }
	switch e.Kind {
	case roles.Revoke, roles.Admit:
		if e.invite == nil || !e.past.has(e.invite) {
			return false
		}
		if e.Kind == roles.Admit && (m.revoked(live, e.invite) || len(m.roleEntries(live, e.subject)) > 0) {
			return false
		}
	case roles.SetRole, roles.MarkHost:
		if !known(e.subject) {
			return false
		}
	case roles.Transfer:
		if !known(e.subject) || e.subject == e.signer {
			return false
		}
	case roles.Replace:
		if !known(e.subject) || !known(e.successor) || e.subject == e.successor {
			return false
		}
	}
	if e.late {
		return routes.Admin >= m.needs(e, live)
	}
	return m.role(live, e.signer) >= m.needs(e, live)
}

func (m model) revoked(live set, invite *entry) bool {
	return !live.has(invite) || slices.ContainsFunc(m.in(live), func(e *entry) bool { return e.revokes.has(invite) })
}

// strikes reports whether a, unless it is void itself, voids b.
func (m model) strikes(held set, a, b *entry) bool {
	switch {
	case !concurrent(a, b) || b.Kind == roles.Transfer:
		return false
	case b.Kind == roles.Admit && a.revokes.has(b.invite):
		return a.Kind != roles.Transfer || !m.followedByTransfer(held, a.title, b)
	}
	return a.setsRole() && a.subject == b.signer && compareRanks(b, a) < 0 && b.need > a.Role
}

// void returns the void entries of a set that holds its own past.
func (m model) void(held set) (void set) {
	m = m.asOf(held)
	all := m.in(held)
	for struck := set(0); ; {
		void = struck
		for _, e := range all[1:] {
			if !m.allowed(e, void) {
				void |= e.bit
			}
		}
		var top *entry // of the voiders
		var victims set
		for _, a := range all {
			for _, b := range all {
				if void.has(a) || struck.has(b) || !m.strikes(held, a, b) {
					continue
				}
				if top == nil || compareRanks(a, top) > 0 {
					top, victims = a, 0
				}
				if compareRanks(a, top) == 0 {
					victims |= b.bit
				}
			}
		}
		if top == nil {
			return void
		}
		struck |= victims
	}
}

// latest returns the live entries on a subject that no other such entry follows.
func (m model) latest(live set, about func(*entry) bool) []*entry {
	var all, followed set
	for e := range m.each(live) {
		if about(e) {
			all, followed = all|e.bit, followed|e.past
		}
	}
	return m.in(all &^ followed)
}

func choose(latest []*entry) *entry {
	return slices.MinFunc(latest, func(a, b *entry) int {
		return cmp.Or(-compareRanks(a, b), cmp.Compare(a.grants, b.grants), slices.Compare(a.ID[:], b.ID[:]))
	})
}

func (m model) roleEntries(live set, member *replica) []*entry {
	if found := m.latest(live, func(e *entry) bool { return e.aboutRoleOf(member) }); len(found) > 0 {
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
	if m.title(live).subject == member {
		return routes.Owner
	}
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
