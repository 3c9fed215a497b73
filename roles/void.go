package roles

import "github.com/worldnode/worldnode/routes"

// conflict is a pair of concurrent entries in which one takes away the right
// that the other used.
type conflict struct{ voider, victim *node }

// findConflicts pairs a new entry with those held. None of them follows it, so
// each one that it has not seen is concurrent.
func (l *Log) findConflicts(n *node) {
	pair := func(setRole, signed *node) {
		if signed.rank < setRole.rank && signed.need > setRole.role {
			l.conflicts = append(l.conflicts, conflict{setRole, signed})
		}
	}
	for _, other := range n.signer.roles {
		if !n.seen.has(other.index) {
			pair(other, n)
		}
	}
	switch n.Kind {
	case SetRole:
		for _, other := range n.subject.signed {
			if !n.seen.has(other.index) {
				pair(n, other)
			}
		}
	case Admit:
		for _, other := range n.invite.revokers {
			if !n.seen.has(other.index) {
				l.conflicts = append(l.conflicts, conflict{other, n})
			}
		}
	}
}

// linkRevocation records that n revokes inv, and with it the concurrent admits.
func (l *Log) linkRevocation(n *node, inv *invite) {
	inv.revokers = append(inv.revokers, n)
	for _, admit := range inv.admits {
		if !n.seen.has(admit.index) {
			l.conflicts = append(l.conflicts, conflict{n, admit})
		}
	}
}

// voidAmong returns the void entries of a set that holds all its own ancestors.
//
// The highest-ranked entries strike their victims first, so an entry made under
// a right that a higher rank took away never strikes anything. A strike is
// never lifted, which ends the loop and errs towards fewer rights.
func (l *Log) voidAmong(seen indexSet) (void indexSet) {
	var open []conflict
	for _, c := range l.conflicts {
		if seen.has(c.voider.index) && seen.has(c.victim.index) {
			open = append(open, c)
		}
	}
	var struck indexSet
	for {
		live := func(c conflict) bool { return !void.has(c.voider.index) && !struck.has(c.victim.index) }
		top := routes.None
		for _, c := range open {
			if live(c) {
				top = max(top, c.voider.rank)
			}
		}
		if top == routes.None {
			return void
		}
		for _, c := range open {
			if live(c) && c.voider.rank == top {
				struck = struck.with(c.victim.index)
			}
		}
		void = l.spread(seen, struck)
	}
}

// spread adds to struck every entry that is not allowed once the void entries
// are taken out of its past.
func (l *Log) spread(seen, struck indexSet) indexSet {
	void := struck
	for _, n := range l.nodes[1:] {
		if !seen.has(n.index) {
			continue
		}
		if !struck.has(n.index) {
			if !n.doubted() {
				continue
			}
			if _, err := (view{n.past.seen, void}).permit(n); err == nil {
				continue
			}
			void = void.with(n.index)
		}
		n.castDoubt()
	}
	return void
}

// doubted reports whether anything that n relied on was ever void. If not, n is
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
	case SetRole:
		n.subject.doubted = true
		for _, inv := range n.invitesLost() {
			inv.doubted = true
		}
	}
}
