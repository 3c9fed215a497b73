package checkpoints

import (
	"slices"
	"strings"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/cells"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// checkStep runs after each update of a node.
func (w *world) checkStep(n *replica) {
	var gold int64
	for _, p := range watched {
		rec := get(n.log, p)
		if !same(rec, n.mirror[p]) {
			sim.Failf("a mirror is what its node reads", "%s's game holds %s, and its node %s", n, show(n.mirror[p]), show(rec))
		}
		if slices.Contains(purses, p.key) {
			gold += integerOf(rec)
		}
		if slices.Contains(items, p.key) && !w.lawless {
			if rec.Value != nil && rec.Version < n.versions[p] {
				sim.Failf("nothing erased comes back", "%s shows %s, and has had a later write", n, show(rec))
			}
			n.versions[p] = max(n.versions[p], rec.Version)
		}
	}
	if gold != 0 && (!w.lawless || !n.log.Busy()) { // a ban is carried out in slices
		sim.Failf("sums are conserved", "the purses on %s hold %d in all", n, gold)
	}
}

// noteLoss takes a value that n's game held before an update, and notes if that was its own, and has lost before anyone else had it.
func (w *world) noteLoss(n *replica, was state.Record) {
	p := placeOf(was)
	if was.Value == nil || was.Writer != n.member || n.copied || was.Expires != 0 || !slices.Contains(items, p.key) || same(was, n.mirror[p]) {
		return
	}
	if is := get(n.log, p); is.Version <= was.Version || is.Writer == n.member {
		return
	}
	for _, c := range w.ledger.commits {
		if c.by != n || !slices.ContainsFunc(slices.Collect(c.Writes), func(r state.Record) bool { return placeOf(r) == p && r.Version == was.Version }) {
			continue
		}
		restated := slices.ContainsFunc(w.ledger.checkpoints, func(s *signing) bool { return s.may[c] })
		if !restated && !w.passedOver(c, was) && !slices.ContainsFunc(w.replicas, func(other *replica) bool { return other != n && other.took[c] }) {
			w.ledger.losses = append(w.ledger.losses, loss{n, was})
		}
	}
}

// passedOver reports whether the erase of a prefix may have been taken to have seen a commit's write.
// Such an erase names only the latest write that it had seen of each member under the prefix.
func (w *world) passedOver(c *commit, lost state.Record) bool {
	knewLater := func(eraser *commit, prefix place) bool {
		return slices.ContainsFunc(w.ledger.commits, func(later *commit) bool {
			isLater := func(r state.Record) bool { return placeOf(r).under(prefix) && r.Version >= lost.Version }
			return later.by == c.by && eraser.after[later] && slices.ContainsFunc(slices.Collect(later.Writes), isLater)
		})
	}
	for _, eraser := range w.ledger.commits {
		for rec := range eraser.Writes {
			if rec.Prefix && eraser.by != c.by && placeOf(lost).under(placeOf(rec)) && knewLater(eraser, placeOf(rec)) {
				return true
			}
		}
	}
	return false
}

// outlived reports whether a commit may have left every history before the one that its writer had replaced it with turned void.
func (w *world) outlived(c *commit, valid map[*commit]bool) bool {
	replaces := func(later *commit) bool {
		return !valid[later] && later.Writer() == c.Writer() && later.retires(c)
	}
	return w.weeksPassed && slices.ContainsFunc(w.ledger.commits, replaces) && !w.isHeld(c)
}

func (w *world) isHeld(c *commit) bool {
	return slices.ContainsFunc(w.replicas, func(n *replica) bool { return n.holds(c) })
}

// judge returns a log that has some members' entries and has been given some commits, and those that it found valid.
func (w *world) judge(members *roles.State, given func(*commit) bool) (*state.Log, map[*commit]bool) {
	log, valid := sim.Must(state.MemoryStore(state.Retention{}).CreateLog(w.replicas[0].id, membershipOf(members))), map[*commit]bool{}
	sim.Must(log.Update(w.now, func(u *state.Update) {
		for _, c := range w.ledger.commits {
			if given(c) && u.Accept(c.Commit, false) == nil {
				valid[c] = true
			}
		}
	}))
	for log.Busy() {
		sim.Must(log.Update(w.now, func(u *state.Update) { u.Work() }))
	}
	return log, valid
}

// verdict is which commits must count once the network has healed, and which may.
type verdict struct{ valid, must, may map[*commit]bool }

// audit holds the healed nodes to all that has been signed.
func (w *world) audit() {
	first := w.replicas[0]
	final := valuesOf(first.log)
	for _, n := range w.replicas {
		values := valuesOf(n.log)
		if p, differs := difference(values, final); differs {
			sim.Failf("values are equal", "%s has %s, and %s has %s", n, show(values[p]), first, show(final[p]))
		}
		if p, differs := difference(n.mirror, values); differs {
			sim.Failf("a mirror is what its node reads", "%s's game holds %s, and its node %s", n, show(n.mirror[p]), show(values[p]))
		}
	}
	control, valid := w.judge(first.log.Members(), func(*commit) bool { return true })
	v, pinned := verdict{valid, map[*commit]bool{}, map[*commit]bool{}}, 0
	void := slices.ContainsFunc(w.ledger.checkpoints, func(s *signing) bool { return first.log.Members().Checkpoint(s.entry) == nil })
	controlled := !void
	for _, c := range w.ledger.commits {
		outlived := valid[c] && w.outlived(c, valid)
		controlled = controlled && !outlived
		v.must[c] = valid[c] && !outlived || slices.ContainsFunc(w.ledger.checkpoints, func(s *signing) bool { return s.must[c] })
		v.may[c] = valid[c] || slices.ContainsFunc(w.ledger.checkpoints, func(s *signing) bool { return s.may[c] })
		if v.may[c] && !valid[c] {
			pinned++
		}
		if void { // it has taken with it the commits that were dropped for it
			v.must[c] = false
		}
	}
	w.auditItems(v, final)
	w.auditDeeds(v, final)
	if controlled = controlled && pinned == 0; controlled {
		want := valuesOf(control)
		if p, differs := difference(final, want); differs {
			sim.Failf("a compaction changes no value or version", "the room has %s, and a log that was never compacted %s", show(final[p]), show(want[p]))
		}
	}
	for _, l := range w.ledger.losses {
		if !l.by.told[placeOf(l.Record)] && !w.lawless { // else it may have turned void, which is told in another way
			sim.Failf("no write loses in silence", "%s was never told that it lost %s", l.by, show(l.Record))
		}
	}
	if !w.ledger.audited {
		w.tally(pinned, void, controlled)
	}
	w.ledger.audited = true
}

// auditItems is last-write-wins, read plainly: a key has its latest write that must count, or a later one that may.
func (w *world) auditItems(v verdict, final map[place]state.Record) {
	writes := map[place][]state.Record{}
	floors := map[place]state.Version{} // the latest write that must count
	note := func(c *commit, rec state.Record) {
		p := placeOf(rec)
		if writes[p] = append(writes[p], rec); v.must[c] && (v.valid[c] || !slices.Contains(perishable, p.key)) {
			floors[p] = max(floors[p], rec.Version)
		}
	}
	for _, c := range w.ledger.commits {
		for rec := range c.Writes {
			if v.may[c] && !rec.Prefix && isItem(rec.Key) {
				note(c, rec)
			}
		}
	}
	for p := range final {
		if isItem(p.key) && writes[p] == nil {
			writes[p] = []state.Record{}
		}
	}
	for _, p := range sorted(writes) {
		for _, c := range w.ledger.commits {
			if !v.may[c] || !c.ErasesPrefix() {
				continue
			}
			for rec := range c.Writes {
				if p.under(placeOf(rec)) {
					note(c, state.Record{Map: p.mapID, Key: p.key, Version: rec.Version})
				}
			}
		}
		got := final[p]
		explains := func(rec state.Record) bool {
			if rec.Expires != 0 && rec.Expires <= w.now.UnixMicro() {
				rec.Value = nil
			}
			rec.Tag = got.Tag
			return rec.Version >= floors[p] && same(rec, got)
		}
		switch {
		case slices.ContainsFunc(writes[p], explains) || got.Value == nil && floors[p] == 0:
		case got.Value == nil:
			sim.Failf("no write is lost", "%v has no value, and its latest write that counts is of version %d", p, int64(floors[p])-epoch.UnixMicro())
		case got.Version < floors[p]:
			sim.Failf("nothing erased comes back", "the room has %s, and a write of version %d counts", show(got), int64(floors[p])-epoch.UnixMicro())
		default:
			sim.Failf("only valid writes show", "the room has %s", show(got))
		}
	}
}

func isItem(key string) bool { return strings.HasPrefix(key, "item:") && !slices.Contains(stacks, key) }

func (w *world) auditDeeds(v verdict, final map[place]state.Record) {
	snap := w.replicas[0].log.Snapshot()
	dug := sim.Must(cells.Read(snap, quarry, chunk.Coord{}, chunk.DefaultSize)).Over(nil)
	balances, allCount := map[string]int64{}, true
	for _, d := range w.ledger.deeds {
		switch {
		case d.to == score:
			count := integerOf(final[place{"", score}]) / d.amount % 4
			if count > 1 {
				sim.Failf("no add is counted twice", "%s is counted %d times", d.commit, count)
			} else if count == 0 && v.must[d.commit] {
				sim.Failf("no add is lost", "%s is not counted", d.commit)
			}
		case d.tile != 0:
			if tile := cells.TileAt(dug, d.cell(0), ""); v.must[d.commit] && (tile == nil || tile.ID != d.tile) {
				sim.Failf("no cell edit is lost", "%s built %d, and the cell has %v", d.commit, d.tile, tile)
			}
		default:
			balances[d.from], balances[d.to] = balances[d.from]-d.amount, balances[d.to]+d.amount
			allCount = allCount && v.must[d.commit]
		}
	}
	for _, key := range purses {
		if got := integerOf(final[place{"", key}]); allCount && got != balances[key] {
			sim.Failf("no add is lost", "%s holds %d, and the payments make it %d", key, got, balances[key])
		}
	}
}

func (w *world) tally(pinned int, void, controlled bool) {
	w.Tally[Pinned], w.Tally[Told] = pinned, len(w.ledger.losses)
	if void {
		w.Tally[Void]++
	} else if controlled && len(w.ledger.checkpoints) > 0 {
		w.Tally[Controlled]++
	}
	for _, c := range w.ledger.commits {
		if !w.isHeld(c) {
			w.Tally[Dropped]++
		}
	}
}
