package sim

import (
	"slices"

	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// The design's promises about elections, stated apart from the production rules.

func (h *hall) mayServe(v *voter) bool { return v.self.Able && h.members.Role(v.id) >= routes.Peer }

func (h *hall) isPreferred(v *voter) bool {
	m := h.members.Members[v.id]
	return m.Host || v.self.Dedicated && m.Role >= routes.Admin
}

// concerned returns those who must know a scope's authority.
func concerned(scope string, among []*voter) []*voter {
	return slices.DeleteFunc(slices.Clone(among), func(v *voter) bool {
		_, there := v.self.Scopes[scope]
		return !there && scope != ""
	})
}

func (h *hall) candidates(scope string, among []*voter) []*voter {
	there := concerned(scope, among)
	return slices.DeleteFunc(slices.Clone(among), func(v *voter) bool {
		return !h.mayServe(v) || !slices.Contains(there, v) && (!v.self.Dedicated || len(there) == 0)
	})
}

// offices returns each scope's office, as its first concerned member has it.
func (h *hall) offices() map[string]election.Leaders {
	all := map[string]election.Leaders{}
	for _, scope := range hallScopes {
		if there := concerned(scope, h.running()); len(there) > 0 {
			all[scope], _ = there[0].rules.Leaders(scope)
		}
	}
	return all
}

// checkOffice runs whenever a member's game is told of an office.
func (h *hall) checkOffice(v *voter, scope string, is election.Leaders) {
	was := v.told[scope]
	h.logf("%s: %q has %s, term %d, simulator %s", v, scope, h.nameOf(is.Authority), is.Term, h.nameOf(is.Simulator))
	if is.Term < was.Term || is.Term == was.Term && is.Authority != was.Authority {
		failf("terms only rise", "%s went from %+v to %+v", v, was, is)
	}
	if is.Authority == was.Authority {
		return
	}
	v.changes[scope]++
	if _, there := v.self.Scopes[scope]; is.Authority == v.id && (!h.mayServe(v) || !there && scope != "" && !v.self.Dedicated) {
		failf("only a candidate is elected", "%s took %q as %+v", v, scope, v.self)
	}
	if is.Authority == v.id && is.Preferred && !was.Vacant() && !was.Preferred {
		h.Tally[Takeovers]++
	}
}

// checkAgreement returns the office that all who are concerned have for a scope.
func (h *hall) checkAgreement(scope string, among []*voter) (agreed election.Leaders) {
	candidates := h.candidates(scope, among)
	if len(candidates) == 0 {
		return agreed
	}
	for i, v := range concerned(scope, among) {
		office, _ := v.rules.Leaders(scope)
		if i > 0 && (office.Authority != agreed.Authority || office.Term != agreed.Term) {
			failf("all agree on the authority", "%s has %+v for %q, and another has %+v", v, office, scope, agreed)
		}
		if agreed = office; !slices.ContainsFunc(candidates, func(c *voter) bool { return c.id == office.Authority }) {
			failf("a candidate serves", "%s has %s for %q, and the candidates are %v", v, h.nameOf(office.Authority), scope, candidates)
		}
	}
	return agreed
}

// checkResult runs on a room at rest.
func (h *hall) checkResult(scope string, office election.Leaders) {
	there := concerned(scope, h.running())
	if slices.ContainsFunc(h.candidates(scope, h.running()), h.isPreferred) && !office.Preferred {
		failf("a preferred host wins", "%q has %s", scope, h.nameOf(office.Authority))
	}
	var players []roles.Member
	var holdings []election.Holding
	for _, v := range there {
		if v.self.Scopes[scope] && h.mayServe(v) {
			players = append(players, v.id)
		}
		if n := (election.Name{Scope: scope, Name: "sword"}); v.holds[n] {
			holdings = append(holdings, election.Holding{Name: n, Holder: v.id})
		}
	}
	if slices.Contains(players, office.Authority) {
		players = []roles.Member{office.Authority}
	} else if len(players) == 0 {
		players = []roles.Member{{}}
	}
	for _, v := range there {
		if got, _ := v.rules.Leaders(scope); got.Authority != office.Authority || got.Simulator != office.Simulator || !slices.Contains(players, got.Simulator) {
			failf("a player simulates", "%s has %+v for %q", v, got, scope)
		}
		if got := v.rules.Holdings(scope); !slices.Equal(got, holdings) || len(v.asked) > 0 {
			failf("all agree on the holders", "%s has %v and waits for %v; the holders are %v", v, got, v.asked, holdings)
		}
	}
}

// checkCauses runs whenever a member's game is granted a name.
func (h *hall) checkCauses(v *voter, n election.Name) {
	for _, commit := range h.guarded[n] {
		heldBy := func(other *voter) bool { return other.commits[commit] }
		if at := slices.IndexFunc(h.running(), heldBy); h.whole && at >= 0 && !heldBy(v) {
			failf("cause before effect", "%s has %v without commit %d of %s, which %s holds", v, n, commit.Seq, h.nameOf(commit.Member), h.running()[at])
		}
		if commit.Member != v.id && heldBy(v) {
			h.Tally[Inherited]++
		}
	}
}

// checkClaims runs at every instant.
func (h *hall) checkClaims() {
	if !h.whole {
		return
	}
	for _, scope := range hallScopes {
		var holder *voter
		for _, v := range h.voters {
			if v.rules != nil && v.holds[election.Name{Scope: scope, Name: "sword"}] {
				if holder != nil {
					failf("one holder", "%s and %s both hold the sword of %q", holder, v, scope)
				}
				holder = v
			}
		}
	}
}
