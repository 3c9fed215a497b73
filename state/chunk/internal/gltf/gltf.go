// Package gltf reads the geometry of glTF 2.0 and GLB files: the triangles of the
// default scene at rest, and its empty or annotated nodes as objects. It opens no
// image, and only the buffers that hold geometry.
package gltf

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/chunk/internal/assemble"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

const maxTriangles = 1 << 24

type reader struct {
	document
	job   *source.Job
	world *assemble.World
	path  string
	bin   []byte

	buffers map[int][]byte
	floats  map[int][]float32 // by accessor
	indices map[int][]uint32  // by accessor
	meshes  map[int][]surface
	joints  map[int]bool

	shown              []shown
	triangles, objects int
}

// shown is a node with triangles.
type shown struct {
	node     int
	place    matrix
	surfaces []surface
	copies   copies
}

// Read adds the file at path to w. bin is a GLB file's binary chunk, or nil.
func Read(job *source.Job, w *assemble.World, path string, text *source.JSON, bin []byte) (triangles, objects int, err error) {
	r := &reader{
		job: job, world: w, path: path, bin: bin,
		buffers: map[int][]byte{}, floats: map[int][]float32{}, indices: map[int][]uint32{},
		meshes: map[int][]surface{}, joints: map[int]bool{},
	}
	err = text.Decode(&r.document)
	// Another version is the likelier cause of whatever failed to decode.
	if err := cmp.Or(r.Asset.check(), checkRequired(r.ExtensionsRequired), err); err != nil {
		return 0, 0, err
	}
	for _, skin := range r.Skins {
		for _, joint := range skin.Joints {
			r.joints[joint] = true
		}
	}
	if err := r.walk(); err != nil {
		return 0, 0, err
	}
	job.Begin("triangles", r.triangles)
	for _, s := range r.shown {
		if err := r.draw(s); err != nil {
			return 0, 0, r.inNode(s.node, err)
		}
	}
	return r.triangles, r.objects, nil
}

func (r *reader) inNode(index int, err error) error {
	return fmt.Errorf("node %d (%.60q): %w", index, r.Nodes[index].Name, err)
}

// scene returns the default scene, or else the first, or else one of every node
// that has no parent.
func (r *reader) scene() (*scene, error) {
	if len(r.Scenes) > 0 {
		return item("scene", r.Scenes, r.Scene)
	}
	children := map[int]bool{}
	for i := range r.Nodes {
		for _, child := range r.Nodes[i].Children {
			children[child] = true
		}
	}
	s := new(scene)
	for i := range r.Nodes {
		if !children[i] {
			s.Nodes = append(s.Nodes, i)
		}
	}
	return s, nil
}

// walk visits the scene's nodes, parents first. Each has one parent at most, so
// it needs no limit on depth.
func (r *reader) walk() error {
	s, err := r.scene()
	if err != nil {
		return err
	}
	extras, err := extrasOf(s.Extras)
	if err == nil {
		r.world.Properties, err = source.Properties(extras)
	}
	if err != nil {
		return fmt.Errorf("the scene: %w", err)
	}
	type family struct {
		parent   matrix
		children []int
	}
	seen := make([]bool, len(r.Nodes))
	for queue := []family{{identity, s.Nodes}}; len(queue) > 0; queue = queue[1:] {
		for _, index := range queue[0].children {
			n, err := item("node", r.Nodes, index)
			if err != nil {
				return err
			} else if seen[index] {
				return fmt.Errorf("node %d is reached twice: the nodes have a cycle, or it has two parents", index)
			}
			seen[index] = true
			local, err := n.transform()
			place := queue[0].parent.times(local)
			if err == nil {
				err = cmp.Or(r.mark(index, place), r.show(index, place), r.job.Err())
			}
			if err != nil {
				return r.inNode(index, err)
			}
			if len(n.Children) > 0 {
				queue = append(queue, family{place, n.Children})
			}
		}
	}
	return nil
}

// extrasOf returns custom properties, if they are an object.
func extrasOf(raw json.RawMessage) (map[string]any, error) {
	if !source.Opens(raw, '{') {
		return nil, nil
	}
	x, err := source.Plain(raw)
	extras, _ := x.(map[string]any)
	return extras, err
}

// mark makes an object of a node that has custom properties, or is a spawn, or
// is only a name at a place.
func (r *reader) mark(index int, place matrix) error {
	n := &r.Nodes[index]
	extras, err := extrasOf(n.Extras)
	if err != nil {
		return err
	}
	class, _ := extras["class"].(string)
	o := chunk.Object{ID: strconv.Itoa(index), Name: n.Name, Class: class, Yaw: float32(place.yaw()), Walkable: true}
	empty := n.Name != "" && n.Mesh == nil && len(n.Children) == 0 && !r.joints[index]
	if len(extras) == 0 && !empty && !assemble.IsSpawn(&o) {
		return nil
	}
	if o.Properties, err = source.Properties(extras); err != nil {
		return err
	}
	if r.objects++; r.world.Spawn == nil && assemble.IsSpawn(&o) {
		r.world.Spawn = &place[3]
	}
	return r.world.AddObject(place[3], o)
}

// show notes a node's triangles, so that too many are refused before any is cut.
func (r *reader) show(index int, place matrix) (err error) {
	n := &r.Nodes[index]
	if n.Mesh == nil {
		return nil
	}
	if n.Skin != nil {
		r.job.Warnf("skinned meshes are taken as stored, without their joints' pose")
		place = identity // only joints move such a mesh
	}
	s := shown{node: index, place: place}
	if s.surfaces, err = r.surfaces(n); err != nil || len(s.surfaces) == 0 {
		return err
	}
	if s.copies, err = r.copies(n); err != nil || s.copies.count == 0 {
		return err
	}
	for _, surface := range s.surfaces {
		if s.copies.count > (maxTriangles-r.triangles)/surface.triangles {
			return roles.TooLarge.Errorf("the scene has more than %d triangles; export simpler meshes for collision", maxTriangles)
		}
		r.triangles += s.copies.count * surface.triangles
	}
	r.shown = append(r.shown, s)
	return nil
}

func (r *reader) draw(s shown) error {
	n := &r.Nodes[s.node]
	r.world.BeginMesh(cmp.Or(n.Name, r.Meshes[*n.Mesh].Name))
	for i := range s.copies.count {
		place := s.place.times(s.copies.transform(i))
		for k := range s.surfaces {
			if err := r.drawSurface(&s.surfaces[k], &place); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reader) drawSurface(s *surface, place *matrix) error {
	second, third := 1, 2
	if place.mirrors() {
		second, third = 2, 1
	}
	for i := range s.triangles {
		t, err := s.triangle(i)
		if err != nil {
			return err
		}
		if err := r.world.AddTriangle([3][3]float64{place.apply(t[0]), place.apply(t[second]), place.apply(t[third])}); err != nil {
			return err
		}
		if err := r.job.Tick(1); err != nil {
			return err
		}
	}
	return nil
}
