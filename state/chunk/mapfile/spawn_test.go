package mapfile

import (
	"fmt"
	"strings"
	"testing"
)

// marked returns a map in each format with a floor, and a marker of each name. The n-th stands at x = n + 0.5.
func marked(names ...string) map[string]string {
	var objects, nodes string
	chunks, children := []string{dot(1), shape(1, 0), transform(2, 1, "_t", "50 0 0")}, []int{2}
	for i, name := range names {
		objects += fmt.Sprintf(`<object id="%d" name=%q x="%d"><point/></object>`, i+1, name, 16*i+8)
		nodes += fmt.Sprintf(`, {"name": %q, "translation": [%d.5, 0, 0]}`, name, i)
		children, chunks = append(children, 3+i), append(chunks, voxChunk("nTRN", ints(3+i)+dict("_name", name, "_hidden", "1")+ints(1, -1, -1, 1)+dict("_t", fmt.Sprint(i, 0, 0))))
	}
	return map[string]string{
		"m.tmx":  tmx(strings.Replace(row("floor", "", 1), "<layer", `<layer offsetx="800"`, 1), "<objectgroup>", objects, "</objectgroup>"),
		"m.gltf": embedded(corner, cornerMesh+`, "nodes": [{"mesh": 0, "translation": [50, 0, 0]}`+nodes+"]"),
		"m.vox":  voxFile(append(chunks, group(0, children...))...),
	}
}

func TestTheUsualNamesOfASpawnInEveryFormat(t *testing.T) {
	type choice struct {
		among   string
		want    int // or -1 for none of them
		guessed bool
	}
	choices := []choice{
		{"chest,enemy_spawn,spawner,restart,Start Button", -1, true},
		{"door,start", 1, true}, {"door,Player", 1, true},
		{"player,spawn_point", 1, false}, {"SpawnPoint,PlayerSpawn", 1, false}, {"player start,spawn", 1, false},
		{"door,Spawn.001,Spawn.002", 1, true},
	}
	for name := range strings.SplitSeq(" SPAWN,player-start,PlayerStart,player_spawn,Player1Start,Spawn Point,Starting Point,StartPosition,info_player_start,spawn_player,PlayerSpawn3D", ",") {
		choices = append(choices, choice{"door," + name, 1, false})
	}
	for _, c := range choices {
		names := strings.Split(c.among, ",")
		for file, text := range marked(names...) {
			w := load(t, folder(t, file, text), Options{})
			if x := w.Manifest.Spawn[0]; w.SpawnGuessed != c.guessed || (c.want < 0 && (x < 50 || w.SpawnFrom != "")) ||
				(c.want >= 0 && (x != float64(c.want)+0.5 || w.SpawnFrom != names[c.want])) {
				t.Errorf("%s with %q: the spawn is %v, from %q, guessed: %v", file, names, w.Manifest.Spawn, w.SpawnFrom, w.SpawnGuessed)
			}
		}
	}
}

func TestASpawnByClassPropertyLayerOrExtension(t *testing.T) {
	things := func(layer, first, second string) string {
		return tmx(`<objectgroup name="` + layer + `"><object id="1" ` + first + `</object><object id="2" x="32" ` + second + `</object></objectgroup>`)
	}
	for want, text := range map[string]string{
		"player false": things("", `name="goblin" type="SpawnPoint">`, `name="player" type="SpawnPoint">`),
		"here false":   things("", `name="spawn">`, `name="here">`+property("Spawn", "bool", "true")),
		"2 true":       things("Spawns", `width="16" height="16">`+isSolid, `>`),
		"gate false":   embedded(corner, cornerMesh+`, "nodes": [{"name": "spawn", "mesh": 0}, {"name": "gate", "translation": [2, 0, 0], "extensions": {"OMI_spawn_point": {}}}]`),
	} {
		w := load(t, folder(t, "m", text), Options{})
		equal(t, "the spawn", fmt.Sprintf("%s %v %v", w.SpawnFrom, w.SpawnGuessed, w.Manifest.Spawn), want+" [2 0 0]")
	}
}
