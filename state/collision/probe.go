package collision

import "math"

// probe is one search for the first or nearest shape. Times are shares of move.
type probe struct {
	kind       Kind // Raycast or Sweep, which need not move; or Overlap, which only fills deepest
	from, move vector
	body
	size    float64 // of a chunk
	graze   float64 // how deep a swept body may go without hitting
	seam    float64 // how far a ray may pass from a triangle's edge and hit
	instant float64 // a hair, as a time

	pad     vector  // how far from its path the probe can meet anything
	length  float64 // of move
	inverse vector  // of move, and finite

	ahead, behind vector // local, plus and minus pad
	local         vector // from, measured from the corner of the chunk being searched

	deepest *exits

	found bool
	best  contact
	limit float64 // nothing that is reached later can beat best
}

// contact is a meeting with a shape. Its normal is zero if the ray's start or
// the body's core is in the shape, and then so is all the rest.
type contact struct {
	rank      float64 // time, or a little later for a contact that should lose a tie
	time      float64
	clearance float64 // between the shape and the body's core
	normal    vector
	height    float64 // of the core's nearest point, above the centre
}

func (c *contact) inside() bool { return c.normal == vector{} }

// beats is a total order, so the best contact is the same in any order of search.
func (c *contact) beats(other *contact) bool {
	switch {
	case c.rank != other.rank:
		return c.rank < other.rank
	case c.clearance != other.clearance:
		return c.clearance < other.clearance
	case c.normal != other.normal:
		return c.normal.before(other.normal)
	case c.time != other.time:
		return c.time < other.time
	case math.Abs(c.height) != math.Abs(other.height):
		return math.Abs(c.height) < math.Abs(other.height)
	}
	return c.height < other.height
}

// enter moves the probe to the chunk whose lowest corner is given.
func (p *probe) enter(corner vector) {
	p.local = p.from.sub(corner)
	p.ahead, p.behind = p.local.add(p.pad), p.local.sub(p.pad)
}

// reaches reports whether the probe comes near a box in time to matter, and when.
func (p *probe) reaches(low, high vector) (float64, bool) {
	first, last := p.span(low, high)
	return timeOf(first), first <= last
}

func timeOf(bits int64) float64 { return math.Float64frombits(uint64(bits)) }

// span returns the bits of the first and last times, up to limit, at which the
// probe is near a box. Comparing bits needs no branch: times from zero up keep their
// order, and the rest stay below them.
func (p *probe) span(low, high vector) (first, last int64) {
	firstX, lastX := slab(low.x-p.ahead.x, high.x-p.behind.x, p.inverse.x)
	firstY, lastY := slab(low.y-p.ahead.y, high.y-p.behind.y, p.inverse.y)
	firstZ, lastZ := slab(low.z-p.ahead.z, high.z-p.behind.z, p.inverse.z)
	return max(firstX, firstY, firstZ, 0), min(lastX, lastY, lastZ, int64(math.Float64bits(p.limit)))
}

// slab returns the bits of the times between which a move from zero lies from low to high.
func slab(low, high, inverse float64) (first, last int64) {
	a, b := int64(math.Float64bits(low*inverse)), int64(math.Float64bits(high*inverse))
	return min(a, b), max(a, b)
}

func invert(v float64) float64 {
	if math.Abs(v) < 0x1p-200 {
		return 0x1p200
	}
	return 1 / v
}

// try tests shape i of s, and keeps the contact if it is the best so far.
func (p *probe) try(s *shapes, i int) {
	first, last := p.span(s.bounds(i))
	if first > last {
		return
	}
	if p.kind == Overlap {
		p.keepIfDeepest(s, i)
		return
	}
	var c contact
	var ok bool
	switch t := i - len(s.boxes); {
	case p.kind != Raycast:
		c, ok = p.touch(s, i)
	case t < 0:
		c, ok = p.rayBox(&s.boxes[i])
	case t < len(s.triangles):
		c, ok = p.rayTriangle(&s.triangles[t])
	default:
		c, ok = p.rayPillar(&s.pillars[t-len(s.triangles)])
	}
	// Rounding can put a contact beyond the tip of a thin shape. Refusing those
	// also means that skipping what is reached after limit never skips the best.
	switch {
	case !ok || c.time < timeOf(first) || c.time > timeOf(last):
	case c.inside():
		p.found, p.best, p.limit = true, contact{}, -1
	case !p.found || c.beats(&p.best):
		p.found, p.best, p.limit = true, c, min(p.limit, c.rank+0) // never -0, whose bits are negative
	}
}

// touch finds when the body first touches a shape that it would go deeper into
// than graze. Along a line the distance to a convex shape is convex, so
// Newton's method closes in on that moment and never steps past it.
func (p *probe) touch(s *shapes, i int) (c contact, touched bool) {
	deep, time := p.radius-p.graze, 0.0
	for range 64 {
		centre := p.local.add(p.move.scale(time))
		gap, height := s.gap(i, centre, p.half)
		clearance := gap.length()
		if clearance <= hair {
			return c, true
		}
		normal := gap.over(clearance)
		if !touched && clearance <= p.radius+exact {
			c, touched = contact{time, time, clearance, normal, height}, true
		}
		if clearance <= deep+exact {
			break
		}
		speed, goal := -normal.dot(p.move), p.radius
		if speed <= 0 || clearance-mul(speed, 1-time) > deep {
			return contact{}, false
		}
		if touched {
			goal = deep
		}
		time += (clearance - goal) / speed
		if !touched && time > p.limit {
			return contact{}, false
		}
	}
	return c, touched
}
