package mapfile

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/roles"
)

// tray is a unit square at y = 0 around the origin, and four posts' tips at y = 1 over its
// corners, each a triangle. A ray down its middle meets the square, or at y = 1 its hull.
var tray = raw([]float32{
	-.5, 0, -.5, -.5, 0, .5, .5, 0, -.5, .5, 0, -.5, -.5, 0, .5, .5, 0, .5,
	-.5, 1, -.5, -.5, 1, -.4, -.4, 1, -.5, .5, 1, .5, .5, 1, .4, .4, 1, .5,
	-.5, 1, .5, -.4, 1, .5, -.5, 1, .4, .5, 1, -.5, .4, 1, -.5, .5, 1, -.4,
})

// level has these nodes, of which the first is the root, and a speck far off so that it is never empty.
func level(nodes, more string) string {
	return embedded(tray, `"meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}, {"name": "Bowl-convcol", "primitives": [{"attributes": {"POSITION": 0}}]}],
		"accessors": [{"bufferView": 0, "componentType": 5126, "count": 18, "type": "VEC3"}], "scenes": [{"nodes": [0, 1]}],
		"nodes": [{"mesh": 0, "translation": [20, 0, 0]}, `+nodes+`]`+more)
}

// top returns the height at which a ray down the y axis stops, or -1.
func (w *world) top(t *testing.T) float64 {
	t.Helper()
	if distance := w.hit(t, [3]float64{0.001, 10, 0.001}, [3]float64{0.001, -10, 0.001}); distance >= 0 {
		return math.Round((10-distance)*100) / 100
	}
	return -1
}

func omi(node, shape string) string {
	return level(node, `, "extensionsRequired": ["OMI_physics_body"], "extensions": {"OMI_physics_shape": {"shapes": [`+shape+`]}}`)
}

func khr(node, shape string) string {
	return level(node, `, "extensionsUsed": ["KHR_physics_rigid_bodies"], "extensions": {"KHR_implicit_shapes": {"shapes": [`+shape+`]}}`)
}

func older(node, shape string) string {
	return level(node, `, "extensions": {"OMI_collider": {"colliders": [`+shape+`]}}`)
}

const (
	omiSolid   = `"extensions": {"OMI_physics_body": {"collider": {"shape": 0.0}}}`
	omiTrigger = `"extensions": {"OMI_physics_body": {"trigger": {"shape": 0}}}`
	khrSolid   = `"extensions": {"KHR_physics_rigid_bodies": {"collider": {"geometry": {"shape": 0}}}}`
	olderSolid = `"extensions": {"OMI_collider": {"collider": 0}}`
	tallBox    = `{"type": "box", "box": {"size": [1, 6, 1]}}`
)

func omiMotion(kind string) string {
	return `"extensions": {"OMI_physics_body": {"motion": {"type": "` + kind + `"}}}`
}

func khrGeometry(geometry string) string {
	return `"extensions": {"KHR_physics_rigid_bodies": {"collider": {"geometry": ` + geometry + `}}}`
}

type topTest struct {
	text string
	top  float64
}

// colliders are levels, each with how high its collision reaches at the origin.
var colliders = map[string]topTest{
	"box":                {omi(`{`+omiSolid+`}`, tallBox), 3},
	"default box":        {omi(`{"scale": [1, -3, 1], `+omiSolid+`}`, `{"type": "box"}`), 1.5},
	"tilted box":         {omi(`{"rotation": [0, 0, 0.38268343, 0.92387953], `+omiSolid+`}`, `{"type": "box"}`), 0.71},
	"sphere":             {omi(`{`+omiSolid+`}`, `{"type": "sphere", "sphere": {"radius": 2}}`), 2},
	"cylinder":           {omi(`{`+omiSolid+`}`, `{"type": "cylinder"}`), 1},
	"cone":               {omi(`{`+omiSolid+`}`, `{"type": "cylinder", "cylinder": {"height": 4, "radiusTop": 0, "radiusBottom": 4}}`), 2},
	"capsule":            {omi(`{`+omiSolid+`}`, `{"type": "capsule", "capsule": {"height": 3, "radiusTop": 1}}`), 2.5},
	"default capsule":    {omi(`{`+omiSolid+`}`, `{"type": "capsule"}`), 1},
	"Godot's capsule":    {omi(`{`+omiSolid+`}`, `{"type": "capsule", "capsule": {"height": 3, "radius": 1}}`), 1.5},
	"trimesh":            {omi(`{`+omiSolid+`}`, `{"type": "trimesh", "trimesh": {"mesh": 0}}`), 0},
	"convex":             {omi(`{`+omiSolid+`}`, `{"type": "convex", "convex": {"mesh": 0}}`), 1},
	"older box":          {older(`{`+olderSolid+`}`, `{"type": "box", "size": [1, 4, 1]}`), 2},
	"older capsule":      {older(`{`+olderSolid+`}`, `{"type": "capsule", "height": 3}`), 1.5},
	"older hull":         {older(`{`+olderSolid+`}`, `{"type": "hull", "mesh": 0}`), 1},
	"older trigger":      {older(`{`+olderSolid+`}`, `{"type": "box", "isTrigger": true}`), -1},
	"older trigger body": {older(`{"children": [2], "extensions": {"OMI_physics_body": {"type": "trigger"}}}, {`+olderSolid+`}`, `{"type": "box"}`), -1},
	"Khronos capsule":    {khr(`{`+khrSolid+`}`, `{"type": "capsule"}`), 0.5},
	"Khronos plane":      {khr(`{"translation": [0, 2, 0], `+khrSolid+`}`, `{"type": "plane", "plane": {"sizeX": 3, "sizeZ": 2}}`), 2},
	"Khronos mesh":       {khr(`{`+khrGeometry(`{"mesh": 0, "convexHull": true}`)+`}`, ""), 1},
	"Khronos own node":   {khr(`{"mesh": 0, "translation": [0, 2, 0], `+khrGeometry(`{"node": 1}`)+`}`, ""), 2},
	"Khronos other node": {khr(`{`+khrGeometry(`{"node": 2, "convexHull": true}`)+`}, {"children": [3]}, {"mesh": 0, "translation": [0, 3, 0]}`, ""), 4},
	"Khronos dynamic":    {khr(`{"children": [2], "extensions": {"KHR_physics_rigid_bodies": {"motion": {}}}}, {`+khrSolid+`}`, tallBox), -1},
	"Khronos kinematic":  {khr(`{"children": [2], "extensions": {"KHR_physics_rigid_bodies": {"motion": {"isKinematic": true}}}}, {`+khrSolid+`}`, tallBox), 3},

	"a trigger's mesh":        {omi(`{"mesh": 0, `+omiTrigger+`}`, tallBox), -1},
	"a mesh with a trigger":   {omi(`{"mesh": 0, "children": [2]}, {`+omiTrigger+`}`, tallBox), 0},
	"a body's looks":          {omi(`{"children": [2, 3], `+omiMotion("static")+`}, {"mesh": 0, "translation": [0, 5, 0]}, {`+omiSolid+`}`, tallBox), 3},
	"a body without collider": {omi(`{"children": [2], `+omiMotion("static")+`}, {"mesh": 0}`, ""), 0},
	"a mesh given a body":     {omi(`{"mesh": 0, "scale": [1, 5, 1], "children": [2]}, {"children": [3], `+omiMotion("static")+`}, {"translation": [9, 0, 0], `+omiSolid+`}`, tallBox), -1},
	"a dynamic body":          {omi(`{"children": [2, 3], `+omiMotion("dynamic")+`}, {"mesh": 0}, {`+omiSolid+`}`, tallBox), -1},
	"not solid by its extras": {level(`{"extras": {"solid": false}, "children": [2]}, {"mesh": 0}`, ""), -1},
	"solid by its extras":     {omi(`{"children": [2], `+omiSolid+`}, {"mesh": 0, "translation": [0, 5, 0], "extras": {"solid": 1}}`, tallBox), 5},

	"below -noimp":        {omi(`{"name": "Guide-noimp", "children": [2, 3]}, {"name": "a-col", "mesh": 0}, {`+omiSolid+`}`, tallBox), -1},
	"below -vehicle":      {level(`{"name": "Cart-vehicle", "children": [2]}, {"name": "Left-wheel", "mesh": 0}`, ""), -1},
	"beside its -colonly": {level(`{"children": [2, 3]}, {"name": "Tree.001", "mesh": 0, "translation": [0, 5, 0]}, {"name": "Tree-colonly.001", "mesh": 0}`, ""), 0},
	"above its -colonly":  {level(`{"name": "Tree", "mesh": 0, "translation": [0, 5, 0], "children": [2]}, {"name": "Tree-convcolonly", "mesh": 0, "translation": [0, -5, 0]}`, ""), 1},
	"above another's":     {level(`{"name": "Floor", "mesh": 0, "children": [2]}, {"name": "Fence-colonly", "mesh": 0, "translation": [9, 0, 0]}`, ""), 0},
	"a mesh's own suffix": {level(`{"mesh": 1}`, ""), 1},
}

func TestDeclaredCollidersCollideAndNothingElseOfTheirBodies(t *testing.T) {
	for name, test := range colliders {
		t.Run(name, func(t *testing.T) {
			equal(t, "the top", load(t, folder(t, "m.gltf", test.text), Options{}).top(t), test.top)
		})
	}
}

func TestGodotsNameSuffixes(t *testing.T) {
	for name, want := range map[string]float64{
		"A": 0, "A-col": 0, "A-colonly": 0, "A-occ": 0, "Water_wheel": 0, "Anoimp": 0, "A-noimp-b": 0, "rigid": 0,
		"A-convcol": 1, "A-convcolonly": 1, "A_ConvCol.003": 1, "A$convcol b": 1,
		"A-noimp": -1, "A_NOIMP 2": -1, "A-navmesh": -1, "A-occonly": -1, "A-rigid": -1, "A-vehicle": -1,
	} {
		equal(t, name, load(t, folder(t, "m.gltf", level(`{"mesh": 0, "name": "`+name+`"}`, "")), Options{}).top(t), want)
	}
}

func TestGodotsImportSettings(t *testing.T) {
	model := level(`{"mesh": 0, "name": "A-convcol", "translation": [0, 1, 0], "children": [2]}, {"mesh": 0, "name": "B-noimp", "translation": [0, 3, 0]}`, "")
	for settings, want := range map[string]float64{
		"nodes/root_scale=1.0\n_subresources={\n\"generate/physics\": true,\n\"physics/shape_type\": 2\n}": 2,
		"; nodes/root_scale=9\rnodes/root_scale=2.5\r":                                                     5, "nodes/use_node_type_suffixes=false": 1, "nodes/use_name_suffixes=false": 4,
	} {
		equal(t, settings, load(t, folder(t, "m.gltf", model, "m.gltf.import", "[params]\n\n"+settings), Options{}).top(t), want)
	}
	for settings, part := range map[string]string{
		`"import/skip_import": true`: "Scene > Export As", `"physics/body_type": 2`: "physics/body_type", "nodes/root_scale=big": "a number above zero",
	} {
		wantRefusal(t, folder(t, "m.gltf", model, "m.gltf.import", settings), Options{}, roles.Invalid, part)
	}
}

func TestAnUprightColliderIsSolidThroughoutAndCanBeStoodOn(t *testing.T) {
	// It is turned a right angle about y, and lies across a chunk's face.
	text := omi(`{"translation": [0, -1, 0], "rotation": [0, 0.70710678, 0, 0.70710678], `+omiSolid+`}`, `{"type": "box", "box": {"size": [10, 1, 60]}}`)
	w := load(t, folder(t, "m.gltf", strings.Replace(text, `"nodes": [0, 1]`, `"nodes": [1]`, 1)), Options{})
	equal(t, "the shape", fmt.Sprint(w.objects["1"].Shapes, w.Triangles), "[{1 [-30 -0.5 -5] [30 0.5 5] []}] 0")
	equal(t, "inside and above", [...]bool{w.solid(t, -29, -1, 4), w.solid(t, 0, 0, 0)}, [...]bool{true, false})
	equal(t, "the spawn", w.Manifest.Spawn, [3]float64{0, -0.5, 0})
}

var furnished = level(`{"children": [2, 5, 6, 7, 9, 10]},
	{"name": "Pit", "translation": [0, 1, 0], "children": [3, 4], "extras": {"damage": 5}, "extensions": {"OMI_physics_body": {"trigger": {"nodes": [3]}}}},
	{"translation": [2, 0, 0], `+omiTrigger+`}, {"name": "Apart", "extensions": {"OMI_physics_body": {"trigger": {"shape": 1}}}},
	{"name": "Crate-rigid", "mesh": 0},
	{"name": "Ice", "extensions": {"OMI_physics_body": {"collider": {"shape": 0, "physicsMaterial": 0}, "trigger": {"shape": 0, "collisionFilter": 0}}}},
	{"name": "Lift", "children": [8], `+omiMotion("kinematic")+`}, {`+omiSolid+`},
	{"name": "Chair", "mesh": 0, "extensions": {"OMI_seat": {"angle": 1}, "KHR_lights_punctual": {"light": 0}}},
	{"name": "Paths-navmesh", "mesh": 0, "translation": [0, 7, 0]}`,
	`, "extras": {"by": "Ana"}, "materials": [{"name": "Wood", "extras": {"steps": "creak"}}], "extensions": {"OMI_physics_shape": {"shapes": [{"type": "box"}, {"type": "sphere"}]},
	"OMI_physics_body": {"physicsMaterials": [{"staticFriction": 0}], "collisionFilters": [{"collisionSystems": ["cold"]}]}}`)

func TestTriggersBodiesAndAGamesOwnDataBecomeObjects(t *testing.T) {
	w := load(t, folder(t, "m.gltf", strings.Replace(furnished, `{"primitives": [{`, `{"extras": {"kit": 1}, "primitives": [{"material": 0, `, 1)), Options{})
	const unit, ice = "[{1 [-0.5 -0.5 -0.5] [0.5 0.5 0.5] []}]", `"collision_filter":{"collisionSystems":["cold"]},"physics_material":{"staticFriction":0}}`
	want := map[string]string{
		"0":         ` true [] {"kit":1}`,
		"2":         `Pit true [{1 [1.5 -0.5 -0.5] [2.5 0.5 0.5] []}] {"damage":5,"trigger":true}`,
		"5":         `Crate-rigid true [{1 [-0.5 0 -0.5] [0.5 1 0.5] []}] {"kit":1,"motion":{"type":"dynamic"}}`,
		"6":         `Ice false ` + unit + ` {` + ice,
		"6:trigger": `Ice true ` + unit + ` {"trigger":true,` + ice,
		"7":         `Lift true [] {"motion":{"type":"kinematic"}}`,
		"8":         ` false ` + unit + ` {"body":"7"}`,
		"9":         `Chair true [] {"kit":1,"extensions":{"OMI_seat":{"angle":1}}}`,
		"10":        `Paths-navmesh true [] {"kit":1}`,
	}
	ball := w.objects["4"]
	delete(w.objects, "4")
	equal(t, "the objects", slices.Sorted(maps.Keys(w.objects)), slices.Sorted(maps.Keys(want)))
	for id, o := range w.objects {
		equal(t, "object "+id, fmt.Sprintf("%s %v %v %s", o.Name, o.Walkable, o.Shapes, o.Properties), want[id])
	}
	if s := ball.Shapes[0]; !ball.Walkable || s.Max[1] != 0.5 || math.Abs(area(s.Outline)-math.Pi/4) > 0.03 {
		t.Errorf("the round trigger is %+v", ball)
	}
	equal(t, "its measures", ball.Properties.String(),
		`{"trigger":true,"declared_shapes":[{"type":"sphere","matrix":[1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,1.0,0.0,1.0]}]}`)
	equal(t, "the map's properties", w.Manifest.Properties.String(), `{"by":"Ana"}`)
	equal(t, "the navigation mesh", w.legend(t, "navmeshes", 0, "triangles", 0), "[[-0.5,7,-0.5],[-0.5,7,0.5],[0.5,7,-0.5]]")
	equal(t, "the materials", w.legend(t, "materials"), `[{"name":"Wood","nodes":["","Crate-rigid","Chair","Paths-navmesh"],"properties":{"steps":"creak"}}]`)
}

// puppet is the corner triangle. Its last vertex is bound half to a joint that has risen 4 m since.
var puppet = embedded(corner+raw([]uint8{0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0}, []float32{1, 0, 0, 0, 1, 0, 0, 0, .5, .5, 0, 0},
	[]float32{1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, -1, 0, 1}),
	`"nodes": [{"mesh": 0, "skin": 0, "translation": [99, 0, 0]}, {"translation": [10, 0, 0], "children": [2]}, {"translation": [0, 5, 0]}],
	"skins": [{"joints": [1, 2], "inverseBindMatrices": 3}], "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "JOINTS_0": 1, "WEIGHTS_0": 2}}]}],
	"accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}, {"bufferView": 0, "byteOffset": 36, "componentType": 5121, "count": 3, "type": "VEC4"},
	{"bufferView": 0, "byteOffset": 48, "componentType": 5126, "count": 3, "type": "VEC4"}, {"bufferView": 0, "byteOffset": 96, "componentType": 5126, "count": 2, "type": "MAT4"}]`)

func TestASkinnedMeshIsWhereItsJointsHoldIt(t *testing.T) {
	w := load(t, folder(t, "m.gltf", puppet), Options{})
	equal(t, "the triangle", w.triangles, [][3][3]float64{{{10, 0, 0}, {10, 0, 1}, {12, 2, 0}}})
}

func TestEachInstanceHasItsOwnHull(t *testing.T) {
	// The first three corners of the tray serve as the instances' places.
	text := level(`{"name": "Rocks-convcol", "mesh": 0, "scale": [9, 1, 9], "extensions": {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": 1}}}}`, "")
	w := load(t, folder(t, "m.gltf", strings.Replace(text, `"VEC3"}`, `"VEC3"}, {"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}`, 1)), Options{})
	equal(t, "the hits on one and between two", [...]float64{w.hit(t, [3]float64{-4, 9, -4}, [3]float64{-4, -9, -4}), w.hit(t, [3]float64{2, 9, 2}, [3]float64{2, -9, 2})}, [...]float64{8, -1})
}

func TestPhysicsThatCannotBeImportedIsRefusedByName(t *testing.T) {
	solid := `{"name": "Wall", ` + omiSolid + `}`
	for part, text := range map[string]string{
		`"MSFT_rigid_bodies", which is not supported; export it with`: level(`{}`, `, "extensionsUsed": ["OMI_physics_joint", "MSFT_rigid_bodies"]`),
		`node 1 ("Wall"): its collider: there is no shape 0`:          omi(solid, ""),
		`its type is "torus"; use a box`:                              omi(solid, `{"type": "torus"}`),
		"a measure below zero":                                        omi(solid, `{"type": "sphere", "sphere": {"radius": -1}}`),
		"the size of a box has 3":                                     omi(solid, `{"type": "box", "box": {"size": []}}`),
		`its "box" is damaged`:                                        omi(solid, `{"type": "box", "box": 4}`),
		"names no mesh":                                               omi(solid, `{"type": "convex"}`),
		"there is no mesh 9":                                          omi(solid, `{"type": "convex", "convex": {"mesh": 9}}`),
		"too far from zero":                                           omi(solid, `{"type": "sphere", "sphere": {"radius": 1e308}}`),
		`the type "floating"`:                                         omi(`{`+omiMotion("floating")+`}`, ""),
		"give it a sizeX and a sizeZ":                                 khr(`{`+khrSolid+`}`, `{"type": "plane"}`),
		"names no shape, mesh or node":                                khr(`{`+khrGeometry(`{}`)+`}`, ""),
		"is not an index":                                             khr(`{`+khrGeometry(`{"node": 0.5}`)+`}`, ""),
		"the nodes have a cycle":                                      khr(`{`+khrGeometry(`{"node": 2}`)+`}, {"children": [2]}`, ""),
		"uses joint 1 of 1":                                           strings.Replace(puppet, "[1, 2]", "[1]", 1),
		"which is not in the scene":                                   strings.Replace(puppet, "[1, 2]", "[1, 7]", 1),
	} {
		wantRefusal(t, folder(t, "m.gltf", text), Options{}, roles.Invalid, part)
	}
	many := func(name string, corners int) string {
		return strings.NewReplacer(`"bufferView": 0,`, "", `"count": 3`, fmt.Sprint(`"count": `, corners), `{"mesh": 0}`, `{"mesh": 0, "name": "`+name+`"}`).Replace(embedded(corner, cornerNode))
	}
	wantRefusal(t, folder(t, "m.gltf", many("a-navmesh", 3<<18+3)), Options{}, roles.TooLarge, "more than 262144 triangles")
	wantRefusal(t, folder(t, "m.gltf", many("a-convcol", 1<<20+3)), Options{}, roles.TooLarge, "more than 1048576 corners")
}
