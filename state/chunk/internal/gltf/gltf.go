// Package gltf reads glTF 2.0 and GLB files: the default scene at rest, as what
// collides in it and as objects. It follows the physics extensions of OMI and
// Khronos, and Godot's name suffixes. It opens no image, and only the buffers that
// hold geometry.
package gltf

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/worldnode/worldnode/state/chunk/internal/assemble"
	"github.com/worldnode/worldnode/state/chunk/internal/hull"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

const maxTriangles = 1 << 24

type reader struct {
	document
	job   *source.Job
	world *assemble.World
	path  string
	bin   []byte
	godot godotSettings

	buffers map[int][]byte
	floats  map[int][]float32 // by accessor
	indices map[int][]uint32  // by accessor
	meshes  map[int][]surface
	joints  map[int]bool
	tables  map[string]tables // by extension

	placed []*placed // by node; nil for one that is not in the scene
	order  []*placed // parents first

	soups              []soup
	legend             legend
	triangles, objects int
}

// Read adds the file at path to w. bin is a GLB file's binary chunk, or nil.
func Read(job *source.Job, w *assemble.World, path string, text *source.JSON, bin []byte) (triangles, objects int, err error) {
	r := &reader{
		job: job, world: w, path: path, bin: bin,
		buffers: map[int][]byte{}, floats: map[int][]float32{}, indices: map[int][]uint32{},
		meshes: map[int][]surface{}, joints: map[int]bool{}, tables: map[string]tables{},
	}
	err = text.Decode(&r.document)
	// Another version is the likelier cause of whatever failed to decode.
	if err := cmp.Or(r.Asset.check(), checkRequired(r.ExtensionsRequired), checkUsed(r.ExtensionsUsed), err); err != nil {
		return 0, 0, err
	}
	for _, skin := range r.Skins {
		for _, joint := range skin.Joints {
			r.joints[joint] = true
		}
	}
	for _, step := range [...]func() error{r.readGodotSettings, r.readTables, r.readScene, r.describe, r.draw} {
		if err := step(); err != nil {
			return 0, 0, err
		}
	}
	return r.triangles, r.objects, nil
}

func (r *reader) readScene() error {
	s, err := r.scene()
	if err != nil {
		return err
	}
	if err := r.setProperties(s.Extras, r.Extras); err != nil {
		return fmt.Errorf("the scene: %w", err)
	}
	if err := r.walk(s); err != nil {
		return err
	}
	r.findStandIns()
	// A body's object has the shapes of the nodes below it, so objects come second.
	for _, pass := range [...]func(*placed) error{r.collide, r.mark} {
		for _, p := range r.order {
			if p.dropped {
				continue
			}
			if err := cmp.Or(pass(p), r.job.Err()); err != nil {
				return p.explain(err)
			}
		}
	}
	return nil
}

// setProperties gives the map the extras of its scene, and behind them the file's.
func (r *reader) setProperties(ofScene, ofFile json.RawMessage) error {
	extras, errScene := extrasOf(ofScene)
	defaults, errFile := extrasOf(ofFile)
	properties, err := source.Properties(withDefaults(extras, defaults))
	r.world.Properties = properties
	return cmp.Or(errScene, errFile, err)
}

// draw cuts the triangles into chunks.
func (r *reader) draw() error {
	r.job.Begin("triangles", r.triangles)
	add := func(t [3]hull.Point) error {
		if err := r.world.AddTriangle(t); err != nil {
			return err
		}
		return r.job.Tick(1)
	}
	for _, s := range r.soups {
		r.world.BeginMesh(s.name)
		err := r.eachTriangle(s.meshes, add)
		for i := 0; i < len(s.faces) && err == nil; i++ {
			err = add(s.faces[i])
		}
		if err != nil {
			return s.of.explain(err)
		}
	}
	return nil
}
