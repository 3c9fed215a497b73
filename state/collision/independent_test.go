package collision

import (
	"math"
	"testing"

	"github.com/worldnode/worldnode/state/chunk"
)

// The referee shares the tests of single shapes, and the cutting of ground and
// outlines, with what it judges. These tests check those by other methods.

// least returns the minimum of a convex function on [0, high].
func least(high float64, f func(float64) float64) float64 {
	const ratio = 0.6180339887498949
	low := 0.0
	a, b := high-ratio*high, ratio*high
	fa, fb := f(a), f(b)
	for range 45 {
		if fa < fb {
			high, b, fb = b, a, fa
			a = high - ratio*(high-low)
			fa = f(a)
		} else {
			low, a, fa = a, b, fb
			b = low + ratio*(high-low)
			fb = f(b)
		}
	}
	return min(fa, fb)
}

func TestGapsMatchANumericalSearch(t *testing.T) {
	t.Parallel()
	for seed := range uint64(1500) {
		d := newDice(seed)
		a, b, c := d.awkwardIn(0, 3), d.awkwardIn(0, 3), d.awkwardIn(0, 3)
		made := builder{size: 3}
		// upright returns the span of the shape's upright line at (u, v).
		upright := func(u, v float64) (vector, float64) {
			p := a.add(b.sub(a).scale(u)).add(c.sub(a).scale(v))
			if seed%3 == 0 {
				return p, p.y
			}
			return p, 0
		}
		span := func(u float64) float64 { return 1 - u }
		switch seed % 3 {
		case 0:
			made.addTriangle(a, b, c)
		case 1:
			made.addPillar(a, b, c, 0)
		case 2:
			made.addBox(vector{}, a)
			b, c, span = vector{0, a.y, a.z}, vector{a.x, a.y, 0}, func(float64) float64 { return 1 }
		}
		if made.count() == 0 {
			continue
		}
		centre, half := d.awkwardIn(-2, 4), max(0, d.awkward(-1, 2))
		want := least(1, func(u float64) float64 {
			return least(span(u), func(v float64) float64 {
				top, bottom := upright(u, v)
				return vector{top.x - centre.x, max(0, centre.y-half-top.y, bottom-centre.y-half), top.z - centre.z}.length()
			})
		})
		gap, height := made.gap(0, centre, half)
		if math.Abs(gap.length()-want) > 1e-6 {
			t.Fatalf("seed %d: the gap from %+v to %v ±%v is %v long, want %v", seed, made.shapes, centre, half, gap.length(), want)
		}
		if off, _ := made.gap(0, centre.add(vector{y: height}).sub(gap), 0); want > 1e-6 && (off.length() > 1e-9 || math.Abs(height) > half) {
			t.Fatalf("seed %d: the gap does not run from the shape to the core: %v at height %v", seed, gap, height)
		}
	}
}

// clearance is the distance from a body's core to the nearest shape in the map.
func (m *testMap) clearance(centre vector, half float64) float64 {
	nearest := math.Inf(1)
	for coord, f := range m.flats {
		local := centre.sub(vectorOf(coord.Origin(m.size)))
		for i := range f.count() {
			gap, _ := f.gap(i, local, half)
			nearest = min(nearest, gap.length())
		}
	}
	return nearest
}

func TestSweepsMatchStepping(t *testing.T) {
	t.Parallel()
	for seed := range uint64(20) {
		d := newDice(seed)
		m, centre := d.world(t, true)
		for range 100 {
			q := d.query(m.size, centre)
			q.Kind = Sweep
			got, b, from := m.ask(q), q.body(), vectorOf(q.From)
			start := m.clearance(from, b.half) - b.radius
			overlap := q
			overlap.Kind = Overlap
			if a := m.ask(overlap); a.Hit != (start < -slop) || (a.Hit && math.Abs(a.Distance+start) > 1e-6) {
				t.Fatalf("seed %d: %+v is %v clear, and gave %+v", seed, overlap, start, a)
			}
			if start < -slop {
				if !got.Hit || got.Position != q.From {
					t.Fatalf("seed %d: %+v starts in something, and gave %+v", seed, q, got)
				}
				continue
			}
			// A step no longer than the clearance cannot pass over a touch.
			for gone := 0.0; gone < got.Distance; {
				room := m.clearance(from.add(q.move().unit().scale(gone)), b.half) - b.radius
				if room < -slop-1e-6 {
					t.Fatalf("seed %d: %+v is %v deep after %v m, and gave %+v", seed, q, -room, gone, got)
				}
				gone += max(room, 0.02)
			}
			end := m.clearance(vectorOf(got.Position), b.half) - b.radius
			if end < -slop-1e-6 || (got.Hit && (end > 1e-6 || m.clearance(vectorOf(got.Point), 0) > 1e-6 || vectorOf(got.Normal).dot(q.move()) >= 0)) {
				t.Fatalf("seed %d: %+v ends %v clear, and gave %+v", seed, q, end, got)
			}
		}
	}
}

func shapeHolds(s chunk.Shape, p vector) (inside bool) {
	low, high := widen(s.Min), widen(s.Max)
	if p.y < low.y || p.y > high.y || s.Kind == chunk.Wall {
		return false
	}
	for i, a := range s.Outline {
		b := s.Outline[(i+1)%len(s.Outline)]
		ax, az, bx, bz := float64(a[0]), float64(a[1]), float64(b[0]), float64(b[1])
		if (az > p.z) != (bz > p.z) && p.x < ax+(bx-ax)*(p.z-az)/(bz-az) {
			inside = !inside
		}
	}
	return inside || (s.Kind == chunk.Box && p.x >= low.x && p.x <= high.x && p.z >= low.z && p.z <= high.z)
}

func groundHeight(h *chunk.Heightfield, x, z float64) float64 {
	column, u := math.Modf(x * float64(h.Columns-1))
	row, v := math.Modf(z * float64(h.Rows-1))
	at := func(i, j int) float64 { return float64(h.Heights[int(column)+i+h.Columns*(int(row)+j)]) }
	if u > v {
		return at(0, 0)*(1-u) + at(1, 0)*(u-v) + at(1, 1)*v
	}
	return at(0, 0)*(1-v) + at(0, 1)*(v-u) + at(1, 1)*u
}

// solidAt reads a chunk as its format describes it.
func (m *testMap) solidAt(p vector) (solid bool) {
	coord := chunk.CoordOf(p.vec(), m.size)
	c := m.sources[coord]
	if c == nil {
		return false
	}
	p = p.sub(vectorOf(coord.Origin(m.size)))
	for _, l := range c.Layers {
		x, y, z := int(p.x)-l.Min[0], int(p.y)-l.Min[1], int(p.z)-l.Min[2]
		if min(x, y, z) < 0 || x >= l.Dim[0] || y >= l.Dim[1] || z >= l.Dim[2] {
			continue
		}
		if n := l.Cells[x+l.Dim[0]*(z+l.Dim[2]*y)]; n > 0 {
			solid = solid || l.Palette[n-1].Solid
			for _, s := range l.Palette[n-1].Shapes {
				solid = solid || shapeHolds(s, p.sub(vector{math.Floor(p.x), math.Floor(p.y), math.Floor(p.z)}))
			}
		}
	}
	for _, o := range c.Objects {
		solid = solid || (!o.Walkable && shapeHolds(o.Shapes[0], p.sub(widen(o.Position))))
	}
	return solid || (c.Heightfield != nil && p.y < groundHeight(c.Heightfield, p.x/float64(m.size), p.z/float64(m.size)))
}

// firstTriangle returns when a ray first crosses a triangle, by the signs of volumes.
func (m *testMap) firstTriangle(from, move vector) float64 {
	first := math.Inf(1)
	for coord, f := range m.flats {
		start := from.sub(vectorOf(coord.Origin(m.size)))
		for _, t := range f.triangles {
			a, b, c := widen(t[0]).sub(start), widen(t[1]).sub(start), widen(t[2]).sub(start)
			u, v, w := a.cross(b).dot(move), b.cross(c).dot(move), c.cross(a).dot(move)
			if time := a.cross(b).dot(c) / (u + v + w); u*v > 0 && v*w > 0 && time >= 0 {
				first = min(first, time)
			}
		}
	}
	return first
}

func TestPointsAndRaysMatchTheSource(t *testing.T) {
	t.Parallel()
	for seed := range uint64(60) {
		d := newDice(seed)
		m, centre := d.world(t, true)
		edge := float64(m.size)
		for range 1000 {
			p := centre.add(d.in(-edge, edge))
			if got := m.ask(Query{Kind: Point, From: p.vec()}); got.Hit != m.solidAt(p) {
				t.Fatalf("seed %d: the point %v gave %+v", seed, p, got)
			}
		}
		for range 100 {
			q := Query{Kind: Raycast, From: centre.add(d.in(-edge, edge)).vec(), To: centre.add(d.in(-edge, edge)).vec()}
			got, from, length := m.ask(q), vectorOf(q.From), q.move().length()
			free := length
			if got.Hit {
				free = got.Distance - 1e-4
			}
			if m.firstTriangle(from, q.move())*length < free {
				t.Fatalf("seed %d: %+v passed a triangle: %+v", seed, q, got)
			}
			for gone := 0.0; gone < free; gone += 0.03 {
				if m.solidAt(from.add(q.move().scale(gone / length))) {
					t.Fatalf("seed %d: %+v is in a solid after %v m: %+v", seed, q, gone, got)
				}
			}
			if !got.Hit {
				continue
			}
			at, normal := vectorOf(got.Point), vectorOf(got.Normal)
			if m.clearance(at, 0) > 1e-5 || m.solidAt(from) != (normal == vector{}) || normal.dot(q.move()) > 0 {
				t.Fatalf("seed %d: %+v hit nothing real: %+v", seed, q, got)
			}
		}
	}
}
