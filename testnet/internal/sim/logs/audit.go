package logs

import (
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// checker judges a scene. It draws no random number and changes no node's log, so it cannot alter a history.
type checker struct{ *scene }

// audit checks that n shows what the model makes of the entries and commits in
// n's own store. That holds at every moment, and whatever the size of n's history.
func (k checker) audit(n *replica) {
	stored := k.holds(n)
	v := k.judge(k.held(n), stored, k.clock(n))
	k.compare(n, v)
	for _, c := range stored {
		switch {
		case !n.accepted[c]:
			sim.Failf("a refused write changes nothing", "%s stores %s", n, c)
		case !v.valid[c] && !n.aside[c]:
			n.aside[c] = true
			k.Tally[SetAside]++
		case v.valid[c] && n.aside[c]:
			delete(n.aside, c)
			k.Tally[CameBack]++
		}
	}
}

// compare checks n's membership, its reconciled set, its values and its game against a verdict.
func (k checker) compare(n *replica, v verdict) {
	live := k.held(n) &^ v.void
	k.compareMembers(n, live)
	if got, want := k.inOrder(k.current(n)), k.inOrder(v.current); !slices.Equal(got, want) {
		sim.Failf("model: current commits", "%s has %v, and the model %v", n, got, want)
	}

	snap := n.log.Snapshot()
	defer snap.Release()
	table, visible := k.model.asOf(live).standing(live, n).table, map[place]state.Record{}
	for _, mapID := range append([]string{""}, mapIDs...) {
		sim.Must(0, snap.Scan(mapID, "", "", func(r state.Record) bool {
			visible[place{mapID, r.Key}] = r
			return true
		}))
	}
	for _, p := range k.places {
		want := v.winners[p]
		if !want.is(n.mirror[p]) {
			sim.Failf("games are told", "%s's game holds %v, and the model %v of %v", n, n.mirror[p], want, want.commit)
		}
		if !table.fits(p) {
			want = write{}
		}
		if rec, _, err := snap.Get(p.mapID, p.key); sim.Must(rec, err).Value == nil && visible[p].Value == nil {
			visible[p] = rec // a scan leaves erases out
		}
		if !want.is(visible[p]) {
			sim.Failf("model: values", "%s shows %v at %s, and the model %v of %v", n, visible[p], p, want, want.commit)
		}
	}
}

func (k checker) compareMembers(n *replica, live set) {
	members, m := n.log.Members(), k.model.asOf(live)
	if owner := m.title(live).subject; members.Owner != owner.member {
		sim.Failf("model: membership", "on %s, the owner is %s, and in the model %s", n, k.replicaOf(members.Owner), owner)
	}
	for i := range members.Len() {
		if e, void := members.Entry(i); void == live.has(k.entries[e.ID]) {
			sim.Failf("model: void entries", "on %s, %s is void: %t", n, k.entries[e.ID], void)
		}
	}
	for _, o := range k.replicas {
		role := m.role(live, o)
		if members.Role(o.member) != role {
			sim.Failf("model: membership", "on %s, %s is %s, and in the model %s", n, o, members.Role(o.member), role)
		}
		marks := m.latest(live, func(e *entry) bool { return e.Kind == roles.MarkHost && e.subject == o })
		if info, known := members.Members[o.member]; known && info.Host != (len(marks) > 0 && choose(marks).Host) {
			sim.Failf("model: membership", "on %s, %s is a host: %t", n, o, info.Host)
		}
	}
	for _, invite := range members.Invites {
		if e := k.entries[invite.ID]; invite.Revoked != m.revoked(live, e) {
			sim.Failf("model: membership", "on %s, the invite %s is revoked: %t", n, e, invite.Revoked)
		}
	}
	table, name := choose(m.tableEntries(live)), choose(m.latest(live, func(e *entry) bool { return e.Text != "" }))
	authorityRole := m.standing(live, n).authorityRole
	if !slices.Equal(members.Table.Encode(), table.Table) || members.Name != name.Text || members.AuthorityRole != authorityRole {
		sim.Failf("model: membership", "%s does not have %s's table, %s's name and authority_role %s", n, table, name, authorityRole)
	}
}

// nothingLost compares every healed node with the model of all commits
// that any node ever accepted. It leaves out only those that a tiny history was
// free to delete: each of their writes had been overwritten by its own writer,
// on every node that had it.
func (k checker) nothingLost() {
	all := k.joined()
	remaining := map[*commit]bool{}
	for _, n := range all {
		stored := k.holds(n)
		for _, c := range k.inOrder(n.accepted) {
			switch {
			case slices.Contains(stored, c):
				remaining[c] = true
			case n.forgetful && overwritten(c, n.accepted):
				k.Tally[Forgotten]++
			default:
				sim.Failf("no write is lost", "%s has deleted %s", n, c)
			}
		}
	}
	v := k.judge(1<<len(k.model)-1, k.inOrder(remaining), k.now)
	for _, n := range all {
		k.compare(n, v)
		for _, c := range k.inOrder(n.accepted) {
			if c.writer == n && !n.rogue && remaining[c] && !v.valid[c] && !n.told[c] && !overwritten(c, n.accepted) {
				sim.Failf("games are told", "%s's game has not heard that %s is set aside", n, c)
			}
		}
	}
}

// overwritten reports whether c's writer has beaten each of its writes in one of the other commits.
func overwritten(c *commit, others map[*commit]bool) bool {
	return !slices.ContainsFunc(c.writes, func(r write) bool {
		for o := range others {
			if o.writer == c.writer && slices.ContainsFunc(o.writes, func(newer write) bool { return newer.place == r.place && newer.beats(r) }) {
				return false
			}
		}
		return true
	})
}
