package collision

import "math"

// passage is the stretch of a ray inside a convex solid, narrowed one face at
// a time. Times are shares of the ray's length.
//
// A solid includes its faces, so nothing passes between two that touch, except
// its top, so a point or a level ray may lie on a floor.
type passage struct {
	enter, exit float64
	earlier     float64 // the latest entry but for enter
	leave       float64 // exit, but for the bottom of a solid that the ray starts above
	normal      vector  // of the face at enter, of any length
	outside     bool
}

func newPassage() passage {
	const never = math.MaxFloat64
	return passage{enter: -never, earlier: -never, exit: never, leave: never}
}

// face narrows the passage to the inner side of a plane. The ray starts at
// height above it, and rises by rate over its length.
func (s *passage) face(normal vector, height, rate float64) {
	switch {
	case rate < 0:
		if time := -height / rate; time > s.enter {
			s.earlier, s.enter, s.normal = s.enter, time, normal
		} else if time > s.earlier {
			s.earlier = time
		}
	case rate > 0:
		time := -height / rate
		s.exit, s.leave = min(s.exit, time), min(s.leave, time)
	case height > 0 || (height == 0 && normal.y > 0):
		s.outside = true
	}
}

// bottom is face for the level plane under a solid. A ray that starts on the
// top and points down hits the solid, however thin it is.
func (s *passage) bottom(p *probe, y float64, above bool) {
	leave := s.leave
	s.face(vector{y: -1}, y-p.local.y, -p.move.y)
	if above {
		s.leave = leave
	}
}

func (p *probe) rayBox(b *box) (contact, bool) {
	low, high, from, s := widen(b.low), widen(b.high), p.local, newPassage()
	s.face(vector{y: 1}, from.y-high.y, p.move.y)
	top := s.enter
	s.bottom(p, low.y, from.y >= high.y)
	s.face(vector{x: 1}, from.x-high.x, p.move.x)
	s.face(vector{x: -1}, low.x-from.x, -p.move.x)
	s.face(vector{z: 1}, from.z-high.z, p.move.z)
	s.face(vector{z: -1}, low.z-from.z, -p.move.z)
	return p.entry(&s, top, vector{y: 1}, high.y == p.size)
}

func (p *probe) rayPillar(solid *pillar) (contact, bool) {
	s, up := newPassage(), solid.top.normal()
	height := up.dot(p.local.sub(widen(solid.top[0])))
	s.face(up, height, up.dot(p.move))
	top := s.enter
	s.bottom(p, float64(solid.bottom), height >= 0)
	for i, corner := range solid.top {
		a, b := widen(corner), widen(solid.top[(i+1)%3])
		out := vector{x: a.z - b.z, z: b.x - a.x}
		// Pillars that share a side measure from the same end of it, and so
		// agree exactly on where one stops and the other starts.
		if b.x < a.x || (b.x == a.x && b.z < a.z) {
			a = b
		}
		s.face(out, out.dot(p.local.sub(a)), out.dot(p.move))
	}
	return p.entry(&s, top, up, up.x == 0 && up.z == 0 && float64(solid.top[0][1]) == p.size)
}

// entry says where a passage is a hit. The ray comes down through the plane of
// the solid's top, whose normal is up, at the time top. cut says that this is
// the top of the chunk.
//
// Where solids meet, several are hit at once, some on faces that others cover.
// A face that may be covered ranks a few instants later, so a bare one wins.
func (p *probe) entry(s *passage, top float64, up vector, cut bool) (contact, bool) {
	switch {
	case s.outside || s.enter > 1+p.instant || s.enter-p.instant > s.exit || s.leave <= p.instant:
		return contact{}, false
	case s.enter < -p.instant:
		return contact{}, true
	}
	time, normal, delay := clamp(s.enter, 0, 1), s.normal, 0.0
	if top >= s.enter-mul(8, p.instant) { // longer than any delay
		normal = up
		if cut {
			delay = 2
		}
	}
	if s.earlier >= s.enter-p.instant { // the ray meets an edge
		delay += 4
	}
	return contact{rank: time + mul(delay, p.instant), time: time, normal: normal.unit()}, true
}

func (p *probe) rayTriangle(t *triangle) (contact, bool) {
	a, b, c := t.corners()
	normal := t.normal()
	rate := normal.dot(p.move)
	if rate == 0 {
		return contact{}, false
	}
	time := normal.dot(a.sub(p.local)) / rate
	if time < -p.instant || time > 1+p.instant {
		return contact{}, false
	}
	// A ray that starts on a triangle starts above it, or before an upright one.
	if time <= p.instant && (rate > 0) != (normal.y < 0) {
		return contact{}, false
	}
	time = clamp(time, 0, 1)
	at := p.local.add(p.move.scale(time))
	if !covers(a.sub(at), b.sub(at), c.sub(at), normal, p.seam) {
		return contact{}, false
	}
	if rate > 0 {
		normal = normal.scale(-1)
	}
	return contact{rank: time, time: time, normal: normal.unit()}, true
}

// covers reports whether zero, which is in a triangle's plane, is within seam of it.
func covers(a, b, c, normal vector, seam float64) bool {
	edges, inside, square := [...][2]vector{{a, b}, {b, c}, {c, a}}, true, mul(seam, seam)
	for i := range edges {
		edge := edges[i][1].sub(edges[i][0])
		if depth := edges[i][0].cross(edge).dot(normal); depth < 0 {
			if mul(depth, depth) > square*edge.dot(edge)*normal.dot(normal) {
				return false
			}
			inside = false
		}
	}
	for i := 0; i < len(edges) && !inside; i++ {
		gap, _ := edgeGap(edges[i][0], edges[i][1], 0, 0)
		inside = gap.dot(gap) <= square
	}
	return inside
}
