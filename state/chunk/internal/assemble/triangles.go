package assemble

import (
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
	"github.com/worldnode/worldnode/state/internal/clip"
)

const (
	triangleBytes = 48 // with a slice's room to grow
	soupBytes     = 96
)

// soup is one mesh's triangles in one chunk.
type soup struct {
	mesh      int // the World's mesh when it was begun
	name      string
	triangles [][3][3]float32
}

// BeginMesh starts the mesh that later triangles belong to.
func (w *World) BeginMesh(name string) {
	w.mesh++
	w.name = name
}

// AddTriangle cuts a triangle at the chunks' faces, and gives each its piece.
func (w *World) AddTriangle(t [3]clip.Point) error { return w.addPolygon(t[:]) }

// addPolygon halves a convex polygon until each piece lies in one chunk, so its
// work follows the chunks that it crosses and not those in the box around it.
func (w *World) addPolygon(polygon []clip.Point) error {
	if len(polygon) < 3 {
		return nil
	}
	low, high := polygon[0], polygon[0]
	for _, p := range polygon[1:] {
		for i, x := range p {
			low[i], high[i] = min(low[i], x), max(high[i], x)
		}
	}
	first, last, err := w.span(low, high)
	if err != nil {
		return err
	}
	if first == last {
		return w.addPiece(first, polygon)
	}
	axis := 0
	for i := range first {
		if last[i]-first[i] > last[axis]-first[axis] {
			axis = i
		}
	}
	face := float64(first[axis]+(last[axis]-first[axis]+1)/2) * float64(w.size)
	for _, above := range [...]bool{false, true} {
		if err := w.addPolygon(clip.Side(make([]clip.Point, 0, len(polygon)+1), polygon, axis, face, above)); err != nil {
			return err
		}
	}
	return w.job.Err()
}

func (w *World) addPiece(coord chunk.Coord, polygon []clip.Point) error {
	origin := coord.Origin(w.size)
	local := func(p clip.Point) [3]float32 {
		return [3]float32{float32(p[0] - origin[0]), float32(p[1] - origin[1]), float32(p[2] - origin[2])}
	}
	for i := 2; i < len(polygon); i++ {
		if err := w.job.Spend(triangleBytes); err != nil {
			return err
		}
		t := [3][3]float32{local(polygon[0]), local(polygon[i-1]), local(polygon[i])}
		if t[0] == t[1] || t[1] == t[2] || t[2] == t[0] {
			continue
		}
		p, err := w.part(coord)
		if err != nil {
			return err
		}
		if len(p.meshes) == 0 || p.meshes[len(p.meshes)-1].mesh != w.mesh {
			if err := w.job.Spend(soupBytes); err != nil {
				return err
			}
			p.meshes = append(p.meshes, soup{mesh: w.mesh, name: w.name})
		}
		s := &p.meshes[len(p.meshes)-1]
		s.triangles = append(s.triangles, t)
	}
	return nil
}

// weld lists each corner once. It borrows the empty map seen.
func (s soup) weld(job *source.Job, seen map[[3]float32]uint32) (chunk.Mesh, error) {
	m := chunk.Mesh{Name: s.name, Indices: make([]uint32, 0, 3*len(s.triangles))}
	for i, t := range s.triangles {
		if i%(1<<16) == 0 && job.Err() != nil {
			return m, job.Err()
		}
		for _, v := range t {
			index, ok := seen[v]
			if !ok {
				index = uint32(len(m.Vertices))
				seen[v], m.Vertices = index, append(m.Vertices, v)
			}
			m.Indices = append(m.Indices, index)
		}
	}
	for _, v := range m.Vertices {
		delete(seen, v) // clear would cost as much as the largest mesh, for every mesh
	}
	return m, nil
}
