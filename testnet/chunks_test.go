package testnet_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/collision"
	"github.com/worldnode/worldnode/state/value"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

var origin chunk.Coord

// atOnce has ended, so a call with it does not wait.
var atOnce = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// floorAt is a chunk that is solid up to a height.
func floorAt(height int) []byte {
	const size = chunk.DefaultSize
	c := chunk.Chunk{Size: size, Layers: []chunk.Layer{{
		Dim: [3]int{size, height, size}, Cells: slices.Repeat([]uint16{1}, size*size*height), Palette: []chunk.Tile{{Solid: true}},
	}}}
	return must(c.Encode())
}

func putChunk(t *testing.T, room *node.Room, mapID string, at chunk.Coord, data []byte) node.Chunk {
	return must(room.PutChunk(t.Context(), mapID, at, data))
}

func down(x, z float64) collision.Query {
	return collision.Query{Kind: collision.Raycast, From: collision.Vec{x, 20, z}, To: collision.Vec{x, -20, z}}
}

// castDown waits until a ray from above is answered with a hit.
func castDown(t *testing.T, room *node.Room, mapID string, x, z float64) (found node.Collisions) {
	t.Helper()
	harness.Eventually(t, func() (err error) {
		if found, err = room.Collide(t.Context(), mapID, down(x, z)); err == nil && !found.Answers[0].Hit || found.Fallback {
			err = fmt.Errorf("the ray found %+v", found)
		}
		return err
	})
	return found
}

func TestAChunkOnItsWayIsNotReady(t *testing.T) {
	net := share(t, 3, "")
	p := net.Peers
	far := chunk.Coord{-40, 0, 7}
	put := putChunk(t, roomOf(t, net, p[0]), "arena", far, floorAt(3))
	net.Settle()
	p[0].Stop() // with the only copy
	room := roomOf(t, net, p[1])
	play(t, net, p[1]).enter("arena")

	x, z := -40*32+1.0, 7*32+1.0
	found := must(room.Collide(t.Context(), "arena", down(x, z), down(x+64, z)))
	wantEqual(t, "the answer over the chunk", found.Answers[0], collision.Answer{NotReady: true, Missing: far})
	wantEqual(t, "the answer over an unwritten one", found.Answers[1], collision.Answer{})
	wantReason(t, errOf(room.ReadChunk(t.Context(), "arena", put.Link)), node.ErrNotReady)
	wantReason(t, errOf(room.Collision(t.Context(), "arena", put.Link)), node.ErrNotReady)
	wantReason(t, errOf(room.ChunkAt(t.Context(), "arena", origin)), node.ErrNotFound)
	wantReason(t, errOf(room.LoadContent(t.Context(), "")), node.ErrInvalid)

	// The map's authority fetches its chunks unasked, and so can serve them when their maker has gone again.
	p[0].Start()
	awaitHeld(t, room, put.Link)
	p[0].Stop()
	other := roomOf(t, net, p[2])
	wantEqual(t, "the index", must(other.Chunks(t.Context(), "arena", chunk.Coord{-40, -1, -1}, chunk.Coord{0, 0, 7}))[0], put)
	wantEqual(t, "the ground", castDown(t, other, "arena", x, z).Answers[0].Point, collision.Vec{x, 3, z})
}

func TestTheAuthorityAnswersForChunksThatANodeCannotGet(t *testing.T) {
	net := hosted(t, 2)
	p := net.Peers
	host, room := roomOf(t, net, p[0]), roomOf(t, net, p[1])
	put := putChunk(t, host, "default", origin, floorAt(4))
	check(os.Remove(blobFile(p[0].Dir, put.Link))) // the host has only its collision left
	play(t, net, p[1]).served("default", p[0], p[1])
	wantEqual(t, "the ground", castDown(t, room, "default", 1, 1).Answers[0].Point[1], 4)

	// A query takes its step with it, even one of zero, and the authority has the same floor.
	putChunk(t, host, "default", chunk.Coord{1, 0, 0}, must((&chunk.Chunk{Size: chunk.DefaultSize, Heightfield: &chunk.Heightfield{
		Columns: 2, Rows: 2, Heights: slices.Repeat([]float32{4.25}, 4),
	}}).Encode()))
	net.Settle()
	kerb := collision.Query{Kind: collision.Slide, From: collision.Vec{30, 5, 5}, To: collision.Vec{34, 5, 5}, Radius: 0.5, Height: 2}
	cliff := collision.Query{Kind: collision.Slide, From: collision.Vec{-2, 1, 5}, To: collision.Vec{2, 1, 5}, Radius: 0.5, Height: 2, Step: new(4.0)}
	noStep := kerb
	noStep.Step = new(0.0)
	for i, a := range must(room.Collide(t.Context(), "default", kerb, cliff, noStep)).Answers {
		if !a.OnFloor || a.OnWall != (i == 2) {
			t.Errorf("slide %d gave %+v", i, a)
		}
	}
	wantEqual(t, "holding the chunk", must(room.BlobStatus(put.Link)).Held, false)
}

func TestAChunkEditReachesEveryMembersCollision(t *testing.T) {
	t.Parallel()
	reports := t.TempDir()
	net := harness.New(t, 3, harness.Options{Configure: func(_ int, opts *node.Options) { opts.RefereeDir, opts.RefereeRate = reports, 1 }})
	net.Share("")
	owner := roomOf(t, net, net.Peers[0])
	for height := 1; height <= 3; height++ {
		putChunk(t, owner, "a/b", origin, floorAt(height))
		net.Settle()
		for _, p := range net.Peers {
			// Once the link has come, no answer is ever from the chunk before.
			wantEqual(t, "the ground", castDown(t, roomOf(t, net, p), "a/b", 5, 5).Answers[0].Point[1], float64(height))
		}
	}
	check(owner.EraseChunk(t.Context(), "a/b", origin))
	net.Settle()
	for _, p := range net.Peers {
		wantEqual(t, "the answer once it is erased", must(roomOf(t, net, p).Collide(t.Context(), "a/b", down(5, 5))).Answers[0], collision.Answer{})
		harness.Eventually(t, func() error {
			if counts, _ := p.Node().Referee(); counts != (node.RefereeCounts{Checked: 4}) {
				return fmt.Errorf("the referee has %+v", counts)
			}
			return nil
		})
	}
	wantEqual(t, "the referee's reports", len(must(os.ReadDir(reports))), 0)
}

func TestARefusedEditOfAChunkNamesThatChunk(t *testing.T) {
	net := share(t, 2, "")
	peer, at := roomOf(t, net, net.Peers[1]), chunk.Coord{3, 0, -2}
	never := func(value.Link, bool) bool { return false }
	for _, err := range []error{
		errOf(peer.PutChunk(t.Context(), "arena", at, floorAt(1))),
		errOf(peer.PutChunkIf(t.Context(), "arena", at, floorAt(1), never)),
		peer.EraseChunk(t.Context(), "arena", at),
	} {
		if wantReason(t, err, node.ErrForbidden); !strings.Contains(err.Error(), at.Key()) {
			t.Errorf("the refusal is %q", err)
		}
	}
}

func TestWhatIsNotAChunkIsAnErrorNeverEmpty(t *testing.T) {
	net := share(t, 1, "")
	room, g := roomOf(t, net, net.Peers[0]), play(t, net, net.Peers[0])
	small := must((&chunk.Chunk{Size: 16}).Encode())
	for _, v := range []any{"text", must(room.PutBlob(noise(1, 50))).Link, must(room.PutBlob(bytes.NewReader(small))).Link} {
		g.set(origin.Key(), v)
		wantReason(t, errOf(room.Collide(t.Context(), "default", down(1, 1))), node.ErrInvalid)
	}
	wantReason(t, errOf(room.PutChunk(t.Context(), "default", origin, small)), node.ErrInvalid)
	wantReason(t, room.SetManifest(t.Context(), "default", chunk.Manifest{ChunkSize: 16}), node.ErrInvalid)
}

func TestADamagedChunkIsFetchedAgain(t *testing.T) {
	net := share(t, 2, "")
	put := putChunk(t, roomOf(t, net, net.Peers[0]), "arena", origin, floorAt(2))
	room := roomOf(t, net, net.Peers[1])
	wantBlob(t, room, node.Blob{Link: put.Link, Size: put.Size})
	check(os.WriteFile(blobFile(net.Peers[1].Dir, put.Link), floorAt(9), 0o600))
	wantEqual(t, "the ground", castDown(t, room, "arena", 1, 1).Answers[0].Point[1], 2)
}

func TestAHostLaysAFloorWhereNothingIsWritten(t *testing.T) {
	net := hosted(t, 2)
	host, room := roomOf(t, net, net.Peers[0]), roomOf(t, net, net.Peers[1])
	play(t, net, net.Peers[1]).served("default", net.Peers[0], net.Peers[1])
	for _, r := range []*node.Room{host, room} {
		found := must(r.Collide(atOnce, "default", down(-1000, 64)))
		if a := found.Answers[0]; !found.Fallback || a.Point != (collision.Vec{-1000, 0, 64}) || a.Normal != (collision.Vec{0, 1, 0}) {
			t.Errorf("the ray found %+v", found)
		}
	}

	// Each chunk that is written changes its own place, and no other.
	wantGround := func(x, want float64, fallback bool) {
		t.Helper()
		net.Settle()
		for _, r := range []*node.Room{room, host} {
			found := must(r.Collide(t.Context(), "default", down(x, 5)))
			if a := found.Answers[0]; a.NotReady || a.Hit != (want != void) || a.Hit && a.Point[1] != want || found.Fallback != fallback {
				t.Errorf("at x = %v the ray found %+v, want ground at %v", x, found, want)
			}
		}
	}
	nothing := must((&chunk.Chunk{Size: chunk.DefaultSize}).Encode())
	putChunk(t, host, "default", origin, floorAt(1))
	wantGround(5, 1, false)
	wantGround(100, 0, true)
	putChunk(t, host, "default", chunk.Coord{1, 0, 0}, nothing)
	putChunk(t, host, "default", chunk.Coord{2, -1, 0}, floorAt(29))
	putChunk(t, host, "default", chunk.Coord{3, -1, 0}, nothing)
	wantGround(40, 0, true)
	wantGround(70, -3, false)
	wantGround(100, void, false)
	check(host.EraseChunk(t.Context(), "default", chunk.Coord{3, -1, 0}))
	wantGround(100, 0, true)

	// A map with bounds is complete, pits and all.
	check(host.SetManifest(t.Context(), "default", chunk.Manifest{ChunkSize: chunk.DefaultSize, Bounds: &chunk.Bounds{Max: [3]float64{96, 1, 32}}}))
	wantGround(5, 1, false)
	wantGround(40, void, false)
	wantGround(100, void, false)
}

// void stands for the height of ground where there is none.
const void = -1000

func TestReplacingChunksIsAllOrNothing(t *testing.T) {
	net := share(t, 2, "")
	room := roomOf(t, net, net.Peers[0])
	link := must(room.PutBlob(bytes.NewReader(floorAt(1)))).Link
	row := func(from, to int32) (chunks []node.Chunk) {
		for x := from; x < to; x++ {
			chunks = append(chunks, node.Chunk{Coord: chunk.Coord{x, 0, 0}, Link: link, Size: int64(len(floorAt(1)))})
		}
		return chunks
	}
	manifest := chunk.Manifest{ChunkSize: chunk.DefaultSize}
	check(room.ReplaceChunks(t.Context(), "arena", manifest, row(-3000, 3000)))
	want := row(2000, 7000)
	check(room.ReplaceChunks(t.Context(), "arena", manifest, want))
	bad := append(row(0, 10), node.Chunk{Coord: chunk.Coord{0, 1, 0}, Link: must(room.PutBlob(noise(1, 9))).Link})
	wantReason(t, room.ReplaceChunks(t.Context(), "arena", manifest, bad), node.ErrInvalid)
	net.Settle()
	wantBlob(t, roomOf(t, net, net.Peers[1]), node.Blob{Link: link, Size: want[0].Size})
	got := must(roomOf(t, net, net.Peers[1]).Chunks(t.Context(), "arena", chunk.Coord{-9999, -9, -9}, chunk.Coord{9999, 9, 9}))
	if !slices.Equal(got, want) {
		t.Errorf("the index has %d chunks, want %d", len(got), len(want))
	}
}

func TestHalfOfAReplacementIsNotReady(t *testing.T) {
	net := share(t, 1, "")
	room, g := roomOf(t, net, net.Peers[0]), play(t, net, net.Peers[0])
	link := must(room.PutBlob(bytes.NewReader(floorAt(1)))).Link
	var chunks []node.Chunk
	for x := range int32(9000) {
		chunks = append(chunks, node.Chunk{Coord: chunk.Coord{x, 0, 0}, Link: link})
	}
	replace := func(chunks []node.Chunk) {
		check(room.ReplaceChunks(t.Context(), "default", chunk.Manifest{ChunkSize: chunk.DefaultSize}, chunks))
		castDown(t, room, "default", 1, 1)
	}
	for _, again := range [][]node.Chunk{chunks, chunks[:1]} {
		replace(chunks)
		g.erase("world:chunks:parts:1") // as on a member that has yet to get that commit
		wantReason(t, errOf(room.Collide(t.Context(), "default", down(1, 1))), node.ErrNotReady)
		wantReason(t, errOf(room.ChunkAt(t.Context(), "default", chunk.Coord{0, 5, 0})), node.ErrNotReady)
		replace(again)
		replace(chunks[:1])
	}
}
