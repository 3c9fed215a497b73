package mapfile

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
)

var isSolid = property("solid", "bool", "true")

// The model is the plain one: a point is solid if, moved back by the offsets, it is in a solid part of its tile.
func TestATileCollidesWhereItsOffsetsDrawIt(t *testing.T) {
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 0))
		step := []int{16, 4}[seed%2]
		offset := func() int { return step * (r.IntN(41) - 20) }
		group, layer, tileset := [2]int{offset(), offset()}, [2]int{offset(), offset()}, [2]int{offset() * r.IntN(2), 0}
		gids := make([]uint32, 36)
		for i := range gids {
			gids[i] = r.Uint32N(4)
		}
		gids[0] = 1
		w := load(t, folder(t, "m.tmx", tmx(fmt.Sprintf(`<tileset firstgid="1" tilewidth="16" tileheight="16"><tileoffset x="%d" y="0"/><tile id="0">%s</tile>
			<tile id="1"><objectgroup><object width="8" height="16"/></objectgroup></tile></tileset>
			<group offsetx="%d" offsety="%d"><layer name="a" width="6" height="6" offsetx="%d" offsety="%d"><data encoding="csv">%s</data></layer></group>`,
			tileset[0], isSolid, group[0], group[1], layer[0], layer[1], csv(gids)))), Options{ChunkSize: 4})
		dx, dz := float64(group[0]+layer[0])/16, float64(group[1]+layer[1])/16
		for x := -0.875; x < 7; x += 0.25 {
			for z := -0.875; z < 7; z += 0.75 {
				var gid uint32
				if min(x, z) > 0 && max(x, z) < 6 {
					gid = gids[int(x)+6*int(z)]
				}
				if want := gid == 1 || (gid == 2 && math.Mod(x, 1) < 0.5); w.solid(t, x+dx+float64(tileset[0])/16, 0.5, z+dz) != want {
					t.Fatalf("seed %d: (%v, %v) of the layer should be solid: %v", seed, x, z, want)
				}
			}
		}
		rest := w.layers["a"].Offset
		if first := [3]int{int(dx - float64(rest[0])), 0, int(dz - float64(rest[2]))}; w.cells["a"][first].ID != 1 || max(rest[0], rest[2], -rest[0], -rest[2]) > 0.5 {
			t.Fatalf("seed %d: the first tile is not at %v, with the offset %v", seed, first, rest)
		}
	}
}

func TestWhatStaysInItsCellAndWhatIsScenery(t *testing.T) {
	with := func(attributes, layer string) string {
		return strings.Replace(layer, "<layer", "<layer "+attributes, 1)
	}
	w := load(t, folder(t, "m.tmx", tmx(`<tileset firstgid="1" tilewidth="16" tileheight="16">`+isSolid+`<tile id="1">`+property("solid", "bool", "false")+`</tile></tileset>
		<tileset firstgid="5" tilewidth="48" tileheight="48"><tileoffset x="-16" y="0"/><tile id="0">`+isSolid+`</tile></tileset>`,
		row("by tileset", "", 1, 2, 5), with(`x="3" y="2"`, row("old", "", 1)),
		`<group parallaxx="0.5">`+row("far", "", 1)+row("marked", isSolid, 1)+with(`parallaxx="2"`, row("still", "", 1))+`</group>`)), Options{})
	for layer, want := range map[string]string{"by tileset": "#.#", "far": ".", "marked": "#", "still": "#"} {
		equal(t, layer, w.collision(layer), want)
	}
	equal(t, "a layer with an x and a y", w.cells["old"][[3]int{3, 0, 2}].Solid, true)
}

// projected is a map of 3×3 cells, each of 64×32 pixels.
func projected(attributes string, body ...string) string {
	return `<map ` + attributes + ` width="3" height="3" tilewidth="64" tileheight="32">` + strings.Join(body, "") + `</map>`
}

const nine = `<layer name="a"><data encoding="csv">1,2,3,4,5,6,7,8,9</data></layer>`

func TestAnIsometricMapLiesFlatOnSquareCells(t *testing.T) {
	w := load(t, folder(t, "m.tmx", projected(`orientation="isometric"`,
		// A tall tile with its base drawn over the art, and another with a half drawn on the isometric grid.
		`<tileset firstgid="1" tilewidth="64" tileheight="64"><tile id="0"><objectgroup><object y="48"><polygon points="0,0 32,-16 64,0 32,16"/></object></objectgroup></tile></tileset>
		<tileset firstgid="2" tilewidth="64" tileheight="64"><grid orientation="isometric" width="64" height="32"/>
			<tile id="0"><objectgroup><object x="16" width="16" height="32"/></objectgroup></tile></tileset>`,
		nine, strings.Replace(nine, `name="a"`, `name="up" offsetx="64" offsety="-32"`, 1),
		`<objectgroup><object id="1" name="spawn" x="80" y="48"><point/></object><object id="2" x="32" y="64" width="64" height="16"/>
		<object id="3" gid="4" x="96" y="64" width="64" height="64"/><object id="4" width="32" height="32" rotation="180"/></objectgroup>`)), Options{})
	equal(t, "the first tile", w.cells["a"][[3]int{}].Solid, true)
	equal(t, "the second", w.cells["a"][[3]int{1, 0, 0}].Shapes, box(0.5, 0, 1, 1))
	equal(t, "the tile in column 2 of row 1", w.cells["a"][[3]int{2, 0, 1}].ID, 6)
	equal(t, "the moved layer's first tile", w.cells["up"][[3]int{0, 0, -2}].ID, 1)
	equal(t, "the spawn", w.Manifest.Spawn, [3]float64{2.5, 0, 1.5})
	for id, want := range map[string]chunk.Object{
		"2": {Position: [3]float32{1, 0, 2}, Shapes: box(0, 0, 2, 0.5)},
		"3": {Position: [3]float32{3, 0, 2}, Shapes: box(-1, -1, 0, 0)},
		"4": {Shapes: box(-1, -1, 0, 0)},
	} {
		equal(t, "object "+id, fmt.Sprint(w.objects[id].Position, w.objects[id].Shapes), fmt.Sprint(want.Position, want.Shapes))
	}
	equal(t, "the legend", w.legend(t, "orientation")+w.legend(t, "tile_size"), `"isometric"[64,32]`)
}

// Each map has a point at the middle of every cell, in the pixels that Tiled would give it.
func TestInEveryOrientationAnObjectStandsOnTheCellThatItIsDrawnOn(t *testing.T) {
	for attributes, middle := range map[string]func(column, row int) (x, y int){
		`orientation="isometric"`:                                     func(c, r int) (int, int) { return 32*c + 16, 32*r + 16 },
		`orientation="oblique" skewx="10" skewy="-7"`:                 func(c, r int) (int, int) { return 64*c + 32, 32*r + 16 },
		`orientation="staggered" staggeraxis="y" staggerindex="odd"`:  func(c, r int) (int, int) { return 64*c + 32 + 32*(r%2), 16*r + 16 },
		`orientation="staggered" staggeraxis="y" staggerindex="even"`: func(c, r int) (int, int) { return 64*c + 64 - 32*(r%2), 16*r + 16 },
		`orientation="staggered" staggeraxis="x" staggerindex="odd"`:  func(c, r int) (int, int) { return 32*c + 32, 32*r + 16 + 16*(c%2) },
		`orientation="staggered" staggeraxis="x" staggerindex="even"`: func(c, r int) (int, int) { return 32*c + 32, 32*r + 32 - 16*(c%2) },
	} {
		var points string
		for i := range 9 {
			x, y := middle(i%3, i/3)
			points += fmt.Sprintf(`<object id="%d" x="%d" y="%d"><point/></object>`, i+1, x, y)
		}
		w := load(t, folder(t, "m.tmx", projected(attributes, nine, "<objectgroup>", points, "</objectgroup>")), Options{})
		equal(t, attributes+": cells", len(w.cells["a"]), 9)
		for at, tile := range w.cells["a"] {
			equal(t, attributes, w.objects[fmt.Sprint(tile.ID)].Position, [3]float32{float32(at[0]) + 0.5, 0, float32(at[2]) + 0.5})
		}
	}
	// A skew of one cell for each row: what is drawn straight down goes back a column.
	w := load(t, folder(t, "m.tmx", projected(`orientation="oblique" skewx="64"`, strings.Replace(nine, "name", `offsety="32" name`, 1))), Options{})
	equal(t, "an oblique layer's first tile", w.cells["a"][[3]int{-1, 0, 1}].ID, 1)
}

// valley is a world of a listed map and two that a pattern finds. They number their tilesets differently.
var valley = []string{
	"valley.world", `{"type": "world", "maps": [{"fileName": "maps/home.tmj", "x": -32, "y": 16}, {"fileName": "f_1_0.tmx", "x": 160, "y": 0}],
		"patterns": [{"regexp": "f_(\\d+)_(\\d+)\\.tmx", "multiplierX": 160, "multiplierY": 160, "offsetX": 8}],
		"properties": [{"name": "sky", "type": "string", "value": "grey"}]}`,
	"maps/home.tmj", tmj(`"tilesets": [{"firstgid": 1, "source": "../grass.tsx"}, {"firstgid": 5, "source": "../rock.tsx"}], "properties": [{"name": "inn", "type": "bool", "value": true}],
		"layers": [{"name": "a", "width": 2, "height": 1, "data": [2, 5]},
		{"objects": [{"id": 1, "name": "spawn", "x": 8, "y": 8, "properties": [{"name": "faces", "type": "object", "value": 2}]}]}]`),
	"f_1_0.tmx", field, "f_2_1.tmx", field,
	"grass.tsx", `<tileset name="grass" tilewidth="16" tileheight="16" tilecount="4"/>`,
	"rock.tsx", `<tileset name="rock" tilewidth="16" tileheight="16" tilecount="2"><tile id="0">` + isSolid + `</tile></tileset>`,
}

var field = tmx(`<tileset firstgid="1" source="rock.tsx"/><tileset firstgid="3" source="grass.tsx"/>`, row("b", "", 1|flipH, 4), `<objectgroup><object id="1" gid="2"/></objectgroup>`)

func TestAWorldsMapsBecomeOneWithOneNumberForEachTile(t *testing.T) {
	w := load(t, folder(t, valley...), Options{})
	ids := map[[3]int]uint32{}
	for _, layer := range w.cells {
		for at, tile := range layer {
			ids[at] = tile.ID
		}
	}
	equal(t, "the tiles", ids, map[[3]int]uint32{{-2, 0, 1}: 2, {-1, 0, 1}: 5, {10, 0, 0}: 5, {11, 0, 0}: 2, {20, 0, 10}: 5, {21, 0, 10}: 2})
	equal(t, "the rocks", [...]float64{w.hit(t, [3]float64{0, 0.5, 0.5}, [3]float64{30, 0.5, 0.5}), w.hit(t, [3]float64{0, 0.5, 10.5}, [3]float64{30, 0.5, 10.5})}, [...]float64{10, 20.5})
	equal(t, "the spawn", w.Manifest.Spawn, [3]float64{-1.5, 0, 1.5})
	equal(t, "a reference", w.objects["maps/home.tmj:1"].Properties.String(), `{"faces":"maps/home.tmj:2"}`)
	equal(t, "a tile object", fmt.Sprint(w.objects["f_2_1.tmx:1"].Position, w.objects["f_2_1.tmx:1"].Properties), `[20.5 0 10] {"gid":6}`)
	equal(t, "the properties", w.Manifest.Properties.String()+w.legend(t, "maps", 0, "properties"), `{"sky":"grey"}{"inn":true}`)
	equal(t, "the legend", w.legend(t, "tilesets", 1, "first_id")+w.legend(t, "maps", 2, "name")+w.legend(t, "maps", 2, "position"), `5"f_2_1.tmx"[20.5,0,10]`)
	equal(t, "a layer that only some maps have", load(t, folder(t, valley...), Options{SolidLayers: []string{"a"}}).cells["a"][[3]int{-2, 0, 1}].Solid, true)
}

// Tiled places an isometric map by the box around its diamond, whose width depends on its rows.
func TestAnIsometricWorldJoinsEdgeToEdge(t *testing.T) {
	short := `<map orientation="isometric" width="1" height="1" tilewidth="64" tileheight="32"><layer name="b"><data encoding="csv">1</data></layer></map>`
	w := load(t, folder(t, "w.world", `{"maps": [{"fileName": "a.tmx", "x": 5, "y": 0}, {"fileName": "b.tmx", "x": 165, "y": 48}]}`,
		"a.tmx", projected(`orientation="isometric"`, nine), "b.tmx", short), Options{})
	equal(t, "the second map", w.cells["b"], map[[3]int]chunk.Tile{{3, 0, 0}: {ID: 1}})
	equal(t, "its offset", w.layers["b"].Offset, [3]float32{})
}

func TestWorldRefusals(t *testing.T) {
	const two = `{"maps": [{"fileName": "a.tmx"}, {"fileName": "b.tmx"}]}`
	pattern := func(text string) string { return `{"patterns": [{"regexp": "` + text + `"}]}` }
	for part, files := range map[string][]string{
		`map "b.tmx": its grid is isometric, of 64×32 pixels, and differs`: {two, projected(`orientation="isometric"`)},
		`map "b.tmx": it is a Tiled world, not a map`:                      {two, two},
		`map "b.tmx": layer "b": it uses tile 1 of the tileset "one"`:      {two, tmx(`<tileset firstgid="1" name="one" tilecount="1"/>`, row("b", "", 2))},
		"without looking ahead or back":                                    {pattern("(?=a)(1)(2)"), ""},
		"must capture two numbers":                                         {pattern("(a)"), ""},
		"must capture two whole numbers":                                   {pattern("(a)(.)"), ""},
		"more than 1073741824 cells from zero":                             {`{"maps": [{"fileName": "a.tmx", "x": 1e300}]}`, ""},
	} {
		wantRefusal(t, folder(t, "w.world", files[0], "a.tmx", tmx(row("a", "", 1)), "b.tmx", files[1]), Options{}, roles.Invalid, part)
	}
	wantRefusal(t, folder(t, "w.world", two), Options{}, roles.NotFound, `map "a.tmx": there is no file`)
	wantRefusal(t, folder(t, "w.world", `{"patterns": [`+strings.Repeat("{},", 256)+`{}]}`), Options{}, roles.TooLarge, "more than 256 patterns")
	wantRefusal(t, folder(t, "w.world", pattern(strings.Repeat("a", 1025))), Options{}, roles.TooLarge, "more than 1024 bytes")
}
