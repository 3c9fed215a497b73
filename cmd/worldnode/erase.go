package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/plain"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/roles"
)

func eraseCommand(env *environment) *cobra.Command {
	var place placeFlags
	var prefix bool
	cmd := &cobra.Command{
		Use:   "erase KEY",
		Short: "Erase a key, or all under a prefix, for everyone",
		Long: `Erase a key, for everyone. With --prefix, erase every key that starts with KEY,
room-wide and in the map. That needs the right to erase any key that could lie
there. To see first what would go, run "worldnode list KEY".`,
		Example: `  worldnode erase world:sky:time --map cave
  worldnode erase --prefix world:objects: --map cave`,
		Args: argCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, key := cmd.Context(), args[0]
			if prefix {
				return erasePrefix(ctx, env, place, key)
			}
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
	cmd.Flags().BoolVar(&prefix, "prefix", false, "erase every key that starts with KEY")
	refuseVariables(cmd, "prefix")
	return cmd
}

func erasePrefix(ctx context.Context, env *environment, place placeFlags, prefix string) error {
	if err := roles.CheckPrefix(prefix); err != nil {
		return err
	}
	return env.nodes.inPlace(ctx, access{}, place, func(conn *connection, at remote.Place) error {
		keys := 0
		err := eachEntry(ctx, conn.Client, prefix, false, func(entry) bool {
			keys++
			return true
		})
		if err == nil { // even with no key here: another member may hold some
			err = conn.ErasePrefix(ctx, prefix)
		}
		if err != nil {
			return err
		}
		env.out.json(params{"prefix": prefix, "keys": keys, "room": at.Room, "map": at.Map})
		env.out.line("Erased %s under %s in %s.", count(keys, "key"), plain.Word(prefix), describePlace(at))
		return nil
	})
}
