package main

import (
	"net/url"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/browser"
	"github.com/worldnode/worldnode/node/clients/remote"
)

func inspectCommand(env *environment) *cobra.Command {
	var room string
	var noOpen bool
	var network networkFlags
	cmd := &cobra.Command{
		Use:   "inspect",
		Short: "Look at a node's keys, members and map in a browser, and mend them",
		Long: `Print the address of the node's inspector, and from a terminal open it.

The inspector can change keys, roles, invites and saves. Its address holds the
node's token, so keep it to yourself. If no node is running on the folder, this
runs one until it is stopped.`,
		Example: `  worldnode inspect
  worldnode inspect --data ./castle --room Castle --no-open`,
		Args: argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			return env.nodes.withRoom(ctx, access{network: &network}, room, func(conn *connection, status remote.RoomStatus) error {
				where := url.Values{"token": {conn.info.Token}}
				if room != "" || conn.ownNode != nil { // otherwise the page follows the game
					where.Set("room", status.Room)
				}
				address := conn.info.HTTP + "/#" + where.Encode()
				env.out.result(params{"url": address}, "%s", address)
				if err := flushAndBrowse(env, address, noOpen); err != nil || conn.ownNode == nil {
					return err
				}
				env.out.remark("No node was running on this folder, so this one runs until Ctrl-C.")
				<-ctx.Done()
				return nil
			})
		},
	}
	addRoomFlag(env.complete, cmd, &room)
	network.addListen(cmd)
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "only print the address")
	return cmd
}

// flushAndBrowse shows the output so far, and then opens address in a browser if a person is there to see it.
func flushAndBrowse(env *environment, address string, noOpen bool) error {
	if err := env.out.flush(); err != nil || noOpen || env.out.asJSON || !term.IsTerminal(int(os.Stdout.Fd())) {
		return err
	}
	if err := browser.Open(address); err != nil {
		env.stderr.note("No browser could be started (%v). Open that address yourself.", err)
	}
	return nil
}
