package roles

import (
	"slices"

	"github.com/worldnode/worldnode/routes"
)

// Threat is what a change that has yet to be signed could do to the commits that are valid now. It says what its keep-list must name.
//
// The gate goes by three things: the writer's role, authority_role and the route table. Concurrent changes to them can each be
// harmless and refuse a commit together, and one of their signers must keep it. So they share the work in that order. A role is tested
// against the policies that the commit is known to face, authority_role against every role too, and a table against every role and
// every authority_role. A commit that none of the three lists then passes under all three.
type Threat struct {
	log    *Log
	change Change
	table  *routes.Table
	faced  map[standingKey]*faced
}

// faced is every value that one writer's commits with some heads may come to be judged by. That includes
// those of the void entries which they had not seen, since such an entry can count again.
type faced struct {
	highest        routes.Role
	tables         []*routes.Table
	authorityRoles []routes.Role
}

var (
	writingRoles   = []routes.Role{routes.Peer, routes.Mod, routes.Admin, routes.Owner}
	authorityRoles = writingRoles[:3]
)

// Threat returns nil for a change that can void no commit, such as most promotions.
func (l *Log) Threat(c Change) (*Threat, error) {
	switch c.Kind { // to a writer, these are changes of role like any other
	case Replace:
		c = Change{Kind: SetRole, Member: c.Member}
	case Transfer:
		c = Change{Kind: SetRole, Member: l.State().Owner, Role: routes.Admin}
	}
	t := &Threat{log: l, change: c, faced: map[standingKey]*faced{}}
	switch c.Kind {
	case SetRole:
		p := l.people[c.Member]
		higher := func(n *node) bool { return n.mostFor(p) > c.Role }
		if p == nil || !slices.ContainsFunc(p.admits, higher) && !slices.ContainsFunc(p.roles, higher) {
			return nil, nil
		}
	case SetAuthorityRole:
		if c.Role <= routes.Peer {
			return nil, nil
		}
	case SetRoutes:
		var err error
		if t.table, err = routes.Decode(c.Table); err != nil {
			return nil, Invalid.Errorf("the route table: %w", err)
		}
	default:
		return nil, nil
	}
	return t, nil
}

// Concerns reports whether the change could void any commit of a writer's.
func (t *Threat) Concerns(writer Member) bool {
	return t.change.Kind != SetRole || t.change.Member == writer
}

// Overlaps reports whether the change may concern any of some writers.
func (t *Threat) Overlaps(writers func(Member) bool) bool {
	return t.change.Kind != SetRole || writers(t.change.Member)
}

// Endangers reports whether the change could void a commit, alone or with others.
func (t *Threat) Endangers(c CommitSummary) bool {
	if !t.Concerns(c.Writer) || t.log.locate(c) != nil {
		return false
	}
	passes := func(p Policy, role routes.Role) bool { return t.log.gateIn(c, []standing{{p, role}}) == nil }
	// stricter reports whether some role passes under one policy and not under the next.
	stricter := func(was, next Policy) bool {
		for _, role := range writingRoles {
			if passes(next, role) { // and so does every higher one
				return false
			}
			if passes(was, role) {
				return true
			}
		}
		return false
	}
	f := t.facedBy(c)
	settings := f.authorityRoles
	if t.change.Kind == SetRoutes {
		settings = authorityRoles
	}
	for _, table := range f.tables {
		for _, setting := range settings {
			var harmed bool
			switch was := (Policy{Table: table, AuthorityRole: setting}); t.change.Kind {
			case SetRoutes:
				harmed = stricter(was, Policy{Table: t.table, AuthorityRole: setting})
			case SetAuthorityRole:
				harmed = stricter(was, Policy{Table: table, AuthorityRole: t.change.Role})
			default:
				harmed = !passes(was, t.change.Role) && passes(was, f.highest)
			}
			if harmed {
				return true
			}
		}
	}
	return false
}

func (t *Threat) facedBy(c CommitSummary) *faced {
	l, key := t.log, standingKeyOf(c, nil)
	if f := t.faced[key]; f != nil {
		return f
	}
	f := &faced{}
	for _, s := range l.standingsFor(c, nil) {
		f.highest = max(f.highest, s.role)
		f.tables, f.authorityRoles = including(f.tables, s.policy.Table), including(f.authorityRoles, s.policy.AuthorityRole)
	}
	named, _ := l.viewAt(c.Heads) // Endangers has found them
	for n := range l.bearingOn(l.people[c.Writer]) {
		switch {
		case named.seen.has(n.index):
		case n.table != nil:
			f.tables = including(f.tables, n.table)
		case n.Kind == SetAuthorityRole:
			f.authorityRoles = including(f.authorityRoles, n.role)
		default:
			f.highest = max(f.highest, n.mostFor(l.people[c.Writer]))
		}
	}
	if len(t.faced) >= maxCachedStandings {
		clear(t.faced)
	}
	t.faced[key] = f
	return f
}

func including[T comparable](set []T, v T) []T {
	if slices.Contains(set, v) {
		return set
	}
	return append(set, v)
}

// onlyPromotes reports whether an entry can have changed the standing of no commit. It has seen every entry
// that came before it, so a commit faces all that it faced before, and then the same policy with a role that is no lower.
func (n *node) onlyPromotes() bool {
	return n.Kind == SetRole && len(n.Keep) == 0 && !n.Inherits && n.role >= n.past.role(n.subject) && n.seen.len() == n.index+1
}
