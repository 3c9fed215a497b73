package chunk

import (
	"cmp"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/cborhead"
	"github.com/worldnode/worldnode/state/value"
)

// Check reports whether c keeps the promises made on its types, with finite
// numbers and within the limits of docs/reference/limits.md. The error names the place.
func (c *Chunk) Check() error {
	if c.Weight() > MaxBytes {
		return errTooHeavy()
	}
	if err := c.check(); err != nil {
		return roles.Invalid.Errorf("invalid chunk: %w", err)
	}
	return nil
}

func (c *Chunk) check() error {
	if c.Size < 1 || c.Size > MaxSize {
		return fmt.Errorf("size is %d; it must be from 1 to %d", c.Size, MaxSize)
	}
	for i := range c.Layers {
		if err := c.Layers[i].check(c.Size); err != nil {
			return fmt.Errorf("layers[%d]: %w", i, err)
		}
	}
	if c.Heightfield != nil {
		if err := c.Heightfield.check(); err != nil {
			return fmt.Errorf("heightfield: %w", err)
		}
	}
	for i := range c.Meshes {
		if err := c.Meshes[i].check(c.Size); err != nil {
			return fmt.Errorf("meshes[%d]: %w", i, err)
		}
	}
	seen := make(map[string]bool, len(c.Objects))
	for i := range c.Objects {
		o := &c.Objects[i]
		if err := o.check(); err != nil {
			return fmt.Errorf("objects[%d]: %w", i, err)
		}
		if seen[o.ID] {
			return fmt.Errorf("objects[%d]: an earlier object has the id %.60q too", i, o.ID)
		}
		seen[o.ID] = true
	}
	return checkOwnProperties(c.Properties)
}

// volume returns the number of l's cells, if they lie inside a chunk of this size.
func (l *Layer) volume(size int) (int, error) {
	for i, dim := range l.Dim {
		if dim < 1 {
			return 0, fmt.Errorf("dim is %v; a layer has at least one cell along each axis", l.Dim)
		}
		if l.Min[i] < 0 || dim > size || l.Min[i] > size-dim {
			return 0, fmt.Errorf("min %v and dim %v reach outside a chunk of size %d", l.Min, l.Dim, size)
		}
	}
	return l.Dim[0] * l.Dim[1] * l.Dim[2], nil
}

func (l *Layer) check(size int) error {
	volume, err := l.volume(size)
	if err != nil {
		return err
	}
	if len(l.Cells) != volume {
		return fmt.Errorf("there are %d cells, and dim %v needs %d", len(l.Cells), l.Dim, volume)
	}
	if len(l.Palette) > maxPalette {
		return fmt.Errorf("the palette has %d tiles; the limit is %d", len(l.Palette), maxPalette)
	}
	for i, cell := range l.Cells {
		if int(cell) > len(l.Palette) {
			return fmt.Errorf("cells[%d] is %d, and the palette has %d tiles", i, cell, len(l.Palette))
		}
	}
	for i := range l.Palette {
		if err := l.Palette[i].check(); err != nil {
			return fmt.Errorf("palette[%d]: %w", i, err)
		}
	}
	if !within(-maxReach, maxReach, l.Offset[:]...) {
		return errOutside("offset", l.Offset, -maxReach, maxReach)
	}
	return cmp.Or(checkText("name", l.Name), checkText("class", l.Class), checkOwnProperties(l.Properties))
}

func (h *Heightfield) check() error {
	if h.Columns < 2 || h.Rows < 2 {
		return fmt.Errorf("it has %d columns and %d rows, and needs at least 2 of each", h.Columns, h.Rows)
	}
	if n := len(h.Heights); n%h.Columns != 0 || n/h.Columns != h.Rows {
		return fmt.Errorf("there are %d heights for %d columns and %d rows", n, h.Columns, h.Rows)
	}
	for i, y := range h.Heights {
		if !within(-maxReach, maxReach, y) {
			return errOutside(fmt.Sprintf("heights[%d]", i), y, -maxReach, maxReach)
		}
	}
	return nil
}

func (m *Mesh) check(size int) error {
	for i, v := range m.Vertices {
		if !within(0, float32(size), v[:]...) {
			return errOutside(fmt.Sprintf("vertices[%d]", i), v, 0, float32(size))
		}
	}
	if len(m.Indices)%3 != 0 {
		return fmt.Errorf("there are %d indices; each triangle takes three", len(m.Indices))
	}
	for i, index := range m.Indices {
		if int64(index) >= int64(len(m.Vertices)) {
			return fmt.Errorf("indices[%d] is %d, and there are %d vertices", i, index, len(m.Vertices))
		}
	}
	return checkText("name", m.Name)
}

func (o *Object) check() error {
	switch {
	case o.ID == "":
		return errors.New("it needs an id")
	case !within(-maxReach, maxReach, o.Position[:]...):
		return errOutside("position", o.Position, -maxReach, maxReach)
	case !within(-maxReach, maxReach, o.Yaw):
		return errOutside("yaw", o.Yaw, -maxReach, maxReach)
	}
	for _, err := range [...]error{
		checkText("id", o.ID), checkText("name", o.Name), checkText("class", o.Class), checkText("layer", o.Layer),
		checkShapes(o.Shapes, -maxReach, maxReach), checkOwnProperties(o.Properties),
	} {
		if err != nil {
			return err
		}
	}
	return nil
}

func checkShapes(shapes []Shape, low, high float32) error {
	for i := range shapes {
		if err := shapes[i].check(low, high); err != nil {
			return fmt.Errorf("shapes[%d]: %w", i, err)
		}
	}
	return nil
}

func (s *Shape) check(low, high float32) error {
	switch n := len(s.Outline); {
	case s.Kind < Box || s.Kind > Wall:
		return fmt.Errorf("there is no kind of shape numbered %d", s.Kind)
	case s.Kind == Box && n > 0:
		return errors.New("a box has no outline")
	case s.Kind == Prism && n < 3, s.Kind == Wall && n < 2:
		return fmt.Errorf("the outline has %d points; a prism needs 3 and a wall 2", n)
	case n > maxOutline:
		return fmt.Errorf("the outline has %d points; the limit is %d", n, maxOutline)
	case s.Kind != Box && !within(0, 0, s.Min[0], s.Min[2], s.Max[0], s.Max[2]):
		return errors.New("a prism or a wall leaves the x and z of min and max zero")
	case !within(low, high, s.Min[:]...):
		return errOutside("min", s.Min, low, high)
	case !within(low, high, s.Max[:]...):
		return errOutside("max", s.Max, low, high)
	case s.Min[0] > s.Max[0] || s.Min[1] > s.Max[1] || s.Min[2] > s.Max[2]:
		return fmt.Errorf("min %v lies beyond max %v", s.Min, s.Max)
	}
	for i, p := range s.Outline {
		if !within(low, high, p[:]...) {
			return errOutside(fmt.Sprintf("outline[%d]", i), p, low, high)
		}
	}
	return nil
}

// within is false for NaN.
func within[F float32 | float64](low, high F, numbers ...F) bool {
	for _, x := range numbers {
		if inside := x >= low && x <= high; !inside {
			return false
		}
	}
	return true
}

func errOutside(what string, is any, low, high float32) error {
	return fmt.Errorf("%s is %v; it must lie from %.0f to %.0f", what, is, low, high)
}

func checkText(what, s string) error {
	if len(s) > maxText {
		return fmt.Errorf("the %s has %d bytes; the limit is %d", what, len(s), maxText)
	}
	if !utf8.ValidString(s) {
		return fmt.Errorf("the %s %.60q is not UTF-8", what, s)
	}
	return nil
}

func checkProperties(v value.Value) error {
	if len(v) == 0 {
		return nil
	}
	if err := value.Check(v); err != nil {
		return fmt.Errorf("properties: %w", err)
	}
	if !isMap(v) {
		return errors.New("properties must be a map")
	}
	return nil
}

// checkOwnProperties refuses links too. Nobody looks into a blob for them, so what they name would be collected.
func checkOwnProperties(v value.Value) error {
	if err := checkProperties(v); err != nil {
		return err
	}
	for range v.Links() {
		return errors.New("properties in a chunk cannot link to a blob; link it from a key, such as world:assets:tree, and put that key's name here")
	}
	return nil
}

func isMap(v value.Value) bool { return cborhead.Read(v).Major() == cborhead.Map }
