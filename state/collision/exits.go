package collision

import (
	"cmp"
	"math"
	"slices"
)

// axes are the six directions along x, y and z, with up first.
var axes = [...]vector{{y: 1}, {x: -1}, {x: 1}, {z: -1}, {z: 1}, {y: -1}}

// exit is one way out of a convex shape: any move that goes depth along normal ends clear of it.
type exit struct {
	normal vector
	depth  float64
}

func (a exit) compare(b exit) int {
	return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(b.normal.y, a.normal.y), cmp.Compare(a.normal.x, b.normal.x), cmp.Compare(a.normal.z, b.normal.z))
}

// exits are the ways out of one shape, shortest first.
type exits struct {
	count int
	list  [9]exit
}

// along returns how far the body must go in a direction to pass one of the exits.
func (e *exits) along(direction vector) float64 {
	distance := math.Inf(1)
	for _, way := range e.list[:e.count] {
		if rate := way.normal.dot(direction); rate > 0 {
			distance = min(distance, way.depth/rate)
		}
	}
	return distance
}

// deepestAt returns the exits of the shape that a body is deepest in, and none if it is clear.
func (s *scene) deepestAt(centre vector, b body) (deepest exits) {
	var p probe
	s.aim(&p, Overlap, centre, vector{}, b)
	p.deepest = &deepest
	s.search(&p)
	return deepest
}

// keepIfDeepest is try for an Overlap. Shapes are ranked by their exits alone, so the order of the search does not matter.
func (p *probe) keepIfDeepest(s *shapes, i int) {
	gap, _ := s.gap(i, p.local, p.half)
	clearance := gap.length()
	if clearance >= p.radius-hair {
		return
	}
	var ways exits
	if clearance > hair {
		ways.list[0], ways.count = exit{gap.over(clearance), p.radius - clearance}, 1
	}
	var cornerRoom, faceRoom [8]vector
	corners, faces := s.outline(i, cornerRoom[:0], faceRoom[:0])
	for _, face := range faces {
		if face.dot(face) == 0 {
			continue
		}
		normal, furthest := face.unit(), math.Inf(-1)
		for _, corner := range corners {
			furthest = max(furthest, normal.dot(corner.sub(p.local)))
		}
		ways.list[ways.count] = exit{normal, furthest + mul(p.half, math.Abs(normal.y)) + p.radius}
		ways.count++
	}
	slices.SortFunc(ways.list[:ways.count], exit.compare)
	if slices.CompareFunc(ways.list[:ways.count], p.deepest.list[:p.deepest.count], exit.compare) > 0 {
		*p.deepest = ways
	}
}

// outline appends a shape's corners, and the directions, of any length, in which an upright body can leave it.
func (s *shapes) outline(i int, corners, faces []vector) (_, _ []vector) {
	if i < len(s.boxes) {
		low, high := s.boxes[i].bounds()
		for _, y := range [...]float64{low.y, high.y} {
			corners = append(corners, vector{low.x, y, low.z}, vector{high.x, y, low.z}, vector{low.x, y, high.z}, vector{high.x, y, high.z})
		}
		return corners, append(faces, axes[:]...)
	}
	i -= len(s.boxes)
	if i < len(s.triangles) {
		a, b, c := s.triangles[i].corners()
		normal := s.triangles[i].normal()
		faces = append(faces, normal, normal.scale(-1))
		for _, edge := range [...]vector{b.sub(a), c.sub(b), a.sub(c)} {
			faces = append(faces, edge.cross(normal), edge.cross(vector{y: math.Copysign(1, normal.y)}))
		}
		return append(corners, a, b, c), faces
	}
	p := &s.pillars[i-len(s.triangles)]
	a, b, c := p.top.corners()
	bottom, up := float64(p.bottom), vector{y: 1}
	return append(corners, a, b, c, vector{a.x, bottom, a.z}, vector{b.x, bottom, b.z}, vector{c.x, bottom, c.z}),
		append(faces, p.top.normal(), up.scale(-1), b.sub(a).cross(up), c.sub(b).cross(up), a.sub(c).cross(up))
}
