package collision

import (
	"math"
	"testing"

	"github.com/worldnode/worldnode/state/chunk"
)

func TestABodyInsideASolidIsPushedOut(t *testing.T) {
	floor := func() *testMap { return newMap(16).cells(vector{-8, -1, -8}, vector{8, 0, 8}) }
	deep := newMap(32).box(vector{-32, -64, -32}, vector{32, 0, 32})
	thin := newMap(8).sheet(vector{-4, 0, -4}, vector{x: 8}, vector{z: 8}, 60)
	slope := newMap(8).ground(vector{-8, -16, -8}, vector{7, 7, 7}, func(x, _ float64) float64 { return 0.75 * x })
	for name, c := range map[string]struct {
		*testMap
		from, want vector
	}{
		"a block, by its side":    {floor().cells(vector{}, vector{1, 1, 1}), vector{0.6, 0.9, 0.5}, vector{1.4, 0.9, 0.5}},
		"a slab, by its top":      {floor().cells(vector{-2, 0, -2}, vector{2, 1, 2}), vector{0.6, 0.9, 0.5}, vector{0.6, 1.9, 0.5}},
		"a block against a wall":  {floor().cells(vector{0, 0, -3}, vector{1, 3, 3}).box(vector{1, 0, -4}, vector{1.01, 4, 4}), vector{0.45, 0.9, 0}, vector{-0.4, 0.9, 0}},
		"a block under a ceiling": {floor().cells(vector{-1, 0, -2}, vector{2, 1, 2}).cells(vector{-8, 2, -8}, vector{8, 3, 8}), vector{0.4, 0.9, 0}, vector{-1.4, 0.9, 0}},
		"a low block in a tunnel": {floor().box(vector{0, 0, -2}, vector{1, 0.3, 2}).box(vector{-4, 1.8, -4}, vector{4, 3, 4}), vector{0.6, 0.9, 0}, vector{1 + math.Sqrt(0.15), 0.9, 0}},
		"deep ground":             {deep, vector{3, -20, 3}, vector{3, 0.9, 3}},
		"too deep":                {deep, vector{3, -30, 3}, vector{3, -30, 3}},
		"a thin floor, upwards":   {thin, vector{0.1, 0.2, 0.3}, vector{0.1, 0.9, 0.3}},
		"a thin floor, downwards": {thin, vector{0.1, -0.2, 0.3}, vector{0.1, -0.9, 0.3}},
		"a thin floor, in a tie":  {thin, vector{0.1, 0, 0.3}, vector{0.1, 0.9, 0.3}},
		"a hillside":              {slope, vector{0, -1.5, 0}, vector{-1.2, 0.1, 0}},
	} {
		q := Query{Kind: Slide, From: c.from.vec(), To: c.from.vec(), Radius: 0.4, Height: 1.8}
		got := c.build(t).askWithinReach(t, q)
		if !near(got.Position, c.want.vec(), 1e-3) || !got.Hit || (got.Normal == Vec{}) != (c.from == c.want) {
			t.Errorf("%s: got %+v, want to end at %v", name, got, c.want)
		}
		if mismatch := Referee(c.size, c.sources, q, got); mismatch != nil {
			t.Errorf("%s: %+v", name, mismatch)
		}
	}
}

// nearerClearPlace looks by trial, with no index and no search, for a clear place within distance of from.
func (m *testMap) nearerClearPlace(d dice, from vector, b body, distance float64) (vector, bool) {
	for range 300 {
		at := from.add(d.in(-1, 1).unit().scale(distance * pick(d, 1, d.Float64())))
		if distance > 0 && m.clearance(at, b.half) >= b.radius {
			return at, true
		}
	}
	return from, false
}

func TestABuriedBodyTakesTheShortestWayOut(t *testing.T) {
	t.Parallel()
	buried, missed := 0, 0
	for seed := range uint64(24) {
		d := newDice(seed)
		m, centre := d.world(t, true)
		caves := seed%2 == 0
		if caves {
			m, centre = newMap(6), vector{}
			m.each(vector{-1, -1, -1}, vector{}, func(c *chunk.Chunk, _ vector) {
				c.Layers = append(c.Layers, voxels(m.size, func(_, _, _ int) bool { return d.IntN(4) > 0 }))
			})
			m.build(t)
		}
		for range 20 {
			at := centre.add(d.awkwardIn(-3, 3))
			q := Query{Kind: Slide, From: at.vec(), To: at.vec(), Radius: pick(d, 0.4, 0.25, 0.5), Height: pick(d, 0, 1.8)}
			if m.clearance(at, q.body().half) > 0 {
				continue
			}
			buried++
			got := m.ask(q)
			if room := m.clearance(vectorOf(got.Position), q.body().half); room < q.Radius-slop {
				t.Fatalf("seed %d: %+v ends %v from a shape: %+v", seed, q, room, got)
			}
			if nearer, found := m.nearerClearPlace(d, at, q.body(), got.Distance-0.01); found && caves {
				t.Errorf("seed %d: %+v goes to %v, but %v is clear and nearer", seed, q, got.Position, nearer)
			} else if found {
				missed++
			}
		}
	}
	// In a jumble of every kind of shape, the search can miss a niche between sharp edges.
	t.Logf("%d buried, and %d had a nearer way out", buried, missed)
	if buried < 100 || missed > buried/100 {
		t.Error("too few were buried to show anything, or too many went the long way")
	}
}
