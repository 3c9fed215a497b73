package chunk

import (
	"math"
	"slices"
)

// Terrain returns a shallow copy of c without its Objects.
func (c *Chunk) Terrain() *Chunk {
	terrain := *c
	terrain.Objects = nil
	return &terrain
}

// Bounds returns the box around what c holds, measured from its lowest corner
// and cut off at its faces, or false if it holds nothing. c must pass Check.
func (c *Chunk) Bounds() (b Bounds, ok bool) {
	size := float64(c.Size)
	add := func(low, high [3]float64) {
		if slices.Max(low[:]) > size || slices.Min(high[:]) < 0 {
			return
		}
		if !ok {
			b.Min, ok = [3]float64{size, size, size}, true
		}
		for i := range low {
			b.Min[i], b.Max[i] = min(b.Min[i], max(low[i], 0)), max(b.Max[i], min(high[i], size))
		}
	}
	for i := range c.Layers {
		c.Layers[i].eachRow(add)
	}
	if h := c.Heightfield; h != nil {
		add([3]float64{}, [3]float64{size, float64(slices.Max(h.Heights)), size})
	}
	for _, m := range c.Meshes {
		for _, index := range m.Indices {
			v := widen(m.Vertices[index])
			add(v, v)
		}
	}
	for i := range c.Objects {
		at := widen(c.Objects[i].Position)
		add(at, at)
		for _, s := range c.Objects[i].Shapes {
			add(s.box(at))
		}
	}
	return b, ok
}

// eachRow gives the box around the filled cells of each row along x.
func (l *Layer) eachRow(add func(low, high [3]float64)) {
	for i := range l.Dim[1] * l.Dim[2] {
		row := l.Cells[i*l.Dim[0]:][:l.Dim[0]]
		first := slices.IndexFunc(row, func(cell uint16) bool { return cell != 0 })
		if first < 0 {
			continue
		}
		end := len(row)
		for row[end-1] == 0 {
			end--
		}
		y, z := float64(l.Min[1]+i/l.Dim[2]), float64(l.Min[2]+i%l.Dim[2])
		add([3]float64{float64(l.Min[0] + first), y, z}, [3]float64{float64(l.Min[0] + end), y + 1, z + 1})
	}
}

func (s Shape) box(at [3]float64) (low, high [3]float64) {
	low, high = widen(s.Min), widen(s.Max)
	if s.Kind != Box {
		low[0], low[2], high[0], high[2] = math.Inf(1), math.Inf(1), math.Inf(-1), math.Inf(-1)
	}
	for _, p := range s.Outline {
		x, z := float64(p[0]), float64(p[1])
		low[0], low[2], high[0], high[2] = min(low[0], x), min(low[2], z), max(high[0], x), max(high[2], z)
	}
	for i := range at {
		low[i] += at[i]
		high[i] += at[i]
	}
	return low, high
}

func widen(v [3]float32) [3]float64 { return [3]float64{float64(v[0]), float64(v[1]), float64(v[2])} }
