package election

import (
	"cmp"
	"maps"
	"slices"

	"github.com/worldnode/worldnode/roles"
)

// This file is the decider's side of claims.

// Unconfirmed returns 0, or else what to give Confirm once a majority has shown, from now on, that this node still leads.
func (c *Claims) Unconfirmed() uint64 { return c.unconfirmed }

// Confirm lets the next Step, and no later one, make the grants that were waiting.
func (c *Claims) Confirm(asks uint64) {
	c.confirmed, c.unconfirmed, c.node.stale = asks, 0, true
}

// judgeAsks has the decider answer the asks, in the order in which it saw them.
func (c *Claims) judgeAsks() {
	promised, open := c.reviewVerdicts()
	confirmed := c.confirmed
	c.confirmed, c.unconfirmed = 0, 0
	if len(open) == 0 {
		c.unanswered = nil
		return
	}
	order := make(map[ask]uint64, len(open))
	for _, a := range slices.SortedFunc(maps.Keys(open), func(a, b ask) int { return cmp.Or(a.by.Compare(b.by), cmp.Compare(a.id, b.id)) }) {
		c.seen++
		order[a] = cmp.Or(c.unanswered[a], c.seen)
	}
	c.unanswered = order
	size := 0
	for _, v := range c.verdicts {
		size += 1 + len(v.After)
	}
	reserved := map[Name]bool{} // for an earlier ask that has to wait
	for _, a := range slices.SortedFunc(maps.Keys(open), func(a, b ask) int { return cmp.Compare(order[a], order[b]) }) {
		n, held := open[a].Name, cmp.Or(promised[open[a].Name], c.Holding(open[a].Name))
		v := Verdict{Asker: a.by, Ask: a.id, Holder: held.Holder, Guest: held.Guest}
		// A holder whose link has just ended is about to return or to be gone.
		if p := c.node.peers[v.Holder]; p != nil && !p.linked || size >= maxVerdicts || !c.knowsAllHolders() || reserved[n] {
			continue
		}
		if v.Holder == nobody || v.Holder == a.by {
			if !c.addCauses(n, &v) {
				reserved[n] = true
				continue
			}
			if order[a] > confirmed {
				reserved[n], c.unconfirmed = true, order[a]
				continue
			}
			c.granted++
			v.Holder, v.Guest, v.Grant, promised[n] = a.by, open[a].Guest, Grant{^c.mandate.Founded, c.mandate.Ballot, c.granted}, open[a]
		}
		c.verdicts[a], size = ruling{v, n, c.node.writtenBy(a.by).Run}, size+1+len(v.After)
		delete(c.unanswered, a)
	}
}

// reviewVerdicts keeps the verdicts whose asks still stand. It returns the names
// that those grant, and the asks that have no verdict.
func (c *Claims) reviewVerdicts() (promised map[Name]Holding, open map[ask]Holding) {
	verdicts, promised, open := map[ask]ruling{}, map[Name]Holding{}, map[ask]Holding{}
	c.eachClaim(func(by roles.Member, n Name, claim Claim) {
		if claim.granted() || c.decider != c.node.id {
			return
		}
		a := ask{by, claim.Ask}
		// A grant of an earlier mandate may have been overtaken by another decider's.
		v, answered := c.verdicts[a]
		if !answered || v.Holder == by && !v.Grant.under(c.mandate) {
			open[a] = Holding{n, by, claim.Guest}
			return
		}
		verdicts[a] = v
		if v.Holder == by {
			promised[n] = Holding{n, by, claim.Guest}
		}
	})
	var ended []tenure
	for a, v := range c.verdicts {
		// A member can take a name and let it go again between two of its states.
		if _, stands := verdicts[a]; !stands && v.Holder == a.by && c.holders[v.name].id != a.by {
			ended = append(ended, tenure{v.name, a.by, v.run})
		}
	}
	c.releaseAll(ended)
	c.verdicts = verdicts
	return promised, open
}

// knowsAllHolders reports whether no grant by an earlier decider can still be on
// its way. A member takes none once it obeys this one, and lists those that it took before.
func (c *Claims) knowsAllHolders() bool {
	for _, p := range c.node.peers {
		if p.live() && p.Obeys != c.mandate && c.age < timeoutTicks {
			return false
		}
	}
	return true
}
