package collision

import "math"

const (
	// maxMarch is how many shapes a straight way out may pass through.
	maxMarch = 512
	// maxBranchProbes bounds the rest of the search. If they run out, the best exit so far stands.
	maxBranchProbes = 1024
)

// escapeLimit is how far a buried body may be moved. Small chunks lower it, to keep a slide's Reach small.
func escapeLimit(chunkSize float64) float64 { return min(maxEscape, chunkSize+chunkSize) }

// escape is a search for the nearest place at which a body overlaps nothing.
//
// Leaving one shape is not enough, since the way out of it may lead into the next, as it
// does in voxel ground. But a body that is clear of a convex shape is beyond one of the
// shape's exits, which are planes. So the search is a branch and bound. It goes to the
// nearest point beyond all the planes chosen so far. If a shape is there, each of its exits
// is a branch, and any branch that lies further off than the best answer is dropped.
type escape struct {
	body
	start vector
	limit float64 // on the distance
	// squeezed is set if the body's core is in no solid. It must then not pass through one.
	squeezed bool

	found    bool
	exit     vector
	distance float64 // to exit, or until one is found the limit
	probes   int
}

// search reports whether there is a way out, and leaves the shortest in e.exit.
func (e *escape) search(s *scene) bool {
	e.distance = e.limit
	// Straight lines give a bound quickly, even among thousands of small triangles.
	for _, direction := range axes {
		e.march(s, direction)
	}
	e.probes = 0
	e.branch(s, fence{})
	if !e.found {
		return false
	}
	// A body that is level with an edge is balanced on it, and only goes round it once nudged.
	balanced := e.exit
	for _, direction := range axes {
		nudge := direction.scale(mul(e.scale(), 0.25))
		if _, hit := s.sweep(balanced, nudge, e.body, slop/8); !hit {
			e.offer(s, balanced.add(nudge))
		}
	}
	return true
}

// bound is how far off a clear place may be and still become the best, since drawNear can cut a corner.
func (e *escape) bound() float64 { return min(e.distance+mul(e.radius, 0.4), e.limit) }

// march offers the first clear place in one direction.
func (e *escape) march(s *scene, direction vector) {
	gone := 0.0
	for range maxMarch {
		at := e.start.add(direction.scale(gone))
		ways := s.deepestAt(at, e.body)
		if ways.count == 0 {
			e.offer(s, at)
			return
		}
		gone += ways.along(direction)
		if gone > e.bound() {
			return
		}
	}
}

// branch offers the nearest clear place that is in front of all the planes.
func (e *escape) branch(s *scene, planes fence) {
	move, ok := planes.nearest(e.start, vector{})
	if !ok || !(move.length() <= e.bound()) || e.probes >= maxBranchProbes {
		return
	}
	e.probes++
	at := e.start.add(move)
	ways := s.deepestAt(at, e.body)
	if ways.count == 0 {
		e.offer(s, at)
	}
	for _, way := range ways.list[:ways.count] {
		beyond := planes
		if beyond.tighten(at.add(way.normal.scale(way.depth)), way.normal) {
			e.branch(s, beyond)
		}
		// The later branches stay short of this plane, so that no place is searched twice.
		if !planes.tighten(at.add(way.normal.scale(way.depth-hair)), way.normal.scale(-1)) {
			return
		}
	}
}

// offer keeps a clear place if it is the best so far, once it has been drawn as near as it will come.
func (e *escape) offer(s *scene, at vector) {
	at = e.drawNear(s, at)
	distance := at.sub(e.start).length()
	if distance > e.distance+slop || e.found && distance >= e.distance-slop && !preferred(at, e.exit) {
		return
	}
	if e.squeezed {
		if _, crosses := s.sweep(e.start, at.sub(e.start), body{slop / 2, e.half}, hair); crosses {
			return
		}
	}
	e.found, e.exit, e.distance = true, at, min(distance, e.distance)
}

// preferred chooses between two exits that are equally near: the higher, then by x and z.
func preferred(a, b vector) bool {
	for _, lead := range [...]float64{a.y - b.y, b.x - a.x, b.z - a.z} {
		if math.Abs(lead) > slop {
			return lead > 0
		}
	}
	return false
}

// drawNear slides a clear body towards the start for as long as that brings it nearer. The
// exits are flat, and this follows the curves that a round body makes around edges.
func (e *escape) drawNear(s *scene, at vector) vector {
	var planes fence
	graze := hair
	for range len(planes.planes) {
		move, ok := planes.nearest(at, e.start.sub(at))
		if !ok || !(move.length() > slop/64) {
			break
		}
		graze += hair
		e.probes++
		switch c, hit := s.sweep(at, move, e.body, graze); {
		case !hit:
			at, planes.count = at.add(move), 0
		case c.inside():
			return at
		default:
			at = at.add(move.scale(c.time))
			planes.add(at, c.normal)
		}
	}
	return at
}
