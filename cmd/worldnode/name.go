package main

import (
	"github.com/spf13/cobra"
)

func nameCommand(env *environment) *cobra.Command {
	return &cobra.Command{
		Use:   "name [NAME]",
		Short: "Show or change the name that other members see",
		Example: `  worldnode name
  worldnode name "Ana the Builder"`,
		Args: argCount(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			return env.nodes.withNode(ctx, access{}, func(conn *connection) error {
				if len(args) > 0 {
					if err := conn.Call(ctx, "node.set_name", params{"name": args[0]}, nil); err != nil {
						return err
					}
				}
				self, err := call[nodeStatus](ctx, conn.Client, "node.status", params{})
				switch {
				case err != nil:
					return err
				case env.out.asJSON:
					env.out.json(params{"member": self.Member, "name": self.Name})
				case len(args) > 0 && conn.ownNode != nil:
					env.out.line("Your name is now %q. Other members see it when a node next runs.", self.Name)
				case len(args) > 0:
					env.out.line("Your name is now %q.", self.Name)
				case self.Name == "":
					env.stderr.note("This node has no name. To give it one: %s", env.folder.commandLine("name", "NAME"))
				default:
					env.out.line("%s", self.Name)
				}
				return nil
			})
		},
	}
}
