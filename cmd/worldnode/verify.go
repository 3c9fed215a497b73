package main

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/sidecar"
)

func verifyCommand(env *environment) *cobra.Command {
	var repair bool
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check the data folder for damage",
		Long: `Read every commit, index and blob in the data folder, and list what is damaged.
It exits with 1 if any damage remains.

--repair rebuilds a damaged store from what is sound, and moves damaged blobs
aside. What is then missing comes from other members. A running node rebuilds
its store as soon as it finds damage, with or without --repair.`,
		Example: `  worldnode verify
  worldnode verify --repair --json`,
		Args: argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			v, err := verifyFolder(cmd.Context(), env, repair)
			if err != nil {
				return err
			}
			env.out.json(v)
			printVerification(env.out, v)
			switch {
			case v.Sound:
				return nil
			case repair:
				return node.ErrInvalid.Errorf("some damage could not be repaired; check the disk, and that %s can be written to", env.folder.path)
			}
			return node.ErrInvalid.Errorf("the data folder is damaged; to repair it: %s", env.folder.commandLine("verify", "--repair"))
		},
	}
	cmd.Flags().BoolVar(&repair, "repair", false, "repair what is damaged")
	return cmd
}

func verifyFolder(ctx context.Context, env *environment, repair bool) (v sidecar.Verification, err error) {
	if err := env.folder.checkHasNode(); err != nil {
		return v, err
	}
	defer env.stderr.showProgress(ctx, func(context.Context) string { return "Reading the data folder" })()
	if !repair { // starting a node would repair
		found, err := node.VerifyFolder(ctx, env.folder.path, node.VerifyFolderOptions{Logger: env.stderr.logger()})
		if !errors.Is(err, node.ErrFolderInUse) {
			return sidecar.VerificationOf(found), err
		}
	}
	err = env.nodes.withNode(ctx, access{}, func(conn *connection) error {
		return conn.Call(ctx, "node.verify", params{"repair": repair}, &v)
	})
	return v, err
}

func printVerification(out *output, v sidecar.Verification) {
	if len(v.Rooms) > 0 {
		rows := [][]string{{"ROOM", "COMMITS", "KEYS", "BLOBS"}}
		for _, r := range v.Rooms {
			rows = append(rows, []string{r.Name, strconv.Itoa(r.Commits), strconv.Itoa(r.Keys), strconv.Itoa(r.Blobs)})
		}
		out.table(rows...)
	}
	for _, r := range v.Repairs {
		out.line("Rebuilt the store at %s, because: %s.", r.Time, strings.Join(r.Problems, "; "))
		out.line("  It saved %s, and wrote %s again from the index.", count(r.Commits, "commit"), count(r.Rewritten, "value"))
		out.line("  What is lost comes back when a member who has it is online. What only this node had needs a save or a backup.")
		if r.LostRooms > 0 {
			out.line("  It could not save %s; join again with an invite.", count(r.LostRooms, "room"))
		}
		out.line("  The damaged files are in %s.", r.Kept)
	}
	for _, mended := range v.Mended {
		out.line("Mended: %s.", mended)
	}
	for _, problem := range v.Problems {
		out.line("Damage: %s.", problem)
	}
	if v.Sound {
		out.line("The data folder is sound.")
	}
}
