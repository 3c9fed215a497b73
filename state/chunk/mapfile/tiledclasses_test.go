package mapfile

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/roles"
)

const farmProject = `{"folders": ["maps"], "properties": [{"name": "season", "type": "string", "value": "spring"}], "propertyTypes": [
	{"name": "Mood", "type": "enum", "storageType": "string", "values": ["calm", "cross"]},
	{"name": "Loot", "type": "class", "useAs": ["property"], "members": [
		{"name": "gold", "type": "int", "value": 1}, {"name": "odds", "type": "float", "value": 1}, {"name": "key", "type": "object", "value": 0}]},
	{"name": "Fence", "type": "class", "useAs": ["object"], "members": [
		{"name": "solid", "type": "bool", "value": true}, {"name": "hp", "type": "int", "value": 1},
		{"name": "mood", "type": "string", "propertyType": "Mood", "value": "calm"},
		{"name": "loot", "type": "class", "propertyType": "Loot", "value": {"gold": 2}}]},
	{"name": "Lava", "type": "class", "useAs": ["tile"], "members": [{"name": "solid", "type": "bool", "value": true}, {"name": "damage", "type": "int", "value": 9}]},
	{"name": "Walls", "type": "class", "useAs": ["layer"], "members": [{"name": "collides", "type": "bool", "value": true}]},
	{"name": "Level", "type": "class", "useAs": ["map"], "members": [{"name": "music", "type": "string", "value": "hum"}]}]}`

var farm = []string{
	"maps/deep/m.tmx", strings.Replace(tmx(`<tileset firstgid="1" tilewidth="16" tileheight="16">
		<tile id="0" type="Lava"/><tile id="1" type="Lava">`+property("damage", "int", "3")+`</tile><tile id="2" type="Fence">`+property("hp", "int", "5")+`</tile></tileset>`,
		row("ground", "", 1, 2, 3), strings.Replace(row("walls", property("depth", "int", "2"), 3), "<layer", `<layer class="Walls"`, 1),
		`<objectgroup name="things"><object id="1" type="Fence" width="16" height="16"/>
		<object id="2" type="Fence" width="16" height="16" visible="0"><properties><property name="collides" type="bool" value="false"/>
			<property name="loot" type="class" propertytype="Loot"><properties><property name="odds" type="float" value="3"/></properties></property></properties></object>
		<object id="3" gid="3"/><object id="4" template="../../fence.tx"/><object id="5" gid="1"/><object id="6" type="Lava" width="16" height="16"/></objectgroup>`),
		"<map", `<map class="Level"`, 1),
	"farm.tiled-project", farmProject,
	"fence.tx", `<template><object type="Fence" gid="3">` + property("hp", "int", "7") + `</object></template>`,
}

func TestAProjectsClassesGiveTheirDefaultsInTiledsOrder(t *testing.T) {
	w := load(t, folder(t, farm...), Options{})
	const loot = `"loot":{"key":0,"gold":2,"odds":1.0},"mood":"calm","solid":true`
	for id, want := range map[string]string{
		"1": `Fence false {"hp":1,` + loot + `}`,
		"2": `Fence true {"hp":1,` + strings.Replace(loot, "1.0", "3.0", 1) + `,"visible":false,"collides":false}`,
		"3": `Fence false {"hp":5,"gid":3,` + loot + `}`,
		"4": `Fence false {"hp":7,"gid":3,` + loot + `}`,
		"5": `Lava false {"gid":1,"solid":true,"damage":9}`,
		"6": `Lava true null`, // the class is for tiles alone
	} {
		o := w.objects[id]
		equal(t, "object "+id, fmt.Sprintf("%s %s %v %s", o.Layer, o.Class, o.Walkable, o.Properties), "things "+want)
	}
	for x, want := range []string{`Lava {"solid":true,"damage":9}`, `Lava {"solid":true,"damage":3}`, `Fence {"hp":5}`} {
		tile := w.cells["ground"][[3]int{x, 0, 0}]
		equal(t, "a tile", tile.Class+" "+tile.Properties.String(), want)
	}
	equal(t, "what collides", w.collision("ground")+" "+w.collision("walls"), "##. #")
	equal(t, "the layer", w.layers["walls"].Class+" "+w.layers["walls"].Properties.String(), `Walls {"depth":2,"collides":true}`)
	equal(t, "the map", w.Manifest.Properties.String(), `{"music":"hum"}`)
	equal(t, "the project", filepath.Base(w.Project)+w.legend(t, "project"), `farm.tiled-project{"season":"spring"}`)
}

// JSON stores a class's members without their types.
func TestAClassValueInJSONTakesItsMembersTypes(t *testing.T) {
	w := load(t, folder(t, "m.tmj", tmj(`"layers": [{"objects": [{"id": 1, "properties": [
		{"name": "drops", "type": "list", "value": [{"type": "class", "propertytype": "Loot", "value": {"odds": 4}}]}]}]}]`), "p.tiled-project", farmProject), Options{})
	equal(t, "the properties", w.objects["1"].Properties.String(), `{"drops":[{"key":0,"gold":1,"odds":4.0}]}`)
}

const objectTypes = `<objecttypes><objecttype name="Fence"><property name="solid" type="bool" default="true"/></objecttype></objecttypes>`

func TestWhichProjectAMapBelongsTo(t *testing.T) {
	fence := tmx(`<objectgroup><object id="1" type="Fence" width="16" height="16"/></objectgroup>`)
	const other = `{"folders": ["elsewhere"], "propertyTypes": []}`
	for name, test := range map[string]struct {
		files   []string
		project string
		solid   bool
	}{
		"none":                {nil, "", false},
		"the nearest":         {[]string{"a.tiled-project", farmProject, "maps/b.tiled-project", other}, "", false},
		"the one that has it": {[]string{"a.tiled-project", other, "b.TILED-PROJECT", farmProject, "._b.tiled-project", "\x00"}, "", true},
		"named":               {[]string{"a.tiled-project", other, "aside/b.json", farmProject}, "aside/b.json", true},
		"declined":            {[]string{"a.tiled-project", farmProject}, NoProject, false},
		"object types":        {[]string{"objecttypes.xml", objectTypes}, "", true},
		"an old project's":    {[]string{"a.tiled-project", `{"folders": [], "objectTypesFile": "t.json"}`, "t.json", `[{"name": "Fence", "properties": [{"name": "solid", "value": true}]}]`}, "", true},
	} {
		path := folder(t, append([]string{"maps/m.tmx", fence}, test.files...)...)
		if test.project != "" && test.project != NoProject {
			test.project = filepath.Join(path, "../..", test.project)
		}
		equal(t, name, !load(t, path, Options{Project: test.project}).objects["1"].Walkable, test.solid)
	}
}

func TestAMapWhoseClassesCannotBeKnownIsRefused(t *testing.T) {
	looted := tmx(`<objectgroup><object id="1"><properties><property name="drop" type="class" propertytype="Loot"/></properties></object></objectgroup>`)
	for part, files := range map[string][]string{
		`the property "drop": the defaults of its class "Loot" are in a Tiled project`: nil,
		`b.tiled-project"; choose with --project FILE`:                                 {"a.tiled-project", `{}`, "b.tiled-project", `{}`},
		"JSON ends early; the file is cut short; name another with --project":          {"a.tiled-project", farmProject[:99]},
		`"Loot" is a "Class", and not`:                                                 {"a.tiled-project", `{"propertyTypes": [{"name": "Loot", "type": "Class"}]}`},
		"is not a Tiled project":                                                       {"a.tiled-project", tmj(`"layers": []`)},
		"contains itself":                                                              {"a.tiled-project", `{"propertyTypes": [{"name": "Loot", "type": "class", "members": [{"name": "more", "type": "class", "propertyType": "Loot", "value": {}}]}]}`},
	} {
		wantRefusal(t, folder(t, append([]string{"m.tmx", looted}, files...)...), Options{}, roles.Invalid, part)
	}
	path := folder(t, "m.tmx", looted)
	wantRefusal(t, path, Options{Project: path + "x"}, roles.NotFound, "there is no file")
	equal(t, "without a project", load(t, path, Options{Project: NoProject}).objects["1"].Properties.String(), `{"drop":{}}`)

	var doubling []string
	for i := range 30 {
		member := fmt.Sprintf(`"type": "class", "propertyType": "%d", "value": {}}`, i+1)
		doubling = append(doubling, fmt.Sprintf(`{"name": "%d", "type": "class", "members": [{"name": "a", %s, {"name": "b", %[2]s]}`, i, member))
	}
	wantRefusal(t, folder(t, "m.tmx", strings.Replace(looted, "Loot", "0", 1), "a.tiled-project", `{"propertyTypes": [`+strings.Join(doubling, ",")+`]}`),
		Options{}, roles.TooLarge, "do not fit in 256 KiB")
}
