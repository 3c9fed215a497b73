package rooms

import (
	"maps"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// checkAtRest checks the promises about a room that has been quiet for a while, on a network that is whole.
func (w *world) checkAtRest() {
	nodes := w.running()
	var games []*game
	for _, n := range nodes {
		if !n.Presence.FirstSync.Done() {
			sim.Failf("a join ends", "%s is still joining", n)
		}
		if n.links.heartbeat(false).Digest != nodes[0].links.heartbeat(false).Digest {
			sim.Failf("digests are equal", "%s and %s differ", n, nodes[0])
		}
		for _, g := range n.games {
			if g.waiting || len(g.calls) > 0 || len(g.asked) > 0 {
				sim.Failf("every call returns", "%s still waits, and has asked for %v", g, g.asked)
			}
			if g.in("") {
				games = append(games, g)
			}
		}
	}
	for _, scope := range scopes {
		w.checkLeadersAtRest(scope)
		w.checkHoldersAtRest(scope, games)
	}
	for _, g := range games {
		w.checkMirror(g, games)
		w.checkRealtimeKeys(g, games)
	}
	if w.hosting {
		w.checkGuestsAtRest(games)
	}
}

func (w *world) checkLeadersAtRest(scope string) {
	agreed, there := w.checkAgreement(scope, w.running()), concerned(scope, w.running())
	if slices.ContainsFunc(candidates(scope, w.running()), (*node).isPreferred) && !agreed.Preferred {
		sim.Failf("a preferred host wins", "%q has %s", scope, w.machineOf(agreed.Authority))
	}
	var players []roles.Member
	for _, n := range there {
		for _, g := range n.games {
			if n.mayServe() && !g.tool && g.in(scope) {
				players = append(players, g.member())
			}
		}
	}
	if slices.Contains(players, agreed.Authority) {
		players = []roles.Member{agreed.Authority}
	} else if len(players) == 0 {
		players = []roles.Member{{}}
	}
	for _, n := range there {
		if got := n.Leadership.Leaders(scope); got.Authority != agreed.Authority || got.Simulating() != agreed.Simulating() || !slices.Contains(players, got.Simulating()) {
			sim.Failf("a player simulates", "%s has %+v for %q", n, got, scope)
		}
	}
}

func (w *world) checkHoldersAtRest(scope string, games []*game) {
	var held []event.ClaimChanged
	for _, g := range games {
		if name := swordOf(scope); g.holds[name] {
			held = append(held, event.ClaimChanged{Map: scope, Name: name.Name, Holder: g.memberID()})
		}
	}
	for _, n := range concerned(scope, w.running()) {
		if got := n.Leadership.Claims.In(scope); !slices.Equal(got, held) {
			sim.Failf("all agree on the holders", "%s has %v; the holders are %v", n, got, held)
		}
	}
}

// checkMirror holds a game's events to what its node reads, and to what the other games in its map have.
func (w *world) checkMirror(g *game, games []*game) {
	reading, read := g.view.Read(), map[string]string{}
	defer reading.Release()
	for after, more := "", true; more; more = after != "" {
		entries, next, err := reading.Page("", after)
		for _, e := range sim.Must(entries, err) {
			read[e.Key] = string(e.Value)
		}
		after = next
	}
	if key, differs := difference(g.mirror, read); differs {
		sim.Failf("a mirror is what its node reads", "%s has %x for %s, and its node %x", g, g.mirror[key], key, read[key])
	}
	for _, other := range games {
		if key, differs := difference(g.mirror, other.mirror); differs && other.in(g.view.Map) {
			sim.Failf("games in one map agree", "%s has %x for %s, and %s has %x", g, g.mirror[key], key, other, other.mirror[key])
		}
	}
}

func difference(a, b map[string]string) (key string, differs bool) {
	if maps.Equal(a, b) {
		return "", false
	}
	keys := slices.Sorted(maps.Keys(a))
	keys = append(keys, slices.Sorted(maps.Keys(b))...)
	return keys[slices.IndexFunc(keys, func(key string) bool { return a[key] != b[key] })], true
}

func (w *world) checkRealtimeKeys(g *game, games []*game) {
	encoded := func(v int) string { return string(sim.Must(value.From(v))) }
	want := map[string]string{}
	for _, other := range games {
		if other.position != 0 {
			want[other.positionKey()] = encoded(other.position)
		}
	}
	got := maps.Clone(g.mirror)
	maps.DeleteFunc(got, func(key, _ string) bool { return !strings.HasPrefix(key, "player:pos:") })
	if key, differs := difference(got, want); differs {
		sim.Failf("a realtime key has its last value, and goes with its game", "%s has %x for %s; want %x", g, got[key], key, want[key])
	}
	for _, m := range w.machines {
		key := botKey(m)
		if write, kept := w.ledger.kept[keptKey{g.view.Map, key}]; kept && g.mirror[key] != encoded(write.value) {
			sim.Failf("a host keeps kept keys", "%s has %x for %s in %s; want %d", g, g.mirror[key], key, g.view.Map, write.value)
		}
	}
}
