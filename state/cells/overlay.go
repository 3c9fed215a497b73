package cells

import (
	"cmp"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/state/chunk"
)

// blockEdge cuts a large chunk into blocks. There, cells that lie outside their layer get a new
// layer of its name in each block, because one layer around them all could take gigabytes.
const blockEdge = 16

// Over returns a chunk with the edits laid over it. base has their size, or is nil where a map has no blob.
// It is not modified, and the result shares with it all that the edits leave alone.
//
// An edit that names no layer empties its cell in every layer, and puts its tile in the first.
func (e Edits) Over(base *chunk.Chunk) *chunk.Chunk { return e.Lay(base).Chunk }

// Lay is Over for a caller that will add later edits.
func (e Edits) Lay(base *chunk.Chunk) Laid {
	base, firstLayer := cmp.Or(base, &chunk.Chunk{Size: e.size}), ""
	if len(base.Layers) > 0 {
		firstLayer = base.Layers[0].Name
	}
	return newOverlay(e.merged(), base, firstLayer).lay(e)
}

// TileAt returns the tile in one of a chunk's cells, or nil: that of the last layer which has one there, and has the name unless that is "".
func TileAt(c *chunk.Chunk, at [3]int, name string) *chunk.Tile {
	for i := len(c.Layers) - 1; i >= 0; i-- {
		l := &c.Layers[i]
		if n := indexIn(l, at); n >= 0 && l.Cells[n] != 0 && (name == "" || l.Name == name) {
			return &l.Palette[l.Cells[n]-1]
		}
	}
	return nil
}

// overlay is a chunk's layers while a merged patch is laid over them.
type overlay struct {
	*patch
	base    *chunk.Chunk
	names   []string     // of the layer that takes an edit's tile, by the edit's layer
	palette []chunk.Tile // the patch's tiles
	layers  []*layer
	given   []*layer            // those of them that may lie anywhere in the chunk
	blocks  map[[3]int][]*layer // and those that were made for one block of a large chunk

	volume, shapeCost int  // that may still be added
	limited           bool // as in Laid
}

func newOverlay(p *patch, base *chunk.Chunk, firstLayer string) *overlay {
	o := &overlay{patch: p, base: base, names: append([]string{firstLayer}, p.layers...), blocks: map[[3]int][]*layer{}, volume: maxVolume, shapeCost: maxShapeCost}
	for _, l := range base.Layers {
		o.layers = append(o.layers, &layer{Layer: l})
	}
	o.given = o.layers
	for _, form := range p.tiles {
		tile, _ := chunk.DecodeTile([]byte(form)) // decodePatch has checked it
		o.palette = append(o.palette, tile)
	}
	return o
}

// lay lays the patch, which makes the chunk have the edits e.
func (o *overlay) lay(e Edits) Laid {
	o.makeRoom()
	for _, each := range o.edits {
		o.layEdit(each)
	}
	c := *o.base
	c.Layers = nil
	for _, l := range o.layers {
		c.Layers = append(c.Layers, l.Layer)
		o.limited = o.limited || len(l.Palette) == maxTilesRead
	}
	return Laid{&c, e, o.names[0], o.limited || len(o.tiles) == maxTilesRead || len(o.patch.layers) > maxLayers}
}

func (o *overlay) place(e edit) [3]int { return placeOf(e.cell, o.size) }

func blockOf(at [3]int) [3]int {
	return [3]int{at[0] / blockEdge, at[1] / blockEdge, at[2] / blockEdge}
}

// makeRoom grows layers, or makes new ones, so that each tile has a layer of its name around its cell.
func (o *overlay) makeRoom() {
	type site struct {
		name  string
		block [3]int
	}
	var sites []site
	var last site
	var needed *box
	boxes := map[site]*box{}
	for _, e := range o.edits {
		at, here := o.place(e), site{name: o.names[e.layer]}
		if e.tile == 0 || slices.ContainsFunc(o.given, func(l *layer) bool { return l.Name == here.name && indexIn(&l.Layer, at) >= 0 }) {
			continue
		}
		if o.size > smallChunk {
			here.block = blockOf(at)
		}
		if needed == nil || here != last {
			if boxes[here] == nil {
				sites, boxes[here] = append(sites, here), &box{at, at}
			}
			last, needed = here, boxes[here]
		}
		needed.include(at)
	}
	slices.SortStableFunc(sites, func(a, b site) int { return strings.Compare(a.name, b.name) }) // which no later edit changes
	for _, s := range sites {
		o.provide(s.name, s.block, *boxes[s])
	}
}

// provide gives a name a layer that holds a box, unless edits have added all the cells that they may.
func (o *overlay) provide(name string, block [3]int, b box) {
	namesake := &layer{Layer: chunk.Layer{Name: name}}
	i := slices.IndexFunc(o.given, func(l *layer) bool { return l.Name == name })
	if i >= 0 {
		namesake = o.given[i]
	}
	grows := i >= 0 && o.size <= smallChunk
	if grows {
		b.include(namesake.Min)
		b.include([3]int{namesake.Min[0] + namesake.Dim[0] - 1, namesake.Min[1] + namesake.Dim[1] - 1, namesake.Min[2] + namesake.Dim[2] - 1})
	}
	dim := b.dim()
	cost := max(dim[0]*dim[1]*dim[2], minLayerCost+len(name)+len(namesake.Class)+len(namesake.Properties))
	if cost > o.volume {
		o.limited = true
		return
	}
	o.volume -= cost
	if grows {
		namesake.resize(b)
		return
	}
	l := &layer{Layer: chunk.Layer{Name: name, Class: namesake.Class, Offset: namesake.Offset, Properties: namesake.Properties}}
	l.resize(b)
	o.layers = append(o.layers, l)
	if o.size <= smallChunk {
		o.given = o.layers
	} else {
		o.blocks[block] = append(o.blocks[block], l)
	}
}

// minLayerCost is the cells that even the smallest new layer counts for, which bounds their number.
const minLayerCost = 256

func (o *overlay) layEdit(e edit) {
	at, name, tile := o.place(e), o.names[e.layer], int(e.tile)
	if tile != 0 && len(o.palette[tile-1].Shapes) > 0 {
		tile = o.affordShapes(tile)
	}
	layers := [2][]*layer{o.given}
	if len(o.blocks) > 0 {
		layers[1] = o.blocks[blockOf(at)]
	}
	for _, list := range layers {
		for _, l := range list {
			switch i := indexIn(&l.Layer, at); {
			case i < 0:
			case l.Name == name && tile != 0:
				l.set(i, l.number(tile, &o.palette[max(tile, -tile)-1]))
				tile = 0
			case l.Name == name || e.layer == 0:
				l.set(i, 0)
			}
		}
	}
}

// affordShapes counts a tile's shapes for one more cell. Past the limit it returns the tile's number negated, which stands for its solid form.
func (o *overlay) affordShapes(tile int) int {
	cost := shapeCost(&o.palette[tile-1])
	if cost > o.shapeCost {
		o.limited = true
		return -tile
	}
	o.shapeCost -= cost
	return tile
}

// shapeCost bounds the collision shapes that a tile makes. A prism makes more with each crossing of its outline.
func shapeCost(t *chunk.Tile) (cost int) {
	for _, s := range t.Shapes {
		n := len(s.Outline)
		cost += 1 + 2*n
		if s.Kind == chunk.Prism {
			cost += n * n / 2
		}
	}
	return cost
}
