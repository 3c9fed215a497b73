package main

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/plain"
	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/routes/textfile"
	"github.com/worldnode/worldnode/state/value"
)

// written is what set and erase print with --json.
type written struct {
	Key     string `json:"key"`
	Channel string `json:"channel,omitempty"`
	Erased  bool   `json:"erased,omitempty"`
	Room    string `json:"room"`
	Map     string `json:"map"`
}

func setCommand(env *environment) *cobra.Command {
	var place placeFlags
	var asText bool
	var ttl lifetime
	cmd := &cobra.Command{
		Use:   "set KEY VALUE",
		Short: "Write a key",
		Long: `Write a key. It is stored, unless a row of the room's route table makes it realtime.

VALUE is JSON, or - to read it from standard input. Anything else is text,
unless it starts with {, [ or ", which is taken for a mistake in JSON.`,
		Example: `  worldnode set world:sky:time dusk
  worldnode set world:settings:gravity -9.8
  worldnode set world:sky:sun '{"$v3": [0, 1, 0]}' --map cave
  worldnode set state:event:double-xp true --ttl 2h
  worldnode set state:motd --text - < motd.txt`,
		Args: argCount(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, key := cmd.Context(), unescapeArg(args[0])
			if err := roles.CheckKey(key); err != nil {
				return err
			}
			v, err := readValue(ctx, unescapeArg(args[1]), asText)
			if err != nil {
				return err
			}
			return env.nodes.inPlace(ctx, access{create: true}, place, func(conn *connection, at remote.Place) error {
				write := params{"key": key, "value": v}
				if ttl != 0 {
					write["ttl_s"] = int64(ttl)
				}
				if err := conn.keepStored(ctx, at.Room, write); err != nil {
					return err
				}
				answer, err := call[written](ctx, conn.Client, "set", write)
				if err != nil {
					return err
				}
				env.out.result(written{Key: key, Channel: answer.Channel, Room: at.Room, Map: at.Map}, "Set %s (%s) in %s.", plain.Word(key), answer.Channel, describePlace(at))
				if answer.Channel == routes.Realtime.String() {
					env.stderr.note("A realtime key is not stored: it leaves when this command ends, unless it is a kept key and another member is in its map. See `worldnode routes explain`.")
				}
				return nil
			})
		},
	}
	addPlaceFlags(env.complete, cmd, &place)
	cmd.Flags().BoolVar(&asText, "text", false, "take VALUE as text, exactly as it is")
	cmd.Flags().Var(&ttl, "ttl", "erase the value after this long, such as 30s, 12h or 7d")
	refuseVariables(cmd, "ttl")
	return cmd
}

// keepStored has each write stored unless its key's row says realtime. Left to itself, a
// key with no row would be realtime too, and so would go when the command does.
func (conn *connection) keepStored(ctx context.Context, room string, writes ...params) error {
	table, err := conn.table(ctx, room)
	if err != nil {
		return err
	}
	for _, write := range writes {
		key, _ := write["key"].(string)
		if row := table.Resolve(key).Row; write["channel"] == nil && (row == nil || row.Channel != routes.Realtime) {
			write["channel"] = routes.Durable.String()
		}
	}
	return nil
}

func readValue(ctx context.Context, text string, asText bool) (value.Value, error) {
	if text == "-" {
		data, err := readInput(ctx, text)
		if err != nil {
			return nil, err
		}
		text = string(textfile.Decode(data))
		if !asText {
			if text = strings.TrimSpace(text); text == "" {
				return nil, node.ErrInvalid.Errorf("standard input is empty; for empty text, add --text")
			}
		}
	}
	if !utf8.ValidString(text) {
		return nil, node.ErrInvalid.Errorf(`the value is not UTF-8 text; write bytes as {"$bytes": "<base64>"}`)
	}
	v, err := parseValue(text, asText)
	switch {
	case errors.Is(err, value.ErrTooLarge):
		return nil, node.ErrTooLarge.Errorf("%w", err)
	case err != nil && strings.Contains(text, "{") && !strings.Contains(text, `"`):
		return nil, node.ErrInvalid.Errorf("%w; keys need double quotes, which a shell may have removed: give the JSON on standard input with -, or add --text to store it as text", err)
	case err != nil:
		return nil, node.ErrInvalid.Errorf("%w; correct the JSON, or add --text to store it as text", err)
	}
	return v, nil
}

func parseValue(text string, asText bool) (value.Value, error) {
	// Windows' cmd passes single quotes on.
	start := strings.TrimPrefix(strings.TrimSpace(text), "'")
	meantAsJSON := strings.IndexAny(start, `{["`) == 0 || json.Valid([]byte(text))
	if asText || !meantAsJSON {
		return value.From(text)
	}
	return value.FromJSON([]byte(text))
}

// argEscape marks an argument that only looks like a flag. No real argument can hold it.
const argEscape = "\x00"

var negativeNumber = regexp.MustCompile(`^-\.?[0-9]`)

// escapeNegativeNumbers lets `set KEY -5`, `add KEY -5` and `cells get -5,0,0` past the flag parser.
func escapeNegativeNumbers(root *cobra.Command, args []string) []string {
	cmd, _, err := root.Find(args)
	if err != nil || !slices.Contains([]string{"set", "add", "cells set", "cells get"}, strings.TrimPrefix(cmd.CommandPath(), root.Name()+" ")) {
		return args
	}
	args = slices.Clone(args)
	for i := 0; i < len(args); i++ {
		if name, ok := strings.CutPrefix(args[i], "--"); ok {
			if f := cmd.Flag(name); f != nil && f.NoOptDefVal == "" {
				i++ // the flag's own value
			}
		} else if negativeNumber.MatchString(args[i]) {
			args[i] = argEscape + args[i]
		}
	}
	return args
}

func unescapeArg(arg string) string { return strings.TrimPrefix(arg, argEscape) }
