package roles

import "github.com/worldnode/worldnode/routes"

// conflict is a pair of concurrent entries in which one takes away the right
// that the other used. Whether it may is for view.upholds to say.
type conflict struct {
	voider, victim *node
	overInvite     bool // the right is an invite's, and not a role's
}

// findConflicts pairs a new entry with those held. None of them follows it, so
// each one that it has not seen is concurrent.
func (l *Log) findConflicts(n *node) {
	pair := func(setRole, signed *node) {
		mayOutrank := signed.rank < setRole.rank || setRole.rank == routes.Owner
		if setRole.Kind.SetsRole() && signed.Kind != Transfer && mayOutrank && signed.need > setRole.role {
			l.conflicts = append(l.conflicts, conflict{setRole, signed, false})
		}
	}
	for _, other := range n.signer.roles {
		if !n.seen.has(other.index) {
			pair(other, n)
		}
	}
	switch n.Kind {
	case SetRole, Replace:
		for _, other := range n.subject.signed {
			if !n.seen.has(other.index) {
				pair(n, other)
			}
		}
	case Admit:
		for _, other := range n.invite.revokers {
			if !n.seen.has(other.index) {
				l.conflicts = append(l.conflicts, conflict{other, n, true})
			}
		}
	}
}

// linkRevocation records that n revokes inv, and with it the concurrent admits.
func (l *Log) linkRevocation(n *node, inv *invite) {
	inv.revokers = append(inv.revokers, n)
	for _, admit := range inv.admits {
		if !n.seen.has(admit.index) {
			l.conflicts = append(l.conflicts, conflict{n, admit, true})
		}
	}
}

// upholds reports whether a conflict's voider, unless it is void itself, strikes its victim.
func (v view) upholds(c conflict) bool {
	switch {
	case !v.seen.has(c.voider.index) || !v.seen.has(c.victim.index):
		return false
	case c.voider.Kind == Transfer:
		return !v.precedesTransfer(c.victim, c.voider.reign)
	}
	return c.overInvite || v.rank(c.victim) < v.rank(c.voider)
}

// resolve returns the view of a set that holds all its own ancestors.
//
// Transfers go first, since nothing voids them. Then the highest-ranked entries strike their
// victims, so an entry made under a right that a higher rank took away never strikes anything.
// A strike is never lifted, which ends the loop and errs towards fewer rights.
func (l *Log) resolve(seen indexSet) view {
	v := view{seen: seen, late: l.lateAmong(seen)}
	var open []conflict
	for _, c := range l.conflicts {
		if v.upholds(c) {
			open = append(open, c)
		}
	}
	var struck indexSet
	if v.late.end() > 0 {
		v.void = l.spread(v, struck)
	}
	for {
		live := func(c conflict) bool { return !v.void.has(c.voider.index) && !struck.has(c.victim.index) }
		top := 0
		for _, c := range open {
			if live(c) {
				top = max(top, v.rank(c.voider))
			}
		}
		if top == 0 {
			return v
		}
		for _, c := range open {
			if live(c) && v.rank(c.voider) == top {
				struck = struck.with(c.victim.index)
			}
		}
		v.void = l.spread(v, struck)
	}
}

// spread adds to struck every entry of v that is not allowed once the void entries
// are taken out of its past.
func (l *Log) spread(v view, struck indexSet) indexSet {
	v.void = struck
	for _, n := range l.nodes[1:] {
		late := v.late.has(n.index)
		if !v.seen.has(n.index) || !struck.has(n.index) && !late && !n.doubted() {
			continue
		}
		past := v.over(n.past.seen)
		have := past.role(n.signer)
		if late {
			have = routes.Admin
		}
		if _, err := past.permit(n, have); err != nil {
			v.void = v.void.with(n.index)
		}
		if late || v.void.has(n.index) {
			n.castDoubt()
		}
	}
	return v.void
}

// doubted reports whether anything that n relied on was ever void or late. If not, n is
// as allowed as on the day that it was accepted.
func (n *node) doubted() bool {
	return n.signer.doubted || n.subject != nil && n.subject.doubted || n.invite != nil && n.invite.doubted
}

func (n *node) castDoubt() {
	switch n.Kind {
	case Invite, Revoke:
		n.invite.doubted = true
	case Admit:
		n.subject.doubted = true
	case SetRole, Replace:
		n.subject.doubted = true
		for _, inv := range n.invitesLost() {
			inv.doubted = true
		}
	}
}
