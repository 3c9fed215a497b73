package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/plain"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// explanation is what a table means for one key.
type explanation struct {
	Key    string `json:"key"`
	Source string `json:"source"`
	Routed bool   `json:"routed"`
	Row    string `json:"row,omitempty"`
	// Refused is why nobody at all can write the key.
	Refused    string         `json:"refused,omitempty"`
	Channel    routes.Channel `json:"channel"`
	Role       routes.Role    `json:"role"`
	MapScoped  bool           `json:"map_scoped"`
	Author     string         `json:"author,omitempty"`
	Personal   bool           `json:"personal,omitempty"` // the simulator may write it beside Author
	Read       string         `json:"read,omitempty"`
	OnLeave    string         `json:"on_leave,omitempty"`
	Promotable bool           `json:"promotable"`
	Authority  bool           `json:"authority"`
	Position   string         `json:"entity_position,omitempty"` // the key that says where this entity is
}

func explainCommand(env *environment) *cobra.Command {
	var file, room string
	cmd := &cobra.Command{
		Use:   "explain KEY",
		Short: "Show the row that governs a key, and what follows from it",
		Example: `  worldnode routes explain world:sky:time
  worldnode routes explain match:ball --routes routes.toml`,
		Args: argCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := roles.CheckKey(args[0]); err != nil {
				return err
			}
			table, source, err := findTable(cmd.Context(), env, file, room)
			if err != nil {
				return err
			}
			e := explain(table, args[0])
			e.Source = source
			env.out.json(e)
			env.out.table(e.rows()...)
			return nil
		},
	}
	addRoomFlag(env.complete, cmd, &room)
	cmd.Flags().StringVar(&file, "routes", "", "use the table in `FILE` instead of the room's")
	must(cmd.MarkFlagFilename("routes", "toml"))
	return cmd
}

// explain asks the gate itself, so that the answer cannot drift from what a write meets.
func explain(table *routes.Table, key string) explanation {
	route, policy := table.Resolve(key), roles.Policy{Table: table}
	e := explanation{
		Key: key, Routed: route.Row != nil, Channel: route.Channel(), Role: policy.Need(key, route.Channel()),
		MapScoped: route.MapScoped, Author: route.Author, Promotable: route.Movable(),
	}
	if e.Author == "" && roles.IsMemberID(route.Person) {
		e.Author, e.Personal = route.Person, true
	}
	if e.Channel&routes.Realtime != 0 {
		e.OnLeave = "drop"
	}
	if e.Routed {
		e.Row, e.Authority = route.Row.Pattern(), route.Row.Authority
		if route.Row.Keep {
			e.OnLeave = "keep"
		}
		if route.Row.Positions != "" {
			e.Position = route.Row.Positions + key[len(route.Row.Prefix):]
		}
	}
	mapID := ""
	if e.MapScoped {
		mapID = "any"
	}
	if _, err := policy.Gate(roles.Writer{Role: routes.Owner}, mapID, key, e.Channel); err != nil {
		e.Refused = err.Error()
	} else if route.Private() && !roles.IsMemberID(route.Owner()) {
		e.Refused = fmt.Sprintf("the row is private, and %q is not a member's id; put the id of the key's reader there", route.Owner())
	}
	if route.Private() {
		e.Read = "author"
	}
	return e
}

func (e explanation) rows() (rows [][]string) {
	add := func(label, text string) { rows = append(rows, []string{label, text}) }
	either := func(label string, is bool, yes, no string) {
		if is {
			no = yes
		}
		add(label, no)
	}
	add("key", plain.Word(e.Key))
	add("table", e.Source)
	either("row", e.Routed, plain.Word(e.Row), "none: the key is unrouted")
	if e.Refused != "" {
		add("refused", e.Refused)
		return rows
	}
	add("channel", fmt.Sprintf("%s: %s", e.Channel, map[routes.Channel]string{
		routes.Realtime: "sent to members who are online, and never stored",
		routes.Durable:  "signed, stored and replicated",
		routes.Both:     "sent as realtime, and stored as durable",
	}[e.Channel]))
	either("role", e.Role == routes.ReadOnly, "any member may write it", e.Role.String()+" or above may write it")
	either("scope", e.MapScoped, "each map has its own", "room-wide: the same in every map")
	others := ", or a mod or above"
	if e.Personal {
		others = ", the simulator" + others
	}
	either("author", e.Author != "", "only the member "+plain.Word(e.Author)+others, "none: it is shared")
	if e.Read != "" {
		add("read", "private: only that member, and whoever wrote the value")
	}
	if e.OnLeave != "" {
		either("on leave", e.OnLeave == "keep", "keep: another member in its map carries it on", "drop: it goes when its writer does")
	}
	either("promote", e.Promotable, "it may be promoted and demoted", "it cannot be promoted or demoted")
	if e.Authority {
		add("authority", "the elected simulator may write it whatever its role")
	}
	if e.Position != "" {
		add("entity", "its position is "+plain.Word(e.Position))
	}
	return rows
}
