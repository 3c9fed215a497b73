package collision

import "math"

const (
	// maxStrides bounds the work of one walk. A longer one takes longer strides.
	maxStrides = 128
	// maxClimb bounds, in metres, how much more than its length one walk may rise or sink.
	maxClimb = 8
)

// scale is the length by which a body measures its strides and feels the ground around it.
func (b body) scale() float64 { return min(b.radius, 1) }

// climbLimit is how much more than its length a walk may rise or sink, which it does on steep stairs.
func climbLimit(move vector, step float64) float64 {
	if step == 0 {
		return 0
	}
	return step + step + min(mul(4, move.level().length()), maxClimb)
}

// strideMargin is how far one stride may look beyond where travelLimit lets the body
// go: it may settle by a step, lift by one, hover for its length, which is at most
// half a metre, come down by two, and from there probe by another and by its scale.
func strideMargin(b body, step float64) float64 {
	if step == 0 {
		return b.scale()
	}
	return mul(5, step) + 0.5 + b.scale() + 16*footing
}

// walk takes a standing body through a level move. It goes in strides so short that
// each meets one stair at most, so a long move ends where many short ones would.
func (b *slider) walk(s *scene, move vector, climb float64) {
	length := move.length()
	if length <= exact {
		return
	}
	if b.step == 0 {
		b.standing = false
		b.leg(s, b.at.add(move), walking)
		return
	}
	strides := min(math.Ceil(length/clamp(mul(b.step, 0.5), mul(b.scale(), 0.125), mul(b.scale(), 0.5))), maxStrides)
	start, walked := b.at, 0.0
	for range int(strides) {
		next := *b
		next.stride(s, move.over(strides))
		gone := next.at.sub(b.at).level().length()
		walked += gone
		if math.Abs(next.at.y-start.y) > walked+climb {
			return // which keeps the body within the query's Reach
		}
		next.travel = b.travel - gone
		*b = next
		if gone <= exact || b.travel <= 0 {
			return
		}
	}
}

// stride walks as far as it can, follows the ground down, and steps up whatever has blocked the rest.
func (b *slider) stride(s *scene, move vector) {
	before, goal := b.met, b.at.add(move)
	b.blocked = false
	b.leg(s, goal, walking)
	b.settle(s)
	if !b.blocked || !b.standing {
		return
	}
	rest := goal.sub(b.at).level()
	if rest.length() <= 2*slop {
		// The stride ends just as it meets something. If that is a stair, it is still no wall.
		if further, gain := b.stepped(s, before, b.step, move.unit().scale(footing)); gain > 0 {
			b.met = further.met
		}
		return
	}
	rest = rest.scale(min(1, move.length()/rest.length()))
	best, gain := b.stepped(s, before, b.step, rest)
	// A full lift can put the head against a lintel, and a full stride can end too far up a
	// slope that starts on the ledge. So try again just clear of the ledge, and just onto it.
	if gain == 0 || best.blocked {
		if lift := min(b.obstacleTop(s)-b.feet(), b.step); lift > slop {
			short := rest.scale(min(1, mul(b.scale(), 0.125)/rest.length()))
			if careful, carefulGain := b.stepped(s, before, lift, short); carefulGain > gain+slop {
				best, gain = careful, carefulGain
			}
		}
	}
	if gain > 0 {
		*b = best
	}
}

// settle keeps a body that was standing on the ground, if that has fallen away by no
// more than a step. It does not draw the body down around the edge of a higher drop.
func (b *slider) settle(s *scene) {
	if !b.standing {
		b.feel(s)
		return
	}
	fallen, landed := b.dropped(s, b.step+footing)
	if landed && b.at.y-fallen.at.y > footing {
		if landed = !fallen.isBrink(s, fallen.ground); landed {
			b.at, b.graze = fallen.at, fallen.graze
		}
	}
	b.standing, b.ground = landed, fallen.ground
}

// stepped returns the body as it would be if it were lifted, carried through move and set
// down, having met only before until then. gain is how far along move that takes it, and is
// zero if the step is of no use or is not allowed.
func (b *slider) stepped(s *scene, before met, lift float64, move vector) (after slider, gain float64) {
	after = *b
	after.travel = lift + slop
	after.leg(s, b.at.add(vector{y: lift + slop}), hovering)

	after.met, after.blocked, after.travel = before, false, move.length()
	after.leg(s, vector{b.at.x + move.x, after.at.y, b.at.z + move.z}, hovering)
	along := move.unit()
	if after.at.sub(b.at).dot(along) <= slop {
		return after, 0
	}

	after, landed := after.dropped(s, max(after.at.y-b.at.y, 0)+b.step)
	// The body's round bottom can come to rest on an edge that is well above its feet, so it is the
	// point under it that must be within a step. On a steep contact, isStep has measured that already.
	tooHigh := after.ground.normal.y >= floorLevel && after.ground.point.y-b.ground.point.y > b.step+slop
	if gain = after.at.sub(b.at).dot(along); !landed || tooHigh || gain <= slop {
		return after, 0
	}
	return after, gain
}

func (b *slider) feet() float64 { return b.at.y - b.half - b.radius }

// obstacleTop returns the height of the surface just behind the obstacle's face,
// or that of the body's feet if there is none near enough to matter.
func (b *slider) obstacleTop(s *scene) float64 {
	if b.obstacle.normal.level().length() <= hair {
		return b.feet()
	}
	behind := b.obstacle.point.sub(b.obstacle.normal.level().unit().scale(footing))
	if top, ok := s.floorUnder(vector{behind.x, b.feet() + b.step + b.scale(), behind.z}, b.step+b.scale()); ok {
		return top.point.y
	}
	return b.feet()
}
