package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node/clients/remote"
)

func listCommand(env *environment) *cobra.Command {
	var place placeFlags
	var reverse bool
	var limit uint
	cmd := &cobra.Command{
		Use:   "list [PREFIX]",
		Short: "Print the keys that start with a prefix",
		Example: `  worldnode list
  worldnode list world:objects: --map cave --json
  worldnode list state:chat: --reverse --limit 20`,
		Args: argCount(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			prefix, err := prefixOf(env.stderr, args)
			if err != nil {
				return err
			}
			return env.nodes.inPlace(ctx, access{}, place, func(conn *connection, at remote.Place) error {
				const opening = `{"entries":[`
				listed, before := uint(0), opening
				err := eachEntry(ctx, conn.Client, prefix, reverse, func(e entry) bool {
					listed++
					if env.out.asJSON {
						fmt.Fprint(env.out, before, jsonText(e))
						before = ","
					} else {
						env.out.line("%s", e)
					}
					return env.out.err == nil && listed != limit
				})
				switch {
				case err != nil:
					return err
				case env.out.asJSON && listed == 0:
					fmt.Fprintln(env.out, opening+"]}")
				case env.out.asJSON:
					fmt.Fprintln(env.out, "]}")
				case listed == 0 && prefix == "":
					env.stderr.note("There are no keys in %s.", describePlace(at))
				case listed == 0:
					env.stderr.note("No key starts with %q in %s.", prefix, describePlace(at))
				}
				return nil
			})
		},
	}
	addPlaceFlags(env.complete, cmd, &place)
	cmd.Flags().BoolVar(&reverse, "reverse", false, "go from the last key to the first")
	cmd.Flags().UintVar(&limit, "limit", 0, "print at most `N` keys (default: all)")
	refuseVariables(cmd, "reverse", "limit")
	return cmd
}
