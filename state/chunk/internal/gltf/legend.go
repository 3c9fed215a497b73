package gltf

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk/internal/hull"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
	"github.com/worldnode/worldnode/state/value"
)

const maxNavTriangles = 1 << 18

// legend is a game's own data that has no place in a chunk. Its fields are listed in docs/reference/importers.md.
type legend struct {
	Format    string           `json:"format"`
	Navmeshes []legendNavmesh  `json:"navmeshes,omitempty"`
	Materials []legendMaterial `json:"materials,omitempty"`

	navTriangles int
}

type legendNavmesh struct {
	Name      string          `json:"name"`
	Triangles [][3][3]float32 `json:"triangles"`
}

// legendMaterial is a material that has extras.
type legendMaterial struct {
	Name       string      `json:"name"`
	Properties value.Value `json:"properties"`
	Nodes      []string    `json:"nodes"` // the names of those that use it
}

func (r *reader) addNavmesh(p *placed) error {
	meshes, err := r.show(nil, p.node, p.place)
	if err != nil {
		return err
	}
	m := legendNavmesh{Name: p.Name, Triangles: [][3][3]float32{}}
	err = r.eachTriangle(meshes, func(t [3]hull.Point) error {
		r.legend.navTriangles++
		if r.legend.navTriangles > maxNavTriangles {
			return roles.TooLarge.Errorf("the navigation meshes have more than %d triangles; simplify them, or end their names in -noimp", maxNavTriangles)
		}
		m.Triangles = append(m.Triangles, [3][3]float32{narrow(t[0]), narrow(t[1]), narrow(t[2])})
		return nil
	})
	r.legend.Navmeshes = append(r.legend.Navmeshes, m)
	return err
}

func narrow(p [3]float64) [3]float32 { return [3]float32{float32(p[0]), float32(p[1]), float32(p[2])} }

// describe gives the world its legend, if there is anything to put in one.
func (r *reader) describe() error {
	materials := make([]legendMaterial, len(r.Materials))
	for i, m := range r.Materials {
		extras, err := extrasOf(m.Extras)
		if err == nil {
			materials[i].Properties, err = source.Properties(extras)
		}
		materials[i].Name = m.Name
		if err != nil {
			return fmt.Errorf("material %d (%.60q): %w", i, m.Name, err)
		}
	}
	for _, p := range r.order {
		if p.dropped || p.Mesh == nil {
			continue
		}
		m := &r.Meshes[*p.Mesh]
		name := cmp.Or(p.Name, m.Name)
		for _, primitive := range m.Primitives {
			if i := primitive.Material; i != nil && *i >= 0 && *i < len(materials) && materials[*i].Properties != nil {
				materials[*i].Nodes = append(materials[*i].Nodes, name)
			}
		}
		if err := cmp.Or(r.job.Spend((16+len(name))*len(m.Primitives)), r.job.Err()); err != nil {
			return err
		}
	}
	for _, m := range materials {
		if m.Nodes = slices.Compact(m.Nodes); len(m.Nodes) > 0 {
			r.legend.Materials = append(r.legend.Materials, m)
		}
	}
	r.legend.Format = "gltf"
	if len(r.legend.Navmeshes)+len(r.legend.Materials) > 0 {
		r.world.Legend = &r.legend
	}
	return nil
}
