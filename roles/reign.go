package roles

import (
	"cmp"
	"slices"

	"github.com/worldnode/worldnode/routes"
)

// reign is one member's time as the owner. The room's first entry begins one, and so does each
// transfer. An ex-owner can sign a second transfer at old heads, so reigns form a tree:
//
//	Ana creates ─┬─▶ to Bo ──▶ to Cy
//	             └─▶ to Di             concurrent with "to Bo"
//
// Reigns are totally ordered. Each outranks the one that it came from, and of two transfers out of one
// reign, the stronger and all that follow from it outrank the other and all that follow from that.
// The owner is whoever holds the highest. That depends on nothing but the transfers, which are never
// void, so every view has exactly one owner.
//
// Nothing tells which of two transfers came first, so the one that loses may be the honest one, with
// years of checkpoints behind it. It therefore takes nothing with it: what was signed in a reign that
// has lost stands, unless a higher reign takes away its signer's role as it could any member's.
type reign struct {
	entry  *node
	signed []*node  // by its owner, transfers aside
	heirs  []*reign // the transfers out of it, weakest first

	// Its place among all reigns, and the ones that outrank it. A transfer renumbers them, but never reorders them.
	order int
	above []*reign
}

// beginReign files the first entry or a transfer.
func (l *Log) beginReign(n *node) {
	r := &reign{entry: n}
	n.subject.reigns = append(n.subject.reigns, r)
	if from := n.reign; from == nil {
		l.firstReign = r
	} else {
		at, _ := slices.BinarySearchFunc(from.heirs, r, weakerFirst)
		from.heirs = slices.Insert(from.heirs, at, r)
	}
	l.reigns = l.firstReign.appendPreorder(nil)
	for i, r := range l.reigns {
		r.order, r.above = i, l.reigns[i+1:]
	}
}

// weakerFirst orders the transfers out of one reign. The one that had seen more entries wins, so that one
// which is made from an old backup, or is merely backdated, loses. Then the lower ID does.
func weakerFirst(a, b *reign) int {
	return cmp.Or(cmp.Compare(a.entry.seen.len(), b.entry.seen.len()), b.entry.ID.Compare(a.entry.ID))
}

func (r *reign) appendPreorder(all []*reign) []*reign {
	all = append(all, r)
	for _, heir := range r.heirs {
		all = heir.appendPreorder(all)
	}
	return all
}

// mostFor returns the highest role that an entry about p can give it.
func (n *node) mostFor(p *person) routes.Role {
	if n.Kind == Transfer && n.subject == p {
		return routes.Owner
	}
	return n.role
}

func (v view) sees(r *reign) bool { return v.seen.has(r.entry.index) }

// reignOf returns the reign by which p is the owner, or nil if it is not.
func (v view) reignOf(p *person) *reign {
	if p == nil {
		return nil
	}
	for _, r := range p.reigns {
		if v.sees(r) && !slices.ContainsFunc(r.above, v.sees) {
			return r
		}
	}
	return nil
}

// precedesTransfer reports whether any transfer out of r had seen n. Any will do, or else a
// second transfer, dated to the start of a reign, would void all of that reign.
func (v view) precedesTransfer(n *node, r *reign) bool {
	return slices.ContainsFunc(r.heirs, func(heir *reign) bool { return v.sees(heir) && heir.entry.seen.has(n.index) })
}

// lateAmong returns the entries that an owner signed concurrently with handing the room over.
// They count as an admin's, so those that needed the owner are void.
func (l *Log) lateAmong(seen indexSet) (late indexSet) {
	v := view{seen: seen}
	for _, r := range l.reigns {
		if !slices.ContainsFunc(r.heirs, v.sees) {
			continue
		}
		for _, n := range r.signed {
			if seen.has(n.index) && !v.precedesTransfer(n, r) {
				late = late.with(n.index)
			}
		}
	}
	return late
}

// rank is the weight of n's signer against concurrent entries: its role and, among owners, its reign.
func (v view) rank(n *node) int {
	switch {
	case v.late.has(n.index):
		return int(routes.Admin)
	case n.reign != nil:
		return int(routes.Owner) + n.reign.order
	}
	return int(n.rank)
}
