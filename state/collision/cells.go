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
		x, cells := layer.Min[0]-g.corner[0], layer.Cells[r*layer.Dim[0]:][:layer.Dim[0]]
		for len(cells) > 0 {
			n, word := min(len(cells), 64-x%64), uint64(0)
			for i := n - 1; i >= 0; i-- {
				word = word<<1 | uint64(solid[cells[i]])
			}
			row[x/64] |= word << (x % 64)
			x, cells = x+n, cells[n:]
		}
	}
}

// take clears the cells from x up to end, in some rows of one level, if all are set. It reports whether they were.
func (g *grid) take(x, end, y, z, rows int) bool {
	level := g.bits[(y*g.dim[2]+z)*g.words:][:rows*g.words]
	first, last := x/64, (end-1)/64
	for word := first; word <= last; word++ {
		mask := maskOf(word, x, end)
		for i := word; i < len(level); i += g.words {
			if level[i]&mask != mask {
				return false
			}
		}
	}
	for word := first; word <= last; word++ {
		mask := maskOf(word, x, end)
		for i := word; i < len(level); i += g.words {
			level[i] &^= mask
		}
	}
	return true
}

// maskOf returns the bits of one of a row's words that stand for the cells from x up to end.
func maskOf(word, x, end int) uint64 {
	return ^uint64(0) << uint(max(x-word*64, 0)) & (^uint64(0) >> uint(max(word*64+64-end, 0)))
}

// runEnd returns the first cell from x on that is not set in a row.
func runEnd(row []uint64, x int) int {
	for x < 64*len(row) {
		ones := bits.TrailingZeros64(^(row[x/64] >> (x % 64)))
		if ones == 0 {
			break
		}
		x += ones
	}
	return x
}

// mergedCells covers the solid cells with boxes that do not overlap. Each
// starts at the first cell left, and grows along x, then z, then y.
func (b *builder) mergedCells(c *chunk.Chunk) {
	g := solidCells(c)
	for y := range g.dim[1] {
		for z := range g.dim[2] {
			row := g.row(y, z)
			for word := range row {
				for row[word] != 0 && b.spend(0) {
					b.boxes = append(b.boxes, g.takeBox(word*64+bits.TrailingZeros64(row[word]), y, z))
				}
			}
		}
	}
}

func (g *grid) takeBox(x, y, z int) box {
	end, depth, height := runEnd(g.row(y, z), x), 0, 1
	for z+depth < g.dim[2] && g.take(x, end, y, z+depth, 1) {
		depth++
	}
	for y+height < g.dim[1] && g.take(x, end, y+height, z, depth) {
		height++
	}
	return box{g.place([3]int{x, y, z}), g.place([3]int{end, y + height, z + depth})}
}

func (g *grid) place(cell [3]int) [3]float32 {
	return [3]float32{float32(g.corner[0] + cell[0]), float32(g.corner[1] + cell[1]), float32(g.corner[2] + cell[2])}
}
