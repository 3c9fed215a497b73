package mapfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func pngOf(width, height int) string {
	var out bytes.Buffer
	_ = png.Encode(&out, image.NewGray(image.Rect(0, 0, width, height))) // into memory
	return out.String()
}

// cellar is one map in XML and in JSON, with all that its legend can hold.
var cellar = []string{
	"m.tmx", tmx(`<tileset firstgid="3" name="stone" tilewidth="16" tileheight="16" tilecount="2" columns="2" margin="1" spacing="2">
		<image source="art/stone.png" trans="ff00ff" width="36" height="18"/>
		<tile id="1" type="Door">`+property("open", "bool", "true")+`<animation><frame tileid="0" duration="90"/></animation>
			<objectgroup><object name="hinge" x="2" y="3">`+property("side", "string", "left")+`<point/></object></objectgroup></tile>
		<wangsets><wangset name="paths"><wangcolor name="mud">`+property("speed", "float", "0.5")+`</wangcolor><wangtile tileid="0" wangid="0,1,0,1,0,1,0,1"/></wangset></wangsets></tileset>`,
		row("floor", "", 3), `<group name="back" visible="0" opacity="0.5">`+property("depth", "int", "2")+
			`<imagelayer name="sky" offsetx="4" parallaxy="0"><image source="art/sky.png"/></imagelayer></group>`),
	"m.tmj", tmj(`"tilesets": [{"firstgid": 3, "name": "stone", "tilewidth": 16, "tileheight": 16, "tilecount": 2, "columns": 2, "margin": 1, "spacing": 2,
		"image": "art/stone.png", "transparentcolor": "#ff00ff", "imagewidth": 36, "imageheight": 18,
		"tiles": [{"id": 1, "type": "Door", "properties": [{"name": "open", "type": "bool", "value": true}], "animation": [{"tileid": 0, "duration": 90}],
			"objectgroup": {"objects": [{"name": "hinge", "x": 2, "y": 3, "point": true, "properties": [{"name": "side", "value": "left"}]}]}}],
		"wangsets": [{"name": "paths", "colors": [{"name": "mud", "properties": [{"name": "speed", "type": "float", "value": 0.5}]}],
			"wangtiles": [{"tileid": 0, "wangid": [0, 1, 0, 1, 0, 1, 0, 1]}]}]}],
		"layers": [{"type": "tilelayer", "name": "floor", "width": 1, "height": 1, "data": [3]},
			{"type": "group", "name": "back", "visible": false, "opacity": 0.5, "properties": [{"name": "depth", "type": "int", "value": 2}],
			"layers": [{"type": "imagelayer", "name": "sky", "offsetx": 4, "parallaxy": 0, "image": "art/sky.png"}]}]`),
	"art/stone.png", pngOf(36, 18), "art/sky.png", pngOf(2, 2),
}

// imageAt returns the file that the legend describes at a path, or "" if the room does not get it.
func (w *world) imageAt(t *testing.T, path ...any) string {
	t.Helper()
	var described struct{ Bytes []int }
	if err := json.Unmarshal([]byte(w.legend(t, path...)), &described); err != nil {
		t.Fatal(err)
	} else if described.Bytes == nil {
		return ""
	}
	return string(w.linked(t, w.Manifest.Images)[described.Bytes[0]:described.Bytes[1]])
}

func TestTheLegendDescribesTilesetsAndLayers(t *testing.T) {
	path := folder(t, cellar...)
	w := load(t, path, Options{})
	equal(t, "the JSON twin", load(t, strings.TrimSuffix(path, "x")+"j", Options{}).Manifest, w.Manifest)
	stone, sky := len(cellar[5]), len(cellar[7])
	equal(t, "the tileset", w.legend(t, "tilesets", 0), fmt.Sprintf(`{"columns":2,"count":2,"first_id":3,`+
		`"image":{"bytes":[0,%d],"name":"art/stone.png","size":[36,18],"transparent":"#ff00ff"},"margin":1,"name":"stone","spacing":2,`+
		`"terrains":[{"colors":[{"name":"mud","properties":{"speed":0.5}}],"name":"paths","tiles":{"3":[0,1,0,1,0,1,0,1]}}],"tile_size":[16,16],`+
		`"tiles":{"4":{"animation":[{"duration_ms":90,"id":3}],"class":"Door","properties":{"open":true},`+
		`"shapes":[{"name":"hinge","points":[[2,3]],"properties":{"side":"left"}}]}}}`, stone))
	equal(t, "the group", w.legend(t, "maps", 0, "layers", 1), fmt.Sprintf(`{"kind":"group","layers":[{"image":{"bytes":[%d,%d],"name":"art/sky.png"},`+
		`"kind":"image","name":"sky","offset":[4,0],"opacity":1,"parallax":[1,0],"visible":true}],`+
		`"name":"back","opacity":0.5,"parallax":[1,1],"properties":{"depth":2},"visible":false}`, stone, stone+sky))
	equal(t, "the images", w.imageAt(t, "tilesets", 0, "image")+w.imageAt(t, "maps", 0, "layers", 1, "layers", 0, "image"), cellar[5]+cellar[7])

	bare := load(t, path, Options{NoImages: true})
	if bare.Manifest.Images != nil || len(bare.Blobs) != 1 || bare.legend(t, "tilesets", 0, "image", "name") != `"art/stone.png"` {
		t.Errorf("without images the manifest is %+v, with %d blobs", bare.Manifest, len(bare.Blobs))
	}
}

func TestAStrangersMapCannotShareAPrivateFile(t *testing.T) {
	photo := pngOf(30, 20)
	for _, test := range []struct{ image, warning string }{
		{`source="../photo.png" width="30" height="20"`, ""},
		{`source="own.png" width="1" height="1"`, ""},
		{`source="../photo.png" width="16" height="16"`, "outside the map's folder"},
		{`source="link.png"`, "outside the map's folder"},
		{`source="notes.png"`, "it is not a PNG"},
		{`source="gone.png"`, "there is no file"},
		{`source="https://art.invalid/a.png"`, "an import fetches nothing"},
	} {
		path := folder(t, "in/m.tmx", tmx(`<tileset firstgid="1"><image `+test.image+`/></tileset>`, row("a", isSolid, 1)),
			"photo.png", photo, "in/own.png", photo, "in/notes.png", "my password")
		if os.Symlink("../photo.png", filepath.Join(path, "../link.png")) != nil && strings.Contains(test.image, "link") {
			continue // Windows lets few users make one
		}
		w := load(t, path, Options{})
		if test.warning == "" {
			equal(t, test.image, w.imageAt(t, "tilesets", 0, "image"), photo)
		} else if w.wantWarning(t, test.warning); w.Manifest.Images != nil {
			t.Errorf("%s is shared", test.image)
		}
	}
}
