package mapfile

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/roles"
)

// raw lays slices of numbers end to end.
func raw(slices ...any) string {
	var b []byte
	for _, s := range slices {
		b, _ = binary.Append(b, binary.LittleEndian, s)
	}
	return string(b)
}

// asset has one buffer, and a view of all of it unless fields has others.
func asset(uri string, length int, fields string) string {
	if !strings.Contains(fields, "bufferViews") {
		fields += fmt.Sprintf(`, "bufferViews": [{"buffer": 0, "byteLength": %d}]`, length)
	}
	return fmt.Sprintf(`{"asset": {"version": "2.0"}, "images": [{"uri": "missing.png"}], "buffers": [{"uri": %q, "byteLength": %d}], %s}`, uri, length, fields)
}

func embedded(data, fields string) string {
	return asset("data:application/octet-stream;base64,"+base64.StdEncoding.EncodeToString([]byte(data)), len(data), fields)
}

func glb(data, fields string) string {
	text := asset("", len(data), fields)
	text += strings.Repeat(" ", -len(text)&3)
	data += strings.Repeat("\x00", -len(data)&3)
	chunks := ints(len(text)) + "JSON" + text + ints(len(data)) + "BIN\x00" + data + ints(0) + "MORE"
	return "glTF" + ints(2, 12+len(chunks)) + chunks
}

// corner is a triangle of area 1 that faces up.
var corner = raw([]float32{0, 0, 0, 0, 0, 1, 2, 0, 0})

const (
	cornerMesh = `"meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}], "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}]`
	cornerNode = `"nodes": [{"mesh": 0}], ` + cornerMesh
)

func TestGLTFNodeTransforms(t *testing.T) {
	for nodes, want := range map[string][3][3]float64{ // the bounds, and the normal
		`[{"mesh": 0, "translation": [1, 2, 3], "rotation": [0, 0, 0.7071, 0.7071], "scale": [2, 1, 1]}]`:       {{1, 2, 3}, {1, 6, 4}, {-2, 0, 0}},
		`[{"mesh": 0, "matrix": [0,2,0,0, -1,0,0,0, 0,0,1,0, 1,2,3,1]}]`:                                        {{1, 2, 3}, {1, 6, 4}, {-2, 0, 0}},
		`[{"children": [1], "rotation": [0, 1, 0, 0]}, {"mesh": 0, "translation": [5, 0, 0]}]`:                  {{-7, 0, -1}, {-5, 0, 0}, {0, 1, 0}},
		`[{"children": [1], "scale": [-1, 1, 1]}, {"mesh": 0}]`:                                                 {{-2, 0, 0}, {0, 0, 1}, {0, 1, 0}},
		`[{"mesh": 0, "skin": 0, "translation": [5, 0, 0]}]`:                                                    {{0, 0, 0}, {2, 0, 1}, {0, 1, 0}},
		`[{"mesh": 0}, {"mesh": 0, "scale": [3, 1, 1]}], "scene": 1, "scenes": [{"nodes": [0]}, {"nodes":[1]}]`: {{0, 0, 0}, {6, 0, 1}, {0, 3, 0}},
	} {
		w := load(t, folder(t, "m.gltf", embedded(corner, cornerMesh+`, "nodes": `+nodes)), Options{ChunkSize: 1})
		if w.wantBounds(t, want[0], want[1]); w.Triangles != 1 || !near(w.normal(), want[2], 1e-4) {
			t.Errorf("%s gives %d triangles with the normal %v", nodes, w.Triangles, w.normal())
		}
	}
}

// squares spells the square from (0, 0, 0) to (1, 0, 1), facing up, in many ways.
func squares() map[string]string {
	square := func(data, primitive, accessors, more string) string {
		return embedded(data, `"nodes": [{"mesh": 0}], "meshes": [{"weights": [0.5], "primitives": [{"attributes": {"POSITION": 0}, `+primitive+`}]}], "accessors": [`+accessors+`]`+more)
	}
	strip := []float32{0, 0, 0, 0, 0, 1, 1, 0, 0, 1, 0, 1}
	const floats = `{"bufferView": 0, "componentType": 5126, "count": 4, "type": "VEC3"}`
	indexed := func(componentType int, indices any) string {
		return square(raw(strip, indices), `"indices": 1`, floats+fmt.Sprintf(`, {"bufferView": 0, "byteOffset": 48, "componentType": %d, "count": 6, "type": "SCALAR"}`, componentType), "")
	}
	return map[string]string{
		"strip":  square(raw(strip), `"mode": 5`, floats, `, "extensionsRequired": ["KHR_texture_basisu", "KHR_materials_unlit"]`),
		"fan":    square(raw([]float32{0, 0, 0, 0, 0, 1, 1, 0, 1, 1, 0, 0}), `"mode": 6`, floats, ""),
		"bytes":  indexed(5121, []uint8{0, 1, 2, 2, 1, 3}),
		"shorts": indexed(5123, []uint16{0, 1, 2, 2, 1, 3}),
		"ints":   indexed(5125, []uint32{0, 1, 2, 2, 1, 3}),
		"interleaved": square(raw([]float32{9, 9, 0, 0, 0, 9, 0, 0, 1, 9, 1, 0, 0, 9, 1, 0, 1}), `"mode": 5`,
			`{"bufferView": 0, "byteOffset": 4, "componentType": 5126, "count": 4, "type": "VEC3"}`,
			`, "bufferViews": [{"buffer": 0, "byteOffset": 4, "byteLength": 64, "byteStride": 16}]`),
		"quantized": square(raw([]int16{0, 0, 0, 0, 0, 32767, 32767, 0, 0, 32767, 0, 32767}), `"mode": 5`,
			`{"bufferView": 0, "componentType": 5122, "normalized": true, "count": 4, "type": "VEC3"}`, `, "extensionsRequired": ["KHR_mesh_quantization"]`),
		"sparse over zeros": square(raw(strip[3:], []uint8{1, 2, 3}), `"mode": 5`, `{"componentType": 5126, "count": 4, "type": "VEC3",
			"sparse": {"count": 3, "indices": {"bufferView": 0, "byteOffset": 36, "componentType": 5121}, "values": {"bufferView": 0}}}`, ""),
		"sparse over a view": square(raw(strip[:9], []float32{7, 7, 7, 1, 0, 1}, []uint16{3}), `"mode": 5`, `{"bufferView": 0, "componentType": 5126, "count": 4, "type": "VEC3",
			"sparse": {"count": 1, "indices": {"bufferView": 0, "byteOffset": 60, "componentType": 5123}, "values": {"bufferView": 0, "byteOffset": 48}}}`, ""),
		"morphed": square(raw([]float32{0, 0, 0, 0, 0, 2, 2, 0, 0, 2, 0, 2}), `"mode": 5, "targets": [{"POSITION": 1}]`,
			`{"componentType": 5126, "count": 4, "type": "VEC3"}, `+floats, ""),
		"Draco beside a plain copy": square(raw(strip), `"mode": 5, "extensions": {"KHR_draco_mesh_compression": {}}`, floats, ""),
		"instanced": embedded(raw([]float32{0, 0, 0, 0, 0, 1, 1, 0, 0}, []float32{0, 0, 0, 1, 0, 1}, []int8{0, 0, 0, 127, 0, -128, 0, 0}),
			`"nodes": [{"mesh": 0, "extensions": {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": 1, "ROTATION": 2}}}}], `+strings.TrimSuffix(cornerMesh, "]")+`,
			{"bufferView": 0, "byteOffset": 36, "componentType": 5126, "count": 2, "type": "VEC3"},
			{"bufferView": 0, "byteOffset": 60, "componentType": 5120, "normalized": true, "count": 2, "type": "VEC4"}]`),
	}
}

func TestEveryLayoutOfGLTFDataGivesTheSameSquare(t *testing.T) {
	for name, text := range squares() {
		t.Run(name, func(t *testing.T) {
			w := load(t, folder(t, "m.gltf", text), Options{})
			if w.wantBounds(t, [3]float64{}, [3]float64{1, 0, 1}); w.Triangles != 2 || w.normal() != [3]float64{0, 1, 0} || len(w.Chunks) != 1 {
				t.Errorf("got %d triangles %v in %d chunks", w.Triangles, w.triangles, len(w.Chunks))
			}
		})
	}
}

func TestWhereGLTFBuffersMayBe(t *testing.T) {
	for _, files := range [][]string{
		{"m.glb", glb(corner+"x", cornerNode)},
		{"m.gltf", asset("a%20b/%C3%A9.dat", 36, cornerNode), "a b/é.dat", corner},
		{"m.gltf", asset("100% b.bin", 36, cornerNode), "100% b.bin", corner + "more"},
		{"in/m.gltf", asset("../shared.bin", 36, cornerNode), "shared.bin", corner},
	} {
		load(t, folder(t, files...), Options{}).wantBounds(t, [3]float64{}, [3]float64{2, 0, 1})
	}
	wantRefusal(t, folder(t, "in/m.gltf", asset("../diary.txt", 36, cornerNode), "diary.txt", corner), Options{}, roles.Invalid, "outside the map's folder")
	wantRefusal(t, folder(t, "m.gltf", asset("gone.bin", 36, cornerNode)), Options{}, roles.NotFound, "gone.bin")
}

func TestCuttingKeepsEveryTrianglesAreaAndFacing(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		points := make([]float32, 9)
		var whole [3][3]float64
		for i := range points {
			if points[i] = 40*r.Float32() - 20; r.IntN(3) == 0 {
				points[i] = float32(4 * (r.IntN(3) - 1)) // on a chunk's face
			}
			whole[i/3][i%3] = float64(points[i])
		}
		w := load(t, folder(t, "m.glb", glb(raw(points), cornerNode)), Options{ChunkSize: 4})
		if want := (&world{triangles: [][3][3]float64{whole}}).normal(); !near(w.normal(), want, 1e-3) || w.Triangles != 1 {
			t.Fatalf("seed %d: the pieces of %v have the normal %v, want %v", seed, whole, w.normal(), want)
		}
	}
}

func TestGLTFNodesAsObjects(t *testing.T) {
	w := load(t, folder(t, "m.gltf", embedded(corner, cornerMesh+`, "skins": [{"joints": [4]}],
		"scenes": [{"nodes": [0, 4], "extras": {"music": "calm"}}], "nodes": [
		{"name": "level", "children": [1, 2, 3], "translation": [0, 1, 0], "extras": "text"},
		{"name": "door", "mesh": 0, "extras": {"class": "gate", "$key": 7, "speed": 0.5}},
		{"name": "Spawn", "translation": [-40, 0, 2], "rotation": [0, 0.70710678, 0, 0.70710678]},
		{"name": "lamp"}, {"name": "bone"}]`)), Options{})
	var got []string
	for _, o := range w.objects {
		got = append(got, fmt.Sprintf("%s %s %s %v %v %v %s", o.ID, o.Name, o.Class, o.Position, o.Yaw, o.Walkable, o.Properties))
	}
	want := []string{`0 level  [0 1 0] 0 true {"extras":"text"}`, `1 door gate [0 1 0] 0 true {"$key":7,"class":"gate","speed":0.5}`, `2 Spawn  [-40 1 2] 90 true null`, `3 lamp  [0 1 0] 0 true null`}
	if slices.Sort(got); !slices.Equal(got, want) || w.Objects != 4 {
		t.Errorf("got %q", got)
	}
	if w.wantBounds(t, [3]float64{0, 1, 0}, [3]float64{2, 1, 1}); w.Manifest.Spawn != [3]float64{-40, 1, 2} || w.Manifest.Properties.String() != `{"music":"calm"}` {
		t.Errorf("got %+v", w.Manifest)
	}
}

func TestTheSpawnOfAMeshIsOnItsHighestSurface(t *testing.T) {
	nodes := `, "nodes": [{"mesh": 0, "translation": [0, -40, 0], "scale": [9, 1, 9]}, {"mesh": 0, "translation": [1, -3, 1], "scale": [8, 1, 8]}, {"mesh": 0, "translation": [1, -5, 1], "scale": [8, 1, 8]}]`
	if got := load(t, folder(t, "m.gltf", embedded(corner, cornerMesh+nodes)), Options{}).Manifest.Spawn; got != [3]float64{9, -3, 4.5} {
		t.Errorf("the spawn is %v", got)
	}
}

func TestGLTFRefusals(t *testing.T) {
	plain := embedded(corner, cornerNode)
	change := func(text, from, to string) string { return strings.Replace(text, from, to, 1) }
	requires := func(name string) string { return embedded(corner, cornerNode+`, "extensionsRequired": ["`+name+`"]`) }
	container := glb(corner, cornerNode)
	for part, text := range map[string]string{
		"compressed with Draco":        requires("KHR_draco_mesh_compression"),
		"(KHR_draco_mesh_compression)": change(squares()["Draco beside a plain copy"], `"bufferView": 0,`, ""),
		"compressed with meshopt":      requires("EXT_meshopt_compression"),
		`the extension "ACME_splines"`: requires("ACME_splines"),
		`glTF version "1.0"`:           `{"nodes": {"a": {}}, "asset": {"version": "1.0"}}`,
		`needs glTF version "2.1"`:     change(plain, `"2.0"`, `"2.1", "minVersion": "2.1"`),
		"GLB version 1":                change(container, "\x02", "\x01"),
		"cut short or damaged":         container[:len(container)-1],
		"the nodes have a cycle":       change(plain, `[{"mesh": 0}]`, `[{"children": [1]}, {"children": [0]}], "scenes": [{"nodes": [0]}]`),
		"or it has two parents":        change(plain, `[{"mesh": 0}]`, `[{"children": [1, 1]}, {}]`),
		"there is no mesh 3":           change(plain, `"mesh": 0`, `"mesh": 3`),
		"there is no accessor -1":      change(plain, `"POSITION": 0`, `"POSITION": -1`),
		"a rotation 4":                 change(plain, `"mesh": 0`, `"rotation": [1]`),
		"outside buffer view 0":        change(plain, `"count": 3`, `"count": 4`),
		"reaches outside its buffer":   change(plain, `"buffer": 0`, `"buffer": 0, "byteOffset": 9223372036854775807`),
		"a stride of 4":                change(plain, `"buffer": 0`, `"buffer": 0, "byteStride": 4`),
		"36 bytes of the 9000000000":   change(plain, `"byteLength": 36`, `"byteLength": 9000000000`),
		"cannot serve as this VEC3":    change(plain, "VEC3", "VEC2"),
		"uses vertex 3 of 3":           change(squares()["bytes"], `"count": 4`, `"count": 3`),
		"replaces element 3 of 3":      change(squares()["sparse over zeros"], `"count": 4`, `"count": 3`),
		"the point [NaN":               embedded("\xff\xff\xff\xff"+corner[4:], cornerNode),
		"an import fetches nothing":    asset("https://models.invalid/m.bin", 36, cornerNode),
		"is not a GLB file's binary":   asset("", 36, cornerNode),
		"nothing to import":            change(plain, `"attributes"`, `"mode": 1, "attributes"`),
	} {
		wantRefusal(t, folder(t, "m.gltf", text), Options{}, roles.Invalid, part)
	}
	many := change(change(plain, `"bufferView": 0,`, ""), `"count": 3`, `"count": 300000`)
	for part, text := range map[string]string{
		"has 4000000000 elements":      change(plain, `"count": 3`, `"count": 4000000000`),
		"more than 16777216 triangles": change(many, `{"mesh": 0}`, strings.Repeat(`{"mesh": 0},`, 200)+"{}"),
		"larger --chunk-size":          change(plain, `"mesh": 0`, `"mesh": 0, "scale": [1e7, 1, 1e7]`),
	} {
		wantRefusal(t, folder(t, "m.gltf", text), Options{}, roles.TooLarge, part)
	}
}
