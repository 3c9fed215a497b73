package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/plain"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/state/value"
)

// asideWrite is a row of aside.list.
type asideWrite struct {
	keyPlace
	Value   value.Value `json:"value,omitzero"`
	Erased  bool        `json:"erased,omitempty"`
	Writer  string      `json:"writer"`
	Time    time.Time   `json:"time"`
	Commit  string      `json:"commit"`
	Added   *int64      `json:"added,omitempty"`
	Private bool        `json:"private,omitempty"`
	Prefix  bool        `json:"prefix,omitempty"`
}

func (w asideWrite) row(who roster) []string {
	what := describeReadable(w.Value, w.Private)
	if w.Prefix {
		what = "(erased, with every key that starts so)"
	}
	if w.Added != nil {
		what = fmt.Sprintf("added %+d", *w.Added)
	}
	return []string{describeTime(w.Time), who.describe(w.Writer), shortID(w.Commit), describeMap(w.Map), plain.Word(w.Key), what}
}

func asideCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "aside",
		Short: "List and adopt writes that were set aside",
		Long: `A write is set aside if it was made under a right that was being taken away: by
a member who had not yet heard of its ban, say. A mod can make it count after all.`,
		Example: `  worldnode aside list
  worldnode aside adopt --member Builder`,
	}
	return withCommands(cmd, listAsideCommand(env), adoptCommand(env))
}

// addAsideFilter adds the flags that select set-aside writes, and returns what reads them. They
// have no variables, so that one meant for another command cannot choose what is adopted.
func addAsideFilter(complete *completer, cmd *cobra.Command) func() (params, error) {
	flags, names := cmd.Flags(), []string{"member", "commit", "map", "key"}
	flags.String("member", "", "only the writes by this `MEMBER`")
	flags.String("commit", "", "only those of the commit with this `ID`, or start of id")
	flags.String("map", "", "only those in the map with this `ID`")
	flags.String("key", "", "only those to this `KEY`")
	must(cmd.RegisterFlagCompletionFunc("member", complete.members))
	for _, name := range names {
		must(flags.SetAnnotation(name, noVariable, []string{}))
	}
	return func() (params, error) {
		p := params{}
		for _, name := range names {
			switch f := flags.Lookup(name); {
			case !f.Changed:
			case strings.TrimSpace(f.Value.String()) == "":
				return nil, usageError{errors.New("--" + name + " is empty; give it a value, or leave it out"), cmd.CommandPath()}
			default:
				p[name] = f.Value.String()
			}
		}
		return p, nil
	}
}

func listAsideCommand(env *environment) *cobra.Command {
	var f moderateFlags
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the set-aside writes",
		Long: `List the set-aside writes that this node or any member in reach holds, less those
that would change nothing. It needs a mod.`,
		Example: `  worldnode aside list --member Builder --map cave`,
		Args:    argCount(0, 0),
	}
	addModerateFlags(env.complete, cmd, &f)
	filter := addAsideFilter(env.complete, cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		p, err := filter()
		if err != nil {
			return err
		}
		return env.nodes.withRoomOnline(ctx, f, func(conn *connection, room remote.RoomStatus) error {
			p["room"] = room.Room
			return listing[asideWrite]{
				method: "aside.list", field: "writes", header: []string{"TIME", "WRITER", "COMMIT", "MAP", "KEY", "VALUE"}, row: asideWrite.row,
				none: fmt.Sprintf("Neither this node nor a member in reach holds such a set-aside write in the room %q.", room.Name),
			}.print(ctx, env.out, conn, room.Room, p)
		})
	}
	return cmd
}

func adoptCommand(env *environment) *cobra.Command {
	var f moderateFlags
	var all bool
	cmd := &cobra.Command{
		Use:   "adopt",
		Short: "Make set-aside writes again, as your own",
		Long: `Make set-aside writes again, as your own: those that "aside list" shows for the
same flags. If you may not make one of them, none is made.`,
		Example: `  worldnode aside adopt --member Builder
  worldnode aside adopt --all`,
		Args: argCount(0, 0),
	}
	addModerateFlags(env.complete, cmd, &f)
	filter := addAsideFilter(env.complete, cmd)
	cmd.Flags().BoolVar(&all, "all", false, "adopt every set-aside write")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		p, err := filter()
		switch {
		case err != nil:
			return err
		case all == (len(p) > 0):
			return usageError{errors.New("choose the writes either with --member, --commit, --map and --key, or with --all"), cmd.CommandPath()}
		}
		return env.nodes.withRoomOnline(ctx, f, func(conn *connection, room remote.RoomStatus) error {
			p["room"], p["all"] = room.Room, all
			result, err := call[struct {
				Adopted int `json:"adopted"`
			}](ctx, conn.Client, "aside.adopt", p)
			if err != nil {
				return err
			}
			env.out.result(result, "Adopted %s in the room %q.", count(result.Adopted, "write"), room.Name)
			return noteIfAlone(ctx, env, conn, room.Room, "")
		})
	}
	return cmd
}
