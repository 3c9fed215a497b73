package engine_test

import (
	"testing"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/cells"
	"github.com/worldnode/worldnode/state/chunk"
)

func TestACellEditWaitsForTheSpillBeforeIt(t *testing.T) {
	r, elsewhere := newRoom(engine.Record{}), newLog()
	build := func(y, width int) []*state.Commit {
		var edits []cells.Cell
		for i := range width {
			edits = append(edits, cells.Cell{At: [3]int{i % 32, y, i / 32}, Tile: &chunk.Tile{ID: 1}})
		}
		return must(state.VerifyCommits(must(elsewhere.Update(epoch, func(u *state.Update) {
			must(0, must(cells.NewBatch("", edits)).Apply(u, cells.Author{Series: 1, Map: "cave", Now: epoch}))
		})).Written))
	}
	want := func(when string, floor, roof bool) {
		t.Helper()
		for r.sync() {
		}
		edited := must(cells.Read(r.Commits.Snapshot(), "cave", chunk.Coord{}, chunk.DefaultSize)).Over(nil)
		has := func(y int) bool { return cells.TileAt(edited, [3]int{0, y, 0}, "") != nil }
		if has(0) != floor || has(1) != roof {
			t.Errorf("%s, the floor is there: %t, and the roof: %t", when, has(0), has(1))
		}
	}
	stored := func(err error) { must(0, err) }
	r.StoreGossip(ana.Member(), build(0, 1000), causal.Span{}, stored)
	want("at first", true, false)

	commits := build(1, 1)
	spill, roof := commits[:1], commits[1:]
	r.StoreGossip(ana.Member(), roof, causal.Span{}, stored)
	want("when gossip has lost the spill", true, false)

	var held reconcile.HoldBack
	for _, reply := range [][]*state.Commit{roof, spill} {
		r.StoreReady(reply, func(premature []*state.Commit, err error) { must(held.Add(premature), err) })
		want("during a pull", true, false)
	}
	r.Store(nil, held.Take(), stored)
	want("after it", true, true)
}
