package play

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/chunk"
)

var (
	//go:embed world/routes.toml
	routesText []byte
	//go:embed world/meadow.txt
	meadowPlan string
	//go:embed world/cavern.txt
	cavernPlan string
)

const (
	roomName  = "Island"
	chunkSize = 8
	firstGems = 3 // in the chest
)

// A tile's id tells the page how to draw it.
const (
	drawCube = iota
	drawLiquid
	drawTree
	drawCrystal
	drawFlowers
	drawChest
)

// These are cells, so each is its tile's place in level.palette, from 1.
const (
	liquid = iota + 1
	fence
	ground
	shore
	paving
	wall
	growth
	chest
	flowers
)

// columns says what each letter of a plan stands for, from the floor up.
var columns = map[byte][]uint16{
	'~': {liquid, fence}, '.': {ground}, ',': {shore}, '=': {paving}, 'T': {ground, growth}, '*': {ground, flowers},
	'1': {paving, wall}, '2': {paving, wall, wall}, '3': {paving, wall, wall, wall}, 'C': {paving, chest},
}

// level is a map. Its plan is a square of letters, with x across and z down.
type level struct {
	name, plan, bot string
	growth          uint32
	colors          map[uint16]uint32
}

var levels = []level{
	{"meadow", meadowPlan, "sheep", drawTree, map[uint16]uint32{
		liquid: 0x3d9bd1ff, ground: 0x7cc36aff, shore: 0xecd9a0ff, paving: 0xcfc6b4ff, wall: 0xb4b7c2ff, growth: 0x3f9a58ff, flowers: 0xfff4c9ff,
	}},
	{"cavern", cavernPlan, "slime", drawCrystal, map[uint16]uint32{
		liquid: 0x171a33ff, ground: 0x4a4668ff, shore: 0x39375aff, paving: 0x6b6488ff, wall: 0x8f84bdff, growth: 0x6fe3f0ff, flowers: 0xf59be0ff,
	}},
}

var (
	spawn    = [3]float64{16.5, 1, 16.5}
	botHomes = [][3]float64{{15.5, 1, 20.5}, {20.5, 1, 15.5}, {12.5, 1, 16.5}, {17.5, 1, 13.5}, {20.5, 1, 20.5}}
)

func (l level) palette() []chunk.Tile {
	tiles := make([]chunk.Tile, flowers)
	for i := range tiles {
		tiles[i] = chunk.Tile{ID: drawCube, Color: l.colors[uint16(i+1)], Solid: true}
	}
	tiles[liquid-1].ID = drawLiquid
	tiles[flowers-1] = chunk.Tile{ID: drawFlowers, Color: l.colors[flowers]}
	tiles[chest-1] = chunk.Tile{ID: drawChest, Color: 0xa9683aff, Solid: true}
	trunk := chunk.Shape{Kind: chunk.Box, Min: [3]float32{0.3, 0, 0.3}, Max: [3]float32{0.7, 1, 0.7}}
	tiles[growth-1] = chunk.Tile{ID: l.growth, Color: l.colors[growth], Shapes: []chunk.Shape{trunk}}
	return tiles
}

func (l level) chunk(rows []string, at chunk.Coord) *chunk.Chunk {
	const height = 4
	cells := make([]uint16, chunkSize*height*chunkSize)
	for z := range chunkSize {
		for x := range chunkSize {
			for y, cell := range columns[rows[int(at[2])*chunkSize+z][int(at[0])*chunkSize+x]] {
				cells[x+chunkSize*(z+chunkSize*y)] = cell
			}
		}
	}
	return &chunk.Chunk{Size: chunkSize, Layers: []chunk.Layer{{Dim: [3]int{chunkSize, height, chunkSize}, Cells: cells, Palette: l.palette()}}}
}

// build writes the level's chunks and registers its bots.
func (l level) build(ctx context.Context, view *node.View) error {
	rows := strings.Fields(l.plan)
	edge := float64(len(rows))
	manifest := chunk.Manifest{ChunkSize: chunkSize, Spawn: spawn, Bounds: &chunk.Bounds{Max: [3]float64{edge, chunkSize, edge}}}
	if err := view.Room().SetManifest(ctx, l.name, manifest); err != nil {
		return err
	}
	across := int32(len(rows) / chunkSize)
	for i := range across * across {
		at := chunk.Coord{i % across, 0, i / across}
		data, err := l.chunk(rows, at).Encode()
		if err != nil {
			return err
		}
		if _, err := view.Room().PutChunk(ctx, l.name, at, data); err != nil {
			return err
		}
	}
	if err := view.EnterMap(ctx, l.name); err != nil {
		return err
	}
	for i, home := range botHomes {
		bot := map[string]any{"kind": l.bot, "position": home, "tags": []string{"pinned"}}
		if _, err := view.Set(ctx, fmt.Sprintf("world:bots:registry:%s-%d", l.bot, i+1), bot); err != nil {
			return err
		}
	}
	return nil
}

// fetchLevels gets every level's chunks. A node otherwise fetches a chunk when its
// player comes near, by when it may be offline or the host may have stopped.
func fetchLevels(ctx context.Context, room *node.Room) error {
	for _, l := range levels {
		chunks, err := room.Chunks(ctx, l.name, chunk.Coord{}, chunk.Coord{chunk.MaxCoord, 0, chunk.MaxCoord})
		if err != nil {
			return fmt.Errorf("list the %s's chunks: %w", l.name, err)
		}
		for _, c := range chunks {
			if _, err := room.ReadChunk(ctx, l.name, c.Link); err != nil {
				return fmt.Errorf("fetch the %s: %w", l.name, err)
			}
		}
	}
	return nil
}

// createWorld makes the room on n, and returns an invite to it.
func createWorld(ctx context.Context, n *node.Node) (invite string, err error) {
	table, err := routes.Parse(routesText)
	if err != nil {
		return "", err
	}
	room, err := n.CreateRoom(roomName, node.RoomOptions{Routes: table})
	if err != nil {
		return "", err
	}
	view, err := n.NewView(node.ViewOptions{Tool: true})
	if err != nil {
		return "", err
	}
	defer view.Close()
	if err := view.EnterRoom(ctx, room); err != nil {
		return "", err
	}
	for _, l := range levels {
		if err := l.build(ctx, view); err != nil {
			return "", fmt.Errorf("build the %s: %w", l.name, err)
		}
	}
	if _, err := view.Set(ctx, "world:settings:current_map", levels[0].name); err != nil {
		return "", err
	}
	if _, err := view.Set(ctx, "team:chest", firstGems); err != nil {
		return "", err
	}
	// The invite must admit new players for as long as the demo runs.
	invite, _, err = room.Invite(ctx, node.InviteOptions{TTL: node.NoExpiry})
	return invite, err
}
