package sim

import (
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// cheat has a rogue, if there is one, sign what an honest node would not.
func (w *world) cheat(*node) {
	rogues := slices.DeleteFunc(w.joined(), func(n *node) bool { return !n.rogue })
	if len(rogues) == 0 {
		return
	}
	n := pick(w, rogues...)
	heads := w.staleHeads(n)
	switch w.random.IntN(8) {
	case 0, 1:
		w.forgeEntry(n, heads, w.inOrder(n.accepted))
	case 2: // two entries on one parent
		w.forgeEntry(n, heads, nil)
		w.forgeEntry(n, heads, nil)
	case 3: // a write into the past, by any rogue, and a keep-list to vouch for it
		c := w.forgeCommit(pick(w, rogues...), pick(w, heads, w.staleHeads(n)))
		w.forgeEntry(n, heads, []*commit{c})
		w.publish(n, message{commit: c})
	default:
		w.publish(n, message{commit: w.forgeCommit(n, heads)})
	}
}

// staleHeads returns heads that n once had, or any few entries that it holds.
func (w *world) staleHeads(n *node) []roles.ID {
	if w.chance(70) {
		return pick(w, append(slices.Clone(n.oldHeads), n.log.Members().Heads)...)
	}
	var heads []roles.ID
	for range 1 + w.random.IntN(3) {
		heads = append(heads, pick(w, w.model.in(w.held(n))...).ID)
	}
	slices.SortFunc(heads, roles.ID.Compare)
	return slices.Compact(heads)
}

func (w *world) forgeCommit(n *node, heads []roles.ID) *commit {
	body := commitBody{Format: 1, Room: w.room, Writer: n.member, Heads: heads}
	if w.chance(3) {
		body.Room[0]++
	}
	past := w.model.upTo(heads)
	table, mapID := w.model.standing(past, n).table, pick(w, mapIDs...)
	for _, r := range w.someWrites() {
		row, _ := table.row(r.Key)
		inMap := row.inMap != w.chance(3)
		if inMap {
			body.Map = mapID
		}
		date := w.now.Add(pick(w, 0, 0, -time.Minute, -20*year, time.Minute, 20*year, 120*year))
		version := state.Version(date.UnixMicro())
		if w.chance(20) { // a tie, or no version at all
			version = n.mirror[place{when(inMap, mapID, ""), r.Key}].Version
		}
		body.Writes = append(body.Writes, commitWrite{Key: r.Key, InMap: inMap, Version: version, Value: r.Value})
	}
	return w.noteCommit(n.id.Seal("worldnode commit", &body), true)
}

// forgeEntry signs any change on the given parents. If that has a keep-list, it
// names most of the candidates, whoever wrote them and whether valid or not.
func (w *world) forgeEntry(n *node, parents []roles.ID, candidates []*commit) {
	if len(w.model) == maxEntries {
		return
	}
	var c roles.Change
	var keep []roles.ID
	badProof := false
	switch invites, kind := n.log.Members().Invites, w.random.IntN(8); {
	case kind == 0:
		c = w.inviteChange(n)
	case kind <= 2 && len(invites) > 0: // with no regard for expiry, uses or revocation
		invite, joiner := pick(w, invites...), pick(w, w.nodes[1:]...)
		ticket := w.tickets[slices.IndexFunc(w.tickets, func(t roles.Ticket) bool { return t.Key() == invite.Key })]
		prover := joiner
		if w.chance(10) {
			prover, badProof = n, n != joiner
		}
		c = roles.Change{Kind: roles.Admit, Member: joiner.member, Invite: invite.ID, Proof: ticket.Apply(prover.id, "").Proof}
	default:
		if c = w.roleChange(); kind <= 4 {
			c = w.policyChange(n)
		} else if len(candidates) == 1 && w.chance(70) {
			c.Member = candidates[0].writer.member
		}
		for _, kept := range candidates {
			if w.chance(80) {
				keep = append(keep, kept.id)
			}
		}
	}
	date := w.now.Add(pick(w, 0, -time.Hour, -20*year))
	signed := must(n.id.SignEntry(w.room, parents, date.UnixMilli(), c, keep))
	w.publish(n, message{entry: w.noteEntry(signed, true, badProof)})
}

// publish offers a forgery to the rogue's own log, and to all who can hear.
func (w *world) publish(n *node, m message) {
	w.receive(n, m)
	w.gossip(n, m)
}
