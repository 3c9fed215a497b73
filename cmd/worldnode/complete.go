package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/plain"
)

// completeTimeout keeps a busy folder from freezing the shell.
const completeTimeout = time.Second

func completeWith(cmd *cobra.Command, flag string, choices ...string) {
	must(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}

// completeNoFiles stops the shell from offering file names for arguments that have no completion
// of their own, and for flags too, unless their help says that they take a FILE or a DIR.
func completeNoFiles(cmd *cobra.Command) {
	if cmd.ValidArgsFunction == nil && !cmd.HasSubCommands() {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if _, has := cmd.GetFlagCompletionFunc(f.Name); !has && f.NoOptDefVal == "" && !takesPath(f) {
			completeWith(cmd, f.Name)
		}
	})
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

// completer offers the shell words that only a node knows.
type completer struct{ nodes *connector }

// fromNode offers what ask returns. It never starts a node on the network.
func (c *completer) fromNode(cmd *cobra.Command, ask func(context.Context, *connection) ([]string, error)) (words []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completeTimeout)
	defer cancel()
	err := applyEnvironment(cmd.Flags())
	c.nodes.stderr.level.Level = slog.LevelError
	if err == nil {
		err = c.nodes.withNode(ctx, access{}, func(conn *connection) (err error) {
			words, err = ask(ctx, conn)
			return err
		})
	}
	if err != nil {
		cobra.CompDebugln(err.Error(), false)
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}

// rooms offers the names of the folder's rooms.
func (c *completer) rooms(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return c.fromNode(cmd, func(ctx context.Context, conn *connection) (names []string, _ error) {
		rooms, err := conn.rooms(ctx, false)
		for _, room := range rooms {
			names = append(names, plain.Text(room.Name))
		}
		return names, err
	})
}

// members offers the members of the room that --room names.
func (c *completer) members(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return c.fromNode(cmd, func(ctx context.Context, conn *connection) ([]string, error) {
		status, err := conn.status(ctx, cmd.Flag("room").Value.String())
		if err != nil {
			return nil, err
		}
		members, err := conn.roster(ctx, status.Room)
		return members.handles(), err
	})
}

// memberThen offers a member for the first argument, and choices for the second.
func (c *completer) memberThen(choices ...string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		switch len(args) {
		case 0:
			return c.members(cmd, args, typed)
		case 1:
			return choices, cobra.ShellCompDirectiveNoFileComp
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}
