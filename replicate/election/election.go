// Package election decides who is the authority and the simulator of a room and
// of each occupied map, and who holds each claimed name. It does no I/O.
//
// There are no votes and no quorum. Each member tells those it is linked to its
// [Stance], and works out the same result from theirs. These always hold:
//
//   - On one node a scope's term never falls, and rises with each new authority.
//   - Members that all hear each other come to one authority, and keep it for
//     as long as it is heard, unless a preferred host arrives.
//   - Among such members no two hold one name, through any handover.
//   - An office or a name comes to a node only after the writes of those who had it before.
package election

import (
	"maps"
	"slices"
	"time"

	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// Time passes in ticks. They are counted and not timed, so a node that stalls
// does not take its own silence for that of the others.
const (
	TickInterval = 125 * time.Millisecond
	// PulseInterval is how often a member in office must make itself heard.
	PulseInterval = 2 * TickInterval

	// silenceTicks without a byte from a member take it out of the elections.
	silenceTicks = 9
	// patienceTicks is how long anyone waits for another member to do its part.
	patienceTicks = 8
	// maxPast bounds the terms remembered of maps that this node has left.
	maxPast = 4096
)

// Self is how this node stands.
type Self struct {
	Able, Dedicated, Behind bool // as in Stance
	// Starting is set while it has yet to hear from the members that it can reach.
	Starting bool
	// Scopes holds those in which it has a view, and whether one is a game's.
	Scopes map[string]bool
	// Looking is Starting for the maps that it has just entered. Members that
	// enter one at once then hear of each other first, and only one takes it.
	Looking map[string]bool
}

// Elections is one node's part in a room's elections. The other methods take
// news, and Step acts on it. It is not safe for concurrent use.
type Elections struct {
	id      roles.Member
	self    Self
	members *roles.State
	peers   map[roles.Member]*peer
	seats   map[string]*seat
	past    map[string]Candidacy
	floor   uint64 // the highest term that past has forgotten
	claims  claims
	stance  State
	stale   bool // there is news for Step

	commits *causal.Tracker
	steps   uint64 // so far. A round, an epoch or an arrival has the number of its Step
	waiting bool   // the last Step left something waiting for commits
}

// peer outlasts its link by silenceTicks, so that a link which is replaced causes no election.
type peer struct {
	State
	linked  bool
	silent  int
	arrived uint64 // the Step at which it last came into reach
}

func (p *peer) live() bool { return p.silent < silenceTicks }

// New returns the elections of a node that has heard nobody. They wait for commits
// through its Tracker, whose fetches the caller makes.
func New(members *roles.State, commits *causal.Tracker) *Elections {
	self := commits.Written()
	return &Elections{
		id: self.Member, members: members, peers: map[roles.Member]*peer{}, seats: map[string]*seat{}, past: map[string]Candidacy{},
		claims: claims{asked: self.Run >> 1, own: map[Name]*ownClaim{}}, stale: true, commits: commits,
	}
}

// SetSelf takes over self.
func (e *Elections) SetSelf(self Self) { e.self, e.stale = self, true }

// SetMembers takes a new membership.
func (e *Elections) SetMembers(members *roles.State) { e.members, e.stale = members, true }

// Hear takes a linked member's stance, which has passed Check.
func (e *Elections) Hear(from roles.Member, s State) {
	p := &peer{State: s, linked: true}
	if e.reachable(from) {
		p.arrived = e.peers[from].arrived
	} else {
		e.arrive(from, p)
	}
	e.peers[from], e.stale = p, true
}

// Unlink notes the end of a member's link.
func (e *Elections) Unlink(m roles.Member) {
	if p := e.peers[m]; p != nil {
		p.linked, e.stale = false, true
	}
}

// Tick takes the members from which any byte has come since the last one. It
// returns false if further ticks would change nothing until a member is heard.
func (e *Elections) Tick(heard map[roles.Member]bool) bool {
	for m, p := range e.peers {
		was := p.live()
		if p.silent++; heard[m] && p.linked {
			p.silent = 0
		}
		if !was && p.live() {
			e.arrive(m, p)
		}
		if e.stale = e.stale || was != p.live(); !p.live() && !p.linked {
			delete(e.peers, m)
			e.stale = true
		}
	}
	for _, s := range e.seats {
		s.age, s.shy = s.age+1, max(s.shy-1, 0)
		if s.wanting {
			s.waited++
		}
		e.stale = e.stale || s.wanting || s.age == patienceTicks
	}
	for _, c := range e.claims.own {
		c.age++
		e.stale = e.stale || !c.granted()
	}
	e.Recheck()
	return e.stale || len(e.peers) > 0
}

// Effects is what a Step has changed.
type Effects struct {
	State   *State    // to send to every linked member, if it has changed
	Leaders []string  // the scopes for which Office has a new result, or that have come or gone
	Holders []Holding // the names that have a new holder, or none
	Decided []Holding // this node's asks that are over. Holder is zero if no authority answered
}

// Step acts on whatever has happened since the last one.
func (e *Elections) Step() (out Effects) {
	if !e.stale {
		return out
	}
	e.stale, e.waiting, e.steps = false, false, e.steps+1
	out.Leaders = e.takeSeats()
	next := State{
		Able: e.able(), Dedicated: e.self.Dedicated, Preferred: e.preferred(), Behind: e.self.Behind,
		Candidacies: make(map[string]Candidacy, len(e.seats)), Run: e.commits.Written().Run, Written: e.commits.Written().Seq,
	}
	for scope, s := range e.seats {
		was, told := s.shown, s.told
		e.decide(scope, s)
		e.takeOver(s, was)
		if e.catchUp(s); s.told != told {
			out.Leaders = append(out.Leaders, scope)
		}
		next.Candidacies[scope] = s.Candidacy
	}
	e.settleClaims(&next, &out)
	slices.Sort(out.Leaders)
	out.Leaders = slices.Compact(out.Leaders)
	if !next.equal(e.stance) {
		e.stance, out.State = next, &next
	}
	return out
}

// takeSeats seats this node in exactly the scopes that concern it, and returns those that came or went.
func (e *Elections) takeSeats() (changed []string) {
	wanted := map[string]bool{"": true}
	for scope := range e.self.Scopes {
		wanted[scope] = true
	}
	if e.self.Dedicated && e.able() {
		for _, m := range slices.SortedFunc(maps.Keys(e.peers), roles.Member.Compare) {
			taken := 0
			for _, scope := range slices.Sorted(maps.Keys(e.peers[m].Candidacies)) {
				if e.peers[m].Candidacies[scope].Present && len(wanted) < maxSeats/2 && taken < maxPresent {
					wanted[scope], taken = true, taken+1
				}
			}
		}
	}
	for scope, s := range e.seats {
		if !wanted[scope] {
			e.remember(scope, s.Candidacy)
			delete(e.seats, scope)
			changed = append(changed, scope)
		}
	}
	for scope := range wanted {
		if e.seats[scope] == nil {
			last, known := e.past[scope]
			if delete(e.past, scope); !known {
				last.Term = e.floor
			}
			e.seats[scope] = &seat{Candidacy: Candidacy{Term: last.Term, Last: last.Last}}
			changed = append(changed, scope)
		}
	}
	return changed
}

func (e *Elections) remember(scope string, s Candidacy) {
	if len(e.past) >= maxPast {
		for _, old := range e.past {
			e.floor = max(e.floor, old.Term)
		}
		clear(e.past)
	}
	e.past[scope] = s
}

// Office returns who serves a scope, and whether this node has a part in its
// election. During a handover it is still the old office, and one that comes to
// this node is a handover until the node has caught up.
func (e *Elections) Leaders(scope string) (o Leaders, seated bool) {
	if s := e.seats[scope]; s != nil {
		return s.told, true
	}
	for m, p := range e.peers {
		if heard := p.Candidacies[scope].Heard; p.live() && heard.Authority == m && e.eligible(m) {
			o = better(o, heard)
		}
	}
	return o, false
}

// Decider returns the authority that this node's claims go to, which Office may not show yet.
func (e *Elections) Decider(scope string) roles.Member {
	if s := e.seats[scope]; s != nil {
		return s.shown.Authority
	}
	return nobody
}

// Pending reports whether a scope is about to get an authority or a simulator that it lacks.
func (e *Elections) Pending(scope string) bool {
	s := e.seats[scope]
	return s != nil && (s.pending || s.told != s.shown || s.Follows && s.Game && e.able() && s.shown.Simulator == nobody)
}

// Occupied reports whether another live member has a view in a scope.
func (e *Elections) Occupied(scope string) bool {
	for m, p := range e.peers {
		if e.reachable(m) && p.Candidacies[scope].Present {
			return true
		}
	}
	return false
}

func (e *Elections) eligible(m roles.Member) bool {
	return e.members.Role(m) >= max(e.members.AuthorityRole, routes.ReadOnly)
}

func (e *Elections) able() bool { return e.self.Able && e.eligible(e.id) }

func (e *Elections) preferred() bool {
	me := e.members.Members[e.id]
	return me.Host || e.self.Dedicated && me.Role >= routes.Admin
}
