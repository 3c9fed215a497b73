package election

import (
	"cmp"

	"github.com/worldnode/worldnode/roles"
)

// seat is this node's part in one scope's election.
type seat struct {
	Candidacy
	own    Leaders // the office that this node holds, if any
	office Leaders // the one that it follows, if Follows
	shown  Leaders // the same, except that it bridges a handover
	told   Leaders // shown, except that it waits for this node to catch up with an office of its own
	handover

	age int // ticks since this node took office
	// shy is the ticks for which it will not take office again, having yielded to
	// hearsay. That is late, so two members could otherwise yield to each other for ever.
	shy     int
	wanting bool // it lacks an authority, or means to take over
	waited  int  // ticks for which it has been so
	pending bool // it lacks an authority, and expects one
}

// survey is what the live members say of one scope.
type survey struct {
	direct Leaders // the best from its holder's own mouth
	// hearsay is the best of those that other members hear and this node does
	// not. One bad link therefore deposes nobody.
	hearsay Leaders
	top     uint64 // the highest term that anyone has named
	ahead   int    // the candidates that have a better right than this node
	others  bool   // there is another candidate
}

// candidate is what decides who takes a vacant office.
type candidate struct {
	id roles.Member
	*State
	game bool
}

func (c candidate) compare(o candidate) int {
	return cmp.Or(compareBool(o.Behind, c.Behind), compareBool(c.Preferred, o.Preferred),
		compareBool(c.Dedicated, o.Dedicated), compareBool(c.game, o.game), o.id.Compare(c.id))
}

func (e *Elections) survey(scope string, s *seat) (v survey) {
	me := candidate{e.id, &State{Behind: e.self.Behind, Preferred: e.preferred(), Dedicated: e.self.Dedicated}, s.Game}
	v.top = s.Term
	for m, p := range e.peers {
		theirs, seated := p.Candidacies[scope]
		if !e.eligible(m) {
			continue
		}
		if v.top = max(v.top, theirs.Term, theirs.Heard.Term); !p.live() {
			continue
		}
		switch holder := theirs.Heard.Authority; {
		case holder == m:
			v.direct = better(v.direct, theirs.Heard)
		case holder != e.id && e.eligible(holder) && (e.peers[holder] == nil || !e.peers[holder].live()):
			v.hearsay = better(v.hearsay, theirs.Heard)
		}
		if p.Able && (seated || p.Dedicated && s.Present) {
			if v.others = true; (candidate{m, &p.State, theirs.Game}).compare(me) > 0 {
				v.ahead++
			}
		}
	}
	return v
}

// decide takes, keeps or gives up the scope's office, and settles whom to follow.
func (e *Elections) decide(scope string, s *seat) {
	s.Game, s.Present = e.self.Scopes[scope]
	v := e.survey(scope, s)
	rival := v.direct
	if s.accepts(v.hearsay) { // its holder cannot be asked for a higher term
		rival = better(rival, v.hearsay)
	}

	incumbent := !s.own.Vacant()
	if s.own.Preferred = e.preferred(); !e.able() || better(s.own, rival) != s.own {
		if s.own = (Leaders{}); incumbent && rival != v.direct {
			s.shy = patienceTicks
		}
	}
	displaces := e.preferred() && !rival.Preferred && (incumbent || !e.self.Behind) && rival.Term < maxTerm
	wants := s.own.Vacant() && e.able() && (rival.Vacant() || displaces)
	// A better candidate may have reasons not to stand that this node cannot see.
	turn := min(v.ahead, 3)
	if rival != v.direct { // a link to the one that it would displace is likely on its way, and with it that one's last writes
		incumbent, turn = false, max(turn, 1)
	}
	if wants && !e.self.Starting && !e.self.Looking[scope] && (incumbent || s.shy == 0 && s.waited >= turn*patienceTicks) {
		s.own, s.age, wants = Leaders{Authority: e.id, Term: min(v.top+1, maxTerm), Preferred: e.preferred()}, 0, false
	}

	best := rival
	if s.Heard = v.direct; !s.own.Vacant() {
		e.serve(scope, s, cmp.Or(rival.Simulator, s.shown.Simulator))
		s.Heard, best = s.own, s.own
	}
	if s.Follows = !best.Vacant() && s.accepts(best); s.Follows {
		s.office, s.shown, s.Term, s.Last = best, best, best.Term, best.Authority
	}

	expected := !s.Follows && (e.able() || v.others || !best.Vacant() || e.self.Starting)
	if s.wanting = wants || expected; !s.wanting {
		s.waited = 0
	}
	if s.pending = expected && s.waited <= 4*patienceTicks; !s.Follows && !s.pending {
		s.shown = Leaders{Term: s.shown.Term}
	}
}

// serve does what falls to the authority: it raises its term for a member that
// has seen that term held by another, and appoints the simulator.
func (e *Elections) serve(scope string, s *seat, lastSimulator roles.Member) {
	s.own.Dedicated, s.own.Simulator = e.self.Dedicated, nobody
	term := s.own.Term
	for m, p := range e.peers {
		theirs, seated := p.Candidacies[scope]
		if !seated || !p.live() {
			continue
		}
		// Only the one that it would follow, or rivals that cannot hear each other would tie for ever.
		if !theirs.Follows && theirs.Heard.Authority == e.id && !theirs.accepts(s.own) {
			term = max(term, min(theirs.Term+1, maxTerm))
		}
		chosen := s.own.Simulator
		if theirs.Game && p.Able && e.eligible(m) && (m == lastSimulator || chosen == nobody || chosen != lastSimulator && m.Compare(chosen) < 0) {
			s.own.Simulator = m
		}
	}
	if term != s.own.Term {
		s.own.Term, s.age = term, 0
	}
	if s.Game {
		s.own.Simulator = e.id
	}
}
