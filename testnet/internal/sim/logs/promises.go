package logs

import (
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// witness is what the simulator knows of an entry that no node could.
type witness struct {
	forged bool
	saw    map[*commit]bool // the commits current on an honest signer's node
}

// hadSeen takes a rogue at its word: it could have sent for whatever it lists. One who inherits takes the word of the earlier signers.
func (o outcome) hadSeen(e *entry, c *commit) bool {
	return e.saw[c] || e.forged && e.keeps[c] || e.Inherits && slices.ContainsFunc(o.model.in(e.past), func(earlier *entry) bool { return earlier.keeps[c] })
}

// outcome is what the healed nodes show. The promises are checked against it
// with the model's gate and the shape of the DAG, but with none of its verdicts:
// neither its voiding, nor its choice among concurrent entries, nor its validity.
type outcome struct {
	*scene
	members       *roles.State
	live          set
	current, held map[*commit]bool
}

func (k checker) outcome() outcome {
	o := outcome{scene: k.scene, members: k.replicas[0].log.Members(), current: k.current(k.replicas[0]), held: map[*commit]bool{}}
	for i := range o.members.Len() {
		if e, void := o.members.Entry(i); !void {
			o.live |= k.entries[e.ID].bit
		}
	}
	for _, n := range k.joined() {
		for _, c := range k.holds(n) {
			o.held[c] = true
		}
	}
	return o
}

func (k checker) promises() {
	o := k.outcome()
	for _, c := range k.commits {
		if o.current[c] {
			o.checkRemovalHolds(c)
			o.checkWriterWasGranted(c)
		} else if o.held[c] && !overwritten(c, o.current) && !c.tooFarAhead(k.now) {
			o.checkLossIsFair(c)
		}
	}
	for _, e := range k.model.asOf(o.live).in(o.live)[1:] {
		o.checkSignerWasGranted(e)
	}
	o.checkOwner()
	for _, n := range k.replicas {
		role := o.members.Role(n.member)
		if role != routes.None && role != routes.Owner && !slices.ContainsFunc(k.model.roleEntries(o.live, n), func(e *entry) bool { return e.grants == role }) {
			sim.Failf("nobody gains a right", "%s is %s, and none of its latest entries says so", n, role)
		}
	}
}

// checkOwner: there is exactly one, which was given the room and has not handed it on. An ex-owner cannot backdate what needs an owner.
func (o outcome) checkOwner() {
	owners := slices.DeleteFunc(slices.Clone(o.replicas), func(n *replica) bool { return o.members.Role(n.member) != routes.Owner })
	if len(owners) != 1 || o.granted(o.live, owners[0]) != routes.Owner {
		sim.Failf("a room has one owner", "the owners are %v", owners)
	}
	for _, e := range o.model {
		if e.Kind == roles.Transfer && !o.live.has(e) {
			sim.Failf("a room has one owner", "the transfer %s is void", e)
		}
		if e.Kind == roles.Transfer || e.need != routes.Owner || e.title == nil || !o.live.has(e) {
			continue
		}
		transfers := o.model.heirs(o.live, e.title)
		if len(transfers) > 0 && !slices.ContainsFunc(transfers, func(t *entry) bool { return t.past.has(e) }) && o.neededOwner(e) {
			sim.Failf("a removal holds", "%s counts, though none of its signer's transfers %v had seen it", e, transfers)
		}
	}
}

// neededOwner reports whether e needs the owner whichever of the entries that count have their way.
func (o outcome) neededOwner(e *entry) bool {
	if !e.setsRole() || e.Role == routes.Admin {
		return true
	}
	latest := o.model.roleEntries(e.past&o.live, e.subject)
	return len(latest) > 0 && !slices.ContainsFunc(latest, func(r *entry) bool { return r.grants < routes.Admin })
}

// granted returns the highest role that the latest of some entries give n.
func (o outcome) granted(among set, n *replica) (role routes.Role) {
	for _, e := range o.model.in(among) {
		if (e.Kind == roles.Create || e.Kind == roles.Transfer) && e.subject == n && len(o.model.heirs(among, e)) == 0 {
			return routes.Owner
		}
	}
	for _, e := range o.model.roleEntries(among, n) {
		role = max(role, e.grants)
	}
	return role
}

// couldAllow reports whether the gate allows c under the kindest choice among concurrent entries.
func (o outcome) couldAllow(among set, c *commit) bool {
	s := standing{role: o.granted(among, c.writer), authorityRole: routes.Peer}
	if settings := o.model.authorityEntries(among); len(settings) > 0 {
		s.authorityRole = slices.MinFunc(settings, func(a, b *entry) int { return int(a.Role) - int(b.Role) }).Role
	}
	return slices.ContainsFunc(o.model.tableEntries(among), func(e *entry) bool {
		s.table = e.table
		return s.allowsAll(c)
	})
}

// unseenBy returns the entries that count, bear on c, and that c had not seen.
func (o outcome) unseenBy(c *commit) []*entry {
	return slices.DeleteFunc(o.model.in(o.live&^c.past), func(e *entry) bool { return !e.bearsOn(c.writer) })
}

// checkRemovalHolds: nothing written under a right that no remover had seen is accepted.
func (o outcome) checkRemovalHolds(c *commit) {
	unseen := o.unseenBy(c)
	removers := slices.DeleteFunc(slices.Clone(unseen), func(e *entry) bool { return o.couldAllow((c.past|e.past|e.bit)&o.live, c) })
	hadSeen := func(e *entry) bool { return o.hadSeen(e, c) }
	switch {
	case !o.couldAllow(c.past&o.live, c): // it never had the right, which is checkWriterWasGranted's case
	case len(removers) == 0 || slices.ContainsFunc(removers, hadSeen):
	case slices.ContainsFunc(unseen, func(e *entry) bool { return e.saw[c] }):
		o.Tally[KeptByBystander]++
	case slices.ContainsFunc(unseen, hadSeen):
		o.Tally[KeptByAccomplice]++
	default:
		sim.Failf("a removal holds", "%s stands, though %v took its right away and nobody had seen it", c, removers)
	}
}

// checkLossIsFair: what a remover had seen stays. c has not stayed.
func (o outcome) checkLossIsFair(c *commit) {
	unseen := o.unseenBy(c)
	for _, e := range unseen {
		ban := e.setsRole() && e.Role <= routes.ReadOnly
		if e.saw[c] && (ban || !o.couldAllow((e.past|e.bit)&o.live, c) && o.couldAllow(e.past&o.live, c)) {
			sim.Failf("what a remover saw stays", "%s is gone, though the signer of %s had it", c, e)
		}
	}
	// With no void entry behind it, only someone who had not seen it can be to blame.
	if c.past&^o.live == 0 && !c.forged && !slices.ContainsFunc(unseen, func(e *entry) bool { return !e.saw[c] }) {
		sim.Failf("what a remover saw stays", "%s is gone, though the signers of all of %v had it", c, unseen)
	}
}

func (o outcome) checkWriterWasGranted(c *commit) {
	switch {
	case o.couldAllow(c.past&o.live, c):
	case slices.ContainsFunc(o.unseenBy(c), func(e *entry) bool { return o.hadSeen(e, c) }):
		o.Tally[KeptOnVoidGrant]++
	default:
		sim.Failf("nobody gains a right", "%s stands, and no entry that counts gave %s the right to it", c, c.writer)
	}
}

// checkSignerWasGranted holds of every entry that counts, so each role leads back to the owner.
func (o outcome) checkSignerWasGranted(e *entry) {
	need := routes.Admin
	switch e.Kind {
	case roles.SetName, roles.Merge:
		need = routes.ReadOnly
	case roles.Admit:
		need = e.invite.Role
		if !o.live.has(e.invite) || slices.ContainsFunc(o.model.in(o.live), func(r *entry) bool {
			return r.Kind == roles.Revoke && r.invite == e.invite && !r.past.has(e)
		}) {
			sim.Failf("a removal holds", "%s counts, though its invite does not", e)
		}
	case roles.Transfer:
		need = routes.Owner
	case roles.Invite, roles.SetRole, roles.Replace, roles.Revoke:
		need = max(routes.Mod, e.Role+1)
	}
	role := o.granted(e.past&o.live, e.signer)
	if e.late {
		role = min(role, routes.Admin)
	}
	if role < need {
		sim.Failf("nobody gains a right", "%s counts and needs %s, and %s had been granted %s", e, need, e.signer, role)
	}
	for _, r := range o.model.asOf(o.live).in(o.live) {
		if !r.setsRole() || e.Kind == roles.Transfer || r.subject != e.signer || !concurrent(r, e) || r.Role >= need || r.rank <= role {
			continue
		}
		if e.rank < r.rank {
			sim.Failf("a removal holds", "%s counts, though %s took that right away without having seen it", e, r)
		}
		o.Tally[ShieldedByVoidRank]++
	}
}

// versions: a write made after seeing a value beats it, and others can accept it.
func (k checker) versions(n *replica, c *commit) {
	now := k.clock(n)
	if c.tooFarAhead(now) {
		sim.Failf("no write is lost", "%s is over a century ahead of its own writer's clock", c)
	}
	for _, r := range c.writes {
		// A tiny history may have dropped a value for one that is now too far ahead to count.
		excused := n.forgetful && k.wildClocks
		for _, seen := range n.shown[r.place] {
			if r.version <= seen && !tooFarAhead(seen, now) && !excused {
				sim.Failf("a later write wins", "%s of %s does not beat version %d, which %s had shown", r, c, seen, n)
			}
		}
	}
}
