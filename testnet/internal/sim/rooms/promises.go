package rooms

import (
	"slices"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// The manual's promises, stated apart from the production rules. Those here hold at every moment, and those in rest.go once the room is quiet.

// checkGrant runs whenever a game is granted a name.
func (w *world) checkGrant(g *game, name election.Name) {
	w.Tally[Grants]++
	if !w.ledger.whole || g.node.exiting {
		return
	}
	for _, n := range w.running() {
		for _, other := range n.games {
			if other != g && other.holds[name] {
				sim.Failf("one holder", "%s and %s both hold %v", other, g, name)
			}
		}
	}
	for _, key := range w.ledger.guarded[name] {
		if !g.sees(key) {
			sim.Failf("a claim follows its earlier holders' writes", "%s has %v, and cannot read %s", g, name, key)
		}
		w.Tally[Inherited]++
	}
}

// checkNote runs whenever a game gets a message or a reply. It holds whatever the network has done.
func (w *world) checkNote(g *game, from *machine, got note, kind sim.Feature) {
	if got.Wrote == "" || w.ledger.mayBeVoid[from] || !g.in("") {
		return
	}
	if !g.sees(got.Wrote) {
		sim.Failf("a message follows its sender's writes", "%s has %+v from %s, and cannot read that key", g, got, from)
	}
	w.Tally[kind]++
}

// checkNewSimulator runs whenever a game is told that it has become a simulator.
func (w *world) checkNewSimulator(g *game, scope string) {
	for _, key := range w.ledger.held[scope] {
		if !g.sees(key) {
			sim.Failf("a simulator starts from what live members hold", "%s simulates %q, and cannot read %s", g, scope, key)
		}
	}
}

// checkLoaded runs whenever a game has loaded a map, be it in the middle of its first sync.
func (w *world) checkLoaded(g *game) {
	for _, key := range slices.Concat(foundingKeys(""), foundingKeys(g.view.Map)) {
		if !g.sees(key) {
			sim.Failf("a map loads whole", "%s has loaded %s without %s", g, g.view.Map, key)
		}
	}
}

// checkNewLeaders runs whenever a node tells its views of a scope's leaders.
func (w *world) checkNewLeaders(n *node, is event.AuthorityChanged) {
	was := n.leaders[is.Map]
	w.logf("%s: %q has %s, term %d, simulator %s", n, is.Map, w.nameOf(is.Member), is.Term, w.nameOf(is.Simulator))
	if is.Member == "" || !n.Leadership.TakesPart(is.Map) {
		return
	}
	if is.Term < was.Term || is.Term == was.Term && is.Member != was.Member {
		sim.Failf("terms only rise", "%s went from %+v to %+v", n, was, is)
	}
	n.leaders[is.Map] = is
	if is.Member == was.Member {
		return
	}
	n.newAuthorities[is.Map]++
	if is.Member != n.Presence.ID {
		return
	}
	if !n.mayServe() || !n.isIn(is.Map) && is.Map != "" && !n.dedicated {
		sim.Failf("only a candidate is elected", "%s took %q", n, is.Map)
	}
	if was.Member != "" && n.isPreferred() {
		w.Tally[Takeovers]++
	}
}

func (n *node) mayServe() bool {
	return n.willing && n.Presence.Role() >= routes.Peer && n.Presence.FirstSync.Done()
}

func (n *node) isPreferred() bool {
	me := n.Presence.Members().Members[n.member]
	return me.Host || n.dedicated && me.Role >= routes.Admin
}

func (n *node) isIn(scope string) bool {
	return slices.ContainsFunc(n.games, func(g *game) bool { return g.in(scope) })
}

// concerned returns those who must know a scope's authority.
func concerned(scope string, among []*node) []*node {
	return slices.DeleteFunc(slices.Clone(among), func(n *node) bool { return scope != "" && !n.isIn(scope) })
}

func candidates(scope string, among []*node) []*node {
	there := concerned(scope, among)
	return slices.DeleteFunc(slices.Clone(among), func(n *node) bool {
		return !n.mayServe() || !slices.Contains(there, n) && (!n.dedicated || len(there) == 0)
	})
}

// leaders returns each scope's leaders, as its first concerned node has them.
func (w *world) leaders() map[string]election.Leaders {
	all := map[string]election.Leaders{}
	for _, scope := range scopes {
		if there := concerned(scope, w.running()); len(there) > 0 {
			all[scope] = there[0].Leadership.Leaders(scope)
		}
	}
	return all
}

// checkAgreement returns the leaders that all who are concerned have for a scope.
func (w *world) checkAgreement(scope string, among []*node) (agreed election.Leaders) {
	able := candidates(scope, among)
	if len(able) == 0 {
		return agreed
	}
	for i, n := range concerned(scope, among) {
		leaders := n.Leadership.Leaders(scope)
		if i > 0 && (leaders.Authority != agreed.Authority || leaders.Term != agreed.Term) {
			sim.Failf("all agree on the authority", "%s has %+v for %q, and another has %+v", n, leaders, scope, agreed)
		}
		agreed = leaders
		if !slices.ContainsFunc(able, func(c *node) bool { return c.member == leaders.Authority }) {
			sim.Failf("a candidate serves", "%s has %s for %q, and the candidates are %v", n, w.nameOf(n.Presence.IDOf(leaders.Authority)), scope, able)
		}
	}
	return agreed
}
