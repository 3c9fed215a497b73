package cells

import (
	"slices"

	"github.com/worldnode/worldnode/state/chunk"
)

// box is the cells from low to high, both included.
type box struct{ low, high [3]int }

func (b *box) include(at [3]int) {
	for i, n := range at {
		b.low[i], b.high[i] = min(b.low[i], n), max(b.high[i], n)
	}
}

func (b *box) dim() [3]int {
	return [3]int{b.high[0] - b.low[0] + 1, b.high[1] - b.low[1] + 1, b.high[2] - b.low[2] + 1}
}

// indexIn returns where a layer has one of its chunk's cells, or -1.
func indexIn(l *chunk.Layer, at [3]int) int {
	x, y, z := at[0]-l.Min[0], at[1]-l.Min[1], at[2]-l.Min[2]
	if uint(x) >= uint(l.Dim[0]) || uint(y) >= uint(l.Dim[1]) || uint(z) >= uint(l.Dim[2]) {
		return -1
	}
	return x + l.Dim[0]*(z+l.Dim[2]*y)
}

// layer is a chunk's layer that is copied when it is first written to.
type layer struct {
	chunk.Layer
	ownsCells bool
	palette   map[string]uint16 // its numbers, by the tiles' binary form; nil until it is needed
	numbers   map[int]uint16    // its numbers, by the patch's
}

// resize moves the layer's cells into a block that holds them.
func (l *layer) resize(b box) {
	old := l.Layer
	l.Min, l.Dim = b.low, b.dim()
	l.Cells, l.ownsCells = make([]uint16, l.Dim[0]*l.Dim[1]*l.Dim[2]), true
	for row := range old.Dim[1] * old.Dim[2] {
		start := [3]int{old.Min[0], old.Min[1] + row/old.Dim[2], old.Min[2] + row%old.Dim[2]}
		copy(l.Cells[indexIn(&l.Layer, start):], old.Cells[row*old.Dim[0]:][:old.Dim[0]])
	}
}

func (l *layer) set(i int, n uint16) {
	if l.Cells[i] == n {
		return
	}
	if !l.ownsCells {
		l.Cells, l.ownsCells = slices.Clone(l.Cells), true
	}
	l.Cells[i] = n
}

// number returns the layer's number for a patch's tile, which joins the palette if it is new. That is 0 if the palette is full.
// A negative inPatch asks for the tile as a solid cell.
func (l *layer) number(inPatch int, tile *chunk.Tile) uint16 {
	if n, known := l.numbers[inPatch]; known {
		return n
	}
	if l.palette == nil {
		l.Palette, l.palette, l.numbers = slices.Clip(l.Palette), map[string]uint16{}, map[int]uint16{}
		for i := range slices.Backward(l.Palette) {
			l.palette[encoded(&l.Palette[i])] = uint16(i + 1)
		}
	}
	t := *tile
	if inPatch < 0 {
		t.Solid, t.Shapes = true, nil
	}
	form := encoded(&t)
	if l.palette[form] == 0 && len(l.Palette) < maxTilesRead {
		l.Palette = append(l.Palette, t)
		l.palette[form] = uint16(len(l.Palette))
	}
	l.numbers[inPatch] = l.palette[form]
	return l.palette[form]
}

func encoded(t *chunk.Tile) string {
	form, _ := t.Encode() // it has been checked
	return string(form)
}
