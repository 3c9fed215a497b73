package rooms

import (
	"maps"
	"slices"
	"time"

	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// handOverTime is how long a kept key's writer must live for a host to be sure to have it, though frames are lost and the host stalls.
const handOverTime = 3 * time.Second

// ledger is what the simulator knows of a history that no node could, and so what the promises can be held to.
type ledger struct {
	games    uint64 // made so far
	numbered int
	lastNews time.Duration // when any election state last changed
	// whole is set while every running member hears every other in good time, which most promises need.
	whole bool

	guarded   map[election.Name][]string // the keys written under each name since the room was last at rest
	held      map[string][]string        // by scope: keys that a live member held when an authority was deposed
	keepers   []*node                    // the hosts that have been up, and in reach, since it was last at rest
	kept      map[keptKey]keptWrite      // the kept keys that those have seen written
	mayBeVoid map[*machine]bool          // it has been demoted, so some of its writes may not stand
}

type keptKey struct{ mapID, key string }

type keptWrite struct {
	value int
	by    *node
	at    time.Duration
}

func newLedger() ledger { return ledger{mayBeVoid: map[*machine]bool{}} }

// next returns a number that is higher than every earlier one.
func (l *ledger) next() int {
	l.numbered++
	return l.numbered
}

func (l *ledger) rest(w *world) {
	l.whole, l.guarded, l.held, l.kept = true, map[election.Name][]string{}, nil, map[keptKey]keptWrite{}
	l.keepers = slices.DeleteFunc(w.running(), func(n *node) bool { return !n.dedicated || !n.Presence.FirstSync.Done() })
}

// split notes that some members may not hear each other from now on.
func (l *ledger) split() { l.whole, l.guarded, l.keepers, l.kept = false, nil, nil, nil }

func (l *ledger) wroteUnder(g *game, name election.Name, key string) {
	g.node.world.logf("%s writes %s under %v", g, key, name)
	if l.whole && g.holds[name] && !g.node.exiting && !l.mayBeVoid[g.node.machine] {
		l.guarded[name] = append(l.guarded[name], key)
	}
}

func (l *ledger) wroteKept(g *game, key string, value int) {
	w, at := g.node.world, keptKey{g.view.Map, key}
	w.logf("%s sets %s in %s to %d", g, key, at.mapID, value)
	delete(l.kept, at)
	if len(l.keepers) > 0 && !g.node.exiting {
		l.kept[at] = keptWrite{value, g.node, w.clock}
	}
}

func (l *ledger) keptIn(mapID string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(l.kept)), func(k keptKey) bool { return k.mapID == mapID })
}

// lose forgets what may go with a node that is stopping: whatever no other live node has yet.
func (l *ledger) lose(w *world, n *node) {
	others := w.runningBut(n)
	for name, keys := range l.guarded {
		l.guarded[name] = slices.DeleteFunc(keys, func(key string) bool {
			return !slices.ContainsFunc(others, func(other *node) bool { return other.holds(name.Scope, key) })
		})
	}
	l.keepers = slices.DeleteFunc(l.keepers, func(keeper *node) bool { return keeper == n })
	maps.DeleteFunc(l.kept, func(_ keptKey, write keptWrite) bool {
		return len(l.keepers) == 0 || write.by == n && w.clock-write.at < handOverTime
	})
}

// noteHeld notes the durable keys that some nodes can read now.
func (l *ledger) noteHeld(nodes []*node) {
	l.held = map[string][]string{}
	for _, n := range nodes {
		snap := n.Commits.Snapshot()
		for _, scope := range scopes {
			sim.Must(0, snap.Scan(scope, "", "", func(rec state.Record) bool {
				l.held[scope] = append(l.held[scope], rec.Key)
				return true
			}))
		}
		snap.Release()
	}
}
