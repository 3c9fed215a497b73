package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/plain"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

// reading is the answer to get.
type reading struct {
	Found   bool        `json:"found"`
	Value   value.Value `json:"value,omitzero"`
	Writer  string      `json:"writer,omitempty"`
	Version string      `json:"version,omitempty"`
}

func getCommand(env *environment) *cobra.Command {
	var place placeFlags
	cmd := &cobra.Command{
		Use:   "get KEY",
		Short: "Print a key's value",
		Long: `Print a key's value as JSON. If it has none, the exit code is 3.

With --json the answer is {"found", "value", "writer", "version"}, and the exit
code is 0 either way.`,
		Example: `  worldnode get world:sky:time
  worldnode get world:sky:time --room Castle --map cave --json`,
		Args: argCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, key := cmd.Context(), args[0]
			if err := roles.CheckKey(key); err != nil {
				return err
			}
			return env.nodes.inPlace(ctx, access{}, place, func(conn *connection, at remote.Place) error {
				got, err := call[reading](ctx, conn.Client, "get", params{"key": key})
				switch {
				case err != nil:
					return err
				case env.out.asJSON:
					env.out.json(got)
				case !got.Found:
					return fmt.Errorf("%q %w in %s", key, errNoValue, describePlace(at))
				default:
					env.out.line("%s", plain.JSON(got.Value.String()))
				}
				return nil
			})
		},
	}
	addPlaceFlags(env.complete, cmd, &place)
	return cmd
}
