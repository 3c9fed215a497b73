package cells

import (
	"cmp"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
)

// Cell is the one-metre cube whose lowest corner is At, in a map's coordinates, and what it is to hold. A nil Tile digs it out.
type Cell struct {
	At   [3]int
	Tile *chunk.Tile
}

// Batch is the edits of one call, checked as far as they can be without the map. It never changes.
type Batch struct {
	layer  string
	places [][3]int
	tiles  []uint16 // for each place, as in an edit
	table  []string
}

// NewBatch checks edits to one layer, or with "" to all that their cells hold. Of two edits of one cell, the later counts.
func NewBatch(layer string, cells []Cell) (*Batch, error) {
	if err := CheckCall(layer, len(cells)); err != nil {
		return nil, err
	}
	b := &Batch{layer: layer, places: make([][3]int, len(cells)), tiles: make([]uint16, len(cells))}
	tiles, numbers, size := table{limit: MaxCells}, map[*chunk.Tile]uint16{nil: 0}, 0
	for i, c := range cells {
		if _, known := numbers[c.Tile]; !known {
			encoded, err := c.Tile.Encode()
			if err != nil {
				return nil, roles.Invalid.Errorf("cells[%d]: %w", i, err)
			}
			if len(encoded) > maxTileSize {
				return nil, roles.TooLarge.Errorf("cells[%d]: the tile has %d bytes and the limit is %d; keep its larger properties in a key", i, len(encoded), maxTileSize)
			}
			before := len(tiles.names)
			numbers[c.Tile] = uint16(tiles.number(string(encoded)))
			size += (len(tiles.names) - before) * len(encoded)
		}
		b.places[i], b.tiles[i] = c.At, numbers[c.Tile]
	}
	if size > maxPaletteSize {
		return nil, roles.TooLarge.Errorf("the call's different tiles have %d bytes together and the limit is %d; split it", size, maxPaletteSize)
	}
	b.table = tiles.names
	return b, nil
}

// CheckCall refuses a call for too many cells, or for a layer that no chunk can have.
func CheckCall(layer string, cells int) error {
	switch {
	case cells > MaxCells:
		return roles.TooLarge.Errorf("the call has %d cells and the limit is %d; split it", cells, MaxCells)
	case len(layer) > maxLayerName:
		return roles.TooLarge.Errorf("the layer's name has %d bytes and the limit is %d", len(layer), maxLayerName)
	case !utf8.ValidString(layer):
		return roles.Invalid.Errorf("the layer's name %.60q is not UTF-8", layer)
	}
	return nil
}

// Size returns about how many bytes the batch holds.
func (b *Batch) Size() (size int) {
	for _, tile := range b.table {
		size += len(tile)
	}
	return size + 32*len(b.places)
}

// Locate returns the chunk that holds a cell, in a map whose chunks have some size, and the cell's place in that chunk.
func Locate(at [3]int, size int) (c chunk.Coord, within [3]int, err error) {
	for i, n := range at {
		if n < -chunk.MaxCoord*size || n >= (chunk.MaxCoord+1)*size {
			return c, within, roles.OutOfRange.Errorf("the cell %v is outside the map, whose cells run from %d to %d on each axis", at, -chunk.MaxCoord*size, (chunk.MaxCoord+1)*size-1)
		}
		within[i] = (n%size + size) % size
		c[i] = int32((n - within[i]) / size)
	}
	return c, within, nil
}

// stroke is a batch's edits of one chunk.
type stroke struct {
	at    chunk.Coord
	edits []edit // by cell, with no stamp yet
}

// strokes sorts the batch's edits into chunks of some size.
func (b *Batch) strokes(size int) ([]stroke, error) {
	byChunk, layer := map[chunk.Coord][]edit{}, uint8(min(len(b.layer), 1))
	for i, place := range slices.Backward(b.places) { // the first of equal cells is kept, below
		at, within, err := Locate(place, size)
		if err != nil {
			return nil, err
		}
		byChunk[at] = append(byChunk[at], edit{cell: uint32(within[0] + size*(within[2]+size*within[1])), tile: b.tiles[i], layer: layer})
	}
	strokes := make([]stroke, 0, len(byChunk))
	for _, at := range slices.SortedFunc(maps.Keys(byChunk), chunk.Coord.Compare) {
		edits := byChunk[at]
		slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.cell, b.cell) })
		strokes = append(strokes, stroke{at, slices.CompactFunc(edits, func(a, b edit) bool { return a.cell == b.cell })})
	}
	return strokes, nil
}

// patch returns one of the batch's strokes as a patch.
func (b *Batch) patch(s stroke, size int, at stamp) *patch {
	p := &patch{size: size, layers: []string{b.layer}, tiles: b.table, edits: slices.Clone(s.edits)}
	for i := range p.edits {
		p.edits[i].stamp = at
	}
	return p
}
