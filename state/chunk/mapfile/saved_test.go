package mapfile

import (
	"runtime"
	"testing"

	"github.com/worldnode/worldnode/roles"
)

func TestNestedOffsetsMoveObjectsAndTilesAlike(t *testing.T) {
	for name, text := range map[string]string{
		"m.tmx": tmx(`<group offsetx="32" offsety="-16"><group offsetx="12"><objectgroup offsety="4"><object id="1" name="spawn" x="4" y="20"/></objectgroup></group></group>
			<group name="house" offsetx="64"><group>` + row("walls", "", 1) + `</group><objectgroup offsety="8"><object id="2" x="16"/></objectgroup></group>`),
		"m.tmj": `{"tilewidth": 16, "tileheight": 16, "width": 1, "height": 1, "layers": [
			{"type": "group", "offsetx": 32, "offsety": -16, "layers": [
				{"type": "objectgroup", "offsetx": 12, "offsety": 4, "objects": [{"id": 1, "name": "spawn", "x": 4, "y": 20}]}]},
			{"type": "group", "name": "house", "offsetx": 64, "layers": [
				{"type": "tilelayer", "name": "walls", "data": [1]}, {"type": "objectgroup", "offsety": 8, "objects": [{"id": 2, "x": 16}]}]}]}`,
	} {
		w := load(t, folder(t, name, text), Options{SolidLayers: []string{"walls"}})
		if got := w.objects["1"].Position; got != [3]float32{3, 0, 0.5} || w.Manifest.Spawn != [3]float64{3, 0, 0.5} {
			t.Errorf("%s: the object is at %v and the spawn at %v", name, got, w.Manifest.Spawn)
		}
		if got := w.objects["2"].Position; got != [3]float32{5, 0, 0.5} || !w.cells["walls"][[3]int{4, 0, 0}].Solid || w.Warnings != nil {
			t.Errorf("%s: the house has an object at %v and the cells %v, with the warnings %q", name, got, w.cells, w.Warnings)
		}
	}
	for _, offset := range []string{"1e30", "NaN"} {
		if _, err := Read(t.Context(), folder(t, "m.tmx", tmx(`<objectgroup offsetx="`+offset+`"><object id="1"/></objectgroup>`)), Options{}); err == nil {
			t.Errorf("an offset of %s was taken", offset)
		}
	}
}

func TestCompanionsAsOtherSystemsNameThem(t *testing.T) {
	const tileset = `<tileset tilewidth="16" tileheight="16"><tile id="0"><properties><property name="solid" value="true"/></properties></tile></tileset>`
	using := func(source string) string { return tmx(`<tileset firstgid="1" source="`+source+`"/>`, row("a", "", 1)) }
	w := load(t, folder(t, "m.tmx", using("ART\\For\u00eat.TSX"), "art/fore\u0302t.tsx", tileset), Options{})
	if !w.cells["a"][[3]int{}].Solid {
		t.Error("the tileset was not read")
	}
	if runtime.GOOS != "windows" {
		wantRefusal(t, folder(t, "m.tmx", using("D:/art/forest.tsx")), Options{}, roles.Invalid, "on a drive of the machine where the map was made")
	}

	const model = `{"asset": {"version": "2.0"}, "nodes": [{"mesh": 0}], "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
		"accessors": [{"bufferView": 0, "componentType": 5121, "count": 3, "type": "VEC3"}], "bufferViews": [{"byteLength": 9}],
		"buffers": [{"byteLength": 9, "uri": " Data\\My%20Mesh.bin\r\n"}]}`
	if w := load(t, folder(t, "m.gltf", model, "data/my mesh.bin", "\x00\x00\x00\x01\x00\x00\x00\x00\x01"), Options{}); w.Triangles != 1 {
		t.Errorf("got %d triangles", w.Triangles)
	}
}
