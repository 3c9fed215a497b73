// Package mapfile turns a map made in Tiled, in MagicaVoxel or as glTF into a
// manifest and chunks.
//
// It reads the file and the companions that it names, never an image and never
// the network, and writes nothing. Importing a file again gives the same
// bytes. docs/import.md says what each format gives.
package mapfile

import (
	"cmp"
	"context"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/chunk/internal/assemble"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

// Options adjust an import. The zero value works.
type Options struct {
	ChunkSize   int      // in metres; zero means chunk.DefaultSize
	SolidLayers []string // Tiled layers or groups whose whole content is solid
	// Progress, if set, is called now and then on Read's goroutine. The stages
	// are "parsing" (in bytes), then "tiles", "voxels" or "triangles", then "chunks".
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

// Read imports the map at path. Its error is ctx's, or else matches
// roles.Invalid, roles.TooLarge or, for a missing file, roles.NotFound.
func Read(ctx context.Context, path string, o Options) (*Map, error) {
	return read(source.NewJob(ctx, o.Progress), path, o)
}

func read(job *source.Job, path string, o Options) (*Map, error) {
	size := cmp.Or(o.ChunkSize, chunk.DefaultSize)
	if size < 1 || size > chunk.MaxSize {
		return nil, roles.Invalid.Errorf("the chunk size is %d; it must be from 1 to %d", size, chunk.MaxSize)
	}
	data, err := job.Load(path)
	if err != nil {
		return nil, err
	}
	m, world := new(Map), assemble.New(job, size)
	var placed []assemble.Placed
	if err = m.add(job, world, path, data, o.SolidLayers); err == nil {
		m.Manifest, placed, err = world.Finish()
	}
	if job.Err() != nil {
		return nil, job.Err()
	} else if err != nil {
		return nil, cmp.Or(roles.ReasonOf(err), roles.Invalid).Errorf("cannot import %.300q: %w", path, err)
	}
	for _, p := range placed {
		m.Chunks = append(m.Chunks, Placed(p))
	}
	m.Warnings = job.Warnings
	return m, nil
}
