package collision

import (
	"math"

	"github.com/worldnode/worldnode/state/chunk"
)

// scene is the map as one query sees it. Its vectors are measured from the
// corner of the chunk that the query starts in, so precision is the same
// everywhere in the map.
type scene struct {
	size   float64
	cube   box // one chunk, measured from its own corner
	home   [3]int64
	origin vector // of home, in world coordinates

	chunks Chunks
	plain  []placed // the referee's shapes, searched if chunks is nil

	notReady bool
	missing  chunk.Coord
}

func newScene(q *Query, chunkSize int) scene {
	size, edge := float64(chunkSize), float32(chunkSize)
	home := vector{math.Floor(q.From[0] / size), math.Floor(q.From[1] / size), math.Floor(q.From[2] / size)}
	return scene{
		size:   size,
		cube:   box{high: [3]float32{edge, edge, edge}},
		home:   [3]int64{int64(home.x), int64(home.y), int64(home.z)},
		origin: home.scale(size),
	}
}

func (s *scene) local(v Vec) vector { return vectorOf(v).sub(s.origin) }
func (s *scene) world(v vector) Vec { return v.add(s.origin).vec() }

func (s *scene) corner(c chunk.Coord) vector {
	return vector{float64(int64(c[0]) - s.home[0]), float64(int64(c[1]) - s.home[1]), float64(int64(c[2]) - s.home[2])}.scale(s.size)
}

// aim readies a new probe for a search.
func (s *scene) aim(p *probe, kind Kind, from, move vector, b body) {
	p.kind, p.from, p.move, p.body = kind, from, move, b
	p.size, p.seam, p.length, p.limit = s.size, mul(s.size, seamShare), move.length(), 1
	pad := b.radius + p.seam + p.seam
	p.pad = vector{pad, pad + b.half, pad}
	p.inverse = vector{invert(move.x), invert(move.y), invert(move.z)}
}

// search runs p through the map, and notes a chunk that is not ready if it
// could hold something better than what was found.
func (s *scene) search(p *probe) {
	if s.chunks == nil {
		s.searchPlain(p)
		return
	}
	var missing chunk.Coord
	waits := math.Inf(1)
	s.walk(p, func(c chunk.Coord, time float64) bool {
		switch f, ready := s.chunks.At(c); {
		case !ready && time < waits:
			missing, waits = c, time
		case ready && f != nil:
			f.search(p)
		}
		return true
	})
	if waits <= p.limit && !s.notReady {
		s.notReady, s.missing = true, missing
	}
}

// walk enters each chunk that p reaches and calls visit with the time at which
// it does. It goes slice by slice along the longest axis of the move, so that
// it can stop soon after a hit.
func (s *scene) walk(p *probe, visit func(c chunk.Coord, time float64) bool) {
	from, move, pad, inverse := p.from.vec(), p.move.vec(), p.pad.vec(), p.inverse.vec()
	span := func(axis int, first, last float64) (low, high int64) {
		a, b := from[axis]+mul(move[axis], first), from[axis]+mul(move[axis], last)
		if a > b {
			a, b = b, a
		}
		low = s.home[axis] + int64(math.Floor((a-pad[axis])/s.size))
		high = s.home[axis] + int64(math.Floor((b+pad[axis])/s.size))
		return max(low, -chunk.MaxCoord), min(high, chunk.MaxCoord)
	}
	long := 0
	for axis := 1; axis < 3; axis++ {
		if math.Abs(move[axis]) > math.Abs(move[long]) {
			long = axis
		}
	}
	u, v := (long+1)%3, (long+2)%3
	low, high := span(long, 0, 1)
	for n := int64(0); n <= high-low; n++ {
		slice := low + n
		if move[long] < 0 {
			slice = high - n
		}
		start := mul(float64(slice-s.home[long]), s.size) - from[long]
		first, last := mul(start-pad[long], inverse[long]), mul(start+s.size+pad[long], inverse[long])
		if first > last {
			first, last = last, first
		}
		first, last = clamp(first, 0, 1), clamp(last, 0, 1)
		if first > p.limit {
			return
		}
		uLow, uHigh := span(u, first, last)
		vLow, vHigh := span(v, first, last)
		for i := uLow; i <= uHigh; i++ {
			for j := vLow; j <= vHigh; j++ {
				var c chunk.Coord
				c[long], c[u], c[v] = int32(slice), int32(i), int32(j)
				p.enter(s.corner(c))
				if time, ok := p.reaches(s.cube.bounds()); ok && !visit(c, time) {
					return
				}
			}
		}
	}
}
