package collision

import "github.com/worldnode/worldnode/state/chunk"

// Chunks is where a [World] finds a map's collision.
type Chunks interface {
	// At returns nil and true for an unwritten chunk, which is empty, and false
	// for one that is written but not here yet. One query may ask for a chunk
	// several times, and should get the same each time.
	At(c chunk.Coord) (f *Flat, ready bool)
}

// World answers queries about one map, all of whose chunks have ChunkSize. It
// is safe for concurrent use if Chunks is.
type World struct {
	ChunkSize int
	Chunks    Chunks
}

// Answer answers a query that has passed [Query.Check], without allocating.
// It says NotReady if a chunk that could change the answer is not ready.
func (w World) Answer(q Query) Answer {
	if q.checkNumbers(w.ChunkSize) != nil {
		return Answer{}
	}
	s := newScene(&q, w.ChunkSize)
	s.chunks = w.Chunks
	return s.answer(&q)
}

func (s *scene) answer(q *Query) (a Answer) {
	switch q.Kind {
	case Point, Raycast:
		a = s.answerRay(q)
	case Overlap:
		a = s.answerOverlap(q)
	case Sweep:
		a = s.answerSweep(q)
	case Slide:
		a = s.answerSlide(q)
	}
	if s.notReady {
		return Answer{NotReady: true, Missing: s.missing}
	}
	return a
}

func (s *scene) answerRay(q *Query) Answer {
	from, move := s.local(q.From).snapped(), vector{}
	if q.Kind == Raycast {
		move = s.local(q.To).snapped().sub(from)
	}
	c, hit := s.ray(from, move)
	if !hit {
		return Answer{}
	}
	if c.time == 0 && !c.inside() {
		// The ray starts on a face, which may be one that another solid covers.
		if _, covered := s.ray(from.add(c.normal.scale(16*hair)).snapped(), vector{}); covered {
			c = contact{}
		}
	}
	at := s.world(from.add(move.scale(c.time)).snapped())
	for axis := range at {
		if c.time == 0 || q.From[axis] == q.To[axis] {
			at[axis] = q.From[axis]
		}
	}
	return Answer{Hit: true, Point: at, Normal: c.normal.vec(), Distance: vectorOf(at).sub(vectorOf(q.From)).length()}
}

func (s *scene) answerOverlap(q *Query) Answer {
	from := s.local(q.From)
	c, hit := s.sweep(from, vector{}, q.body(), slop)
	if !hit {
		return Answer{}
	}
	return Answer{Hit: true, Point: s.world(c.point(from)), Normal: c.normal.vec(), Distance: q.Radius - c.clearance}
}

func (s *scene) answerSweep(q *Query) Answer {
	from, move := s.local(q.From), q.move()
	c, hit := s.sweep(from, move, q.body(), slop)
	if !hit {
		return Answer{Position: q.To, Distance: move.length()}
	}
	moved := move.scale(c.time)
	return Answer{
		Hit:      true,
		Point:    s.world(c.point(from.add(moved))),
		Normal:   c.normal.vec(),
		Distance: mul(c.time, move.length()),
		Position: vectorOf(q.From).add(moved).vec(),
	}
}

func (s *scene) ray(from, move vector) (contact, bool) {
	var p probe
	s.aim(&p, Raycast, from, move, body{})
	if p.length > 0 {
		p.instant = min(hair/p.length, slop/8)
	}
	s.search(&p)
	return p.best, p.found
}

// sweep finds the first shape that the body would go deeper into than graze.
// Of several that it is in from the start, it finds the deepest.
func (s *scene) sweep(from, move vector, b body, graze float64) (contact, bool) {
	var p probe
	s.aim(&p, Sweep, from, move, b)
	p.graze = graze
	s.search(&p)
	return p.best, p.found
}

// point returns where on the shape the contact is, for a body at centre.
func (c *contact) point(centre vector) vector {
	return centre.add(vector{y: c.height}).sub(c.normal.scale(c.clearance))
}
