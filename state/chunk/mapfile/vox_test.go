package mapfile

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
)

func ints(numbers ...int) string {
	var b []byte
	for _, n := range numbers {
		b = binary.LittleEndian.AppendUint32(b, uint32(n))
	}
	return string(b)
}

func voxChunk(id, content string) string { return id + ints(len(content), 0) + content }

func voxFile(chunks ...string) string {
	children := strings.Join(chunks, "")
	return "VOX " + ints(150) + "MAIN" + ints(0, len(children)) + children
}

func dict(pairs ...string) string {
	out := ints(len(pairs) / 2)
	for _, s := range pairs {
		out += ints(len(s)) + s
	}
	return out
}

func model(size [3]int, voxels ...byte) string {
	return voxChunk("SIZE", ints(size[:]...)) + voxChunk("XYZI", ints(len(voxels)/4)+string(voxels))
}

func transform(id, child int, frame ...string) string {
	return voxChunk("nTRN", ints(id)+dict()+ints(child, -1, -1, 1)+dict(frame...))
}

func group(id int, children ...int) string {
	return voxChunk("nGRP", ints(id)+dict()+ints(len(children))+ints(children...))
}

func shape(id, model int) string { return voxChunk("nSHP", ints(id)+dict()+ints(1, model)+dict()) }

func dot(color byte) string { return model([3]int{1, 1, 1}, 0, 0, 0, color) }

func TestVoxelsStandWithYUpInTheirColours(t *testing.T) {
	voxels := model([3]int{9, 9, 9}, 1, 2, 3, 1, 1, 2, 4, 255, 8, 8, 8, 0)
	w := load(t, folder(t, "m.vox", voxFile(voxels, voxChunk("NEW!", "?"), voxChunk("RGBA", "\x10\x20\x30\x40"+strings.Repeat("abcd", 255)))), Options{})
	want := map[[3]int]chunk.Tile{{1, 3, -3}: {ID: 1, Color: 0x10203040, Solid: true}, {1, 4, -3}: {ID: 255, Color: 0x61626364, Solid: true}}
	if fmt.Sprint(w.cells["voxels"]) != fmt.Sprint(want) || w.Cells != 2 || w.Manifest.Spawn != [3]float64{1.5, 5, -2.5} {
		t.Errorf("got %d cells %v, and the spawn %v", w.Cells, w.cells, w.Manifest.Spawn)
	}
	for index, want := range map[byte]uint32{
		1: 0xffffffff, 2: 0xffffccff, 7: 0xffccffff, 37: 0xccffffff, 215: 0x000033ff,
		216: 0xee0000ff, 218: 0xbb0000ff, 226: 0x00ee00ff, 245: 0x000011ff, 255: 0x111111ff,
	} {
		if got := load(t, folder(t, "m.vox", voxFile(dot(index))), Options{}).cells["voxels"][[3]int{0, 0, -1}].Color; got != want {
			t.Errorf("the default colour %d is %08x, want %08x", index, got, want)
		}
	}
}

// The expected cell comes from plain matrices over the voxel's middle.
func TestNestedVoxTransforms(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		var size, v [3]int
		var p [3]float64
		for i := range size {
			size[i] = 1 + r.IntN(9)
			v[i] = r.IntN(size[i])
			p[i] = float64(v[i]) + 0.5 - math.Floor(float64(size[i])/2)
		}
		chunks := []string{model(size, byte(v[0]), byte(v[1]), byte(v[2]), 1), group(1, 2), shape(3, 0)}
		for _, id := range []int{2, 0} {
			columns, signs, shift := r.Perm(3), r.IntN(8), [3]int{r.IntN(99) - 50, r.IntN(99) - 50, r.IntN(99) - 50}
			chunks = append(chunks, transform(id, id+1, "_r", fmt.Sprint(columns[0]|columns[1]<<2|signs<<4), "_t", fmt.Sprint(shift[0], shift[1], shift[2])))
			before := p
			for i := range p {
				p[i] = math.Pow(-1, float64(signs>>i&1))*before[columns[i]] + float64(shift[i])
			}
		}
		want := [3]int{int(math.Floor(p[0])), int(math.Floor(p[2])), int(math.Floor(-p[1]))}
		if got := load(t, folder(t, "m.vox", voxFile(chunks...)), Options{}).cells["voxels"]; len(got) != 1 || !got[want].Solid {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

// scenery has something hidden in each way, an animation, and two voxels in one cell.
var scenery = voxFile(
	dot(1), dot(2), dot(3), transform(0, 1), group(1, 2, 3, 4, 5, 6), shape(10, 0), shape(11, 1),
	voxChunk("LAYR", ints(7)+dict("_hidden", "1")+ints(-1)),
	voxChunk("nTRN", ints(2)+dict("_hidden", "1")+ints(10, -1, 0, 1)+dict("_t", "1 0 0")),
	voxChunk("nTRN", ints(3)+dict()+ints(10, -1, 7, 1)+dict("_t", "2 0 0")),
	voxChunk("nTRN", ints(4)+dict()+ints(12, -1, 0, 2)+dict("_f", "5", "_t", "3 0 0")+dict("_f", "0", "_t", "4 0 0")),
	voxChunk("nSHP", ints(12)+dict()+ints(2, 0)+dict("_f", "9")+ints(2)+dict("_f", "0")),
	transform(5, 10), transform(6, 11),
)

func TestAVoxSceneShowsItsVisibleFirstFrame(t *testing.T) {
	ids := func(w *world) map[int]uint32 {
		byX := map[int]uint32{}
		for at, tile := range w.cells["voxels"] {
			byX[at[0]] = tile.ID
		}
		return byX
	}
	w := load(t, folder(t, "m.vox", scenery), Options{SolidLayers: []string{"walls"}})
	if w.wantWarning(t, "only to Tiled"); !maps.Equal(ids(w), map[int]uint32{0: 2, 4: 3}) || w.Cells != 3 {
		t.Errorf("got %d cells %v", w.Cells, ids(w))
	}
	w = load(t, folder(t, "m.vox", voxFile(voxChunk("PACK", ints(2)), dot(1), dot(2))), Options{})
	if w.wantWarning(t, "only the first"); !maps.Equal(ids(w), map[int]uint32{0: 1}) {
		t.Errorf("an old animation gives %v", ids(w))
	}
}

func TestEqualContentGivesEqualChunks(t *testing.T) {
	w := load(t, folder(t, "m.vox", voxFile(model([3]int{9, 9, 9}, 0, 0, 0, 1, 1, 0, 0, 2, 5, 0, 0, 9, 5, 0, 0, 2, 4, 0, 0, 1))), Options{ChunkSize: 4})
	if len(w.Chunks) != 2 || string(w.Chunks[0].Data) != string(w.Chunks[1].Data) {
		t.Errorf("got %v", w.Chunks)
	}
}

func TestVoxRefusals(t *testing.T) {
	for part, text := range map[string]string{
		"node 0 contains itself":        voxFile(transform(0, 1), group(1, 0)),
		"needs a node 5":                voxFile(transform(0, 5)),
		"shows model 3":                 voxFile(transform(0, 1), shape(1, 3)),
		"two nodes are numbered 0":      voxFile(group(0), group(0)),
		"5 is not a rotation":           voxFile(transform(0, 1, "_r", "5")),
		`"1 2" is not 3 whole numbers`:  voxFile(transform(0, 1, "_t", "1 2")),
		"no SIZE chunk":                 voxFile(voxChunk("XYZI", ints(0))),
		`"XYZI" chunk: it ends early`:   voxFile(voxChunk("SIZE", ints(1, 1, 1)), voxChunk("XYZI", ints(math.MaxInt32))),
		"where MagicaVoxel writes MAIN": "VOX " + ints(150) + dot(1),
		"is not within":                 voxFile(dot(1), transform(0, 1, "_t", "2000000000 0 0"), shape(1, 0)),
		"nothing to import":             voxFile(),
	} {
		wantRefusal(t, folder(t, "m.vox", text), Options{}, roles.Invalid, part)
	}
	for n := len("VOX "); n < len(scenery); n += 13 {
		wantRefusal(t, folder(t, "m.vox", scenery[:n]), Options{}, roles.Invalid, "ends early")
	}
	var doubling string
	for id := range 60 {
		doubling += group(id, id+1, id+1)
	}
	wantRefusal(t, folder(t, "m.vox", voxFile(doubling, group(60))), Options{}, roles.TooLarge, "4194304 nodes")
	many := model([3]int{1, 1, 1}, make([]byte, 4000)...)
	wantRefusal(t, folder(t, "m.vox", voxFile(many, doubling, shape(60, 0))), Options{}, roles.TooLarge, "134217728 voxels")
	far := voxFile(dot(1), group(0, 1, 2), transform(1, 3, "_t", "0 -1 0"), transform(2, 3, "_t", "1000 -1000 1000"), shape(3, 0))
	wantRefusal(t, folder(t, "m.vox", far), Options{ChunkSize: 1024}, roles.TooLarge, "smaller --chunk-size")
}

// tower has a visible spawn in a named group, a model in a named layer, a material and a palette note.
var tower = voxFile(
	model([3]int{4, 4, 4}, 2, 2, 2, 1, 2, 2, 3, 1), dot(2), shape(10, 0), shape(11, 1), transform(0, 1), group(1, 2, 5, 6), group(3, 4),
	voxChunk("LAYR", ints(0)+dict("_name", "0")+ints(-1)), voxChunk("LAYR", ints(1)+dict("_name", "W\xe4ter")+ints(-1)),
	voxChunk("nTRN", ints(2)+dict("_name", "keep")+ints(3, -1, 0, 1)+dict("_t", "10 0 0")),
	voxChunk("nTRN", ints(4)+dict("_name", "spawn")+ints(10, -1, 0, 1)+dict("_t", "0 3 0")),
	voxChunk("nTRN", ints(5)+dict()+ints(11, -1, 1, 1)+dict()), voxChunk("nTRN", ints(6)+dict()+ints(11, -1, 0, 1)+dict()),
	voxChunk("MATL", ints(1)+dict("_type", "_diffuse")), voxChunk("MATL", ints(2)+dict("_type", "_glass", "_ior", "0.25")),
	voxChunk("NOTE", ints(2, 0, 4)+"lava"),
)

func TestAVoxFilesNamesAndMaterials(t *testing.T) {
	w := load(t, folder(t, "m.vox", tower), Options{})
	const pillar = "[10.5 0 -3.5] [-0.5 0 -0.5] [0.5 2 0.5]"
	for id, want := range map[string]string{"1": "spawn 0 " + pillar, "2": "keep 0 " + pillar, "3": " W\uFFFDter [0.5 0 -0.5] [-0.5 0 -0.5] [0.5 1 0.5]"} {
		o := w.objects[id]
		equal(t, "object "+id, fmt.Sprintf("%s %s %v %v %v", o.Name, o.Layer, o.Position, o.Shapes[0].Min, o.Shapes[0].Max), want)
	}
	equal(t, "the objects", w.Objects, 3)
	equal(t, "the spawn, on top of its voxels", w.Manifest.Spawn, [3]float64{10.5, 2, -3.5})
	equal(t, "the materials", w.cells["voxels"][[3]int{10, 0, -4}].Properties.String()+w.cells["voxels"][[3]int{0, 0, -1}].Properties.String(),
		`null{"material":{"ior":0.25,"type":"glass"}}`)
	equal(t, "the notes", w.legend(t, "palette_notes"), `["","lava"]`)
}
