package main

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
)

// exportReport is what `export FILE --json` prints.
type exportReport struct {
	File         string `json:"file"`
	Keys         int64  `json:"keys"`
	Blobs        int64  `json:"blobs"`
	MissingBlobs int64  `json:"missing_blobs,omitempty"`
}

func exportCommand(env *environment) *cobra.Command {
	var f saveFlags
	var from string
	cmd := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write a room as JSON Lines",
		Long: `Write all that a save holds as JSON Lines, to FILE or to standard output: the
route table, every map's durable values, and the blobs that they link to.
To bring it back, edited or not, use save load.`,
		Example: `  worldnode export castle.jsonl --room Castle
  worldnode export | jq -c 'select(.map == "cave")'
  worldnode export --from castle.wnsave castle.jsonl`,
		Args:              argCount(0, 1),
		ValidArgsFunction: completeFiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, result := cmd.Context(), exportReport{File: append(args, "-")[0]}
			if strings.EqualFold(filepath.Ext(result.File), node.SaveExtension) {
				return node.ErrInvalid.Errorf("FILE is where the JSON Lines go, and %s is a save's name; to export that save, give it to --from", result.File)
			}
			err := writeOutput(result.File, func(to io.Writer) error {
				write := func(path string) error { return exportSave(ctx, env.stderr, path, to, &result) }
				switch {
				case from == "":
					return withFreshSave(ctx, env, f, write)
				case isFileName(from):
					return withPlainFile(ctx, from, write)
				}
				return withNamedSave(ctx, env, f.room, from, write)
			})
			if err == nil && result.File != "-" {
				env.out.result(result, "Wrote %s and %s to %s.", count(int(result.Keys), "key"), count(int(result.Blobs), "blob"), result.File)
			}
			return err
		},
	}
	addSaveFlags(env.complete, cmd, &f)
	cmd.Flags().StringVar(&from, "from", "", "export a save, by its `NAME` or its file, and not the room as it is now")
	must(cmd.RegisterFlagCompletionFunc("from", completeFiles))
	return cmd
}

func exportSave(ctx context.Context, stderr *diagnostics, path string, to io.Writer, result *exportReport) error {
	var latest atomic.Pointer[saveStage]
	tell := func(stage string, done, total int64) { latest.Store(&saveStage{stage, done, total}) }
	defer stderr.showProgress(ctx, func(context.Context) string { return latest.Load().describe("Exporting") })()
	info, err := node.ExportSave(ctx, path, to, node.ExportOptions{Progress: tell})
	result.Keys, result.Blobs, result.MissingBlobs = int64(info.Keys), int64(info.Blobs), int64(info.MissingBlobs)
	return err
}

// withFreshSave calls use with a save that lasts for the call. By then it has
// let go of the node, so that a slow reader does not keep the folder locked.
func withFreshSave(ctx context.Context, env *environment, f saveFlags, use func(path string) error) error {
	var made saveInfo
	err := withSave(ctx, env.nodes, f, func(conn *connection, room remote.RoomStatus, partial bool) (err error) {
		name := "export-" + rand.Text()
		made, err = createSave(ctx, env, conn, room.Room, name, partial)
		if ctx.Err() != nil {
			// The save goes on, and this takes its turn behind it.
			return errors.Join(err, conn.Notify(context.WithoutCancel(ctx), "save.delete", params{"room": room.Room, "name": name}))
		}
		return err
	})
	if made.Path != "" {
		defer os.Remove(made.Path)
	}
	if err != nil {
		return err
	}
	return use(made.Path)
}

func withNamedSave(ctx context.Context, env *environment, room, name string, use func(path string) error) error {
	var path string
	if err := env.nodes.withRoom(ctx, access{}, room, func(conn *connection, status remote.RoomStatus) error {
		list, err := conn.saves(ctx, status.Room)
		for _, s := range list.Saves {
			if s.Name == name || path == "" && node.SameSaveName(s.Name, name) {
				path = s.Path
			}
		}
		if err == nil && path == "" {
			err = node.ErrNotFound.Errorf("the room %q has no save called %.200q; see %s", status.Name, name, env.folder.commandLine("save", "list"))
		}
		return err
	}); err != nil {
		return err
	}
	return use(path)
}
