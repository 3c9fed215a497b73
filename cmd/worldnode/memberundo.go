package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/plain"
	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/state/value"
)

// undoReport is the answer to member.undo.
type undoReport struct {
	Restored int        `json:"restored"`
	Skipped  int        `json:"skipped"`
	DryRun   bool       `json:"dry_run,omitempty"`
	Plan     string     `json:"plan,omitempty"`
	Changes  []reversal `json:"changes"`
}

type reversal struct {
	Map     string      `json:"map"`
	Key     string      `json:"key"`
	From    value.Value `json:"from,omitzero"`
	To      value.Value `json:"to,omitzero"`
	Skipped string      `json:"skipped,omitempty"`

	FromPrivate bool `json:"from_private,omitempty"`
	ToPrivate   bool `json:"to_private,omitempty"`
}

// undoRequest is the parameters of member.undo.
type undoRequest struct {
	room, member string
	since        lifetime
	dryRun       bool
	plan         string
}

func undoCommand(env *environment) *cobra.Command {
	var f moderateFlags
	var req undoRequest
	var yes bool
	cmd := &cobra.Command{
		Use:   "undo MEMBER --since DURATION",
		Short: "Take back what a member wrote",
		Long: `Take back what a member wrote in the last while, in every map: write back what it
overwrote or erased, and erase what it created. Keys that others have changed
since are left, and so is whatever came when this node joined. It needs a mod.

On a terminal it lists the changes, asks, and then makes those and no others.`,
		Example: `  worldnode member undo Vandal --since 1h --dry-run
  worldnode member undo Vandal --since 1h`,
		Args:              argCount(1, 1),
		ValidArgsFunction: env.complete.memberThen(),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			switch {
			case req.since == 0:
				return usageError{errors.New("say how far back to undo, such as --since 1h"), cmd.CommandPath()}
			case req.plan == "" && cmd.Flags().Changed("plan"): // a script's empty variable must not undo what nobody has seen
				return usageError{errors.New("--plan is empty; give the plan that --dry-run printed"), cmd.CommandPath()}
			case req.plan != "" && req.dryRun:
				return usageError{errors.New("give --dry-run to get a plan, or --plan to apply one, but not both"), cmd.CommandPath()}
			}
			return env.nodes.withRoomOnline(ctx, f, func(conn *connection, room remote.RoomStatus) error {
				req.room, req.member = room.Room, args[0]
				if !req.dryRun && req.plan == "" && !yes && canAsk(env.out) {
					return undoAfterAsking(ctx, env, conn, req)
				}
				return runUndo(ctx, env, conn, req)
			})
		},
	}
	addModerateFlags(env.complete, cmd, &f)
	flags := cmd.Flags()
	flags.Var(&req.since, "since", "how far back to go, such as 30m, 12h or 7d (required)")
	flags.BoolVar(&req.dryRun, "dry-run", false, "list what would change, and change nothing")
	flags.StringVar(&req.plan, "plan", "", "make exactly the changes that a dry run listed, by the `PLAN` that it printed")
	flags.BoolVar(&yes, "yes", false, "do not ask on a terminal")
	must(flags.SetAnnotation("plan", noVariable, []string{}))
	completeWith(cmd, "since", "10m", "1h", "1d")
	return cmd
}

func runUndo(ctx context.Context, env *environment, conn *connection, req undoRequest) error {
	report, err := conn.undo(ctx, req)
	if err != nil {
		return err
	}
	if conn.ownNode != nil { // the plan would end with this command's node
		report.Plan = ""
	}
	env.out.json(report)
	printUndo(env.out, report)
	switch {
	case report.Restored == 0:
	case !req.dryRun:
		return noteIfAlone(ctx, env, conn, req.room, "")
	case report.Plan != "":
		env.out.line("To make exactly these changes, run this again with --plan %s in place of --dry-run.", report.Plan)
	default:
		env.out.line("On a terminal and without --dry-run, this lists the changes afresh, and asks before it makes them.")
	}
	return nil
}

// undoAfterAsking lists the changes, and on a yes makes those, however long the answer took.
func undoAfterAsking(ctx context.Context, env *environment, conn *connection, req undoRequest) error {
	req.dryRun = true
	preview, err := conn.undo(ctx, req)
	if err != nil {
		return err
	}
	printUndo(env.out, preview)
	if preview.Restored == 0 {
		return nil
	}
	yes, err := ask(ctx, env, fmt.Sprintf("Restore %s?", count(preview.Restored, "key")))
	if err != nil {
		return err
	}
	if !yes {
		return node.ErrInvalid.Errorf("nothing was undone")
	}
	req.dryRun, req.plan = false, preview.Plan
	return runUndo(ctx, env, conn, req)
}

func (conn *connection) undo(ctx context.Context, req undoRequest) (*undoReport, error) {
	report := &undoReport{DryRun: req.dryRun}
	p := params{"room": req.room, "member": req.member, "since_s": int64(req.since), "dry_run": req.dryRun}
	if req.plan != "" {
		p["plan"] = req.plan
	}
	changes, err := callPaged[reversal](ctx, conn.Client, "member.undo", p, "changes", report)
	report.Changes = changes
	return report, err
}

func printUndo(out *output, report *undoReport) {
	if len(report.Changes) == 0 {
		out.line("There is nothing to undo: no key holds a write that this node received from the member in that time.")
		return
	}
	rows := [][]string{{"MAP", "KEY", "FROM", "TO"}}
	for _, change := range report.Changes {
		from, to := describeReadable(change.From, change.FromPrivate), describeReadable(change.To, change.ToPrivate)
		if change.Skipped != "" {
			to = "(skipped: " + change.Skipped + ")"
		}
		if change.Skipped != "" && change.From == nil && !change.FromPrivate { // the node may not say what a skipped key holds
			from = ""
		}
		rows = append(rows, []string{describeMap(change.Map), plain.Word(change.Key), from, to})
	}
	out.table(rows...)
	if report.DryRun {
		out.line("This would restore %s, and skip %d. Nothing was changed.", count(report.Restored, "key"), report.Skipped)
	} else {
		out.line("Restored %s, and skipped %d.", count(report.Restored, "key"), report.Skipped)
	}
}
