package chunk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/worldnode/worldnode/roles"
)

// Decode reads the binary form, and skips the sections that it does not know.
// The chunk has passed Check, and shares no memory with data.
func Decode(data []byte) (*Chunk, error) {
	if len(data) > MaxBytes {
		return nil, errTooHeavy()
	}
	rest, ok := bytes.CutPrefix(data, []byte(magic))
	if !ok {
		return nil, roles.Invalid.Errorf("this is not a chunk: its binary form starts with %q", magic)
	}
	r := &reader{data: rest, budget: MaxBytes}
	if v := r.uint(math.MaxInt32); v > version {
		return nil, roles.Invalid.Errorf("the chunk is of version %d and this build reads up to %d; upgrade worldnode", v, version)
	} else if v == 0 {
		r.fail(errors.New("there is no version 0"))
	}
	c := &Chunk{Size: r.uint(MaxSize)}
	place, previous := "header", 0
	for left := r.uint(math.MaxInt32); left > 0 && r.err == nil; left-- {
		place = "list of sections"
		number := r.uint(math.MaxInt32)
		if number <= previous {
			r.fail(errors.New("the sections are repeated or out of order"))
			break
		}
		place, previous = sectionName(number), number
		body := r.take(r.count())
		if r.err == nil {
			r.section(c, number, body)
		}
	}
	switch {
	case errors.Is(r.err, errHeavy):
		return nil, errTooHeavy()
	case r.err != nil:
		return nil, roles.Invalid.Errorf("the chunk is damaged in its %s: %w", place, r.err)
	case len(r.data) > 0:
		return nil, roles.Invalid.Errorf("the chunk is damaged: %d bytes follow its last section", len(r.data))
	}
	if err := c.Check(); err != nil {
		return nil, err
	}
	return c, nil
}

func sectionName(number int) string {
	names := [...]string{
		sectionLayers: "layers section", sectionHeightfield: "heightfield section", sectionMeshes: "meshes section",
		sectionObjects: "objects section", sectionProperties: "properties section", sectionDetails: "details section",
	}
	if number < len(names) {
		return names[number]
	}
	return fmt.Sprintf("section %d", number)
}

// section reads body into c, and leaves r where it was.
func (r *reader) section(c *Chunk, number int, body []byte) {
	after := r.data
	r.data = body
	switch number {
	case sectionLayers:
		c.Layers = readList(r, weightLayer, func(l *Layer) { r.layer(l, c.Size) })
	case sectionHeightfield:
		c.Heightfield = r.heightfield()
	case sectionMeshes:
		c.Meshes = readList(r, weightMesh, r.mesh)
	case sectionObjects:
		c.Objects = readList(r, weightObject, r.object)
	case sectionProperties:
		c.Properties = bytes.Clone(r.bytes())
	case sectionDetails:
		r.details(c)
	default:
		r.data = nil
	}
	if len(r.data) > 0 {
		r.fail(fmt.Errorf("%d bytes are left over", len(r.data)))
	}
	r.data = after
}

func (r *reader) layer(l *Layer, size int) {
	l.Name = string(r.bytes())
	l.Min = [3]int{r.uint(MaxSize), r.uint(MaxSize), r.uint(MaxSize)}
	l.Dim = [3]int{r.uint(MaxSize), r.uint(MaxSize), r.uint(MaxSize)}
	volume, err := l.volume(size)
	if err != nil {
		r.fail(err)
	}
	if l.Palette = readList(r, weightTile, r.tile); len(l.Palette) > maxPalette {
		r.fail(fmt.Errorf("a palette has more than %d tiles", maxPalette))
	}
	packing := r.uint(cellsPacked)
	if !r.afford(volume, weightCell) {
		return
	}
	l.Cells = make([]uint16, volume)
	if packing == cellsInRuns {
		r.runs(l.Cells)
	} else {
		r.packed(l.Cells, bits.Len(uint(len(l.Palette))))
	}
}

func (r *reader) runs(cells []uint16) {
	for len(cells) > 0 && r.err == nil {
		n, cell := r.uint(len(cells)), uint16(r.uint(maxPalette))
		for i := range cells[:n] {
			cells[i] = cell
		}
		cells = cells[n:]
	}
}

func (r *reader) packed(cells []uint16, width int) {
	b := r.take((len(cells)*width + 7) / 8)
	if r.err != nil {
		return
	}
	pending, held := uint32(0), 0
	for i := range cells {
		for ; held < width; held += 8 {
			pending |= uint32(b[0]) << held
			b = b[1:]
		}
		cells[i] = uint16(pending & (1<<width - 1))
		pending >>= width
		held -= width
	}
}

func (r *reader) tile(t *Tile) {
	t.ID = uint32(r.uvarint(math.MaxUint32))
	flags := r.uint(2*flagColor - 1)
	t.Flip, t.Solid = uint8(flags)&(FlipH|FlipV|FlipD), flags&flagSolid != 0
	if flags&flagColor != 0 {
		b := r.take(4)
		if r.err == nil {
			t.Color = binary.BigEndian.Uint32(b)
		}
	}
	t.Shapes = readList(r, weightShape, r.shape)
}

func (r *reader) shape(s *Shape) {
	if s.Kind = ShapeKind(r.uint(int(Wall))); s.Kind == Box {
		r.floats(s.Min[:])
		r.floats(s.Max[:])
		return
	}
	s.Min[1], s.Max[1] = r.float(), r.float()
	s.Outline = readList(r, weightPoint, func(p *[2]float32) { r.floats(p[:]) })
}

func (r *reader) heightfield() *Heightfield {
	h := &Heightfield{Columns: r.count(), Rows: r.count()}
	if h.Rows > 0 && h.Columns > len(r.data)/4/h.Rows {
		r.fail(errCut)
	}
	if r.afford(h.Columns*h.Rows, weightHeight) {
		h.Heights = make([]float32, h.Columns*h.Rows)
		r.floats(h.Heights)
	}
	return h
}

func (r *reader) mesh(m *Mesh) {
	m.Name = string(r.bytes())
	m.Vertices = readList(r, weightVertex, func(v *[3]float32) { r.floats(v[:]) })
	previous := uint32(0)
	m.Indices = readList(r, weightIndex, func(index *uint32) {
		step := uint32(r.uvarint(math.MaxUint32))
		previous += step>>1 ^ -(step & 1) // zigzag
		*index = previous
	})
}

func (r *reader) object(o *Object) {
	o.ID, o.Name, o.Class = string(r.bytes()), string(r.bytes()), string(r.bytes())
	r.floats(o.Position[:])
	o.Yaw = r.float()
	o.Walkable = r.uint(flagWalkable) != 0
	o.Shapes = readList(r, weightShape, r.shape)
	o.Properties = bytes.Clone(r.bytes())
}
