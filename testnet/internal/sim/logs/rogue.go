package logs

import (
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// cheat has a rogue, if there is one, sign what an honest node would not.
func (w *world) cheat(*replica) {
	rogues := slices.DeleteFunc(w.joined(), func(n *replica) bool { return !n.rogue })
	if len(rogues) == 0 {
		return
	}
	n := sim.Pick(w.Random, rogues...)
	heads := w.staleHeads(n)
	switch w.Random.IntN(8) {
	case 0, 1:
		w.forgeEntry(n, heads, w.inOrder(n.accepted))
	case 2: // two entries on one parent
		w.forgeEntry(n, heads, nil)
		w.forgeEntry(n, heads, nil)
	case 3: // a write into the past, by any rogue, and a keep-list to vouch for it
		c := w.forgeCommit(sim.Pick(w.Random, rogues...), sim.Pick(w.Random, heads, w.staleHeads(n)))
		w.forgeEntry(n, heads, []*commit{c})
		w.publish(n, message{commit: c})
	default:
		w.publish(n, message{commit: w.forgeCommit(n, heads)})
	}
}

// usurp has a former owner, if one is a rogue, sign a few entries and a write at heads from before it gave the room away.
func (w *world) usurp(*replica) {
	transfers := slices.DeleteFunc(slices.Clone(w.model), func(e *entry) bool { return e.Kind != roles.Transfer || !e.signer.rogue })
	if len(transfers) == 0 {
		return
	}
	t := sim.Pick(w.Random, transfers...)
	heads := sim.Pick(w.Random, t.Parents, []roles.ID{sim.Pick(w.Random, w.model.in(t.past)...).ID})
	w.publish(t.signer, message{commit: w.forgeCommit(t.signer, heads)})
	for range 1 + w.Random.IntN(3) {
		before := len(w.model)
		w.forgeEntry(t.signer, heads, w.inOrder(t.signer.accepted))
		if len(w.model) > before {
			heads = []roles.ID{w.model[before].ID}
		}
	}
}

// staleHeads returns heads that n once had, or any few entries that it holds.
func (w *world) staleHeads(n *replica) []roles.ID {
	if w.Chance(70) {
		return sim.Pick(w.Random, append(slices.Clone(n.oldHeads), n.log.Members().Heads)...)
	}
	var heads []roles.ID
	for range 1 + w.Random.IntN(3) {
		heads = append(heads, sim.Pick(w.Random, w.model.in(w.held(n))...).ID)
	}
	slices.SortFunc(heads, roles.ID.Compare)
	return slices.Compact(heads)
}

func (w *world) forgeCommit(n *replica, heads []roles.ID) *commit {
	body := commitBody[commitWrite]{Format: 1, Room: w.room, Writer: n.member, Heads: heads}
	if w.Chance(3) {
		body.Room[0]++
	}
	past := w.model.upTo(heads)
	table, mapID := w.model.standing(past, n).table, sim.Pick(w.Random, mapIDs...)
	for _, r := range w.someWrites() {
		row, _ := table.row(r.Key)
		inMap := row.inMap != w.Chance(3)
		if inMap {
			body.Map = mapID
		}
		date := w.now.Add(sim.Pick(w.Random, 0, 0, -time.Minute, -20*year, time.Minute, 20*year, 120*year))
		version := state.Version(date.UnixMicro())
		if w.Chance(20) { // a tie, or no version at all
			version = n.mirror[place{when(inMap, mapID, ""), r.Key}].Version
		}
		body.Writes = append(body.Writes, commitWrite{Key: r.Key, InMap: inMap, Version: version, Value: r.Value})
	}
	return w.noteCommit(n.id.Seal("worldnode commit", &body), true)
}

// forgeEntry signs any change on the given parents. If that has a keep-list, it
// names most of the candidates, whoever wrote them and whether valid or not.
func (w *world) forgeEntry(n *replica, parents []roles.ID, candidates []*commit) {
	if len(w.model) == maxEntries {
		return
	}
	var c roles.Change
	var keep []roles.ID
	badProof := false
	switch invites, kind := n.log.Members().Invites, w.Random.IntN(8); {
	case w.model.title(w.model.upTo(parents)).subject == n && w.transfers && w.Chance(40): // it was the owner then
		c = roles.Change{Kind: roles.Transfer, Member: w.other(n).member}
		keep, c.Inherits = w.most(candidates), w.Chance(30)
	case kind == 0:
		c = w.inviteChange(n)
	case kind <= 2 && len(invites) > 0: // with no regard for expiry, uses or revocation
		invite, joiner := sim.Pick(w.Random, invites...), sim.Pick(w.Random, w.replicas[1:]...)
		ticket := w.tickets[slices.IndexFunc(w.tickets, func(t roles.Ticket) bool { return t.Key() == invite.Key })]
		prover := joiner
		if w.Chance(10) {
			prover, badProof = n, n != joiner
		}
		c = roles.Change{Kind: roles.Admit, Member: joiner.member, Invite: invite.ID, Proof: ticket.Apply(prover.id, "").Proof}
	default:
		if c = w.roleChange(); kind <= 4 {
			c = w.policyChange(n)
		} else if len(candidates) == 1 && w.Chance(70) {
			c.Member = candidates[0].writer.member
		}
		if c.Kind == roles.SetRole && w.Chance(10) {
			c = w.replacement()
		}
		c.Inherits = w.Chance(30)
		keep = w.most(candidates)
	}
	date := w.now.Add(sim.Pick(w.Random, 0, -time.Hour, -20*year))
	signed := sim.Must(n.id.SignEntry(w.room, parents, date.UnixMilli(), c, keep))
	w.publish(n, message{entry: w.noteEntry(signed, true, badProof)})
}

func (w *world) most(commits []*commit) (ids []roles.ID) {
	for _, c := range commits {
		if w.Chance(80) {
			ids = append(ids, c.id)
		}
	}
	return ids
}

// publish offers a forgery to the rogue's own log, and to all who can hear.
func (w *world) publish(n *replica, m message) {
	w.receive(n, m)
	w.gossip(n, m)
}
