package collision

import (
	"math"
	"testing"

	"github.com/worldnode/worldnode/state/chunk"
)

func hills(x, z float64) float64 {
	return 14 + 6*math.Sin(x*math.Pi/16)*math.Cos(z*math.Pi/16) + 2*math.Sin((x+2*z)*math.Pi/8)
}

type benchChunk struct {
	name string
	*chunk.Chunk
}

func benchChunks() []benchChunk {
	d := newDice(1)
	cells := func(solid func(x, y, z int) bool) *chunk.Chunk {
		return &chunk.Chunk{Size: 32, Layers: []chunk.Layer{voxels(32, solid)}}
	}
	const n = 71 // 10,082 triangles
	var mesh chunk.Mesh
	for i := range uint32((n + 1) * (n + 1)) {
		x, z := float64(i%(n+1))*32/n, float64(i/(n+1))*32/n
		mesh.Vertices = append(mesh.Vertices, vector{x, hills(x, z), z}.narrow())
		if i%(n+1) < n && i/(n+1) < n {
			mesh.Indices = append(mesh.Indices, i, i+n+1, i+n+2, i, i+n+2, i+1)
		}
	}
	return []benchChunk{
		{"terrain", cells(func(x, y, z int) bool { return float64(y+1) < hills(float64(x), float64(z)) })},
		{"noise", cells(func(_, _, _ int) bool { return d.IntN(2) == 0 })},
		{"checkerboard", cells(func(x, y, z int) bool { return (x+y+z)%2 == 0 })},
		{"heightfield", newMap(32).ground(vector{}, vector{}, hills).chunk(chunk.Coord{})},
		{"triangles", &chunk.Chunk{Size: 32, Meshes: []chunk.Mesh{mesh}}},
	}
}

func BenchmarkBuild(b *testing.B) {
	for _, c := range benchChunks() {
		b.Run(c.name, func(b *testing.B) {
			f := mustBuild(b, c.Chunk)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Build(c.Chunk); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(f.Shapes()), "shapes")
		})
	}
}

// BenchmarkAnswer asks about places near the ground of 4 by 4 chunks. Rays and
// sweeps are 4 m long, and a slide is one frame of a walk.
func BenchmarkAnswer(b *testing.B) {
	for _, c := range benchChunks() {
		if c.name == "noise" || c.name == "checkerboard" {
			continue
		}
		m := newMap(32)
		for i := range int32(16) {
			m.sources[chunk.Coord{i%4 - 2, 0, i/4 - 2}] = c.Chunk
		}
		m.build(b)
		for kind := Point; kind <= Slide; kind++ {
			d, queries := newDice(2), make([]Query, 4096)
			for i := range queries {
				from, move := d.in(-60, 60), d.in(-1, 1).unit().scale(4)
				from.y = hills(from.x, from.z) + d.between(0.5, 3)
				if kind == Slide {
					from = vectorOf(m.walk(from.add(vector{y: 4}), vector{y: -10}).Position)
					move = vector{move.x / 40, -0.02, move.z / 40}
				}
				queries[i] = Query{Kind: kind, From: from.vec(), To: from.add(move).vec(), Radius: 0.4, Height: 1.8}
			}
			b.Run(c.name+"/"+kind.String(), func(b *testing.B) {
				b.ReportAllocs()
				asked, hits := 0, 0
				for ; b.Loop(); asked++ {
					if m.ask(queries[asked%len(queries)]).Hit {
						hits++
					}
				}
				b.ReportMetric(100*float64(hits)/float64(asked), "%hit")
			})
		}
	}
}

// BenchmarkWayOut slides bodies that start up to 3 m under the ground.
func BenchmarkWayOut(b *testing.B) {
	for _, c := range benchChunks() {
		b.Run(c.name, func(b *testing.B) {
			m, d := newMap(32), newDice(3)
			m.sources[chunk.Coord{}] = c.Chunk
			m.build(b)
			for b.Loop() {
				at := d.in(8, 24)
				at.y = hills(at.x, at.z) - d.between(0, 3)
				m.walk(at, vector{})
			}
		})
	}
}

func BenchmarkReferee(b *testing.B) {
	m := newMap(32)
	m.sources[chunk.Coord{}] = benchChunks()[0].Chunk
	q := Query{Kind: Slide, From: Vec{16, 17, 16}, To: Vec{17, 12, 17}, Radius: 0.4, Height: 1.8}
	got := m.build(b).ask(q)
	for b.Loop() {
		if mismatch := Referee(m.size, m.sources, q, got); mismatch != nil {
			b.Fatalf("%+v", mismatch)
		}
	}
}
