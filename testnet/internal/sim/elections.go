package sim

import (
	"slices"
	"time"

	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// The features of a history of elections.
const (
	Handovers  Feature = "timed handovers"
	Takeovers  Feature = "takeovers by a host"
	Grants     Feature = "granted claims"
	LostClaims Feature = "claims lost in a partition"
	Inherited  Feature = "writes read by a later holder"
)

var (
	hallMaps   = []string{"hill", "cave"}
	hallScopes = append([]string{""}, hallMaps...)
)

// hall is a history of elections in progress.
type hall struct {
	*world
	voters   []*voter
	members  *roles.State
	clock    time.Duration
	latency  time.Duration // one way, at most
	apart    map[[2]*voter]bool
	lastNews time.Duration // when any stance last changed
	// whole is set while every running member hears every other in good time.
	whole bool
	// guarded holds the commits that were written under each name since the room was last at rest.
	guarded map[election.Name][]causal.Mark
}

// RunElections plays the history of elections that a seed stands for: rounds of
// trouble, after each of which the room must come to rest with one authority a scope.
func RunElections(seed uint64) Result {
	h := &hall{world: newWorld(seed), apart: map[[2]*voter]bool{}}
	return h.try(func() {
		h.gather()
		for range 5 {
			pick(h.world, h.bustle, h.churn, h.churn, h.depose, h.depose, h.havoc)()
			h.rest()
		}
	})
}

func (h *hall) gather() {
	h.latency = pick(h.world, time.Millisecond, 20*time.Millisecond, 50*time.Millisecond)
	h.members = &roles.State{Policy: roles.Policy{AuthorityRole: routes.Peer}, Members: map[roles.Member]roles.MemberInfo{}}
	for _, name := range []string{"ana", "bo", "cy", "di", "ed", "flo"}[:2+h.random.IntN(5)] {
		v := &voter{name: name, id: roles.Member{byte(h.random.Uint32()), byte(len(h.voters)), 1}}
		v.self = election.Self{Able: h.chance(90), Dedicated: h.chance(20)}
		h.voters = append(h.voters, v)
		h.setRole(v, pick(h.world, routes.Admin, routes.Mod, routes.Peer, routes.Peer, routes.ReadOnly), h.chance(5))
		h.place(v)
		h.logf("%s is %+v, %+v", v, h.members.Members[v.id], v.self)
	}
	for _, v := range h.voters {
		h.start(v)
		h.pass(h.upTo(100 * time.Millisecond))
	}
	h.rest()
}

// place puts a member's view somewhere, or nowhere.
func (h *hall) place(v *voter) {
	if v.self.Scopes = nil; !v.self.Dedicated && h.chance(90) {
		game := h.chance(85)
		v.self.Scopes = map[string]bool{"": game, pick(h.world, hallMaps...): game}
	}
}

func (h *hall) move(v *voter) {
	h.place(v)
	h.logf("%s moves to %v", v, v.self.Scopes)
	for _, n := range h.names() {
		if _, there := v.self.Scopes[n.Scope]; !there {
			h.release(v, n)
		}
	}
	h.restate(v)
}

func (h *hall) names() (all []election.Name) {
	for _, scope := range hallScopes {
		all = append(all, election.Name{Scope: scope, Name: "sword"})
	}
	return all
}

func (h *hall) release(v *voter, n election.Name) {
	delete(v.holds, n)
	delete(v.asked, n)
	v.rules.Drop(n)
}

// grab has games claim and release names while time passes.
func (h *hall) grab(d time.Duration) {
	for end := h.clock + d; h.clock < end; h.pass(instant + h.upTo(30*time.Millisecond)) {
		v, n := pick(h.world, h.voters...), pick(h.world, h.names()...)
		if _, there := v.self.Scopes[n.Scope]; !there || v.rules == nil || v.frozenUntil > h.clock || h.members.Role(v.id) < routes.Peer {
			continue
		}
		if v.holds[n] && h.chance(50) {
			h.writeUnder(v, n)
		}
		if v.holds[n] && h.chance(60) {
			h.logf("%s releases %v", v, n)
			h.release(v, n)
		} else if !v.holds[n] && !v.asked[n] {
			v.asked[n] = true
			must(0, v.rules.Ask(n))
		}
		h.step(v)
	}
}

// bustle is a busy spell: machines stall for less than it takes to seem dead. Nobody may be elected.
func (h *hall) bustle() {
	h.logf("a busy spell")
	before := h.offices()
	for range 12 {
		if v := pick(h.world, h.running()...); v.frozenUntil+300*time.Millisecond < h.clock {
			v.frozenUntil = h.clock + h.upTo(800*time.Millisecond)
		}
		h.grab(h.upTo(300 * time.Millisecond))
	}
	h.pass(time.Second)
	for scope, office := range h.offices() {
		if office != before[scope] {
			failf("a busy machine causes no election", "%q went from %+v to %+v", scope, before[scope], office)
		}
	}
}

// churn has members come, go and move in an orderly way, while games fight over names.
func (h *hall) churn() {
	h.logf("a spell of coming and going")
	for range 8 {
		switch v := pick(h.world, h.voters...); {
		case v.rules == nil:
			h.start(v)
		case h.chance(50):
			h.move(v)
		case len(h.running()) > 1:
			h.leave(v)
		}
		h.grab(2*h.latency + h.upTo(400*time.Millisecond))
	}
}

func (h *hall) leave(v *voter) {
	h.logf("%s exits", v)
	self := v.self
	for _, n := range h.names() {
		h.release(v, n)
	}
	v.self.Able, v.self.Scopes = false, nil
	h.restate(v)
	v.self = self
	h.stop(v, true)
}

// depose takes one scope's authority away, and times its successor.
func (h *hall) depose() {
	scope := pick(h.world, hallScopes...)
	old := h.offices()[scope]
	at := slices.IndexFunc(h.voters, func(v *voter) bool { return v.id == old.Authority })
	if at < 0 || len(h.running()) < 2 {
		return
	}
	v, limit := h.voters[at], 1300*time.Millisecond+4*h.latency+h.catchUpTime()
	for _, other := range h.running() {
		clear(other.changes)
	}
	h.grab(h.upTo(election.PulseInterval))
	switch way := pick(h.world, "exits", "is killed", "loses power", "freezes"); way {
	case "exits":
		h.leave(v)
		limit = 3*h.latency + 4*instant + h.catchUpTime()
	case "freezes":
		h.logf("%s freezes", v)
		v.frozenUntil, h.whole = h.clock+limit+100*time.Millisecond+h.upTo(5*time.Second), false
	default:
		h.logf("%s %s", v, way)
		h.stop(v, way == "is killed")
	}
	h.grab(limit - 40*time.Millisecond)
	h.pass(min(limit, 40*time.Millisecond))

	rest := slices.DeleteFunc(h.running(), func(other *voter) bool { return other == v })
	if successor := h.checkAgreement(scope, rest); !successor.Vacant() {
		h.Tally[Handovers]++
		for _, other := range rest {
			if _, there := other.self.Scopes[scope]; there && other.changes[scope] != 1 {
				failf("one successor", "%s was told of %d new authorities of %q", other, other.changes[scope], scope)
			}
		}
		if h.pass(max(v.frozenUntil-h.clock, 0) + time.Second); !old.Preferred && h.offices()[scope].Authority != successor.Authority {
			failf("the old authority yields", "%q went back from %+v to %+v", scope, successor, h.offices()[scope])
		}
	}
}

// havoc does anything at all, and then leaves the network as it is, where the elections must fall quiet.
func (h *hall) havoc() {
	h.logf("havoc")
	h.whole = false
	for range 10 {
		v := pick(h.world, h.voters...)
		switch roll := h.random.IntN(7); {
		case v.rules == nil:
			h.start(v)
		case roll == 0 && len(h.running()) > 1:
			h.logf("%s dies", v)
			h.stop(v, h.chance(50))
		case roll == 1:
			h.logf("%s freezes", v)
			v.frozenUntil = h.clock + h.upTo(6*time.Second)
		case roll == 2:
			h.setRole(v, pick(h.world, routes.Admin, routes.Peer, routes.ReadOnly), h.chance(20))
			h.logf("%s is now %+v", v, h.members.Members[v.id])
		case roll == 3:
			v.self.Able, v.self.Behind = h.chance(80), h.chance(30)
			h.move(v)
		default:
			for _, other := range h.voters {
				if h.apart[[2]*voter{v, other}] = h.chance(60); h.apart[[2]*voter{v, other}] {
					h.logf("%s cannot reach %s", v, other)
				}
			}
			h.connect()
		}
		h.grab(h.upTo(1500 * time.Millisecond))
	}
	h.awaitQuiet()
	h.logf("the network heals")
	clear(h.apart)
	for _, v := range h.voters {
		if v.self.Behind = false; v.rules != nil {
			h.restate(v)
		}
	}
}

func (h *hall) awaitQuiet() {
	const calm = linkTimeout + 2*time.Second
	began := h.clock
	for _, v := range h.running() {
		began = max(began, v.frozenUntil)
	}
	for h.clock < max(h.lastNews, began)+calm {
		if h.pass(500 * time.Millisecond); h.clock > began+6*calm {
			failf("elections fall quiet", "stances are still changing after %v", h.clock-began)
		}
	}
}

// rest waits for quiet, and checks where the room has come to.
func (h *hall) rest() {
	h.awaitQuiet()
	for _, scope := range hallScopes {
		h.checkResult(scope, h.checkAgreement(scope, h.running()))
	}
	h.whole, h.guarded = true, map[election.Name][]causal.Mark{}
}
