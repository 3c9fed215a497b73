// Package hull finds convex hulls: of points in space by Quickhull (Barber, Dobkin
// and Huhdanpaa, 1996), and of points in a plane by Andrew's monotone chain.
package hull

import (
	"cmp"
	"math"
	"slices"
)

// Point is a point in space. It must be finite.
type Point = [3]float64

// steps is how finely Triangles divides each side of the box around its points.
// On that lattice every test of a point against a plane is exact in 64 bits, so
// rounding cannot make two faces disagree, which is how Quickhull usually fails.
const steps = 1 << 20

type vector [3]int64

func (a vector) minus(b vector) vector { return vector{a[0] - b[0], a[1] - b[1], a[2] - b[2]} }
func (a vector) dot(b vector) int64    { return a[0]*b[0] + a[1]*b[1] + a[2]*b[2] }
func (a vector) cross(b vector) vector {
	return vector{a[1]*b[2] - a[2]*b[1], a[2]*b[0] - a[0]*b[2], a[0]*b[1] - a[1]*b[0]}
}

// extent returns the size of a's largest component.
func (a vector) extent() int64 { return max(a[0], a[1], a[2], -a[0], -a[1], -a[2]) }

// face is a triangle of the hull so far, counter-clockwise from outside.
type face struct {
	corners [3]int
	normal  vector
	outside []int // points above it that no other face lists
	removed bool
}

type builder struct {
	points []vector
	faces  []*face
	edges  map[[2]int]*face // by its corners, in the face's order
}

// Triangles returns the surface of the points' hull, facing outward. Points in one
// plane give one layer of triangles, and points on a line none. It calls check now
// and then, and stops with its error.
func Triangles(points []Point, check func() error) ([][3]Point, error) {
	b := &builder{points: onLattice(points), edges: map[[2]int]*face{}}
	if len(points) < 3 || !b.begin() {
		return nil, nil
	}
	for i := 0; i < len(b.faces); i++ {
		if f := b.faces[i]; !f.removed && len(f.outside) > 0 {
			if err := check(); err != nil {
				return nil, err
			}
			b.grow(f)
		}
	}
	var surface [][3]Point
	for _, f := range b.faces {
		if c := f.corners; !f.removed && slices.Max(c[:]) < len(points) { // begin may have added a point
			surface = append(surface, [3]Point{points[c[0]], points[c[1]], points[c[2]]})
		}
	}
	return surface, nil
}

func onLattice(points []Point) []vector {
	lattice := make([]vector, len(points))
	for axis := range 3 {
		low, high := math.Inf(1), math.Inf(-1)
		for _, p := range points {
			low, high = min(low, p[axis]), max(high, p[axis])
		}
		for i := 0; i < len(points) && high > low; i++ {
			lattice[i][axis] = int64(math.Round((points[i][axis] - low) / (high - low) * steps))
		}
	}
	return lattice
}

// farthest returns the point that measures most, and its measure.
func (b *builder) farthest(among []int, measure func(vector) int64) (best int, most int64) {
	for _, i := range among {
		if m := measure(b.points[i]); m > most {
			best, most = i, m
		}
	}
	return best, most
}

// begin makes a tetrahedron, and reports false if the points lie on a line. If they
// lie in a plane it adds an apex beside that, over which their hull is the base.
func (b *builder) begin() bool {
	all := make([]int, len(b.points))
	for i := range all {
		all[i] = i
	}
	origin := b.points[0]
	second, _ := b.farthest(all, func(p vector) int64 { return p.minus(origin).extent() })
	along := b.points[second].minus(origin)
	third, width := b.farthest(all, func(p vector) int64 { return along.cross(p.minus(origin)).extent() })
	if width == 0 {
		return false
	}
	normal := along.cross(b.points[third].minus(origin))
	apex, height := b.farthest(all, func(p vector) int64 { return max(normal.dot(p.minus(origin)), -normal.dot(p.minus(origin))) })
	if height == 0 {
		beside := origin
		beside[slices.IndexFunc(normal[:], func(n int64) bool { return n != 0 })]++
		apex, b.points = len(b.points), append(b.points, beside)
	}
	if normal.dot(b.points[apex].minus(origin)) > 0 {
		second, third = third, second
	}
	b.add(0, second, third)
	b.cone([][2]int{{second, 0}, {third, second}, {0, third}}, apex)
	b.share(all, b.faces)
	return true
}

func (b *builder) add(p, q, r int) {
	f := &face{corners: [3]int{p, q, r}, normal: b.points[q].minus(b.points[p]).cross(b.points[r].minus(b.points[p]))}
	b.faces = append(b.faces, f)
	b.edges[[2]int{p, q}], b.edges[[2]int{q, r}], b.edges[[2]int{r, p}] = f, f, f
}

// cone joins each edge to apex, and returns the new faces.
func (b *builder) cone(edges [][2]int, apex int) []*face {
	for _, e := range edges {
		b.add(e[0], e[1], apex)
	}
	return b.faces[len(b.faces)-len(edges):]
}

func (b *builder) height(f *face, p vector) int64 {
	return f.normal.dot(p.minus(b.points[f.corners[0]]))
}

// share gives each point to the first face that it is above. The rest are inside for good.
func (b *builder) share(points []int, faces []*face) {
	for _, i := range points {
		if k := slices.IndexFunc(faces, func(f *face) bool { return b.height(f, b.points[i]) > 0 }); k >= 0 {
			faces[k].outside = append(faces[k].outside, i)
		}
	}
}

// grow takes in the point that is farthest above first. The faces which that point
// sees give way to a cone from their rim, the horizon.
func (b *builder) grow(first *face) {
	apex, _ := b.farthest(first.outside, func(p vector) int64 { return b.height(first, p) })
	var horizon [][2]int
	var orphans []int
	first.removed = true
	for seen := []*face{first}; len(seen) > 0; seen = seen[1:] {
		f := seen[0]
		orphans, f.outside = append(orphans, f.outside...), nil
		for i, from := range f.corners {
			to := f.corners[(i+1)%3]
			switch beyond := b.edges[[2]int{to, from}]; {
			case beyond.removed:
			case b.height(beyond, b.points[apex]) > 0:
				beyond.removed, seen = true, append(seen, beyond)
			default:
				horizon = append(horizon, [2]int{from, to})
			}
		}
	}
	b.share(orphans, b.cone(horizon, apex))
}

// Outline returns the corners of the points' hull in order, without any that lies on a side.
func Outline(points [][2]float64) [][2]float64 {
	sorted := slices.Compact(slices.SortedFunc(slices.Values(points), func(a, b [2]float64) int {
		return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1]))
	}))
	if len(sorted) < 3 {
		return sorted
	}
	var outline [][2]float64
	for range 2 { // the lower chain, and then the upper
		start := len(outline)
		for _, p := range sorted {
			for n := len(outline); n >= start+2 && !turnsLeft(outline[n-2], outline[n-1], p); n-- {
				outline = outline[:n-1]
			}
			outline = append(outline, p)
		}
		outline = outline[:len(outline)-1] // the other chain starts there
		slices.Reverse(sorted)
	}
	return outline
}

func turnsLeft(a, b, c [2]float64) bool { return (b[0]-a[0])*(c[1]-a[1]) > (b[1]-a[1])*(c[0]-a[0]) }
