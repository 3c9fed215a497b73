package main

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/routes/textfile"
	"github.com/worldnode/worldnode/state/value"
)

// batched is what batch prints with --json.
type batched struct {
	Writes int    `json:"writes"`
	Room   string `json:"room"`
	Map    string `json:"map"`
}

func batchCommand(env *environment) *cobra.Command {
	var place placeFlags
	var network networkFlags
	cmd := &cobra.Command{
		Use:   "batch FILE",
		Short: "Write several keys at once, if they have the versions expected",
		Long: `Write several stored keys as one commit. FILE, or - for standard input, is JSON:

  {"expect": [{"key": "state:chest", "version": "5f0c1a9e33b2d470"}],
   "writes": [{"key": "state:chest", "erase": true},
              {"key": "state:drop", "value": "sword", "ttl_s": 60},
              {"key": "state:gold", "add": -5, "min": 0}]}

If a key in "expect" has another version, nothing changes. A version comes from
get --json, and "" expects no value. The room's authority decides a batch that has
"expect", "min" or "max": if no node is running on the folder, one then runs for as
long as this command does. In a shared room it waits up to 12 seconds for the other members.`,
		Example: `  worldnode batch trade.json --map cave`,
		Args:    argCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, need := cmd.Context(), access{create: true}
			b, err := readBatch(ctx, args[0])
			if err != nil {
				return err
			}
			if b.isDecision() {
				need.network, need.decides = &network, true
			}
			return env.nodes.inPlace(ctx, need, place, func(conn *connection, at remote.Place) error {
				p := params{"writes": b.writes, "expect": b.expect}
				if err := conn.keepStored(ctx, at.Room, b.writes...); err != nil {
					return err
				}
				if err := conn.Call(ctx, "batch", p, nil); err != nil {
					return err
				}
				env.out.result(batched{len(b.writes), at.Room, at.Map}, "Wrote %s in %s.", count(len(b.writes), "key"), describePlace(at))
				return nil
			})
		},
	}
	addPlaceFlags(env.complete, cmd, &place)
	network.addListen(cmd)
	return cmd
}

// batchFile is the parameters of the method batch. Checking their fields is left to the node.
type batchFile struct{ writes, expect []params }

func (b batchFile) isDecision() bool {
	return len(b.expect) > 0 || slices.ContainsFunc(b.writes, func(w params) bool { return w["min"] != nil || w["max"] != nil })
}

func readBatch(ctx context.Context, path string) (b batchFile, err error) {
	data, err := readInput(ctx, path)
	if err != nil {
		return b, err
	}
	var lists map[string][]map[string]json.RawMessage
	err = json.Unmarshal(textfile.Decode(data), &lists)
	if _, misshapen := errors.AsType[*json.UnmarshalTypeError](err); misshapen {
		return b, node.ErrInvalid.Errorf(`%s is not a batch; write it as {"writes": [{"key": …, "value": …}]}`, inputName(path))
	} else if err != nil {
		return b, node.ErrInvalid.Errorf("%s is not JSON: %w", inputName(path), err)
	}
	for name, list := range lists {
		into := map[string]*[]params{"writes": &b.writes, "expect": &b.expect}[name]
		if into == nil {
			return b, node.ErrInvalid.Errorf("%s has the field %.40q; a batch has only writes and expect", inputName(path), name)
		}
		for i, item := range list {
			p := params{}
			for field, raw := range item {
				if p[field], err = value.FromJSON(raw); err != nil {
					return b, node.ErrInvalid.Errorf("%s: %.40q of %s[%d]: %w", inputName(path), field, name, i, err)
				}
			}
			var key string
			if json.Unmarshal(item["key"], &key) == nil {
				p["key"] = key
			}
			*into = append(*into, p)
		}
	}
	if len(b.writes) == 0 {
		return b, node.ErrInvalid.Errorf(`%s has no writes; give at least one in "writes"`, inputName(path))
	}
	return b, nil
}
