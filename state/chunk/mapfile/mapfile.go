// Package mapfile turns a map made in Tiled, in MagicaVoxel or as glTF into a
// manifest and chunks.
//
// It reads the file and the companions that it names, never
// the network, and writes nothing. Importing a file again gives the same
// bytes. docs/reference/importers.md says what each format gives.
package mapfile

import (
	"cmp"
	"context"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/chunk/internal/assemble"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
	"github.com/worldnode/worldnode/state/chunk/internal/tiled"
)

// Options adjust an import. The zero value works.
type Options struct {
	ChunkSize   int      // in metres; zero means chunk.DefaultSize
	SolidLayers []string // Tiled layers or groups whose whole content is solid
	// Project names the Tiled project that defines the map's classes. Empty looks
	// for one in the map's folder and those above, and NoProject uses none.
	Project  string
	NoImages bool // leaves a Tiled map's images out
	// Progress, if set, is called now and then on Read's goroutine. The stages
	// are "parsing" (in bytes), then "tiles", "voxels" or "triangles", then "chunks".
	Progress func(stage string, done, total int64)
}

// NoProject is the [Options.Project] that imports a Tiled map without its classes' defaults.
const NoProject = tiled.NoProject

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
	Triangles int      // that collide, before cutting at the chunks' faces
	Objects   int      // each counted once, however many chunks list it
	Warnings  []string // sentences for the person who imports

	// Blobs are the legend and the images that Manifest links to. Put them in the room with the chunks.
	Blobs   [][]byte
	Project string // the Tiled project that was read, if any

	SpawnFrom string // the name, class or id of the object that gave the spawn, if one did
	// SpawnGuessed is set unless one object, and no other as clearly, says that it is the spawn.
	SpawnGuessed bool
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
	var done *assemble.Result
	if err = m.add(job, world, path, data, o); err == nil {
		done, err = world.Finish()
	}
	if job.Err() != nil {
		return nil, job.Err()
	} else if err != nil {
		return nil, cmp.Or(roles.ReasonOf(err), roles.Invalid).Errorf("cannot import %.300q: %w", path, err)
	}
	for _, p := range done.Chunks {
		m.Chunks = append(m.Chunks, Placed(p))
	}
	m.Manifest, m.Blobs, m.Warnings = done.Manifest, done.Blobs, job.Warnings
	m.SpawnFrom, m.SpawnGuessed = done.SpawnFrom, done.SpawnGuessed
	return m, nil
}
