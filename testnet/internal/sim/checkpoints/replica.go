package checkpoints

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// replica is one member's log, and what the simulator has seen it do.
type replica struct {
	name   string
	id     *roles.Identity
	member roles.Member
	store  *state.Store
	log    *state.Log
	run    uint64
	skew   time.Duration
	// offset keeps a twin's versions apart from its original's. Of two that one member gives the same version, a checkpoint lets the one that it restates win.
	offset  time.Duration
	side    int  // of a partition
	away    bool // until the network heals
	joining bool // it has yet to finish a pull
	copied  bool // another computer has its identity
	inbox   []message

	took map[*commit]bool // ever
	// While it is compacting everything: those that it had at the start, and the valid ones among them.
	tookBefore, compacting map[*commit]bool

	// What its game has been told.
	mirror   map[place]state.Record
	versions map[place]state.Version // the highest of each item
	told     map[place]bool          // of a lost write
}

func newReplica(name string, id *roles.Identity, store *state.Store) *replica {
	return &replica{
		name: name, id: id, member: id.Member(), store: store,
		took: map[*commit]bool{}, versions: map[place]state.Version{}, told: map[place]bool{},
	}
}

func (n *replica) String() string { return n.name }

func (n *replica) role() routes.Role { return n.log.Members().Role(n.member) }

func (n *replica) holds(c *commit) bool { return len(sim.Must(n.log.Snapshot().RawCommit(c.id))) > 0 }

// spared returns the current commits of a node that lacks a checkpoint. Void ones are among them, since that may restate them.
func (n *replica) spared() (ids []roles.ID) {
	if snap := n.log.Snapshot(); snap.Outdated() {
		for _, scope := range scopes {
			sim.Must(0, snap.IDs(state.Span{Scope: scope}, nil, func(id roles.ID) bool {
				ids = append(ids, id)
				return true
			}))
		}
	}
	return ids
}

// start opens n's log, as a new run of its node.
func (w *world) start(n *replica) {
	if n.log == nil {
		w.replicas = append(w.replicas, n)
	}
	n.log, n.run, n.inbox, n.compacting = sim.Must(n.store.OpenLog(n.id, w.room)), w.Random.Uint64()|1, nil, nil
	n.log.Attach(n.run, func() int64 { return w.clock(n).UnixMicro() })
	n.mirror = valuesOf(n.log)
}

// restart drops all that n has in memory. It favours a node that is in the middle of a chore.
func (w *world) restart(n *replica) {
	if at := slices.IndexFunc(w.replicas, func(other *replica) bool { return other.log.Busy() }); at >= 0 && w.Chance(70) {
		n = w.replicas[at]
		w.Tally[Interrupted]++
	}
	w.Logf("%s restarts", n)
	w.pulls.Drop(func(p *pull) bool { return p.To == n || p.From == n })
	w.update(n, func(*state.Update) {}) // so that it has the time at which it starts again
	before := valuesOf(n.log)
	w.start(n)
	if p, differs := difference(before, n.mirror); differs {
		sim.Failf("a restart changes nothing", "%s had %s, and has %s", n, show(before[p]), show(n.mirror[p]))
	}
}

// work does a slice or two of a chore, on n or on another node that has one.
func (w *world) work(n *replica) {
	if busy := slices.DeleteFunc(slices.Clone(w.replicas), func(other *replica) bool { return !other.log.Busy() }); len(busy) > 0 {
		n = sim.Pick(w.Random, busy...)
	}
	for left := sim.Pick(w.Random, 1, 1, 2, 20); left > 0 && n.log.Busy(); left-- {
		w.Logf("%s works", n)
		w.update(n, func(u *state.Update) { u.Work() })
	}
}

func (w *world) finishChores(n *replica) {
	for done := 0; n.log.Busy(); done++ {
		if done == 1000 {
			sim.Failf("chores end", "%s is still busy", n)
		}
		w.update(n, func(u *state.Update) { u.Work() })
	}
}

// update runs one update on n, plays its game's part, and gossips what it signed.
func (w *world) update(n *replica, build func(*state.Update)) (written []*commit) {
	known := n.log.Members().Len()
	out := sim.Must(n.log.Update(w.clock(n), build))
	for _, raw := range out.Written {
		c := w.noteCommit(n, raw)
		n.took[c], written = true, append(written, c)
		w.gossip(n, message{commit: c})
	}
	for members := n.log.Members(); known < members.Len(); known++ {
		if e, _ := members.Entry(known); !w.ledger.entries[e.ID] {
			w.noteEntry(n, e)
			w.gossip(n, message{entry: e})
		}
	}
	for _, o := range out.Overwritten {
		w.Logf("  %s is told that it has lost %s", n, o.Key)
		n.told[place{o.Map, o.Key}] = true
	}
	if !out.Compacting {
		n.compacting = nil
	}
	w.follow(n, out)
	w.checkStep(n)
	return written
}

func (w *world) noteEntry(n *replica, e *roles.Entry) {
	w.ledger.entries[e.ID] = true
	subject := ""
	if at := slices.IndexFunc(w.replicas, func(other *replica) bool { return other.member == e.Member }); at >= 0 {
		subject = w.replicas[at].name + " " + e.Role.String()
	}
	w.Logf("%s signs %s %s", n, e.Kind, subject)
	if e.Kind == roles.Checkpoint {
		w.noteCheckpoint(n, e)
	}
}

// follow keeps n's mirror as a watch does.
func (w *world) follow(n *replica, out state.Outcome) {
	before := map[place]state.Record{}
	for _, p := range watched {
		before[p] = n.mirror[p]
	}
	for _, changes := range out.Changes {
		var minted int64
		for _, c := range changes {
			p := placeOf(c.After)
			if slices.Contains(purses, p.key) {
				minted += integerOf(c.After) - integerOf(n.mirror[p])
			}
			if n.mirror[p] = c.After; c.After.Value == nil {
				delete(n.mirror, p)
			}
		}
		if minted != 0 && !w.lawless && !out.Reload {
			sim.Failf("sums are conserved", "one set of changes on %s mints %d", n, minted)
		}
	}
	if out.Reload || len(out.ReloadMaps) > 0 {
		stale := func(p place) bool { return out.Reload || slices.Contains(out.ReloadMaps, p.mapID) }
		maps.DeleteFunc(n.mirror, func(p place, _ state.Record) bool { return stale(p) })
		for p, rec := range valuesOf(n.log) {
			if stale(p) {
				n.mirror[p] = rec
			}
		}
	}
	for _, p := range watched {
		w.noteLoss(n, before[p])
	}
}

// watched is the places that are checked at every step.
var watched = func() (all []place) {
	for _, key := range slices.Concat(items, stacks, purses, []string{score}) {
		if strings.HasPrefix(key, "item:map:") {
			all = append(all, place{mapIDs[0], key}, place{mapIDs[1], key})
		} else {
			all = append(all, place{"", key})
		}
	}
	return all
}()

// A snapshot in memory needs no releasing.

func get(log *state.Log, p place) state.Record {
	rec, _, err := log.Snapshot().Get(p.mapID, p.key)
	return sim.Must(rec, err)
}

// valuesOf returns every key that has a value.
func valuesOf(log *state.Log) map[place]state.Record {
	values := map[place]state.Record{}
	for _, scope := range scopes {
		sim.Must(0, log.Snapshot().Scan(scope, "", "", func(rec state.Record) bool {
			if rec.Value != nil {
				values[placeOf(rec)] = rec
			}
			return true
		}))
	}
	return values
}

func (n *replica) keysUnder(mapID, prefix string) []place {
	return slices.DeleteFunc(sorted(valuesOf(n.log)), func(p place) bool { return !p.under(place{"", prefix}) && !p.under(place{mapID, prefix}) })
}

func sorted[V any](m map[place]V) []place {
	return slices.SortedFunc(maps.Keys(m), func(a, b place) int { return strings.Compare(a.mapID+"/"+a.key, b.mapID+"/"+b.key) })
}

func integerOf(rec state.Record) (n int64) {
	if rec.Value != nil {
		sim.Must(0, rec.Value.Decode(&n))
	}
	return n
}

// same compares all that a game can read of two values, or reports that neither is one.
func same(a, b state.Record) bool {
	return a.Value == nil && b.Value == nil ||
		slices.Equal(a.Value, b.Value) && a.Version == b.Version && a.Writer == b.Writer && a.Tag == b.Tag && a.Expires == b.Expires
}

func difference(a, b map[place]state.Record) (_ place, differs bool) {
	if maps.EqualFunc(a, b, same) {
		return place{}, false
	}
	all := append(sorted(a), sorted(b)...)
	return all[slices.IndexFunc(all, func(p place) bool { return !same(a[p], b[p]) })], true
}
