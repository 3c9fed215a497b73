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

// completeRooms offers the names of the folder's rooms.
func (c *cli) completeRooms(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completeTimeout)
	defer cancel()
	err := applyEnvironment(cmd.Flags())
	c.logLevel.Level = slog.LevelError
	if err == nil {
		err = c.withNode(ctx, access{}, func(conn *connection) error {
			rooms, err := conn.rooms(ctx, false)
			for _, room := range rooms {
				names = append(names, plain.Text(room.Name))
			}
			return err
		})
	}
	if err != nil {
		cobra.CompDebugln(err.Error(), false)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// roomFlag adds --room, for a room that the folder holds.
func (c *cli) roomFlag(cmd *cobra.Command, room *string) {
	cmd.Flags().StringVar(room, "room", "", "the `ROOM`, by name, id or start of id (default: the last one used)")
	must(cmd.RegisterFlagCompletionFunc("room", c.completeRooms))
}
