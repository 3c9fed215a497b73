package collision

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/worldnode/worldnode/state/internal/clip"
)

// side is an edge of an outline, from its lower x to its higher.
type side struct{ from, to vector }

func (s *side) zAt(x float64) float64 {
	if x == s.to.x {
		return s.to.z
	}
	return s.from.z + mul(s.to.z-s.from.z, x-s.from.x)/(s.to.x-s.from.x)
}

// strip is the area between two sides, from x onwards.
type strip struct {
	near, far int
	x         float64
}

// prism adds the solid under a level outline. It slices the outline along x at
// every corner and crossing, and fills between each pair of sides, so an outline
// may be concave, or touch or cross itself: a point is inside if a line from it
// to the outside crosses an odd number of sides.
func (b *builder) prism(outline []vector, bottom float64) {
	var sides []side
	cuts := []float64{0, b.size}
	for i, p := range outline {
		q := outline[(i+1)%len(outline)]
		if p.x > q.x {
			p, q = q, p
		}
		if p.x < q.x && q.x > 0 && p.x < b.size {
			sides, cuts = append(sides, side{p, q}), append(cuts, max(p.x, 0), min(q.x, b.size))
		}
	}
	slices.SortStableFunc(sides, func(s, t side) int { return cmp.Compare(s.from.x, t.from.x) })
	cuts = b.crossings(cuts, sides)
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)

	var across []int          // the sides that span this slice, by z
	var open, carried []strip // the strips of the last slice, and of this one
	next := 0                 // the first side not yet reached
	partner := make([]strip, len(sides))
	for i, x := range cuts {
		across = slices.DeleteFunc(across, func(s int) bool { return sides[s].to.x <= x || x == b.size })
		for ; next < len(sides) && sides[next].from.x <= x; next++ {
			across = append(across, next)
		}
		if !b.spend(len(across) * bits.Len(uint(len(across)))) {
			return
		}
		middle := mul(x+cuts[min(i+1, len(cuts)-1)], 0.5)
		slices.SortStableFunc(across, func(s, t int) int { return cmp.Compare(sides[s].zAt(middle), sides[t].zAt(middle)) })
		carried = carried[:0]
		for pair := across; len(pair) >= 2; pair = pair[2:] {
			carried = append(carried, strip{pair[0], pair[1], x})
			partner[pair[0]] = strip{pair[0], pair[1], x}
		}
		// A strip goes on for as long as the same two sides bound it.
		for _, s := range open {
			if partner[s.near] == (strip{s.near, s.far, x}) {
				partner[s.near] = s
			} else {
				b.fill(&sides[s.near], &sides[s.far], s.x, x, bottom)
			}
		}
		open = open[:0]
		for _, s := range carried {
			open = append(open, partner[s.near])
		}
	}
}

// crossings appends the x of each place in the cube where two sides cross.
func (b *builder) crossings(cuts []float64, sides []side) []float64 {
	const crossingWork = 64 // keeps the list of cuts small
	for i := range sides {
		for j := i + 1; j < len(sides) && sides[j].from.x < sides[i].to.x; j++ {
			if !b.spend(4) {
				return nil
			}
			low, high := sides[j].from.x, min(sides[i].to.x, sides[j].to.x)
			before, after := sides[i].zAt(low)-sides[j].zAt(low), sides[i].zAt(high)-sides[j].zAt(high)
			if mul(before, after) < 0 && b.spend(crossingWork) {
				cuts = append(cuts, clamp(low+mul(high-low, before/(before-after)), 0, b.size))
			}
		}
	}
	return cuts
}

func (b *builder) fill(near, far *side, from, to, bottom float64) {
	y := near.from.y
	top := []clip.Point{{from, y, near.zAt(from)}, {from, y, far.zAt(from)}, {to, y, far.zAt(to)}, {to, y, near.zAt(to)}}
	if top[0][2] == top[3][2] && top[1][2] == top[2][2] {
		if top[0][2] < top[1][2] {
			b.addBox(vector{from, bottom, top[0][2]}, vectorOf(top[2]))
		}
		return
	}
	var first, second [8]clip.Point
	b.addPillars(clip.Side(second[:0], clip.Side(first[:0], top, 2, 0, true), 2, b.size, false), bottom)
}
