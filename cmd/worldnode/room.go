package main

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
)

func roomCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "room",
		Aliases: []string{"rooms"},
		Short:   "List, create, leave and set up rooms",
		Example: `  worldnode room list
  worldnode room create Castle
  worldnode room leave Castle`,
	}
	return withDefault(cmd, listRoomsCommand(env), createRoomCommand(env), leaveRoomCommand(env), settingsCommand(env), transferCommand(env), compactCommand(env))
}

func listRoomsCommand(env *environment) *cobra.Command {
	var left bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the folder's rooms",
		Long:    `List the folder's rooms. A * marks the last one used, which other commands default to.`,
		Example: `  worldnode room list --left`,
		Args:    argCount(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return listRooms(cmd.Context(), env, left) },
	}
	cmd.Flags().BoolVar(&left, "left", false, "also list the rooms that were left, and are still on disk")
	return cmd
}

func listRooms(ctx context.Context, env *environment, left bool) error {
	return env.nodes.withNode(ctx, access{}, func(conn *connection) error {
		rooms, err := conn.rooms(ctx, left)
		if err != nil {
			return err
		}
		env.out.json(params{"rooms": rooms})
		rows := [][]string{{"  NAME", "ROLE", "OTHERS ONLINE", "ID"}}
		for _, r := range rooms {
			mark, online := "  ", strconv.Itoa(r.Peers)
			if r.Last {
				mark = "* "
			}
			switch {
			case r.Left:
				r.Role, online = "left", "-"
			case r.Home:
				online = "private"
			case conn.ownNode != nil:
				online = "not running"
			}
			if r.Joining {
				online += ", still arriving"
			}
			rows = append(rows, []string{mark + r.Name, r.Role, online, r.Room})
		}
		env.out.table(rows...)
		return nil
	})
}

func createRoomCommand(env *environment) *cobra.Command {
	var routesFile string
	cmd := &cobra.Command{
		Use:     "create NAME",
		Short:   "Create a room that this node owns",
		Example: `  worldnode room create Castle --routes routes.toml`,
		Args:    argCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, name := cmd.Context(), strings.TrimSpace(args[0])
			if err := checkRoomName(name); err != nil {
				return err
			}
			p := params{"name": name}
			if table, err := readTable(ctx, routesFile); err != nil {
				return err
			} else if table != nil {
				p["routes"] = table.TOML()
			}
			return env.nodes.withNode(ctx, access{create: true}, func(conn *connection) error {
				if err := conn.checkNameIsFree(ctx, name, ""); err != nil {
					return err
				}
				made, err := call[remote.Place](ctx, conn.Client, "room.create", p)
				if err != nil {
					return err
				}
				env.out.json(made)
				env.out.line("Created the room %q, with the id %s.", made.Name, made.Room)
				if conn.ownNode != nil {
					env.out.line("To put it online: %s", env.folder.commandLine("host"))
				}
				env.out.line("For an invite: %s", env.folder.commandLine("invite", "--room", made.Name))
				return nil
			})
		},
	}
	cmd.Flags().StringVar(&routesFile, "routes", "", "the room's route table, a TOML `FILE` (default: the built-in one)")
	must(cmd.MarkFlagFilename("routes", "toml"))
	return cmd
}

// checkNameIsFree refuses a name that one of the folder's rooms has, other than the room with the id except.
func (conn *connection) checkNameIsFree(ctx context.Context, name, except string) error {
	rooms, err := conn.rooms(ctx, false)
	for _, r := range rooms {
		if r.Room != except && strings.EqualFold(r.Name, name) {
			return node.ErrTaken.Errorf("this node already has a room called %q; choose another name, or leave that one", r.Name)
		}
	}
	return err
}

func leaveRoomCommand(env *environment) *cobra.Command {
	var erase bool
	cmd := &cobra.Command{
		Use:   "leave ROOM",
		Short: "Stop sharing a room, and take it off the list",
		Long: `Stop sharing a room, and take it off the list. This node stays a member and
keeps its copy, so "worldnode join ID" brings the room back.`,
		Example: `  worldnode room leave Castle
  worldnode room leave Castle --erase`,
		Args:              argCount(1, 1),
		ValidArgsFunction: env.complete.rooms,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, ref := cmd.Context(), strings.TrimSpace(args[0])
			if ref == "" {
				return node.ErrInvalid.Errorf("name the room to leave")
			}
			return env.nodes.withNode(ctx, access{}, func(conn *connection) error {
				room, err := conn.roomToLeave(ctx, ref)
				if err == nil && (erase || !room.Left) {
					err = conn.Call(ctx, "room.leave", params{"room": room.Room, "erase": erase}, nil)
				}
				switch {
				case err != nil:
					return err
				case env.out.asJSON:
					env.out.json(params{"room": room.Room, "name": room.Name, "erased": erase})
				case erase:
					env.out.line("Left the room %q, and erased this node's copy.", room.Name)
				default:
					env.out.line("Left the room %q. To bring it back: %s", room.Name, env.folder.commandLine("join", room.Room))
				}
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&erase, "erase", false, "also delete this node's copy, which may be the only one")
	return cmd
}

// roomToLeave also finds a room that was left before, by its whole id or its name.
func (conn *connection) roomToLeave(ctx context.Context, ref string) (roomInfo, error) {
	status, err := conn.status(ctx, ref)
	if reasonOf(err) != string(node.ErrNotFound) {
		return roomInfo{Room: status.Room, Name: status.Name}, err
	}
	rooms, listErr := conn.rooms(ctx, true)
	rooms = slices.DeleteFunc(rooms, func(r roomInfo) bool { return r.Room != ref && !strings.EqualFold(r.Name, ref) })
	switch {
	case listErr != nil:
		return roomInfo{}, listErr
	case len(rooms) > 1:
		return roomInfo{}, node.ErrInvalid.Errorf("%d rooms that were left are called %q; use an id from `worldnode room list --left`", len(rooms), ref)
	case len(rooms) == 0:
		return roomInfo{}, err
	}
	return rooms[0], nil
}
