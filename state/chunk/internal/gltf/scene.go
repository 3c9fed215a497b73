package gltf

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

const placedBytes = 512

// placed is a node of the scene, with what it inherits.
type placed struct {
	*node
	index  int
	parent *placed // nil for a root
	place  matrix

	stem    string // its name without its suffix, in lower case
	suffix  suffix
	dropped bool // it is left out, with all below it

	extras  map[string]any
	solid   source.Verdict // by its extras or those above it
	physics physics
	body    *placed // the nearest body, itself included
	area    *placed // the nearest compound trigger, itself included, unless a body is nearer

	// covered is set if a declared volume stands in for the meshes of this node and those below it.
	covered bool
	// replaced is set if a collider stands in for this node's own mesh.
	replaced bool

	contents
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

// walk lists the scene's nodes in r.order, parents first. Each has one parent at
// most, so it needs no limit on depth.
func (r *reader) walk(s *scene) error {
	r.placed = make([]*placed, len(r.Nodes))
	root := compose(nil, nil, []float64{r.godot.scale, r.godot.scale, r.godot.scale})
	if err := r.enter(&placed{place: root}, nil, s.Nodes); err != nil {
		return err
	}
	for i := 0; i < len(r.order); i++ {
		if err := r.enter(r.order[i], r.order[i], r.order[i].Children); err != nil {
			return err
		}
	}
	return nil
}

// enter adds the children of parent, which inherit from above. The two differ only for the roots.
func (r *reader) enter(above, parent *placed, children []int) error {
	for _, index := range children {
		n, err := item("node", r.Nodes, index)
		if err != nil {
			return err
		} else if r.placed[index] != nil {
			return fmt.Errorf("node %d is reached twice: the nodes have a cycle, or it has two parents", index)
		}
		p := &placed{node: n, index: index, parent: parent}
		r.placed[index], r.order = p, append(r.order, p)
		if err := cmp.Or(r.inherit(p, above), r.job.Spend(placedBytes), r.job.Err()); err != nil {
			return p.explain(err)
		}
	}
	return nil
}

func (p *placed) explain(err error) error {
	return fmt.Errorf("node %d (%.60q): %w", p.index, p.Name, err)
}

func (r *reader) inherit(p, above *placed) error {
	local, err := p.transform()
	if err != nil {
		return err
	}
	p.place = above.place.times(local)
	p.stem, p.suffix = r.godot.split(p.Name)
	if p.dropped = above.dropped || p.suffix == noImport || (p.suffix == occluderOnly && p.Mesh != nil); p.dropped {
		return nil
	}
	if p.extras, err = extrasOf(p.Extras); err != nil {
		return err
	}
	if err := r.inheritFromMesh(p); err != nil {
		return err
	}
	if p.physics, err = r.physicsOf(p.node); err != nil {
		return err
	}
	if p.physics.motion == "" && (p.suffix == vehicle || (p.suffix == rigid && p.Mesh != nil)) {
		p.physics.motion = dynamic
		p.physics.properties = withDefaults(p.physics.properties, map[string]any{"motion": map[string]any{"type": dynamic}})
	}
	p.solid, p.body, p.area = cmp.Or(source.Solid(p.extras), above.solid), above.body, above.area
	if p.physics.motion != "" && (p.physics.motion != grouping || p.body == nil) {
		p.body, p.area = p, nil
	}
	if p.physics.compoundTrigger {
		p.area = p
	}
	return nil
}

// inheritFromMesh gives a node the extras of its mesh, where Blender puts those of
// an object's data, and the two suffixes that Godot reads from a mesh's name.
func (r *reader) inheritFromMesh(p *placed) error {
	if p.Mesh == nil {
		return nil
	}
	m, err := item("mesh", r.Meshes, *p.Mesh)
	if err != nil {
		return err
	}
	if _, s := r.godot.split(m.Name); p.suffix == "" && (s == collider || s == convex) {
		p.suffix = s
	}
	extras, err := extrasOf(m.Extras)
	p.extras = withDefaults(p.extras, extras)
	return cmp.Or(err, r.job.Spend(4*len(m.Extras)+len(m.Name)))
}

// withDefaults returns properties with those of defaults that it lacks. It may change defaults.
func withDefaults(properties, defaults map[string]any) map[string]any {
	if len(defaults) == 0 {
		return properties
	}
	maps.Copy(defaults, properties)
	return defaults
}

// findStandIns marks the meshes that are only the looks of something whose collision
// is declared. A mesh of which the file says nothing is not marked, and so collides.
func (r *reader) findStandIns() {
	type sibling struct {
		parent *placed
		stem   string
	}
	proxies := map[sibling]bool{}
	for _, p := range r.order {
		if p.dropped {
			continue
		}
		if p.physics.collider != nil || p.physics.trigger != nil || p.physics.compoundTrigger {
			p.covered = true
		}
		if b := p.body; p.physics.collider != nil && p.area == nil && b != nil {
			b.covered = true
		}
		if p.Mesh != nil && (p.suffix == colliderOnly || p.suffix == convexOnly) {
			proxies[sibling{p.parent, p.stem}] = true
		}
	}
	for _, p := range r.order {
		p.replaced = p.stem != "" && (proxies[sibling{p.parent, p.stem}] || proxies[sibling{p, p.stem}])
		if p.parent == nil {
			continue
		}
		// Godot gives a mesh its collision by adding a body as its child, in the same place.
		if p.body == p && p.covered && p.Mesh == nil && p.place == p.parent.place && p.physics.motion != dynamic {
			p.parent.replaced = true
		}
		p.covered = p.covered || p.parent.covered
	}
}
