package mapfile

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

// fuzz imports the first of files from memory, with the fuzzer's bytes as the file
// that is named target. The result is a sound map, or a refusal that is fit to print.
func fuzz(f *testing.F, files []string, target string, seeds ...string) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		contents := map[string]string{}
		for file := range slices.Chunk(append(slices.Clone(files), target, string(data)), 2) {
			contents[strings.ToLower(filepath.Join(root, file[0]))] = file[1]
		}
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		job := source.NewJob(ctx, nil)
		job.Load = func(path string) ([]byte, error) {
			if content, ok := contents[strings.ToLower(path)]; ok {
				return []byte(content), nil
			}
			return nil, roles.NotFound
		}
		job.List = func(dir string) (names []string) {
			for _, path := range slices.Sorted(maps.Keys(contents)) {
				if strings.EqualFold(filepath.Dir(path), dir) {
					names = append(names, filepath.Base(path))
				}
			}
			return names
		}
		switch m, err := read(job, filepath.Join(root, files[0]), Options{}); {
		case err == nil:
			unpack(t, m)
		case errors.Is(err, context.DeadlineExceeded):
		case roles.ReasonOf(err) == "" || strings.ContainsFunc(err.Error(), unicode.IsControl):
			t.Fatalf("the error is %q", err)
		}
	})
}

func FuzzTiled(f *testing.F) {
	seeds := []string{
		village[1], village[3], cellar[1], cellar[3], farm[1], projected(`orientation="isometric"`, nine),
		projected(`orientation="staggered" staggeraxis="x"`, nine), projected(`orientation="oblique" skewx="9"`, `<group offsetx="5">`+isSolid+nine+`</group>`),
	}
	files, _ := spellings(rand.New(rand.NewPCG(3, 0)))
	fuzz(f, slices.Concat(village, farm[2:], []string{"maps/art/stone.png", cellar[5]}), village[0], append(seeds, slices.Sorted(maps.Values(files))...)...)
}

func FuzzTiledProject(f *testing.F) {
	fuzz(f, farm, farm[2], farmProject, objectTypes, `[{"name": "Fence", "properties": []}]`, `{"objectTypesFile": "fence.tx"}`)
}

func FuzzTiledWorld(f *testing.F) { fuzz(f, valley, valley[0], valley[1]) }

func FuzzVox(f *testing.F) {
	fuzz(f, []string{"m", ""}, "m", scenery, tower, voxFile(dot(1), transform(0, 1, "_r", "17"), shape(1, 0)))
}

func FuzzGLTF(f *testing.F) {
	seeds := append(slices.Sorted(maps.Values(squares())), glb(corner, cornerNode), furnished, puppet)
	for _, name := range slices.Sorted(maps.Keys(colliders)) {
		seeds = append(seeds, colliders[name].text)
	}
	fuzz(f, []string{"m", ""}, "m", seeds...)
}

func FuzzGodotSettings(f *testing.F) {
	fuzz(f, []string{"m", furnished}, "m.import", "[params]\nnodes/root_scale=2\nnodes/use_name_suffixes=false", `"physics/body_type": 1`)
}
