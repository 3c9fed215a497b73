package logs

import (
	"fmt"
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/value"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

var mapIDs = []string{"north", "south"}

func (w *world) create(owner *replica) {
	first := sim.Must(owner.id.SignEntry(roles.ID{}, nil, 0, roles.Change{Kind: roles.Create, Text: "Room", Table: w.encode(firstTable)}, nil))
	w.room = w.noteEntry(first, false, false).ID
	owner.log = sim.Must(owner.store.CreateLog(owner.id, sim.Must(roles.NewLog(first))))
}

// write makes a few calls in one update: sets, erases and batches.
func (w *world) write(n *replica) {
	var calls []state.Call
	for range sim.Pick(w.Random, 1, 1, 1, 2, 3) {
		calls = append(calls, state.Call{Map: sim.Pick(w.Random, mapIDs[0], mapIDs[0], mapIDs[1]), Writes: w.someWrites(), Simulator: w.Chance(80)})
	}
	w.call(n, calls...)
}

func (w *world) someWrites() (writes []state.Write) {
	for range sim.Pick(w.Random, 1, 1, 1, 2, 3) {
		r := state.Write{Key: sim.Pick(w.Random, w.keys...)}
		if !w.Chance(15) {
			r.Value = sim.Must(value.From(w.Random.IntN(1000)))
		}
		if !slices.ContainsFunc(writes, func(other state.Write) bool { return other.Key == r.Key }) {
			writes = append(writes, r)
		}
	}
	return writes
}

// flood writes enough commits for reconciliation to split a span.
func (w *world) flood(n *replica) {
	for i := range 40 {
		w.call(n, state.Call{Writes: []state.Write{{Key: fmt.Sprint("note:n", i), Value: sim.Must(value.From(i))}}})
	}
}

// call has n make some calls in one update, and returns the commits that it signed.
func (w *world) call(n *replica, calls ...state.Call) []*commit {
	var acknowledged []write
	s := w.standing(n)
	written := w.update(n, func(u *state.Update) {
		for _, call := range calls {
			acknowledged = append(acknowledged, w.check.gate(n, s, call, u.Write(call))...)
		}
	})
	w.check.signed(n, acknowledged, written)
	return written
}

// change has n try a change, and returns the entry if n could make it.
func (w *world) change(n *replica, c roles.Change) (e *entry) {
	if len(w.model) == maxEntries {
		return nil
	}
	saw := w.current(n)
	w.update(n, func(u *state.Update) {
		signed, err := u.Change(c)
		if err == nil {
			e = w.noteEntry(signed, false, false)
			e.saw = saw
			w.gossip(n, message{entry: e})
		}
		w.check.ownChange(n, c, err)
	})
	return e
}

// senior returns n or, more often, a node that believes itself to have the role.
func (w *world) senior(n *replica, role routes.Role) *replica {
	able := slices.DeleteFunc(w.joined(), func(o *replica) bool { return o.log.Members().Role(o.member) < role })
	if len(able) == 0 || w.Chance(10) { // a new owner may not have heard that it is one
		return n
	}
	return sim.Pick(w.Random, able...)
}

func (w *world) changeRole(n *replica) { w.change(w.senior(n, routes.Mod), w.roleChange()) }

func (w *world) roleChange() roles.Change {
	return roles.Change{
		Kind: roles.SetRole, Member: sim.Pick(w.Random, w.changeable()...).member,
		Role: sim.Pick(w.Random, routes.None, routes.ReadOnly, routes.Peer, routes.Peer, routes.Mod, routes.Mod, routes.Admin), SparesInvites: w.Chance(10),
	}
}

// changeable returns the nodes whose roles can change: the first one's only if the room changes hands.
func (w *world) changeable() []*replica { return w.replicas[when(w.transfers, 0, 1):] }

// other returns any node but n.
func (w *world) other(n *replica) *replica {
	return sim.Pick(w.Random, slices.DeleteFunc(slices.Clone(w.replicas), func(o *replica) bool { return o == n })...)
}

func (w *world) transfer(n *replica) {
	if w.transfers {
		n = w.senior(n, routes.Owner)
		w.change(n, roles.Change{Kind: roles.Transfer, Member: w.other(n).member})
	}
}

func (w *world) replace(n *replica) { w.change(w.senior(n, routes.Mod), w.replacement()) }

func (w *world) replacement() roles.Change {
	lost := sim.Pick(w.Random, w.changeable()...)
	return roles.Change{Kind: roles.Replace, Member: lost.member, With: w.other(lost).member}
}

func (w *world) changePolicy(n *replica) {
	n = w.senior(n, routes.Admin)
	w.change(n, w.policyChange(n))
}

func (w *world) policyChange(n *replica) roles.Change {
	if w.Chance(25) {
		return roles.Change{Kind: roles.SetAuthorityRole, Role: sim.Pick(w.Random, routes.Peer, routes.Mod, routes.Admin)}
	}
	return roles.Change{Kind: roles.SetRoutes, Table: w.encode(w.vary(*w.standing(n).table))}
}

func (w *world) changeInvites(n *replica) {
	n = w.senior(n, routes.Mod)
	w.change(n, w.inviteChange(n))
}

func (w *world) inviteChange(n *replica) roles.Change {
	if invites := n.log.Members().Invites; len(invites) > 0 && w.Chance(40) {
		return roles.Change{Kind: roles.Revoke, Invite: sim.Pick(w.Random, invites...).ID}
	}
	c := w.newInvite(sim.Pick(w.Random, routes.ReadOnly, routes.Peer, routes.Peer, routes.Mod, routes.Admin))
	c.Uses, c.Expires = sim.Pick[uint32](w.Random, 0, 0, 1), sim.Pick(w.Random, 0, 0, w.clock(n).Add(10*time.Second).UnixMilli())
	return c
}

func (w *world) newInvite(role routes.Role) roles.Change {
	ticket := roles.Ticket{Room: w.room, Secret: [16]byte{byte(len(w.tickets)), byte(len(w.tickets) >> 8)}}
	w.tickets = append(w.tickets, ticket)
	return roles.Change{Kind: roles.Invite, Key: ticket.Key(), Role: role}
}

func (w *world) changeSetting(n *replica) {
	w.change(n, sim.Pick(w.Random,
		roles.Change{Kind: roles.SetName, Name: n.name},
		roles.Change{Kind: roles.Merge},
		roles.Change{Kind: roles.SetRoomName, Text: n.name + "'s room"},
		roles.Change{Kind: roles.MarkHost, Member: sim.Pick(w.Random, w.replicas...).member, Host: w.Chance(50)},
	))
}

// admit has someone whom n takes for a stranger, or for banned, ask n for
// admission. The answer may be lost, so that it asks again elsewhere.
func (w *world) admit(n *replica) {
	outside := slices.DeleteFunc(slices.Clone(w.replicas), func(o *replica) bool { return n.log.Members().Role(o.member) != routes.None })
	if len(outside) > 0 {
		w.join(sim.Pick(w.Random, outside...), n, sim.Pick(w.Random, w.tickets...), w.Chance(80))
	}
}

func (w *world) join(joiner, admitter *replica, ticket roles.Ticket, answered bool) {
	c, err := admitter.log.Members().Admission(admitter.member, joiner.member, ticket.Apply(joiner.id, joiner.name), w.clock(admitter))
	if err != nil {
		w.Logf("%s turns %s away: %s", admitter, joiner, roles.ReasonOf(err))
		return
	}
	if c != nil && w.change(admitter, *c) == nil || !answered || joiner.log != nil {
		return
	}
	members := sim.Must(roles.NewLog(w.model[0].Entry))
	for _, e := range w.model.in(w.held(admitter)) {
		sim.Must(0, members.Add(e.Entry))
	}
	joiner.log, joiner.side = sim.Must(joiner.store.CreateLog(joiner.id, members)), admitter.side
	w.Logf("%s joins with %s's entries", joiner, admitter)
}
