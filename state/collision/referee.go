package collision

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/worldnode/worldnode/state/chunk"
)

// tolerance is how far, in metres or in the length of a normal, an answer over
// merged boxes may be from one over the cells that they were merged from.
const tolerance = 1e-4

// Mismatch is an answer that the referee disputes.
type Mismatch struct {
	Query Query  `json:"query"`
	Got   Answer `json:"got"`
	Want  Answer `json:"want"`
	Why   string `json:"why"`
}

// Referee answers q again the slow way, with no index, trying every cell and
// triangle of the source, and returns nil if got agrees. chunks holds the
// written chunks in q's Reach. An answer that is NotReady claims nothing, and
// is not disputed; nor is one that reaches more cells of a chunk than a chunk
// may have shapes.
func Referee(chunkSize int, chunks map[chunk.Coord]*chunk.Chunk, q Query, got Answer) *Mismatch {
	if got.NotReady || q.Check(chunkSize) != nil {
		return nil
	}
	within := func(s scene, p probe) (*referee, error) {
		return newReferee(chunkSize, chunks, func(c chunk.Coord, cell *box) bool {
			p.enter(s.corner(c))
			_, reached := p.reaches(cell.bounds())
			return reached
		})
	}
	// Only a slide that starts inside something needs the many cells that its way out may pass.
	r, err := within(q.extentWith(chunkSize, 0))
	if err == nil && q.Kind == Slide && r.answer(Query{Kind: Overlap, From: q.From, Radius: q.Radius, Height: q.Height}, r.cells).Hit {
		r, err = within(q.extent(chunkSize))
	}
	if err != nil {
		return nil
	}
	return r.judge(q, got)
}

// placed is a chunk's shapes, with no index.
type placed struct {
	coord chunk.Coord
	shapes
}

func (s *scene) searchPlain(p *probe) {
	for i := range s.plain {
		p.enter(s.corner(s.plain[i].coord))
		for shape := range s.plain[i].count() {
			p.try(&s.plain[i].shapes, shape)
		}
	}
}

type referee struct {
	size   int
	chunks map[chunk.Coord]*chunk.Chunk
	// near tells which cells of a chunk are worth listing: a chunk may have millions.
	near     func(chunk.Coord, *box) bool
	others   []placed // every shape but whole cells
	cells    []placed // a box for each solid cell that is near
	hasCells bool
}

func newReferee(chunkSize int, chunks map[chunk.Coord]*chunk.Chunk, near func(chunk.Coord, *box) bool) (*referee, error) {
	r := &referee{size: chunkSize, chunks: chunks, near: near}
	for _, coord := range slices.SortedFunc(maps.Keys(chunks), chunk.Coord.Compare) {
		c := chunks[coord]
		if c == nil {
			continue
		}
		others, cells := builder{size: float64(c.Size)}, builder{}
		others.allButCells(c)
		for i := range c.Layers {
			eachCell(&c.Layers[i], paletteTable(&c.Layers[i], fillsCell), func(_ uint16, corner vector) bool {
				if cell := cellAt(corner); near(coord, &cell) {
					cells.boxes = append(cells.boxes, cell)
				}
				return cells.spend(0)
			})
		}
		if err := cmp.Or(others.err(), cells.err()); err != nil {
			return nil, err
		}
		r.others, r.cells = append(r.others, placed{coord, others.shapes}), append(r.cells, placed{coord, cells.shapes})
		r.hasCells = r.hasCells || cells.count() > 0
	}
	return r, nil
}

func cellAt(corner vector) box { return box{corner.narrow(), corner.add(vector{1, 1, 1}).narrow()} }

func (r *referee) answer(q Query, cells []placed) Answer {
	s := newScene(&q, r.size)
	s.plain = slices.Concat(r.others, cells)
	return s.answer(&q)
}

func (r *referee) judge(q Query, got Answer) *Mismatch {
	want := r.answer(q, r.cells)
	why := difference(got, want)
	switch {
	case got == want:
		return nil
	case !r.hasCells && why == "":
		why = "the same shapes gave different bits"
	case r.hasCells && (why == "" || r.tied(q, got, want)):
		return nil
	}
	return &Mismatch{q, got, want, why}
}

// difference names the first way in which two answers differ beyond tolerance.
func difference(got, want Answer) string {
	apart := func(a, b Vec) bool { return !(vectorOf(a).sub(vectorOf(b)).length() <= tolerance) }
	switch {
	case got.Hit != want.Hit:
		return "only one of them hits"
	case !(math.Abs(got.Distance-want.Distance) <= tolerance):
		return "the distances differ"
	case apart(got.Position, want.Position):
		return "the positions differ"
	case apart(got.Normal, want.Normal):
		return "the normals differ"
	case apart(got.Point, want.Point):
		return "the points differ"
	case got.OnFloor != want.OnFloor || got.OnWall != want.OnWall || got.OnCeiling != want.OnCeiling:
		return "floor, wall or ceiling differ"
	}
	return ""
}

// tied reports whether got differs from want only because merging settled a tie
// or a graze the other way. Then it must hold up against the cells, and be
// exactly what the merged boxes give with no index.
func (r *referee) tied(q Query, got, want Answer) bool {
	return r.possible(q, got, want) && got == r.answer(q, r.merged())
}

func (r *referee) possible(q Query, got, want Answer) bool {
	depth := func(at Vec, radius float64) float64 {
		return r.answer(Query{Kind: Overlap, From: at, Radius: radius, Height: 2 * (q.body().half + radius)}, r.cells).Distance
	}
	if q.Kind != Sweep && q.Kind != Slide {
		return got.Hit == want.Hit && math.Abs(got.Distance-want.Distance) <= tolerance
	}
	if depth(got.Position, q.Radius) > max(depth(q.From, q.Radius), slop)+tolerance {
		return false
	}
	// A sweep that hits ends touching something.
	return q.Kind == Slide || !got.Hit || depth(got.Position, q.Radius+slop+tolerance) > 0
}

// merged returns the builder's boxes for each chunk in which they hold exactly
// the solid cells, and the cells themselves for any other.
func (r *referee) merged() []placed {
	merged := slices.Clone(r.cells)
	for i := range merged {
		var b builder
		b.mergedCells(r.chunks[merged[i].coord])
		if maps.Equal(r.cellsOf(merged[i].coord, b.boxes), r.cellsOf(merged[i].coord, merged[i].boxes)) {
			merged[i].shapes = b.shapes
		}
	}
	return merged
}

func (r *referee) cellsOf(coord chunk.Coord, boxes []box) map[box]bool {
	cells := map[box]bool{}
	for _, b := range boxes {
		for x := b.low[0]; x < b.high[0]; x++ {
			for y := b.low[1]; y < b.high[1]; y++ {
				for z := b.low[2]; z < b.high[2]; z++ {
					if cell := cellAt(widen([3]float32{x, y, z})); r.near(coord, &cell) {
						cells[cell] = true
					}
				}
			}
		}
	}
	return cells
}
