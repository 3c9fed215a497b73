package chunk

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

// sample has every section and every kind of shape.
func sample() *Chunk {
	return &Chunk{
		Size: 8,
		Layers: []Layer{
			{Name: "a", Min: [3]int{1, 0, 2}, Dim: [3]int{2, 1, 2}, Cells: []uint16{1, 0, 2, 1}, Palette: []Tile{
				{ID: 300, Flip: FlipH | FlipD, Color: 0x11223344, Solid: true},
				{ID: 2, Shapes: []Shape{{Kind: Box, Max: [3]float32{1, 0.5, 1}}}},
			}},
			{Dim: [3]int{8, 1, 8}, Cells: slices.Repeat([]uint16{1}, 64), Palette: []Tile{{ID: 1}}},
		},
		Heightfield: &Heightfield{Columns: 2, Rows: 2, Heights: []float32{0, 1, -2, 0.5}},
		Meshes:      []Mesh{{Name: "m", Vertices: [][3]float32{{0, 0, 0}, {8, 0, 0}, {0, 1, 8}}, Indices: []uint32{0, 2, 1}}},
		Objects: []Object{{
			ID: "7", Name: "n", Class: "c", Position: [3]float32{-1, 0, 2}, Yaw: 90, Walkable: true,
			Shapes: []Shape{
				{Kind: Prism, Max: [3]float32{0, 1, 0}, Outline: [][2]float32{{0, 0}, {2, 0}, {0, 2}}},
				{Kind: Wall, Min: [3]float32{0, -1, 0}, Outline: [][2]float32{{0, 0}, {1, 1}}},
			},
			Properties: value.Value("\xa1\x61k\x01"),
		}},
		Properties: value.Value("\xa1\x61p\xf5"),
	}
}

// sampleSections is sample's encoding, written out from docs/reference/chunk-format.md.
var sampleSections = [][]byte{
	unhex(`01 3e 02
		0161 010002 020102 02
			ac02 1d 11223344 00
			02 00 01 01 000000000000000000000000 0000803f0000003f0000803f
			01 61
		00 000000 080108 01 010000 00 4001`),
	unhex(`02 12 0202 00000000 0000803f 000000c0 0000003f`),
	unhex(`03 2c 01 016d 03 000000000000000000000000 000000410000000000000000 000000000000803f00000041 03 000401`),
	unhex(`04 5a 01 0137 016e 0163 000080bf0000000000000040 0000b442 01 02
		02 00000000 0000803f 03 0000000000000000 0000004000000000 0000000000000040
		03 000080bf 00000000 02 0000000000000000 0000803f0000803f
		04 a1616b01`),
	unhex(`05 05 04 a16170f5`),
}

func unhex(s string) []byte {
	b, err := hex.DecodeString(strings.Join(strings.Fields(s), ""))
	if err != nil {
		panic(err)
	}
	return b
}

func withSections(sections ...[]byte) []byte {
	return append([]byte{'W', 'N', 'C', 'K', 1, 8, byte(len(sections))}, slices.Concat(sections...)...)
}

func encode(t testing.TB, c *Chunk) []byte {
	t.Helper()
	data, err := c.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func wantRefusal(t *testing.T, err error, reason roles.Reason, part string) {
	t.Helper()
	if !errors.Is(err, reason) || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want %s with %q", err, string(reason), part)
	}
}

func wantRoundTrips(t *testing.T, c *Chunk) {
	t.Helper()
	if got, err := Decode(encode(t, c)); err != nil || !reflect.DeepEqual(got, c) {
		t.Fatalf("the binary form gives %+v, %v; want %+v", got, err, c)
	}
	text, err := c.MarshalJSON()
	got := new(Chunk)
	if err := errors.Join(err, got.UnmarshalJSON(text)); err != nil || !reflect.DeepEqual(got, c) {
		t.Fatalf("%s gives %+v, %v; want %+v", text, got, err, c)
	}
}

func TestTheBinaryFormIsPinned(t *testing.T) {
	if got, want := encode(t, sample()), withSections(sampleSections...); !bytes.Equal(got, want) {
		t.Errorf("got  %x\nwant %x", got, want)
	}
}

func TestEverySectionRoundTripsAtNegativeCoordinatesToo(t *testing.T) {
	s := sample()
	for _, c := range []*Chunk{
		s, {Size: 8}, {Size: 8, Layers: s.Layers}, {Size: 8, Heightfield: s.Heightfield},
		{Size: 8, Meshes: s.Meshes}, {Size: 8, Objects: s.Objects}, {Size: 8, Properties: s.Properties},
	} {
		wantRoundTrips(t, c)
	}
	// A point below zero finds its chunk by key, and its cell in that chunk.
	point := [3]float64{-6.5, -7.5, -12.5}
	index := map[string][]byte{"world:chunks:-1:-1:-2": encode(t, s)}
	coord := CoordOf(point, 8)
	c, err := Decode(index[coord.Key()])
	if err != nil {
		t.Fatal(err)
	}
	l, origin := c.Layers[0], coord.Origin(8)
	x, z := int(point[0]-origin[0])-l.Min[0], int(point[2]-origin[2])-l.Min[2]
	if got := l.Palette[l.Cells[x+l.Dim[0]*z]-1].ID; got != 2 {
		t.Errorf("the tile at %v is %d, want 2", point, got)
	}
}

func TestACutSectionIsReportedByName(t *testing.T) {
	whole := withSections(sampleSections...)
	for n := range whole {
		if c, err := Decode(whole[:n]); !errors.Is(err, roles.Invalid) {
			t.Fatalf("the first %d bytes give %+v, %v", n, c, err)
		}
	}
	for i, name := range []string{"layers", "heightfield", "meshes", "objects", "properties"} {
		section := sampleSections[i]
		for n := 1; n < len(section); n++ {
			_, err := Decode(withSections(section[:n]))
			wantRefusal(t, err, roles.Invalid, name+" section: it ends early")
		}
		for n := range section[2:] { // cut within, under a length that agrees
			_, err := Decode(withSections(slices.Concat([]byte{section[0], byte(n)}, section[2:2+n])))
			wantRefusal(t, err, roles.Invalid, name+" section: it ends early")
		}
	}
}

func TestAnUnknownSectionIsSkipped(t *testing.T) {
	data := withSections(append(slices.Clone(sampleSections), unhex("09 03 010203"), unhex("e807 00"))...)
	if c, err := Decode(data); err != nil || !reflect.DeepEqual(c, sample()) {
		t.Errorf("got %+v, %v", c, err)
	}
	_, err := Decode(withSections(unhex("09 03 0102")))
	wantRefusal(t, err, roles.Invalid, "section 9: it ends early")
}

func TestDecodeRefuses(t *testing.T) {
	for part, data := range map[string][]byte{
		"not a chunk":                  []byte(`{"size": 8}`),
		"version 2 and this build":     []byte("WNCK\x02anything"),
		"no version 0":                 []byte("WNCK\x00\x08\x00"),
		"size is 0":                    []byte("WNCK\x01\x00\x00"),
		"repeated or out of order":     withSections(sampleSections[1], sampleSections[1]),
		"1 bytes follow":               append(withSections(), 0),
		"1 bytes are left over":        withSections(unhex("03 02 00 00")),
		"above its limit of 1":         withSections(unhex("01 0c 01 00 000000 010101 00 00 0200")),
		"cells[0] is 1":                withSections(unhex("01 0c 01 00 000000 010101 00 00 0101")),
		"heightfield section: it ends": withSections(unhex("02 0a ffffffff07 ffffffff07")),
	} {
		_, err := Decode(data)
		wantRefusal(t, err, roles.Invalid, part)
	}
	// Twenty-six bytes that would unpack to two gigabytes.
	_, err := Decode(unhex("574e434b 01 8008 01 01 13 01 00 000000 800880088008 00 00 8080808004 00"))
	wantRefusal(t, err, roles.TooLarge, "64 MiB")
}

func TestWhateverEncodesAlsoDecodes(t *testing.T) {
	const cells = 1024 * 1024 * 31
	c := &Chunk{Size: 1024, Layers: []Layer{{Dim: [3]int{1024, 31, 1024}, Cells: make([]uint16, cells)}}}
	c.Heightfield = &Heightfield{Columns: 2, Rows: (MaxBytes - c.Weight()) / 8}
	c.Heightfield.Heights = make([]float32, 2*c.Heightfield.Rows)
	if _, err := Decode(encode(t, c)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	c.Layers[0].Name = "x"
	wantRefusal(t, c.Check(), roles.TooLarge, "64 MiB")
}

func TestEqualChunksGiveEqualBytes(t *testing.T) {
	c := sample()
	c.Heightfield.Heights[0] = float32(math.Copysign(0, -1))
	c.Layers[1].Palette[0].Shapes = []Shape{}
	if !bytes.Equal(encode(t, c), encode(t, sample())) {
		t.Error("-0 or an empty slice changed the bytes")
	}
}

func TestDecodeSharesNoMemoryWithItsInput(t *testing.T) {
	data := encode(t, sample())
	c, err := Decode(data)
	if clear(data); err != nil || !reflect.DeepEqual(c, sample()) {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestRandomChunksRoundTrip(t *testing.T) {
	var seed uint64
	defer func() {
		if t.Failed() {
			t.Logf("seed %d", seed)
		}
	}()
	for seed = range 500 {
		wantRoundTrips(t, generator{rand.New(rand.NewPCG(seed, 0))}.chunk())
	}
}

type generator struct{ *rand.Rand }

func repeat[T any](n int, next func() T) (list []T) {
	for range n {
		list = append(list, next())
	}
	return list
}

func (g generator) chunk() *Chunk {
	c := &Chunk{Size: 1 + g.IntN(12), Properties: g.properties()}
	c.Layers = repeat(g.IntN(3), func() Layer { return g.layer(c.Size) })
	if g.IntN(2) == 0 {
		h := &Heightfield{Columns: 2 + g.IntN(4), Rows: 2 + g.IntN(4)}
		h.Heights, c.Heightfield = repeat(h.Columns*h.Rows, g.anywhere), h
	}
	c.Meshes = repeat(g.IntN(3), func() Mesh {
		size := float32(c.Size)
		m := Mesh{Name: g.text(), Vertices: repeat(1+g.IntN(200), func() [3]float32 { return [3]float32{size * g.Float32(), size, 0} })}
		m.Indices = repeat(3*g.IntN(9), func() uint32 { return g.Uint32N(uint32(len(m.Vertices))) })
		return m
	})
	c.Objects = repeat(g.IntN(4), func() Object {
		position := [3]float32{g.anywhere(), g.anywhere(), g.anywhere()}
		return Object{fmt.Sprint(g.Uint64()), g.text(), g.text(), position, g.anywhere(), g.IntN(2) == 0, g.shapes(g.anywhere), g.properties(), g.text()}
	})
	return c
}

func (g generator) layer(size int) Layer {
	l := Layer{Name: g.text(), Class: g.text(), Offset: [3]float32{0, 0, g.anywhere()}, Properties: g.properties()}
	for i := range l.Min {
		l.Min[i] = g.IntN(size)
		l.Dim[i] = 1 + g.IntN(size-l.Min[i])
	}
	l.Palette = repeat(g.IntN(1<<g.IntN(10)), func() Tile {
		return Tile{g.Uint32() >> g.IntN(32), uint8(g.IntN(8)), g.Uint32() * g.Uint32N(2), g.IntN(2) == 0, g.shapes(g.Float32), g.text(), g.properties()}
	})
	cell, run := uint16(0), 1<<g.IntN(7)
	l.Cells = repeat(l.Dim[0]*l.Dim[1]*l.Dim[2], func() uint16 {
		if g.IntN(run) == 0 {
			cell = uint16(g.IntN(len(l.Palette) + 1))
		}
		return cell
	})
	return l
}

func (g generator) shapes(number func() float32) []Shape {
	return repeat(g.IntN(3), func() Shape {
		s := Shape{Kind: Box + ShapeKind(g.IntN(3))}
		for i := range s.Min {
			if a, b := number(), number(); s.Kind == Box || i == 1 {
				s.Min[i], s.Max[i] = min(a, b), max(a, b)
			}
		}
		if s.Kind != Box {
			s.Outline = repeat(3+g.IntN(3), func() [2]float32 { return [2]float32{number(), number()} })
		}
		return s
	})
}

func (g generator) anywhere() float32 { return float32(math.Ldexp(g.Float64()-0.5, 30-g.IntN(60))) }

func (g generator) text() string {
	return []string{"", "wall", "\"<é>\n\x00", "門{"}[g.IntN(4)]
}

func (g generator) properties() value.Value {
	if g.IntN(2) == 0 {
		return nil
	}
	v, _ := value.From(map[string]any{"$" + g.text(): []any{g.Int64(), 1.0, value.Vec3{1, 2, 3}}})
	return v
}

// Either form of input, if accepted, survives both forms of output.
func FuzzChunk(f *testing.F) {
	text, _ := sample().MarshalJSON()
	f.Add(text)
	f.Add(encode(f, sample()))
	f.Add(encode(f, detailed()))
	f.Add([]byte(`{"layers":[{"dim":[2,2,2],"fill":1,"palette":[{"color":"#ff0000"}]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := Decode(data)
		if err != nil {
			c = new(Chunk)
			err = c.UnmarshalJSON(data)
		}
		if err != nil {
			if roles.ReasonOf(err) == "" {
				t.Fatalf("%v has no reason", err)
			}
			return
		}
		if c.Weight() < 1<<16 {
			c.Bounds()
			wantRoundTrips(t, c)
		}
	})
}

func BenchmarkCodec(b *testing.B) {
	l := Layer{Dim: [3]int{32, 32, 32}, Cells: make([]uint16, 32*32*32), Palette: make([]Tile, 4)}
	for i := range l.Cells {
		if depth := 16 + (i%32+i/32%32)/8 - i/1024; depth > 0 {
			l.Cells[i] = uint16(min(depth, 4))
		}
	}
	c := &Chunk{Size: 32, Layers: []Layer{l}}
	data := encode(b, c)
	b.Run("encode", func(b *testing.B) {
		for b.Loop() {
			encode(b, c)
		}
		b.ReportMetric(float64(len(data)), "bytes")
	})
	b.Run("decode", func(b *testing.B) {
		for b.Loop() {
			if _, err := Decode(data); err != nil {
				b.Fatal(err)
			}
		}
	})
}
