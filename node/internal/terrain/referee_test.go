package terrain

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/collision"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestTheRefereeReportsAWrongAnswerAndLeavesIt(t *testing.T) {
	blobs, dir := blob.NewStore(t.TempDir()), t.TempDir()
	cube := chunk.Chunk{Size: chunk.DefaultSize, Layers: []chunk.Layer{{Dim: [3]int{1, 1, 1}, Cells: []uint16{1}, Palette: []chunk.Tile{{Solid: true}}}}}
	id, _, err := blobs.Put(bytes.NewReader(must(cube.Encode())))
	loader := NewLoader(roles.ID{1}, must(blobs, err), &Cache{}, nil)
	defer loader.Close()
	referee := must(StartReferee(dir, 1, slog.New(slog.DiscardHandler)))
	defer referee.Close()

	world := must(loader.World(Index{Map: "cave"}))
	world.places[chunk.Coord{}] = &place{Source: Source{Blob: id}}
	ray := collision.Query{Kind: collision.Raycast, From: collision.Vec{0.5, 5, 0.5}, To: collision.Vec{0.5, 0.5, 0.5}}
	queries := []collision.Query{ray, ray}
	answers := must(world.Answer(t.Context(), queries, nil))
	answers[1].Distance = 3
	referee.Sample(world, queries, answers)
	for referee.Checked.Load()+referee.Skipped.Load() < 2 {
		runtime.Gosched()
	}

	files := must(filepath.Glob(filepath.Join(dir, "mismatch-*.json")))
	if len(files) != 1 || answers[1].Distance != 3 {
		t.Fatalf("the referee wrote %q, and the answer is %+v", files, answers[1])
	}
	var got report
	if err := json.Unmarshal(must(os.ReadFile(files[0])), &got); err != nil {
		t.Fatal(err)
	}
	if got.Map != "cave" || got.Chunks["0,0,0"] != id.String() || got.Query != ray || got.Got != answers[1] || got.Want.Distance != 4 {
		t.Errorf("the report is %+v, %+v", got, got.Mismatch)
	}
}

func TestTheCacheKeepsTheLatestUsedWithinItsBudget(t *testing.T) {
	var c Cache
	const fit = cacheBudget / entryCost
	key := func(i int) cacheKey { return cacheKey{id: blob.ID{byte(i), byte(i >> 8), byte(i >> 16)}} }
	for i := range fit + 10 {
		c.put(key(i), &Built{})
		c.get(key(0))
	}
	if c.get(key(0)) == nil || c.get(key(10)) != nil || c.get(key(11)) == nil || len(c.built.entries) != fit {
		t.Errorf("the cache holds %d of %d, or the wrong ones", len(c.built.entries), fit)
	}
}
