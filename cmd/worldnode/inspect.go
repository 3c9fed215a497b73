package main

import (
	"net/url"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/browser"
	"github.com/worldnode/worldnode/node/clients/remote"
)

func (c *cli) inspectCommand() *cobra.Command {
	var room string
	var noOpen bool
	var network networkFlags
	cmd := &cobra.Command{
		Use:   "inspect",
		Short: "Look at a node's keys, members, traffic and map in a browser",
		Long: `Print the address of the node's inspector, and from a terminal open it.

The address holds the node's token, so keep it to yourself. If no node is running
on the folder, this runs one until it is stopped.`,
		Example: `  worldnode inspect
  worldnode inspect --data ./castle --room Castle --no-open`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			return c.withRoom(ctx, access{network: &network}, room, func(conn *connection, status remote.RoomStatus) error {
				where := url.Values{"token": {conn.info.Token}}
				if room != "" || conn.own != nil { // otherwise the page follows the game
					where.Set("room", status.Room)
				}
				address := conn.info.HTTP + "/#" + where.Encode()
				if c.tell(params{"url": address}, "%s", address); !noOpen && !c.json && term.IsTerminal(int(os.Stdout.Fd())) {
					if err := browser.Open(address); err != nil {
						c.note("No browser could be started (%v). Open that address yourself.", err)
					}
				}
				if err := c.out.flush(); err != nil || conn.own == nil {
					return err
				}
				if !c.json {
					c.note("No node was running on this folder, so this one runs until Ctrl-C.")
				}
				<-ctx.Done()
				return nil
			})
		},
	}
	c.roomFlag(cmd, &room)
	network.addListen(cmd)
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "only print the address")
	return cmd
}
