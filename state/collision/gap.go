package collision

// A shape's gap is the shortest vector from it to a body's core: the upright
// line that reaches half above and below centre. It is zero if they meet.
// With it comes the height above centre at which it reaches the core.

func (b *box) gap(centre vector, half float64) (vector, float64) {
	low, high := b.bounds()
	return centre.sub(vector{
		clamp(centre.x, low.x, high.x),
		clamp(centre.y, low.y-half, high.y+half),
		clamp(centre.z, low.z, high.z),
	}), clamp(clamp(centre.y, low.y, high.y)-centre.y, -half, half)
}

func (t *triangle) gap(centre vector, half float64) (vector, float64) {
	a, b, c := t.corners()
	return triangleGap(a.sub(centre), b.sub(centre), c.sub(centre), t.normal(), -half, half)
}

func (p *pillar) gap(centre vector, half float64) (vector, float64) {
	a, b, c := p.top.corners()
	a, b, c = a.sub(centre), b.sub(centre), c.sub(centre)
	bottom := float64(p.bottom) - centre.y
	if bottom > half {
		a.y, b.y, c.y = bottom, bottom, bottom
		return triangleGap(a, b, c, vector{y: 1}, -half, half)
	}
	// The pillar reaches down to the core, which is as if the core reached up past its top.
	gap, height := triangleGap(a, b, c, p.top.normal(), -half, max(a.y, b.y, c.y, half)+1)
	return gap, min(height, half)
}

// triangleGap returns the gap to the part of the y axis from low to high,
// which includes zero.
func triangleGap(a, b, c, normal vector, low, high float64) (vector, float64) {
	// The plane is nearest to an end of the line, unless the line crosses it.
	level := normal.dot(a)
	y, side := low, mul(normal.y, low)-level
	switch upper := mul(normal.y, high) - level; {
	case normal.y == 0:
		y = 0
	case (side < 0) != (upper < 0):
		y, side = clamp(level/normal.y, low, high), 0
	case (side < 0) == (side < upper):
		y, side = high, upper
	}
	over := func(p, q vector) bool { return q.sub(p).cross(vector{y: y}.sub(p)).dot(normal) >= 0 }
	if over(a, b) && over(b, c) && over(c, a) {
		length := normal.length()
		return normal.over(length).scale(side / length), y
	}
	best, y := edgeGap(a, b, low, high)
	if gap, height := edgeGap(b, c, low, high); gap.dot(gap) < best.dot(best) {
		best, y = gap, height
	}
	if gap, height := edgeGap(c, a, low, high); gap.dot(gap) < best.dot(best) {
		best, y = gap, height
	}
	return best, y
}

func edgeGap(a, b vector, low, high float64) (vector, float64) {
	edge, at := b.sub(a), a
	if run := mul(edge.x, edge.x) + mul(edge.z, edge.z); run > 0 {
		at = a.add(edge.scale(clamp(-(mul(a.x, edge.x)+mul(a.z, edge.z))/run, 0, 1)))
	}
	if y, square := clamp(at.y, low, high), edge.dot(edge); y != at.y && square > 0 {
		at = a.add(edge.scale(clamp(vector{y: y}.sub(a).dot(edge)/square, 0, 1)))
	}
	y := clamp(at.y, low, high)
	return vector{y: y}.sub(at), y
}

func (s *shapes) gap(i int, centre vector, half float64) (vector, float64) {
	if i < len(s.boxes) {
		return s.boxes[i].gap(centre, half)
	}
	i -= len(s.boxes)
	if i < len(s.triangles) {
		return s.triangles[i].gap(centre, half)
	}
	return s.pillars[i-len(s.triangles)].gap(centre, half)
}
