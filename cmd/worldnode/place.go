package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/plain"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/roles"
)

// placeFlags say where a key command works.
type placeFlags struct{ room, mapID string }

func (c *cli) placeFlags(cmd *cobra.Command, f *placeFlags) {
	c.roomFlag(cmd, &f.room)
	cmd.Flags().StringVar(&f.mapID, "map", "", "the map's `ID` (default: the one that the room starts in)")
	completeWith(cmd, "map")
}

// withRoom is withNode for a command about one room, which it finds and does not enter.
func (c *cli) withRoom(ctx context.Context, need access, room string, use func(*connection, remote.RoomStatus) error) error {
	return c.withNode(ctx, need, func(conn *connection) error {
		status, err := conn.status(ctx, room)
		if err != nil {
			return err
		}
		return use(conn, status)
	})
}

// inPlace is withNode for a view that has entered a room and a map.
func (c *cli) inPlace(ctx context.Context, need access, f placeFlags, use func(*connection, remote.Place) error) error {
	if f.mapID != "" {
		if err := roles.CheckMap(f.mapID); err != nil {
			return err
		}
	}
	need.create = need.create && f.room == "" // a new node would not have that room
	return c.withNode(ctx, need, func(conn *connection) error {
		at, err := call[remote.Place](ctx, conn.Client, "room.enter", inRoom(f.room))
		if err == nil && f.mapID != "" {
			at.Map, err = f.mapID, conn.Call(ctx, "map.enter", params{"map": f.mapID}, nil)
		}
		if err != nil {
			return err
		}
		return use(conn, at)
	})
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
func prefixOf(args []string) (string, error) {
	if len(args) == 0 || args[0] == "" {
		return "", nil
	}
	return args[0], roles.CheckKey(args[0])
}

// String is the text form of an entry: the key as one word, then the value as JSON.
func (e entry) String() string {
	if e.Erased {
		return plain.Word(e.Key) + " erased"
	}
	return plain.Word(e.Key) + " = " + plain.JSON(e.Value.String())
}
