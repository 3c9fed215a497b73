package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/value"
)

const tilesetArt = "GIF89a and then some pixels"

// dungeon writes a map with its project, tileset and image, and returns the map's path.
func dungeon(t *testing.T, objects string) string {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"d.tiled-project": `{"propertyTypes": [{"name": "Trap", "type": "class", "useAs": ["tile"], "members": [{"name": "damage", "type": "int", "value": 5}]}]}`,
		"d.gif":           tilesetArt,
		"d.tsx": `<tileset name="dungeon" tilewidth="16" tileheight="16" tilecount="2"><image source="d.gif"/><tile id="0" type="Trap"/>
			<tile id="1"><properties><property name="door" value="oak"/></properties></tile></tileset>`,
		"d.tmx": `<map width="1" height="1" tilewidth="16" tileheight="16"><tileset firstgid="1" source="d.tsx"/>
			<layer name="Floor"><data encoding="csv">1</data></layer><objectgroup>` + objects + `</objectgroup></map>`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "d.tmx")
}

func TestAFriendGetsAnImportedMapsTilesAndTileset(t *testing.T) {
	t.Parallel()
	f, friend := newFolder(t), newFolder(t)
	_, serving := f.serve("host", "--room", "Castle")
	_, playing := friend.serve("run", "--join", serving.Invite)
	report := decode[imported](t, f.ok("import", dungeon(t, ""), "--json"))

	game, err := remote.Dial(t.Context(), playing.API, playing.Token, remote.Options{Game: true})
	if err != nil {
		t.Fatal(err)
	}
	defer game.Close()
	var manifest chunk.Manifest
	var first chunk.Chunk
	eventually(t, "the friend to have the map", func() bool {
		get := func(path string, into any) error {
			return game.HTTPCall(t.Context(), http.MethodGet, report.Room, remote.MapPath(report.Map, path), nil, into)
		}
		return errors.Join(get("manifest", &manifest), get("chunks/0,0,0?format=json", &first)) == nil
	})
	tile := first.Layers[0].Palette[0]
	equal(t, "the placed tile", tile.Class+tile.Properties.String(), `Trap{"damage":5}`)

	fetch := func(link *value.Link) []byte {
		body, _, err := game.OpenBlob(t.Context(), report.Room, link.String())
		if err != nil {
			t.Fatal(err)
		}
		defer body.Close()
		data, err := io.ReadAll(body)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	tileset := decode[struct {
		Tilesets []struct {
			Image struct{ Bytes [2]int }
			Tiles map[int]json.RawMessage
		}
	}](t, string(fetch(manifest.Legend))).Tilesets[0]
	equal(t, "the tile that is not placed", string(tileset.Tiles[2]), `{"properties":{"door":"oak"}}`)
	equal(t, "the image", string(fetch(manifest.Images)[tileset.Image.Bytes[0]:tileset.Image.Bytes[1]]), tilesetArt)
}

func TestAnImportSaysWhenItsSpawnIsAGuess(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	for objects, want := range map[string][2]string{
		``:                                   {"The spawn is a guess: (0.5, 0, 0.5), near the middle.", " true"},
		`<object name="hero" x="4"/>`:        {`The spawn is a guess: "hero", at (0.25, 0, 0).`, "hero true"},
		`<object name="PlayerStart" x="8"/>`: {`The spawn is "PlayerStart", at (0.5, 0, 0).`, "PlayerStart false"},
	} {
		path := dungeon(t, objects)
		contains(t, f.ok("import", path), want[0], "d.tiled-project")
		got := decode[imported](t, f.ok("import", path, "--json", "--project", "none", "--no-images"))
		equal(t, "the report", fmt.Sprintf("%s %v %q %v", got.SpawnFrom, got.SpawnGuessed, got.Project, got.Images), want[1]+` "" <nil>`)
	}
}
