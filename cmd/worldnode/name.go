package main

import (
	"github.com/spf13/cobra"
)

func (c *cli) nameCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "name [NAME]",
		Short: "Show or change the name that other members see",
		Example: `  worldnode name
  worldnode name "Ana the Builder"`,
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			return c.withNode(ctx, access{}, func(conn *connection) error {
				if len(args) > 0 {
					if err := conn.Call(ctx, "node.set_name", params{"name": args[0]}, nil); err != nil {
						return err
					}
				}
				self, err := call[nodeStatus](ctx, conn.Client, "node.status", params{})
				switch {
				case err != nil:
					return err
				case c.json:
					c.out.json(params{"member": self.Member, "name": self.Name})
				case len(args) > 0 && conn.own != nil:
					c.out.say("Your name is now %q. Other members see it when a node next runs.", self.Name)
				case len(args) > 0:
					c.out.say("Your name is now %q.", self.Name)
				case self.Name == "":
					c.note("This node has no name. To give it one: %s", c.commandLine("name", "NAME"))
				default:
					c.out.say("%s", self.Name)
				}
				return nil
			})
		},
	}
}
