package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/roles"
)

// added is what add prints with --json.
type added struct {
	Key   string `json:"key"`
	Value int64  `json:"value"`
	Room  string `json:"room"`
	Map   string `json:"map"`
}

func addCommand(env *environment) *cobra.Command {
	var place placeFlags
	var network networkFlags
	cmd := &cobra.Command{
		Use:   "add KEY AMOUNT",
		Short: "Add to a counter, and print its value",
		Long: `Add a whole number to a key that holds an integer or nothing, and print its value.
Adds that members make at the same time, or offline, all count.

With --min or --max, the room's authority refuses an add that would pass the bound.
If no node is running on the folder, one then runs for as long as this command does.
In a shared room it waits up to 12 seconds for the other members.`,
		Example: `  worldnode add state:score 10
  worldnode add state:score -25 --min 0`,
		Args: argCount(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, key := cmd.Context(), unescapeArg(args[0])
			if err := roles.CheckKey(key); err != nil {
				return err
			}
			amount, err := parseInteger("the amount", unescapeArg(args[1]))
			if err != nil {
				return err
			}
			p, need := params{"key": key, "amount": amount}, access{create: true}
			for _, bound := range []string{"min", "max"} {
				if flag := cmd.Flag(bound); flag.Changed {
					if p[bound], err = parseInteger("--"+bound, flag.Value.String()); err != nil {
						return err
					}
					need.network, need.decides = &network, true
				}
			}
			return env.nodes.inPlace(ctx, need, place, func(conn *connection, at remote.Place) error {
				if err := conn.keepStored(ctx, at.Room, p); err != nil {
					return err
				}
				sum, err := call[remote.Sum](ctx, conn.Client, "add", p)
				if err == nil {
					env.out.result(added{key, sum.Value, at.Room, at.Map}, "%d", sum.Value)
				}
				return err
			})
		},
	}
	addPlaceFlags(env.complete, cmd, &place)
	cmd.Flags().String("min", "", "refuse if the value would be below `N`")
	cmd.Flags().String("max", "", "refuse if the value would be above `N`")
	refuseVariables(cmd, "min", "max")
	network.addListen(cmd)
	return cmd
}

// parseInteger is decimal only, where a flag of type int64 would read 010 as 8.
func parseInteger(what, text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, node.ErrInvalid.Errorf("%s is %.40q; give a whole number that fits in 64 bits, such as 10 or -3", what, text)
	}
	return n, nil
}
