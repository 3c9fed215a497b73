// Package sim runs the production rules of roles, state and replicate on a
// fake clock and a fake network. A seed decides a whole history: who writes
// and changes what, which messages are lost, and who breaks the rules.
//
// Two judges watch it. A reference model, which shares no rule with production,
// must agree with each node at each step. And once the network has healed, the
// design's promises are checked against what each signer had really seen.
//
// The network shuts nobody out, so a banned member goes on sending and must
// end up agreeing too.
//
// RunElections plays another kind of history, in which time matters: machines
// that stall, die and lose each other while games move and claim names.
package sim

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
)

// Result is how one history went.
type Result struct {
	Trace   []string
	Tally   Tally
	Failure *Failure // nil if every check held
}

// Failure is the first check that did not hold.
type Failure struct{ Check, Detail string }

// event is one kind of thing that can happen to a node in the room.
type event struct {
	weight int
	run    func(*world, *node)
}

var events = []event{
	{26, (*world).write},
	{9, (*world).changeRole},
	{4, (*world).changePolicy},
	{3, (*world).changeInvites},
	{1, (*world).changeSetting},
	{5, (*world).admit},
	{12, (*world).cheat},
	{22, (*world).deliver},
	{7, (*world).startPull},
	{7, (*world).resumePull},
	{4, (*world).partition},
	{2, (*world).restart},
	{3, (*world).setClock},
}

// world is one history in progress. Nothing that reaches the trace or the
// random source may depend on the order of a map.
type world struct {
	Result
	random *rand.Rand
	now    time.Time
	room   roles.ID
	nodes  []*node
	model  model
	keys   []string // those that most writes go to

	// Everything that was ever signed, allowed or not.
	entries  map[roles.ID]*entry
	commits  []*commit
	commitOf map[roles.ID]*commit
	tables   map[string]*table // by encoding
	tickets  []roles.Ticket

	loss       int  // percent of gossip
	wildClocks bool // clocks may be wrong by lifetimes
	pulls      []*pull
}

// Run plays the history that a seed stands for.
func Run(seed uint64) (result Result) {
	w := newWorld(seed)
	return w.try(func() {
		w.populate()
		for range 60 + w.random.IntN(90) {
			w.step()
		}
		w.finish()
	})
}

func newWorld(seed uint64) *world {
	return &world{
		Result: Result{Tally: Tally{}},
		random: rand.New(rand.NewPCG(seed, 0)), now: time.Date(2040, 1, 1, 0, 0, 0, 0, time.UTC),
		entries: map[roles.ID]*entry{}, commitOf: map[roles.ID]*commit{}, tables: map[string]*table{},
	}
}

// try runs play as far as its first failure. A panic in production is one too.
func (w *world) try(play func()) (result Result) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *Failure:
			w.Failure = cause
		default:
			w.Failure = &Failure{"no panic", fmt.Sprintf("%v\n%s", cause, debug.Stack())}
		}
		result = w.Result
	}()
	play()
	return
}

// populate makes the room, and lets all but the last one or two nodes join.
func (w *world) populate() {
	w.loss, w.wildClocks = pick(w, 0, 10, 50), w.chance(20)
	forgetful, rogues := w.chance(25), w.chance(70)
	for _, name := range []string{"ana", "bo", "cy", "di", "ed", "flo"}[:4+w.random.IntN(3)] {
		var history state.Retention
		if forgetful && w.chance(60) {
			history = pick(w, state.Retention{Size: 1}, state.Retention{Size: 800}, state.Retention{Age: 5 * time.Second})
		}
		n := w.addNode(name, history)
		n.rogue = rogues && w.chance(40)
		w.logf("%s: rogue %t, history %+v", n, n.rogue, history)
	}
	for range 3 + w.random.IntN(6) {
		w.keys = append(w.keys, w.anyKey())
	}
	owner := w.nodes[0]
	w.create(owner)
	for i, n := range w.nodes[1 : len(w.nodes)-w.random.IntN(3)] {
		role := pick(w, routes.Admin, routes.Mod, routes.Mod, routes.Peer, routes.Peer)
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
	if w.chance(4) {
		w.flood(pick(w, w.joined()...))
	}
}

func (w *world) addNode(name string, history state.Retention) *node {
	n := newNode(name, roles.NewIdentity(sha256.Sum256(fmt.Append(nil, w.random.Uint64()))), history)
	w.nodes = append(w.nodes, n)
	return n
}

func (w *world) step() {
	w.now = w.now.Add(pick(w, 0, time.Microsecond, time.Second)) // standing still makes versions tie
	total := 0
	for _, e := range events {
		total += e.weight
	}
	at := w.random.IntN(total)
	for _, e := range events {
		if at -= e.weight; at < 0 {
			e.run(w, pick(w, w.joined()...))
			return
		}
	}
}

func (w *world) finish() {
	w.heal()
	w.checkSilence()
	w.checkPromises()
	w.checkNothingLost()
	w.tallyOutcome()
}

func (w *world) joined() (in []*node) {
	for _, n := range w.nodes {
		if n.log != nil {
			in = append(in, n)
		}
	}
	return in
}

func (w *world) chance(percent int) bool { return w.random.IntN(100) < percent }

func pick[T any](w *world, from ...T) T { return from[w.random.IntN(len(from))] }

func (w *world) logf(format string, args ...any) {
	w.Trace = append(w.Trace, fmt.Sprintf(format, args...))
}

// failf ends the history.
func failf(check, format string, args ...any) {
	panic(&Failure{check, fmt.Sprintf(format, args...)})
}

// must takes the result of a call that has no reason to fail.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
