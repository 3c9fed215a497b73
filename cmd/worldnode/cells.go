package main

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/plain"
	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/state/value"
)

// cellsWritten is what cells set prints with --json.
type cellsWritten struct {
	Cells int    `json:"cells"`
	Room  string `json:"room"`
	Map   string `json:"map"`
}

// cellsRead is the answer to cells.get.
type cellsRead struct {
	Tiles []value.Value `json:"tiles"`
}

func cellsCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cells",
		Short: "Build, dig and read single tiles or voxels of a map",
		Example: `  worldnode cells set 4,0,-2 '{"id": 7, "solid": true}'
  worldnode cells get 4,0,-2`,
	}
	return withCommands(cmd, cellsSetCommand(env), cellsGetCommand(env))
}

func cellsSetCommand(env *environment) *cobra.Command {
	var place placeFlags
	var layer string
	cmd := &cobra.Command{
		Use:   "set X,Y,Z... TILE",
		Short: "Put a tile in cells, or dig them out",
		Long: `Put a tile in one or more cells: in all of them, or in none. TILE is JSON, as in a
chunk's palette, or null to dig, or - to read it from standard input.

Without --layer, it replaces whatever is in each cell.`,
		Example: `  worldnode cells set 4,0,-2 4,1,-2 '{"id": 7, "solid": true}'
  worldnode cells set 4,1,-2 null --map cave`,
		Args: argCount(2, math.MaxInt),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, last := cmd.Context(), len(args)-1
			places, err := parseCells(args[:last])
			if err != nil {
				return err
			}
			tile, err := readValue(ctx, unescapeArg(args[last]), false)
			if err != nil {
				return err
			}
			edits := make([]params, len(places))
			for i, at := range places {
				edits[i] = params{"at": at, "tile": tile}
			}
			return env.nodes.inPlace(ctx, access{create: true}, place, func(conn *connection, at remote.Place) error {
				err := conn.Call(ctx, "cells.set", params{"cells": edits, "layer": layer}, nil)
				if err == nil {
					env.out.result(cellsWritten{len(edits), at.Room, at.Map}, "Edited %s in %s.", count(len(edits), "cell"), describePlace(at))
				}
				return err
			})
		},
	}
	addPlaceFlags(env.complete, cmd, &place)
	cmd.Flags().StringVar(&layer, "layer", "", "edit only the layer of this `NAME`")
	return cmd
}

func cellsGetCommand(env *environment) *cobra.Command {
	var place placeFlags
	var layer string
	cmd := &cobra.Command{
		Use:   "get X,Y,Z...",
		Short: "Print the tiles in cells",
		Long: `Print the tile in each cell as a line of JSON, or null for an empty cell.

Without --layer, that is the tile of the last layer that has one there.`,
		Example: `  worldnode cells get 4,0,-2 4,1,-2`,
		Args:    argCount(1, math.MaxInt),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			places, err := parseCells(args)
			if err != nil {
				return err
			}
			return env.nodes.inPlace(ctx, access{}, place, func(conn *connection, _ remote.Place) error {
				got, err := call[cellsRead](ctx, conn.Client, "cells.get", params{"at": places, "layer": layer})
				if err != nil {
					return err
				}
				if env.out.asJSON {
					env.out.json(got)
					return nil
				}
				for _, tile := range got.Tiles {
					env.out.line("%s", plain.JSON(tile.String()))
				}
				return nil
			})
		},
	}
	addPlaceFlags(env.complete, cmd, &place)
	cmd.Flags().StringVar(&layer, "layer", "", "read only the layer of this `NAME`")
	return cmd
}

func parseCells(args []string) (places [][3]int64, err error) {
	for _, arg := range args {
		text := unescapeArg(arg)
		var at []int64
		for part := range strings.SplitSeq(text, ",") {
			n, failed := strconv.ParseInt(strings.TrimSpace(part), 10, 64)
			at, err = append(at, n), cmp.Or(err, failed)
		}
		if err != nil || len(at) != 3 {
			return nil, node.ErrInvalid.Errorf("%.60q is not a cell: give three whole numbers with commas between them, such as 4,0,-2", text)
		}
		places = append(places, [3]int64(at))
	}
	return places, nil
}
