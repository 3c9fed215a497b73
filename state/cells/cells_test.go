package cells

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/collision"
	"github.com/worldnode/worldnode/state/value"
)

var origin [3]int

func TestAPatchHasTheBytesThatTheManualGives(t *testing.T) {
	tile := string(must((&chunk.Tile{ID: 7, Solid: true}).Encode()))
	p := &patch{size: 32, layers: []string{"top"}, tiles: []string{tile},
		edits:     []edit{{stamp: 100, cell: 3, tile: 1}, {stamp: 100, cell: 4, tile: 1}, {stamp: 105, cell: 3, layer: 1}},
		witnesses: []witness{{105, 0x0102030405060709, 103}},
	}
	const want = "5822" + "01" + "20" + "6405" + "0103746f70" + "0103070800" + "000002" + "0701" + "02" + "050a" + "010203040506070902" + "01" + "0700"
	if got := hex.EncodeToString(p.encode()); got != want {
		t.Errorf("the patch is %s", got)
	}
	if back := decodePatch(state.Record{Value: p.encode()}); fmt.Sprint(back) != fmt.Sprint(p) {
		t.Errorf("it reads back as %v", back)
	}
}

func TestAnEditBeatsWhatItsWriterHadSeenWhateverTheClocks(t *testing.T) {
	ana, bo := newPlayer("ana", 1), newPlayer("bo", 1)
	ana.now = epoch.AddDate(50, 0, 0)
	ana.set("", block(0, 0, 0, 1))
	bo.pull(ana)
	bo.set("", block(0, 0, 0, 2))
	ana.pull(bo)
	ana.want(t, origin, 2)
	bo.want(t, origin, 2)
}

func TestNoMemberCanUseUpTheStamps(t *testing.T) {
	for _, at := range []stamp{1<<64 - 1, 1 << 62, stamp(epoch.UnixMicro()) + maxLead + 1e6} {
		ana, bo := newPlayer("ana", 1), newPlayer("bo", 1)
		bo.write(state.Write{Key: Key{Series: bo.series, slot: recentSlot}.String(), Value: (&patch{size: 32, edits: []edit{{stamp: at}}}).encode()})
		ana.now = epoch.Add(-time.Hour)
		ana.pull(bo)
		ana.set("", block(0, 0, 0, 1))
		bo.pull(ana)
		bo.want(t, origin, 1)
	}
}

func TestAReplacerThatLacksOnePatchDropsOnlyTheOthers(t *testing.T) {
	ana, bo := newPlayer("ana", 1), newPlayer("bo", 1)
	var wall []Cell
	for i := range recentSize {
		wall = append(wall, block(i%32, 1, i/32, 1))
	}
	bo.set("", wall...)
	bo.set("", block(0, 0, 0, 2)) // which spills the wall, in a commit of its own
	ana.accept(slices.MinFunc(bo.commits(), func(a, b []byte) int { return len(a) - len(b) }))
	ana.write(state.Write{Key: chunk.Coord{}.Key()})
	ana.pull(bo)
	ana.want(t, origin, 0)
	ana.want(t, [3]int{0, 1, 0}, 1)
}

func TestABadCallChangesNothing(t *testing.T) {
	ana, good := newPlayer("ana", 1), block(0, 0, 0, 1)
	var heavy []Cell
	for i := range 100 {
		heavy = append(heavy, Cell{[3]int{i}, &chunk.Tile{ID: uint32(i), Class: strings.Repeat("x", 1000)}})
	}
	for _, c := range []struct {
		layer  string
		cells  []Cell
		reason roles.Reason
	}{
		{"", []Cell{good, block(32*(chunk.MaxCoord+1), 0, 0, 1)}, roles.OutOfRange},
		{"", []Cell{good, block(0, -32*chunk.MaxCoord-1, 0, 0)}, roles.OutOfRange},
		{"", []Cell{good, {Tile: &chunk.Tile{Flip: 8}}}, roles.Invalid},
		{"", []Cell{good, {Tile: &chunk.Tile{Class: strings.Repeat("x", maxTileSize)}}}, roles.TooLarge},
		{"", slices.Repeat([]Cell{good}, MaxCells+1), roles.TooLarge},
		{"", heavy, roles.TooLarge},
		{"\xff", []Cell{good}, roles.Invalid},
	} {
		if err := ana.try(c.layer, c.cells...); !errors.Is(err, c.reason) || len(ana.commits()) > 0 {
			t.Errorf("got %v and %d commits, want %s", err, len(ana.commits()), c.reason)
		}
	}
	edge := [3]int{32*(chunk.MaxCoord+1) - 1, -32 * chunk.MaxCoord, -1}
	ana.set("", Cell{edge, good.Tile})
	ana.want(t, edge, 1)

	for i := range maxLayers {
		ana.set(fmt.Sprint(i), good)
	}
	if err := ana.try("another", block(99, 0, 0, 1), good); !errors.Is(err, roles.TooLarge) {
		t.Errorf("one layer too many gave %v", err)
	}
	ana.want(t, [3]int{99}, 0)
}

func TestACallMayTouchAsManyChunksAsItHasCells(t *testing.T) {
	t.Parallel()
	ana := newPlayer("ana", 1)
	for round := range 3 {
		cells := make([]Cell, MaxCells)
		tile := &chunk.Tile{ID: uint32(round + 1), Class: strings.Repeat("x", 60)}
		for i := range cells {
			cells[i] = Cell{[3]int{32 * i, round, 0}, tile}
		}
		ana.set("", cells...)
	}
	for round := range 3 {
		ana.want(t, [3]int{32 * 4000, round, 0}, uint32(round+1))
	}
}

func TestDiggingOneChunkForEverDoesNotGrowTheLog(t *testing.T) {
	t.Parallel()
	// In the larger chunk the edits that count are more than one sealed patch holds.
	for _, c := range []struct{ size, height, perCall, calls, most int }{{16, 1, 1, 3000, 8 << 10}, {64, 32, MaxCells, 150, 900 << 10}} {
		ana, rng := newPlayer("ana", 1), rand.New(rand.NewPCG(1, 2))
		ana.resize(c.size)
		tiles, want := make([]*chunk.Tile, 200), map[[3]int]uint32{}
		for i := 1; i < len(tiles); i++ {
			tiles[i] = &chunk.Tile{ID: uint32(i)}
		}
		for range c.calls {
			cells := make([]Cell, c.perCall)
			for i := range cells {
				cells[i] = Cell{[3]int{rng.IntN(c.size), rng.IntN(c.height), rng.IntN(c.size)}, tiles[rng.IntN(len(tiles))]}
				want[cells[i].At] = idOf(cells[i].Tile)
			}
			ana.set("", cells...)
		}
		if got := ana.download(); got > c.most {
			t.Errorf("%d edits of %d cells left %d bytes", c.calls*c.perCall, len(want), got)
		}
		laid := ana.edits(chunk.Coord{}).Over(nil)
		for at, id := range want {
			if got := idOf(TileAt(laid, at, "")); got != id {
				t.Fatalf("%v has the tile %d, want %d", at, got, id)
			}
		}
	}
}

func TestEditsAreLaidOverABlobWithoutChangingIt(t *testing.T) {
	for _, size := range []int{32, chunk.MaxSize} {
		grass, far := chunk.Tile{ID: 1, Solid: true}, size-1
		base := &chunk.Chunk{Size: size, Objects: []chunk.Object{{ID: "well"}}, Layers: []chunk.Layer{
			{Name: "ground", Class: "soil", Dim: [3]int{2, 1, 2}, Cells: []uint16{1, 1, 1, 1}, Palette: []chunk.Tile{grass}},
			{Name: "plants", Dim: [3]int{2, 1, 2}, Cells: []uint16{1, 1, 1, 0}, Palette: []chunk.Tile{{ID: 9}}},
		}}
		before := must(base.Encode())
		ana := newPlayer("ana", 1)
		ana.resize(size)
		ana.set("", block(0, 0, 0, 2), block(far, far, far, 1))
		ana.set("plants", block(1, 0, 0, 0))
		ana.set("roof", block(0, 5, 0, 3), block(far, 5, 0, 3))
		laid := ana.edits(chunk.Coord{}).Over(base)
		for at, want := range map[[3]int][4]uint32{
			{0, 0, 0}: {2, 2, 0, 0}, {1, 0, 0}: {1, 1, 0, 0}, {0, 0, 1}: {9, 1, 9, 0}, {far, far, far}: {1, 1, 0, 0}, {far, 5, 0}: {3, 0, 0, 3}, {2, 0, 0}: {},
		} {
			for i, layer := range []string{"", "ground", "plants", "roof"} {
				if got := idOf(TileAt(laid, at, layer)); got != want[i] {
					t.Errorf("size %d: %v has the tile %d in the layer %q, want %d", size, at, got, layer, want[i])
				}
			}
		}
		if !bytes.Equal(must(base.Encode()), before) || laid.Check() != nil || laid.Weight() > 100<<10 || len(laid.Objects) != 1 || len(laid.Layers[0].Palette) != 2 {
			t.Errorf("size %d: the blob has changed, or the chunk weighs %d, or is wrong: %v", size, laid.Weight(), laid.Check())
		}
	}
}

func TestTilesWithTooManyShapesAreLaidAsSolidCells(t *testing.T) {
	ana, tile := newPlayer("ana", 1), &chunk.Tile{ID: 1, Shapes: []chunk.Shape{{Kind: chunk.Prism, Max: [3]float32{1: 1}}}}
	for i := range 100 {
		tile.Shapes[0].Outline = append(tile.Shapes[0].Outline, [2]float32{float32(i) / 100, float32(i*i) / 10000})
	}
	cells := make([]Cell, 1024)
	for i := range cells {
		cells[i] = Cell{[3]int{i % 32, 0, i / 32}, tile}
	}
	ana.set("", cells...)
	laid := ana.edits(chunk.Coord{}).Over(nil)
	first, last := TileAt(laid, origin, ""), TileAt(laid, [3]int{31, 0, 31}, "")
	if _, err := collision.Build(laid); err != nil || first.Solid || !last.Solid || last.ID != 1 {
		t.Errorf("the first tile is %v and the last %v: %v", first.Solid, last, err)
	}
}

func TestAnEditThatLosesUnseenIsToldOnce(t *testing.T) {
	ana, bo, cy := newPlayer("ana", 1), newPlayer("bo", 1), newPlayer("cy", 1)
	wantLost := func(p *player, want ...string) {
		t.Helper()
		var got []string
		for _, o := range p.lost {
			by := names[slices.IndexFunc(names, func(name string) bool { return who(name).Member() == o.By })]
			got = append(got, fmt.Sprint(strings.TrimPrefix(o.Key, lostPrefix), " ", o.Value, " ", by))
		}
		if p.lost = nil; !slices.Equal(got, want) {
			t.Errorf("%s was told of %q, want %q", p.name, got, want)
		}
	}
	ana.set("", block(0, 0, 0, 1), block(-1, 0, 0, 0), block(2, 0, 0, 1))
	ana.set("roof", block(3, 0, 0, 1), block(4, 0, 0, 1))
	bo.now, cy.now = epoch.Add(time.Minute), epoch.Add(time.Hour)
	bo.set("", block(0, 0, 0, 2), block(-1, 0, 0, 2))
	bo.set("ground", block(3, 0, 0, 2))
	bo.set("roof", block(4, 0, 0, 2))
	cy.pull(bo)
	cy.set("", block(0, 0, 0, 3)) // it has seen Bo's, which is later than Ana's, and still not Ana's
	ana.pull(cy)
	slices.SortFunc(ana.lost, func(a, b state.Overwrite) int { return strings.Compare(a.Key, b.Key) })
	wantLost(ana, "-1:0:0 null bo", `0:0:0 {"id":1,"solid":true} cy`, `4:0:0:roof {"id":1,"solid":true} bo`)
	bo.pull(ana)
	wantLost(bo)

	// Edits that had seen hers are no loss, and nor is a spill of old ones, or a replacement.
	for i := range 200 {
		bo.set("", block(2, 0, 0, 2), block(i%32, 9, i/32, 2))
		ana.pull(bo)
	}
	bo.write(state.Write{Key: chunk.Coord{}.Key()})
	ana.pull(bo)
	wantLost(ana)
}

// checkJunk stores any value under a patch's key and under a drop's, beside a good edit.
func checkJunk(t *testing.T, junk value.Value) {
	var e Edits
	e.size = 32
	good := &patch{size: 32, tiles: []string{string(must((&chunk.Tile{ID: 1}).Encode()))}, edits: []edit{{stamp: 1 << 55, cell: 5, tile: 1}}}
	e.add(Key{Series: 1, slot: recentSlot}, state.Record{Value: good.encode(), Version: 1 << 55})
	e.add(Key{Series: 3, slot: recentSlot}, state.Record{Value: junk})
	e.add(Key{Series: 3, slot: dropSlot}, state.Record{Value: junk})
	laid := e.finish().Over(nil)
	if laid.Check() != nil || idOf(TileAt(laid, [3]int{5}, "")) != 1 && len(laid.Layers) < 2 {
		t.Fatalf("%x broke the chunk: %v", junk, laid.Check())
	}
}

func samplePatch() value.Value {
	return (&patch{size: 32, layers: []string{"top"}, tiles: []string{"\x07\x08\x00"}, witnesses: []witness{{105, 9, 103}},
		edits: []edit{{stamp: 100, cell: 3, tile: 1}, {stamp: 100, cell: 30000, tile: 1}, {stamp: 105, cell: 3, tile: 1, layer: 1}},
	}).encode()
}

func TestAMalformedPatchBreaksNothing(t *testing.T) {
	for _, v := range []any{nil, 7, "text", []byte{}, []byte{format}, map[string]int{"a": 1}} {
		checkJunk(t, must(value.From(v)))
	}
	rng := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		junk := samplePatch()
		for range 1 + rng.IntN(3) {
			junk[3+rng.IntN(len(junk)-3)] = byte(rng.IntN(256) >> rng.IntN(8))
		}
		checkJunk(t, junk[:len(junk)-rng.IntN(2)*rng.IntN(8)])
	}
}

func FuzzPatch(f *testing.F) {
	f.Add([]byte(samplePatch()))
	f.Fuzz(func(t *testing.T, junk []byte) { checkJunk(t, junk) })
}

func TestAGamesOwnKeysAreNotEdits(t *testing.T) {
	key := Key{chunk.Coord{-1, 0, 2}, 0xab, recentSlot}
	if got, ok := ParseKey(key.String()); !ok || got != key || key.String() != "world:terrain:cells:-1:0:2:00000000000000ab:1" {
		t.Errorf("%s reads as %v", key, got)
	}
	for _, other := range []string{"1:2:3", "01:0:2:00000000000000ab:1", "1:0:2:ab:1", "1:0:2:0000000000000000:1", "1:0:9999999:00000000000000ab:1", "1:0:2:00000000000000ab:x"} {
		if _, ok := ParseKey(KeyPrefix + other); ok {
			t.Errorf("%s was taken for a patch's key", other)
		}
	}
}

// BenchmarkMillionCells reports what a newcomer downloads of a million cells with 8 kinds of tile, edited 4,096 a call.
func BenchmarkMillionCells(b *testing.B) {
	const n = 1 << 20
	rng := rand.New(rand.NewPCG(1, 2))
	order := rng.Perm(n)
	cube := func(i int) [3]int { return [3]int{i % 128, i / 128 / 128, i / 128 % 128} }
	for name, place := range map[string]func(int) [3]int{
		"rows":      cube,
		"plane":     func(i int) [3]int { return [3]int{i % 1024, 0, i / 1024} },
		"shuffled":  func(i int) [3]int { return cube(order[i]) },
		"scattered": func(int) [3]int { return [3]int{rng.IntN(1024), rng.IntN(64), rng.IntN(1024)} },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				ana, cells, tiles := newPlayer("ana", 1), make([]Cell, MaxCells), make([]chunk.Tile, 8)
				for i := range tiles {
					tiles[i] = chunk.Tile{ID: uint32(i), Solid: true}
				}
				for i := range n {
					if cells[i%MaxCells] = (Cell{place(i), &tiles[rng.IntN(8)]}); i%MaxCells == MaxCells-1 {
						ana.set("", cells...)
					}
				}
				b.ReportMetric(float64(ana.download())/n, "bytes/cell")
			}
		})
	}
}

// A key is taken for a patch's only in the one spelling that this package writes.
func FuzzKey(f *testing.F) {
	f.Add(Key{Chunk: chunk.Coord{1, -2, 3}, Series: 0xab, slot: sealedSlot}.String())
	f.Fuzz(func(t *testing.T, key string) {
		if k, ok := ParseKey(key); ok && (k.String() != key || !k.Chunk.Valid() || k.Series == 0 || roles.CheckKey(key) != nil) {
			t.Fatalf("it is taken for %+v", k)
		}
	})
}
