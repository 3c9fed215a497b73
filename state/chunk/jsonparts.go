package chunk

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/worldnode/worldnode/state/value"
)

type jsonLayer struct {
	Name    string          `json:"name,omitempty"`
	Min     numbers[int]    `json:"min"`
	Dim     numbers[int]    `json:"dim"`
	Palette []jsonTile      `json:"palette"`
	Cells   numbers[uint16] `json:"cells"`
	Fill    *whole          `json:"fill,omitempty"` // in place of Cells; never written

	Class      string           `json:"class,omitempty"`
	Offset     numbers[float32] `json:"offset,omitempty"`
	Properties value.Value      `json:"properties,omitempty"`
}

type jsonTile struct {
	ID     whole       `json:"id"`
	Flip   whole       `json:"flip,omitempty"`
	Color  string      `json:"color,omitempty"`
	Solid  bool        `json:"solid,omitempty"`
	Shapes []jsonShape `json:"shapes,omitempty"`

	Class      string      `json:"class,omitempty"`
	Properties value.Value `json:"properties,omitempty"`
}

type jsonHeightfield struct {
	Columns whole            `json:"columns"`
	Rows    whole            `json:"rows"`
	Heights numbers[float32] `json:"heights"`
}

type jsonMesh struct {
	Name     string          `json:"name,omitempty"`
	Vertices []jsonVertex    `json:"vertices"`
	Indices  numbers[uint32] `json:"indices"`
}

type jsonObject struct {
	ID         string           `json:"id"`
	Name       string           `json:"name,omitempty"`
	Class      string           `json:"class,omitempty"`
	Position   numbers[float32] `json:"position"`
	Yaw        float32          `json:"yaw,omitempty"`
	Walkable   bool             `json:"walkable,omitempty"`
	Shapes     []jsonShape      `json:"shapes,omitempty"`
	Properties value.Value      `json:"properties,omitempty"`
	Layer      string           `json:"layer,omitempty"`
}

type jsonShape struct {
	Kind    string           `json:"kind"`
	Min     numbers[float32] `json:"min,omitempty"`
	Max     numbers[float32] `json:"max,omitempty"`
	Bottom  *float32         `json:"bottom,omitempty"`
	Top     *float32         `json:"top,omitempty"`
	Outline []jsonPoint      `json:"outline,omitempty"`
}

// encoding/json would pad or cut a plain array of the wrong length.
type (
	jsonVertex [3]float32
	jsonPoint  [2]float32
)

func (v *jsonVertex) UnmarshalJSON(data []byte) error { return unmarshalExactly(v[:], data) }
func (p *jsonPoint) UnmarshalJSON(data []byte) error  { return unmarshalExactly(p[:], data) }

func unmarshalExactly(into []float32, data []byte) error {
	var ns numbers[float32]
	if ns.UnmarshalJSON(data) != nil || len(ns) != len(into) {
		return &json.UnmarshalTypeError{Value: fmt.Sprintf("point, which is not %d numbers: %.20q", len(into), data)}
	}
	copy(into, ns)
	return nil
}

var kindNames = []string{Box: "box", Prism: "prism", Wall: "wall"}

func layerToJSON(l *Layer) jsonLayer {
	j := jsonLayer{Name: l.Name, Min: l.Min[:], Dim: l.Dim[:], Cells: l.Cells, Palette: notNull(convert(l.Palette, tileToJSON))}
	j.Class, j.Properties = l.Class, l.Properties
	if l.Offset != [3]float32{} {
		j.Offset = l.Offset[:]
	}
	return j
}

func tileToJSON(t *Tile) jsonTile {
	j := jsonTile{ID: whole(t.ID), Flip: whole(t.Flip), Solid: t.Solid, Shapes: convert(t.Shapes, shapeToJSON), Class: t.Class, Properties: t.Properties}
	if t.Color != 0 {
		j.Color = fmt.Sprintf("#%08x", t.Color)
	}
	return j
}

func heightfieldToJSON(h *Heightfield) *jsonHeightfield {
	if h == nil {
		return nil
	}
	return &jsonHeightfield{whole(h.Columns), whole(h.Rows), h.Heights}
}

func meshToJSON(m *Mesh) jsonMesh {
	return jsonMesh{m.Name, notNull(convert(m.Vertices, func(v *[3]float32) jsonVertex { return *v })), notNull(m.Indices)}
}

func objectToJSON(o *Object) jsonObject {
	return jsonObject{o.ID, o.Name, o.Class, o.Position[:], o.Yaw, o.Walkable, convert(o.Shapes, shapeToJSON), o.Properties, o.Layer}
}

func shapeToJSON(s *Shape) jsonShape {
	if s.Kind == Box {
		return jsonShape{Kind: kindNames[Box], Min: s.Min[:], Max: s.Max[:]}
	}
	outline := convert(s.Outline, func(p *[2]float32) jsonPoint { return *p })
	return jsonShape{Kind: kindNames[s.Kind], Bottom: &s.Min[1], Top: &s.Max[1], Outline: outline}
}

func notNull[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// builder turns the JSON parts into a chunk's, and keeps the first error.
type builder struct {
	size  int
	fills int // cells that "fill" may still make
	err   error
}

func (b *builder) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

// each converts a list, and names the item in which an error arose.
func each[A, B any](b *builder, name string, list []A, f func(*A) B) []B {
	out := slices.Grow([]B(nil), len(list))
	for i := 0; i < len(list) && b.err == nil; i++ {
		out = append(out, f(&list[i]))
		if b.err != nil {
			b.err = fmt.Errorf("%s[%d]: %w", name, i, b.err)
		}
	}
	return out
}

// triple takes a missing array for zeros.
func triple[N int | float32](b *builder, name string, ns []N) (t [3]N) {
	if len(ns) != 0 && len(ns) != len(t) {
		b.fail(fmt.Errorf("%s has %d numbers; give x, y and z", name, len(ns)))
	}
	copy(t[:], ns)
	return t
}

func (b *builder) layer(j *jsonLayer) Layer {
	l := Layer{Name: j.Name, Min: triple(b, "min", j.Min), Dim: triple(b, "dim", j.Dim), Cells: j.Cells}
	l.Class, l.Offset, l.Properties = j.Class, triple(b, "offset", j.Offset), withoutNull(j.Properties)
	l.Palette = each(b, "palette", j.Palette, b.tile)
	if j.Fill == nil {
		return l
	}
	switch volume, err := l.volume(min(b.size, MaxSize)); {
	case j.Cells != nil:
		b.fail(errors.New("give cells or fill, not both"))
	case err != nil:
		b.fail(err)
	case *j.Fill > whole(min(len(l.Palette), maxPalette)):
		b.fail(fmt.Errorf("fill is %d, and the palette has %d tiles", *j.Fill, len(l.Palette)))
	case volume > b.fills:
		b.fail(errHeavy)
	default:
		b.fills -= volume
		l.Cells = slices.Repeat([]uint16{uint16(*j.Fill)}, volume)
	}
	return l
}

func (b *builder) tile(j *jsonTile) Tile {
	t := Tile{ID: uint32(j.ID), Flip: uint8(j.Flip), Solid: j.Solid, Shapes: each(b, "shapes", j.Shapes, b.shape)}
	t.Class, t.Properties = j.Class, withoutNull(j.Properties)
	if whole(t.Flip) != j.Flip {
		b.fail(fmt.Errorf("flip is %d; it must be from 0 to 7", j.Flip))
	}
	if j.Color != "" {
		digits := strings.TrimPrefix(j.Color, "#")
		if len(digits) == 6 {
			digits += "ff"
		}
		color, err := strconv.ParseUint(digits, 16, 32)
		if err != nil || len(digits) != 8 {
			b.fail(fmt.Errorf("color is %.20q; write #rrggbb or #rrggbbaa", j.Color))
		}
		t.Color = uint32(color)
	}
	return t
}

func meshFromJSON(j *jsonMesh) Mesh {
	return Mesh{j.Name, convert(j.Vertices, func(v *jsonVertex) [3]float32 { return *v }), j.Indices}
}

func (b *builder) object(j *jsonObject) Object {
	shapes := each(b, "shapes", j.Shapes, b.shape)
	return Object{j.ID, j.Name, j.Class, triple(b, "position", j.Position), j.Yaw, j.Walkable, shapes, withoutNull(j.Properties), j.Layer}
}

func (b *builder) shape(j *jsonShape) Shape {
	s := Shape{Kind: ShapeKind(max(slices.Index(kindNames, strings.ToLower(j.Kind)), 0))}
	s.Outline = convert(j.Outline, func(p *jsonPoint) [2]float32 { return *p })
	switch s.Kind {
	case Box:
		if j.Max == nil || j.Bottom != nil || j.Top != nil {
			b.fail(errors.New("a box has a min and a max"))
		}
		s.Min, s.Max = triple(b, "min", j.Min), triple(b, "max", j.Max)
	case Prism, Wall:
		if j.Top == nil || j.Min != nil || j.Max != nil {
			b.fail(errors.New("a prism or a wall has a bottom, a top and an outline"))
			break
		}
		s.Max[1] = *j.Top
		if j.Bottom != nil {
			s.Min[1] = *j.Bottom
		}
	default:
		b.fail(fmt.Errorf("kind is %.20q; it must be box, prism or wall", j.Kind))
	}
	return s
}
