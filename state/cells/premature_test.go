package cells

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/chunk"
)

// offer has a player store a commit unless that is premature.
func (p *player) offer(raw []byte) (stored bool) {
	c := must(state.VerifyCommits([][]byte{raw}))[0]
	must(0, p.update(func(u *state.Update) error {
		if stored = !Premature(u, c); !stored {
			return nil
		}
		return u.Accept(c, false)
	}))
	return stored
}

// wall is more edits than a recent patch keeps, so the next call spills them.
func wall(y int, id uint32) (edits []Cell) {
	for i := range recentSize {
		edits = append(edits, block(i%32, y, i/32, id))
	}
	return edits
}

func TestACallThatOvertakesASpillIsPremature(t *testing.T) {
	ana, bo := newPlayer("ana", 1), newPlayer("bo", 1)
	bo.set("", wall(1, 1)...)
	ana.pull(bo)
	bo.set("", block(0, 0, 0, 2))
	commits := bo.commits()
	slices.SortFunc(commits, func(a, b []byte) int { return len(a) - len(b) })
	call, spill := commits[0], commits[1]
	if ana.offer(call) {
		t.Error("the call was stored ahead of the spill")
	}
	ana.want(t, [3]int{0, 1, 0}, 1)
	if !ana.offer(spill) || !ana.offer(call) {
		t.Error("the two were not stored in their own order")
	}
	ana.want(t, [3]int{0, 1, 0}, 1)
	ana.want(t, origin, 2)
}

func TestWhatIsMeantToTakeEditsAwayIsNotPremature(t *testing.T) {
	for name, change := range map[string]func(*player){
		"an overwrite": func(bo *player) { bo.set("", block(0, 0, 0, 0)) },
		"an erase":     func(bo *player) { bo.write(state.Write{Key: Key{Series: bo.series, slot: recentSlot}.String()}) },
		"a new size":   func(bo *player) { bo.resize(16); bo.set("", block(1, 0, 0, 2)) },
	} {
		ana, bo := newPlayer("ana", 1), newPlayer("bo", 1)
		bo.set("top", block(0, 0, 0, 1))
		ana.pull(bo)
		change(bo)
		for _, raw := range bo.commits() {
			if !ana.offer(raw) {
				t.Errorf("%s was premature", name)
			}
		}
	}
}

// Each call's tile has a higher ID than those before, so a cell whose ID falls has gone back.
func TestNoCellGoesBackInAnyOrderOfArrival(t *testing.T) {
	waited := 0
	for seed := range uint64(4) {
		rng, ana, bo := rand.New(rand.NewPCG(seed, 0)), newPlayer("ana", 1), newPlayer("bo", 1)
		shown, id := map[[3]int]uint32{}, uint32(0)
		for range 12 {
			for range 1 + rng.IntN(12) {
				id++
				bo.set([]string{"", "top"}[seed%2], wall(rng.IntN(32), id)[:1+rng.IntN(recentSize)]...)
			}
			left := bo.commits()
			rng.Shuffle(len(left), func(i, j int) { left[i], left[j] = left[j], left[i] })
			for len(left) > 0 {
				before := len(left)
				left = slices.DeleteFunc(left, func(raw []byte) bool {
					stored := ana.offer(raw)
					edited := ana.edits(chunk.Coord{}).Over(nil)
					for y := range 32 {
						at := [3]int{0, y, 0}
						now := idOf(TileAt(edited, at, ""))
						if now < shown[at] {
							t.Fatalf("seed %d: the cell %v went back from %d to %d", seed, at, shown[at], now)
						}
						shown[at] = now
					}
					return stored
				})
				if waited += len(left); len(left) == before {
					t.Fatalf("seed %d: %d commits wait for nothing", seed, before)
				}
			}
			if ana.edits(chunk.Coord{}).Sum() != bo.edits(chunk.Coord{}).Sum() {
				t.Fatalf("seed %d: the two differ", seed)
			}
		}
	}
	if waited == 0 {
		t.Error("no commit was ever premature")
	}
}
