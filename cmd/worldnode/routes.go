package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/plain"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/routes"
)

func routesCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "routes",
		Short: "Check, explain, show and set route tables",
		Long: `A route table says of every key how it travels, who may write it, whether each
map has its own, and who owns it.

Given no file, check, explain and show use the room's table, or the built-in one
if the data folder has no node.`,
		Example: `  worldnode routes show > routes.toml
  worldnode routes check routes.toml
  worldnode routes explain world:sky:time
  worldnode routes set routes.toml`,
	}
	return withCommands(cmd, checkRoutesCommand(env), explainCommand(env), showRoutesCommand(env), setRoutesCommand(env))
}

func checkRoutesCommand(env *environment) *cobra.Command {
	var room string
	cmd := &cobra.Command{
		Use:               "check [FILE]",
		Short:             "Check a route table, and print every problem with its line",
		Example:           `  worldnode routes check routes.toml`,
		Args:              argCount(0, 1),
		ValidArgsFunction: completeTables,
		RunE: func(cmd *cobra.Command, args []string) error {
			table, source, err := findTable(cmd.Context(), env, append(args, "")[0], room)
			if err != nil {
				return err
			}
			env.out.json(params{"valid": true, "rows": len(table.Rows()), "source": source})
			env.out.line("No problems in %s, which has %s.", source, count(len(table.Rows()), "row"))
			return nil
		},
	}
	addRoomFlag(env.complete, cmd, &room)
	return cmd
}

func showRoutesCommand(env *environment) *cobra.Command {
	var room string
	cmd := &cobra.Command{
		Use:     "show",
		Short:   "Print a room's route table as TOML",
		Example: `  worldnode routes show --room Castle > routes.toml`,
		Args:    argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			table, source, err := findTable(cmd.Context(), env, "", room)
			if err != nil {
				return err
			}
			text := table.TOML()
			if table.Equal(routes.Default()) {
				text = routes.DefaultText() // which has comments
			}
			env.out.json(params{"routes": text, "source": source})
			env.out.line("# This is %s.", source)
			for line := range strings.Lines(text) {
				env.out.line("%s", plain.JSON(strings.TrimRight(line, "\r\n"))) // TOML has the same escapes
			}
			return nil
		},
	}
	addRoomFlag(env.complete, cmd, &room)
	return cmd
}

// findTable returns a file's table, else a room's, else the built-in one, and says which.
func findTable(ctx context.Context, env *environment, file, room string) (table *routes.Table, source string, err error) {
	switch {
	case file != "":
		table, err = readTable(ctx, file)
		return table, "the table in " + inputName(file), err
	case room == "" && !env.folder.hasNode():
		return routes.Default(), fmt.Sprintf("the built-in table (there is no node in %s)", env.folder.path), nil
	}
	err = env.nodes.withRoom(ctx, access{}, room, func(conn *connection, status remote.RoomStatus) error {
		source = fmt.Sprintf("the table of the room %q", status.Name)
		table, err = conn.table(ctx, status.Room)
		return err
	})
	return table, source, err
}

func (conn *connection) table(ctx context.Context, room string) (*routes.Table, error) {
	answer, err := call[struct {
		Routes string `json:"routes"`
	}](ctx, conn.Client, "room.routes", inRoom(room))
	if err != nil {
		return nil, err
	}
	return routes.Parse([]byte(answer.Routes))
}
