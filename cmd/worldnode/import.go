package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"sync/atomic"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/chunk/mapfile"
)

// maxUploads is how many chunks are on their way at once. Their disk syncs overlap.
const maxUploads = 16

// imported is what `import --json` prints.
type imported struct {
	Chunks    int `json:"chunks"`
	Cells     int `json:"cells"`
	Triangles int `json:"triangles"`
	Objects   int `json:"objects"`
	chunk.Manifest
	SpawnFrom    string   `json:"spawn_from,omitempty"`
	SpawnGuessed bool     `json:"spawn_guessed"`
	Project      string   `json:"project,omitempty"`
	Room         string   `json:"room"`
	Map          string   `json:"map"`
	Warnings     []string `json:"warnings,omitempty"`
}

func importCommand(env *environment) *cobra.Command {
	var place placeFlags
	var opts mapfile.Options
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Replace a map's chunks with a Tiled, MagicaVoxel or glTF file",
		Long: `Read a map made in Tiled (.tmx, .tmj, .json, .world), in MagicaVoxel (.vox) or
as glTF (.gltf, .glb), and make it the chunks of a map. It replaces the chunks
that the map had, and leaves its other keys. If it fails, the map is as it was.
A Tiled map's tilesets and their images go to the room too.`,
		Example: `  worldnode import castle.glb --map castle
  worldnode import level1.tmx --map level1 --solid-layer Walls --room Castle`,
		Args: argCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return importFile(cmd.Context(), env, args[0], place, opts)
		},
	}
	addPlaceFlags(env.complete, cmd, &place)
	cmd.Flags().StringArrayVar(&opts.SolidLayers, "solid-layer", nil, "make every tile of the Tiled layer or group `NAME` solid; repeatable")
	cmd.Flags().IntVar(&opts.ChunkSize, "chunk-size", chunk.DefaultSize, "the edge of a chunk, in `METRES`")
	cmd.Flags().StringVar(&opts.Project, "project", "", "the Tiled project `FILE` that defines the map's classes, or none (default: the nearest in the map's folder or above)")
	cmd.Flags().BoolVar(&opts.NoImages, "no-images", false, "do not share a Tiled map's images with the room")
	cmd.ValidArgsFunction = completeFiles
	return cmd
}

func importFile(ctx context.Context, env *environment, path string, place placeFlags, opts mapfile.Options) error {
	if place.mapID != "" {
		if err := roles.CheckMap(place.mapID); err != nil {
			return err
		}
	}
	if _, err := node.PeekSave(path); err == nil {
		return node.ErrInvalid.Errorf("%s is a save or an export, and import is for maps from other programs; to make a room of it: %s",
			path, env.folder.commandLine("save", "load", filepath.Dir(path)+string(filepath.Separator)+filepath.Base(path), "--as-new"))
	}
	show, stop := env.stderr.showStages(ctx, importStage("reading", 0, 1))
	opts.Progress = func(name string, done, total int64) { show(importStage(name, done, total)) }
	var result imported
	var where remote.Place
	m, err := mapfile.Read(ctx, path, opts) // before the folder is touched
	if err == nil {
		err = env.nodes.inPlace(ctx, access{create: true}, place, func(conn *connection, in remote.Place) error {
			where, result = in, imported{len(m.Chunks), m.Cells, m.Triangles, m.Objects, m.Manifest, m.SpawnFrom, m.SpawnGuessed, m.Project, in.Room, in.Map, m.Warnings}
			return upload(ctx, conn, in, m, show)
		})
	}
	stop()
	if err != nil {
		return err
	}
	for _, warning := range m.Warnings {
		env.stderr.note("Warning: %s", warning)
	}
	if where.Name == "Home" && place.room == "" {
		env.out.remark("Home is private. To share a map, make a room with `worldnode host --room NAME`, and import into that.")
	}
	env.out.result(result, "Imported %s into %s: %s, %s and %s.", count(result.Chunks, "chunk"), describePlace(where),
		count(result.Cells, "cell"), count(result.Triangles, "triangle"), count(result.Objects, "object"))
	if m.Project != "" {
		env.out.line("Its classes are those of %q.", m.Project)
	}
	env.out.line("%s", describeSpawn(m))
	return nil
}

func importStage(name string, done, total int64) string {
	return fmt.Sprintf("Importing: %s, %d%%", name, done*100/max(total, 1))
}

func describeSpawn(m *mapfile.Map) string {
	const wayOut = `To choose it, name one object "spawn".`
	at := m.Manifest.Spawn
	place := fmt.Sprintf("(%.7g, %.7g, %.7g)", at[0], at[1], at[2])
	switch {
	case !m.SpawnGuessed:
		return fmt.Sprintf("The spawn is %.60q, at %s.", m.SpawnFrom, place)
	case m.SpawnFrom != "":
		return fmt.Sprintf("The spawn is a guess: %.60q, at %s. %s", m.SpawnFrom, place, wayOut)
	}
	return fmt.Sprintf("The spawn is a guess: %s, near the middle. %s", place, wayOut)
}

// upload stores the chunks, the legend and the images as blobs, and then links them all in one write.
func upload(ctx context.Context, conn *connection, in remote.Place, m *mapfile.Map, show func(string)) error {
	if len(m.Chunks) > node.MaxChunks {
		return node.ErrTooLarge.Errorf("the map makes %d chunks and the limit is %d; give a larger --chunk-size", len(m.Chunks), node.MaxChunks)
	}
	if err := conn.mayWrite(ctx, chunk.ManifestKey); err != nil {
		return err
	}
	rows, distinct := make([]params, len(m.Chunks)), map[blob.ID][]byte{}
	for i, placed := range m.Chunks {
		id := blob.Hash(placed.Data)
		rows[i], distinct[id] = params{"coord": placed.Coord, "cid": id.String()}, placed.Data
	}
	for _, data := range m.Blobs {
		distinct[blob.Hash(data)] = data
	}
	var stored atomic.Int64
	uploads, uploading := errgroup.WithContext(ctx)
	uploads.SetLimit(maxUploads)
	for _, data := range distinct {
		uploads.Go(func() error {
			defer func() { show(importStage("storing", stored.Add(1), int64(len(distinct)))) }()
			_, err := conn.PutBlob(uploading, in.Room, bytes.NewReader(data))
			return err
		})
	}
	if err := uploads.Wait(); err != nil {
		return err
	}
	index, err := json.Marshal(params{"manifest": m.Manifest, "chunks": rows})
	if err != nil {
		return err
	}
	show("Importing: building collision")
	return conn.HTTPCall(ctx, http.MethodPut, in.Room, remote.MapPath(in.Map, "chunks"), bytes.NewReader(index), nil)
}
