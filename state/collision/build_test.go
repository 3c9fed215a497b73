package collision

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"testing"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
)

func objectChunk(size int, shapes ...chunk.Shape) *chunk.Chunk {
	return &chunk.Chunk{Size: size, Objects: []chunk.Object{{ID: "a", Shapes: shapes}}}
}

func TestCollisionHasAJSONAndABinaryForm(t *testing.T) {
	c := objectChunk(8,
		chunk.Shape{Kind: chunk.Box, Min: [3]float32{-1, 0, 1}, Max: [3]float32{0.1, 9, 2}},
		upright(chunk.Prism, 1, 2, [2]float32{0, 0}, [2]float32{3, 0}, [2]float32{0, 4}))
	c.Meshes = []chunk.Mesh{{Vertices: [][3]float32{{1, 2, 3}, {4, 5, 6}, {7, 8, 0}}, Indices: []uint32{0, 1, 2, 0, 0, 1}}}
	f := mustBuild(t, c)
	const want = `{"version":1,"size":8,"boxes":[{"min":[0,0,1],"max":[0.1,8,2]}],"triangles":[[[1,2,3],[4,5,6],[7,8,0]]],` +
		`"pillars":[{"top":[[0,2,0],[0,2,4],[3,2,0]],"bottom":1}]}`
	if got, err := json.Marshal(f); err != nil || string(got) != want {
		t.Errorf("JSON is %s (%v)", got, err)
	}
	packed, _ := binary.Append([]byte("WNCL"), binary.LittleEndian, []uint32{1, 8, 1, 1, 1})
	packed, _ = binary.Append(packed, binary.LittleEndian, []float32{0, 0, 1, 0.1, 8, 2, 1, 2, 3, 4, 5, 6, 7, 8, 0, 0, 2, 0, 0, 2, 4, 3, 2, 0, 1})
	if got := f.Encode(); !bytes.Equal(got, packed) {
		t.Errorf("the binary form is\n%x, want\n%x", got, packed)
	}
	if f.Boxes() != 1 || f.Triangles() != 1 || f.Shapes() != 3 || f.Footprint() < len(packed) {
		t.Errorf("%d boxes, %d triangles and %d shapes in %d bytes", f.Boxes(), f.Triangles(), f.Shapes(), f.Footprint())
	}
	if got, _ := json.Marshal(mustBuild(t, &chunk.Chunk{Size: 8})); string(got) != `{"version":1,"size":8,"boxes":[],"triangles":[],"pillars":[]}` {
		t.Errorf("an empty chunk is %s", got)
	}
}

func TestSolidCellsMergeIntoFewShapes(t *testing.T) {
	odd, even := voxels(70, func(x, y, z int) bool { return (x+y+z)%2 == 1 }), voxels(70, func(x, y, z int) bool { return (x+y+z)%2 == 0 })
	even.Palette[0] = chunk.Tile{Shapes: []chunk.Shape{{Kind: chunk.Box, Max: [3]float32{1, 1, 1}}}}
	shell := voxels(9, func(x, y, z int) bool { return min(x, y, z) == 0 || max(x, y, z) == 8 })
	ground := func(heights ...float32) *chunk.Chunk {
		return &chunk.Chunk{Size: 8, Heightfield: &chunk.Heightfield{Columns: 2, Rows: 2, Heights: heights}}
	}
	area := objectChunk(8, chunk.Shape{Kind: chunk.Box, Max: [3]float32{1, 1, 1}})
	area.Objects[0].Walkable = true
	var circle [][2]float32
	for i := range 1 << 14 {
		sin, cos := math.Sincos(float64(i) * math.Pi / (1 << 13))
		circle = append(circle, [2]float32{float32(16 + 15*cos), float32(16 + 15*sin)})
	}
	for name, c := range map[string]struct {
		*chunk.Chunk
		least, most int
	}{
		"two layers that fill a cube": {&chunk.Chunk{Size: 70, Layers: []chunk.Layer{odd, even}}, 1, 1},
		"a hollow cube":               {&chunk.Chunk{Size: 9, Layers: []chunk.Layer{shell}}, 6, 6},
		"ground at zero":              {ground(0, 0, 0, 0), 1, 1},
		"ground above the chunk":      {ground(8, 9, 10, 20), 1, 1},
		"ground below the chunk":      {ground(0, -1, 0, -2), 0, 0},
		"a walkable object":           {area, 0, 0},
		"a box that only touches":     {objectChunk(8, chunk.Shape{Kind: chunk.Box, Min: [3]float32{-1, 0, 0}, Max: [3]float32{0, 1, 1}}), 0, 0},
		"an L":                        {objectChunk(8, upright(chunk.Prism, 0, 1, [][2]float32{{0, 0}, {4, 0}, {4, 1}, {1, 1}, {1, 4}, {0, 4}}...)), 2, 2},
		"the longest outline":         {objectChunk(32, upright(chunk.Prism, 0, 1, circle...)), 1 << 12, 1 << 15},
	} {
		if n := mustBuild(t, c.Chunk).Shapes(); n < c.least || n > c.most {
			t.Errorf("%s makes %d shapes, want %d to %d", name, n, c.least, c.most)
		}
	}
}

func TestMergingKeepsExactlyTheSolidCells(t *testing.T) {
	t.Parallel()
	const size = 140 // rows of several words
	for seed := range uint64(30) {
		d, m := newDice(seed), newMap(size)
		c := m.chunk(chunk.Coord{})
		for range 3 {
			layer := chunk.Layer{Min: [3]int{d.IntN(40), 1 + d.IntN(2), 1 + d.IntN(2)}, Dim: [3]int{1 + d.IntN(100), 3, 3}, Palette: []chunk.Tile{{Solid: true}}}
			for range layer.Dim[0] * 9 {
				layer.Cells = append(layer.Cells, uint16(min(1, d.IntN(2+int(seed*seed)))))
			}
			c.Layers = append(c.Layers, layer)
		}
		m.build(t)
		for i := range size * 36 {
			p := vector{float64(i/36) + 0.5, float64(i%6) + 0.5, float64(i/6%6) + 0.5}
			if m.ask(Query{Kind: Point, From: p.vec()}).Hit != m.solidAt(p) {
				t.Fatalf("seed %d: the cell at %v is wrong", seed, p)
			}
		}
	}
}

func TestBuildRefusesTooMuch(t *testing.T) {
	t.Parallel()
	d := newDice(1)
	scribble := make([][2]float32, 1<<14)
	for i := range scribble {
		scribble[i] = [2]float32{float32(d.between(0, 32)), float32(d.between(0, 32))}
	}
	tiles := voxels(32, func(_, _, _ int) bool { return true })
	tiles.Palette[0] = chunk.Tile{}
	for range 100 {
		tiles.Palette[0].Shapes = append(tiles.Palette[0].Shapes, chunk.Shape{Kind: chunk.Box, Max: d.in(0, 1).narrow()})
	}
	for name, c := range map[string]*chunk.Chunk{
		"work":   objectChunk(32, upright(chunk.Prism, 0, 1, scribble...)),
		"shapes": {Size: 32, Layers: []chunk.Layer{tiles}},
	} {
		if _, err := Build(c); !errors.Is(err, roles.TooLarge) {
			t.Errorf("too much %s gave %v", name, err)
		}
	}
}

func TestAnIndexOfAnyDepthAgreesWithTheReferee(t *testing.T) {
	t.Parallel()
	if math.Pow(fanOut, maxLevels) < maxShapes {
		t.Error("the index has too few levels for the most shapes")
	}
	for _, count := range []int{1, 8, 9, 64, 65, 513, 5000} {
		d, m := newDice(uint64(count)), newMap(chunk.MaxSize)
		var boxes []chunk.Shape
		for range count {
			low := d.awkwardIn(0, 1000)
			boxes = append(boxes, chunk.Shape{Kind: chunk.Box, Min: low.narrow(), Max: low.add(d.in(0, 40)).narrow()})
		}
		m.sources[chunk.Coord{}] = objectChunk(m.size, boxes...)
		m.build(t)
		for range 50 {
			q := Query{Raycast + Kind(d.IntN(2)), d.in(-500, 1500).vec(), widen(boxes[d.IntN(count)].Min).add(d.in(0, 1)).vec(), 3, 10, nil}
			if mismatch := Referee(m.size, m.sources, q, m.ask(q)); mismatch != nil {
				t.Fatalf("%d boxes: %+v", count, mismatch)
			}
		}
	}
}
