package gltf

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/chunk/internal/hull"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

const (
	maxHullPoints = 1 << 20 // corners of the triangles that make one hull or one area
	pointBytes    = 24
	matrixBytes   = 96
	farthest      = 1 << 40 // metres; no map reaches so far, and sums of such numbers stay finite
)

// shown is a mesh at its places in the scene.
type shown struct {
	place    matrix
	surfaces []surface
	copies   copies
}

// soup is triangles that collide, under one name: meshes as they are, or a hull's.
type soup struct {
	of     *placed
	name   string
	meshes []shown
	faces  [][3]hull.Point
}

// contents is what a node's object holds besides its properties.
type contents struct {
	solids   []chunk.Shape
	zone     outlined // a trigger's
	bulk     outlined // a dynamic body's, where it starts
	passable bool     // it has a mesh that does not collide
}

// outlined is shapes that mark an area. A chunk's shapes are upright, so each is the
// smallest of those around a volume, and declared has the measures of one that is not.
type outlined struct {
	shapes   []chunk.Shape
	declared []any
}

// collide sorts a node's mesh and volumes into what collides and what only marks an area.
func (r *reader) collide(p *placed) error {
	c, t := p.physics.collider, p.physics.trigger
	if c != nil && t == nil && p.area != nil && p.Extensions[omiCollider] != nil { // there the body says that it is a trigger
		c, t = nil, c
	}
	if t != nil {
		owner := p
		if a := p.area; a != nil && (a.physics.members == nil || a.physics.members[p.index]) {
			owner = a
		}
		if err := r.addArea(p, t, owner, &owner.zone); err != nil {
			return fmt.Errorf("its trigger: %w", err)
		}
	}
	if c != nil {
		if err := r.addCollider(p, c); err != nil {
			return fmt.Errorf("its collider: %w", err)
		}
	}
	if p.Mesh == nil {
		return nil
	}
	own := &geometry{own: true, convex: p.suffix == convex || p.suffix == convexOnly}
	asked := own.convex || p.suffix == collider || p.suffix == colliderOnly || source.Solid(p.extras) == source.Yes
	switch {
	case p.suffix == navmesh:
		p.passable = true
		return r.addNavmesh(p)
	case p.solid == source.No || (!asked && (p.covered || p.replaced)):
		p.passable = true
		return nil
	}
	return r.addCollider(p, own)
}

// addCollider makes a geometry solid, unless its body is dynamic: that moves in the
// game, and must not leave its collision behind.
func (r *reader) addCollider(p *placed, g *geometry) error {
	if b := p.body; b != nil && b.physics.motion == dynamic {
		return r.addArea(p, g, b, &b.bulk)
	}
	meshes, err := r.meshesOf(p, g)
	if err != nil {
		return err
	}
	s := soup{of: p, name: p.Name}
	if g.own {
		s.name = cmp.Or(p.Name, r.Meshes[*p.Mesh].Name)
	}
	if !g.convex {
		s.meshes = meshes
		return r.addSoup(s)
	}
	if !g.own || len(meshes) == 0 || meshes[0].copies.count == 1 {
		return r.addHull(s, g, meshes, true)
	}
	m := meshes[0]
	for i := range m.copies.count { // each instance has its own hull
		one := shown{m.place.times(m.copies.transform(i)), m.surfaces, copies{count: 1}}
		if err := r.addHull(s, g, []shown{one}, false); err != nil {
			return err
		}
	}
	return nil
}

// addHull adds a convex geometry. If it may be a shape and is upright, it is solid
// throughout; otherwise its surface collides.
func (r *reader) addHull(s soup, g *geometry, meshes []shown, mayBeShape bool) error {
	points, err := r.pointsOf(s.of, g, meshes)
	if err != nil {
		return err
	}
	if mayBeShape && len(points) <= maxUpright {
		if shape, exact := upright(points, s.of.place[3]); exact {
			s.of.solids = append(s.of.solids, shape)
			return nil
		}
	}
	if s.faces, err = hull.Triangles(points, r.job.Err); err != nil {
		return err
	}
	return cmp.Or(r.job.Spend(3*pointBytes*len(s.faces)), r.addSoup(s))
}

// addSoup notes triangles, so that too many are refused before any is cut.
func (r *reader) addSoup(s soup) error {
	err := r.count(1, len(s.faces))
	for _, m := range s.meshes {
		for _, surface := range m.surfaces {
			err = cmp.Or(err, r.count(m.copies.count, surface.triangles))
		}
	}
	r.soups = append(r.soups, s)
	return cmp.Or(err, r.job.Spend(surfaceBytes))
}

func (r *reader) count(copies, triangles int) error {
	if triangles > 0 && copies > (maxTriangles-r.triangles)/triangles {
		return roles.TooLarge.Errorf("the scene has more than %d triangles; export simpler meshes for collision", maxTriangles)
	}
	r.triangles += copies * triangles
	return nil
}

// addArea adds a geometry of p to the shapes of owner's object.
func (r *reader) addArea(p *placed, g *geometry, owner *placed, to *outlined) error {
	meshes, err := r.meshesOf(p, g)
	if err != nil {
		return err
	}
	points, err := r.pointsOf(p, g, meshes)
	if err != nil {
		return err
	}
	shape, exact := upright(points, owner.place[3])
	if shape.Kind != 0 {
		to.shapes = append(to.shapes, shape)
	}
	if exact || g.implicit == nil {
		return nil
	}
	declared, err := objectOf(g.implicit.declared)
	if err == nil {
		to.declared = append(to.declared, withDefaults(map[string]any{"matrix": p.place.columns()}, declared))
	}
	return err
}

// meshesOf returns the meshes that make a geometry of p, if any do.
func (r *reader) meshesOf(p *placed, g *geometry) ([]shown, error) {
	switch {
	case g.own:
		return r.show(nil, p.node, p.place)
	case g.mesh != nil:
		return r.show(nil, &node{Mesh: g.mesh}, p.place)
	case g.node != nil:
		return r.showTree(*g.node, p.place)
	}
	return nil, nil
}

// show appends a node's mesh, if it has triangles.
func (r *reader) show(to []shown, n *node, place matrix) (_ []shown, err error) {
	if n.Mesh == nil {
		return to, nil
	}
	s := shown{place: place}
	if s.surfaces, err = r.surfaces(n); err != nil || len(s.surfaces) == 0 {
		return to, err
	}
	if n.Skin != nil {
		s.place = identity
		if s.surfaces, err = r.posed(s.surfaces, *n.Skin); err != nil {
			return to, err
		}
	}
	if s.copies, err = r.copies(n); err != nil || s.copies.count == 0 {
		return to, err
	}
	return append(to, s), nil
}

// showTree returns the meshes of a node and its descendants, with that node at
// place. It need not be in the scene, and its own transform does not count.
func (r *reader) showTree(root int, place matrix) (meshes []shown, err error) {
	type visit struct {
		index int
		above matrix
	}
	seen := map[int]bool{}
	for queue := []visit{{root, place}}; len(queue) > 0; queue = queue[1:] {
		index, place := queue[0].index, queue[0].above
		n, err := item("node", r.Nodes, index)
		if err != nil {
			return nil, err
		} else if seen[index] {
			return nil, fmt.Errorf("node %d is reached twice: the nodes have a cycle, or it has two parents", index)
		}
		seen[index] = true
		if index != root {
			local, err := n.transform()
			if err != nil {
				return nil, err
			}
			place = place.times(local)
		}
		meshes, err = r.show(meshes, n, place)
		if err = cmp.Or(err, r.job.Spend(2*matrixBytes*(1+len(n.Children))), r.job.Err()); err != nil {
			return nil, err
		}
		for _, child := range n.Children {
			queue = append(queue, visit{child, place})
		}
	}
	return meshes, nil
}

// pointsOf returns points in the scene whose hull is that of a geometry of p.
func (r *reader) pointsOf(p *placed, g *geometry, meshes []shown) (points []hull.Point, err error) {
	if g.implicit != nil {
		points = g.implicit.points(&p.place)
	}
	err = r.eachTriangle(meshes, func(t [3]hull.Point) error {
		if points = append(points, t[:]...); len(points) > maxHullPoints {
			return roles.TooLarge.Errorf("its triangles have more than %d corners; give it a simpler mesh", maxHullPoints)
		}
		return nil
	})
	for _, point := range points {
		if near := max(math.Abs(point[0]), math.Abs(point[1]), math.Abs(point[2])) < farthest; !near {
			return nil, fmt.Errorf("the point %.6g is too far from zero", point)
		}
	}
	// What is spent here is not held for long, but it bounds the time that hulls take.
	err = cmp.Or(err, r.job.Spend(pointBytes*len(points)), r.job.Err())
	slices.SortFunc(points, func(a, b hull.Point) int { return slices.Compare(a[:], b[:]) })
	return slices.Compact(points), err
}

// eachTriangle gives the meshes' triangles in the scene's coordinates, each still facing as it did.
func (r *reader) eachTriangle(meshes []shown, visit func([3]hull.Point) error) error {
	for _, m := range meshes {
		for i := range m.copies.count {
			place := m.place.times(m.copies.transform(i))
			for k := range m.surfaces {
				if err := m.surfaces[k].each(&place, visit); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
