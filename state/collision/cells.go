package collision

import (
	"math/bits"
	"slices"

	"github.com/worldnode/worldnode/state/chunk"
)

// fillsCell reports whether the whole of a tile's cell collides.
func fillsCell(t *chunk.Tile) bool {
	return t.Solid || slices.ContainsFunc(t.Shapes, func(s chunk.Shape) bool {
		return s.Kind == chunk.Box && s.Min == [3]float32{} && s.Max == [3]float32{1, 1, 1}
	})
}

// paletteTable holds, for each number in a layer's cells, 1 if its tile passes
// the test. It is nil if none does.
func paletteTable(layer *chunk.Layer, test func(*chunk.Tile) bool) (table []uint8) {
	for i := range layer.Palette {
		if test(&layer.Palette[i]) {
			if table == nil {
				table = make([]uint8, len(layer.Palette)+1)
			}
			table[i+1] = 1
		}
	}
	return table
}

// eachCell visits the cells that a paletteTable marks, until visit returns false.
func eachCell(layer *chunk.Layer, table []uint8, visit func(n uint16, corner vector) bool) {
	if table == nil {
		return
	}
	for i, n := range layer.Cells {
		if table[n] == 0 {
			continue
		}
		x, z, y := i%layer.Dim[0], i/layer.Dim[0]%layer.Dim[2], i/layer.Dim[0]/layer.Dim[2]
		if !visit(n, vector{float64(layer.Min[0] + x), float64(layer.Min[1] + y), float64(layer.Min[2] + z)}) {
			return
		}
	}
}

// grid has a bit for each cell of a block, in rows along x.
type grid struct {
	corner, dim [3]int
	words       int // in a row
	bits        []uint64
}

func (g *grid) row(y, z int) []uint64 { return g.bits[(y*g.dim[2]+z)*g.words:][:g.words] }

// solidCells returns the cells that any layer fills.
func solidCells(c *chunk.Chunk) (g grid) {
	tables := make([][]uint8, len(c.Layers))
	g.corner = [3]int{c.Size, c.Size, c.Size}
	var end [3]int
	for i := range c.Layers {
		layer := &c.Layers[i]
		if tables[i] = paletteTable(layer, fillsCell); tables[i] != nil {
			for axis, first := range layer.Min {
				g.corner[axis], end[axis] = min(g.corner[axis], first), max(end[axis], first+layer.Dim[axis])
				g.dim[axis] = end[axis] - g.corner[axis]
			}
		}
	}
	g.words = (g.dim[0] + 63) / 64
	g.bits = make([]uint64, g.dim[1]*g.dim[2]*g.words)
	for i, solid := range tables {
		if solid != nil {
			g.paint(&c.Layers[i], solid)
		}
	}
	return g
}

func (g *grid) paint(layer *chunk.Layer, solid []uint8) {
	for r := range layer.Dim[1] * layer.Dim[2] {
		row := g.row(layer.Min[1]-g.corner[1]+r/layer.Dim[2], layer.Min[2]-g.corner[2]+r%layer.Dim[2])
		for i, n := range layer.Cells[r*layer.Dim[0]:][:layer.Dim[0]] {
			x := uint(layer.Min[0] - g.corner[0] + i)
			row[x/64] |= uint64(solid[n]) << (x % 64)
		}
	}
}

// take clears the cells from low up to high if all are set, and reports whether
// they were.
func (g *grid) take(low, high [3]int) bool {
	for _, clearing := range [...]bool{false, true} {
		for word := low[0] / 64; word*64 < high[0]; word++ {
			mask := ^uint64(0) << max(low[0]-word*64, 0) & (^uint64(0) >> max(word*64+64-high[0], 0))
			for y := low[1]; y < high[1]; y++ {
				for z := low[2]; z < high[2]; z++ {
					cells := &g.row(y, z)[word]
					if clearing {
						*cells &^= mask
					} else if *cells&mask != mask {
						return false
					}
				}
			}
		}
	}
	return true
}

// mergedCells covers the solid cells with boxes that do not overlap. Each
// starts at the first cell left, and grows along x, then z, then y.
func (b *builder) mergedCells(c *chunk.Chunk) {
	g := solidCells(c)
	for i := range g.bits {
		for g.bits[i] != 0 && b.spend(0) {
			r := i / g.words
			low := [3]int{i%g.words*64 + bits.TrailingZeros64(g.bits[i]), r / g.dim[2], r % g.dim[2]}
			high := [3]int{low[0] + 1, low[1] + 1, low[2] + 1}
			g.take(low, high)
			for _, axis := range [...]int{0, 2, 1} {
				for high[axis] < g.dim[axis] {
					from, to := low, high
					from[axis], to[axis] = high[axis], high[axis]+1
					if !g.take(from, to) {
						break
					}
					high = to
				}
			}
			b.boxes = append(b.boxes, box{g.place(low), g.place(high)})
		}
	}
}

func (g *grid) place(cell [3]int) [3]float32 {
	return [3]float32{float32(g.corner[0] + cell[0]), float32(g.corner[1] + cell[1]), float32(g.corner[2] + cell[2])}
}
