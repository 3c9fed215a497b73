package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/plain"
)

// completeTimeout keeps a busy folder from freezing the shell.
const completeTimeout = time.Second

func completeWith(cmd *cobra.Command, flag string, choices ...string) {
	must(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}

// completeNoFiles stops the shell from offering file names for arguments that are not files.
func completeNoFiles(cmd *cobra.Command) {
	if cmd.ValidArgsFunction == nil && !cmd.HasSubCommands() {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	for _, sub := range cmd.Commands() {
		completeNoFiles(sub)
	}
}

func completeTables(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return []string{"toml"}, cobra.ShellCompDirectiveFilterFileExt
}

func completeFiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}

// completeFromNode offers what ask returns. It never starts a node on the network.
func (c *cli) completeFromNode(cmd *cobra.Command, ask func(context.Context, *connection) ([]string, error)) (words []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completeTimeout)
	defer cancel()
	err := applyEnvironment(cmd.Flags())
	c.logLevel.Level = slog.LevelError
	if err == nil {
		err = c.withNode(ctx, access{}, func(conn *connection) (err error) {
			words, err = ask(ctx, conn)
			return err
		})
	}
	if err != nil {
		cobra.CompDebugln(err.Error(), false)
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}

// completeRooms offers the names of the folder's rooms.
func (c *cli) completeRooms(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return c.completeFromNode(cmd, func(ctx context.Context, conn *connection) (names []string, _ error) {
		rooms, err := conn.rooms(ctx, false)
		for _, room := range rooms {
			names = append(names, plain.Text(room.Name))
		}
		return names, err
	})
}

// completeMembers offers the members of the room that --room names.
func (c *cli) completeMembers(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return c.completeFromNode(cmd, func(ctx context.Context, conn *connection) ([]string, error) {
		status, err := conn.status(ctx, cmd.Flag("room").Value.String())
		if err != nil {
			return nil, err
		}
		members, err := conn.roster(ctx, status.Room)
		return members.handles(), err
	})
}

// completeMemberThen offers a member for the first argument, and choices for the second.
func (c *cli) completeMemberThen(choices ...string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		switch len(args) {
		case 0:
			return c.completeMembers(cmd, args, typed)
		case 1:
			return choices, cobra.ShellCompDirectiveNoFileComp
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

// roomFlag adds --room, for a room that the folder holds.
func (c *cli) roomFlag(cmd *cobra.Command, room *string) {
	cmd.Flags().StringVar(room, "room", "", "the `ROOM`, by name, id or start of id (default: the last one used)")
	must(cmd.RegisterFlagCompletionFunc("room", c.completeRooms))
}
