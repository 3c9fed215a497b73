package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

// maxRevisions is the most that the node returns.
const maxRevisions = 100

// revision is a row of history.
type revision struct {
	Value    value.Value `json:"value,omitzero"`
	Erased   bool        `json:"erased,omitempty"`
	Writer   string      `json:"writer"`
	Time     time.Time   `json:"time"`
	Received time.Time   `json:"received,omitzero"`
	Current  bool        `json:"current,omitempty"`
	SetAside bool        `json:"set_aside,omitempty"`
	Total    *int64      `json:"total,omitempty"`
	Expires  time.Time   `json:"expires,omitzero"`
	Private  bool        `json:"private,omitempty"`
}

func historyCommand(env *environment) *cobra.Command {
	var place placeFlags
	var limit int
	cmd := &cobra.Command{
		Use:   "history KEY",
		Short: "Print who wrote what to a key, and when",
		Long: `Print the durable writes to a key that this node still holds, newest first.
WRITTEN is by the writer's clock, which may be wrong, and RECEIVED by this node's.
An add shows its writer's running total. A writer can have several, which all count.`,
		Example: `  worldnode history world:sky:time --map cave --limit 5`,
		Args:    argCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, key := cmd.Context(), args[0]
			if err := roles.CheckKey(key); err != nil {
				return err
			}
			if limit < 1 || limit > maxRevisions {
				return node.ErrInvalid.Errorf("--limit is %d; give 1 to %d", limit, maxRevisions)
			}
			return env.nodes.inPlace(ctx, access{}, place, func(conn *connection, at remote.Place) error {
				return listing[revision]{
					method: "history", field: "revisions", header: []string{"WRITTEN", "RECEIVED", "WRITER", "STATE", "VALUE"}, row: revision.row,
					none: fmt.Sprintf("This node holds no durable write to %q in %s.", key, describePlace(at)),
				}.print(ctx, env.out, conn, at.Room, params{"key": key, "limit": limit})
			})
		},
	}
	addPlaceFlags(env.complete, cmd, &place)
	cmd.Flags().IntVar(&limit, "limit", maxRevisions, "print at most `N` writes")
	return cmd
}

func (r revision) row(who roster) []string {
	state := "replaced"
	switch {
	case r.SetAside:
		state = "set aside"
	case r.Current:
		state = "current"
	}
	what := describeReadable(r.Value, r.Private)
	switch {
	case r.Total != nil:
		what = fmt.Sprintf("added %+d in all", *r.Total)
	case !r.Expires.IsZero():
		what += " until " + describeTime(r.Expires)
	}
	return []string{describeTime(r.Time), describeTime(r.Received), who.describe(r.Writer), state, what}
}
