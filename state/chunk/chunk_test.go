package chunk

import (
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

func TestCheckNamesWhatIsWrong(t *testing.T) {
	nan := float32(math.NaN())
	for part, spoil := range map[string]func(*Chunk){
		"size is 1025":               func(c *Chunk) { c.Size = MaxSize + 1 },
		"layers[0]: min [7 0 2]":     func(c *Chunk) { c.Layers[0].Min[0] = 7 },
		"layers[0]: min [-1 0 2]":    func(c *Chunk) { c.Layers[0].Min[0] = -1 },
		"reach outside":              func(c *Chunk) { c.Layers[0].Min[0] = math.MaxInt },
		"at least one cell":          func(c *Chunk) { c.Layers[0].Dim[1] = 0 },
		"layers[1]: there are 63":    func(c *Chunk) { c.Layers[1].Cells = c.Layers[1].Cells[1:] },
		"cells[3] is 3":              func(c *Chunk) { c.Layers[0].Cells[3] = 3 },
		"palette has 65536":          func(c *Chunk) { c.Layers[0].Palette = make([]Tile, 1<<16) },
		"flip is 8":                  func(c *Chunk) { c.Layers[0].Palette[0].Flip = 8 },
		"palette[1]: shapes[0]: max": func(c *Chunk) { c.Layers[0].Palette[1].Shapes[0].Max[0] = 1.5 },
		"lies beyond max":            func(c *Chunk) { c.Layers[0].Palette[1].Shapes[0].Min[1] = 0.75 },
		"not UTF-8":                  func(c *Chunk) { c.Layers[0].Name = "\xff" },
		"name has 1025 bytes":        func(c *Chunk) { c.Meshes[0].Name = strings.Repeat("x", 1025) },
		"at least 2 of each":         func(c *Chunk) { c.Heightfield.Columns = 0 },
		"4 heights for 2 columns":    func(c *Chunk) { c.Heightfield.Rows = 3 },
		"heights[1] is NaN":          func(c *Chunk) { c.Heightfield.Heights[1] = nan },
		"vertices[1] is [8.5 0 0]":   func(c *Chunk) { c.Meshes[0].Vertices[1][0] = 8.5 },
		"each triangle takes three":  func(c *Chunk) { c.Meshes[0].Indices = []uint32{0, 1} },
		"indices[2] is 3":            func(c *Chunk) { c.Meshes[0].Indices[2] = 3 },
		"needs an id":                func(c *Chunk) { c.Objects[0].ID = "" },
		`the id "7" too`:             func(c *Chunk) { c.Objects = append(c.Objects, c.Objects[0]) },
		"position is [+Inf":          func(c *Chunk) { c.Objects[0].Position[0] = float32(math.Inf(1)) },
		"yaw is NaN":                 func(c *Chunk) { c.Objects[0].Yaw = nan },
		"no kind of shape":           func(c *Chunk) { c.Objects[0].Shapes[0].Kind = 0 },
		"a box has no outline":       func(c *Chunk) { c.Objects[0].Shapes[0].Kind = Box },
		"a prism needs 3":            func(c *Chunk) { c.Objects[0].Shapes[1].Kind = Prism },
		"has 16385 points":           func(c *Chunk) { c.Objects[0].Shapes[1].Outline = make([][2]float32, maxOutline+1) },
		"leaves the x and z":         func(c *Chunk) { c.Objects[0].Shapes[0].Max[0] = 1 },
		"outline[1] is [NaN":         func(c *Chunk) { c.Objects[0].Shapes[0].Outline[1][0] = nan },
		"objects[0]: properties:":    func(c *Chunk) { c.Objects[0].Properties = value.Value("\xa1") },
		"properties must be a map":   func(c *Chunk) { c.Properties = value.Value("\x01") },
	} {
		c := sample()
		spoil(c)
		_, binary := c.Encode()
		_, text := c.MarshalJSON()
		for _, err := range []error{c.Check(), binary, text} {
			wantRefusal(t, err, roles.Invalid, part)
		}
	}
}

func TestJSONAsWrittenByHand(t *testing.T) {
	c := Chunk{Size: 16}
	err := c.UnmarshalJSON([]byte("\ufeff" + `{
		"layers": [{"dim": [2.0, 1, 1], "fill": 1.0, "palette": [{"id": 3.0, "solid": true, "color": "#FF8000"}]}],
		"objects": [{"id": "a", "properties": null, "shapes": [
			{"kind": "Box", "max": [1, 2, 3]},
			{"kind": "wall", "top": 2, "outline": [[0, 0], [1, 1]]}]}],
		"meshes": [], "heightfield": null
	}` + "\r\n"))
	want := Chunk{
		Size:   16,
		Layers: []Layer{{Dim: [3]int{2, 1, 1}, Cells: []uint16{1, 1}, Palette: []Tile{{ID: 3, Solid: true, Color: 0xff8000ff}}}},
		Objects: []Object{{ID: "a", Shapes: []Shape{
			{Kind: Box, Max: [3]float32{1, 2, 3}},
			{Kind: Wall, Max: [3]float32{0, 2, 0}, Outline: [][2]float32{{0, 0}, {1, 1}}},
		}}},
	}
	if err != nil || !reflect.DeepEqual(c, want) {
		t.Errorf("got %+v, %v", c, err)
	}
	if c := new(Chunk); c.UnmarshalJSON([]byte("{}")) != nil || c.Size != DefaultSize {
		t.Errorf("with no size anywhere, got %d", c.Size)
	}
}

func TestJSONRefusesAndChangesNothing(t *testing.T) {
	for text, part := range map[string]string{
		`null`:          "is an object",
		`{} {}`:         "follows the closing brace",
		`{"size": 8,}`:  "at byte 12",
		`{"size": 0}`:   "size is 0",
		`{"size": "8"}`: "size cannot hold this value",
		`{"layers": [{"palette": [{"flip": 256}]}]}`:      "flip is 256",
		`{"layers": [{"dim": [1, 1, 1], "fill": 65536}]}`: "fill is 65536",
		`{"layer": []}`:                                             `unknown field "layer"`,
		`{"layers": [{"dim": [1, 1]}]}`:                             "layers[0]: dim has 2 numbers",
		`{"layers": [{"cells": [1.5]}]}`:                            `layers.cells cannot hold this item: "1.5"`,
		`{"layers": [{"cells": [65536]}]}`:                          "layers.cells",
		`{"layers": [{"cells": [[1], [1]]}]}`:                       "layers.cells",
		`{"layers": [{"dim": [1, 1, 1], "cells": [0], "fill": 0}]}`: "not both",
		`{"layers": [{"palette": [{"color": "red"}]}]}`:             `palette[0]: color is "red"`,
		`{"layers": [{"palette": [{"sollid": true}]}]}`:             `unknown field "sollid"`,
		`{"heightfield": {"heights": [null]}}`:                      `item: "null"`,
		`{"meshes": [{"vertices": [[0, 0, 0, 0]]}]}`:                "not 3 numbers",
		`{"objects": [{"id": "a", "shapes": [{"kind": "ball"}]}]}`:  `kind is "ball"`,
		`{"objects": [{"id": "a", "shapes": [{"kind": "box"}]}]}`:   "a min and a max",
		`{"objects": [{"id": "a", "shapes": [{"kind": "wall"}]}]}`:  "a top and an outline",
		`{"properties": [1]}`:                                       "must be a map",
	} {
		c := sample()
		if wantRefusal(t, c.UnmarshalJSON([]byte(text)), roles.Invalid, part); !reflect.DeepEqual(c, sample()) {
			t.Errorf("%s changed the chunk", text)
		}
	}
	err := new(Chunk).UnmarshalJSON([]byte(`{"size": 1024, "layers": [{"dim": [1024, 1024, 1024], "fill": 0}]}`))
	wantRefusal(t, err, roles.TooLarge, "64 MiB")
}

func TestTerrainLeavesOutObjects(t *testing.T) {
	c, want := sample(), sample()
	if want.Objects = nil; !reflect.DeepEqual(c.Terrain(), want) || !reflect.DeepEqual(c, sample()) {
		t.Errorf("%+v gives %+v", c, c.Terrain())
	}
}

func TestBoundsHoldWhatIsThere(t *testing.T) {
	s := sample()
	cells := Layer{Min: [3]int{1, 1, 1}, Dim: [3]int{3, 2, 2}, Cells: make([]uint16, 12), Palette: []Tile{{}}}
	cells.Cells[1+3*(0+2*1)] = 1
	for name, test := range map[string]struct {
		chunk Chunk
		want  *Bounds
	}{
		"nothing":        {Chunk{Properties: s.Properties}, nil},
		"one cell":       {Chunk{Layers: []Layer{cells}}, &Bounds{[3]float64{2, 2, 1}, [3]float64{3, 3, 2}}},
		"ground":         {Chunk{Heightfield: s.Heightfield}, &Bounds{Max: [3]float64{8, 1, 8}}},
		"ground beneath": {Chunk{Heightfield: &Heightfield{2, 2, []float32{-1, -1, -1, -1}}}, nil},
		"a mesh":         {Chunk{Meshes: s.Meshes}, &Bounds{Max: [3]float64{8, 1, 8}}},
		"a cut object":   {Chunk{Objects: s.Objects}, &Bounds{[3]float64{0, 0, 2}, [3]float64{1, 1, 4}}},
	} {
		test.chunk.Size = 8
		if got, ok := test.chunk.Bounds(); ok != (test.want != nil) || (ok && got != *test.want) {
			t.Errorf("%s: got %v, %v; want %v", name, got, ok, test.want)
		}
	}
}

func TestAManifestRoundTripsAndABadOneIsRefused(t *testing.T) {
	parse := func(text string) (Manifest, error) {
		v, err := value.FromJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return ParseManifest(v)
	}
	full := Manifest{16, &Bounds{[3]float64{-1, 0, -3}, [3]float64{1, 2, 3}}, [3]float64{0.5, 1, -2}, sample().Properties, nil, nil}
	for text, want := range map[string]Manifest{
		`{}`: {ChunkSize: DefaultSize},
		`{"bounds": null, "properties": null, "weather": [1]}`: {ChunkSize: DefaultSize},
		`{"chunk_size": 16.0, "spawn": [0.5, 1, -2], "properties": {"p": true},
		  "bounds": {"min": {"$v3": [-1, 0, -3]}, "max": {"$v3i": [1, 2, 3]}}}`: full,
	} {
		if got, err := parse(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v, %v", text, got, err)
		}
	}
	const want = `{"spawn":[0.5,1.0,-2.0],"bounds":{"max":[1.0,2.0,3.0],"min":[-1.0,0.0,-3.0]},"chunk_size":16,"properties":{"p":true}}`
	if v, err := full.Value(); err != nil || v.String() != want {
		t.Errorf("got %s, %v", v, err)
	}
	for text, part := range map[string]string{
		`[]`:                                 "must be a map",
		`{"chunk_size": 1.5}`:                "chunk_size is 1.5",
		`{"chunk_size": 2000}`:               "chunk_size is 2000",
		`{"spawn": [1, 2]}`:                  "three numbers",
		`{"spawn": [1, null, 2]}`:            "three numbers",
		`{"spawn": [1, {"$f64": "NaN"}, 2]}`: "spawn is [1 NaN 2]",
		`{"bounds": {"min": [0, 0, 0]}}`:     "bounds.max",
		`{"bounds": {"min": [1, 0, 0], "max": [0, 0, 0]}}`: "no greater than max",
		`{"properties": 1}`: "must be a map",
	} {
		_, err := parse(text)
		wantRefusal(t, err, roles.Invalid, part)
	}
	_, err := Manifest{}.Value()
	wantRefusal(t, err, roles.Invalid, "chunk_size is 0")
}

func TestCoordinatesRoundTripThroughKeysAndText(t *testing.T) {
	c := CoordOf([3]float64{-0.001, 32, -32}, 32)
	if c != (Coord{-1, 1, -1}) || c.Origin(32) != [3]float64{-32, 32, -32} || c.Key() != "world:chunks:-1:1:-1" {
		t.Errorf("got %v at %v under %s", c, c.Origin(32), c.Key())
	}
	for _, x := range []float64{math.NaN(), math.Inf(-1), 32 * (MaxCoord + 1), -32*MaxCoord - 1} {
		if c := CoordOf([3]float64{0, x, 0}, 32); c.Valid() {
			t.Errorf("%v is in the chunk %v", x, c)
		}
	}
	ordered := []Coord{{-MaxCoord, 5, 5}, {0, -1, 5}, {0, 0, -1}, {0, 0, MaxCoord}}
	for i, c := range ordered {
		fromKey, ok := ParseKey(c.Key())
		if fromText, err := ParseCoord(c.String()); !ok || err != nil || fromKey != c || fromText != c {
			t.Errorf("%v comes back as %v and %v", c, fromKey, fromText)
		}
		if i > 0 && ordered[i-1].Compare(c) >= 0 {
			t.Errorf("%v is not before %v", ordered[i-1], c)
		}
	}
	for _, rest := range []string{"manifest", "1:2", "1:2:3:4", "+1:2:3", "01:2:3", "-0:2:3", " 1:2:3", "1048577:0:0"} {
		if c, ok := ParseKey(KeyPrefix + rest); ok {
			t.Errorf("%q is the key of %v", rest, c)
		}
	}
	if _, ok := ParseKey("1:2:3"); ok {
		t.Error("a key needs no prefix")
	}
	for _, text := range []string{"", "1,2", "1,2,3,4", "1.5,0,0", "0,0,-1048577"} {
		_, err := ParseCoord(text)
		wantRefusal(t, err, roles.Invalid, "three whole numbers")
	}
}
