package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/plain"
	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
)

// saveInfo is the answer to save.create, and a row of save.list.
type saveInfo struct {
	Name         string    `json:"name"`
	Path         string    `json:"path"`
	Size         int64     `json:"size"`
	Time         time.Time `json:"time"`
	Saver        string    `json:"saver,omitempty"`
	Keys         int       `json:"keys"`
	Blobs        int       `json:"blobs"`
	MissingBlobs int       `json:"missing_blobs,omitempty"`
	Scheduled    bool      `json:"scheduled,omitempty"`
	Problem      string    `json:"problem,omitempty"`
}

func saveCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "save",
		Aliases: []string{"saves"},
		Short:   "Save a room to a file, and load it again",
		Example: `  worldnode save create before-the-siege
  worldnode save load before-the-siege
  worldnode save load castle.wnsave --as-new`,
	}
	return withDefault(cmd, saveListCommand(env), saveCreateCommand(env), saveLoadCommand(env), saveDeleteCommand(env))
}

// saveFlags belong to the commands that make a save.
type saveFlags struct {
	room    string
	partial bool
	network networkFlags
}

func addSaveFlags(complete *completer, cmd *cobra.Command, f *saveFlags) {
	addRoomFlag(complete, cmd, &f.room)
	cmd.Flags().BoolVar(&f.partial, "partial", false, "leave out the linked blobs that no member in reach has")
	f.network.addListen(cmd)
}

func saveCreateCommand(env *environment) *cobra.Command {
	var f saveFlags
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Save a room, while play goes on",
		Long: `Write the room's route table, every map's durable values and the blobs that they
link to into one file in the data folder. A save of that name is replaced.`,
		Example: `  worldnode save create before-the-siege --room Castle`,
		Args:    argCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := node.SaveName(args[0]); err != nil {
				return err
			}
			return withSave(cmd.Context(), env.nodes, f, func(conn *connection, room remote.RoomStatus, partial bool) error {
				made, err := createSave(cmd.Context(), env, conn, room.Room, args[0], partial)
				if err == nil {
					env.out.result(made, "Saved the room %q, with %s and %s, as %s (%s).", room.Name, count(made.Keys, "key"), count(made.Blobs, "blob"), made.Path, describeSize(made.Size))
				}
				return err
			})
		},
	}
	addSaveFlags(env.complete, cmd, &f)
	return cmd
}

// withSave is withRoom for a command that saves. If no node is running, it
// puts one on the network only when the folder lacks something.
func withSave(ctx context.Context, nodes *connector, f saveFlags, use func(conn *connection, room remote.RoomStatus, partial bool) error) error {
	offline := false
	err := nodes.withRoom(ctx, access{}, f.room, func(conn *connection, room remote.RoomStatus) error {
		offline = conn.ownNode != nil
		return use(conn, room, f.partial && !offline)
	})
	if offline && reasonOf(err) == string(node.ErrNotReady) {
		err = nodes.withRoom(ctx, access{network: &f.network}, f.room, func(conn *connection, room remote.RoomStatus) error {
			if err := conn.Call(ctx, "room.synced", inRoom(room.Room), nil); err != nil {
				return err
			}
			return use(conn, room, f.partial)
		})
	}
	return err
}

func createSave(ctx context.Context, env *environment, conn *connection, room, name string, partial bool) (saveInfo, error) {
	stop := followSave(ctx, env.stderr, conn, "Saving")
	made, err := call[saveInfo](ctx, conn.Client, "save.create", params{"room": room, "name": name, "partial": partial, "progress": true})
	stop()
	if err != nil && strings.HasSuffix(err.Error(), "allow a partial save") {
		err = fmt.Errorf("%w with --partial", err)
	}
	if made.MissingBlobs > 0 {
		env.out.remark("Warning: the save lacks %s that no member in reach has.", count(made.MissingBlobs, "linked blob"))
	}
	return made, err
}

// saveStage is the parameters of save.progress.
type saveStage struct {
	Stage       string
	Done, Total int64
}

func (s *saveStage) describe(verb string) string {
	switch {
	case s == nil:
		return verb + "…"
	case s.Total <= 0:
		return fmt.Sprintf("%s: %s, %d so far", verb, s.Stage, s.Done)
	}
	return fmt.Sprintf("%s: %s, %d%%", verb, s.Stage, s.Done*100/s.Total)
}

// followSave shows a connection's save.progress until stop is called.
func followSave(ctx context.Context, stderr *diagnostics, conn *connection, verb string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var latest atomic.Pointer[saveStage]
	var reading sync.WaitGroup
	reading.Go(func() {
		for n, err := conn.Next(ctx); err == nil; n, err = conn.Next(ctx) {
			if stage := new(saveStage); n.Method == "save.progress" && n.Decode(stage) == nil {
				latest.Store(stage)
			}
		}
	})
	hide := stderr.showProgress(ctx, func(context.Context) string { return latest.Load().describe(verb) })
	return func() { cancel(); reading.Wait(); hide() }
}

// saveList is the answer to save.list.
type saveList struct {
	Dir   string     `json:"dir"`
	Saves []saveInfo `json:"saves"`
}

func (conn *connection) saves(ctx context.Context, room string) (list saveList, err error) {
	saves, err := callPaged[saveInfo](ctx, conn.Client, "save.list", inRoom(room), "saves", &list)
	list.Saves = saves
	return list, err
}

func saveListCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List a room's saves, newest first",
		Example: `  worldnode save list --room Castle`,
		Args:    argCount(0, 0),
	}
	return runInRoom(env, cmd, func(ctx context.Context, conn *connection, room remote.RoomStatus, _ []string) error {
		list, err := conn.saves(ctx, room.Room)
		switch {
		case err != nil:
		case env.out.asJSON:
			env.out.json(list)
		case len(list.Saves) == 0:
			env.stderr.note("The room %q has no saves. To make one: %s", room.Name, env.folder.commandLine("save", "create", "NAME"))
		default:
			printSaves(env.out, list)
		}
		return err
	})
}

func printSaves(out *output, list saveList) {
	rows := [][]string{{"NAME", "SAVED", "KEYS", "BLOBS", "SIZE", ""}}
	for _, s := range list.Saves {
		remark := s.Problem
		if s.MissingBlobs > 0 {
			remark = "lacks " + count(s.MissingBlobs, "blob")
		}
		rows = append(rows, []string{s.Name, describeTime(s.Time), strconv.Itoa(s.Keys), strconv.Itoa(s.Blobs), describeSize(s.Size), remark})
	}
	out.table(rows...)
	out.line("They are in %s.", list.Dir)
}

func saveDeleteCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "delete NAME",
		Short:             "Delete a save",
		Example:           `  worldnode save delete before-the-siege`,
		Args:              argCount(1, 1),
		ValidArgsFunction: env.complete.saves,
	}
	return runInRoom(env, cmd, func(ctx context.Context, conn *connection, room remote.RoomStatus, args []string) error {
		err := conn.Call(ctx, "save.delete", params{"room": room.Room, "name": args[0]}, nil)
		if err == nil {
			env.out.result(params{"name": args[0], "room": room.Room}, "Deleted the save %q of the room %q.", args[0], room.Name)
		}
		return err
	})
}

// saves offers the saves of the room that --room names.
func (c *completer) saves(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return c.fromNode(cmd, func(ctx context.Context, conn *connection) (names []string, _ error) {
		status, err := conn.status(ctx, cmd.Flag("room").Value.String())
		if err != nil {
			return nil, err
		}
		list, err := conn.saves(ctx, status.Room)
		for _, s := range list.Saves {
			names = append(names, plain.Text(s.Name))
		}
		return names, err
	})
}
