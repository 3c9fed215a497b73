package collision

// box is the solid from low to high. It may have no thickness.
type box struct{ low, high [3]float32 }

// triangle is a surface with two sides and some area.
type triangle [3][3]float32

// pillar is the solid under a triangle, down to a level bottom that is no
// higher than any corner. Ground and prisms are made of pillars. The top runs
// counter-clockwise seen from above.
type pillar struct {
	top    triangle
	bottom float32
}

// shapes is the collision of one chunk, measured from its lowest corner. Shapes
// are numbered through the boxes, then the triangles, then the pillars.
type shapes struct {
	boxes     []box
	triangles []triangle
	pillars   []pillar
}

func (s *shapes) count() int { return len(s.boxes) + len(s.triangles) + len(s.pillars) }

func (s *shapes) bounds(i int) (low, high vector) {
	if i < len(s.boxes) {
		return s.boxes[i].bounds()
	}
	i -= len(s.boxes)
	if i < len(s.triangles) {
		return s.triangles[i].bounds()
	}
	p := &s.pillars[i-len(s.triangles)]
	low, high = p.top.bounds()
	low.y = float64(p.bottom)
	return low, high
}

func (b *box) bounds() (low, high vector) { return widen(b.low), widen(b.high) }

func (t *triangle) bounds() (low, high vector) {
	a, b, c := t.corners()
	return a.lower(b).lower(c), a.upper(b).upper(c)
}

func (t *triangle) corners() (a, b, c vector) { return widen(t[0]), widen(t[1]), widen(t[2]) }

// normal points out of the front, and is twice the area long.
func (t *triangle) normal() vector {
	a, b, c := t.corners()
	return b.sub(a).cross(c.sub(a))
}
