package collision

import (
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/internal/clip"
)

// builder gathers shapes, cut at the faces of the cube from 0 to size.
type builder struct {
	shapes
	size float64
	work int
}

// spend counts steps of work, and reports whether the builder may go on.
func (b *builder) spend(steps int) bool {
	b.work = min(b.work+min(steps, maxWork+1), maxWork+1)
	return b.work <= maxWork && b.count() <= maxShapes
}

func (b *builder) err() error {
	switch {
	case b.count() > maxShapes:
		return roles.TooLarge.Errorf("the chunk makes more than %d collision shapes: simplify it, or use smaller chunks", maxShapes)
	case b.work > maxWork:
		return roles.TooLarge.Errorf("the chunk's outlines take more than %d steps to turn into collision: give them fewer points, or fewer crossings", maxWork)
	}
	return nil
}

// allButCells adds everything in c that collides, except whole cells.
func (b *builder) allButCells(c *chunk.Chunk) {
	for i := range c.Layers {
		b.tileShapes(&c.Layers[i])
	}
	if c.Heightfield != nil {
		b.ground(c.Heightfield)
	}
	for _, mesh := range c.Meshes {
		for rest := mesh.Indices; len(rest) >= 3 && b.spend(1); rest = rest[3:] {
			b.addSurface(widen(mesh.Vertices[rest[0]]), widen(mesh.Vertices[rest[1]]), widen(mesh.Vertices[rest[2]]))
		}
	}
	for _, object := range c.Objects {
		if !object.Walkable {
			b.addShapes(object.Shapes, widen(object.Position))
		}
	}
}

// tileShapes works out each tile's own shapes once, and copies them to its cells.
func (b *builder) tileShapes(layer *chunk.Layer) {
	made := map[uint16]*shapes{}
	shaped := paletteTable(layer, func(t *chunk.Tile) bool { return len(t.Shapes) > 0 && !fillsCell(t) })
	eachCell(layer, shaped, func(n uint16, corner vector) bool {
		tile := made[n]
		if tile == nil {
			unit := builder{size: 1, work: b.work}
			unit.addShapes(layer.Palette[n-1].Shapes, vector{})
			tile, made[n], b.work = &unit.shapes, &unit.shapes, unit.work
		}
		if !b.spend(tile.count()) {
			return false
		}
		moved := func(p [3]float32) vector { return widen(p).add(corner) }
		for _, box := range tile.boxes {
			b.addBox(moved(box.low), moved(box.high))
		}
		for _, t := range tile.triangles {
			b.addTriangle(moved(t[0]), moved(t[1]), moved(t[2]))
		}
		for _, p := range tile.pillars {
			b.addPillar(moved(p.top[0]), moved(p.top[1]), moved(p.top[2]), float64(p.bottom)+corner.y)
		}
		return true
	})
}

func (b *builder) addShapes(list []chunk.Shape, at vector) {
	for _, shape := range list {
		if !b.spend(1 + len(shape.Outline)) {
			return
		}
		low, high := widen(shape.Min).add(at), widen(shape.Max).add(at)
		if shape.Kind == chunk.Box {
			b.addBox(low, high)
			continue
		}
		bottom, top, ok := b.cut(low.y, high.y)
		if !ok {
			continue
		}
		outline := make([]vector, len(shape.Outline))
		for i, p := range shape.Outline {
			outline[i] = vector{float64(p[0]) + at.x, top, float64(p[1]) + at.z}
		}
		if shape.Kind == chunk.Prism {
			b.prism(outline, bottom)
			continue
		}
		for i := 1; i < len(outline); i++ {
			p, q := outline[i-1], outline[i]
			b.addSurface(vector{p.x, bottom, p.z}, vector{q.x, bottom, q.z}, q)
			b.addSurface(vector{p.x, bottom, p.z}, q, p)
		}
	}
}

// cut returns the part of a span that is in the cube. A span that only touches
// the cube from outside leaves nothing.
func (b *builder) cut(low, high float64) (from, to float64, ok bool) {
	from, to = max(low, 0), min(high, b.size)
	return from, to, from < to || (from == to && low == high)
}

func (b *builder) addBox(low, high vector) {
	var okX, okY, okZ bool
	low.x, high.x, okX = b.cut(low.x, high.x)
	low.y, high.y, okY = b.cut(low.y, high.y)
	low.z, high.z, okZ = b.cut(low.z, high.z)
	if okX && okY && okZ {
		b.boxes = append(b.boxes, box{low.narrow(), high.narrow()})
	}
}

// addSurface adds the part of a triangle that is in the cube.
func (b *builder) addSurface(p, q, r vector) {
	if low, high := p.lower(q).lower(r), p.upper(q).upper(r); min(low.x, low.y, low.z) >= 0 && max(high.x, high.y, high.z) <= b.size {
		b.addTriangle(p, q, r)
		return
	}
	var room [12]clip.Point
	polygon := clip.Cube(room[:0], [3]clip.Point{p.vec(), q.vec(), r.vec()}, b.size)
	for i := 2; i < len(polygon); i++ {
		b.addTriangle(vectorOf(polygon[0]), vectorOf(polygon[i-1]), vectorOf(polygon[i]))
	}
}

// wider reports whether a triangle is more than width across. One that is
// not has no direction that can be trusted, and its neighbours close the gap.
func wider(p, q, r vector, width float64) bool {
	u, v, w := q.sub(p), r.sub(p), r.sub(q)
	normal := u.cross(v)
	return normal.dot(normal) > width*width*max(u.dot(u), v.dot(v), w.dot(w))
}

func (b *builder) addTriangle(p, q, r vector) {
	t := triangle{p.narrow(), q.narrow(), r.narrow()}
	if p, q, r = t.corners(); wider(p, q, r, 64*hair) {
		b.triangles = append(b.triangles, t)
	}
}

// addPillars adds the solid under a convex polygon.
func (b *builder) addPillars(top []clip.Point, bottom float64) {
	for i := 2; i < len(top); i++ {
		b.addPillar(vectorOf(top[0]), vectorOf(top[i-1]), vectorOf(top[i]), bottom)
	}
}

func (b *builder) addPillar(p, q, r vector, bottom float64) {
	top := triangle{p.narrow(), q.narrow(), r.narrow()}
	for i := range top {
		for _, axis := range [...]int{0, 2} {
			// Near zero, 32 bits are fine enough to keep the rounding error of a cut.
			if top[i][axis] < seamShare {
				top[i][axis] = 0
			}
		}
	}
	if top.normal().y < 0 {
		top[1], top[2] = top[2], top[1]
	}
	p, q, r = top.corners()
	p.y, q.y, r.y = 0, 0, 0
	if wider(p, q, r, hair) {
		b.pillars = append(b.pillars, pillar{top, float32(bottom) + 0})
	}
}
