package testnet_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

func TestOneKeyHasItsOwnValueInEachMap(t *testing.T) {
	net := share(t, 3, "")
	g := playAll(t, net)
	g[0].enter("forest")
	g[1].enter("forest")
	g[2].enter("desert")
	g[2].set("world:sky:time", "noon")
	g[0].set("world:sky:time", "dusk")
	g[0].set("world:bots:pos:wolf", 7)
	g[1].sees("world:sky:time", `"dusk"`)
	g[1].sees("world:bots:pos:wolf", "7")
	net.Settle()
	g[0].flush(g[2])

	g[2].has("world:sky:time", `"noon"`)
	g[2].has("world:bots:pos:wolf", absent)
	if told := slices.Concat(g[2].changesTo("world:sky:time"), g[2].changesTo("world:bots:pos:wolf")); len(told) != 1 {
		t.Errorf("the desert was told %v, want only its own sky", told)
	}
	// Every member stores every map, and gets its realtime keys on entering.
	g[2].enter("forest")
	g[2].has("world:sky:time", `"dusk"`)
	g[2].has("world:bots:pos:wolf", "7")
}

func TestRealtimeStaysOffTheWireOfOtherMaps(t *testing.T) {
	net := share(t, 1, "")
	owner := play(t, net, net.Peers[0])
	spy := joinRogue(t, net.Peers[0].Invite("peer"))
	spy.follow("desert")
	owner.enter("forest")
	owner.set("world:bots:pos:wolf", "secret")
	owner.enter("desert")
	owner.set("world:bots:pos:camel", "open")
	spy.awaitKey("world:bots:pos:camel")
	if spy.heard("world:bots:pos:wolf") {
		t.Error("a member in the desert was sent the forest's realtime key")
	}
}

func TestChangingMapEvictsOnlyItsKeys(t *testing.T) {
	net := share(t, 2, "")
	g := playAll(t, net)
	g[0].set("world:bots:pos:wolf", 1)
	g[0].set("room:bots:pos:dog", 2)
	g[0].set("player:pos:"+net.Peers[0].ID, 3)
	g[1].set("player:pos:"+net.Peers[1].ID, 4)
	g[1].sees("world:bots:pos:wolf", "1")
	g[0].flush(g[1])

	g[1].enter("cave")
	g[1].has("world:bots:pos:wolf", absent)
	g[1].has("room:bots:pos:dog", "2")
	g[1].has("player:pos:"+net.Peers[0].ID, "3")
	g[1].has("player:pos:"+net.Peers[1].ID, "4")
}

func TestAViewThatChangesMapUnderConstantWritesSeesOnlyWholeBatches(t *testing.T) {
	const keys = 50
	net := share(t, 2, "")
	walker := play(t, net, net.Peers[1])
	stop := make(chan struct{})
	var writers sync.WaitGroup
	for _, mapID := range []string{"A", "B"} {
		g := play(t, net, net.Peers[0])
		g.enter(mapID)
		write := func(round int) {
			batch := make([]node.Write, keys)
			for i := range batch {
				batch[i] = node.Write{Key: fmt.Sprint("world:sky:", i), Value: fmt.Sprint(mapID, round)}
			}
			check(g.Batch(t.Context(), batch...))
			must(g.Set(t.Context(), "world:bots:pos:bot", fmt.Sprint(mapID, round)))
		}
		write(0)
		writers.Go(func() {
			for round := 1; ; round++ {
				select {
				case <-stop:
					return
				default:
					write(round)
				}
			}
		})
		walker.enter(mapID)
		harness.Eventually(t, func() error { return walker.lacks(keys + 1) })
	}

	// After every event, the mirror is one whole batch of the map that it is in.
	walker.onEvent(func(mirror map[string]event.Entry, _ event.Event) {
		for key, e := range mirror {
			if !strings.HasPrefix(text(e), `"`+walker.mapID) || strings.HasPrefix(key, "world:sky:") && text(e) != text(mirror["world:sky:0"]) {
				t.Errorf("in map %s, %s is %s beside %s", walker.mapID, key, text(e), text(mirror["world:sky:0"]))
			}
		}
	})
	for range 15 {
		for _, mapID := range []string{"A", "B"} {
			walker.enter(mapID)
			if err := walker.lacks(keys + 1); err != nil {
				t.Error(err)
			}
		}
	}
	close(stop)
	writers.Wait()
}

func (g *game) lacks(keys int) error {
	if n := len(g.state()); n != keys {
		return fmt.Errorf("the mirror of map %s has %d keys, want %d", g.Map(), n, keys)
	}
	return nil
}

func TestASlowSnapshotIsDropped(t *testing.T) {
	net := share(t, 1, "")
	p := net.Peers[0]
	builder := play(t, net, p)
	builder.fill("world:sky:", 5000, "old")

	for _, move := range []struct {
		name string
		to   func(*node.View) error
	}{
		{"map", func(v *node.View) error { return v.EnterMap(t.Context(), "new") }},
		{"room", func(v *node.View) error { return v.EnterRoom(t.Context(), p.Node().Home()) }},
	} {
		v := must(p.Node().NewView(node.ViewOptions{Tool: true}))
		check(v.EnterRoom(t.Context(), roomOf(t, net, p)))
		must(v.Watch(t.Context(), "world:"))
		for {
			if page, ok := must(v.Next(t.Context())).(event.Changed); ok && len(page.Changes) > 0 {
				break // one page of several
			}
		}
		check(move.to(v))
		must(v.Set(t.Context(), "world:sky:late", move.name))

		var seen []string
		for len(seen) == 0 || !strings.Contains(seen[len(seen)-1], "late") {
			switch e := must(v.Next(t.Context())).(type) {
			case event.Changed:
				for _, c := range e.Changes {
					seen = append(seen, c.Key)
				}
			case event.AuthorityChanged:
				if e.Map != "" && e.Map != v.Map() && slices.Contains(seen, "event.MapChanging") {
					t.Errorf("news of the old map's authority followed the change of %s", move.name)
				}
			default:
				seen = append(seen, fmt.Sprintf("%T", e))
			}
		}
		want := "event.MapChanging event.Loaded world:sky:late"
		if move.name == "room" {
			want = "event.RoomChanging " + want
		}
		wantEqual(t, "what followed the change of "+move.name, strings.Join(seen[:min(len(seen), 5)], " "), want)
		v.Close()
		builder.has("world:sky:late", absent)
	}
}

// fill writes n durable keys in batches.
func (g *game) fill(prefix string, n int, value any) {
	g.t.Helper()
	for from := 0; from < n; from += 1000 {
		var batch []node.Write
		for i := from; i < min(from+1000, n); i++ {
			batch = append(batch, node.Write{Key: fmt.Sprintf("%s%06d", prefix, i), Value: value})
		}
		g.ok(g.Batch(g.t.Context(), batch...))
	}
}

func TestAMapIsLoadedAtomically(t *testing.T) {
	net := share(t, 1, "")
	owner := play(t, net, net.Peers[0])
	cmd := "admin:cmd:" + net.Peers[0].ID + ":1"
	owner.set(cmd, "restart")
	owner.fill("admin:cmd:"+net.Peers[0].ID+":padding", 3000, "so that the two are pages apart")
	owner.set("admin:result:1", "done")

	loads := 0
	lookUp := func(mirror map[string]event.Entry, e event.Event) {
		if _, ok := e.(event.Loaded); ok {
			if loads++; text(mirror[cmd]) != `"restart"` || text(mirror["admin:result:1"]) != `"done"` {
				t.Errorf("load %d has the command %s and the result %s", loads, text(mirror[cmd]), text(mirror["admin:result:1"]))
			}
		}
	}
	// The first load is made while the room is still arriving.
	p := net.Add()
	g := playIn(t, p, p.Node().Home())
	g.onEvent(lookUp)
	g.enterRoom(must(p.Node().Join(t.Context(), net.Peers[0].Invite("peer"))))
	g.enter("other")
	p.Restart()
	g = playIn(t, p, p.Node().Home())
	g.onEvent(lookUp)
	g.enterRoom(roomOf(t, net, p))
	wantEqual(t, "the number of loads", loads, 3)
}

func TestHomeIsKeptAcrossARestart(t *testing.T) {
	net := share(t, 1, "")
	p := net.Add()
	id, home := p.ID, p.Node().Home().ID()
	g := playIn(t, p, must(p.Node().Room("")))
	wantEqual(t, "the first room", g.Room().ID(), home)
	hut := "world:objects:" + id + ":hut"
	g.set(hut, "mine")
	g.set("player:pos:"+id, 1)

	g.enterRoom(must(p.Node().Join(t.Context(), net.Peers[0].Invite("peer"))))
	g.has(hut, absent)
	g.has("player:pos:"+id, absent)

	p.Restart()
	wantEqual(t, "the id", p.ID, id)
	wantEqual(t, "the room last used", must(p.Node().Room("")).ID(), net.Room)
	g = playIn(t, p, p.Node().Home())
	wantEqual(t, "Home", g.Room().ID(), home)
	wantEqual(t, "the hut's writer", g.has(hut, `"mine"`).Writer, id)
	g.set(hut, "still mine")
	g.set("world:settings:gravity", 1) // only an admin or the owner may
}

func TestNoKeyCrossesAScope(t *testing.T) {
	net := share(t, 2, "")
	g := playAll(t, net)
	// Any gluing of map and key makes two of these the same text.
	places := [][2]string{
		{"x", "world:sky:y:world:sky:z"}, {"x:world:sky:y", "world:sky:z"}, {"x/", "world:sky:z"}, {"/x", "world:sky:z"},
		{"x", "world:sky:z"}, {"X", "world:sky:z"}, {"caf\u00e9", "world:sky:z"}, {"cafe\u0301", "world:sky:z"}, {"..", "world:sky:z"},
	}
	for i, at := range places {
		g[0].enter(at[0])
		g[0].set(at[1], i)
	}
	lookalike := "map:x:world:settings:y"
	g[0].set(lookalike, "unrouted")
	g[0].ok(g[0].Promote(t.Context(), lookalike))
	net.Settle()

	for i, at := range places {
		g[1].enter(at[0])
		g[1].has(at[1], fmt.Sprint(i))
		g[1].has(lookalike, `"unrouted"`)
		g[1].has("world:settings:y", absent)
		want := 2
		if at[0] == "x" {
			want = 3
		}
		g[1].ok(g[1].lacks(want))
	}
}

func TestAViewStartsInTheRoomsMap(t *testing.T) {
	net := share(t, 2, "")
	owner := play(t, net, net.Peers[0])
	for want, setting := range map[string]any{
		"harbour":  "harbour",
		"old.town": map[string]string{"path": "res://maps/old.town.tscn"},
		"keep":     map[string]string{"path": `C:\maps\keep.tmx`},
		"default":  12,
	} {
		owner.set("world:settings:current_map", setting)
		net.Settle()
		wantEqual(t, "the map entered", play(t, net, net.Peers[1]).Map(), want)
		wantEqual(t, "the map of a view that was there already", owner.Map(), "default")
	}
}

func TestALeftRoomComesBackOfflineUnlessItWasErased(t *testing.T) {
	net := share(t, 2, "")
	g := playAll(t, net)
	n := net.Peers[1].Node()
	g[1].set("state:note", "kept")
	g[0].sees("state:note", `"kept"`)

	check(n.Leave("test", node.LeaveOptions{}))
	g[1].hears(event.RoomChanging{})
	g[0].hears(event.PeerLeft{Member: n.ID()})
	wantReason(t, errOf(g[1].Set(t.Context(), "state:note", 1)), node.ErrNoRoom)
	wantReason(t, n.Leave("Home", node.LeaveOptions{}), node.ErrInvalid)
	net.Peers[1].Restart()
	n = net.Peers[1].Node()
	wantEqual(t, "the number of rooms", len(n.Rooms()), 1)
	wantEqual(t, "the room left", must(n.LeftRooms())[0], node.LeftRoom{ID: net.Room, Name: "Test"})

	// The copy comes back with nobody online; an erased one needs an invite and a member.
	invite := net.Peers[0].Invite("peer")
	net.Peers[0].Stop()
	playIn(t, net.Peers[1], must(n.Join(t.Context(), net.Room))).has("state:note", `"kept"`)
	check(n.Leave(net.Room, node.LeaveOptions{Erase: true}))
	wantEqual(t, "the number of rooms left", len(must(n.LeftRooms())), 0)
	wantReason(t, errOf(n.Join(t.Context(), net.Room)), node.ErrNotFound)
	wantReason(t, errOf(n.Join(t.Context(), invite)), node.ErrUnreachable)
	net.Peers[0].Start()
	playIn(t, net.Peers[1], must(n.Join(t.Context(), invite))).has("state:note", `"kept"`)
}
