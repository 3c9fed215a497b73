// Package presence is where this node stands in a room: who the members are, which of them
// are online, whether they accept this node, and how far its first sync has come. It does no I/O.
package presence

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// newerFor is how long a member counts as running a newer build once it has shown that it does. One that is
// online shows it again sooner, by its pulls or its calls. Nothing proves the claim, so it must lapse.
const newerFor = 10 * time.Minute

// ErrLeft is the answer to any call on a room that has closed.
var ErrLeft = roles.NoRoom.Errorf("the room has been left or closed; enter another")

// Presence is one node's standing in one room. Only Members, IDOf and the fields Self and ID may be used without the room's lock.
type Presence struct {
	Self roles.Member
	ID   string // Self, as text

	FirstSync FirstSync
	Gaps      Gaps
	// Banned is set once a member has shown this node the entry that bans it. That entry cannot
	// be added to the log, because this node is no longer given the entries that it follows.
	Banned bool
	Closed bool

	members   atomic.Pointer[roles.State]
	online    map[roles.Member]bool
	guests    guests
	refusal   error // why a member last turned this node away
	newer     map[roles.Member]newerBuild
	now       func() time.Time
	displaced func() error
}

// newerBuild is the sign that a member speaks or holds something which only a later build reads.
type newerBuild struct {
	why   error
	until time.Time
}

// New returns the presence of a node that has met nobody yet. displaced gives an error while its identity is playing on another computer.
func New(self roles.Member, members *roles.State, now func() time.Time, displaced func() error) *Presence {
	p := &Presence{Self: self, ID: self.String(), online: map[roles.Member]bool{}, newer: map[roles.Member]newerBuild{}, now: now, displaced: displaced}
	p.guests.stays = map[roles.Member][]election.Stay{}
	p.members.Store(members)
	return p
}

// Members returns the membership that views know.
func (p *Presence) Members() *roles.State { return p.members.Load() }

// SetMembers replaces it.
func (p *Presence) SetMembers(members *roles.State) {
	p.members.Store(members)
	p.guests.stale = true
}

// IDOf returns a member's id as text, or "" for the zero member.
func (p *Presence) IDOf(m roles.Member) string { return p.Members().IDOf(m) }

// Online reports whether another member is linked to this node.
func (p *Presence) Online(m roles.Member) bool { return p.online[m] }

// Alone reports whether none is.
func (p *Presence) Alone() bool { return len(p.online) == 0 }

// Peers returns those that are, in order.
func (p *Presence) Peers() []roles.Member {
	return slices.SortedFunc(maps.Keys(p.online), roles.Member.Compare)
}

// Arrive notes that a member has come online.
func (p *Presence) Arrive(m roles.Member) {
	p.online[m], p.guests.stale = true, true
	delete(p.newer, m) // a pull finds out again
}

// Depart notes that a member has gone offline.
func (p *Presence) Depart(m roles.Member) {
	delete(p.online, m)
	delete(p.guests.stays, m)
	p.guests.stale = true
}

// SetRefusal notes why a member has turned this node away, or with nil that one has
// taken it in. It reports whether that is the first refusal since it was last taken in.
func (p *Presence) SetRefusal(why error) (first bool) {
	first, p.refusal = p.refusal == nil && why != nil, why
	return first
}

// NoteNewer notes that a member runs a newer build, and reports whether that is news.
func (p *Presence) NoteNewer(m roles.Member, why error) (news bool) {
	news = !p.isNewer(m)
	p.newer[m] = newerBuild{roles.Protocol.Errorf("member %s runs a newer worldnode: %w", p.IDOf(m), why), p.now().Add(newerFor)}
	return news
}

func (p *Presence) isNewer(m roles.Member) bool {
	return p.now().Before(p.newer[m].until) && p.Members().Role(m) != routes.None
}

// Role returns this node's role, which is routes.None if it has been removed.
func (p *Presence) Role() routes.Role {
	if p.Banned {
		return routes.None
	}
	return p.Members().Role(p.Self)
}

// Check returns why this node can do nothing in the room, or nil.
func (p *Presence) Check() error {
	switch {
	case p.Closed:
		return ErrLeft
	case p.Role() == routes.None:
		return p.ShutOut()
	}
	return nil
}

// ShutOut returns the problem that keeps this node from every member, or nil.
func (p *Presence) ShutOut() error {
	switch info, known := p.Members().Members[p.Self]; {
	case p.Banned || known && info.Role == routes.None:
		return roles.ErrBanned
	case !known:
		return roles.ErrWithdrawn
	case p.Alone():
		return cmp.Or(p.refusal, p.outdated(), p.displaced())
	case !p.FirstSync.Done() && !slices.ContainsFunc(p.Peers(), func(m roles.Member) bool { return !p.isNewer(m) }):
		return p.outdated() // no member that is online can give it the whole room
	}
	return nil
}

// Problem is ShutOut, or else a problem that keeps this node from only some members, or from part of the room.
func (p *Presence) Problem() error {
	return cmp.Or(p.ShutOut(), p.outdated(), p.displaced(), p.Gaps.Problem(p.Members()))
}

// outdated returns why this node must upgrade, or nil.
func (p *Presence) outdated() error {
	for _, m := range slices.SortedFunc(maps.Keys(p.newer), roles.Member.Compare) {
		if p.isNewer(m) {
			return p.newer[m].why
		}
	}
	return nil
}
