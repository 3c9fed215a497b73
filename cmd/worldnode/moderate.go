package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node/clients/remote"
)

// syncsFirst ends the help of every command that has moderateFlags.
const syncsFirst = `

It first syncs with the members in reach. If no node is running on the folder,
one runs for as long as this command does.`

// moderateFlags belong to the commands that must know what other members hold.
type moderateFlags struct {
	room    string
	network networkFlags
}

func addModerateFlags(complete *completer, cmd *cobra.Command, f *moderateFlags) {
	addRoomFlag(complete, cmd, &f.room)
	f.network.addListen(cmd)
	cmd.Long += syncsFirst
}

// withRoomOnline is withRoom on a node that is on the network.
func (c *connector) withRoomOnline(ctx context.Context, f moderateFlags, use func(*connection, remote.RoomStatus) error) error {
	return c.withRoom(ctx, access{network: &f.network}, f.room, use)
}

// noteIfAlone follows a change in a room, and says what it means if no other member has heard of it.
func noteIfAlone(ctx context.Context, env *environment, conn *connection, room, consequence string) error {
	status, err := conn.status(ctx, room)
	if err != nil {
		return err
	}
	members, err := conn.members(ctx, room)
	members = slices.DeleteFunc(members, func(m memberInfo) bool { return m.GuestOf == conn.Member() }) // who hear of it from this node
	if err != nil || len(members) == 1 || slices.ContainsFunc(members, func(m memberInfo) bool { return slices.Contains(status.Peers, m.Member) }) {
		return err
	}
	if slices.ContainsFunc(members, conn.isOther) || consequence != "" {
		env.stderr.note("No other member is online, so this reaches the others at this node's next connection to one.")
	}
	if consequence != "" {
		env.stderr.note("%s", consequence)
	}
	if conn.ownNode != nil {
		env.stderr.note("To put this node online: %s", env.folder.commandLine("run"))
	}
	return nil
}

// setAsideWarning is the consequence of taking a right away from who.
func setAsideWarning(folder *dataFolder, room, who string) string {
	return "What " + who + " wrote that this node has not seen, and that is no longer allowed, will be set aside. To list it then: " +
		folder.commandLine("aside", "list", "--room", room)
}
