package collision

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
)

// Kind says what a [Query] asks. The zero Kind asks nothing.
type Kind uint8

// The kinds of query.
const (
	Point   Kind = iota + 1 // is From inside a solid?
	Overlap                 // does the body at From overlap anything?
	Raycast                 // what does the line from From to To meet first?
	Sweep                   // what stops the body on its way from From to To?
	Slide                   // where does that body end if it slides along what it meets?
)

var kindNames = [...]string{Point: "point", Overlap: "overlap", Raycast: "raycast", Sweep: "sweep", Slide: "slide"}

const kindChoice = "use point, overlap, raycast, sweep or slide"

func (k Kind) known() bool   { return k >= Point && k <= Slide }
func (k Kind) hasBody() bool { return k == Overlap || k == Sweep || k == Slide }
func (k Kind) moves() bool   { return k == Raycast || k == Sweep || k == Slide }

func (k Kind) String() string {
	if !k.known() {
		return fmt.Sprintf("kind(%d)", uint8(k))
	}
	return kindNames[k]
}

// MarshalText returns the kind's name.
func (k Kind) MarshalText() ([]byte, error) {
	if !k.known() {
		return nil, roles.Invalid.Errorf("the query has no kind: %s", kindChoice)
	}
	return []byte(kindNames[k]), nil
}

// UnmarshalText reads a kind's name, in any letter case.
func (k *Kind) UnmarshalText(text []byte) error {
	for kind := Point; kind <= Slide; kind++ {
		if strings.EqualFold(string(text), kindNames[kind]) {
			*k = kind
			return nil
		}
	}
	return roles.Invalid.Errorf("%.40q is not a kind of query: %s", text, kindChoice)
}

// Query is one question about a map. Its body is a sphere, or an upright
// capsule if Height is more than twice Radius. From and To are the body's
// centre. Fields that the Kind does not use are ignored.
type Query struct {
	Kind   Kind    `json:"kind"`
	From   Vec     `json:"from"`
	To     Vec     `json:"to"`
	Radius float64 `json:"radius"`
	Height float64 `json:"height"` // of the whole capsule, caps included
	// Step is the highest ledge that a Slide walks up, and new(0.0) is none. If it is nil,
	// that is a capsule's radius, up to 0.35 m, or the 0.3 of its radius that a sphere rolls over.
	Step *float64 `json:"step,omitzero"`
}

// Answer is what a [Query] found. If NotReady is set, only Missing has meaning.
type Answer struct {
	Hit    bool `json:"hit"`
	Point  Vec  `json:"point"`  // on the surface that was met
	Normal Vec  `json:"normal"` // out of that surface; zero if the query starts inside a solid
	// Distance is how far the ray or the body got, or for Overlap how deep the
	// body is. It is zero for a ray that hits nothing.
	Distance float64 `json:"distance"`
	Position Vec     `json:"position"` // Sweep and Slide: where the centre ends

	OnFloor   bool `json:"on_floor"`   // Slide: the body ends standing on a floor
	OnWall    bool `json:"on_wall"`    // Slide: a wall was in its way
	OnCeiling bool `json:"on_ceiling"` // Slide: a ceiling was in its way

	NotReady bool        `json:"not_ready"`
	Missing  chunk.Coord `json:"missing"` // a chunk that the answer waits for
}

// Check refuses a query that has no meaning, or is beyond the limits, in a map
// whose chunks have the given size.
func (q Query) Check(chunkSize int) error {
	if err := q.checkNumbers(chunkSize); err != nil {
		return err
	}
	s, p := q.extent(chunkSize)
	across := func(move, pad float64) float64 { return (math.Abs(move)+pad+pad)/s.size + 2 }
	if across(p.move.x, p.pad.x)*across(p.move.y, p.pad.y)*across(p.move.z, p.pad.z) <= maxReach {
		return nil
	}
	count := 0
	s.walk(&p, func(chunk.Coord, float64) bool { count++; return count <= maxReach })
	if count > maxReach {
		return roles.TooLarge.Errorf("the %s reaches more than %d chunks: make it shorter, or its body smaller", q.Kind, maxReach)
	}
	return nil
}

func (q *Query) checkNumbers(chunkSize int) error {
	if !q.Kind.known() {
		return roles.Invalid.Errorf("the query has no kind: %s", kindChoice)
	}
	if chunkSize < 1 {
		return roles.Invalid.Errorf("a chunk size of %d has no meaning: it must be 1 or more", chunkSize)
	}
	edge := mul(chunk.MaxCoord+1, float64(chunkSize))
	for axis := range 3 {
		if !(math.Abs(q.From[axis]) <= edge) || (q.Kind.moves() && !(math.Abs(q.To[axis]) <= edge)) {
			return roles.Invalid.Errorf("the %s is outside the map: coordinates must be numbers within ±%.0f", q.Kind, edge)
		}
	}
	longest := float64(maxLength)
	if q.Kind == Slide {
		longest = maxSlide
	}
	switch length := q.move().length(); {
	case length > longest:
		return roles.TooLarge.Errorf("the %s is %.6g m long, and the limit is %g m: ask for it in parts", q.Kind, length, longest)
	case !q.Kind.hasBody():
		return nil
	case !(q.Radius >= minRadius) || math.IsInf(q.Radius, 0):
		return roles.Invalid.Errorf("the %s needs a radius of at least %g m, not %g: with no body, use point or raycast", q.Kind, minRadius, q.Radius)
	case !(q.Height >= 0) || math.IsInf(q.Height, 0):
		return roles.Invalid.Errorf("a height of %g has no meaning: give the capsule's whole height, or 0 for a sphere", q.Height)
	case q.Radius > maxRadius || q.Height > maxHeight:
		return roles.TooLarge.Errorf("the body is too large: its radius may be %d m and its height %d m", maxRadius, maxHeight)
	case q.Kind != Slide || q.Step == nil:
		return nil
	case !(*q.Step >= 0):
		return roles.Invalid.Errorf("a step of %g has no meaning: give the highest ledge that the body walks up, or 0 for none", *q.Step)
	case *q.Step > maxStep:
		return roles.TooLarge.Errorf("the step is %g m high, and the limit is %d m", *q.Step, maxStep)
	}
	return nil
}

// Reach yields every chunk that answering q may consult, nearest first. It
// yields nothing for a query that Check refuses.
func (q Query) Reach(chunkSize int) iter.Seq[chunk.Coord] {
	return func(yield func(chunk.Coord) bool) {
		if q.Check(chunkSize) != nil {
			return
		}
		type stop struct {
			coord      chunk.Coord
			time, away float64
		}
		stops := make([]stop, 0, 8)
		s, p := q.extent(chunkSize)
		s.walk(&p, func(c chunk.Coord, time float64) bool {
			gap, _ := s.cube.gap(p.from.sub(s.corner(c)), 0)
			stops = append(stops, stop{c, time, gap.length()})
			return true
		})
		slices.SortFunc(stops, func(a, b stop) int {
			return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.away, b.away), a.coord.Compare(b.coord))
		})
		for _, stop := range stops {
			if !yield(stop.coord) {
				return
			}
		}
	}
}

// extent returns a probe that covers every probe that answering q may make.
func (q *Query) extent(chunkSize int) (scene, probe) {
	return q.extentWith(chunkSize, escapeLimit(float64(chunkSize)))
}

// extentWith is extent for a body that is moved no further than escape to get it out of a solid.
func (q *Query) extentWith(chunkSize int, escape float64) (scene, probe) {
	s := newScene(q, chunkSize)
	b, move := q.body(), q.move()
	b.radius += 2 * footing
	if q.Kind == Slide {
		b.radius += mul(pushLimit, q.Radius) + max(travelLimit(move), escape) + strideMargin(q.body(), q.step())
		b.half += climbLimit(move, q.step()) + mul(q.Radius, 0.5) // the rays that measure a ledge go that far down
		move = vector{}
	}
	var p probe
	s.aim(&p, Sweep, s.local(q.From), move, b)
	return s, p
}

func (q *Query) move() vector {
	if !q.Kind.moves() {
		return vector{}
	}
	return vectorOf(q.To).sub(vectorOf(q.From))
}

func (q *Query) step() float64 {
	switch {
	case q.Step != nil:
		return *q.Step
	case q.body().half > 0:
		return min(q.Radius, defaultStep)
	}
	return mul(q.Radius, 1-floorLevel)
}

// body is everything within radius of its core: an upright line that reaches
// half above and below the centre.
type body struct{ radius, half float64 }

func (q *Query) body() body {
	if !q.Kind.hasBody() {
		return body{}
	}
	return body{q.Radius, max(0, mul(q.Height, 0.5)-q.Radius)}
}
