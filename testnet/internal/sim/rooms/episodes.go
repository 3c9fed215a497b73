package rooms

import (
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// play has games play while time passes.
func (w *world) play(d time.Duration) {
	for end := w.clock + d; w.clock < end; w.pass(min(time.Millisecond+w.upTo(30*time.Millisecond), end-w.clock)) {
		if n := sim.Pick(w.Random, w.machines...).run; n != nil && !n.stalled() && len(n.games) > 0 {
			n.step(sim.Pick(w.Random, n.games...).play)
		}
	}
}

// move has a game of a node's go to a map or close, or has another one start.
func (w *world) move(n *node) {
	n.do(func() {
		switch mapID := sim.Pick(w.Random, mapIDs...); {
		case len(n.guests) > 0 && len(n.games) < 4 && (len(n.games) == 0 || w.Chance(30)):
			n.attachGuest()
		case n.dedicated && len(n.games) == 0:
		case len(n.games) == 0 || !n.dedicated && len(n.games) == 1 && w.Chance(15):
			n.attach(w.Chance(15)).enter(mapID)
		case w.Chance(15):
			sim.Pick(w.Random, n.games...).close()
		default:
			sim.Pick(w.Random, n.games...).enter(mapID)
		}
	})
}

// bringUp starts a machine that is stopped. One that is no member yet joins first, through the owner, whose admissions cannot turn void.
func (w *world) bringUp(m *machine) {
	if m.joined {
		w.start(m)
		return
	}
	admitter := w.machines[0].run
	if admitter == nil {
		return
	}
	admitter.do(func() {
		admitter.Commits.Add(&commitq.Job{
			Apply: func(u *state.Update) error { return w.admit(u, admitter.machine, m) },
			Done: func(err error) {
				members := admitter.Presence.Members()
				w.at(w.clock+w.upTo(w.network.latency), func() {
					if err != nil || m.joined {
						return
					}
					w.logf("%s joins through %s", m, admitter)
					w.Tally[Joins]++
					sim.Must(0, m.store.SetMetadata(w.room, engine.RecordName, sim.Must(cbor.Marshal(engine.Record{Joining: true}))))
					w.copyMembership(m, members)
					w.start(m)
				})
			},
		})
	})
}

// bustle is a busy spell: machines and their disks stall, for less than it takes to seem dead. Nobody may be elected.
func (w *world) bustle() {
	w.logf("a busy spell")
	before := w.leaders()
	for range 12 {
		if n := sim.Pick(w.Random, w.running()...); w.Chance(30) {
			n.diskStalled = w.clock + w.upTo(800*time.Millisecond)
		} else if n.stalledUntil+300*time.Millisecond < w.clock {
			n.stall(w.upTo(800 * time.Millisecond))
		}
		w.play(w.upTo(300 * time.Millisecond))
	}
	w.pass(time.Second)
	for _, scope := range scopes {
		if after := w.leaders()[scope]; after != before[scope] {
			sim.Failf("a busy machine causes no election", "%q went from %+v to %+v", scope, before[scope], after)
		}
	}
}

// churn has members come, go and move in an orderly way, while games play.
func (w *world) churn() {
	w.logf("a spell of coming and going")
	for range 8 {
		switch m := sim.Pick(w.Random, w.machines...); {
		case m.run == nil:
			w.bringUp(m)
		case m.run.exiting:
		case w.Chance(50):
			w.move(m.run)
		case w.canSpare(m.run):
			m.run.exit()
		}
		w.play(2*w.network.latency + w.upTo(400*time.Millisecond))
	}
}

// canSpare reports whether, without some node, another is left that holds the whole room.
func (w *world) canSpare(n *node) bool {
	return slices.ContainsFunc(w.runningBut(n), func(other *node) bool { return other.Presence.FirstSync.Done() })
}

// depose takes one scope's authority away, and times its successor.
func (w *world) depose() {
	scope := sim.Pick(w.Random, scopes...)
	old := w.leaders()[scope]
	if old.Vacant() || len(w.running()) < 2 {
		return
	}
	n := w.machineOf(old.Authority).run
	for _, other := range w.running() {
		clear(other.newAuthorities)
	}
	w.play(w.upTo(time.Second))
	w.ledger.noteHeld(w.runningBut(n))

	// The successor must hear of it and be heard, and then it and its simulator each catch up with everyone.
	limit := 1300*time.Millisecond + 4*w.network.latency + 2*w.catchUpTime()
	switch way := sim.Pick(w.Random, "exits", "is killed", "loses power", "freezes"); way {
	case "exits":
		n.exit()
		limit = 3*w.network.latency + 2*w.catchUpTime()
	case "freezes":
		w.logf("%s freezes", n)
		n.stall(limit + 100*time.Millisecond + w.upTo(5*time.Second))
		w.ledger.split()
	default:
		w.logf("%s %s", n, way)
		n.kill(way == "is killed")
	}
	w.play(limit)

	successor := w.checkAgreement(scope, w.runningBut(n))
	if successor.Vacant() {
		return
	}
	w.Tally[Handovers]++
	for _, other := range w.runningBut(n) {
		if other.isIn(scope) && other.newAuthorities[scope] != 1 {
			sim.Failf("one successor", "%s was told of %d new authorities of %q", other, other.newAuthorities[scope], scope)
		}
	}
	w.pass(max(n.stalledUntil-w.clock, 0) + time.Second)
	if now := w.leaders()[scope]; !old.Preferred && now.Authority != successor.Authority {
		sim.Failf("the old authority yields", "%q went back from %+v to %+v", scope, successor, now)
	}
}

// catchUpTime bounds a request for a digest and a pull of every scope: a round trip for each step, and a sync for each scope.
func (w *world) catchUpTime() time.Duration {
	return time.Duration(3+2*len(scopes))*2*w.network.latency + time.Duration(2*len(scopes))*slowestSync
}

// vacate has every game leave a map in which they have been moving bots, and one come back much later.
func (w *world) vacate() {
	from, to := mapIDs[0], mapIDs[1]
	if w.Chance(50) {
		from, to = to, from
	}
	w.logf("everyone leaves %s", from)
	var left []*game
	for _, n := range w.running() {
		for _, g := range n.games {
			if g.in(from) {
				n.step(func() {
					g.placeBot()
					g.enter(to)
				})
				left = append(left, g)
				w.pass(w.upTo(500 * time.Millisecond))
			}
		}
	}
	w.pass(8 * time.Second)
	if len(left) > 0 {
		g := sim.Pick(w.Random, left...)
		g.node.step(func() { g.enter(from) })
		if w.ledger.keptIn(from) {
			w.Tally[KeptKeys]++
		}
	}
}

// havoc does anything at all, and then leaves the network as it is, where the elections must fall quiet.
func (w *world) havoc() {
	w.logf("havoc")
	w.ledger.split()
	for range 10 {
		m := sim.Pick(w.Random, w.machines...)
		switch n, roll := m.run, w.Random.IntN(8); {
		case n == nil:
			w.bringUp(m)
		case len(m.guests) > 0 && w.Chance(20):
			w.banGuest(m)
		case roll == 0 && w.canSpare(n):
			w.logf("%s dies", n)
			n.kill(w.Chance(50))
		case roll == 1:
			w.logf("%s freezes", n)
			n.stall(w.upTo(6 * time.Second))
		case roll == 2:
			w.logf("%s's disk stalls", n)
			n.diskStalled = w.clock + w.upTo(3*time.Second)
		case roll == 3:
			w.changeRole(m)
		case roll == 4:
			n.do(func() {
				m.willing = w.Chance(80)
				n.Leadership.SetWilling(m.willing)
			})
			w.move(n)
		default:
			for _, other := range w.machines {
				w.network.apart[[2]*machine{m, other}] = w.Chance(60)
				if !w.network.reaches(m, other) && other != m {
					w.logf("%s cannot reach %s", m, other)
				}
			}
		}
		w.play(w.upTo(1500 * time.Millisecond))
	}
	w.awaitQuiet()
	w.logf("the network heals")
	clear(w.network.apart)
}

// changeRole has the owner, if it is up, give a member another role.
func (w *world) changeRole(of *machine) {
	owner := w.machines[0].run
	if owner == nil || of == owner.machine {
		return
	}
	change := roles.Change{Kind: roles.SetRole, Member: of.member, Role: sim.Pick(w.Random, routes.Admin, routes.Peer, routes.ReadOnly)}
	if w.Chance(20) {
		change = roles.Change{Kind: roles.MarkHost, Member: of.member, Host: w.Chance(50)}
	}
	w.logf("%s signs %s for %s: %s, host %t", owner, change.Kind, of, change.Role, change.Host)
	w.ledger.mayBeVoid[of] = w.ledger.mayBeVoid[of] || change.Role == routes.ReadOnly || change.Role == routes.Peer
	owner.do(func() {
		owner.Commits.Add(&commitq.Job{Apply: func(u *state.Update) error {
			_, err := u.Change(change) // which fails if the owner has yet to hear of the member
			return err
		}})
	})
}

func (w *world) awaitQuiet() {
	const quiet = maxSilentBeats*beatInterval + 2*time.Second
	began := w.clock
	for _, n := range w.running() {
		began = max(began, n.stalledUntil, n.diskStalled)
	}
	// A node that is waiting for a majority says nothing, and will go on without one.
	for w.clock < max(w.ledger.lastNews, began)+quiet || slices.ContainsFunc(w.running(), (*node).lacksMajority) {
		w.pass(4 * election.TickInterval)
		if w.clock > began+6*quiet {
			sim.Failf("elections fall quiet", "election states are still changing after %v", w.clock-began)
		}
	}
}

// rest waits for quiet, and checks where the room has come to.
func (w *world) rest() {
	w.awaitQuiet()
	w.checkAtRest()
	w.ledger.rest(w)
}
