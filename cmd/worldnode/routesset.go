package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/plain"
	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/routes"
)

// maxExamples is how many of the keys that a table would hide are listed as text.
const maxExamples = 20

// routesEffect is the answer to room.set_routes, and whether the room's table was changed.
type routesEffect struct {
	Changed  bool       `json:"changed"`
	Differs  bool       `json:"differs"`
	Hidden   int        `json:"hidden"`
	Shown    int        `json:"shown"`
	Examples []keyPlace `json:"examples"`
}

type keyPlace struct {
	Map string `json:"map"`
	Key string `json:"key"`
}

type setRoutesFlags struct {
	moderateFlags
	yes, dryRun bool
}

func setRoutesCommand(env *environment) *cobra.Command {
	var f setRoutesFlags
	cmd := &cobra.Command{
		Use:   "set FILE",
		Short: "Change a room's route table, for every member",
		Long: `Change a room's route table, for every member. It needs an admin.

Values that the new table has no place for are hidden, not deleted. If there are
any, it lists them and asks; away from a terminal it needs --yes.`,
		Example: `  worldnode routes set routes.toml --dry-run
  worldnode routes set routes.toml --room Castle --yes`,
		Args:              argCount(1, 1),
		ValidArgsFunction: completeTables,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			table, err := readTable(ctx, args[0])
			switch {
			case err != nil:
				return err
			case table == nil:
				return node.ErrInvalid.Errorf("name the file that has the table")
			}
			return env.nodes.withRoomOnline(ctx, f.moderateFlags, func(conn *connection, room remote.RoomStatus) error {
				return setRoutes(ctx, env, conn, room, table, f)
			})
		},
	}
	addModerateFlags(env.complete, cmd, &f.moderateFlags)
	cmd.Flags().BoolVar(&f.yes, "yes", false, "go ahead even if values would be hidden")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "show what would be hidden, and change nothing")
	return cmd
}

func setRoutes(ctx context.Context, env *environment, conn *connection, room remote.RoomStatus, table *routes.Table, f setRoutesFlags) error {
	effect, err := conn.setRoutes(ctx, room.Room, table, true)
	if err != nil {
		return err
	}
	current, err := conn.table(ctx, room.Room) // the dry run has synced
	if err != nil {
		return err
	}
	effect.Differs = !table.Equal(current)
	if !effect.Differs {
		env.out.result(effect, "The room %q has that table already. Nothing was changed.", room.Name)
		return nil
	}
	printHidden(env.out, effect)
	if f.dryRun {
		env.out.result(effect, "That table would hide %s in the room %q, and show %d again. Nothing was changed.", count(effect.Hidden, "value"), room.Name, effect.Shown)
		return nil
	}
	if effect.Hidden > 0 && !f.yes {
		if err := confirmHiding(ctx, env, effect.Hidden, room.Name); err != nil {
			return err
		}
	}
	if effect, err = conn.setRoutes(ctx, room.Room, table, false); err != nil {
		return err
	}
	effect.Differs, effect.Changed = true, true
	env.out.result(effect, "Changed the table of the room %q, which hides %s, and shows %d again.", room.Name, count(effect.Hidden, "value"), effect.Shown)
	return noteIfAlone(ctx, env, conn, room.Room, setAsideWarning(env.folder, room.Room, "a member"))
}

func (conn *connection) setRoutes(ctx context.Context, room string, table *routes.Table, dryRun bool) (effect routesEffect, err error) {
	p := params{"room": room, "routes": table.TOML(), "dry_run": dryRun}
	examples, err := callPaged[keyPlace](ctx, conn.Client, "room.set_routes", p, "examples", &effect)
	effect.Examples = examples
	return effect, err
}

func printHidden(out *output, effect routesEffect) {
	if effect.Hidden == 0 {
		return
	}
	listed := effect.Examples[:min(len(effect.Examples), maxExamples)]
	rows := [][]string{{"MAP", "KEY THAT WOULD BE HIDDEN"}}
	for _, at := range listed {
		rows = append(rows, []string{describeMap(at.Map), plain.Word(at.Key)})
	}
	if more := effect.Hidden - len(listed); more > 0 {
		rows = append(rows, []string{"", fmt.Sprintf("and %d more", more)})
	}
	out.table(rows...)
}

func confirmHiding(ctx context.Context, env *environment, hidden int, room string) error {
	what := fmt.Sprintf("would hide %s in the room %q, until a table has a place for them again", count(hidden, "value"), room)
	if !canAsk(env.out) {
		return node.ErrInvalid.Errorf("that table %s; add --yes to go ahead", what)
	}
	yes, err := ask(ctx, env, "That table "+what+". Go ahead?")
	if err == nil && !yes {
		return node.ErrInvalid.Errorf("the table was left as it is")
	}
	return err
}
