// Package election decides who leads a room and each occupied map, and who holds each
// claimed name. A scope has two [Leaders]: the authority, which is elected, and the simulator,
// which the authority appoints. The room's authority grants claims, once it has a majority (decider.go). The package does no I/O.
//
// The algorithm is a bully election with terms, run by gossiping state. It has no
// votes, because chunks and bots must go on for a player who is cut off, so each side of
// a partition has a leader. Every member sends its whole [State] to its peers whenever it
// changes, and works out the result from the latest that it has of each. A lost or
// repeated State therefore does no harm. A timeout on silence is the failure detector.
//
// Where nobody leads, the best-ranked candidate declares itself leader of the next
// term. The others wait for it by rank, in case it has reasons not to stand:
//
//	ana (leads term 4)   bo (ranked next)             cy
//	stops                hears nothing for 9 ticks    hears nothing for 9 ticks
//	                     Heard{bo, term 5}      --->  follows bo
//	                                            <---  Heard{bo, term 5}, Follows
//	                     pulls from every member, and only then tells its games
//
// Unlike the classic algorithm, a newcomer of better rank does not depose a leader, unless
// it is a preferred host. When two leaders meet, the higher term wins. These always hold:
//
//   - On one node a scope's term never falls, and rises with each new authority.
//   - Members that all hear each other come to one authority, and keep it for
//     as long as it is heard, unless a preferred host arrives.
//   - Among such members no two hold one name, through any handover (claims.go).
//   - A node gets the lead, or a name, only after the writes of those who had it before (handover.go).
package election

import (
	"maps"
	"slices"
	"time"

	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/quorum"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// Time passes in ticks. They are counted and not timed, so a node that stalls
// does not take its own silence for that of the others.
const (
	TickInterval = 125 * time.Millisecond
	// PulseInterval is how often a leader must make itself heard.
	PulseInterval = 2 * TickInterval

	// silenceTicks without a byte from a member take it out of the elections.
	silenceTicks = 9
	// timeoutTicks is how long anyone waits for another member to do its part.
	timeoutTicks = 8
	// maxPast bounds the terms remembered of maps that this node has left.
	maxPast = 4096
)

// Self is how this node stands.
type Self struct {
	Able, Dedicated, Behind, Leaving bool // as in State
	// Whole is set once it holds the whole room, until it is closed.
	Whole bool
	// Starting is set while it has yet to hear from the members that it can reach.
	Starting bool
	// Scopes holds those in which it has a view, and whether one is a game's.
	Scopes map[string]bool
	// Simulators holds those in which only guests have a game that may be the simulator, and the one that is offered.
	Simulators map[string]roles.Member
	Guests     []Stay
	// Looking is Starting for the scopes that it has just entered, or in which its rank has just
	// risen. Members that enter one at once then hear of each other first, and only one takes it.
	Looking map[string]bool
}

// Elections is one node's part in a room's elections. The other methods take
// news, and Step acts on it. It is not safe for concurrent use.
type Elections struct {
	id       roles.Member
	self     Self
	members  *roles.State
	peers    map[roles.Member]*peer
	scopes   map[string]*scopeState
	past     map[string]Candidacy // of the scopes that this node has left, so that their terms do not fall
	floor    uint64               // the highest term that past has forgotten
	claims   Claims
	mandate  quorum.Mandate
	voting   []roles.Member // all for whom Votes holds
	declared State
	stale    bool // there is news for Step

	played   []string // what Played last found, at the Step playedAt
	playedAt uint64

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
	e := &Elections{
		id: self.Member, peers: map[roles.Member]*peer{}, scopes: map[string]*scopeState{}, past: map[string]Candidacy{},
		commits: commits,
	}
	e.claims = Claims{node: e, asked: self.Run >> 1, own: map[Name]*Claim{}}
	e.SetMembers(members)
	return e
}

// Claims returns the names that are held or asked for.
func (e *Elections) Claims() *Claims { return &e.claims }

// SetSelf takes over self.
func (e *Elections) SetSelf(self Self) { e.self, e.stale = self, true }

// SetMembers takes a new membership.
func (e *Elections) SetMembers(members *roles.State) {
	e.members, e.stale = members, true
	e.voting = slices.DeleteFunc(slices.Collect(maps.Keys(members.Members)), func(m roles.Member) bool { return !e.Votes(m) })
}

// Hear takes a linked member's state, which has passed Check.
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
		p.silent++
		if heard[m] && p.linked {
			p.silent = 0
		}
		if !was && p.live() {
			e.arrive(m, p)
		}
		e.stale = e.stale || was != p.live()
		if !p.live() && !p.linked {
			delete(e.peers, m)
			e.stale = true
		}
	}
	for _, s := range e.scopes {
		s.age, s.backoff = s.age+1, max(s.backoff-1, 0)
		if s.wanting {
			s.waited++
		}
		e.stale = e.stale || s.wanting || s.age == timeoutTicks
	}
	e.claims.tick()
	e.Recheck()
	return e.stale || len(e.peers) > 0 || e.claims.age < settleTicks
}

// Effects is what a Step has changed.
type Effects struct {
	State   *State    // to send to every linked member, if it has changed
	Leaders []string  // the scopes for which Leaders has a new result, or that have come or gone
	Holders []Holding // the names that have a new holder, or none
	Decided []Holding // this node's asks that are over. Holder is zero if the answer was malformed
}

// Step acts on whatever has happened since the last one.
func (e *Elections) Step() (out Effects) {
	if !e.stale {
		return out
	}
	e.stale, e.waiting, e.steps = false, false, e.steps+1
	out.Leaders = e.updateScopes()
	next := State{
		Able: e.able(), Dedicated: e.self.Dedicated, Preferred: e.preferred(), Behind: e.self.Behind,
		Candidacies: make(map[string]Candidacy, len(e.scopes)), Run: e.commits.Written().Run, Written: e.commits.Written().Seq,
		Mandate: e.mandate, Leaving: e.self.Leaving, Guests: e.self.Guests,
	}
	for scope, s := range e.scopes {
		was, reported := s.current, s.reported
		e.decide(scope, s)
		e.takeOver(s, was)
		if s.reported != reported {
			out.Leaders = append(out.Leaders, scope)
		}
		next.Candidacies[scope] = s.Candidacy
	}
	e.claims.settle(&next, &out)
	slices.Sort(out.Leaders)
	out.Leaders = slices.Compact(out.Leaders)
	if !next.equal(e.declared) {
		e.declared, out.State = next, &next
	}
	return out
}

// updateScopes has this node take part in exactly the scopes that concern it, and returns those that came or went.
func (e *Elections) updateScopes() (changed []string) {
	wanted := map[string]bool{"": true}
	for scope := range e.self.Scopes {
		wanted[scope] = true
	}
	if e.self.Dedicated && e.able() {
		for _, m := range slices.SortedFunc(maps.Keys(e.peers), roles.Member.Compare) {
			taken := 0
			for _, scope := range slices.Sorted(maps.Keys(e.peers[m].Candidacies)) {
				if e.peers[m].Candidacies[scope].Present && len(wanted) < maxCandidacies/2 && taken < maxPresent {
					wanted[scope], taken = true, taken+1
				}
			}
		}
	}
	for scope, s := range e.scopes {
		if !wanted[scope] {
			e.remember(scope, s.Candidacy)
			delete(e.scopes, scope)
			changed = append(changed, scope)
		}
	}
	for scope := range wanted {
		if e.scopes[scope] == nil {
			last, known := e.past[scope]
			delete(e.past, scope)
			if !known {
				last.Term = e.floor
			}
			e.scopes[scope] = &scopeState{Candidacy: Candidacy{Term: last.Term, Last: last.Last}}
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

// Leaders returns who leads a scope, and whether this node has a part in its election.
// While the lead changes hands, it still returns the old leaders. If the lead is coming
// to this node, that lasts until the node has caught up.
func (e *Elections) Leaders(scope string) (o Leaders, standing bool) {
	if s := e.scopes[scope]; s != nil {
		return s.reported, true
	}
	for m, p := range e.peers {
		if heard := p.Candidacies[scope].Heard; p.live() && heard.Authority == m && e.eligible(m) {
			o = better(o, heard)
		}
	}
	return o, false
}

// Pending reports whether a scope is about to get an authority or a simulator that it lacks.
func (e *Elections) Pending(scope string) bool {
	s := e.scopes[scope]
	if s == nil {
		return false
	}
	offered := s.Game && s.current.Simulator == nobody || s.current.Simulator == e.id && s.current.Guest != s.Guest
	return s.pending || s.reported != s.current || s.Follows && e.able() && offered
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
	return e.members.Role(m) >= e.leastRole() && !e.members.IsGuest(m)
}

// MaySimulate reports whether the membership lets a host's guest be a simulator.
func (e *Elections) MaySimulate(host, guest roles.Member) bool {
	return e.members.GuestRole(host, guest) >= e.leastRole()
}

func (e *Elections) leastRole() routes.Role { return max(e.members.AuthorityRole, routes.ReadOnly) }

func (e *Elections) able() bool { return e.self.Able && e.eligible(e.id) }

func (e *Elections) preferred() bool { return e.prefers(e.id, e.self.Dedicated) }

func (e *Elections) prefers(m roles.Member, dedicated bool) bool {
	info := e.members.Members[m]
	return roles.Preferred(info.Host, dedicated, info.Role)
}

// MapsOf returns the maps that another member's games are in, by its latest
// state. For a member with no game, it returns those that its tools are in.
func (e *Elections) MapsOf(m roles.Member) []string {
	p := e.peers[m]
	if p == nil {
		return nil
	}
	ownGame := func(c Candidacy) bool { return c.Game && c.Guest == nobody }
	hasGame := ownGame(p.Candidacies[""])
	var ids []string
	for scope, c := range p.Candidacies {
		if scope != "" && c.Present && ownGame(c) == hasGame {
			ids = append(ids, scope)
		}
	}
	slices.Sort(ids)
	return ids[:min(len(ids), maxPresent)]
}
