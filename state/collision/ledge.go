package collision

import "math"

// A round body touches the edge of a stair at any angle, so the normal of a contact
// cannot tell a stair from a steep slope, nor a gentle slope from a kerb. These tests
// tell them apart by probing around the contact. They depend on nothing but where
// the body is, so no series of small moves gets it up what one move would not.

// isFloor reports whether a body may stand on what it touches, and walk up it.
func (b *slider) isFloor(s *scene, t touch) bool {
	if t.normal.y < floorLevel {
		return false
	}
	if t.point.y-b.feet() <= b.step+slop {
		return true
	}
	// The body could roll up this from the ground, if it is the edge of a low ledge.
	// The edge of a high one is a floor, since only a jump or a fall leads there.
	height := b.ledgeHeight(s, t)
	return height <= b.step+slop || height > mul(b.radius, 0.5)
}

// isBrink reports whether what a body stands on is the edge of a drop of more than a step.
func (b *slider) isBrink(s *scene, t touch) bool {
	return t.normal.y >= floorLevel && t.leans() && b.ledgeHeight(s, t) > b.step+slop
}

// isStep reports whether a contact that is too steep for a floor is on a ledge that the body
// may walk up: one whose top is within a step of a floor before it. The body stands on those too.
func (b *slider) isStep(s *scene, t touch) bool {
	if b.step == 0 || t.normal.y >= floorLevel || !t.leans() {
		return false
	}
	height := b.ledgeHeight(s, t)
	if height > b.step+slop {
		return false
	}
	out, start := t.normal.level().unit(), t.point.add(t.normal.scale(slop))
	if b.isCrest(s, start, out) {
		return true
	}
	// Short of the edge, the contact is on a slanted or rounded face, which must give way to a floor before it is a step high.
	spare := b.step + slop - max(height, 0)
	above := start.add(vector{y: spare})
	run := out.scale(-mul(spare, t.normal.y)/t.normal.level().length() - mul(b.scale(), 0.25))
	if c, hit := s.ray(above.snapped(), run.snapped()); hit {
		return c.normal.y >= floorLevel
	}
	for _, share := range [...]float64{1, 0.5, 0.25} {
		if _, found := s.floorUnder(above.add(run.scale(share)), spare+slop); found {
			return true
		}
	}
	return false
}

// isCrest reports whether nothing rises faster than a floor from just under start, on a face that looks towards out.
func (b *slider) isCrest(s *scene, start, out vector) bool {
	// A ray finds the smallest rise straight behind. It can pass beside the steep
	// corner of a spire, which a ball that only just clears the steepest floor does not.
	if _, rises := s.ray(start.snapped(), vector{-out.x, 1, -out.z}.scale(b.tread()).snapped()); rises {
		return false
	}
	_, rises := s.sweep(start.add(vector{y: b.tread()}), vector{}, body{radius: mul(b.tread(), floorLevel)}, slop)
	return !rises
}

// tread is the least depth of a stair. Anything narrower is part of the wall that it is on.
func (b body) tread() float64 { return min(mul(b.radius, 0.125), 0x1p-4) }

// ledgeHeight returns how far a contact that leans is above the floor before it, or infinity if
// there is none near. It looks in several places, since stairs may have gaps or slanted
// faces, and stops at the first that is within a step.
func (b *slider) ledgeHeight(s *scene, t touch) float64 {
	out, height := t.normal.level().unit(), math.Inf(1)
	// Each ray starts level with the bottom of the core, and so within the body, where nothing is solid.
	top := b.at.y - b.half
	depth := top - t.point.y + max(b.step, mul(b.radius, 0.5)) + b.scale()
	distances := [...]float64{mul(b.tread(), 0x1p-5), b.tread(), mul(b.scale(), 0.25), mul(b.scale(), 0.5), b.scale()}
	for i, distance := range distances {
		if i == 0 && t.normal.y < floorLevel {
			continue // the nearest place serves only to show that a slope goes on unbroken
		}
		over := t.point.add(out.scale(distance))
		floor, ok := s.floorUnder(vector{over.x, top, over.z}, depth)
		if !ok {
			continue
		}
		if distance <= b.tread() { // a slope so near is taken to run right up to the ledge
			floor.point.y += mul(floor.normal.dot(out), distance) / floor.normal.y
		}
		if height = min(height, t.point.y-floor.point.y); height <= b.step+slop {
			break
		}
	}
	return height
}

// floorUnder casts a ray down, and returns what it meets first if that slopes no more than a floor.
func (s *scene) floorUnder(from vector, depth float64) (touch, bool) {
	from, move := from.snapped(), vector{y: -depth}.snapped()
	c, hit := s.ray(from, move)
	return touch{from.add(move.scale(c.time)), c.normal}, hit && c.normal.y >= floorLevel
}
