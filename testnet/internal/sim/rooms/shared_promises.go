package rooms

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate/quorum"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/cells"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// The promises about shared state that hold at every moment. Those in shared_audit.go are checked at the end.

// checkMandate runs whenever a node declares its election state. Within one line of majorities a deposed
// leader may still claim a mandate, and checkSerializable shows that it decides nothing. Leaders of two lines both would.
func (s *sharedWorld) checkMandate(n *node, mandate quorum.Mandate) {
	if s.mandates[n] != mandate {
		s.logf("%s has the mandate %d of the line %d", n, mandate.Ballot, mandate.Founded)
	}
	s.mandates[n] = mandate
	if !s.safe || mandate == (quorum.Mandate{}) {
		return
	}
	if first := cmp.Or(s.mandated[mandate], n); first != n && s.host == nil {
		sim.Failf("a mandate is one leader's", "%s has the mandate %v, which %s has had in another run", n, mandate, first)
	}
	s.mandated[mandate] = n
	if s.host != nil && n.machine != s.host {
		sim.Failf("two nodes never decide at once", "%s has a mandate, and decisions are bound to %s", n, s.host)
	}
	for _, other := range s.runningBut(n) {
		if theirs := s.mandates[other]; theirs != (quorum.Mandate{}) && theirs.Founded != mandate.Founded {
			sim.Failf("two nodes never decide at once", "%s has the mandate %v, and %s has %v", n, mandate, other, theirs)
		}
	}
}

// checkSums runs whenever a node's keys have changed. It holds whatever the node has yet to hear of.
func (s *sharedWorld) checkSums(n *node, changes []state.Change) {
	if !n.Presence.FirstSync.Done() { // the opening balances have yet to come
		return
	}
	for _, accounts := range [][]string{vaults, purses} {
		var minted int64
		for _, c := range changes {
			if slices.Contains(accounts, c.After.Key) {
				minted += integerOf(c.After.Value) - integerOf(c.Before.Value)
			}
		}
		if minted != 0 {
			sim.Failf("sums are conserved", "one commit changes the sum of %v on %s by %d", accounts, n, minted)
		}
	}
}

// checkReason runs whenever a deed is answered.
func (s *sharedWorld) checkReason(d *deed) {
	switch decision := d.isDecision(); {
	case d.err == nil && decision:
		s.Tally[Applied]++
	case d.err == nil:
	case decision && errors.Is(d.err, roles.Unreachable):
		s.Tally[InDoubt]++
	case d.reads != nil && errors.Is(d.err, roles.Conflict), decision && errors.Is(d.err, roles.OutOfRange):
		s.Tally[Refused]++
	default:
		sim.Failf("a write fails only for its conditions or its authority", "%s fails with %v", d, d.err)
	}
}

// checkAnswer runs when a game takes the answer to a decision.
func (s *sharedWorld) checkAnswer(g *game, d *deed) {
	snap := g.node.Commits.Snapshot()
	if d.err == nil && (d.stamp != nil || d.sets != nil) && !s.books.shows(snap, d) {
		sim.Failf("an answer follows the state that decided it", "%s is applied, and its node does not show it", d)
	}
	changed := func(r read) bool { return recordAt(snap, r.key).Tag != r.tag }
	if errors.Is(d.err, roles.Conflict) && s.safe && !slices.ContainsFunc(d.reads, changed) {
		sim.Failf("an answer follows the state that decided it", "%s is in conflict, and its node still shows all that it expected", d)
	}
}

// checkMessage runs whenever a game is told of another's decision. A receiver fetches what it lacks from the sender, so that must still have it.
func (s *sharedWorld) checkMessage(g *game, d *deed) {
	if d.stamp == nil && d.sets == nil || d.forgotten {
		return
	}
	if !s.books.shows(g.node.Commits.Snapshot(), d) {
		sim.Failf("a message follows its sender's decisions", "%s is told of %s, and cannot read it", g, d)
	}
	s.Tally[DecidedBefore]++
}

// checkExpiries runs whenever a game's watch has changes.
func (s *sharedWorld) checkExpiries(g *game, e event.Changed) {
	for _, c := range e.Changes {
		if !c.Expired {
			continue
		}
		at := slices.IndexFunc(s.books.deeds, func(d *deed) bool { return d.lifetime != 0 && d.sets[0] == c.Key })
		if at < 0 || g.node.latestTime < s.books.deeds[at].ends {
			sim.Failf("a value lasts for its lifetime", "%s sees %s expire at %d by the room's clock", g, c.Key, g.node.latestTime)
		}
		s.Tally[Expiries]++
	}
}

// checkDigs requires that a running node never takes back a cell edit that it has shown. No other edit has its own cell.
// But a node that has missed an edit cannot tell that it lacks its spill, and may pass the writer's later ones on without it.
func (s *sharedWorld) checkDigs(n *node, changes []state.Change) {
	changes = slices.DeleteFunc(changes, func(c state.Change) bool { return !strings.HasPrefix(c.After.Key, cells.KeyPrefix) })
	if len(changes) == 0 || !n.Presence.FirstSync.Done() {
		return
	}
	if slices.ContainsFunc(changes, func(c state.Change) bool { return len(c.After.Value) < len(c.Before.Value) }) {
		s.Tally[Spills]++
	}
	shown := s.books.digsIn(n.Commits.Snapshot())
	for _, d := range s.digs[n] {
		if !slices.Contains(shown, d) && !d.skipped {
			sim.Failf("no cell goes back", "%s had shown %s, and now a cell of it is empty", n, d)
		}
	}
	for _, d := range s.books.deeds {
		follows := func(later *deed) bool { return later.by.node == d.by.node && later.id > d.id }
		d.skipped = d.skipped || d.cell != nil && !slices.Contains(shown, d) && slices.ContainsFunc(shown, follows)
	}
	s.digs[n] = shown
}
