package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/value"
)

var mapIDs = []string{"north", "south"}

func (w *world) create(owner *node) {
	first := must(owner.id.SignEntry(roles.ID{}, nil, 0, roles.Change{Kind: roles.Create, Text: "Room", Table: w.encode(firstTable)}, nil))
	w.room = w.noteEntry(first, false, false).ID
	owner.log = must(owner.store.CreateLog(owner.id, must(roles.NewLog(first))))
}

// standing returns how things stand for n, by the entries that it holds.
func (w *world) standing(n *node) standing {
	held := w.held(n)
	return w.model.standing(held&^w.model.void(held), n)
}

// write makes a few calls in one update: sets, erases and batches.
func (w *world) write(n *node) {
	var calls []state.Call
	for range pick(w, 1, 1, 1, 2, 3) {
		calls = append(calls, state.Call{Map: pick(w, mapIDs[0], mapIDs[0], mapIDs[1]), Writes: w.someWrites(), Simulator: w.chance(80)})
	}
	w.call(n, calls...)
}

func (w *world) someWrites() (writes []state.Write) {
	for range pick(w, 1, 1, 1, 2, 3) {
		r := state.Write{Key: pick(w, w.keys...)}
		if !w.chance(15) {
			r.Value = must(value.From(w.random.IntN(1000)))
		}
		if !slices.ContainsFunc(writes, func(other state.Write) bool { return other.Key == r.Key }) {
			writes = append(writes, r)
		}
	}
	return writes
}

// flood writes enough commits for reconciliation to split a span.
func (w *world) flood(n *node) {
	for i := range 40 {
		w.call(n, state.Call{Writes: []state.Write{{Key: fmt.Sprint("note:n", i), Value: must(value.From(i))}}})
	}
}

// call checks that n acknowledges the calls that the model's gate allows, and
// that its commits hold exactly their writes.
func (w *world) call(n *node, calls ...state.Call) []*commit {
	var acknowledged, signed []write
	s := w.standing(n)
	written := w.update(n, func(u *state.Update) {
		for _, call := range calls {
			s, allowed := s, true
			if !call.Simulator {
				s.authorityRole = routes.Owner
			}
			var writes []write
			for _, r := range call.Writes {
				row, _ := s.table.row(r.Key)
				p := place{when(row.inMap, call.Map, ""), r.Key}
				allowed, writes = allowed && s.allows(n, p), append(writes, write{place: p, value: string(r.Value)})
			}
			if err := u.Write(call); (err == nil) != allowed {
				failf("model: the gate", "%s, a %s, writes %v: %v", n, s.role, writes, err)
			}
			if allowed {
				acknowledged = append(acknowledged, writes...)
			}
		}
	})
	for _, c := range written {
		for _, r := range c.writes {
			signed = append(signed, write{place: r.place, value: r.value})
		}
	}
	if !slices.Equal(acknowledged, signed) {
		failf("no write is lost", "%s acknowledged %v and signed %v", n, acknowledged, signed)
	}
	return written
}

// change has n try a change, and returns the entry if n could make it.
func (w *world) change(n *node, c roles.Change) (e *entry) {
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
		wish := w.describe(&roles.Entry{})
		wish.Change, wish.signer, wish.subject, wish.invite, wish.past = c, n, w.nodeOf(c.Member), w.entries[c.Invite], w.held(n)
		if w.model.allowed(wish, w.model.void(wish.past)) != (err == nil) {
			failf("model: own entry", "%s tries %s of %v to %s: %v", n, c.Kind, wish.subject, c.Role, err)
		}
	})
	return e
}

// senior returns n or, more often, a node that believes itself to have the role.
func (w *world) senior(n *node, role routes.Role) *node {
	able := slices.DeleteFunc(w.joined(), func(o *node) bool { return o.log.Members().Role(o.member) < role })
	if w.chance(10) {
		return n
	}
	return pick(w, able...) // the owner always is
}

func (w *world) changeRole(n *node) { w.change(w.senior(n, routes.Mod), w.roleChange()) }

func (w *world) roleChange() roles.Change {
	return roles.Change{
		Kind: roles.SetRole, Member: pick(w, w.nodes[1:]...).member,
		Role: pick(w, routes.None, routes.ReadOnly, routes.Peer, routes.Peer, routes.Mod, routes.Mod, routes.Admin),
	}
}

func (w *world) changePolicy(n *node) {
	n = w.senior(n, routes.Admin)
	w.change(n, w.policyChange(n))
}

func (w *world) policyChange(n *node) roles.Change {
	if w.chance(25) {
		return roles.Change{Kind: roles.SetAuthorityRole, Role: pick(w, routes.Peer, routes.Mod, routes.Admin)}
	}
	return roles.Change{Kind: roles.SetRoutes, Table: w.encode(w.vary(*w.standing(n).table))}
}

func (w *world) changeInvites(n *node) {
	n = w.senior(n, routes.Mod)
	w.change(n, w.inviteChange(n))
}

func (w *world) inviteChange(n *node) roles.Change {
	if invites := n.log.Members().Invites; len(invites) > 0 && w.chance(40) {
		return roles.Change{Kind: roles.Revoke, Invite: pick(w, invites...).ID}
	}
	c := w.newInvite(pick(w, routes.ReadOnly, routes.Peer, routes.Peer, routes.Mod, routes.Admin))
	c.Uses, c.Expires = pick[uint32](w, 0, 0, 1), pick(w, 0, 0, w.clock(n).Add(10*time.Second).UnixMilli())
	return c
}

func (w *world) newInvite(role routes.Role) roles.Change {
	ticket := roles.Ticket{Room: w.room, Secret: [16]byte{byte(len(w.tickets)), byte(len(w.tickets) >> 8)}}
	w.tickets = append(w.tickets, ticket)
	return roles.Change{Kind: roles.Invite, Key: ticket.Key(), Role: role}
}

func (w *world) changeSetting(n *node) {
	w.change(n, pick(w,
		roles.Change{Kind: roles.SetName, Name: n.name},
		roles.Change{Kind: roles.Merge},
		roles.Change{Kind: roles.SetRoomName, Text: n.name + "'s room"},
		roles.Change{Kind: roles.MarkHost, Member: pick(w, w.nodes...).member, Host: w.chance(50)},
	))
}

// admit has someone whom n takes for a stranger, or for banned, ask n for
// admission. The answer may be lost, so that it asks again elsewhere.
func (w *world) admit(n *node) {
	outside := slices.DeleteFunc(slices.Clone(w.nodes), func(o *node) bool { return n.log.Members().Role(o.member) != routes.None })
	if len(outside) > 0 {
		w.join(pick(w, outside...), n, pick(w, w.tickets...), w.chance(80))
	}
}

func (w *world) join(joiner, admitter *node, ticket roles.Ticket, answered bool) {
	c, err := admitter.log.Members().Admission(admitter.member, joiner.member, ticket.Apply(joiner.id, joiner.name), w.clock(admitter))
	if err != nil {
		w.logf("%s turns %s away: %s", admitter, joiner, roles.ReasonOf(err))
		return
	}
	if c != nil && w.change(admitter, *c) == nil || !answered || joiner.log != nil {
		return
	}
	members := must(roles.NewLog(w.model[0].Entry))
	for _, e := range w.model.in(w.held(admitter)) {
		must(0, members.Add(e.Entry))
	}
	joiner.log, joiner.side = must(joiner.store.CreateLog(joiner.id, members)), admitter.side
	w.logf("%s joins with %s's entries", joiner, admitter)
}
