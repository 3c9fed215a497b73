// Package chunk is the format of one cube of a map: its cells, heightfield,
// meshes, objects and properties, in binary and as JSON.
//
// Units are metres and y is up. Everything in a chunk is measured from the
// chunk's lowest corner, and a chunk does not know where it stands, so equal
// chunks are one blob. docs/reference/chunk-format.md describes both encodings.
package chunk

import "github.com/worldnode/worldnode/state/value"

// DefaultSize is the edge of a chunk, in metres, in a map that names no other.
const DefaultSize = 32

// Chunk is the content of the cube from 0 to Size on each axis.
type Chunk struct {
	Size        int // the cube's edge, in whole metres
	Layers      []Layer
	Heightfield *Heightfield
	Meshes      []Mesh
	Objects     []Object
	Properties  value.Value // a map, or nil
}

// Layer is a block of one-metre cells: tiles or voxels. It lies inside the chunk.
type Layer struct {
	Name string
	Min  [3]int // the first cell
	Dim  [3]int // cells along x, y and z
	// Cells holds the cell Min+(x,y,z) at x + Dim[0]*(z + Dim[2]*y). Zero is
	// an empty cell, and n is Palette[n-1].
	Cells   []uint16
	Palette []Tile

	Class string
	// Offset is how far from their cells the tiles are drawn, in metres. It does not move collision.
	Offset     [3]float32
	Properties value.Value // a map, or nil
}

// Tile is one kind of cell.
type Tile struct {
	ID    uint32 // the game's own number: a Tiled gid, or a voxel's colour index
	Flip  uint8  // how to draw it: FlipH, FlipV and FlipD. Shapes are already flipped
	Color uint32 // 0xRRGGBBAA, or zero for none
	// Solid makes the whole cell collide. Otherwise only Shapes do, which lie
	// within the unit cube, measured from the cell's lowest corner.
	Solid  bool
	Shapes []Shape

	Class      string
	Properties value.Value // a map, or nil
}

// The bits of [Tile.Flip], as Tiled means them. The diagonal flip comes first.
const (
	FlipH = 1 << iota
	FlipV
	FlipD
)

// Heightfield is ground sampled on a grid that spans the chunk edge to edge.
// It is solid from its surface down. Heights may lie above or below the chunk;
// collision is cut off at the chunk's faces.
type Heightfield struct {
	Columns, Rows int       // samples along x and along z; at least 2 of each
	Heights       []float32 // the sample (column, row) is at column + Columns*row
}

// Mesh is a set of triangles inside the chunk. They collide on both sides.
type Mesh struct {
	Name     string
	Vertices [][3]float32
	Indices  []uint32 // three for each triangle, counter-clockwise seen from the front
}

// Object is a thing placed in the map. Its collision is cut off at the chunk's
// faces, so one that reaches into other chunks is listed in each of them with
// the same ID. It belongs to the chunk that holds its Position.
type Object struct {
	ID         string // unique within the map
	Name       string
	Class      string
	Position   [3]float32
	Yaw        float32 // degrees about y, counter-clockwise seen from above. Shapes are already turned
	Walkable   bool    // its Shapes mark an area, and do not collide
	Shapes     []Shape // measured from Position
	Properties value.Value
	Layer      string // the name of the editor's layer that holds it
}

// ShapeKind says how a [Shape] is read.
type ShapeKind uint8

// The kinds of shape.
const (
	Box   ShapeKind = iota + 1 // the solid from Min to Max
	Prism                      // the solid over the polygon Outline, from Min[1] up to Max[1]
	Wall                       // upright faces along the open line Outline, from Min[1] up to Max[1]
)

// Shape is an upright solid or wall. A prism or a wall uses only the y of Min
// and Max, and leaves their x and z zero.
type Shape struct {
	Kind     ShapeKind
	Min, Max [3]float32
	Outline  [][2]float32 // points (x, z); a prism's may be concave, and wound either way
}
