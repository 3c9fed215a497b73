package chunk

import (
	"bytes"
	"slices"
)

// The details section holds what a game alone needs to know of the layers, tiles
// and objects in the sections before it. It has one entry for each of those, in
// their order, and so no counts. Collision never depends on it, which lets a node
// that does not know the section skip it.

func (c *Chunk) hasDetails() bool {
	described := func(t Tile) bool { return t.Class != "" || len(t.Properties) > 0 }
	for i := range c.Layers {
		l := &c.Layers[i]
		if l.Class != "" || l.Offset != [3]float32{} || len(l.Properties) > 0 || slices.ContainsFunc(l.Palette, described) {
			return true
		}
	}
	return slices.ContainsFunc(c.Objects, func(o Object) bool { return o.Layer != "" })
}

func (w *writer) details(c *Chunk) {
	for i := range c.Layers {
		l := &c.Layers[i]
		w.bytes([]byte(l.Class))
		w.floats(l.Offset[:]...)
		w.bytes(l.Properties)
		for _, t := range l.Palette {
			w.bytes([]byte(t.Class))
			w.bytes(t.Properties)
		}
	}
	for i := range c.Objects {
		w.bytes([]byte(c.Objects[i].Layer))
	}
}

func (r *reader) details(c *Chunk) {
	for i := range c.Layers {
		l := &c.Layers[i]
		l.Class = string(r.bytes())
		r.floats(l.Offset[:])
		l.Properties = bytes.Clone(r.bytes())
		for k := range l.Palette {
			t := &l.Palette[k]
			t.Class, t.Properties = string(r.bytes()), bytes.Clone(r.bytes())
		}
	}
	for i := range c.Objects {
		c.Objects[i].Layer = string(r.bytes())
	}
}
