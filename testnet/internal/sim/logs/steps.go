package logs

import (
	"errors"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// This file has the checks of single steps: each takes what a node answered, and asks the model.

// gate checks that n took a call exactly if the model's gate allows it, and returns the writes that it acknowledged.
func (checker) gate(n *replica, s standing, call state.Call, err error) (writes []write) {
	if !call.Simulator {
		s.authorityRole = routes.Owner
	}
	allowed := true
	for _, r := range call.Writes {
		row, _ := s.table.row(r.Key)
		p := place{when(row.inMap, call.Map, ""), r.Key}
		allowed, writes = allowed && s.allows(n, p), append(writes, write{place: p, value: string(r.Value)})
	}
	if (err == nil) != allowed {
		sim.Failf("model: the gate", "%s, a %s, writes %v: %v", n, s.role, writes, err)
	}
	if !allowed {
		return nil
	}
	return writes
}

// signed checks that n's new commits hold exactly the writes that it acknowledged.
func (checker) signed(n *replica, acknowledged []write, written []*commit) {
	var signed []write
	for _, c := range written {
		for _, r := range c.writes {
			signed = append(signed, write{place: r.place, value: r.value})
		}
	}
	if !slices.Equal(acknowledged, signed) {
		sim.Failf("no write is lost", "%s acknowledged %v and signed %v", n, acknowledged, signed)
	}
}

// ownChange checks that n made a change exactly if the model allows it.
func (k checker) ownChange(n *replica, c roles.Change, err error) {
	wish := k.describe(&roles.Entry{})
	wish.Change, wish.signer, wish.subject, wish.invite, wish.past = c, n, k.replicaOf(c.Member), k.entries[c.Invite], k.held(n)
	wish.successor = k.replicaOf(c.With)
	if k.model.asOf(wish.past).allowed(wish, k.void(wish.past)) != (err == nil) {
		sim.Failf("model: own entry", "%s tries %s of %v to %s: %v", n, c.Kind, wish.subject, c.Role, err)
	}
}

// told checks that a change starts from what n's game holds, and has the game hold its result.
func (checker) told(n *replica, before, after state.Record) {
	p := place{after.Map, after.Key}
	if !sameRecord(before, n.mirror[p]) {
		sim.Failf("games are told", "%s's game holds %v at %s, and hears of a change from %v", n, n.mirror[p], p, before)
	}
	n.mirror[p], n.shown[p] = after, append(n.shown[p], after.Version)
}

func sameRecord(a, b state.Record) bool {
	return a.Version == b.Version && a.Writer == b.Writer && string(a.Value) == string(b.Value)
}

// arrivals checks that, within one update, a node takes exactly the records that the model would.
type arrivals struct {
	*scene
	to      *replica
	holding set // its entries, with those that it has taken so far
}

func (k checker) arrivalsAt(n *replica) *arrivals {
	return &arrivals{k.scene, n, k.held(n)}
}

func (a *arrivals) entry(e *entry, err error) {
	if early := e.past&^a.holding != 0; (err == nil) != (e.bit != 0 && !early) || early != errors.Is(err, roles.ErrUnknownHeads) {
		sim.Failf("model: entry on arrival", "%s answers %s with %v", a.to, e, err)
	}
	if err == nil {
		a.holding |= e.bit
	}
}

func (a *arrivals) commit(c *commit, err error) {
	valid := !c.tooFarAhead(a.clock(a.to)) && a.valid(c, a.holding)
	if valid && err != nil || !valid && err == nil && !a.to.accepted[c] {
		sim.Failf("model: commit on arrival", "%s answers %s with %v", a.to, c, err)
	}
}

// agreement checks that healed nodes have one digest.
func (k checker) agreement(all []*replica) {
	for _, n := range all {
		if digest(n) != digest(all[0]) {
			sim.Failf("digests are equal", "%s has %v and %s has %v", n, k.inOrder(k.current(n)), all[0], k.inOrder(k.current(all[0])))
		}
	}
}

// silence checks that a pull between equals compared entries and scopes, and stopped.
func (checker) silence(p *pull) {
	if p.Rounds > 2 || p.Records > 0 {
		sim.Failf("reconciliation falls silent", "%s's pull from %s took %d rounds and %d records", p.To, p.From, p.Rounds, p.Records)
	}
}
