package testnet_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/collision"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

// plot is a chunk that no other place has: steps of ground, and a post.
func plot(at chunk.Coord, edition int) *chunk.Chunk {
	const size = chunk.DefaultSize
	ground := chunk.Layer{Name: fmt.Sprint(at, edition), Dim: [3]int{size, 4, size}, Cells: make([]uint16, size*4*size), Palette: []chunk.Tile{{Solid: true}}}
	for i := range ground.Cells {
		if x, z, y := i%size, i/size%size, i/size/size; y <= (x/4+z/4*3+int(at[0]&3)+edition)%4 {
			ground.Cells[i] = 1
		}
	}
	post := chunk.Object{ID: "post " + at.String(), Position: [3]float32{9, 4, 9}, Shapes: []chunk.Shape{{Kind: chunk.Box, Max: [3]float32{1, 5, 1}}}}
	return &chunk.Chunk{Size: size, Layers: []chunk.Layer{ground}, Objects: []chunk.Object{post}}
}

// layOut gives a map a square of plots around the origin, from -half up to half.
func layOut(t *testing.T, room *node.Room, mapID string, half int32) {
	var chunks []node.Chunk
	for x := -half; x <= half; x++ {
		for z := -half; z <= half; z++ {
			at := chunk.Coord{x, 0, z}
			chunks = append(chunks, node.Chunk{Coord: at, Link: must(room.PutBlob(bytes.NewReader(must(plot(at, 0).Encode())))).Link})
		}
	}
	check(room.ReplaceChunks(t.Context(), mapID, chunk.Manifest{ChunkSize: chunk.DefaultSize}, chunks))
}

func middleOf(at chunk.Coord) [3]float64 {
	o := at.Origin(chunk.DefaultSize)
	return [3]float64{o[0] + 16, o[1] + 16, o[2] + 16}
}

// focus moves the game's focus, and waits until nothing more is due.
func (g *game) focus(at chunk.Coord) node.StreamStatus {
	g.t.Helper()
	g.ok(g.Focus(g.t.Context(), node.Focus{Position: middleOf(at), Near: 1, Far: 2, Vertical: 1}))
	return g.drained()
}

func (g *game) drained() (s node.StreamStatus) {
	g.t.Helper()
	harness.Eventually(g.t, func() error {
		if s = g.StreamStatus(); s.Backlog > 0 {
			return fmt.Errorf("the stream is at %+v", s)
		}
		return nil
	})
	g.ok(g.Drain(g.t.Context()))
	return s
}

// scene replays a game's events as an engine would, and fails on any that does not fit.
func (g *game) scene() (chunks map[chunk.Coord]event.ChunkChanged, entities map[uint64]event.Entity) {
	g.t.Helper()
	chunks, entities = map[chunk.Coord]event.ChunkChanged{}, map[uint64]event.Entity{}
	for _, e := range g.history() {
		fits := true
		switch e := e.(type) {
		case event.MapChanging, event.RoomChanging:
			_, room := e.(event.RoomChanging)
			fits = len(chunks) == 0
			for _, left := range entities {
				fits = fits && !room && !left.Placed && strings.HasPrefix(left.Key, "room:")
			}
		case event.ChunkChanged:
			had, has := chunks[e.Coord]
			written := e.Link.CID.Defined()
			whole := (e.Collision != nil) == (written && e.Detail == event.Near) && (e.Objects != nil) == (e.Collision != nil)
			switch e.Kind {
			case event.ChunkLoaded:
				fits = whole && e.Replaced == has && (e.Terrain != nil) == written && (!written || e.Terrain.Objects == nil)
			case event.ChunkPromoted:
				fits, e.Terrain = whole && had.Detail == event.Far && e.Link == had.Link && e.Terrain == nil, had.Terrain
			case event.ChunkDemoted:
				fits, e.Terrain = had.Detail == event.Near, had.Terrain
			case event.ChunkUnloaded:
				fits = has && !slices.ContainsFunc(slices.Collect(maps.Values(entities)), func(on event.Entity) bool { return on.Placed && on.Chunk == e.Coord })
			case event.ChunkFailed:
				fits, e = e.Err != nil && e.Terrain == nil && e.Collision == nil, had
			}
			if chunks[e.Coord] = e; e.Kind == event.ChunkUnloaded || e.Kind == 0 {
				delete(chunks, e.Coord)
			}
		case event.EntityChanged:
			_, known := entities[e.ID]
			_, grounded := chunks[e.Chunk]
			fits = known != (e.Kind == event.EntityRegistered) && (e.Kind != event.EntityPlaced || grounded)
			if entities[e.ID] = e.Entity; e.Kind == event.EntityDestroyed {
				delete(entities, e.ID)
			}
		}
		if !fits {
			g.t.Fatalf("%+v does not fit what came before", e)
		}
	}
	return chunks, entities
}

func (g *game) chunkEvents(kind event.ChunkKind) (all []event.ChunkChanged) {
	for _, e := range g.history() {
		if c, ok := e.(event.ChunkChanged); ok && c.Kind == kind {
			all = append(all, c)
		}
	}
	return all
}

func TestAStreamHoldsExactlyItsWindowAtEachStopOfATour(t *testing.T) {
	t.Parallel()
	const half = 10
	reports := t.TempDir()
	net := harness.New(t, 2, harness.Options{Configure: func(i int, opts *node.Options) {
		opts.Dedicated, opts.RefereeDir, opts.RefereeRate = i == 0, reports, 1
	}})
	net.Share("")
	host, tourist := net.Peers[0], net.Peers[1]
	layOut(t, roomOf(t, net, host), "default", half)
	shepherd := play(t, net, host)
	for x := int32(-half); x <= half; x++ { // one on each chunk of a diagonal
		shepherd.set(fmt.Sprint("world:bots:registry:", x), map[string]any{"position": middleOf(chunk.Coord{x, 0, x})})
	}
	net.Settle()
	g, room, editions := play(t, net, tourist), roomOf(t, net, tourist), map[chunk.Coord]int{}

	queries := 0
	for i, stop := range []struct {
		at        chunk.Coord
		before    func()
		near, far int // with those that linger a chunk outside their window
	}{
		{chunk.Coord{0, 0, 0}, nil, 27, 48},
		{chunk.Coord{1, 0, 0}, nil, 36, 54},
		{chunk.Coord{0, 0, 0}, nil, 36, 54},
		{chunk.Coord{-9, 0, -9}, nil, 27, 48},
		{chunk.Coord{half, 0, half}, nil, 27, 48},
		{chunk.Coord{500, 3, -500}, nil, 27, 48},
		{chunk.Coord{6, 0, -6}, func() { // into chunks that cannot be had until the host is back
			net.Partition()
			g.ok(g.Focus(t.Context(), node.Focus{Position: middleOf(chunk.Coord{6, 0, -6}), Near: 1, Far: 2, Vertical: 1}))
			harness.Eventually(t, func() error {
				if s := g.StreamStatus(); s.Failed != 25 || s.Written != 0 {
					return fmt.Errorf("cut off, the stream is at %+v", s)
				}
				return nil
			})
			for _, at := range []chunk.Coord{{6, 0, -6}, {0, 0, 1}} {
				editions[at]++
				putChunk(t, roomOf(t, net, host), "default", at, must(plot(at, 1).Encode()))
			}
			net.Heal()
			net.Settle()
		}, 27, 48},
		{chunk.Coord{0, 0, 0}, nil, 27, 48},
		{chunk.Coord{-9, 0, -9}, func() { g.enter("cave"); g.enter("default") }, 27, 48},
	} {
		if stop.before != nil {
			stop.before()
		}
		status := g.focus(stop.at)
		chunks, entities := g.scene()
		want := node.StreamStatus{Near: stop.near, Far: stop.far, Builds: status.Builds, Entities: 2*half + 1}
		for at, c := range chunks {
			if written := at[1] == 0 && max(at[0], -at[0], at[2], -at[2]) <= half; written != c.Link.CID.Defined() {
				t.Fatalf("stop %d: the game has %+v", i+1, c)
			} else if !written {
				continue
			}
			source := plot(at, editions[at])
			wantEqual(t, "the terrain", c.Terrain.Layers[0].Name, source.Layers[0].Name)
			if want.Written++; at[0] == at[2] {
				want.Placed, want.Active = want.Placed+1, want.Active+1
			}
			if c.Detail != event.Near {
				continue
			}
			flat := must(collision.Build(source))
			wantEqual(t, "the collision", bytes.Equal(c.Collision.Encode(), flat.Encode()), true)
			want.Collision, want.Shapes = want.Collision+1, want.Shapes+flat.Shapes()
			from := middleOf(at)
			found := must(room.Collide(atOnce, "default", down(from[0], from[2]),
				collision.Query{Kind: collision.Slide, From: from, To: collision.Vec{from[0] - 7, 0, from[2] - 6.5}, Radius: 0.4, Height: 1.8}))
			wantEqual(t, "hitting the ground with no wait", found.Answers[0].Hit && found.Answers[1].Hit, true)
			queries += 2
		}
		wantEqual(t, fmt.Sprint("the status at stop ", i+1), status, want)
		wantEqual(t, "the chunks and entities that the game has", [2]int{len(chunks), len(entities)}, [2]int{stop.near + stop.far, want.Entities})
		harness.Eventually(t, func() error {
			if counts, _ := tourist.Node().Referee(); counts != (node.RefereeCounts{Checked: int64(queries)}) {
				return fmt.Errorf("after %d queries the referee has %+v", queries, counts)
			}
			return nil
		})
	}
	wantEqual(t, "the referee's reports", len(must(os.ReadDir(reports))), 0)
}

func TestEnteringAMapBuildsEachChunkOnce(t *testing.T) {
	net := share(t, 1, "")
	layOut(t, roomOf(t, net, net.Peers[0]), "default", 3)
	g, twin := play(t, net, net.Peers[0]), play(t, net, net.Peers[0])
	for range 5 {
		for _, g := range []*game{g, twin} {
			g.ok(g.Focus(t.Context(), node.Focus{Position: middleOf(origin), Near: 1, Far: 2, Vertical: 1}))
		}
	}
	twin.drained()
	wantEqual(t, "the builds", g.drained().Builds, 9)
	wantEqual(t, "the loads", len(g.chunkEvents(event.ChunkLoaded)), 75)
	g.scene()
}

func TestACancelledOrFailedLoadPublishesNeitherHalf(t *testing.T) {
	net := share(t, 1, "")
	room := roomOf(t, net, net.Peers[0])
	layOut(t, room, "default", 3)
	g := play(t, net, net.Peers[0])

	// With one chunk a tick, the other loads finish and wait. Then the focus leaves.
	g.ok(g.Focus(t.Context(), node.Focus{Position: middleOf(origin), Near: 1, Far: 1, PerTick: 1}))
	harness.Eventually(t, func() error {
		if s := g.StreamStatus(); s.Builds != 9 || s.Written != 1 {
			return fmt.Errorf("the stream is at %+v", s)
		}
		return nil
	})
	g.focus(chunk.Coord{50, 0, 0})
	written := slices.DeleteFunc(g.chunkEvents(event.ChunkLoaded), func(c event.ChunkChanged) bool { return c.Terrain == nil })
	wantEqual(t, "the written chunks that came", len(written), 1)
	wantEqual(t, "and it was", written[0].Coord, origin)

	// This chunk decodes, and has too many shapes to build.
	const side = 200
	checkers := chunk.Chunk{Size: side, Layers: []chunk.Layer{{Dim: [3]int{side, side, side}, Cells: make([]uint16, side*side*side), Palette: []chunk.Tile{{Solid: true}}}}}
	for i := range checkers.Layers[0].Cells {
		checkers.Layers[0].Cells[i] = uint16((i + i/side + i/side/side) % 2)
	}
	g.enter("dense")
	check(room.SetManifest(t.Context(), "dense", chunk.Manifest{ChunkSize: side}))
	g.set(origin.Key(), must(room.PutBlob(bytes.NewReader(must(checkers.Encode())))).Link)
	g.ok(g.Focus(t.Context(), node.Focus{}))
	harness.Eventually(t, func() error {
		if failures := g.chunkEvents(event.ChunkFailed); len(failures) < 2 || !errors.Is(failures[1].Err, node.ErrTooLarge) {
			return fmt.Errorf("the failures are %+v", failures)
		}
		return nil
	})
	chunks, _ := g.scene()
	wantEqual(t, "the chunks that the game has", len(chunks), 0)

	// An edit repairs it, a second takes its place, and a new chunk size starts the stream again.
	for _, size := range []int{side, side, chunk.DefaultSize} {
		c := plot(origin, len(g.history()))
		c.Size = size
		link := must(room.PutBlob(bytes.NewReader(must(c.Encode())))).Link
		check(room.ReplaceChunks(t.Context(), "dense", chunk.Manifest{ChunkSize: size}, []node.Chunk{{Link: link}}))
		g.drained()
		had := len(chunks) > 0
		chunks, _ = g.scene()
		wantEqual(t, "the chunk", chunks[origin].Link, link)
		wantEqual(t, "replaced in place", chunks[origin].Replaced, had && size == side)
	}
}

// entityStory returns a key's events, such as "registered placed destroyed:erased".
func (g *game) entityStory(key string) string {
	g.drained()
	var words []string
	for _, e := range g.history() {
		if e, ok := e.(event.EntityChanged); ok && e.Key == key && e.Kind != event.EntityRetiered && e.Kind != event.EntityUpdated {
			words = append(words, strings.TrimSuffix(e.Kind.String()+":"+e.Cause.String(), ":"))
		}
	}
	return strings.Join(words, " ")
}

func TestAnEntityIsCarriedReplacedAndTornDownOnce(t *testing.T) {
	net := share(t, 2, "")
	simulator, g := play(t, net, net.Peers[0]), play(t, net, net.Peers[1])
	const cup, mule, mulePos, dog = "world:bots:registry:cup", "world:bots:registry:mule", "world:bots:pos:mule", "room:bots:registry:dog"
	set := func(key string, v any) {
		simulator.set(key, v)
		g.sees(key, simulator.get(key).Value.String())
	}
	east := chunk.Coord{1, 0, 0}
	g.focus(origin)
	set(cup, map[string]any{"position": middleOf(origin)})
	set(mule, "a mule")
	set(mulePos, middleOf(origin))
	set(dog, map[string]any{"position": middleOf(origin)})
	_, before := g.scene()

	set(cup, map[string]any{"parent": mule})
	set(mulePos, middleOf(east))
	set(cup, map[string]any{"position": middleOf(east)})
	_, after := g.scene()
	for id, was := range before {
		if is := after[id]; is.Key != was.Key || is.Key != dog && is.Chunk != east {
			t.Errorf("%+v has become %+v", was, is)
		}
	}
	wantEqual(t, "the cup's story", g.entityStory(cup), "registered placed")

	g.focus(chunk.Coord{40, 0, 0})
	simulator.erase(cup)
	g.sees(cup, absent)
	set(mule, map[string]any{"incarnation": 2})
	g.focus(origin)
	wantEqual(t, "the cup's story", g.entityStory(cup), "registered placed unplaced destroyed:erased")

	g.enter("cave")
	wantEqual(t, "the mule's story", g.entityStory(mule), "registered placed unplaced destroyed:replaced registered placed destroyed:map")
	g.focus(origin)
	g.enterRoom(net.Peers[1].Node().Home())
	wantEqual(t, "the dog's story", g.entityStory(dog), "registered placed unplaced placed unplaced placed destroyed:room")
	g.scene()
}

func TestAWindowWatchHasOnlyThePlacedEntities(t *testing.T) {
	net := share(t, 1, "")
	room, writer := roomOf(t, net, net.Peers[0]), play(t, net, net.Peers[0])
	for i := range int32(200) {
		writer.set(fmt.Sprint("world:bots:registry:", i), map[string]any{"tags": []string{"pinned"}[:1-min(i%50, 1)]})
		writer.set(fmt.Sprint("world:bots:pos:", i), middleOf(chunk.Coord{i / 150 * 40, 0, 0}))
	}
	writer.set("world:sky:time", "dusk")
	g := newGame(t, net.Peers[0])
	must(g.WatchWindow(t.Context(), "world:"))
	g.enterRoom(room)
	has := func(entities int) {
		t.Helper()
		g.drained()
		wantEqual(t, "the keys in the mirror", len(g.state()), 2*entities+1)
	}
	has(0)
	wantEqual(t, "the entities", g.focus(origin), node.StreamStatus{Near: 27, Far: 48, Entities: 200, Placed: 150, Active: 80})
	has(150)
	for _, e := range g.Entities() {
		if strings.Contains(e.State.String(), "pinned") && e.Tier != event.TierActive {
			t.Errorf("%+v is pinned", e)
		}
	}

	writer.set("world:bots:pos:7", []int{1, 2, 3})
	writer.set("world:bots:pos:170", middleOf(chunk.Coord{41, 0, 0}))
	writer.set("world:bots:pos:8", middleOf(chunk.Coord{40, 0, 0}))
	has(149)
	wantEqual(t, "a position", text(g.mirrored("world:bots:pos:7")), "[1,2,3]")
	wantEqual(t, "news of one out of sight", len(g.changesTo("world:bots:pos:170")), 0)

	// A change of table gives every watch a replacing snapshot, and the entities keep their identity.
	check(room.SetRoutes(t.Context(), must(routes.Parse([]byte(extendedTable)))))
	has(149)
	wantEqual(t, "an entity's story", g.entityStory("world:bots:registry:7"), "registered placed")
	g.focus(chunk.Coord{40, 0, 0})
	has(51)
	g.Unfocus()
	has(0)
}
