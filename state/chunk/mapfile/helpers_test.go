package mapfile

import (
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/collision"
	"github.com/worldnode/worldnode/state/value"
)

// folder writes pairs of a name and a content, and returns the first one's path.
func folder(t testing.TB, pairs ...string) string {
	t.Helper()
	dir := t.TempDir()
	for pair := range slices.Chunk(pairs, 2) {
		path := filepath.Join(dir, pair[0])
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(pair[1]), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, pairs[0])
}

// world is an import with its chunks decoded and put back in the map's metres.
type world struct {
	*Map
	cells     map[string]map[[3]int]chunk.Tile // by layer
	layers    map[string]chunk.Layer           // each from one of its chunks
	triangles [][3][3]float64
	objects   map[string]chunk.Object  // each from the chunk that owns it
	listed    map[string][]chunk.Coord // by object
	built     built                    // made by the first query
}

func load(t testing.TB, path string, o Options) *world {
	t.Helper()
	m, err := Read(t.Context(), path, o)
	if err != nil {
		t.Fatal(err)
	}
	return unpack(t, m)
}

func unpack(t testing.TB, m *Map) *world {
	t.Helper()
	if _, err := m.Manifest.Value(); err != nil {
		t.Fatal(err)
	}
	w := &world{Map: m, layers: map[string]chunk.Layer{}, cells: map[string]map[[3]int]chunk.Tile{}, objects: map[string]chunk.Object{}, listed: map[string][]chunk.Coord{}}
	for i, p := range m.Chunks {
		c, err := chunk.Decode(p.Data)
		if err != nil {
			t.Fatalf("chunk %s: %v", p.Coord, err)
		}
		if c.Size != m.Manifest.ChunkSize || (i > 0 && m.Chunks[i-1].Coord.Compare(p.Coord) >= 0) {
			t.Fatalf("chunk %s is out of order, or has the size %d", p.Coord, c.Size)
		}
		w.add(t, p.Coord, c)
	}
	if len(w.objects) != len(w.listed) {
		t.Fatalf("%d objects are listed, and %d are owned by a chunk", len(w.listed), len(w.objects))
	}
	return w
}

func (w *world) add(t testing.TB, coord chunk.Coord, c *chunk.Chunk) {
	origin := coord.Origin(c.Size)
	place := func(v [3]float32) [3]float64 {
		return [3]float64{origin[0] + float64(v[0]), origin[1] + float64(v[1]), origin[2] + float64(v[2])}
	}
	for _, l := range c.Layers {
		if w.layers[l.Name] = l; w.cells[l.Name] == nil {
			w.cells[l.Name] = map[[3]int]chunk.Tile{}
		}
		for i, n := range l.Cells {
			if x, y, z := i%l.Dim[0], i/l.Dim[0]/l.Dim[2], i/l.Dim[0]%l.Dim[2]; n != 0 {
				w.cells[l.Name][[3]int{int(origin[0]) + l.Min[0] + x, int(origin[1]) + l.Min[1] + y, int(origin[2]) + l.Min[2] + z}] = l.Palette[n-1]
			}
		}
	}
	for _, m := range c.Meshes {
		for is := range slices.Chunk(m.Indices, 3) {
			w.triangles = append(w.triangles, [3][3]float64{place(m.Vertices[is[0]]), place(m.Vertices[is[1]]), place(m.Vertices[is[2]])})
		}
	}
	for _, o := range c.Objects {
		w.listed[o.ID] = append(w.listed[o.ID], coord)
		if slices.Min(o.Position[:]) >= 0 && slices.Max(o.Position[:]) < float32(c.Size) {
			if _, twice := w.objects[o.ID]; twice {
				t.Fatalf("two chunks own the object %q", o.ID)
			}
			at := place(o.Position)
			o.Position = [3]float32{float32(at[0]), float32(at[1]), float32(at[2])}
			w.objects[o.ID] = o
		}
	}
}

// normal returns the sum of the triangles' normals, each as long as its area.
func (w *world) normal() (sum [3]float64) {
	for _, t := range w.triangles {
		for i := range sum {
			j, k := (i+1)%3, (i+2)%3
			sum[i] += ((t[1][j]-t[0][j])*(t[2][k]-t[0][k]) - (t[1][k]-t[0][k])*(t[2][j]-t[0][j])) / 2
		}
	}
	return sum
}

// hit returns how far a ray goes before the map's collision stops it, or -1.
func (w *world) hit(t testing.TB, from, to [3]float64) float64 {
	t.Helper()
	answer := w.ask(t, collision.Query{Kind: collision.Raycast, From: from, To: to})
	if !answer.Hit {
		return -1
	}
	return math.Round(answer.Distance*1000) / 1000
}

// solid reports whether a point is inside something that collides.
func (w *world) solid(t testing.TB, x, y, z float64) bool {
	t.Helper()
	return w.ask(t, collision.Query{Kind: collision.Point, From: [3]float64{x, y, z}}).Hit
}

func (w *world) ask(t testing.TB, q collision.Query) collision.Answer {
	t.Helper()
	if w.built == nil {
		w.built = built{}
		for _, p := range w.Chunks {
			c, err := chunk.Decode(p.Data)
			if err == nil {
				w.built[p.Coord], err = collision.Build(c)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	return collision.World{ChunkSize: w.Manifest.ChunkSize, Chunks: w.built}.Answer(q)
}

type built map[chunk.Coord]*collision.Flat

func (b built) At(c chunk.Coord) (*collision.Flat, bool) { return b[c], true }

// legend returns the part of the legend that a path of keys and indices leads to, as JSON.
func (w *world) legend(t testing.TB, path ...any) string {
	t.Helper()
	var x any
	if err := json.Unmarshal(w.linked(t, w.Manifest.Legend), &x); err != nil {
		t.Fatal(err)
	}
	for _, step := range path {
		if i, ok := step.(int); ok {
			x = x.([]any)[i]
		} else {
			x = x.(map[string]any)[step.(string)]
		}
	}
	text, _ := json.Marshal(x) // it was JSON
	return string(text)
}

func (w *world) linked(t testing.TB, link *value.Link) []byte {
	t.Helper()
	for _, data := range w.Blobs {
		if link != nil && blob.Hash(data).Link() == *link {
			return data
		}
	}
	t.Fatalf("no blob is %v", link)
	return nil
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func near(a, b [3]float64, tolerance float64) bool {
	return max(math.Abs(a[0]-b[0]), math.Abs(a[1]-b[1]), math.Abs(a[2]-b[2])) <= tolerance
}

func (w *world) wantBounds(t testing.TB, low, high [3]float64) {
	t.Helper()
	if b := w.Manifest.Bounds; !near(b.Min, low, 1e-4) || !near(b.Max, high, 1e-4) {
		t.Errorf("the bounds are %v, want %v to %v", *b, low, high)
	}
}

func (w *world) wantWarning(t testing.TB, part string) {
	t.Helper()
	if !strings.Contains(strings.Join(w.Warnings, "\n"), part) {
		t.Errorf("the warnings %q do not say %q", w.Warnings, part)
	}
}

func wantRefusal(t testing.TB, path string, o Options, reason roles.Reason, part string) {
	t.Helper()
	m, err := Read(t.Context(), path, o)
	if m != nil || roles.ReasonOf(err) != reason || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v (%s), want %s with %q", err, string(roles.ReasonOf(err)), string(reason), part)
	}
}
