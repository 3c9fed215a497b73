package node_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/collision"
)

func brick(x, y, z int, id uint32) node.Cell {
	return node.Cell{At: [3]int{x, y, z}, Tile: &chunk.Tile{ID: id, Solid: true}}
}

// wantRow checks the IDs of the tiles along x from the origin. 0 is an empty cell.
func (p player) wantRow(want ...uint32) {
	p.t.Helper()
	got := make([]uint32, len(want))
	for x := range want {
		if tile := must(p.GetCells(p.t.Context(), "", [3]int{x}))[0]; tile != nil {
			got[x] = tile.ID
		}
	}
	if !slices.Equal(got, want) {
		p.t.Errorf("the row has the tiles %v, want %v", got, want)
	}
}

func TestSavesAndExportsHoldCellEdits(t *testing.T) {
	ctx := t.Context()
	ana := alone(t, node.Options{})
	check(ana.SetCells(ctx, "", brick(0, 0, 0, 1), brick(3, 0, 0, 1)))
	check(ana.Room().EraseChunk(ctx, ana.Map(), chunk.Coord{}))
	check(ana.SetCells(ctx, "", brick(0, 0, 0, 2), brick(1, 0, 0, 2)))
	saved, export := ana.save("before"), filepath.Join(t.TempDir(), "world.jsonl")
	var lines bytes.Buffer
	must(node.ExportSave(ctx, saved.Path, &lines, node.ExportOptions{}))
	check(os.WriteFile(export, lines.Bytes(), 0o600))

	for i := range 100 { // enough to spill
		ana.StartCells(ctx, "", brick(i%4, 0, 0, 3), brick(i%32, 1, i/32, 3))
	}
	ana.wantRow(3, 3, 3, 3)
	ana.load(saved.Path)
	ana.wantRow(2, 2, 0, 0)
	check(ana.SetCells(ctx, "", brick(1, 0, 0, 4)))
	ana.wantRow(2, 4, 0, 0)

	for _, path := range []string{saved.Path, export} {
		bo := alone(t, node.Options{})
		room, _, err := bo.node.LoadAsNew(ctx, path, node.LoadOptions{})
		bo = visit(t, bo.node, must(room, err))
		check(bo.SetCells(ctx, "", brick(0, 0, 0, 5)))
		bo.wantRow(5, 2, 0, 0)
	}
}

func TestCellsNeedARowBesideTheChunks(t *testing.T) {
	ana := alone(t, node.Options{})
	table := must(routes.Parse([]byte("[[route]]\nprefix = \"world:chunks:\"\nchannel = \"durable\"\nrole = \"mod\"\nmap_scope = \"world:chunks:\"\nauthor = []\n")))
	ana = visit(t, ana.node, must(ana.node.CreateRoom("Bare", node.RoomOptions{})))
	check(ana.Room().SetRoutes(t.Context(), table))
	wantError(t, ana.SetCells(t.Context(), "", brick(0, 0, 0, 1)), node.ErrInvalid, "world:terrain:cells:")
}

// A link to an edited chunk names bytes that are in no store, until a key or a map comes to need them.
func TestAnEditedChunkCanBeCopiedByItsLink(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	ana := alone(t, node.Options{Dir: dir})
	room := ana.Room()
	check(ana.SetCells(ctx, "", brick(0, 0, 0, 1)))
	check(room.ReplaceChunks(ctx, "copy", chunk.Manifest{ChunkSize: 32}, []node.Chunk{{Link: must(room.ChunkAt(ctx, ana.Map(), chunk.Coord{}))}}))
	check(ana.SetCells(ctx, "", brick(1, 0, 0, 2)))
	link := must(room.ChunkAt(ctx, ana.Map(), chunk.Coord{}))
	ana.in("linked").set(chunk.Coord{}.Key(), link)
	check(ana.node.Close())

	ana = alone(t, node.Options{Dir: dir})
	ana.in("copy").wantRow(1, 0)
	ana.in("linked").wantRow(1, 2)
}

// builders returns the owner of a room and a peer, each on a node of its own.
func builders(tb testing.TB) (nodes [2]*node.Node, views [2]*node.View) {
	nodes = [2]*node.Node{open(tb, node.Options{Dir: tb.TempDir()}), open(tb, node.Options{Dir: tb.TempDir()})}
	room := must(nodes[0].CreateRoom("Quarry", node.RoomOptions{}))
	invite, _, err := room.Invite(tb.Context(), node.InviteOptions{})
	for i, r := range []*node.Room{room, must(nodes[1].Join(tb.Context(), must(invite, err)))} {
		views[i] = must(nodes[i].NewView(node.ViewOptions{}))
		check(views[i].EnterRoom(tb.Context(), r))
	}
	return nodes, views
}

func TestEditsMadeApartAllSurviveAndTheLoserOfACellIsTold(t *testing.T) {
	ctx := t.Context()
	nodes, views := builders(t)
	ana, bo := player{views[0], t, nodes[0]}, player{views[1], t, nodes[1]}
	check(ana.node.Block(bo.node.ID()))
	check(ana.SetCells(ctx, "", brick(0, 0, 0, 1), brick(1, 0, 0, 1)))
	check(bo.SetCells(ctx, "", brick(1, 0, 0, 2), brick(2, 0, 0, 2)))
	check(ana.node.Block())
	for {
		if lost, is := must(ana.Next(ctx)).(event.Overwritten); is {
			if got := fmt.Sprint(lost.Map, " ", lost.Key, " ", lost.Value, " ", lost.By == bo.node.ID()); got != `default world:terrain:cell:1:0:0 {"id":1,"solid":true} true` {
				t.Errorf("Ana was told of %s", got)
			}
			break
		}
	}
	check(bo.Room().CatchUp(ctx, ana.node.ID()))
	ana.wantRow(1, 2, 2)
	bo.wantRow(1, 2, 2)
	if lost := bo.Room().Overwritten(); len(lost) > 0 {
		t.Errorf("Bo was told of %v", lost)
	}
}

func TestABanVoidsOnlyTheEditsThatItsModeratorHadNotSeen(t *testing.T) {
	ctx := t.Context()
	nodes, views := builders(t)
	ana, bo := player{views[0], t, nodes[0]}, player{views[1], t, nodes[1]}
	cyNode := open(t, node.Options{Dir: t.TempDir()})
	invite, _, err := ana.Room().Invite(ctx, node.InviteOptions{})
	cy := visit(t, cyNode, must(cyNode.Join(ctx, must(invite, err))))
	check(ana.SetCells(ctx, "", brick(1, 0, 0, 1)))
	check(bo.SetCells(ctx, "", brick(0, 0, 0, 2)))
	check(ana.Room().CatchUp(ctx, bo.node.ID()))
	check(bo.Room().CatchUp(ctx, ana.node.ID(), cy.node.ID()))

	check(ana.node.Block(bo.node.ID(), cy.node.ID()))
	for i := range 100 { // enough to spill
		bo.StartCells(ctx, "", brick(i%3, 0, 0, 3), brick(i%32, 1, i/32, 3))
	}
	bo.wantRow(3, 3, 3)
	check(cy.Room().CatchUp(ctx, bo.node.ID()))
	cy.wantRow(3, 3, 3)
	must(ana.Room().Ban(ctx, bo.node.ID()))
	check(ana.node.Block())
	for cy.Room().Status().Digest != ana.Room().Status().Digest {
		check(cy.Room().CatchUp(ctx, ana.node.ID()))
	}
	cy.wantRow(2, 1, 0)
}

func TestCellsLeaveAHostsFloorAsItIs(t *testing.T) {
	host := alone(t, node.Options{Dedicated: true})
	check(host.SetCells(t.Context(), "", node.Cell{At: [3]int{0, -1, 0}}, brick(5, 0, 0, 1)))
	for x, want := range map[float64]float64{3.5: 0, 5.5: 1} {
		ray := collision.Query{Kind: collision.Raycast, From: collision.Vec{x, 9, 0.5}, To: collision.Vec{x, -9, 0.5}}
		if got := must(host.Room().Collide(t.Context(), host.Map(), ray)).Answers[0]; !got.Hit || got.Point[1] != want {
			t.Errorf("the ray at %v gives %+v", x, got)
		}
	}
}

// BenchmarkCellEdit times one edit of a full 32³ chunk, until another node's query sees it. Before that, some cells have been edited one at a time.
func BenchmarkCellEdit(b *testing.B) {
	for _, c := range []struct {
		name    string
		earlier int
		dig     bool // half of those edits dig, which leaves the most boxes
	}{{"fresh", 0, false}, {"repainted", 30_000, false}, {"riddled", 30_000, true}} {
		b.Run(c.name, func(b *testing.B) {
			ctx, rng := b.Context(), rand.New(rand.NewPCG(1, 2))
			_, views := builders(b)
			ana, bo := views[0], views[1]
			full := chunk.Chunk{Size: 32, Layers: []chunk.Layer{{Dim: [3]int{32, 32, 32}, Cells: slices.Repeat([]uint16{1}, 32*32*32), Palette: []chunk.Tile{{Solid: true}}}}}
			must(ana.Room().PutChunk(ctx, ana.Map(), chunk.Coord{}, must(full.Encode())))
			for range c.earlier {
				edit := brick(rng.IntN(32), rng.IntN(32), rng.IntN(32), rng.Uint32N(8))
				if c.dig && rng.IntN(2) == 0 {
					edit.Tile = nil
				}
				bo.StartCells(ctx, "", edit)
			}
			must(bo.GetCells(ctx, ""))
			check(ana.Room().CatchUp(ctx))
			solid := func(at [3]int) bool {
				point := collision.Query{Kind: collision.Point, From: collision.Vec{float64(at[0]) + 0.5, float64(at[1]) + 0.5, float64(at[2]) + 0.5}}
				return must(ana.Room().Collide(ctx, ana.Map(), point)).Answers[0].Hit
			}
			must(ana.Watch(ctx, "world:terrain:"))
			var times []time.Duration
			for b.Loop() {
				edit := brick(rng.IntN(32), rng.IntN(32), rng.IntN(32), 1)
				was := solid(edit.At)
				if was {
					edit.Tile = nil
				}
				start := time.Now()
				pending := bo.StartCells(ctx, "", edit)
				for must(ana.Next(ctx)); solid(edit.At) == was; {
					must(ana.Next(ctx))
				}
				times = append(times, time.Since(start))
				must(pending.Wait(ctx))
			}
			slices.Sort(times)
			b.ReportMetric(float64(times[len(times)/2].Microseconds())/1000, "p50-ms")
		})
	}
}
