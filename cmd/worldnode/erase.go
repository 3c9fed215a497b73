package main

import (
	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/plain"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/roles"
)

func eraseCommand(env *environment) *cobra.Command {
	var place placeFlags
	cmd := &cobra.Command{
		Use:     "erase KEY",
		Short:   "Erase a key, for everyone",
		Example: `  worldnode erase world:sky:time --map cave`,
		Args:    argCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, key := cmd.Context(), args[0]
			if err := roles.CheckKey(key); err != nil {
				return err
			}
			return env.nodes.inPlace(ctx, access{}, place, func(conn *connection, at remote.Place) error {
				before, err := call[reading](ctx, conn.Client, "get", params{"key": key})
				if err == nil { // even with no value here: another member may hold one
					err = conn.Call(ctx, "erase", params{"key": key}, nil)
				}
				switch {
				case err != nil:
					return err
				case env.out.asJSON:
					env.out.json(written{Key: key, Erased: true, Room: at.Room, Map: at.Map})
				case before.Found:
					env.out.line("Erased %s in %s.", plain.Word(key), describePlace(at))
				default:
					env.out.line("Erased %s in %s, where it had no value.", plain.Word(key), describePlace(at))
				}
				return nil
			})
		},
	}
	addPlaceFlags(env.complete, cmd, &place)
	return cmd
}
