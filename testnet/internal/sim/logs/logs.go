// Package logs simulates what members sign and store: the production rules of roles, state and
// reconcile, below the level of a room. A seed decides who writes and changes what, which
// messages are lost, and who breaks the rules.
//
// Two judges watch it. A reference model, which shares no rule with production,
// must agree with each node at each step. And once the network has healed, the
// design's promises are checked against what each signer had really seen.
//
// The network shuts nobody out, so a banned member goes on sending and must
// end up agreeing too.
package logs

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// event is one kind of thing that can happen to a node in the room.
type event struct {
	weight int
	run    func(*world, *replica)
}

var events = []event{
	{26, (*world).write},
	{9, (*world).changeRole},
	{3, (*world).transfer},
	{1, (*world).replace},
	{4, (*world).changePolicy},
	{3, (*world).changeInvites},
	{1, (*world).changeSetting},
	{5, (*world).admit},
	{12, (*world).cheat},
	{3, (*world).usurp},
	{22, (*world).deliver},
	{7, (*world).startPull},
	{7, (*world).resumePull},
	{4, (*world).partition},
	{2, (*world).restart},
	{3, (*world).setClock},
}

// world plays one history. It decides what each node does and hears, and has its checker judge each outcome.
type world struct {
	*scene
	check checker

	keys    []string // those that most writes go to
	tickets []roles.Ticket
	loss    int // percent of gossip
	pulls   sim.Pulls[*replica]

	transfers bool // the room changes hands
}

// Run plays the history that a seed stands for.
func Run(seed uint64) sim.Result {
	w := newWorld(seed)
	return w.Try(func() {
		w.populate()
		for range 60 + w.Random.IntN(90) {
			w.step()
		}
		w.finish()
	})
}

func newWorld(seed uint64) *world {
	s := &scene{
		History: sim.New(seed), now: time.Date(2040, 1, 1, 0, 0, 0, 0, time.UTC),
		entries: map[roles.ID]*entry{}, commitOf: map[roles.ID]*commit{}, tables: map[string]*table{}, voidAt: map[set]set{},
	}
	w := &world{scene: s, check: checker{s}}
	w.pulls = sim.Pulls[*replica]{History: &s.History, Round: w.round}
	return w
}

// populate makes the room, and lets all but the last one or two nodes join.
func (w *world) populate() {
	w.loss, w.wildClocks = sim.Pick(w.Random, 0, 10, 50), w.Chance(20)
	w.transfers = w.Chance(40)
	forgetful, rogues := w.Chance(25), w.Chance(70)
	for _, name := range []string{"ana", "bo", "cy", "di", "ed", "flo"}[:4+w.Random.IntN(3)] {
		var history state.Retention
		if forgetful && w.Chance(60) {
			history = sim.Pick(w.Random, state.Retention{Size: 1}, state.Retention{Size: 800}, state.Retention{Age: 5 * time.Second})
		}
		n := w.addReplica(name, history)
		n.rogue = rogues && w.Chance(when(w.transfers, 70, 40))
		w.Logf("%s: rogue %t, history %+v", n, n.rogue, history)
	}
	for range 3 + w.Random.IntN(6) {
		w.keys = append(w.keys, w.anyKey())
	}
	owner := w.replicas[0]
	w.create(owner)
	for i, n := range w.replicas[1 : len(w.replicas)-w.Random.IntN(3)] {
		role := sim.Pick(w.Random, routes.Admin, routes.Mod, routes.Mod, routes.Peer, routes.Peer)
		if i == 0 {
			role = routes.Admin
		}
		w.change(owner, w.newInvite(role))
		w.join(n, owner, w.tickets[len(w.tickets)-1], true)
	}
	for _, n := range w.joined() {
		n.inbox = nil
		w.pullAll(n, owner)
	}
	if w.Chance(6) {
		w.flood(sim.Pick(w.Random, w.joined()...))
	}
}

func (w *world) addReplica(name string, history state.Retention) *replica {
	n := newReplica(name, roles.NewIdentity(sha256.Sum256(fmt.Append(nil, w.Random.Uint64()))), history)
	w.replicas = append(w.replicas, n)
	return n
}

func (w *world) step() {
	w.now = w.now.Add(sim.Pick(w.Random, 0, time.Microsecond, time.Second)) // standing still makes versions tie
	sim.PickWeighted(w.Random, events, func(e event) int { return e.weight }).run(w, sim.Pick(w.Random, w.joined()...))
}

func (w *world) finish() {
	w.heal()
	all := w.joined()
	for i, n := range all {
		w.check.silence(w.pullAll(n, all[(i+1)%len(all)]))
	}
	w.check.promises()
	w.check.nothingLost()
	w.check.tallyOutcome()
}
