package node_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/cells"
	"github.com/worldnode/worldnode/state/chunk"
)

func TestErasingPrefixesOfTerrain(t *testing.T) {
	ctx, ana := t.Context(), alone(t, node.Options{})
	check(ana.SetCells(ctx, "", brick(0, 0, 0, 1), brick(1, 0, 0, 1)))
	built := ana.save("built")

	check(ana.ErasePrefix(ctx, "world:terrain:"))
	ana.wantRow(0, 0)
	check(ana.SetCells(ctx, "", brick(1, 0, 0, 2)))
	ana.wantRow(0, 2)
	ana.load(built.Path)
	ana.wantRow(1, 1)

	check(ana.ErasePrefix(ctx, "world:chunks:1"))
	ana.wantRow(1, 1)
	check(ana.ErasePrefix(ctx, "world:chunks:")) // as erasing each chunk does, this drops their edits
	ana.wantRow(0, 0)
	check(ana.SetCells(ctx, "", brick(0, 0, 0, 3)))
	ana.wantRow(3, 0)
}

func TestTheRecordOfErasedCellsSparesAChunkWithItsOwnRow(t *testing.T) {
	ctx, ana := t.Context(), alone(t, node.Options{})
	ana = visit(t, ana.node, must(ana.node.CreateRoom("Guarded", node.RoomOptions{})))
	row := fmt.Sprintf("[[route]]\nprefix = %q\nchannel = \"durable\"\nrole = \"mod\"\nmap_scope = \"world:terrain:\"\nauthor = []\n", cells.KeyPrefix+"0:0:0:")
	check(ana.Room().SetRoutes(ctx, must(routes.Parse([]byte(routes.DefaultText()+row)))))
	check(ana.SetCells(ctx, "", brick(0, 0, 0, 1), brick(chunk.DefaultSize, 0, 0, 1)))
	everything := append([]byte{1, 0, 0, 0, 0, 0, 0, 0, 0, 0}, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x07) // the series 0, and 142 years of stamps
	must(ana.Set(ctx, cells.ErasedKey, everything))
	if tiles := must(ana.GetCells(ctx, "", [3]int{}, [3]int{chunk.DefaultSize})); tiles[0] == nil || tiles[1] != nil {
		t.Errorf("the cells have %v; want only the guarded one", tiles)
	}
}

func TestCompactionKeepsTheBlobsOfLiveKeysAndFreesThoseOfErasedOnes(t *testing.T) {
	ctx, ana := t.Context(), alone(t, node.Options{HistorySize: 1}) // or that would hold the links for a week
	room := ana.Room()
	kept, gone := must(room.PutBlob(strings.NewReader("kept"))), must(room.PutBlob(strings.NewReader("gone")))
	must(ana.Set(ctx, "world:assets:kept", kept.Link))
	must(ana.Set(ctx, "world:assets:old:tree", gone.Link))
	check(ana.ErasePrefix(ctx, "world:assets:old:"))
	want := func(when string, held bool) {
		t.Helper()
		_, _, err := room.CollectBlobs(0)
		check(err)
		if !must(room.BlobStatus(kept.Link)).Held || must(room.BlobStatus(gone.Link)).Held != held {
			t.Errorf("%s, want the live key's blob, and the erased key's: %t", when, held)
		}
	}
	want("while undo may need it", true)
	check(room.Compact(ctx))
	want("after a compaction", false)
}
