package chunk

import "github.com/worldnode/worldnode/roles"

const (
	// MaxBytes bounds an encoded chunk, and what decoding one may allocate.
	MaxBytes = 64 << 20
	// MaxSize bounds a chunk's edge, in metres.
	MaxSize = 1024
)

const (
	maxText    = 1024      // bytes in a name, a class or an ID
	maxPalette = 1<<16 - 1 // tiles in one layer's palette
	maxOutline = 1 << 14   // points in one outline
	maxReach   = 1 << 31   // metres from zero, for numbers that may lie outside the chunk

	maxJSONBytes   = 4 * MaxBytes
	maxJSONObjects = MaxBytes / weightTile
)

// What each part weighs against MaxBytes: roughly its size in memory. Text
// and properties weigh their length. Check and Decode count alike, so whatever
// encodes also decodes. No weight may rise, or a stored chunk could fail to open.
const (
	weightLayer  = 128
	weightCell   = 2
	weightTile   = 48
	weightShape  = 64
	weightPoint  = 8
	weightHeight = 4
	weightMesh   = 64
	weightVertex = 12
	weightIndex  = 4
	weightObject = 160
)

func errTooHeavy() error {
	return roles.TooLarge.Errorf("the chunk holds more than %d MiB; use smaller chunks or simpler geometry", MaxBytes>>20)
}

// Weight returns about how many bytes of memory c takes. No chunk may weigh more than MaxBytes.
func (c *Chunk) Weight() int {
	n := len(c.Properties)
	for i := range c.Layers {
		l := &c.Layers[i]
		n += weightLayer + len(l.Name) + len(l.Class) + len(l.Properties) + weightCell*len(l.Cells)
		for _, t := range l.Palette {
			n += weightTile + shapesWeight(t.Shapes) + len(t.Class) + len(t.Properties)
		}
	}
	if c.Heightfield != nil {
		n += weightHeight * len(c.Heightfield.Heights)
	}
	for _, m := range c.Meshes {
		n += weightMesh + len(m.Name) + weightVertex*len(m.Vertices) + weightIndex*len(m.Indices)
	}
	for i := range c.Objects {
		o := &c.Objects[i]
		n += weightObject + len(o.ID) + len(o.Name) + len(o.Class) + len(o.Layer) + shapesWeight(o.Shapes) + len(o.Properties)
	}
	return n
}

func shapesWeight(shapes []Shape) (n int) {
	for _, s := range shapes {
		n += weightShape + weightPoint*len(s.Outline)
	}
	return n
}
