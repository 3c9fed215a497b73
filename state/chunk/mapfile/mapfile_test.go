package mapfile

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/worldnode/worldnode/roles"
)

func TestTheContentDecidesTheFormat(t *testing.T) {
	for _, text := range []string{
		tmx(row("é", "", 1)), tmj(`"layers": [{"name": "é", "width": 1, "height": 1, "data": [1]}]`),
		embedded(corner, cornerNode), glb(corner, cornerNode), scenery,
	} {
		want := load(t, folder(t, "map", text), Options{}).Map
		saved := map[string]string{"M.VOX": text, "m.Json": text, "m.xml": text}
		if text[0] == '<' || text[0] == '{' {
			saved["mark and CRLF"] = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n"
			saved["UTF-16"] = raw(utf16.Encode([]rune("\ufeff" + strings.Replace(text, "UTF-8", "UTF-16", 1))))
		}
		if text[0] == '{' {
			saved["points on integers"] = strings.NewReplacer(": 1,", ": 1.0,", "[1]", "[1.0]", ": 0", ": 0.0", ": 3,", ": 0.3e1,").Replace(text)
		}
		if text[0] == '<' {
			saved["Latin-1"] = strings.NewReplacer("UTF-8", "ISO-8859-1", "é", "\xe9").Replace(text)
		}
		for name, content := range saved {
			if got := load(t, folder(t, name, content), Options{}).Map; !reflect.DeepEqual(got, want) {
				t.Errorf("%.20q as %s gives %+v, want %+v", text, name, got, want)
			}
		}
	}
}

func TestAFileGivenByMistakeIsExplained(t *testing.T) {
	for part, file := range map[string][]string{
		"Tiled tileset, not a map; import": {"s.tsx", `<tileset/>`},
		"Tiled tileset, not a map":         {"s.json", `{"tilewidth": 16, "tilecount": 4}`},
		"Tiled template, not a map":        {"t.tj", `{"object": {}}`},
		"Tiled project, not a map":         {"p.tiled-project", `{"folders": []}`},
		"Tiled world that lists no map":    {"w.world", `{"maps": []}`},
		`the element "svg"`:                {"m.xml", `<svg/>`},
		"the file is empty":                {"m.vox", ""},
		"git lfs pull":                     {"m.glb", "version https://git-lfs.invalid/spec/v1\n"},
		"File > Export":                    {"m.BLEND", "\x28\xb5\x2f\xfd"},
		".obj files are not supported":     {"m.obj", "v 0 0 0"},
		"it is an archive":                 {"m.zip", "PK\x03\x04"},
		"content is not a Tiled map":       {"package.json", `{"name": "game"}`},
		"not UTF-8":                        {"m.tmj", tmj("\"layers\": [{\"name\": \"\xe9\"}]")},
	} {
		wantRefusal(t, folder(t, file...), Options{}, roles.Invalid, part)
	}
	path := folder(t, "m.vox", scenery)
	wantRefusal(t, path+"x", Options{}, roles.NotFound, "there is no file")
	wantRefusal(t, filepath.Dir(path), Options{}, roles.Invalid, "is a folder")
	wantRefusal(t, path, Options{ChunkSize: -1}, roles.Invalid, "from 1 to 1024")
	if err := os.Truncate(path, 1<<30+1); err != nil {
		t.Fatal(err)
	}
	wantRefusal(t, path, Options{}, roles.TooLarge, "the limit is 1 GiB")
}

// large returns a map of each format, side cells or vertices across.
func large(side int, format string) string {
	r := rand.New(rand.NewPCG(1, 0))
	switch format {
	case "vox": // side/16 squared instances of one model
		var voxels []byte
		for i := range 16 * 16 * 32 {
			voxels = append(voxels, byte(i%16), byte(i/16%16), byte(i/256), byte(1+r.IntN(8)))
		}
		chunks := []string{model([3]int{16, 16, 32}, voxels...), shape(1, 0)}
		var children []int
		for i := range side / 16 * side / 16 {
			at := strings.ReplaceAll(csv([]uint32{uint32(i % (side / 16) * 16), uint32(i / (side / 16) * 16), 0}), ",", " ")
			children, chunks = append(children, 2+i), append(chunks, transform(2+i, 1, "_t", at))
		}
		return voxFile(append(chunks, group(0, children...))...)
	case "glb": // rough ground
		var points []float32
		var indices []uint32
		for i := range uint32(side * side) {
			x, z, below := i%uint32(side), i/uint32(side), i+uint32(side)
			if points = append(points, 0.7*float32(x), r.Float32()-0.2, 0.7*float32(z)); int(max(x, z)) < side-1 {
				indices = append(indices, i, below, i+1, i+1, below, below+1)
			}
		}
		return glb(raw(points, indices), `"nodes": [{"mesh": 0}], "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1}]}],
			"accessors": [{"bufferView": 0, "componentType": 5126, "type": "VEC3", "count": `+strconv.Itoa(side*side)+`},
			{"bufferView": 0, "componentType": 5125, "type": "SCALAR", "count": `+strconv.Itoa(len(indices))+`, "byteOffset": `+strconv.Itoa(4*len(points))+`}]`)
	}
	gids := make([]uint32, side*side)
	for i := range gids {
		gids[i] = 1 + r.Uint32N(40)
	}
	if format == "tmj" {
		return tmj(fmt.Sprintf(`"layers": [{"width": %d, "height": %[1]d, "data": [%s]}]`, side, csv(gids)))
	}
	return tmx(fmt.Sprintf(`<layer width="%d" height="%[1]d"><data encoding="base64" compression="zlib">%s</data></layer>`, side, packed(gids, "zlib")))
}

func TestProgressAndCancellingInEveryStage(t *testing.T) {
	for format, stage := range map[string]string{"tmx": "tiles", "tmj": "tiles", "vox": "voxels", "glb": "triangles"} {
		path := folder(t, "m", large(64, format))
		var stages []string
		var last, end int64
		load(t, path, Options{Progress: func(stage string, done, total int64) {
			if !slices.Contains(stages, stage) {
				if last != end {
					t.Errorf("%s: %v ended at %d of %d", format, stages, last, end)
				}
				stages, last = append(stages, stage), 0
			}
			if done < last || done > total {
				t.Errorf("%s: %s went from %d to %d of %d", format, stage, last, done, total)
			}
			last, end = done, total
		}})
		if !slices.Equal(stages, []string{"parsing", stage, "chunks"}) || last != end {
			t.Errorf("%s: the stages are %v, to %d of %d", format, stages, last, end)
		}
		for _, stop := range stages {
			ctx, cancel := context.WithCancel(t.Context())
			later := -1
			m, err := Read(ctx, path, Options{Progress: func(stage string, _, _ int64) {
				if stage == stop || ctx.Err() != nil {
					later++
					cancel()
				}
			}})
			if cancel(); m != nil || !errors.Is(err, context.Canceled) || later > 1 {
				t.Errorf("%s: cancelling in %s gives %v, after %d more reports", format, stop, err, later)
			}
		}
	}
}

func BenchmarkRead(b *testing.B) {
	for _, test := range []struct {
		format string
		side   int
	}{{"tmx", 4096}, {"tmj", 4096}, {"vox", 512}, {"glb", 709}} {
		b.Run(test.format, func(b *testing.B) {
			path := folder(b, "m", large(test.side, test.format))
			for b.Loop() {
				m, err := Read(b.Context(), path, Options{})
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(m.Cells+m.Triangles), "cells+triangles")
			}
		})
	}
}
