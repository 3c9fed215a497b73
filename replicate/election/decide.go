package election

import (
	"cmp"

	"github.com/worldnode/worldnode/roles"
)

// scopeState is this node's part in one scope's election. It holds the leaders four
// times, because a result passes through these stages before the games hear of it.
type scopeState struct {
	Candidacy         // what the other members are told
	own       Leaders // set while this node is the authority
	followed  Leaders // whom it follows, if Follows
	current   Leaders // the same, except that the last leaders stay while new ones are expected
	reported  Leaders // current, except that this node's own lead waits until it has caught up
	handover

	age int // ticks since this node's term as authority began
	// backoff is the ticks for which it will not stand again, having yielded to a second-hand
	// report. Such reports are late, so two members could otherwise yield to each other for ever.
	backoff int
	wanting bool // it lacks an authority, or means to take over
	waited  int  // ticks for which it has been so
	pending bool // it lacks an authority, and expects one
}

// survey is what the live members say of one scope.
type survey struct {
	firstHand Leaders // the best whose authority says so itself
	// secondHand is the best of those that other members hear and this node does
	// not. Following it means that one bad link deposes nobody.
	secondHand Leaders
	top        uint64 // the highest term that anyone has named
	ahead      int    // the candidates that rank above this node
	others     bool   // there is another candidate
}

// candidate is ranked for a scope with no leader: first one that has caught up, then a
// preferred host, a dedicated one, one with a game there, and last the lower id.
type candidate struct {
	id roles.Member
	*State
	game bool
}

func (c candidate) compare(o candidate) int {
	return cmp.Or(compareBool(o.Behind, c.Behind), compareBool(c.Preferred, o.Preferred),
		compareBool(c.Dedicated, o.Dedicated), compareBool(c.game, o.game), o.id.Compare(c.id))
}

func (e *Elections) survey(scope string, s *scopeState) (v survey) {
	me := candidate{e.id, &State{Behind: e.self.Behind, Preferred: e.preferred(), Dedicated: e.self.Dedicated}, s.Game}
	v.top = s.Term
	for m, p := range e.peers {
		theirs, standing := p.Candidacies[scope]
		if !e.eligible(m) {
			continue
		}
		v.top = max(v.top, theirs.Term, theirs.Heard.Term)
		if !p.live() {
			continue
		}
		switch holder := theirs.Heard.Authority; {
		case holder == m:
			v.firstHand = better(v.firstHand, theirs.Heard)
		case holder != e.id && e.eligible(holder) && (e.peers[holder] == nil || !e.peers[holder].live()):
			v.secondHand = better(v.secondHand, theirs.Heard)
		}
		if p.Able && (standing || p.Dedicated && s.Present) {
			v.others = true
			if (candidate{m, &p.State, theirs.Game}).compare(me) > 0 {
				v.ahead++
			}
		}
	}
	return v
}

// decide takes, keeps or gives up the scope's lead, and settles whom to follow.
func (e *Elections) decide(scope string, s *scopeState) {
	s.Game, s.Present = e.self.Scopes[scope]
	s.Guest = e.self.Simulators[scope]
	v := e.survey(scope, s)
	rival := v.firstHand
	if s.accepts(v.secondHand) { // its holder cannot be asked for a higher term
		rival = better(rival, v.secondHand)
	}

	// Step down for a better rival.
	incumbent := !s.own.Vacant()
	s.own.Preferred = e.preferred()
	if !e.able() || better(s.own, rival) != s.own {
		s.own = Leaders{}
		if incumbent && rival != v.firstHand {
			s.backoff = timeoutTicks
		}
	}

	// Stand if nobody leads, or to displace one that is not preferred.
	displaces := e.preferred() && !rival.Preferred && (incumbent || !e.self.Behind) && rival.Term < maxTerm
	wants := s.own.Vacant() && e.able() && (rival.Vacant() || displaces)
	// A better candidate may have reasons not to stand that this node cannot see.
	turn := min(v.ahead, 3)
	if rival != v.firstHand { // a link to the one that it would displace is likely on its way, and with it that one's last writes
		incumbent, turn = false, max(turn, 1)
	}
	if wants && !e.self.Starting && !e.self.Looking[scope] && (incumbent || s.backoff == 0 && s.waited >= turn*timeoutTicks) {
		s.own, s.age, wants = Leaders{Authority: e.id, Term: min(v.top+1, maxTerm), Preferred: e.preferred()}, 0, false
	}

	// Follow the winner, unless that would make this node's term fall.
	best := rival
	s.Heard = v.firstHand
	if !s.own.Vacant() {
		e.serve(scope, s, cmp.Or(rival.Simulator, s.current.Simulator))
		s.Heard, best = s.own, s.own
	}
	if s.Follows = !best.Vacant() && s.accepts(best); s.Follows {
		s.followed, s.current, s.Term, s.Last = best, best, best.Term, best.Authority
	}

	// With nobody to follow, go on naming the last leaders for as long as new ones are likely.
	expected := !s.Follows && (e.able() || v.others || !best.Vacant() || e.self.Starting)
	s.wanting = wants || expected
	if !s.wanting {
		s.waited = 0
	}
	s.pending = expected && s.waited <= 4*timeoutTicks
	if !s.Follows && !s.pending {
		s.current = Leaders{Term: s.current.Term}
	}
}

// serve does what falls to the authority: it raises its term for a member that
// has seen that term held by another, and appoints the simulator.
func (e *Elections) serve(scope string, s *scopeState, lastSimulator roles.Member) {
	s.own.Dedicated, s.own.Simulator, s.own.Guest = e.self.Dedicated, nobody, nobody
	term := s.own.Term
	for m, p := range e.peers {
		theirs, standing := p.Candidacies[scope]
		if !standing || !p.live() {
			continue
		}
		// Only the one that it would follow, or rivals that cannot hear each other would tie for ever.
		if !theirs.Follows && theirs.Heard.Authority == e.id && !theirs.accepts(s.own) {
			term = max(term, min(theirs.Term+1, maxTerm))
		}
		chosen := s.own.Simulator
		able := theirs.Game && p.Able && e.eligible(m) && (theirs.Guest == nobody || e.MaySimulate(m, theirs.Guest))
		if able && (m == lastSimulator || chosen == nobody || chosen != lastSimulator && m.Compare(chosen) < 0) {
			s.own.Simulator, s.own.Guest = m, theirs.Guest
		}
	}
	if term != s.own.Term {
		s.own.Term, s.age = term, 0
	}
	// The authority's own game takes the part from another's, and a guest's does not.
	if s.Game && (s.Guest == nobody || s.own.Simulator == nobody || s.own.Simulator != lastSimulator) {
		s.own.Simulator, s.own.Guest = e.id, s.Guest
	}
}
