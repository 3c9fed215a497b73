package main

import (
	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
)

// internetReport is the part of node.status that the command prints.
type internetReport struct {
	Internet bool `json:"internet"`
}

func internetCommand(env *environment) *cobra.Command {
	return &cobra.Command{
		Use:   "internet [on|off]",
		Short: "Show or switch whether the running node uses the internet to connect friends",
		Long: `Show or switch, for the node that is running on the folder, what --internet turns
on at a start: port mapping, the public DHT, and its relays for hole punching.
While it is on, strangers can see the node's address. The change lasts until the
node stops.`,
		Example: `  worldnode internet
  worldnode internet off`,
		Args:      argCount(0, 1),
		ValidArgs: []string{"on", "off"},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && args[0] != "on" && args[0] != "off" {
				return node.ErrInvalid.Errorf("%.40q is neither on nor off", args[0])
			}
			ctx := cmd.Context()
			return env.nodes.withNode(ctx, access{}, func(conn *connection) error {
				switch {
				case len(args) == 0:
				case conn.ownNode != nil && args[0] == "on":
					return node.ErrNotReady.Errorf("no node is running on this folder; start one with the internet on: %s", env.folder.commandLine("run", "--internet"))
				default:
					if err := conn.Call(ctx, "node.set_internet", params{"on": args[0] == "on"}, nil); err != nil {
						return err
					}
				}
				report, err := call[internetReport](ctx, conn.Client, "node.status", params{})
				if err == nil {
					env.out.result(report, "The internet is %s.", map[bool]string{true: "on", false: "off"}[report.Internet])
				}
				return err
			})
		},
	}
}
