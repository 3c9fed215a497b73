package roles

import (
	"fmt"
	"slices"

	"github.com/worldnode/worldnode/routes"
)

// State is a room's membership at one moment. It is immutable, so any
// goroutine may read it; callers must not modify what its fields point to.
type State struct {
	Policy
	Room    ID
	Name    string
	Owner   Member
	Heads   []ID
	Members map[Member]MemberInfo // banned ones too
	Invites []InviteInfo          // in log order
	Relays  []Pass
	// DecidingHost is the only member that may decide claims and conditional writes, or zero if any
	// authority may. It stays when that member is banned or unmarked: a node that had not heard of the
	// change would go on obeying the host while another took over, so only an admin moves it.
	DecidingHost Member
	// MemberQuota is the bytes that each member below mod may store, or 0 for any number.
	MemberQuota int64

	nodes, checkpoints []*node
	view               view
	highestQuota       int64
	sharers            map[Member][]Member
}

// MemberInfo is what the log says of one member.
type MemberInfo struct {
	ID   string
	Name string
	Role routes.Role // None if banned or retired
	Host bool
	// GuestOf is the member whose node acts for this one, or zero if it has a node of its own.
	GuestOf Member
	// Because is the entry that gives it its role.
	Because *Entry
}

// Preferred reports whether a member is a preferred host, to which elections give way: one that is marked as a host, or an admin on a dedicated node.
func Preferred(marked, dedicated bool, role routes.Role) bool {
	return marked || dedicated && role >= routes.Admin
}

// ReplacedBy returns who has taken the place of a retired member, or the zero Member if it is not retired.
func (i MemberInfo) ReplacedBy() Member { return i.Because.With }

// State returns the membership as it stands.
func (l *Log) State() *State {
	if l.state != nil {
		return l.state
	}
	v := l.viewToday()
	s := &State{
		Policy: v.policy(l), Room: l.Room(), Name: v.choose(l.roomNames).Text, Heads: l.heads,
		Members: make(map[Member]MemberInfo, len(l.people)),
		nodes:   slices.Clip(l.nodes), checkpoints: slices.Clip(l.checkpoints), view: v,
	}
	if n := v.choose(l.relays); n != nil {
		s.Relays = n.Relays
	}
	if n := v.choose(l.failover); n != nil {
		s.DecidingHost = n.Member
	}
	for m, p := range l.people {
		because := v.roleEntry(p)
		if because == nil {
			continue
		}
		info := MemberInfo{ID: p.id, Role: because.role, Because: because.Entry}
		if v.reignOf(p) != nil {
			s.Owner, info.Role = m, routes.Owner
		}
		if n := (view{seen: v.seen}).choose(p.admits); n != nil {
			info.Name, info.GuestOf = n.Name, n.hostOfJoiner()
		}
		if n := v.choose(p.names); n != nil {
			info.Name = n.Name
		}
		if n := v.choose(p.hosts); n != nil {
			info.Host = n.Host
		}
		s.Members[m] = info
	}
	for _, n := range l.nodes {
		if n.Kind == Invite {
			s.Invites = append(s.Invites, v.inviteInfo(n.invite))
		}
	}
	s.MemberQuota, s.highestQuota, s.sharers = v.quota(l), l.highestQuota(), v.sharers(l)
	l.state = s
	return s
}

// Log returns a log of the same entries, for the caller's own use.
func (s *State) Log() *Log {
	l, _ := NewLog(s.nodes[0].Entry)
	for _, n := range s.nodes[1:] {
		_ = l.Restore(n.Entry) // each has been taken before, in this order
	}
	return l
}

// Role returns m's role: None for a stranger or a banned member.
func (s *State) Role(m Member) routes.Role { return s.Members[m].Role }

// IDOf returns a member's id as text, without encoding it again if it is known here. The zero member's is "".
func (s *State) IDOf(m Member) string {
	if info, ok := s.Members[m]; ok || m == (Member{}) {
		return info.ID
	}
	return m.String()
}

// Describe names a member for a message: by its id, and by the name that it has chosen if it has one.
func (s *State) Describe(m Member) string {
	if name := s.Members[m].Name; name != "" {
		return fmt.Sprintf("member %s (%q)", s.IDOf(m), name)
	}
	return "member " + s.IDOf(m)
}

// Removes reports whether e, which need not fit into the log, is a ban of m by
// someone who outranks it, and is news. It is all that a banned member is shown.
func (s *State) Removes(e *Entry, m Member) bool {
	return e != nil && e.Room == s.Room && e.Kind.SetsRole() && e.Member == m && e.Role == routes.None &&
		s.Role(e.Signer) >= max(routes.Mod, s.Role(m)+1) && !s.Has(e.ID)
}

// Has reports whether an entry is held.
func (s *State) Has(id ID) bool {
	return slices.ContainsFunc(s.nodes, func(n *node) bool { return n.ID == id })
}

// Len returns the number of entries held.
func (s *State) Len() int { return len(s.nodes) }

// Entry returns the i'th entry in order of arrival, in which parents come
// first, and whether it is void. An entry's position never changes.
func (s *State) Entry(i int) (e *Entry, void bool) { return s.nodes[i].Entry, s.view.void.has(i) }

// Landmarks returns a few entries that tell a peer what this node holds: the
// heads, then earlier ones at doubling distances.
func (s *State) Landmarks() []ID {
	marks := slices.Clone(s.Heads[:min(len(s.Heads), 4*MaxHeads)])
	for back := 2; back <= len(s.nodes); back *= 2 {
		marks = append(marks, s.nodes[len(s.nodes)-back].ID)
	}
	return marks
}

// Covered returns a test for whether the entry at a position is one of these
// entries or in their past. Entries that are not held are ignored.
func (s *State) Covered(by []ID) func(i int) bool {
	wanted := make(map[ID]bool, len(by))
	for _, id := range by {
		wanted[id] = true
	}
	var seen indexSet
	for _, n := range slices.Backward(s.nodes) {
		if !seen.has(n.index) && wanted[n.ID] {
			seen = seen.union(n.seen)
		}
	}
	return seen.has
}

// Affected returns a test for the writers whose commits must be judged again
// now that the room has moved on from before, or nil if there are none.
func (s *State) Affected(before *State) func(Member) bool {
	everyone := func(Member) bool { return true }
	if !s.view.void.equal(before.view.void) || !s.view.late.equal(before.view.late) {
		return everyone
	}
	some := map[Member]bool{}
	for _, n := range s.nodes[len(before.nodes):] {
		if n.onlyPromotes() {
			continue
		}
		switch n.Kind {
		case SetRoutes, SetAuthorityRole:
			return everyone
		case Transfer: // which may win against the one that made the last owner
			some[n.Signer], some[n.Member], some[before.Owner] = true, true, true
		case SetRole, Replace, Admit:
			// A newcomer has no commits yet, unless an earlier admit of it turned void.
			if _, known := before.Members[n.Member]; known || before.view.void.end() > 0 {
				some[n.Member] = true
			}
		}
	}
	if len(some) == 0 {
		return nil
	}
	return func(m Member) bool { return some[m] }
}
