package assemble

import (
	"maps"
	"math"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
)

const (
	// MaxCells bounds the tiles or voxels that a map places.
	MaxCells = 1 << 27
	// maxVolume bounds the boxes around them, which take time even where empty.
	maxVolume = 1 << 32

	listedCellBytes = 12 // with a slice's room to grow
	blockBytes      = 256
)

// Layer collects one layer's cells. A cell has a kind, which is the reader's own
// number for a tile.
type Layer struct {
	world  *World
	header *chunk.Layer
	tile   func(kind uint32) chunk.Tile
	blocks map[chunk.Coord]*block
	latest *block // of the latest Set
	origin [3]int // of latest's chunk
}

// block is one layer's cells in one chunk: at first as a list, later as a grid.
type block struct {
	header    *chunk.Layer
	tile      func(kind uint32) chunk.Tile
	low, high [3]int // inclusive
	list      []cell
	grid      []uint16
	kinds     []uint32 // ascending; n in grid is kinds[n-1]
}

type cell struct {
	at   uint32 // ten bits each for x, y and z, which chunk.MaxSize allows
	kind uint32
}

// BeginLayer starts a layer with header's name, class, offset and properties. tile may
// be called until Finish returns.
func (w *World) BeginLayer(header chunk.Layer, tile func(kind uint32) chunk.Tile) *Layer {
	return &Layer{world: w, header: &header, tile: tile, blocks: map[chunk.Coord]*block{}}
}

// Set fills a cell, in place of whatever the layer had there.
func (l *Layer) Set(at [3]int, kind uint32) error {
	size := uint(l.world.size)
	if l.latest == nil || uint(at[0]-l.origin[0]) >= size || uint(at[1]-l.origin[1]) >= size || uint(at[2]-l.origin[2]) >= size {
		if err := l.enter([3]float64{float64(at[0]), float64(at[1]), float64(at[2])}); err != nil {
			return err
		}
	}
	b, packed := l.latest, 0
	for i := range at {
		n := at[i] - l.origin[i]
		b.low[i], b.high[i] = min(b.low[i], n), max(b.high[i], n)
		packed = packed<<10 | n
	}
	b.list = append(b.list, cell{uint32(packed), kind})
	return l.world.job.Spend(listedCellBytes)
}

func (l *Layer) enter(at [3]float64) error {
	w := l.world
	coord := chunk.CoordOf(at, w.size)
	if !coord.Valid() {
		return w.errTooFar(at)
	}
	for i := range coord {
		l.origin[i] = int(coord[i]) * w.size
	}
	if l.latest = l.blocks[coord]; l.latest != nil {
		return nil
	}
	p, err := w.part(coord)
	if err != nil {
		return err
	}
	l.latest = &block{header: l.header, tile: l.tile, low: [3]int{w.size, w.size, w.size}}
	l.blocks[coord], p.blocks = l.latest, append(p.blocks, l.latest)
	return w.job.Spend(blockBytes)
}

// End follows the last Set. It turns each list into a grid where that is smaller.
func (l *Layer) End() error {
	w := l.world
	for _, b := range l.blocks {
		w.volume += int64(b.volume())
		if w.volume > maxVolume {
			return roles.TooLarge.Errorf("its cells are scattered through more than %d cubic metres; use a smaller --chunk-size", int64(maxVolume))
		}
		if listed := len(b.list) * listedCellBytes; 2*b.volume() < listed {
			if err := b.fill(); err != nil {
				return err
			}
			if err := w.job.Spend(2*len(b.grid) + 4*len(b.kinds) - listed); err != nil {
				return err
			}
		}
		if err := w.job.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (b *block) dim() [3]int {
	return [3]int{b.high[0] - b.low[0] + 1, b.high[1] - b.low[1] + 1, b.high[2] - b.low[2] + 1}
}

func (b *block) volume() int {
	dim := b.dim()
	return dim[0] * dim[1] * dim[2]
}

// fill makes the grid. Its palette is sorted and holds only what shows, so that
// equal content gives equal chunks in whatever order it was set.
func (b *block) fill() error {
	dim := b.dim()
	b.grid = make([]uint16, b.volume())
	numbers := map[uint32]uint16{}
	var kind uint32
	var number uint16 // kind's
	for _, c := range slices.Backward(b.list) {
		x, y, z := int(c.at>>20)-b.low[0], int(c.at>>10&1023)-b.low[1], int(c.at&1023)-b.low[2]
		slot := &b.grid[x+dim[0]*(z+dim[2]*y)]
		if *slot != 0 {
			continue
		}
		if number == 0 || c.kind != kind {
			kind, number = c.kind, numbers[c.kind]
		}
		if number == 0 {
			if len(numbers) == math.MaxUint16 {
				return roles.TooLarge.Errorf("it has more than %d kinds of tile in one chunk; use a smaller --chunk-size", math.MaxUint16)
			}
			number = uint16(len(numbers) + 1)
			numbers[kind] = number
		}
		*slot = number
	}
	b.list, b.kinds = nil, slices.Sorted(maps.Keys(numbers))
	sorted := make([]uint16, len(numbers)+1)
	for i, kind := range b.kinds {
		sorted[numbers[kind]] = uint16(i + 1)
	}
	for i, number := range b.grid {
		b.grid[i] = sorted[number]
	}
	return nil
}

func (b *block) layer() (chunk.Layer, error) {
	if b.grid == nil {
		if err := b.fill(); err != nil {
			return chunk.Layer{}, err
		}
	}
	l := *b.header
	l.Min, l.Dim, l.Cells, l.Palette = b.low, b.dim(), b.grid, make([]chunk.Tile, len(b.kinds))
	for i, kind := range b.kinds {
		l.Palette[i] = b.tile(kind)
	}
	return l, nil
}
