package collision

const (
	// pushLimit is how far, in radii, a body may be pushed out of an overlap.
	pushLimit = 2
	// squeezeLimit is how far, in radii, a body is moved to get it out of a gap that is too narrow.
	squeezeLimit = 4
)

// getOut frees a body that starts inside something. A push does for a shallow overlap, and
// a search for the rest. It reports false if the body's core is in a solid with no way out in reach.
func (b *slider) getOut(s *scene) bool {
	pushed := *b
	coreIsClear := pushed.push(s)
	if coreIsClear && pushed.radius >= b.radius-slop {
		*b = pushed
		return true
	}
	// The search is for a body a little thinner, which fits a space of exactly the
	// body's size however that was rounded. A last push makes up the difference.
	e := escape{body: body{b.radius - slop/2, b.half}, start: b.at, limit: escapeLimit(s.size), squeezed: coreIsClear}
	if e.squeezed {
		e.limit = min(e.limit, mul(squeezeLimit, b.radius))
	}
	if !e.search(s) {
		*b = pushed
		return coreIsClear
	}
	b.at, b.travel = e.exit, min(b.travel, max(b.travel, escapeLimit(s.size))-e.distance)
	if !b.push(s) {
		return false
	}
	out := e.exit.sub(e.start).unit()
	coreEnd := vector{y: clamp(mul(out.y, 1/hair), -1, 1)}.scale(b.half)
	b.note(touch{b.at.sub(coreEnd).sub(out.scale(b.radius)), out}, out.y >= floorLevel)
	return true
}

// push moves the body out of what it overlaps, by the shortest way. A body
// with no room for that shrinks to fit, so it can leave but go no deeper.
// It reports false if the body's core is in a solid.
func (b *slider) push(s *scene) bool {
	var planes fence
	start, at, room := b.at, b.at, 0.0
	for range maxTurns {
		c, overlaps := s.sweep(at, vector{}, b.body, 2*exact)
		if !overlaps {
			b.at = at
			return true
		}
		if c.clearance < slop {
			break
		}
		if c.clearance > room+hair {
			b.at, room = at, c.clearance
		}
		depth := b.radius - c.clearance
		if depth > slop {
			b.note(touch{c.point(at), c.normal}, c.normal.y >= floorLevel)
		}
		planes.add(at.add(c.normal.scale(depth)), c.normal)
		push, ok := planes.nearest(start, vector{})
		if !ok || !(push.length() <= mul(pushLimit, b.radius)) {
			break
		}
		step, core := start.add(push).sub(at), body{mul(c.clearance, 0.5), b.half}
		if step.length() > core.radius {
			if blocker, blocked := s.sweep(at, step, core, hair); blocked {
				step = step.scale(blocker.time)
			}
		}
		at = at.add(step)
	}
	if room > 0 {
		b.shrink(s, room)
	}
	return room > 0
}

// shrink thins the body to a radius that fits. It keeps what it can of its
// height, so that being squeezed between walls does not sink it in the floor.
func (b *slider) shrink(s *scene, radius float64) {
	tall := body{radius, b.half + b.radius - radius}
	b.radius = radius
	for try := 0; try < 2 && tall.half > b.half; try++ {
		c, overlaps := s.sweep(b.at, vector{}, tall, 2*exact)
		if !overlaps {
			b.body = tall
			return
		}
		tall.half -= radius - c.clearance
	}
}
