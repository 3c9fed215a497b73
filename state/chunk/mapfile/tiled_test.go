package mapfile

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
)

const flipH, flipV, flipD, hexTurn = 1 << 31, 1 << 30, 1 << 29, 1 << 28

// tmx is a map with cells of 16 pixels.
func tmx(body ...string) string {
	return `<?xml version="1.0" encoding="UTF-8"?>` + "\n" + `<map orientation="orthogonal" tilewidth="16" tileheight="16">` + strings.Join(body, "\n") + `</map>`
}

func tmj(fields string) string {
	return `{"orientation": "orthogonal", "tilewidth": 16, "tileheight": 16, ` + fields + `}`
}

// row is a layer of one row.
func row(name, extra string, gids ...uint32) string {
	return fmt.Sprintf(`<layer name=%q width="%d" height="1">%s<data encoding="csv">%s</data></layer>`, name, len(gids), extra, csv(gids))
}

func csv(gids []uint32) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(gids), "[]"), " ", ",")
}

func packed(gids []uint32, compression string) string {
	var out bytes.Buffer
	var w io.WriteCloser
	raw, _ := binary.Append(nil, binary.LittleEndian, gids)
	switch compression {
	case "":
		return base64.StdEncoding.EncodeToString(raw)
	case "gzip":
		w = gzip.NewWriter(&out)
	case "zlib":
		w = zlib.NewWriter(&out)
	default:
		w, _ = zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1))
	}
	_, _ = w.Write(raw) // into memory
	w.Close()
	return base64.StdEncoding.EncodeToString(out.Bytes())
}

func property(name, kind, value string) string {
	return fmt.Sprintf(`<properties><property name=%q type=%q value=%q/></properties>`, name, kind, value)
}

func box(x0, z0, x1, z1 float32) []chunk.Shape {
	return []chunk.Shape{{Kind: chunk.Box, Min: [3]float32{x0, 0, z0}, Max: [3]float32{x1, 1, z1}}}
}

func upright(kind chunk.ShapeKind, outline ...[2]float32) []chunk.Shape {
	return []chunk.Shape{{Kind: kind, Max: [3]float32{0, 1, 0}, Outline: outline}}
}

// spellings returns one random map of two patches in every encoding.
func spellings(r *rand.Rand) (files map[string]string, want map[[3]int]chunk.Tile) {
	type patch struct {
		x, z, width int
		gids        []uint32
	}
	want = map[[3]int]chunk.Tile{}
	patches := []patch{{x: -40 - r.IntN(9), z: -r.IntN(9)}, {x: r.IntN(9), z: r.IntN(9)}}
	for i := range patches {
		p := &patches[i]
		p.width = 1 + r.IntN(40)
		for n := range p.width * (1 + r.IntN(9)) {
			id, flags := r.Uint32N(4)+uint32(1-min(n, 1)), r.Uint32N(16)
			if p.gids = append(p.gids, flags<<28|id); id != 0 {
				want[[3]int{p.x + n%p.width, 0, p.z + n/p.width}] = chunk.Tile{ID: id, Flip: uint8(flags>>3&1 | flags>>1&2 | flags<<1&4)}
			}
		}
	}
	files = map[string]string{}
	for _, spelling := range []string{" ", "csv ", "base64 ", "base64 gzip", "base64 zlib", "base64 zstd"} {
		encoding, compression, _ := strings.Cut(spelling, " ")
		var inXML, inJSON []string
		for _, p := range patches {
			text, data := csv(p.gids), "["+csv(p.gids)+"]"
			switch encoding {
			case "":
				text = strings.ReplaceAll(`<tile gid="`+strings.ReplaceAll(text, ",", `"/><tile gid="`)+`"/>`, ` gid="0"`, "")
			case "base64":
				text = packed(p.gids, compression)
				data = `"` + strings.ReplaceAll(text, "/", `\/`) + `"`
			}
			inXML = append(inXML, fmt.Sprintf("<chunk x='%d' y='%d' width='%d' height='%d'>\r\n %s\r\n</chunk>", p.x, p.z, p.width, len(p.gids)/p.width, text))
			inJSON = append(inJSON, fmt.Sprintf(`{"x":%d,"y":%d,"width":%d,"height":%d,"data":%s}`, p.x, p.z, p.width, len(p.gids)/p.width, data))
		}
		files[spelling+".tmx"] = tmx(fmt.Sprintf(`<group><layer name="a"><data encoding=%q compression=%q>%s</data></layer></group>`, encoding, compression, strings.Join(inXML, "")))
		files[spelling+".tmj"] = tmj(fmt.Sprintf(`"layers":[{"type":"group","layers":[{"type":"tilelayer","name":"a","encoding":%q,"compression":%q,"chunks":[%s]}]}]`, encoding, compression, strings.Join(inJSON, ",")))
	}
	return files, want
}

func TestEveryEncodingOfATiledLayerGivesTheSameCells(t *testing.T) {
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 0))
		files, want := spellings(r)
		size := 1 + r.IntN(40)
		for name, text := range files {
			if w := load(t, folder(t, name, text), Options{ChunkSize: size}); w.Cells != len(want) || !reflect.DeepEqual(w.cells["a"], want) {
				t.Fatalf("seed %d: %q gives %v, want %v", seed, name, w.cells, want)
			}
		}
	}
}

// collision draws a layer's first row: # is a solid cell and / one with shapes.
func (w *world) collision(layer string) (picture string) {
	for x := range len(w.cells[layer]) {
		switch tile := w.cells[layer][[3]int{x, 0, 0}]; {
		case tile.Solid:
			picture += "#"
		case len(tile.Shapes) > 0:
			picture += "/"
		default:
			picture += "."
		}
	}
	return picture
}

func TestWhatIsSolidInATiledMap(t *testing.T) {
	const half = `<objectgroup><object width="16" height="8"/></objectgroup>`
	yes, no := property("solid", "bool", "true"), property("solid", "bool", "false")
	gids := []uint32{1, 2, 3, 4, 5, 6, 7}
	things := func(name, extra string, id int) string {
		return fmt.Sprintf(`<objectgroup name=%q>%s<object id="%d1" width="8" height="8"/><object id="%[3]d2" width="8" height="8">%s</object>
			<object id="%[3]d3" width="8" height="8">%[5]s</object><object id="%[3]d4" gid="4"/><object id="%[3]d5">%[4]s<point/></object></objectgroup>`, name, extra, id, yes, no)
	}
	w := load(t, folder(t, "m.tmx", tmx(
		`<tileset firstgid="1" tilewidth="16" tileheight="16">`,
		`<tile id="1">`+yes+`</tile><tile id="2">`+property("Collides", "string", " TRUE")+`</tile><tile id="3">`+half+`</tile>`,
		`<tile id="4">`+yes+half+`</tile><tile id="5">`+no+half+`</tile>`,
		`<tile id="6"><objectgroup><object x="-0.25" width="16.5" height="16"/></objectgroup></tile></tileset>`,
		row("plain", "", gids...), row("yes", yes, gids...), row("no", no, gids...), row("Naméd", no, gids...),
		`<group>`+yes+row("inherits", "", gids...)+row("opts out", no, gids...)+things("", "", 1)+`</group>`,
		`<group name="g" visible="0"><group>`+row("in named", "", gids...)+things("", "", 2)+`</group></group>`,
		things("", "", 3), things("", no, 4),
	)), Options{SolidLayers: []string{"name\u0301d", "g"}})
	for layer, want := range map[string]string{
		"plain": ".##//.#", "yes": "#####.#", "no": ".......", "Naméd": "#######",
		"inherits": "#####.#", "opts out": ".......", "in named": "#######",
	} {
		if got := w.collision(layer); got != want {
			t.Errorf("layer %q is %s, want %s", layer, got, want)
		}
	}
	var solid []string
	for id, o := range w.objects {
		if !o.Walkable {
			solid = append(solid, id)
		}
	}
	if slices.Sort(solid); strings.Join(solid, " ") != "11 12 14 21 22 23 24 32 34 42" || w.Objects != 20 || w.Cells != 49 || w.Warnings != nil {
		t.Errorf("of %d objects %v are solid; %d cells; warnings %q", w.Objects, solid, w.Cells, w.Warnings)
	}
}

func TestATiledMapWithNothingSolidSaysHowToChoose(t *testing.T) {
	path := folder(t, "m.tmx", tmx(row("floor", "", 1), `<group name="up" offsetx="40">`+row("walls", "", 1)+`</group><imagelayer name="sky"><image source="no.png"/></imagelayer>`))
	w := load(t, path, Options{})
	w.wantWarning(t, "--solid-layer NAME")
	w.wantWarning(t, `"floor", "up", "walls"`)
	w.wantBounds(t, [3]float64{}, [3]float64{3, 1, 1})
	wantRefusal(t, path, Options{SolidLayers: []string{"wall"}}, roles.Invalid, `"wall" names no layer. The layers are: "floor", "up", "walls"`)
}

func TestATilesShapesFlipWithIt(t *testing.T) {
	want := map[uint32][]chunk.Shape{
		1: box(0, 0, 0.5, 0.25), 1 | flipH: box(0.5, 0, 1, 0.25), 1 | flipV: box(0, 0.75, 0.5, 1), 1 | flipH | flipV: box(0.5, 0.75, 1, 1),
		1 | flipD: box(0, 0, 0.25, 0.5), 1 | flipD | flipH: box(0.75, 0, 1, 0.5), 1 | flipD | flipV: box(0, 0.5, 0.25, 1),
		1 | flipD | flipH | flipV: box(0.75, 0.5, 1, 1), 1 | hexTurn: box(0, 0, 0.5, 0.25),
		2:         box(0.25, 0.25, 0.5, 0.75),
		3 | flipH: upright(chunk.Prism, [2]float32{1, 1}, [2]float32{0, 1}, [2]float32{0, 0}),
		4 | flipV: upright(chunk.Wall, [2]float32{0, 1}, [2]float32{1, 0.5}),
		// The second tileset's tiles are twice the size, and drawn at the grid's.
		10: box(0, 0, 0.25, 0.125),
	}
	for gid, shapes := range want {
		w := load(t, folder(t, "m.tmx", tmx(`<tileset firstgid="1" tilewidth="16" tileheight="16">
			<tile id="0"><objectgroup><object width="8" height="4"/><object><point/></object></objectgroup></tile>
			<tile id="1"><objectgroup><object x="8" y="4" width="8" height="4" rotation="90"/></objectgroup></tile>
			<tile id="2"><objectgroup><object y="16"><polygon points="0,0 16,0 16,-16"/></object></objectgroup></tile>
			<tile id="3"><objectgroup><object><polyline points="0,0 16,8"/></object></objectgroup></tile></tileset>
			<tileset firstgid="10" tilewidth="32" tileheight="32" tilerendersize="grid">
			<tile id="0"><objectgroup><object width="8" height="4"/></objectgroup></tile></tileset>`, row("a", "", gid))), Options{})
		if got := w.cells["a"][[3]int{}].Shapes; !reflect.DeepEqual(got, shapes) {
			t.Errorf("gid %#x has %v, want %v", gid, got, shapes)
		}
	}
}

func TestALargeTileCollidesBeyondItsCell(t *testing.T) {
	w := load(t, folder(t, "m.tmx", tmx(`<tileset firstgid="1" tilewidth="64" tileheight="64"><tileoffset x="4" y="0"/>
		<tile id="0"><image width="32" height="48" source="tree.png"/><objectgroup><object y="16" width="32" height="32"/></objectgroup></tile></tileset>`,
		row("a", "", 1, 0, 0, 0, 0, 0, 0, 1|flipD))), Options{})
	if got := w.objects["tile:0:0,0"]; got.Walkable || !reflect.DeepEqual(got.Shapes, box(0.25, -1, 2.25, 1)) || len(w.listed[got.ID]) != 2 {
		t.Errorf("got %+v in %v", got, w.listed)
	}
	if got := w.objects["tile:0:7,0"].Shapes; !reflect.DeepEqual(got, box(1.25, -1, 3.25, 1)) || w.Objects != 0 || w.Cells != 2 {
		t.Errorf("flipped, got %v; %d objects and %d cells", got, w.Objects, w.Cells)
	}
}

func area(outline [][2]float32) (sum float64) {
	for i, p := range outline {
		q := outline[(i+1)%len(outline)]
		sum += float64(p[0]*q[1]-q[0]*p[1]) / 2
	}
	return math.Abs(sum)
}

func TestTiledObjects(t *testing.T) {
	w := load(t, folder(t, "m.tmx", tmx(`<tileset firstgid="1" tilewidth="16" tileheight="16"/>
		<tileset firstgid="5" tilewidth="16" tileheight="16" objectalignment="center">
			<tile id="0" type="crate"><objectgroup><object width="8" height="16"/></objectgroup></tile></tileset>
		<objectgroup>
		<object id="1" name="long" type="zone" x="-16" y="16" width="528" height="16"/>
		<object id="2" x="64" y="64" width="32" height="16" rotation="90"/>
		<object id="3" width="64" height="32"><ellipse/></object>
		<object id="4" width="64" height="32"><capsule/></object>
		<object id="5" gid="2" x="32" y="32" width="32" height="48"/>
		<object id="6" gid="2147483653" x="32" y="32" width="32" height="32"/>
		<object id="7" x="511.99999999"><text>hi</text></object>
		<object id="8" x="8" y="8"><polyline points="0,0 1100,0 1100,1100"/></object>
		<object id="8" class="Spawn" x="32" y="64" width="16" height="32">`+property("solid", "bool", "true")+`</object>
		</objectgroup>`)), Options{})
	for id, want := range map[string]chunk.Object{
		"1": {Name: "long", Class: "zone", Position: [3]float32{-1, 0, 1}, Walkable: true, Shapes: box(0, 0, 33, 1)},
		"2": {Position: [3]float32{4, 0, 4}, Yaw: -90, Walkable: true, Shapes: box(-1, 0, 0, 2)},
		"5": {Position: [3]float32{2, 0, 2}, Walkable: true, Shapes: box(0, -3, 2, 0), Properties: []byte("\xa1\x63gid\x02")},
		"6": {Class: "crate", Position: [3]float32{2, 0, 2}, Shapes: box(0, -1, 1, 1), Properties: []byte("\xa1\x63gid\x1a\x80\x00\x00\x05")},
		"7": {Position: [3]float32{math.Nextafter32(32, 0), 0, 0}, Walkable: true, Properties: []byte("\xa1\x64text\x62hi")},
	} {
		if want.ID = id; !reflect.DeepEqual(w.objects[id], want) {
			t.Errorf("got  %+v\nwant %+v", w.objects[id], want)
		}
	}
	for id, want := range map[string]float64{"3": 2 * math.Pi, "4": math.Pi + 4} {
		if got := area(w.objects[id].Shapes[0].Outline); got > want || got < 0.98*want {
			t.Errorf("object %s has the area %v, want nearly %v", id, got, want)
		}
	}
	if got := fmt.Sprint(w.listed["1"], w.listed["8"]); got != "[-1,0,0 0,0,0] [0,0,0 1,0,0 2,0,0 2,0,1 2,0,2]" {
		t.Errorf("the long objects are listed in %s", got)
	}
	if w.Manifest.Spawn != [3]float64{2.5, 0, 5} || !w.objects["8#2"].Walkable || w.Objects != 9 {
		t.Errorf("the spawn is %v and %+v, among %d objects", w.Manifest.Spawn, w.objects["8#2"], w.Objects)
	}
}

// village is one map in XML and in JSON, with its companions in both.
var village = []string{
	"maps/m.tmx", tmx(`<editorsettings><export target="x"/></editorsettings><properties>
		<property name="n" type="int" value="7"/><property name="f" type="float" value="2"/><property name="s">two
lines</property><property name="c" type="class"><properties><property name="on" type="bool" value="true"/></properties></property>
		<property name="l" type="list"><item type="int" value="1"/><item type="list"><item value="é"/></item></property></properties>
		<tileset firstgid="1" tilewidth="16" tileheight="16"/><tileset firstgid="11" source="..\Sets\S.TSX"/>`, row("a", "", 1, 11, 12),
		`<objectgroup><object id="1" template="../kit/t.tx" x="16" y="16"/>
		<object id="2" template="../kit/t.tx" name="own" rotation="0" width="16" height="16">`+property("hp", "int", "9")+`</object>
		<object id="3" template="../kit/p.tj"/></objectgroup>`),
	"maps/m.tmj", tmj(`"properties": [{"name":"n","type":"int","value":7}, {"name":"f","type":"float","value":2}, {"name":"s","value":"two\nlines"},
		{"name":"c","type":"class","value":{"on":true}},
		{"name":"l","type":"list","value":[{"type":"int","value":1},{"type":"list","value":[{"type":"string","value":"é"}]}]}],
		"tilesets": [{"firstgid":1,"tilewidth":16,"tileheight":16}, {"firstgid":11,"source":"../sets/s.tsj"}],
		"layers": [{"type":"tilelayer","name":"a","width":3,"height":1,"data":[1,11,12]}, {"type":"objectgroup","objects":[
			{"id":1,"template":"../kit/t.tj","x":16,"y":16},
			{"id":2,"template":"../kit/t.tj","name":"own","rotation":0,"width":16,"height":16,"properties":[{"name":"hp","type":"int","value":9}]},
			{"id":3,"template":"../kit/p.tj"}]}]`),
	"sets/s.tsx", `<tileset tilewidth="16" tileheight="16"><image source="../art/missing.png"/><tile id="0">` + property("solid", "bool", "true") +
		`</tile><tile id="1"><objectgroup><object width="8" height="8"/></objectgroup></tile></tileset>`,
	// As Tiled 1.1 wrote it.
	"sets/s.tsj", `{"tilewidth":16,"tileheight":16,"image":"../art/missing.png","tileproperties":{"0":{"solid":true}},"tiles":{"1":{"objectgroup":{"objects":[{"width":8,"height":8}]}}}}`,
	"kit/t.tx", `<template><tileset firstgid="1" source="../Sets/S.TSX"/><object name="chest" type="loot" gid="2" width="32" height="32" rotation="180">
		<properties><property name="hp" type="int" value="3"/><property name="gold" type="int" value="5"/></properties></object></template>`,
	"kit/t.tj", `{"tileset":{"firstgid":1,"source":"../sets/s.tsj"},"object":{"name":"chest","class":"loot","gid":2,"width":32,"height":32,"rotation":180,
		"properties":[{"name":"hp","type":"int","value":3},{"name":"gold","type":"int","value":5}]}}`,
	"kit/p.tj", `{"object":{"polygon":[{"x":0,"y":0},{"x":16,"y":0},{"x":0,"y":16}]}}`,
}

func TestTilesetsTemplatesAndPropertiesInBothSpellings(t *testing.T) {
	path := folder(t, village...)
	w := load(t, path, Options{})
	if twin := load(t, strings.TrimSuffix(path, "tmx")+"tmj", Options{}); !reflect.DeepEqual(w, twin) {
		t.Errorf("XML gives %+v\nJSON gives %+v", w, twin)
	}
	if got := w.Manifest.Properties.String(); got != `{"c":{"on":true},"f":2.0,"l":[1,["é"]],"n":7,"s":"two\nlines"}` || w.collision("a") != ".#/" {
		t.Errorf("the properties are %s, and the layer is %s", got, w.collision("a"))
	}
	for id, want := range map[string]string{
		"1": fmt.Sprint("chest loot -180 ", box(-1, 1, 0, 2), ` {"hp":3,"gid":12,"gold":5}`),
		"2": fmt.Sprint("own loot 0 ", box(0, -1, 0.5, -0.5), ` {"hp":9,"gid":12,"gold":5}`),
		"3": fmt.Sprint("  0 ", upright(chunk.Prism, [2]float32{0, 0}, [2]float32{1, 0}, [2]float32{0, 1}), " null"),
	} {
		if o := w.objects[id]; fmt.Sprintf("%s %s %v %v %s", o.Name, o.Class, o.Yaw, o.Shapes, o.Properties) != want {
			t.Errorf("got %+v, want %s", o, want)
		}
	}
}

func TestTheSpawnOfATiledMapIsAFreeCell(t *testing.T) {
	post := `<objectgroup name="walls"><object x="52" y="4" width="4" height="4"/></objectgroup>`
	for want, layers := range map[[3]float64]string{
		{0.5, 0, 0.5}: row("floor", "", 1, 0, 1, 1, 0) + row("walls", "", 0, 1, 1, 0, 1) + post,
		{1.5, 0, 0.5}: row("walls", "", 1, 0, 1, 1, 1),
		{1.5, 1, 0.5}: row("walls", "", 1, 1, 1),
	} {
		for _, size := range []int{1, 2, 32} {
			if got := load(t, folder(t, "m.tmx", tmx(layers)), Options{ChunkSize: size, SolidLayers: []string{"walls"}}).Manifest.Spawn; got != want {
				t.Errorf("%s in chunks of %d: the spawn is %v, want %v", layers, size, got, want)
			}
		}
	}
}

func TestTiledRefusals(t *testing.T) {
	data := func(attributes, text string) string {
		return tmx(`<layer name="a" width="2" height="1"><data ` + attributes + `>` + text + `</data></layer>`)
	}
	object := func(attributes, body string) string {
		return tmx(`<objectgroup><object id="4" ` + attributes + `>` + body + `</object></objectgroup>`)
	}
	bomb := make([]uint32, 1<<20)
	for part, text := range map[string]string{
		`orientation is "conical"`:         strings.Replace(tmx(), "orthogonal", "conical", 1),
		"folds the map into a line":        strings.Replace(tmx(), `"orthogonal"`, `"oblique" skewx="16" skewy="16"`, 1),
		`orientation is "hexagonal"`:       strings.Replace(tmj(`"layers": []`), "orthogonal", "hexagonal", 1),
		"tilewidth and tileheight":         `<map/>`,
		"nothing to import":                tmx(row("a", "", 0, 0)),
		`layer "a": it has 1 of the 2×1`:   data(`encoding="csv"`, "1"),
		"more than the 2×1":                data(`encoding="base64" compression="zstd"`, packed(bomb, "zstd")),
		`"-1" is not a tile's number`:      data(`encoding="csv"`, "-1,1"),
		`"4294967296" is not a tile's`:     data(`encoding="csv"`, "1,4294967296"),
		`encoding "hex" is not supported`:  data(`encoding="hex"`, "00"),
		`"lzma" data cannot be unpacked`:   data(`encoding="base64" compression="lzma"`, "AAAA"),
		`"gzip" data cannot be unpacked`:   data(`encoding="base64" compression="gzip"`, packed([]uint32{1, 1}, "gzip")[:24]),
		"base64 is damaged":                data(`encoding="base64"`, "A*AA"),
		"middle of a tile":                 data(`encoding="base64"`, "AAAA"),
		"XML is damaged on line 3":         tmx("", "<layer>"),
		"JSON is damaged on line 2":        tmj("\n\"layers\": [}"),
		"JSON ends early":                  `{"orientation": "orthogonal", "layers": [`,
		`"Layers.Width" cannot hold`:       tmj(`"layers": [{"width": "2"}]`),
		"x without a y":                    object("", `<polygon points="0,0 1"/>`),
		`"hp" is not a valid int`:          object("", property("hp", "int", "many")),
		"object 4: the point [NaN 0 0]":    object(`x="NaN"`, ""),
		"an import fetches nothing":        tmx(`<tileset source="https://tiles.invalid/s.tsx"/>`),
		"a URL or a network path":          object(`template="\\host.invalid\share\t.tx"`, ""),
		"is a Tiled map, not a tileset":    tmx(`<tileset source="m.tmx"/>`),
		"is a folder":                      tmx(`<tileset source="."/>`),
		"its size -2×1 is negative":        strings.Replace(data("", "1"), `"2"`, `"-2"`, 1),
		"is not within 33554432 metres of": tmx(`<layer><data><chunk x="2000000000" width="1" height="1">1</chunk></data></layer>`),
	} {
		wantRefusal(t, folder(t, "m.tmx", text), Options{}, roles.Invalid, part)
	}
	for part, text := range map[string]string{
		"2000000000×2000000000 cells": tmx(`<layer width="2000000000" height="2000000000"><data>1</data></layer>`),
		"more than 256 levels":        tmx(strings.Repeat("<group>", 1000)),
		"it nests more than":          tmj(`"layers":` + strings.Repeat("[", 1000)),
		"arrays hold more than":       tmj(`"layers": [` + strings.Repeat("0,", 1<<22+1) + "0]"),
		"more than 262144 chunks":     object(`width="1e8" height="1e8"`, ""),
		"do not fit in 256 KiB":       tmx(property("p", "string", strings.Repeat("x", 256<<10))),
	} {
		wantRefusal(t, folder(t, "m.tmx", text), Options{}, roles.TooLarge, part)
	}
	wantRefusal(t, folder(t, "m.tmx", tmx(`<tileset source="gone.tsx"/>`)), Options{}, roles.NotFound, `gone.tsx"; put it there`)
}
