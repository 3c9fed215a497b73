package cells

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/collision"
)

var histories = flag.Uint64("histories", 18, "how many seeded histories of cell edits to check")

// call is one chunk's share of a call, in a model that keeps every call and packs nothing.
type call struct {
	chunk  chunk.Coord
	layer  string
	cells  []Cell
	stamp  int64
	series Series
}

// modelled is a player, and the calls that it has seen.
type modelled struct {
	*player
	seen map[*call]bool
	laid Laid // the chunk at the origin, as a node keeps it for its collision
}

// advance checks that laying only the new edits gives the same collision as laying them all, and reports whether that could be done.
func (m *modelled) advance(t *testing.T) (ok bool) {
	edits := m.edits(chunk.Coord{})
	whole := edits.Lay(nil)
	if m.laid.Chunk != nil {
		m.laid, ok = m.laid.Advance(edits)
	}
	if !ok {
		m.laid = whole
	} else if !bytes.Equal(must(collision.Build(m.laid.Chunk)).Encode(), must(collision.Build(whole.Chunk)).Encode()) {
		t.Fatalf("%s has other collision after advancing", m.name)
	}
	return ok
}

func (m *modelled) pull(rng *rand.Rand, raws [][]byte, seen map[*call]bool) {
	rng.Shuffle(len(raws), func(i, j int) { raws[i], raws[j] = raws[j], raws[i] })
	for part := range slices.Chunk(raws, 1+rng.IntN(8)) {
		m.accept(part...)
	}
	maps.Copy(m.seen, seen)
}

// edit makes a random call, whose tiles no other has.
func (m *modelled) edit(rng *rand.Rand, places [][3]int, id uint32) {
	layer, cells := []string{"", "", "ground", "roof"}[rng.IntN(4)], make([]Cell, 1+rng.IntN(1+rng.IntN(len(places))))
	byChunk := map[chunk.Coord]*call{}
	for i := range cells {
		p := places[rng.IntN(len(places))]
		cells[i] = block(p[0], p[1], p[2], uint32(rng.IntN(3))*(id*4096+uint32(i)))
		at, _, _ := Locate(p, m.size)
		byChunk[at] = cmp.Or(byChunk[at], &call{chunk: at, layer: layer, series: m.series})
		byChunk[at].cells = append(byChunk[at].cells, cells[i])
	}
	m.set(layer, cells...)
	stamp := m.now.UnixMicro()
	for c := range m.seen {
		if byChunk[c.chunk] != nil {
			stamp = max(stamp, c.stamp+1)
		}
	}
	for _, c := range byChunk {
		c.stamp, m.seen[c] = stamp, true
	}
}

// Three members with wrong clocks edit, replace chunks, meet in pairs, and lose their folders to backups.
func TestEveryHistoryEndsAsAPlainLogOfItsEditsWould(t *testing.T) {
	advances := 0
	for seed := range *histories {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { advances += checkHistory(t, seed) })
	}
	if advances == 0 {
		t.Error("no chunk was ever advanced")
	}
}

func checkHistory(t *testing.T, seed uint64) (advances int) {
	rng, runs := rand.New(rand.NewPCG(seed, 0)), uint64(0)
	size := []int{2, 32, 200}[seed%3]
	places := make([][3]int, []int{4, 40, 600}[seed/3%3])
	for i := range places {
		places[i] = [3]int{rng.IntN(2*size) - size, rng.IntN(size), rng.IntN(min(size, 20))}
	}
	start := func(name string) *modelled {
		runs++
		m := &modelled{player: newPlayer(name, runs), seen: map[*call]bool{}}
		m.now = epoch.Add(time.Duration(rng.IntN(3)-1) * []time.Duration{time.Second, 24 * time.Hour}[rng.IntN(2)])
		m.resize(size)
		return m
	}
	type backup struct {
		raws [][]byte
		seen map[*call]bool
	}
	players, backups, dropped := []*modelled{start("ana"), start("bo"), start("cy")}, make([]backup, 3), map[*call]bool{}
	for step := range uint32(60) {
		i := rng.IntN(3)
		switch m, other, n := players[i], players[(i+1+rng.IntN(2))%3], rng.IntN(20); {
		case n < 12:
			m.edit(rng, places, step+1)
		case n < 17:
			m.pull(rng, other.commits(), other.seen)
		case n == 17:
			at := chunk.Coord{int32(-rng.IntN(2))}
			m.write(state.Write{Key: at.Key()})
			for c := range m.seen {
				dropped[c] = dropped[c] || c.chunk == at
			}
		case n == 18:
			backups[i] = backup{m.commits(), maps.Clone(m.seen)}
		default: // another member has what the backup lacks
			other.pull(rng, m.commits(), m.seen)
			players[i] = start(m.name)
			players[i].pull(rng, backups[i].raws, backups[i].seen)
		}
		if players[i].advance(t) {
			advances++
		}
	}
	for _, pair := range [][2]int{{0, 1}, {0, 2}, {1, 0}, {2, 0}} {
		players[pair[0]].pull(rng, players[pair[1]].commits(), players[pair[1]].seen)
	}

	want := map[[3]int]map[string]uint32{}
	for _, c := range slices.SortedFunc(maps.Keys(players[0].seen), func(a, b *call) int {
		return cmp.Or(cmp.Compare(a.stamp, b.stamp), cmp.Compare(a.series, b.series))
	}) {
		for _, cell := range c.cells {
			if dropped[c] {
				break
			}
			if want[cell.At] == nil || c.layer == "" {
				want[cell.At] = map[string]uint32{}
			}
			want[cell.At][c.layer] = idOf(cell.Tile)
		}
	}
	for _, m := range players {
		chunks := map[chunk.Coord]*chunk.Chunk{{}: m.edits(chunk.Coord{}).Over(nil), {-1}: m.edits(chunk.Coord{-1}).Over(nil)}
		for _, c := range chunks {
			must(0, c.Check())
		}
		for _, p := range places {
			at, within, _ := Locate(p, size)
			w := want[p]
			for layer, id := range map[string]uint32{"ground": w["ground"], "roof": w["roof"], "": cmp.Or(w["roof"], w["ground"], w[""])} {
				if got := idOf(TileAt(chunks[at], within, layer)); got != id {
					t.Fatalf("%s has the tile %d at %v in the layer %q, want %d", m.name, got, p, layer, id)
				}
			}
		}
	}
	return advances
}
