package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
)

// loaded is the answer to save.load.
type loaded struct {
	Room          string `json:"room"`
	Name          string `json:"name"`
	Written       int    `json:"written"`
	Erased        int    `json:"erased"`
	Unchanged     int    `json:"unchanged"`
	Hidden        int    `json:"hidden"`
	MissingBlobs  int    `json:"missing_blobs"`
	RoutesChanged bool   `json:"routes_changed"`
}

type loadFlags struct {
	moderateFlags
	asNew    bool
	roomName string
}

func saveLoadCommand(env *environment) *cobra.Command {
	var f loadFlags
	cmd := &cobra.Command{
		Use:   "load NAME|FILE",
		Short: "Put a room back as it was saved, or make a new one",
		Long: `Put a room back for everyone, as one of its saves, a .wnsave file or an export has
it; - is standard input. What the save lacks is erased. It needs an admin.
With --as-new the room is left alone, and you get a new one of your own.`,
		Example: `  worldnode save load before-the-siege
  worldnode save load castle.jsonl --as-new --room-name "Castle copy"`,
		Args: argCount(1, 1),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			names, _ := env.complete.saves(cmd, args, typed)
			return names, cobra.ShellCompDirectiveDefault
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.roomName != "" && !f.asNew {
				return usageError{errors.New("--room-name is for a new room; add --as-new, or name the room to put back with --room"), cmd.CommandPath()}
			} else if f.roomName != "" {
				if err := checkRoomName(f.roomName); err != nil {
					return err
				}
			}
			if !isFileName(args[0]) {
				return loadNamed(cmd.Context(), env, f, args[0])
			}
			return withPlainFile(cmd.Context(), args[0], func(path string) error { return loadFile(cmd.Context(), env, f, path) })
		},
	}
	addModerateFlags(env.complete, cmd, &f.moderateFlags)
	cmd.Flags().BoolVar(&f.asNew, "as-new", false, "make a new room that you own")
	cmd.Flags().StringVar(&f.roomName, "room-name", "", "the `NAME` of the new room (default: the saved room's, numbered if that is taken)")
	return cmd
}

// isFileName tells a file from the name of a save.
func isFileName(arg string) bool {
	return arg == "-" || strings.ContainsAny(arg, `/\`) || slices.Contains([]string{node.SaveExtension, ".jsonl"}, strings.ToLower(filepath.Ext(arg)))
}

// withPlainFile calls use with an absolute path, after copying standard input or a pipe to a file, since a save is read twice.
func withPlainFile(ctx context.Context, path string, use func(string) error) error {
	if info, err := os.Stat(path); path != "-" && (err != nil || info.Mode()&os.ModeNamedPipe == 0) {
		absolute, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		return use(absolute)
	}
	copied, err := os.CreateTemp("", "worldnode-input-*")
	if err != nil {
		return err
	}
	defer os.Remove(copied.Name())
	_, err = unlessInterrupted(ctx, func() (int64, error) {
		if path == "-" {
			return io.Copy(copied, os.Stdin)
		}
		pipe, err := os.Open(path)
		if err != nil {
			return 0, err
		}
		defer pipe.Close()
		return io.Copy(copied, pipe)
	})
	if err := errors.Join(err, copied.Close()); err != nil {
		return err
	}
	return use(copied.Name())
}

func (f loadFlags) access() access {
	if f.asNew {
		return access{}
	}
	return access{network: &f.network}
}

func loadNamed(ctx context.Context, env *environment, f loadFlags, name string) error {
	err := env.nodes.withRoom(ctx, f.access(), f.room, func(conn *connection, room remote.RoomStatus) error {
		return loadSave(ctx, env, conn, f, params{"room": room.Room, "name": name})
	})
	if _, statErr := os.Stat(name); statErr == nil && reasonOf(err) == string(node.ErrNotFound) {
		env.stderr.note("To load the file of that name, write %s", shellWord("."+string(filepath.Separator)+name))
	}
	return err
}

func loadFile(ctx context.Context, env *environment, f loadFlags, path string) error {
	head, err := node.PeekSave(path) // before the folder is touched
	if err != nil {
		return err
	}
	if f.asNew {
		return env.nodes.withNode(ctx, access{create: true}, func(conn *connection) error { return loadSave(ctx, env, conn, f, params{"path": path}) })
	}
	if err := env.folder.checkHasNode(); err != nil {
		return node.ErrNotFound.Errorf("there is no node in %s, and so no room to put back; check --data, or make a room with --as-new", env.folder.path)
	}
	return env.nodes.withRoom(ctx, f.access(), f.room, func(conn *connection, room remote.RoomStatus) error {
		if f.room == "" && room.Room != head.Room {
			return node.ErrInvalid.Errorf("the file was not saved from the room %q, which is the one last used; to replace all that a room holds, name it with --room, or make a new one with --as-new", room.Name)
		}
		return loadSave(ctx, env, conn, f, params{"room": room.Room, "path": path})
	})
}

func loadSave(ctx context.Context, env *environment, conn *connection, f loadFlags, p params) error {
	p["as_new"], p["room_name"], p["progress"] = f.asNew, f.roomName, true
	stop := followSave(ctx, env.stderr, conn, "Loading")
	got, err := call[loaded](ctx, conn.Client, "save.load", p)
	stop()
	if err != nil {
		return err
	}
	if f.asNew {
		env.out.result(got, "Made the room %q, with %s.", got.Name, count(got.Written, "key"))
	} else {
		env.out.result(got, "Put the room %q back: wrote %s, erased %d and left %d unchanged.", got.Name, count(got.Written, "key"), got.Erased, got.Unchanged)
	}
	if env.out.asJSON {
		return nil
	}
	if got.RoutesChanged {
		env.out.line("Its route table was put back too.")
	}
	if got.Hidden > 0 {
		env.stderr.note("Left out %s that the save's own route table hides.", count(got.Hidden, "value"))
	}
	if got.MissingBlobs > 0 {
		env.stderr.note("Warning: the save is partial, and lacks %s.", count(got.MissingBlobs, "linked blob"))
	}
	if f.asNew || got.Written+got.Erased == 0 && !got.RoutesChanged {
		return nil
	}
	return noteIfAlone(ctx, env, conn, got.Room, "")
}
