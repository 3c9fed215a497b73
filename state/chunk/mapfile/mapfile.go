// Package mapfile turns a map made in Tiled, in MagicaVoxel or as glTF into a
// manifest and chunks.
//
// It reads the file and the companions that it names, never an image and never
// the network, and writes nothing. The same file and options give the same
// bytes. docs/import.md says what each format gives.
package mapfile

import (
	"context"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
)

// Options adjust an import. The zero value works.
type Options struct {
	ChunkSize   int      // in metres; zero means chunk.DefaultSize
	SolidLayers []string // Tiled layers or groups whose whole content is solid
	// Progress, if set, is called now and then on Read's goroutine. Each stage
	// counts in a unit of its own.
	Progress func(stage string, done, total int64)
}

// Placed is an encoded chunk and where it stands.
type Placed struct {
	Coord chunk.Coord
	Data  []byte
}

// Map is the result of an import.
type Map struct {
	Manifest  chunk.Manifest
	Chunks    []Placed // sorted by Coord; none is empty
	Cells     int      // non-empty tiles over all layers, or placed voxels
	Triangles int      // in the source, before cutting at the chunks' faces
	Objects   int      // each counted once, however many chunks list it
	Warnings  []string // sentences for the person who imports
}

// Read imports the map at path.
func Read(ctx context.Context, path string, o Options) (*Map, error) {
	return nil, roles.Invalid.Errorf("%.200q is not in a format that can be imported", path)
}
