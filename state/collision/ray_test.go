package collision

import (
	"math"
	"testing"

	"github.com/worldnode/worldnode/state/chunk"
)

func TestQueriesOnSeamsAndCornersAreAnsweredExactly(t *testing.T) {
	up, west, miss := Vec{0, 1, 0}, Vec{-1, 0, 0}, Answer{}
	hit := func(point, normal Vec, distance float64) Answer {
		return Answer{Hit: true, Point: point, Normal: normal, Distance: distance}
	}
	ends := func(a Answer, position Vec) Answer { a.Position = position; return a }
	ray := func(from, to Vec) Query { return Query{Kind: Raycast, From: from, To: to} }
	sweep := func(from, to Vec) Query { return Query{Kind: Sweep, From: from, To: to, Radius: 0.5, Height: 2} }
	m := newMap(4).cells(vector{-8, -2, -8}, vector{8, 0, 8}).cells(vector{4, 0, -8}, vector{6, 8, 8}).
		cells(vector{-3, 0, 5}, vector{-2, 1, 6}).cells(vector{-2, 0, 6}, vector{-1, 1, 7}).build(t)
	for name, c := range map[string]struct {
		Query
		want Answer
	}{
		"a point on the floor":           {Query{Kind: Point}, miss},
		"a point on a buried seam":       {Query{Kind: Point, From: Vec{0, -1, 0}}, hit(Vec{0, -1, 0}, Vec{}, 0)},
		"down a corner of four chunks":   {ray(Vec{0, 3, 0}, Vec{0, -7, 0}), hit(Vec{}, up, 3)},
		"slanting onto that corner":      {ray(Vec{-1, 2, -2}, Vec{1, -2, 2}), hit(Vec{}, up, 3)},
		"along an edge of four chunks":   {ray(Vec{0.1, 4, 0}, Vec{9, 4, 0}), hit(Vec{4, 4, 0}, west, 3.9)},
		"slanting down onto a wall seam": {ray(Vec{0, 7, 1}, Vec{8, 1, 1}), hit(Vec{4, 4, 1}, west, 5)},
		"along the floor":                {ray(Vec{-7, 0, 0}, Vec{7, 0, 0}), hit(Vec{4, 0, 0}, west, 11)},
		"all but along the floor":        {ray(Vec{-7, -1e-20, 0}, Vec{7, 1e-17, 0}), hit(Vec{4, 0, 0}, west, 11)},
		"up from the floor":              {ray(Vec{}, Vec{1, 1, 0}), miss},
		"down from the floor":            {ray(Vec{}, Vec{1, -1, 0}), hit(Vec{}, up, 0)},
		"ending on the floor":            {ray(Vec{1, 1, 1}, Vec{1, 0, 1}), hit(Vec{1, 0, 1}, up, 1)},
		"ending short of it":             {ray(Vec{1, 1, 1}, Vec{1, 1e-6, 1}), miss},
		"away from a wall":               {ray(Vec{4, 1, 1}, Vec{0, 1, 1}), miss},
		"from inside":                    {ray(Vec{5, 1, 1}, Vec{0, 1, 1}), hit(Vec{5, 1, 1}, Vec{}, 0)},
		"from a buried seam":             {ray(Vec{0, -1, 1}, Vec{3, -1, 1}), hit(Vec{0, -1, 1}, Vec{}, 0)},
		"between two diagonal cells":     {ray(Vec{-1, 0.5, 5}, Vec{-3, 0.5, 7}), hit(Vec{-2, 0.5, 6}, Vec{0, 0, -1}, math.Sqrt2)},
		"a ray of no length":             {ray(Vec{1, 1, 1}, Vec{1, 1, 1}), miss},
		"a ray of no length, inside":     {ray(Vec{5, 1, 1}, Vec{5, 1, 1}), hit(Vec{5, 1, 1}, Vec{}, 0)},
		"a resting body":                 {Query{Kind: Overlap, From: Vec{0, 1, 0}, Radius: 0.5, Height: 2}, miss},
		"a sunken body":                  {Query{Kind: Overlap, From: Vec{0, 0.75, 0}, Radius: 0.5, Height: 2}, hit(Vec{}, up, 0.25)},
		"a buried body":                  {Query{Kind: Overlap, From: Vec{5, 1, 0}, Radius: 0.5}, hit(Vec{5, 1, 0}, Vec{}, 0.5)},
		"a sweep along the floor":        {sweep(Vec{-4, 1, 0}, Vec{4, 1, 0}), ends(hit(Vec{4, 1, 0}, west, 7.5), Vec{3.5, 1, 0})},
		"a sweep into the floor":         {sweep(Vec{0, 1, 0}, Vec{1, 0, 0}), ends(hit(Vec{}, up, 0), Vec{0, 1, 0})},
		"a sweep off the floor":          {sweep(Vec{0, 1, 0}, Vec{0, 3, 0}), Answer{Distance: 2, Position: Vec{0, 3, 0}}},
		"a sweep of no length":           {sweep(Vec{0, 1, 0}, Vec{0, 1, 0}), Answer{Position: Vec{0, 1, 0}}},
		"a sweep from an overlap":        {sweep(Vec{0, 0.75, 0}, Vec{0, 3, 0}), ends(hit(Vec{}, up, 0), Vec{0, 0.75, 0})},
	} {
		if got := m.ask(c.Query); got != c.want {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, c.want)
		}
	}
}

func TestEveryFloorStopsRaysAndFacesUp(t *testing.T) {
	t.Parallel()
	for _, centre := range places {
		for name, m := range floors(t, centre) {
			d := newDice(2)
			for range 3000 {
				on := centre.add(vector{x: d.awkward(-7, 7), z: d.awkward(-7, 7)})
				back := vector{d.awkward(-3, 3), d.awkward(1, 3), d.awkward(-3, 3)}
				for _, from := range []vector{on.add(back), on} {
					q := Query{Kind: Raycast, From: from.vec(), To: on.sub(back).vec()}
					if got := m.ask(q); !near(got.Point, on.vec(), 1e-7) || got.Normal != (Vec{0, 1, 0}) {
						t.Fatalf("%s: %+v gave %+v", name, q, got)
					}
				}
				for _, q := range []Query{{Kind: Point}, {Kind: Raycast, To: on.add(back).vec()}, {Kind: Raycast, To: centre.vec()}} {
					if q.From = on.vec(); m.ask(q).Hit {
						t.Fatalf("%s: %+v hits the floor that it starts on", name, q)
					}
				}
			}
		}
	}
}

func TestNoRayLeavesAClosedRoom(t *testing.T) {
	t.Parallel()
	for seed, centre := range places {
		all := rooms(centre)
		all["slanted"] = newMap(4)
		for i := range 8 {
			all["slanted"].triangle(centre.add(vector{x: float64(i&1)*23.3 - 11}), centre.add(vector{y: float64(i&2)*11.7 - 11}), centre.add(vector{z: float64(i&4)*5.9 - 11}))
		}
		for name, m := range all {
			m.build(t)
			d := newDice(uint64(seed))
			var targets []vector // corners and edges, where a crack would be
			for coord, f := range m.flats {
				for _, t := range f.triangles {
					a, b, _ := t.corners()
					origin := vectorOf(coord.Origin(m.size))
					targets = append(targets, origin.add(a), origin.add(a.add(b).scale(0.5)))
				}
			}
			for range 3000 {
				targets = append(targets, centre.add(d.awkwardIn(-8, 8)))
			}
			for _, target := range targets {
				from := centre.add(d.awkwardIn(-2, 2))
				if target == from {
					continue
				}
				q := Query{Kind: Raycast, From: from.vec(), To: from.add(target.sub(from).unit().scale(32)).vec()}
				if got := m.ask(q); !got.Hit || got.Distance == 0 || vectorOf(got.Point).sub(centre).length() > 12.7 {
					t.Fatalf("seed %d, %s: %+v gave %+v", seed, name, q, got)
				}
			}
		}
	}
}

func TestGroundShowsNoSeams(t *testing.T) {
	const dx, dz = 0.37, -0.61
	m := newMap(4).ground(vector{-12, -12, -12}, vector{11, 11, 11}, func(x, z float64) float64 { return dx*x + dz*z }).build(t)
	d, want := newDice(3), vector{-dx, 1, -dz}.unit().vec()
	for range 10000 {
		x, z := d.awkward(-8, 8), d.awkward(-8, 8)
		on, back := vector{x, dx*x + dz*z, z}, vector{d.awkward(-1, 1), 2, d.awkward(-1, 1)}
		q := Query{Kind: Raycast, From: on.add(back).vec(), To: on.sub(back).vec()}
		if got := m.ask(q); !near(got.Point, on.vec(), 1e-5) || !near(got.Normal, want, 1e-3) {
			t.Fatalf("%+v gave %+v", q, got)
		}
		under := vector{x, math.Floor(on.y - 0.01), z}
		if !m.ask(Query{Kind: Point, From: under.vec()}).Hit {
			t.Fatalf("%v is not in the ground", under)
		}
	}
}

func TestAThinPrismEndsAtItsTip(t *testing.T) {
	m := newMap(8)
	m.sources[chunk.Coord{}] = objectChunk(8, upright(chunk.Prism, 0, 4, [2]float32{0, 0}, [2]float32{4, 4}, [2]float32{0, 3e-7}))
	m.build(t)
	// The ray enters the prism's bounds after crossing its line, past the tip.
	if got := m.ask(Query{Kind: Raycast, From: Vec{5.001, 2, 4.501}, To: Vec{2.001, 2, 3.001}}); got.Hit {
		t.Errorf("got %+v", got)
	}
}

func TestTrianglesAndWallsHaveTwoSidesAndNoInside(t *testing.T) {
	m := newMap(4).object(vector{}, 3, upright(chunk.Wall, 0, 2, [][2]float32{{-1, -1}, {1, -1}, {1, 1}, {-1, 1}, {-1, -1}}...)).build(t)
	if m.ask(Query{Kind: Point, From: Vec{0, 1, 0}}).Hit {
		t.Error("a ring of walls is solid")
	}
	for _, x := range []float64{0, 2} {
		got := m.ask(Query{Kind: Raycast, From: Vec{x, 1, 0}, To: Vec{2 - x, 1, 0}})
		if got.Point != (Vec{1, 1, 0}) || got.Normal != (Vec{x - 1, 0, 0}) {
			t.Errorf("from x = %v: got %+v", x, got)
		}
	}
}
