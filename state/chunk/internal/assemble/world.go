// Package assemble sorts the cells, triangles and objects of a whole map into
// chunks. It knows no file format, and takes every position in the map's metres.
//
// The same input gives the same chunks, byte for byte.
package assemble

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
	"github.com/worldnode/worldnode/state/value"
)

const maxChunks = 1 << 18

var (
	errTooManyChunks = roles.TooLarge.Errorf("it covers more than %d chunks; use a larger --chunk-size, or remove what is far too large", maxChunks)
	errFull          = roles.TooLarge.Errorf("it would hold more than %d MiB; use a smaller --chunk-size", chunk.MaxBytes>>20)
)

// World is a map being assembled. After an error it is of no more use.
type World struct {
	Flat       bool // players walk among the cells at y = 0, and not on top of them
	Properties value.Value
	Legend     any // what Finish encodes as the legend's JSON, or nil

	job    *source.Job
	size   int
	parts  map[chunk.Coord]*part
	volume int64 // of every block's box
	mesh   int   // counts calls of BeginMesh
	name   string
	listed int // counts calls of AddObject
	marker marker
	images []byte
}

// part is what has been given to one chunk.
type part struct {
	blocks  []*block
	meshes  []soup
	objects []chunk.Object
	listed  int // the World's listed when objects last grew
}

// Placed is an encoded chunk and where it stands.
type Placed struct {
	Coord chunk.Coord
	Data  []byte
}

// Result is a finished map.
type Result struct {
	Manifest chunk.Manifest
	Chunks   []Placed
	Blobs    [][]byte // what the manifest links to

	SpawnFrom    string // the name of the object that gave the spawn, if one did
	SpawnGuessed bool
}

// New returns an empty world of chunks with this edge.
func New(job *source.Job, size int) *World {
	return &World{job: job, size: size, parts: map[chunk.Coord]*part{}}
}

func (w *World) part(c chunk.Coord) (*part, error) {
	p := w.parts[c]
	if p == nil {
		if len(w.parts) == maxChunks {
			return nil, errTooManyChunks
		}
		p = new(part)
		w.parts[c] = p
	}
	return p, nil
}

// span returns the first and last chunk that a box reaches into. A box that only
// touches a chunk's face does not reach it, and one that lies flat in a face
// belongs to the chunk that starts there.
func (w *World) span(low, high [3]float64) (first, last chunk.Coord, err error) {
	first, last = chunk.CoordOf(low, w.size), chunk.CoordOf(high, w.size)
	if !first.Valid() {
		return first, last, w.errTooFar(low)
	} else if !last.Valid() {
		return first, last, w.errTooFar(high)
	}
	for i, face := range last.Origin(w.size) {
		if high[i] == face && last[i] > first[i] {
			last[i]--
		}
	}
	return first, last, nil
}

func (w *World) errTooFar(p [3]float64) error {
	return fmt.Errorf("the point %.6g is not within %d metres of zero", p, chunk.MaxCoord*w.size)
}

// Finish encodes the chunks, in the order of their coordinates.
func (w *World) Finish() (*Result, error) {
	var placed []Placed
	var matter, all box
	welded := map[[3]float32]uint32{}
	w.job.Begin("chunks", len(w.parts))
	for _, coord := range slices.SortedFunc(maps.Keys(w.parts), chunk.Coord.Compare) {
		c, err := w.build(coord, welded)
		var data []byte
		if err == nil {
			data, err = c.Encode()
		}
		if err == nil {
			err = w.job.Spend(len(data))
		}
		if err != nil {
			return nil, fmt.Errorf("chunk %s: %w", coord, err)
		}
		placed = append(placed, Placed{coord, data})
		if matter.empty() {
			all.addChunk(c, coord)
		}
		c.Objects = slices.DeleteFunc(c.Objects, func(o chunk.Object) bool { return o.Walkable })
		matter.addChunk(c, coord)
		if err := w.job.Tick(1); err != nil {
			return nil, err
		}
	}
	if matter.empty() {
		matter = all
	}
	if matter.empty() {
		return nil, roles.Invalid.Errorf("it holds nothing to import: no tiles, visible voxels, triangles or objects")
	}
	r := &Result{Chunks: placed, SpawnFrom: w.marker.name, SpawnGuessed: !w.marker.certain()}
	r.Manifest = chunk.Manifest{ChunkSize: w.size, Bounds: matter.Bounds, Spawn: w.marker.at, Properties: w.Properties}
	var err error
	if w.marker.rank == 0 {
		if r.Manifest.Spawn, err = w.chooseSpawn(placed, *matter.Bounds); err != nil {
			return nil, err
		}
	}
	if err := w.attach(r); err != nil {
		return nil, err
	}
	_, err = r.Manifest.Value()
	return r, err
}

// build makes one chunk, and forgets its part.
func (w *World) build(coord chunk.Coord, welded map[[3]float32]uint32) (*chunk.Chunk, error) {
	p := w.parts[coord]
	delete(w.parts, coord)
	c := &chunk.Chunk{Size: w.size, Objects: p.objects}
	room := chunk.MaxBytes // to refuse before the work; Encode counts exactly
	for _, b := range p.blocks {
		room -= 2 * b.volume()
		if room < 0 {
			return nil, errFull
		}
		l, err := b.layer()
		if err != nil {
			return nil, err
		}
		c.Layers = append(c.Layers, l)
	}
	for _, s := range p.meshes {
		room -= 12 * len(s.triangles)
		if room < 0 {
			return nil, errFull
		}
		m, err := s.weld(w.job, welded)
		if err != nil {
			return nil, err
		}
		c.Meshes = append(c.Meshes, m)
	}
	return c, w.job.Err()
}

// box grows around what it is given.
type box struct{ *chunk.Bounds }

func (b *box) empty() bool { return b.Bounds == nil }

func (b *box) addChunk(c *chunk.Chunk, coord chunk.Coord) {
	local, ok := c.Bounds()
	if !ok {
		return
	}
	if b.empty() {
		far := math.Inf(1)
		b.Bounds = &chunk.Bounds{Min: [3]float64{far, far, far}, Max: [3]float64{-far, -far, -far}}
	}
	for i, origin := range coord.Origin(c.Size) {
		b.Min[i], b.Max[i] = min(b.Min[i], origin+local.Min[i]), max(b.Max[i], origin+local.Max[i])
	}
}
