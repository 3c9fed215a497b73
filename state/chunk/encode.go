package chunk

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// The binary form is laid out in docs/reference/chunk-format.md. It uses no general compressor,
// whose output could change with its version and with it every chunk's CID.
const (
	magic   = "WNCK"
	version = 1
)

// Section numbers are never reused.
const (
	sectionLayers = iota + 1
	sectionHeightfield
	sectionMeshes
	sectionObjects
	sectionProperties
	sectionDetails
)

// How a layer's cells are written.
const (
	cellsInRuns = iota
	cellsPacked
)

// Flags beside a tile's three flip bits, and an object's flags.
const (
	flagSolid    = 1 << 3
	flagColor    = 1 << 4
	flagWalkable = 1
)

// Encode checks c and returns its binary form. Equal chunks give equal bytes.
func (c *Chunk) Encode() ([]byte, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	var sections, body writer
	count := 0
	section := func(number int, present bool, write func()) {
		if present {
			body = body[:0]
			write()
			sections.uint(number)
			sections.bytes(body)
			count++
		}
	}
	section(sectionLayers, len(c.Layers) > 0, func() { writeList(&body, c.Layers, body.layer) })
	section(sectionHeightfield, c.Heightfield != nil, func() { body.heightfield(c.Heightfield) })
	section(sectionMeshes, len(c.Meshes) > 0, func() { writeList(&body, c.Meshes, body.mesh) })
	section(sectionObjects, len(c.Objects) > 0, func() { writeList(&body, c.Objects, body.object) })
	section(sectionProperties, len(c.Properties) > 0, func() { body.bytes(c.Properties) })
	section(sectionDetails, c.hasDetails(), func() { body.details(c) })

	w := append(make(writer, 0, len(magic)+4+len(sections)), magic...)
	w.uint(version)
	w.uint(c.Size)
	w.uint(count)
	w = append(w, sections...)
	if len(w) > MaxBytes {
		return nil, errTooHeavy()
	}
	return w, nil
}

type writer []byte

func (w *writer) uint(n int) { *w = binary.AppendUvarint(*w, uint64(n)) }

func (w *writer) bytes(b []byte) {
	w.uint(len(b))
	*w = append(*w, b...)
}

func (w *writer) floats(numbers ...float32) {
	for _, x := range numbers {
		if x == 0 {
			x = 0 // -0 equals 0, so it must have the same bytes
		}
		*w = binary.LittleEndian.AppendUint32(*w, math.Float32bits(x))
	}
}

func writeList[T any](w *writer, list []T, write func(*T)) {
	w.uint(len(list))
	for i := range list {
		write(&list[i])
	}
}

func (w *writer) layer(l *Layer) {
	w.bytes([]byte(l.Name))
	for _, n := range append(l.Min[:], l.Dim[:]...) {
		w.uint(n)
	}
	writeList(w, l.Palette, w.tile)
	w.cells(l.Cells, bits.Len(uint(len(l.Palette))))
}

// cells writes runs, unless width bits for each cell take fewer bytes.
func (w *writer) cells(cells []uint16, width int) {
	start := len(*w)
	packedEnd := start + 1 + (len(cells)*width+7)/8
	w.uint(cellsInRuns)
	for i := 0; i < len(cells) && len(*w) <= packedEnd; {
		first := i
		for i < len(cells) && cells[i] == cells[first] {
			i++
		}
		w.uint(i - first)
		w.uint(int(cells[first]))
	}
	if len(*w) <= packedEnd {
		return
	}
	*w = append((*w)[:start], cellsPacked)
	pending, held := uint32(0), 0
	for _, cell := range cells {
		pending |= uint32(cell) << held
		for held += width; held >= 8; held -= 8 {
			*w = append(*w, byte(pending))
			pending >>= 8
		}
	}
	if held > 0 {
		*w = append(*w, byte(pending))
	}
}

func (w *writer) tile(t *Tile) {
	*w = binary.AppendUvarint(*w, uint64(t.ID))
	flags := int(t.Flip)
	if t.Solid {
		flags |= flagSolid
	}
	if t.Color != 0 {
		flags |= flagColor
	}
	w.uint(flags)
	if t.Color != 0 {
		*w = binary.BigEndian.AppendUint32(*w, t.Color)
	}
	writeList(w, t.Shapes, w.shape)
}

func (w *writer) shape(s *Shape) {
	w.uint(int(s.Kind))
	if s.Kind == Box {
		w.floats(s.Min[:]...)
		w.floats(s.Max[:]...)
		return
	}
	w.floats(s.Min[1], s.Max[1])
	writeList(w, s.Outline, func(p *[2]float32) { w.floats(p[:]...) })
}

func (w *writer) heightfield(h *Heightfield) {
	w.uint(h.Columns)
	w.uint(h.Rows)
	w.floats(h.Heights...)
}

func (w *writer) mesh(m *Mesh) {
	w.bytes([]byte(m.Name))
	writeList(w, m.Vertices, func(v *[3]float32) { w.floats(v[:]...) })
	previous := int64(0)
	writeList(w, m.Indices, func(index *uint32) {
		*w = binary.AppendVarint(*w, int64(*index)-previous)
		previous = int64(*index)
	})
}

func (w *writer) object(o *Object) {
	w.bytes([]byte(o.ID))
	w.bytes([]byte(o.Name))
	w.bytes([]byte(o.Class))
	w.floats(o.Position[:]...)
	w.floats(o.Yaw)
	flags := 0
	if o.Walkable {
		flags = flagWalkable
	}
	w.uint(flags)
	writeList(w, o.Shapes, w.shape)
	w.bytes(o.Properties)
}
