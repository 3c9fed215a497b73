package gltf

import (
	"errors"
	"fmt"
	"slices"
)

// The modes of a primitive that have triangles. Lower ones are points and lines.
const (
	modeTriangles = 4
	modeStrip     = 5
	modeFan       = 6
)

const surfaceBytes = 128

// surface is a primitive with at least one triangle.
type surface struct {
	positions  []float32
	indices    []uint32 // nil takes the positions in order
	mode       int
	triangles  int
	attributes *attributes
}

// triangle returns the corners of the i-th triangle.
func (s *surface) triangle(i int) (t [3][3]float64, err error) {
	corners := [3]int{3 * i, 3*i + 1, 3*i + 2}
	switch s.mode {
	case modeStrip:
		corners = [3]int{i, i + 1 + i%2, i + 2 - i%2}
	case modeFan:
		corners = [3]int{i + 1, i + 2, 0}
	}
	for k, corner := range corners {
		if s.indices != nil {
			if corner = int(s.indices[corner]); corner < 0 || corner >= len(s.positions)/3 {
				return t, fmt.Errorf("a triangle uses vertex %d of %d", corner, len(s.positions)/3)
			}
		}
		t[k] = s.vertex(corner)
	}
	return t, nil
}

func (s *surface) vertex(i int) [3]float64 {
	p := s.positions[3*i:]
	return [3]float64{float64(p[0]), float64(p[1]), float64(p[2])}
}

// each gives the triangles at a place, turned back if that mirrors them.
func (s *surface) each(place *matrix, visit func([3][3]float64) error) error {
	second, third := 1, 2
	if place.mirrors() {
		second, third = 2, 1
	}
	for i := range s.triangles {
		t, err := s.triangle(i)
		if err != nil {
			return err
		}
		if err := visit([3][3]float64{place.apply(t[0]), place.apply(t[second]), place.apply(t[third])}); err != nil {
			return err
		}
	}
	return nil
}

// surfaces returns what a node's mesh shows.
func (r *reader) surfaces(n *node) ([]surface, error) {
	if cached, ok := r.meshes[*n.Mesh]; ok && n.Weights == nil {
		return cached, nil
	}
	m, err := item("mesh", r.Meshes, *n.Mesh)
	if err != nil {
		return nil, err
	}
	weights := m.Weights
	if n.Weights != nil {
		weights = n.Weights
	}
	var surfaces []surface
	for i := range m.Primitives {
		s, err := r.surface(&m.Primitives[i], weights)
		if err != nil {
			return nil, fmt.Errorf("mesh %d: %w", *n.Mesh, err)
		}
		if s.triangles > 0 {
			surfaces = append(surfaces, s)
		}
	}
	if n.Weights == nil {
		r.meshes[*n.Mesh] = surfaces
	}
	return surfaces, r.job.Err()
}

func (r *reader) surface(p *primitive, weights []float32) (s surface, err error) {
	if err := r.job.Spend(surfaceBytes * (1 + len(p.Targets))); err != nil {
		return s, err
	}
	s.attributes = &p.Attributes
	s.mode = modeTriangles
	if p.Mode != nil {
		s.mode = *p.Mode
	}
	if s.mode < 0 || s.mode > modeFan {
		return s, fmt.Errorf("there is no mode %d of primitive", s.mode)
	}
	if s.mode < modeTriangles || p.Attributes.Position == nil {
		r.job.Warnf("points, lines and primitives without positions are left out")
		return s, nil
	}
	if s.positions, err = numbers(r, r.floats, *p.Attributes.Position, "VEC3"); err != nil {
		return s, err
	}
	if p.Extensions.Draco != nil && r.Accessors[*p.Attributes.Position].BufferView == nil {
		return s, errDraco // without the plain copy that an optional extension promises
	}
	if s.positions, err = r.morph(s.positions, p.Targets, weights); err != nil {
		return s, err
	}
	corners := len(s.positions) / 3
	if p.Indices != nil {
		if s.indices, err = numbers(r, r.indices, *p.Indices, "SCALAR"); err != nil {
			return s, err
		}
		corners = len(s.indices)
	}
	s.triangles = corners - 2
	if s.mode == modeTriangles {
		s.triangles = corners / 3
	}
	return s, nil
}

// morph moves positions by the targets that have a weight at rest.
func (r *reader) morph(positions []float32, targets []attributes, weights []float32) ([]float32, error) {
	for i, weight := range weights[:min(len(weights), len(targets))] {
		if weight == 0 || targets[i].Position == nil {
			continue
		}
		moves, err := numbers(r, r.floats, *targets[i].Position, "VEC3")
		if err != nil {
			return nil, err
		} else if len(moves) != len(positions) {
			return nil, errors.New("a morph target has another number of vertices than its primitive")
		}
		if err := r.job.Spend(4 * len(positions)); err != nil {
			return nil, err
		}
		positions = slices.Clone(positions)
		for k, move := range moves {
			positions[k] += weight * move
		}
	}
	return positions, nil
}

// copies are the places at which one node shows its mesh: once, or as
// EXT_mesh_gpu_instancing lists.
type copies struct {
	count                           int
	translations, rotations, scales []float32 // each may be nil
}

func (r *reader) copies(n *node) (c copies, err error) {
	var instancing struct {
		Attributes struct{ Translation, Rotation, Scale *index }
	}
	if has, err := n.Extensions.decode("EXT_mesh_gpu_instancing", &instancing); !has || err != nil {
		return copies{count: 1}, err
	}
	count := -1
	read := func(index *int, wantType string) (list []float32) {
		if index == nil || err != nil {
			return nil
		}
		if list, err = numbers(r, r.floats, *index, wantType); err != nil {
			return nil
		}
		if count >= 0 && count != r.Accessors[*index].Count {
			err = errors.New("its instances' attributes differ in their counts")
		}
		count = r.Accessors[*index].Count
		return list
	}
	a := instancing.Attributes
	c = copies{1, read(a.Translation.get(), "VEC3"), read(a.Rotation.get(), "VEC4"), read(a.Scale.get(), "VEC3")}
	if count >= 0 {
		c.count = count
	}
	return c, err
}

func (c copies) transform(i int) matrix {
	part := func(list []float32, width int) []float32 {
		if list == nil {
			return nil
		}
		return list[i*width:][:width]
	}
	return compose(part(c.translations, 3), part(c.rotations, 4), part(c.scales, 3))
}
