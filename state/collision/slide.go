package collision

import "math"

const (
	// floorLevel is the least y in the normal of a floor: a slope of just over 45°.
	floorLevel = 0.7
	// maxTurns is how many surfaces may turn a body in one leg of a slide.
	maxTurns = 16
)

// travelLimit is the longest path that a slide may take, not counting its steps up and down.
func travelLimit(move vector) float64 { return move.level().length() + math.Abs(move.y) }

// slider is a body on its way through a slide. Once it is out of what it started
// in, it only ever moves along a line that has been swept, which is why it cannot
// pass through anything. A move that may have to be taken back is made on a copy.
type slider struct {
	body
	step   float64 // the highest ledge that it walks up
	at     vector
	travel float64 // how much further its legs may go
	// graze grows by a hair with every sweep, so that what one sweep let the
	// body into does not stop the next.
	graze float64

	standing bool
	ground   touch // what it stands on, or last stood on
	blocked  bool
	obstacle touch // the lowest wall that has blocked it
	met
}

// touch is a point on a surface, and the direction from there to the body's core.
type touch struct{ point, normal vector }

// met is what the answer says of the surfaces that were in the body's way.
type met struct {
	hit, wall, ceiling bool
	last               touch
}

// note records a contact. A floor does not replace a wall or a ceiling, since
// a walking body meets the floor on every move.
func (m *met) note(t touch, floor bool) {
	switch {
	case t.normal.y <= -floorLevel:
		m.ceiling = true
	case !floor:
		m.wall = true
	case m.wall || m.ceiling:
		return
	}
	m.hit, m.last = true, t
}

// answerSlide moves the body straight towards its goal, turning along what it
// meets. If it stands on a floor or comes down on one, the rest of the move is a
// walk and then a drop, so that gravity neither slows it nor drags it down a slope.
func (s *scene) answerSlide(q *Query) Answer {
	from, to, move := s.local(q.From), s.local(q.To), q.move()
	b := slider{body: q.body(), step: q.step(), at: from, travel: travelLimit(move) + slop}
	if !b.getOut(s) {
		return Answer{Hit: true, Point: q.From, Position: q.From}
	}
	goal := to.add(b.at.sub(from))
	if move.y <= 0 && b.feel(s) || b.leg(s, goal, falling) {
		fall := min(goal.y-b.at.y, 0)
		b.walk(s, goal.sub(b.at).level(), climbLimit(move, b.step))
		// Steps down count towards the fall, and steps up do not add to it.
		if fall = max(fall, goal.y-b.at.y); fall < 0 {
			b.standing = b.leg(s, b.at.add(vector{y: fall}), falling)
		}
	}
	onFloor := b.standing || b.feel(s)

	a := Answer{Hit: b.hit, Position: s.world(b.at), OnFloor: onFloor, OnWall: b.wall, OnCeiling: b.ceiling}
	if b.hit {
		a.Point, a.Normal = s.world(b.last.point), b.last.normal.vec()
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

// gait is how a leg treats what is under the body.
type gait uint8

const (
	falling  gait = iota // it ends on a floor or a step, unless the body is rising
	walking              // it goes on up a floor
	hovering             // it goes up nothing, not even a floor
)

// leg moves the body as near to goal as the surfaces that it meets allow. It
// reports whether it has ended early because the body has come to stand on something.
func (b *slider) leg(s *scene, goal vector, g gait) bool {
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
		t, wish := touch{c.point(b.at), c.normal}, goal.sub(b.at)
		floor := b.isFloor(s, t)
		if g == falling && wish.y <= 0 && (floor || b.isStep(s, t)) {
			b.note(t, true)
			b.standing, b.ground = true, t
			return true
		}
		b.note(t, floor)
		if !floor && (!b.blocked || t.point.y < b.obstacle.point.y) {
			b.blocked, b.obstacle = true, t
		}
		planes.add(b.at, t.normal)
		var ok bool
		move, ok = planes.nearest(b.at, wish)
		if ok && (!floor || g == hovering) && t.leans() && move.y > max(wish.y, 0)+hair {
			// Not to be climbed: it stops the body as an upright wall would.
			planes.add(b.at, t.normal.level().unit())
			move, ok = planes.nearest(b.at, wish)
		}
		if !ok {
			break
		}
	}
	return false
}

// leans reports whether the surface faces both up and to a side.
func (t touch) leans() bool { return t.normal.y > hair && t.normal.level().length() > hair }

// dropped returns the body as it would be after a fall of up to depth, and whether it would then stand.
func (b *slider) dropped(s *scene, depth float64) (slider, bool) {
	fallen := *b
	fallen.travel = depth
	landed := fallen.leg(s, b.at.sub(vector{y: depth}), falling)
	return fallen, landed
}

// feel finds out whether the body stands on something, and does not move it.
func (b *slider) feel(s *scene) bool {
	fallen, landed := b.dropped(s, footing)
	b.standing, b.ground = landed, fallen.ground
	return landed
}
