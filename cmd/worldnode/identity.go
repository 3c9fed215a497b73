package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
)

func identityCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "identity",
		Short: "Back up and restore the node's key",
		Long: `A node's identity is its private key, and its role in every room rests on that.
Nobody can replace the key of a room's owner, so back it up.`,
		Example: `  worldnode identity export backup.txt
  worldnode identity import backup.txt --data ./new
  worldnode join - --data ./new < backup.txt`,
	}
	return withCommands(cmd, exportIdentityCommand(env), importIdentityCommand(env))
}

// exported is the answer to identity.export.
type exported struct {
	Member   string `json:"member"`
	Identity string `json:"identity"`
}

func exportIdentityCommand(env *environment) *cobra.Command {
	var replace bool
	cmd := &cobra.Command{
		Use:   "export FILE",
		Short: "Write the node's key to a file",
		Long: `Write the node's private key, and how to find each of its rooms, to a file that
only you can read; - is standard output. Whoever has it is this member. It holds
none of the rooms' content.`,
		Example:           `  worldnode identity export backup.txt`,
		Args:              argCount(1, 1),
		ValidArgsFunction: completeFiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, path := cmd.Context(), args[0]
			return env.nodes.withNode(ctx, access{}, func(conn *connection) error {
				self, err := call[exported](ctx, conn.Client, "identity.export", params{})
				switch {
				case err != nil:
					return err
				case path == "-":
					env.out.json(self)
					for line := range strings.Lines(self.Identity) {
						env.out.line("%s", strings.TrimSuffix(line, "\n"))
					}
				default:
					if err := writeSecret(path, self.Identity, replace); err != nil {
						return err
					}
					env.out.result(params{"member": self.Member, "file": path},
						"Wrote the identity %s to %s. Whoever has that file is this member: keep it safe, and on another disk.", self.Member, path)
				}
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&replace, "replace", false, "overwrite the file if it exists")
	return cmd
}

func importIdentityCommand(env *environment) *cobra.Command {
	var replace bool
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Become the member whose key was exported",
		Long: `Have the data folder use an exported identity; - reads it from standard input.
Then fetch its rooms from other members with the command that this prints.
Use an identity on one node at a time.`,
		Example:           `  worldnode identity import backup.txt --data ./new`,
		Args:              argCount(1, 1),
		ValidArgsFunction: completeFiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			return importIdentity(cmd.Context(), env, args[0], replace)
		},
	}
	cmd.Flags().BoolVar(&replace, "replace", false, "if the folder has another identity, move that and its rooms to a subfolder")
	return cmd
}

func importIdentity(ctx context.Context, env *environment, path string, replace bool) error {
	if env.folder.path == "" {
		return errNoDataDir
	}
	text, err := readInput(ctx, path)
	if err != nil {
		return err
	}
	saved, err := parseBackup(text)
	if err != nil {
		return fmt.Errorf("%s: %w", inputName(path), err)
	}
	// This needs no node, so it also repairs a folder that has lost its key and cannot be opened.
	if _, err := node.ImportIdentity(env.folder.path, text, node.ImportIdentityOptions{Replace: replace}); errors.Is(err, node.ErrTaken) {
		return fmt.Errorf("%w with --replace", err)
	} else if err != nil {
		return err
	}
	// Opening the folder puts the identity in place, unless a node is running on it.
	return env.nodes.withNode(ctx, access{create: true}, func(conn *connection) error {
		self, err := call[nodeStatus](ctx, conn.Client, "node.status", params{})
		if err != nil {
			return err
		}
		restart := self.Member != saved.Member
		env.out.result(params{"member": saved.Member, "rooms": saved.Rooms, "restart": restart}, "Imported the identity %s into %s.", saved.Member, env.folder.path)
		if replace {
			env.out.line("Any other identity that the folder had moves, with its rooms, to a subfolder whose name starts with replaced-.")
		}
		if restart {
			env.out.line("The running node is still %s. Stop it before you go on.", self.Member)
		}
		suggestRejoining(env, saved, path)
		return nil
	})
}

func suggestRejoining(env *environment, saved backup, path string) {
	if len(saved.Rooms) == 0 {
		env.out.line("It names no room. To get one back, ask a member for the output of `worldnode invite way-back`, and join with that.")
		return
	}
	env.out.line("To fetch its %s, while another member is online:", count(len(saved.Rooms), "room"))
	if path != "-" && runtime.GOOS != "windows" { // PowerShell has no <
		env.out.line("  %s < %s", env.folder.commandLine("join", "-"), shellWord(path))
		return
	}
	for _, room := range saved.Rooms {
		env.out.line("  %s", env.folder.commandLine("join", room.Invite))
	}
}
