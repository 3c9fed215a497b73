package collision

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/internal/clip"
)

// testMap is a map's chunks, with their collision.
type testMap struct {
	size    int
	sources map[chunk.Coord]*chunk.Chunk
	flats   map[chunk.Coord]*Flat
	waiting map[chunk.Coord]bool
}

func newMap(size int) *testMap {
	return &testMap{size, map[chunk.Coord]*chunk.Chunk{}, map[chunk.Coord]*Flat{}, map[chunk.Coord]bool{}}
}

func (m *testMap) At(c chunk.Coord) (*Flat, bool) { return m.flats[c], !m.waiting[c] }

func (m *testMap) ask(q Query) Answer { return World{m.size, m}.Answer(q) }

func (m *testMap) chunk(c chunk.Coord) *chunk.Chunk {
	if m.sources[c] == nil {
		m.sources[c] = &chunk.Chunk{Size: m.size}
	}
	return m.sources[c]
}

func mustBuild(t testing.TB, c *chunk.Chunk) *Flat {
	t.Helper()
	if err := c.Check(); err != nil {
		t.Fatal(err)
	}
	f, err := Build(c)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func (m *testMap) build(t testing.TB) *testMap {
	t.Helper()
	for coord, c := range m.sources {
		m.flats[coord] = mustBuild(t, c)
	}
	return m
}

// each visits the chunks that a box reaches into.
func (m *testMap) each(low, high vector, visit func(c *chunk.Chunk, corner vector)) {
	first, last := chunk.CoordOf(low.vec(), m.size), chunk.CoordOf(high.vec(), m.size)
	for x := first[0]; x <= last[0]; x++ {
		for y := first[1]; y <= last[1]; y++ {
			for z := first[2]; z <= last[2]; z++ {
				visit(m.chunk(chunk.Coord{x, y, z}), vectorOf(chunk.Coord{x, y, z}.Origin(m.size)))
			}
		}
	}
}

func voxels(size int, solid func(x, y, z int) bool) chunk.Layer {
	layer := chunk.Layer{Dim: [3]int{size, size, size}, Cells: make([]uint16, size*size*size), Palette: []chunk.Tile{{Solid: true}}}
	for i := range layer.Cells {
		if solid(i%size, i/size/size, i/size%size) {
			layer.Cells[i] = 1
		}
	}
	return layer
}

// cells fills the cells from low up to high.
func (m *testMap) cells(low, high vector) *testMap {
	m.each(low, high.sub(vector{1, 1, 1}), func(c *chunk.Chunk, corner vector) {
		c.Layers = append(c.Layers, voxels(m.size, func(x, y, z int) bool {
			p := corner.add(vector{float64(x), float64(y), float64(z)})
			return p.x >= low.x && p.y >= low.y && p.z >= low.z && p.x < high.x && p.y < high.y && p.z < high.z
		}))
	})
	return m
}

// object lists a shape, measured from at, in every chunk within reach of at.
func (m *testMap) object(at vector, reach float64, shape chunk.Shape) *testMap {
	around := vector{reach, reach, reach}
	m.each(at.sub(around), at.add(around), func(c *chunk.Chunk, corner vector) {
		c.Objects = append(c.Objects, chunk.Object{ID: strconv.Itoa(len(c.Objects)), Position: at.sub(corner).narrow(), Shapes: []chunk.Shape{shape}})
	})
	return m
}

func (m *testMap) box(low, high vector) *testMap {
	half := high.sub(low).scale(0.5)
	return m.object(low.add(half), max(half.x, half.y, half.z), chunk.Shape{Kind: chunk.Box, Min: half.scale(-1).narrow(), Max: half.narrow()})
}

func upright(kind chunk.ShapeKind, bottom, top float32, outline ...[2]float32) chunk.Shape {
	return chunk.Shape{Kind: kind, Min: [3]float32{1: bottom}, Max: [3]float32{1: top}, Outline: outline}
}

// triangle cuts a triangle into the chunks that it crosses, as an importer does.
func (m *testMap) triangle(a, b, c vector) {
	m.each(a.lower(b).lower(c), a.upper(b).upper(c), func(into *chunk.Chunk, corner vector) {
		var mesh chunk.Mesh
		for i, p := range clip.Cube(nil, [3]clip.Point{a.sub(corner).vec(), b.sub(corner).vec(), c.sub(corner).vec()}, float64(m.size)) {
			mesh.Vertices = append(mesh.Vertices, vectorOf(p).narrow())
			if i >= 2 {
				mesh.Indices = append(mesh.Indices, 0, uint32(i-1), uint32(i))
			}
		}
		into.Meshes = append(into.Meshes, mesh)
	})
}

// sheet covers the parallelogram with sides u and v with 2·n·n triangles.
func (m *testMap) sheet(corner, u, v vector, n int) *testMap {
	at := func(i, j int) vector {
		return corner.add(u.scale(float64(i) / float64(n))).add(v.scale(float64(j) / float64(n)))
	}
	for k := range n * n {
		i, j := k/n, k%n
		m.triangle(at(i, j), at(i+1, j), at(i+1, j+1))
		m.triangle(at(i, j), at(i+1, j+1), at(i, j+1))
	}
	return m
}

// ground gives the chunks from low to high a heightfield with a sample every metre.
func (m *testMap) ground(low, high vector, height func(x, z float64) float64) *testMap {
	m.each(low, high, func(c *chunk.Chunk, corner vector) {
		n := m.size + 1
		c.Heightfield = &chunk.Heightfield{Columns: n, Rows: n, Heights: make([]float32, n*n)}
		for i := range n * n {
			c.Heightfield.Heights[i] = float32(height(corner.x+float64(i%n), corner.z+float64(i/n)) - corner.y)
		}
	})
	return m
}

// dice makes inputs that are the same on every processor.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

func (d dice) between(low, high float64) float64 { return low + mul(d.Float64(), high-low) }

func (d dice) in(low, high float64) vector {
	return vector{d.between(low, high), d.between(low, high), d.between(low, high)}
}

// awkward is between, but often a whole number or a half, or all but one.
func (d dice) awkward(low, high float64) float64 {
	v := d.between(low, high)
	switch d.IntN(8) {
	case 0, 1, 2:
		return clamp(math.Round(v), low, high)
	case 3:
		return clamp(mul(math.Round(v+v), 0.5), low, high)
	case 4:
		return clamp(math.Round(v)+math.Ldexp(d.between(-1, 1), -10-d.IntN(45)), low, high)
	}
	return v
}

func (d dice) awkwardIn(low, high float64) vector {
	return vector{d.awkward(low, high), d.awkward(low, high), d.awkward(low, high)}
}

func (d dice) shape(low, high float64) chunk.Shape {
	a, b := d.awkwardIn(low, high), d.awkwardIn(low, high)
	extent := box{a.lower(b).narrow(), a.upper(b).narrow()}
	kind := chunk.Box + chunk.ShapeKind(d.IntN(3))
	if kind == chunk.Box {
		return chunk.Shape{Kind: kind, Min: extent.low, Max: extent.high}
	}
	outline := make([][2]float32, 3+d.IntN(4))
	for i := range outline {
		outline[i] = [2]float32{float32(d.awkward(low, high)), float32(d.awkward(low, high))}
	}
	return upright(kind, extent.low[1], extent.high[1], outline...)
}

func (d dice) layer(size int, solid bool) (layer chunk.Layer) {
	for axis := range 3 {
		layer.Min[axis] = d.IntN(size / 2)
		layer.Dim[axis] = size - layer.Min[axis] - d.IntN(size/2)
	}
	layer.Palette = []chunk.Tile{{Solid: solid}, {Shapes: []chunk.Shape{d.shape(0, 1)}}, {}}
	layer.Cells = make([]uint16, layer.Dim[0]*layer.Dim[1]*layer.Dim[2])
	full := d.IntN(len(layer.Cells))
	for i := range layer.Cells {
		if roll := d.IntN(24); roll < 4 {
			layer.Cells[i] = uint16(roll)
		} else if i < full/2 {
			layer.Cells[i] = 1
		}
	}
	return layer
}

// chunk has a little of everything, and whole cells only if solid is set.
func (d dice) chunk(size int, solid bool) *chunk.Chunk {
	c, edge := &chunk.Chunk{Size: size}, float64(size)
	for range d.IntN(3) {
		c.Layers = append(c.Layers, d.layer(size, solid))
	}
	if d.IntN(3) == 0 {
		c.Heightfield = &chunk.Heightfield{Columns: 2 + d.IntN(3), Rows: 2 + d.IntN(3)}
		top := d.between(1, edge+2)
		for range c.Heightfield.Columns * c.Heightfield.Rows {
			c.Heightfield.Heights = append(c.Heightfield.Heights, float32(d.awkward(-1, top)))
		}
	}
	var mesh chunk.Mesh
	for i := range 3 * d.IntN(4) {
		mesh.Vertices, mesh.Indices = append(mesh.Vertices, d.awkwardIn(0, edge).narrow()), append(mesh.Indices, uint32(i))
	}
	c.Meshes = append(c.Meshes, mesh)
	for i := range d.IntN(4) {
		c.Objects = append(c.Objects, chunk.Object{
			ID: strconv.Itoa(i), Position: d.awkwardIn(0, edge).narrow(), Walkable: d.IntN(5) == 0, Shapes: []chunk.Shape{d.shape(-2, 2)},
		})
	}
	return c
}

// world fills most of the eight chunks around a corner, which it returns.
func (d dice) world(t testing.TB, solid bool) (*testMap, vector) {
	m := newMap(4 + d.IntN(3))
	centre := [...]chunk.Coord{{}, {}, {-7, 3, -1}, {chunk.MaxCoord - 9, -1000, 9 - chunk.MaxCoord}}[d.IntN(4)]
	for i := range int32(8) {
		if d.IntN(5) > 0 {
			m.sources[chunk.Coord{centre[0] - i&1, centre[1] - i>>1&1, centre[2] - i>>2}] = d.chunk(m.size, solid)
		}
	}
	return m.build(t), vectorOf(centre.Origin(m.size))
}

func (d dice) query(size int, centre vector) Query {
	edge := float64(size + 1)
	from, move := d.awkwardIn(-edge, edge), d.awkwardIn(-edge, edge)
	if d.IntN(3) == 0 {
		move = move.scale(0.125)
	}
	for _, part := range [...]*float64{&move.x, &move.y, &move.z} {
		if d.IntN(4) == 0 {
			*part = 0
		}
	}
	q := Query{Kind: Point + Kind(d.IntN(5)), From: centre.add(from).vec(), To: centre.add(from).add(move).vec()}
	q.Radius = [...]float64{0.5, 0.25, 1, d.between(0.01, 0.8)}[d.IntN(4)]
	q.Height = [...]float64{0, 2, d.between(0, 3)}[d.IntN(3)]
	q.Step = someSteps[d.IntN(len(someSteps))]
	return q
}

var someSteps = [...]*float64{nil, nil, new(0.0), new(0.05), new(0.5), new(1.0)}

func near(a, b Vec, within float64) bool { return vectorOf(a).sub(vectorOf(b)).length() <= within }
