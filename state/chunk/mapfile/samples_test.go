package mapfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/state/chunk"
)

const samples = "../../../../shared/maps"

// The README beside the samples gives what another reader found in each. They are
// other projects' files and no clone has them, so this skips under CI too.
func TestSampleMapsGiveTheFactsInTheirReadme(t *testing.T) {
	readme, err := os.ReadFile(filepath.Join(samples, "README.md"))
	if err != nil {
		t.Skipf("the sample maps are not beside this checkout: %v", err)
	}
	described := []string{"README.md"}
	for _, entry := range strings.Split(string(readme), "\n- `")[1:] {
		name, facts, _ := strings.Cut(entry, "`")
		if described = append(described, name); strings.Contains(facts, "): companion file") {
			continue
		}
		t.Run(name, func(t *testing.T) {
			w := load(t, filepath.Join(samples, name), Options{})
			switch filepath.Ext(name) {
			case ".vox":
				n := match(t, facts, `(#) voxels placed in (#) distinct cells, x (#)\.\.(#), y (#)\.\.(#), z (#)\.\.(#)`)
				if w.Cells != int(n[0]) || len(w.cells["voxels"]) != int(n[1]) {
					t.Errorf("%d voxels in %d cells, want %v", w.Cells, len(w.cells["voxels"]), n[:2])
				}
				w.wantBounds(t, [3]float64{n[2], n[6], -n[5] - 1}, [3]float64{n[3] + 1, n[7] + 1, -n[4]})
			case ".gltf", ".glb":
				n := match(t, facts, `(#) triangles; bounds \((#), (#), (#)\) to \((#), (#), (#)\)`)
				if w.Triangles != int(n[0]) {
					t.Errorf("%d triangles, want %v", w.Triangles, n[0])
				}
				w.wantBounds(t, [3]float64(n[1:]), [3]float64(n[4:]))
			default:
				wantTiledFacts(t, w, facts)
			}
		})
	}
	err = fs.WalkDir(os.DirFS(samples), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !slices.Contains(described, name) {
			t.Errorf("%s was not tried", name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	twins := filepath.Join(samples, "tiled/pytiled/collision/map")
	inXML, inJSON := load(t, twins+".tmx", Options{}).Manifest, load(t, twins+".json", Options{}).Manifest
	if inXML.Legend = inJSON.Legend; !reflect.DeepEqual(inXML, inJSON) { // their shapes are stored with other precision
		t.Error("a map and its JSON twin give different manifests")
	}
}

// match returns the numbers that pattern captures, or zero for an absent one.
func match(t *testing.T, text, pattern string) (numbers []float64) {
	t.Helper()
	groups := regexp.MustCompile(strings.ReplaceAll(pattern, "#", `-?\d+(?:\.\d+)?`)).FindStringSubmatch(text)
	if groups == nil {
		t.Fatalf("nothing like %s in %s", pattern, text)
	}
	for _, group := range groups[1:] {
		n, _ := strconv.ParseFloat(group, 64)
		numbers = append(numbers, n)
	}
	return numbers
}

func wantTiledFacts(t *testing.T, w *world, facts string) {
	cells := 0
	var xs, zs []float64
	for _, line := range strings.Split(facts, `- layer "`)[1:] {
		name, _, _ := strings.Cut(line, `"`)
		want := match(t, line, `: (#) cells, x (#)\.\.(#), y (#)\.\.(#), gid sum (#)(?:, (#) flipped)?(?:, (#) with collision)?`)
		// The README has the cells as stored. This layer is drawn (163.1, 116.5) pixels from those, in cells of 32.
		if strings.HasSuffix(t.Name(), "infinite_map/map.json") {
			want[1], want[2], want[3], want[4] = want[1]+5, want[2]+5, want[3]+4, want[4]+4
		}
		got := []float64{0, 1e9, -1e9, 1e9, -1e9, 0, 0, 0}
		for at, tile := range w.cells[name] {
			x, z := float64(at[0]), float64(at[2])
			got = []float64{
				got[0] + 1, min(got[1], x), max(got[2], x), min(got[3], z), max(got[4], z),
				got[5] + float64(tile.ID), got[6] + float64(min(tile.Flip, 1)), got[7] + float64(min(len(tile.Shapes), 1)),
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("layer %q gives %v, want %v", name, got, want)
		}
		cells, xs, zs = cells+int(want[0]), append(xs, want[1:3]...), append(zs, want[3:5]...)
	}
	if w.Cells != cells {
		t.Fatalf("%d cells, want %d", w.Cells, cells)
	}
	w.wantBounds(t, [3]float64{slices.Min(xs), 0, slices.Min(zs)}, [3]float64{slices.Max(xs) + 1, 1, slices.Max(zs) + 1})

	_, objects, _ := strings.Cut(facts, "- objects: ")
	objects, _, _ = strings.Cut(objects, "\n")
	n := match(t, objects, `^(?:(#) ellipse)?(?:, )?(?:(#) polygon)?(?:, )?(?:(#) polyline)?(?:, )?(?:(#) rect)?(?:none)?$`)
	kinds := map[chunk.ShapeKind]float64{}
	for _, o := range w.objects {
		kinds[o.Shapes[0].Kind]++
	}
	if w.Objects != len(w.objects) || kinds[chunk.Prism] != n[0]+n[1] || kinds[chunk.Wall] != n[2] || kinds[chunk.Box] != n[3] {
		t.Errorf("%d objects of the kinds %v, want %s", w.Objects, kinds, objects)
	}
}
