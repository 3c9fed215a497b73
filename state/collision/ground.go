package collision

import (
	"slices"

	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/internal/clip"
)

// ground adds the solid under a heightfield: a box where it is level, and
// elsewhere two pillars to a square, split from its lowest x and z to its highest.
func (b *builder) ground(h *chunk.Heightfield) {
	if top, ok := b.level(float64(slices.Min(h.Heights)), float64(slices.Max(h.Heights))); ok {
		b.addBox(vector{}, vector{b.size, top, b.size})
		return
	}
	sample := func(column, row int) clip.Point {
		return clip.Point{
			mul(b.size, float64(column)) / float64(h.Columns-1),
			float64(h.Heights[column+h.Columns*row]),
			mul(b.size, float64(row)) / float64(h.Rows-1),
		}
	}
	for row := range h.Rows - 1 {
		extends := false // the last box is the square before this one
		for column := 0; column < h.Columns-1 && b.spend(1); column++ {
			p, q, r, s := sample(column, row), sample(column, row+1), sample(column+1, row+1), sample(column+1, row)
			top, level := b.level(min(p[1], q[1], r[1], s[1]), max(p[1], q[1], r[1], s[1]))
			switch {
			case !level:
				b.slope([]clip.Point{p, q, r})
				b.slope([]clip.Point{p, r, s})
			case extends:
				b.boxes[len(b.boxes)-1].high[0] = float32(r[0])
			default:
				b.addBox(vector{x: p[0], z: p[2]}, vector{r[0], top, r[2]})
			}
			extends = level
		}
	}
}

// level returns the top of ground whose heights run from low to high, if the
// part of it in the cube is a box. Ground at zero is a box with no thickness.
func (b *builder) level(low, high float64) (top float64, ok bool) {
	return min(low, b.size), low >= b.size || (low == high && low >= 0)
}

// slope adds the solid under a triangle whose corners may lie above or below the cube.
func (b *builder) slope(top []clip.Point) {
	var first, second [6]clip.Point
	if max(top[0][1], top[1][1], top[2][1]) > b.size {
		above := clip.Side(first[:0], top, 1, b.size, true)
		for i := range above {
			above[i][1] = b.size
		}
		b.addPillars(above, 0)
	}
	b.addPillars(clip.Side(second[:0], clip.Side(first[:0], top, 1, b.size, false), 1, 0, true), 0)
}
