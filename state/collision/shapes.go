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

func (s *shapes) bounds(i int) box {
	if i < len(s.boxes) {
		return s.boxes[i]
	}
	if i -= len(s.boxes); i < len(s.triangles) {
		return s.triangles[i].bounds()
	}
	return s.pillars[i-len(s.triangles)].bounds()
}

// include grows b to hold the box from low to high.
func (b *box) include(low, high *[3]float32) {
	for axis := range 3 {
		if low[axis] < b.low[axis] {
			b.low[axis] = low[axis]
		}
		if high[axis] > b.high[axis] {
			b.high[axis] = high[axis]
		}
	}
}

func (t *triangle) bounds() box {
	b := box{t[0], t[0]}
	b.include(&t[1], &t[1])
	b.include(&t[2], &t[2])
	return b
}

func (p *pillar) bounds() box {
	b := p.top.bounds()
	b.low[1] = p.bottom
	return b
}

func (t *triangle) corners() (a, b, c vector) { return widen(t[0]), widen(t[1]), widen(t[2]) }

// normal points out of the front, and is twice the area long.
func (t *triangle) normal() vector {
	a, b, c := t.corners()
	return b.sub(a).cross(c.sub(a))
}
