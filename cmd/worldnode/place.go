package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/plain"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/roles"
)

// placeFlags say where a key command works.
type placeFlags struct{ room, mapID string }

func addPlaceFlags(complete *completer, cmd *cobra.Command, f *placeFlags) {
	addRoomFlag(complete, cmd, &f.room)
	cmd.Flags().StringVar(&f.mapID, "map", "", "the map's `ID` (default: the one that the room starts in)")
}

// addRoomFlag adds --room, for a room that the folder holds.
func addRoomFlag(complete *completer, cmd *cobra.Command, room *string) {
	cmd.Flags().StringVar(room, "room", "", "the `ROOM`, by name, id or start of id (default: the last one used)")
	must(cmd.RegisterFlagCompletionFunc("room", complete.rooms))
}

// runInRoom gives cmd the flag --room, and has it call run with that room, on a node that needs no network.
func runInRoom(env *environment, cmd *cobra.Command, run func(ctx context.Context, conn *connection, room remote.RoomStatus, args []string) error) *cobra.Command {
	var ref string
	addRoomFlag(env.complete, cmd, &ref)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return env.nodes.withRoom(cmd.Context(), access{}, ref, func(conn *connection, room remote.RoomStatus) error {
			return run(cmd.Context(), conn, room, args)
		})
	}
	return cmd
}

// withRoom is withNode for a command about one room, which it finds and does not enter.
func (c *connector) withRoom(ctx context.Context, need access, room string, use func(*connection, remote.RoomStatus) error) error {
	return c.withNode(ctx, need, func(conn *connection) error {
		status, err := conn.status(ctx, room)
		if err != nil {
			return err
		}
		return use(conn, status)
	})
}

// inPlace is withNode for a view that has entered a room and a map.
func (c *connector) inPlace(ctx context.Context, need access, f placeFlags, use func(*connection, remote.Place) error) error {
	if f.mapID != "" {
		if err := roles.CheckMap(f.mapID); err != nil {
			return err
		}
	}
	adds := need.create
	need.create = need.create && f.room == "" // a new node would not have that room
	return c.withNode(ctx, need, func(conn *connection) error {
		at, err := call[remote.Place](ctx, conn.Client, "room.enter", inRoom(f.room))
		if err == nil && f.mapID != "" {
			at.Map, err = f.mapID, conn.Call(ctx, "map.enter", params{"map": f.mapID}, nil)
		}
		if err != nil {
			return err
		}
		if c.out.asJSON {
			return use(conn, at)
		}
		if f.mapID != "" {
			err = c.noteIfNoSuchMap(ctx, conn, at, adds)
		}
		if err == nil && conn.ownNode != nil && need.network == nil {
			err = c.noteIfShared(ctx, conn, at)
		}
		if err != nil {
			return err
		}
		return use(conn, at)
	})
}

// noteIfShared is for a command that has opened the folder with no network, and so neither hears from other members nor tells them.
func (c *connector) noteIfShared(ctx context.Context, conn *connection, at remote.Place) error {
	members, err := conn.members(ctx, at.Room)
	if slices.ContainsFunc(members, conn.isOther) {
		c.stderr.note("No node is running on this folder, so changes pass to and from other members only after: %s", c.folder.commandLine("run"))
	}
	return err
}

// noteIfNoSuchMap catches a misspelt --map, since any id is a map. A command that adds
// content may well mean a new one, and hears only of one that differs in letter case.
func (c *connector) noteIfNoSuchMap(ctx context.Context, conn *connection, at remote.Place, adds bool) error {
	const most = 10
	room, err := call[struct{ Maps []string }](ctx, conn.Client, "inspect.room", inRoom(at.Room))
	if err != nil || len(room.Maps) == 0 || slices.Contains(room.Maps, at.Map) {
		return err
	}
	if i := slices.IndexFunc(room.Maps, func(id string) bool { return strings.EqualFold(id, at.Map) }); i >= 0 {
		c.stderr.note("The map %q is not the room's map %q: letter case counts.", at.Map, room.Maps[i])
	} else if !adds && len(room.Maps) <= most {
		c.stderr.note("The map %q has no durable keys. Those that have some are %q.", at.Map, room.Maps)
	}
	return nil
}

func describePlace(at remote.Place) string {
	return fmt.Sprintf("the room %q, map %q", at.Name, at.Map)
}

// describeMap names the map of a key that a list from all maps holds.
func describeMap(id string) string {
	if id == "" {
		return "(all maps)"
	}
	return plain.Word(id)
}

// prefixOf returns the optional argument of list and watch.
func prefixOf(stderr *diagnostics, args []string) (string, error) {
	if len(args) == 0 || args[0] == "" {
		return "", nil
	}
	if prefix, found := strings.CutSuffix(args[0], "*"); found {
		stderr.note("A prefix has no wildcards. For all the keys that start with %q, leave out the *.", prefix)
	}
	return args[0], roles.CheckKey(args[0])
}

// String is the text form of an entry: the key as one word, then the value as JSON.
func (e entry) String() string {
	switch {
	case e.Expired:
		return plain.Word(e.Key) + " expired"
	case e.Erased:
		return plain.Word(e.Key) + " erased"
	}
	return plain.Word(e.Key) + " = " + plain.JSON(e.Value.String())
}
