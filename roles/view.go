package roles

import (
	"cmp"
	"slices"

	"github.com/worldnode/worldnode/routes"
)

// view is the room at some point of its log: the entries seen, less the void ones.
// The late ones count as an admin's, though an owner signed them (reign.go).
type view struct{ seen, void, late indexSet }

// over returns another point of the log, with v's verdicts on its entries.
func (v view) over(seen indexSet) view { return view{seen, v.void, v.late} }

func (v view) counts(n *node) bool { return v.seen.has(n.index) && !v.void.has(n.index) }

// choose returns the entry that decides a subject, given all entries about it.
// Among those that no other follows, it goes by the signer's rank, then the
// lower role, then the lower ID.
func (v view) choose(about []*node) *node {
	latest := make([]*node, 0, 4)
	var followed indexSet
	for _, n := range slices.Backward(about) {
		if !v.counts(n) || followed.has(n.index) {
			continue
		}
		if latest = append(latest, n); len(latest) == 1 {
			followed = n.seen
		} else {
			followed = followed.union(n.seen)
		}
	}
	if len(latest) == 0 {
		return nil
	}
	return slices.MinFunc(latest, func(a, b *node) int {
		return cmp.Or(cmp.Compare(v.rank(b), v.rank(a)), cmp.Compare(a.role, b.role), a.ID.Compare(b.ID))
	})
}

// roleEntry returns the entry that gives p its role, or nil for a stranger.
// An admit counts only when no other entry is about the member.
func (v view) roleEntry(p *person) *node {
	if p == nil {
		return nil
	}
	if r := v.reignOf(p); r != nil {
		return r.entry
	}
	if n := v.choose(p.roles); n != nil {
		return n
	}
	return v.choose(p.admits)
}

func (v view) role(p *person) routes.Role {
	if v.reignOf(p) != nil {
		return routes.Owner
	}
	if n := v.roleEntry(p); n != nil {
		return n.role
	}
	return routes.None
}

func (v view) revoked(inv *invite) bool {
	return !v.counts(inv.entry) || slices.ContainsFunc(inv.revokers, v.counts)
}

func (v view) policy(l *Log) Policy {
	p := Policy{Table: v.choose(l.tables).table, AuthorityRole: routes.Peer}
	if n := v.choose(l.authorityRole); n != nil {
		p.AuthorityRole = n.role
	}
	return p
}

// permit decides whether n's signer, with the role have, may make n in this view, and
// returns the lowest role that could.
func (v view) permit(n *node, have routes.Role) (need routes.Role, err error) {
	if have == routes.None {
		return 0, Forbidden.Errorf("%s is not a member of the room", n.Signer)
	}
	if (n.Kind == Revoke || n.Kind == Admit) && (n.invite == nil || !v.seen.has(n.invite.entry.index)) {
		return 0, NotFound.Errorf("the room has no invite %s", n.Invite)
	}
	// A void admit still makes its member known: a role set on top of it stands.
	namesMember := n.Kind.SetsRole() || n.Kind == Transfer || n.Kind == MarkHost || n.Kind == SetFailover && n.Member != Member{}
	if namesMember && !v.knows(n.subject) {
		return 0, NotFound.Errorf("%s has never been a member of the room", n.Member)
	}
	if n.Kind == Replace && !v.knows(n.successor) {
		return 0, NotFound.Errorf("%s has never been a member of the room", n.With)
	}
	var what string
	switch n.Kind {
	case Invite:
		need, what = max(routes.Mod, n.role+1), "inviting someone as "+n.role.String()
	case Revoke:
		need, what = max(routes.Mod, n.role+1), "revoking an invite for the role "+n.role.String()
	case Admit:
		if err := v.admissible(n.subject, n.invite); err != nil {
			return 0, err
		}
		need, what = n.role, "admitting someone as "+n.role.String()
	case SetRole:
		was := v.role(n.subject)
		if was == routes.Owner {
			return 0, Forbidden.Errorf("nobody can change the owner's role; only the owner can transfer the room")
		}
		need, what = max(routes.Mod, was+1, n.role+1), "changing a member from "+roleOrBanned(was)+" to "+roleOrBanned(n.role)
	case Checkpoint:
		need, what = routes.Owner, "compacting the room"
	case Replace:
		was := v.role(n.subject)
		if was == routes.Owner {
			return 0, Forbidden.Errorf("nobody can replace the owner; restore its identity from a backup, or have it transfer the room")
		}
		need, what = max(routes.Mod, was+1), "replacing a member who is "+roleOrBanned(was)
	case Transfer:
		need, what = routes.Owner, "transferring the room"
	case SetName, Merge:
		need = routes.ReadOnly
	default:
		need, what = routes.Admin, "changing the room's routes or settings"
	}
	if have < need {
		return 0, Forbidden.Errorf("%s needs the role %s, and yours is %s", what, need, have)
	}
	return need, nil
}

func (v view) admissible(joiner *person, inv *invite) error {
	switch n := v.roleEntry(joiner); {
	case n != nil && n.role == routes.None:
		return ErrBanned
	case n != nil:
		return Taken.Errorf("%s is already a member", joiner.id)
	case v.revoked(inv):
		return errRevoked
	}
	return nil
}

func (v view) knows(p *person) bool {
	seen := func(n *node) bool { return v.seen.has(n.index) }
	return p != nil && (slices.ContainsFunc(p.admits, seen) || slices.ContainsFunc(p.roles, seen))
}

func roleOrBanned(r routes.Role) string {
	if r == routes.None {
		return "banned"
	}
	return r.String()
}
