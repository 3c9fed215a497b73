package gltf

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/chunk/internal/hull"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

// implicit is a shape that is given by its measures. It is centred on its node,
// and is either a box, which may be flat, or round about the y axis.
type implicit struct {
	declared json.RawMessage
	size     [3]float64 // of a box

	round, capped bool       // a capped shape ends in half spheres, and another in discs
	height        float64    // between the centres of its ends
	radii         [2]float64 // of its bottom and its top
}

// measures are a shape's fields in every extension.
type measures struct {
	Size, Extents                                         []float64
	Radius, RadiusBottom, RadiusTop, Height, SizeX, SizeZ *float64
	Mesh                                                  *index
	IsTrigger, ConvexHull                                 bool
}

// parseShape reads a shape of an extension's list, whose defaults it takes.
func (r *reader) parseShape(declared json.RawMessage, extension string) (g *geometry, isTrigger bool, err error) {
	if err := r.job.Spend(len(declared)); err != nil { // many nodes may share one long shape
		return nil, false, err
	}
	var outer struct {
		Type string
		measures
	}
	var fields extensions
	if err := cmp.Or(json.Unmarshal(declared, &outer), json.Unmarshal(declared, &fields)); err != nil {
		return nil, false, fmt.Errorf("its shape is damaged: %s", source.Printable(err))
	}
	m := outer.measures // early drafts have them beside the type, and later ones under its name
	if _, err := fields.decode(outer.Type, &m); err != nil {
		return nil, false, err
	}
	switch outer.Type {
	case "convex", "hull", "trimesh", "mesh":
		if m.Mesh.get() == nil {
			return nil, false, fmt.Errorf("its %s shape names no mesh", outer.Type)
		}
		return &geometry{mesh: m.Mesh.get(), convex: outer.Type == "convex" || outer.Type == "hull" || m.ConvexHull}, m.IsTrigger, nil
	}
	s, err := m.implicit(outer.Type, extension)
	if err != nil {
		return nil, false, err
	}
	s.declared = declared
	if min(slices.Min(s.size[:]), s.height, s.radii[0], s.radii[1]) < 0 {
		return nil, false, fmt.Errorf("its %s has a measure below zero", outer.Type)
	}
	return &geometry{implicit: &s, convex: true}, m.IsTrigger, nil
}

func (m measures) implicit(kind, extension string) (implicit, error) {
	khronos := extension == khrShapes || extension == khrOldShapes
	given := func(x *float64, otherwise float64) float64 { return *cmp.Or(x, &otherwise) }
	radius, height := 0.5, 2.0
	if khronos {
		radius, height = 0.25, 0.5
	}
	radius = given(m.Radius, radius)
	s := implicit{round: true, height: given(m.Height, height), radii: [2]float64{given(m.RadiusBottom, radius), given(m.RadiusTop, radius)}}
	switch kind {
	case "box":
		size := []float64{1, 1, 1}
		if m.Size != nil {
			size = m.Size
		} else if len(m.Extents) == 3 { // half of it, in the first draft of OMI_collider
			size = []float64{2 * m.Extents[0], 2 * m.Extents[1], 2 * m.Extents[2]}
		}
		if len(size) != 3 {
			return s, errors.New("the size of a box has 3 numbers")
		}
		return implicit{size: [3]float64(size)}, nil
	case "plane":
		if m.SizeX == nil || m.SizeZ == nil {
			return s, errors.New("it is a plane without end, and a map has bounds; give it a sizeX and a sizeZ, or use a box")
		}
		return implicit{size: [3]float64{*m.SizeX, 0, *m.SizeZ}}, nil
	case "sphere":
		radius = given(m.Radius, 0.5)
		return implicit{round: true, capped: true, radii: [2]float64{radius, radius}}, nil
	case "cylinder":
		return s, nil
	case "capsule":
		// OMI's height was once from tip to tip, as Godot writes it. It became the distance
		// between the centres when the one radius became two.
		if twoRadii := m.RadiusBottom != nil || m.RadiusTop != nil; !khronos && !twoRadii && (m.Radius != nil || extension == omiCollider) {
			s.height = max(s.height-2*radius, 0)
		} else if !khronos {
			s.height = given(m.Height, 1)
		}
		s.capped = true
		return s, nil
	}
	return s, fmt.Errorf("its type is %.40q; use a box, sphere, capsule, cylinder, convex hull or mesh", kind)
}

// points returns points whose hull is the shape at this place. Those of a round one
// are enough to keep the hull within a few centimetres of it, up to 64 around.
func (s *implicit) points(place *matrix) (points []hull.Point) {
	if !s.round {
		for corner := range 8 {
			side := func(axis int) float64 { return (float64(corner>>axis&1) - 0.5) * s.size[axis] }
			points = append(points, place.apply([3]float64{side(0), side(1), side(2)}))
		}
		return points
	}
	quarter := 4 // steps in a right angle
	for reach := 1.0; reach < max(s.radii[0], s.radii[1])*place.stretch() && quarter < 16; reach *= 4 {
		quarter *= 2
	}
	angle := func(step int) (sin, cos float64) { return math.Sincos(float64(step) * math.Pi / 2 / float64(quarter)) }
	latitudes := 0
	if s.capped {
		latitudes = quarter
	}
	for end, radius := range s.radii {
		for latitude := -latitudes; latitude <= latitudes; latitude++ {
			up, out := angle(latitude)
			for longitude := range 4 * quarter {
				z, x := angle(longitude)
				points = append(points, place.apply([3]float64{radius * out * x, (float64(end)-0.5)*s.height + radius*up, radius * out * z}))
			}
		}
	}
	return points
}

const (
	// tolerance is how far apart, in metres, two points may be and count as one: a
	// right angle, as a quaternion of 32-bit floats, is not exact.
	tolerance = 1e-4
	// maxUpright bounds the points of a shape that is tried as a prism.
	maxUpright = 512
)

// upright returns the smallest box or prism that holds the points, measured from
// origin, and whether that is their hull. The shape has no Kind if there is none.
func upright(points []hull.Point, origin [3]float64) (s chunk.Shape, exact bool) {
	low, high := [3]float64{math.Inf(1), math.Inf(1), math.Inf(1)}, [3]float64{math.Inf(-1), math.Inf(-1), math.Inf(-1)}
	local, flat := make([]hull.Point, len(points)), make([][2]float64, len(points))
	for i, p := range points {
		for axis := range p {
			x := math.Round((p[axis]-origin[axis])*1e5) / 1e5
			local[i][axis], low[axis], high[axis] = x, min(low[axis], x), max(high[axis], x)
		}
		flat[i] = [2]float64{local[i][0], local[i][2]}
	}
	near := func(a, b float64) bool { return math.Abs(a-b) <= tolerance }
	outline := slices.CompactFunc(hull.Outline(flat), func(p, q [2]float64) bool { return near(p[0], q[0]) && near(p[1], q[1]) })
	if len(outline) < 2 {
		return s, false
	}
	has := func(at [2]float64, y float64) bool {
		return slices.ContainsFunc(local, func(p hull.Point) bool { return near(p[0], at[0]) && near(p[1], y) && near(p[2], at[1]) })
	}
	exact = len(points) <= maxUpright && len(outline) > 2 && !near(low[1], high[1])
	corners := map[[2]bool]bool{} // of the box around it
	isBox := true
	for _, p := range outline {
		exact = exact && has(p, low[1]) && has(p, high[1])
		isBox = isBox && (near(p[0], low[0]) || near(p[0], high[0])) && (near(p[1], low[2]) || near(p[1], high[2]))
		corners[[2]bool{near(p[0], low[0]), near(p[1], low[2])}] = true
		s.Outline = append(s.Outline, [2]float32{float32(p[0]), float32(p[1])})
	}
	if isBox && len(corners) == 4 {
		return chunk.Shape{Kind: chunk.Box, Min: narrow(low), Max: narrow(high)}, exact
	}
	s.Kind, s.Min[1], s.Max[1] = chunk.Prism, float32(low[1]), float32(high[1])
	if len(outline) == 2 {
		s.Kind = chunk.Wall
	}
	return s, exact
}
