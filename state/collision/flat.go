package collision

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"unsafe"

	"github.com/worldnode/worldnode/state/chunk"
)

// Version is the builder's version. It changes whenever Build's output does.
const Version = 1

const magic = "WNCL"

// Flat is one chunk's collision, with an index. It never changes, and is safe
// for concurrent use.
type Flat struct {
	size int
	shapes
	index
}

// Build returns the collision of a chunk that has passed its checks. The result
// depends on nothing but the chunk and Version. The only error is
// roles.TooLarge, for a chunk that makes too many shapes or too much work.
func Build(c *chunk.Chunk) (*Flat, error) {
	b := builder{size: float64(c.Size)}
	b.mergedCells(c)
	b.allButCells(c)
	if err := b.err(); err != nil {
		return nil, err
	}
	f := &Flat{size: c.Size, shapes: shapes{trimmed(b.boxes), trimmed(b.triangles), trimmed(b.pillars)}}
	f.index = newIndex(&f.shapes, c.Size)
	return f, nil
}

// trimmed returns a copy of s with no spare capacity.
func trimmed[T any](s []T) []T { return append(make([]T, 0, len(s)), s...) }

// Boxes returns the number of boxes.
func (f *Flat) Boxes() int { return len(f.boxes) }

// Triangles returns the number of triangles, which come from meshes and walls.
func (f *Flat) Triangles() int { return len(f.triangles) }

// Shapes returns the number of boxes, triangles and pillars together. Pillars
// come from uneven ground and from prisms.
func (f *Flat) Shapes() int { return f.count() }

// Footprint returns the bytes of memory that f holds.
func (f *Flat) Footprint() int {
	return int(unsafe.Sizeof(*f)) + bytesOf(f.boxes) + bytesOf(f.triangles) + bytesOf(f.pillars) + bytesOf(f.groups) + bytesOf(f.order)
}

func bytesOf[T any](s []T) int { return cap(s) * int(unsafe.Sizeof(s[0])) }

// Encode returns the shapes in the binary form of docs/reference/chunk-format.md.
func (f *Flat) Encode() []byte {
	out := make([]byte, 0, 24+bytesOf(f.boxes)+bytesOf(f.triangles)+bytesOf(f.pillars))
	out = append(out, magic...)
	for _, n := range [...]int{Version, f.size, len(f.boxes), len(f.triangles), len(f.pillars)} {
		out = binary.LittleEndian.AppendUint32(out, uint32(n))
	}
	put := func(numbers ...float32) {
		for _, n := range numbers {
			out = binary.LittleEndian.AppendUint32(out, math.Float32bits(n))
		}
	}
	putTriangle := func(t *triangle) {
		for i := range t {
			put(t[i][:]...)
		}
	}
	for i := range f.boxes {
		put(f.boxes[i].low[:]...)
		put(f.boxes[i].high[:]...)
	}
	for i := range f.triangles {
		putTriangle(&f.triangles[i])
	}
	for i := range f.pillars {
		putTriangle(&f.pillars[i].top)
		put(f.pillars[i].bottom)
	}
	return out
}

// MarshalJSON returns the shapes in the JSON form of docs/reference/chunk-format.md.
func (f *Flat) MarshalJSON() ([]byte, error) {
	type jsonBox struct {
		Min [3]float32 `json:"min"`
		Max [3]float32 `json:"max"`
	}
	type jsonPillar struct {
		Top    triangle `json:"top"`
		Bottom float32  `json:"bottom"`
	}
	boxes, pillars := make([]jsonBox, len(f.boxes)), make([]jsonPillar, len(f.pillars))
	for i, b := range f.boxes {
		boxes[i] = jsonBox{b.low, b.high}
	}
	for i, p := range f.pillars {
		pillars[i] = jsonPillar{p.top, p.bottom}
	}
	return json.Marshal(struct {
		Version   int          `json:"version"`
		Size      int          `json:"size"`
		Boxes     []jsonBox    `json:"boxes"`
		Triangles []triangle   `json:"triangles"`
		Pillars   []jsonPillar `json:"pillars"`
	}{Version, f.size, boxes, f.triangles, pillars})
}
