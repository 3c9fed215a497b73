package collision

import "math"

const (
	// floorLevel is the least y in the normal of a floor: a slope of just over 45°.
	floorLevel = 0.7
	// pushLimit is how far, in radii, a body may be pushed out of an overlap.
	pushLimit = 2
	// maxTurns is how many surfaces may turn a body in one leg of a slide.
	maxTurns = 16
)

// travelLimit is the longest path that a slide may take.
func travelLimit(move vector) float64 {
	return vector{x: move.x, z: move.z}.length() + math.Abs(move.y)
}

// slider is a body on its way through a slide. It only ever moves along a line
// that has been swept, which is why it cannot pass through anything.
type slider struct {
	body
	at     vector
	travel float64 // what is left of travelLimit
	// graze grows by a hair with every sweep, so that what one sweep let the
	// body into does not stop the next.
	graze float64

	hit, wall, ceiling bool
	point, normal      vector
}

// answerSlide moves the body straight towards its goal, turning along what it
// meets. If it comes down on a floor, the rest of the move is a level walk and
// then a drop, so that gravity neither slows it nor drags it down a slope.
func (s *scene) answerSlide(q *Query) Answer {
	from, to := s.local(q.From), s.local(q.To)
	b := slider{body: q.body(), at: from, travel: travelLimit(q.move()) + slop}
	if !b.free(s) {
		return Answer{Hit: true, Point: q.From, Position: q.From}
	}
	goal := to.add(b.at.sub(from))
	onFloor := b.leg(s, goal, true)
	if onFloor && (goal.x != b.at.x || goal.z != b.at.z) {
		drop := vector{y: goal.y - b.at.y}
		b.leg(s, vector{goal.x, b.at.y, goal.z}, false)
		onFloor = b.leg(s, b.at.add(drop), true)
	}
	if !onFloor {
		feeler := b
		feeler.travel = footing
		onFloor = feeler.leg(s, b.at.sub(vector{y: footing}), true)
	}

	a := Answer{Hit: b.hit, Position: s.world(b.at), OnFloor: onFloor, OnWall: b.wall, OnCeiling: b.ceiling}
	if b.hit {
		a.Point, a.Normal = s.world(b.point), b.normal.vec()
	}
	// Give back the game's own numbers where only rounding has changed them.
	short, moved := b.at.sub(to).vec(), b.at.sub(from).vec()
	for axis := range a.Position {
		if math.Abs(short[axis]) <= exact {
			a.Position[axis] = q.To[axis]
		} else if math.Abs(moved[axis]) <= exact {
			a.Position[axis] = q.From[axis]
		}
	}
	a.Distance = vectorOf(a.Position).sub(vectorOf(q.From)).length()
	return a
}

// free pushes the body out of what it overlaps, by the shortest way. A body
// with no room for that shrinks to fit, so it can leave but go no deeper.
// It reports false if the body's core is in a solid.
func (b *slider) free(s *scene) bool {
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
			b.note(&c, at)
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

// leg moves the body as near to goal as the surfaces that it meets allow. With
// land set it stops, and reports true, on coming down on a floor.
func (b *slider) leg(s *scene, goal vector, land bool) bool {
	var planes fence
	move := goal.sub(b.at)
	for range maxTurns {
		length := move.length()
		if length <= exact || b.travel <= 0 {
			break
		}
		if length > b.travel {
			move, length = move.scale(b.travel/length), b.travel
		}
		b.graze += hair
		c, hit := s.sweep(b.at, move, b.body, b.graze)
		if !hit {
			b.at, b.travel = b.at.add(move), b.travel-length
			break
		}
		if c.inside() {
			break
		}
		b.at, b.travel = b.at.add(move.scale(c.time)), b.travel-mul(length, c.time)
		b.note(&c, b.at)
		wish := goal.sub(b.at)
		if land && c.normal.y >= floorLevel && wish.y <= 0 {
			return true
		}
		planes.add(b.at, c.normal)
		var ok bool
		move, ok = planes.nearest(b.at, wish)
		if ok && c.normal.y > hair && c.normal.y < floorLevel && move.y > max(wish.y, 0)+hair {
			// Too steep to climb: it stops the body as an upright wall would.
			planes.add(b.at, vector{x: c.normal.x, z: c.normal.z}.unit())
			move, ok = planes.nearest(b.at, wish)
		}
		if !ok {
			break
		}
	}
	return false
}

// note records a contact. A floor does not replace a wall or a ceiling, since
// a walking body meets the floor on every move.
func (b *slider) note(c *contact, centre vector) {
	switch {
	case c.normal.y <= -floorLevel:
		b.ceiling = true
	case c.normal.y < floorLevel:
		b.wall = true
	case b.wall || b.ceiling:
		return
	}
	b.hit, b.point, b.normal = true, c.point(centre), c.normal
}
