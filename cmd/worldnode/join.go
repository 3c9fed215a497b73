package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/routes/textfile"
)

func joinCommand(env *environment) *cobra.Command {
	var network networkFlags
	cmd := &cobra.Command{
		Use:   "join INVITE",
		Short: "Join a room, and fetch all of it",
		Long: `Join the room that an invite is for, and wait until all of it has arrived.

Paste the invite as it came: line breaks, spaces, quotes and letter case do not
matter. - reads it from standard input. The id of a room that was left brings
that room back, and so does an exported identity for all its rooms, once it has
been imported. If no node is running on the folder, one runs for as long as this
command does.`,
		Example: `  worldnode join wn1… --name Builder
  worldnode join - < invite.txt`,
		Args: argCount(1, math.MaxInt),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			invite, err := pastedInvite(ctx, args)
			if err != nil {
				return err
			}
			if saved, err := parseBackup([]byte(invite)); err == nil {
				return rejoin(ctx, env, saved, &network)
			}
			if err := checkInvite(env.folder, invite); err != nil {
				return err
			}
			return env.nodes.withNode(ctx, access{create: true, network: &network}, func(conn *connection) error {
				err := joinAndSync(ctx, env, conn, invite)
				if err == nil {
					suggestRunning(env, conn)
				}
				return err
			})
		},
	}
	network.add(cmd)
	return cmd
}

// pastedInvite returns an invite that came in any number of arguments, or on stdin.
func pastedInvite(ctx context.Context, args []string) (string, error) {
	invite := strings.Join(args, " ")
	if slices.Equal(args, []string{"-"}) {
		data, err := readInput(ctx, "-")
		if err != nil {
			return "", err
		}
		invite = string(textfile.Decode(data))
	}
	return strings.TrimSpace(strings.ToValidUTF8(invite, "")), nil
}

func joinAndSync(ctx context.Context, env *environment, conn *connection, invite string) error {
	stop := followJoin(ctx, env.stderr, conn)
	joined, err := call[remote.Place](ctx, conn.Client, "room.join", params{"invite": invite, "enter": false, "progress": true})
	stop()
	if err != nil {
		return err
	}
	if err := awaitRoom(ctx, env.stderr, conn, joined.Room); err != nil {
		env.stderr.note("You are a member of %q. The rest of it arrives when this node and another member are both online.", joined.Name)
		return err
	}
	status, err := conn.status(ctx, joined.Room)
	if err != nil {
		return err
	}
	env.out.json(status)
	env.out.line("Joined the room %q as %s, and fetched all of it.", status.Name, status.Role)
	return nil
}

// followJoin shows a connection's join.progress until stop is called.
func followJoin(ctx context.Context, stderr *diagnostics, conn *connection) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	show, hide := stderr.showStages(ctx, node.JoinCalling.Text())
	var reading sync.WaitGroup
	reading.Go(func() {
		for n, err := conn.Next(ctx); err == nil; n, err = conn.Next(ctx) {
			if stage := new(remote.JoinProgress); n.Method == "join.progress" && n.Decode(stage) == nil {
				show(stage.Text)
			}
		}
	})
	return func() { cancel(); reading.Wait(); hide() }
}

func suggestRunning(env *environment, conn *connection) {
	if conn.ownNode != nil {
		env.out.line("To stay online: %s", env.folder.commandLine("run"))
	}
}

// awaitRoom waits for the end of a room's first sync.
func awaitRoom(ctx context.Context, stderr *diagnostics, conn *connection, room string) error {
	observer, err := conn.dial(ctx) // a view answers in order, so the one that waits cannot be asked
	if err != nil {
		return err
	}
	defer observer.Close()
	defer stderr.showProgress(ctx, func(ctx context.Context) string {
		status, err := call[remote.RoomStatus](ctx, observer, "room.status", inRoom(room))
		if err != nil {
			return ""
		}
		return "Receiving the room: " + describeProgress(status)
	})()
	return conn.Call(ctx, "room.synced", inRoom(room), nil)
}

// describeProgress says how far a first sync has got.
func describeProgress(s remote.RoomStatus) string {
	switch {
	case len(s.Peers) == 0:
		return count(s.Commits, "commit") + ", waiting for a member to come online"
	case s.Expected == 0:
		return count(s.Commits, "commit")
	}
	return fmt.Sprintf("%d of %s (%d%%)", s.Commits, count(s.Expected, "commit"), min(100, 100*s.Commits/s.Expected))
}
