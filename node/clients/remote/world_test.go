package remote_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/node/sidecar"
	"github.com/worldnode/worldnode/state/value"
)

// machine is a node that can be restarted, and its status file.
type machine struct {
	t      *testing.T
	dir    string
	online bool
	node   *node.Node
	server *sidecar.Server
}

func startMachine(t *testing.T) *machine { return (&machine{t: t}).setUp() }

func (m *machine) setUp() *machine {
	m.dir = m.t.TempDir()
	m.start()
	m.t.Cleanup(m.stop)
	return m
}

func (m *machine) start() {
	var err error
	m.node, err = node.Open(node.Options{Dir: m.dir, Loopback: true, Offline: !m.online})
	check(m.t, err)
	m.server, err = sidecar.Start(m.node, sidecar.Options{})
	check(m.t, err)
	check(m.t, sidecar.WriteStatusFile(filepath.Join(m.dir, "status.json"), m.server.Info()))
}

func (m *machine) stop() { check(m.t, errors.Join(m.server.Close(), m.node.Close())) }

// listener records what a World tells, such as "state:a=1 state:b=gone" or "map.changing".
type listener struct {
	*remote.World
	t     *testing.T
	mu    sync.Mutex
	told  []string
	check func()
}

func (m *machine) world(opts remote.Options) *listener {
	l := &listener{t: m.t}
	note := func(what string) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.told = append(l.told, what); l.check != nil {
			l.check()
		}
	}
	var err error
	l.World, err = remote.Connect(m.t.Context(), remote.WorldOptions{
		Options: opts,
		Find:    func() (remote.Endpoint, error) { return remote.ReadStatus(filepath.Join(m.dir, "status.json")) },
		OnChange: func(changes []remote.Entry) {
			var words []string
			for _, e := range changes {
				if words = append(words, e.Key+"="+e.Value.String()); e.Erased {
					words[len(words)-1] = e.Key + "=gone"
				}
			}
			note(strings.Join(words, " "))
		},
		OnNotification: func(n remote.Notification) {
			if n.Method != "authority.changed" {
				note(n.Method)
			}
		},
		OnConnection: func(err error) { note(fmt.Sprint("connected:", err == nil)) },
	})
	check(m.t, err)
	m.t.Cleanup(func() { check(m.t, l.Close()) })
	check(m.t, l.Call(m.t.Context(), "room.enter", nil, nil))
	same(m.t, l.next(2)[:2], []string{"room.changing", "map.changing"})
	return l
}

// next waits until it has been told n things, and returns all since the last call.
func (l *listener) next(n int) []string {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		l.mu.Lock()
		told, over := l.told, len(l.told) >= n || time.Now().After(deadline)
		if over {
			l.told = nil
		}
		if l.mu.Unlock(); over {
			return told
		}
	}
}

func (l *listener) hears(want ...string) {
	l.t.Helper()
	same(l.t, l.next(len(want)), want)
}

func (l *listener) has(key string) string {
	if e, found := l.Get(key); found {
		return e.Value.String()
	}
	return "nothing"
}

func TestAWriteShowsAtOnceAndGoesBackIfItIsRefused(t *testing.T) {
	for _, opts := range []remote.Options{{}, {JSON: true}} {
		ctx, w := t.Context(), startMachine(t).world(opts)
		first, second := w.Set(ctx, "state:a", 1), w.Set(ctx, "state:a", 2)
		same(t, w.has("state:a"), "2")
		check(t, errors.Join(first.Wait(ctx, nil), second.Wait(ctx, nil)))
		w.hears("state:a=1", "state:a=2") // with no echo

		refused := w.Batch(ctx, remote.Entry{Key: "state:a"}, remote.Entry{Key: "player:pos:a", Value: value.Value{3}})
		wantReason(t, refused.Wait(ctx, nil), "invalid")
		same(t, []any{w.has("state:a"), w.Keys("")}, []any{"2", []string{"state:a"}})
		w.hears("state:a=gone player:pos:a=3", "state:a=2 player:pos:a=gone")

		check(t, w.Erase(ctx, "state:a").Wait(ctx, nil))
		w.hears("state:a=gone")
	}
}

func TestCommitsAndSnapshotsAreWholeBeforeAnyoneIsTold(t *testing.T) {
	ctx, m := t.Context(), startMachine(t)
	writer, reader := m.world(remote.Options{}), m.world(remote.Options{})
	const keys = 3000 // many pages
	reader.mu.Lock()
	reader.check = func() {
		if n := len(reader.Keys("world:sky:")); n != 0 && n != keys {
			t.Errorf("a listener saw %d keys", n)
		}
	}
	reader.mu.Unlock()
	entries := make([]remote.Entry, keys)
	for i := range entries {
		entries[i] = remote.Entry{Key: fmt.Sprint("world:sky:", i), Value: value.Value{1}}
	}
	check(t, writer.Set(ctx, "state:wide", 1).Wait(ctx, nil))
	check(t, writer.Batch(ctx, entries...).Wait(ctx, nil))
	same(t, strings.Count(reader.next(2)[1], "=1"), keys)
	for mapID, change := range []string{"=gone", "=1"} {
		check(t, reader.Call(ctx, "map.enter", map[string]any{"map": []string{"cave", "default"}[mapID]}, nil))
		same(t, len(reader.Keys("")), 1+mapID*keys)
		told := reader.next(2)
		same(t, []any{len(told), told[0], strings.Count(told[1], change)}, []any{2, "map.changing", keys})
	}
}

func TestAWorldFindsItsRestartedNodeAndGoesBackToWhereItWas(t *testing.T) {
	ctx, m := t.Context(), startMachine(t)
	w := m.world(remote.Options{Game: true})
	check(t, w.Call(ctx, "room.create", map[string]any{"name": "Castle"}, nil))
	check(t, w.Call(ctx, "map.enter", map[string]any{"map": "cave"}, nil))
	for _, key := range []string{"world:sky:time", "player:pos:me", "player:pos:dropped"} {
		check(t, w.Set(ctx, key, 1).Wait(ctx, nil))
	}
	check(t, w.Erase(ctx, "player:pos:dropped").Wait(ctx, nil))
	check(t, w.Call(ctx, "stream.focus", map[string]any{"position": []int{0, 0, 0}, "near": 0, "far": 0}, nil))
	same(t, w.next(8)[7], "chunk.loaded")
	room, _ := w.Place()

	m.server.Close()
	w.hears("chunk.unloaded", "connected:false")
	m.stop()
	if err := w.Set(ctx, "world:sky:time", 2).Wait(ctx, nil); !errors.Is(err, remote.ErrClosed) {
		t.Errorf("a write with no node gave %v", err)
	}
	same(t, w.has("world:sky:time"), "1")
	m.start()
	w.hears("world:sky:time=2", "world:sky:time=1", "connected:true", "chunk.loaded")

	other := m.world(remote.Options{})
	same(t, other.Keys(""), []string{"player:pos:me"})
	check(t, other.Call(ctx, "map.enter", map[string]any{"map": "cave"}, nil))
	check(t, other.Set(ctx, "world:sky:time", 3).Wait(ctx, nil))
	w.hears("world:sky:time=3")
	at, mapID := w.Place()
	same(t, []string{at, mapID}, []string{room, "cave"})

	check(t, m.node.Leave(room, node.LeaveOptions{}))
	w.hears("chunk.unloaded", "player:pos:me=gone world:sky:time=gone", "room.changing")
}

func TestAReconnectionEndsTheEntitiesAndOverwritesNothingNewer(t *testing.T) {
	ctx, m := t.Context(), startMachine(t)
	w := m.world(remote.Options{Game: true})
	check(t, w.Set(ctx, "ball", 1).Wait(ctx, nil))
	check(t, w.Call(ctx, "promote", map[string]any{"key": "ball"}, nil))
	check(t, w.Set(ctx, "world:bots:registry:wolf", 1).Wait(ctx, nil))
	check(t, w.Call(ctx, "stream.focus", map[string]any{"position": []int{0, 0, 0}, "near": 0, "far": 0}, nil))
	w.hears("ball=1", "world:bots:registry:wolf=1", "entity.registered", "chunk.loaded")

	check(t, m.server.Close())
	w.hears("entity.destroyed", "chunk.unloaded", "connected:false")
	view, err := m.node.NewView(node.ViewOptions{})
	check(t, err)
	check(t, view.EnterRoom(ctx, m.node.Home()))
	_, err = view.Set(ctx, "ball", 99)
	check(t, err)
	m.stop()
	m.start()
	w.hears("connected:true", "ball=99", "entity.registered", "chunk.loaded")
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func TestKeysTakenWhileTheNodeWasAwayAreLeftAlone(t *testing.T) {
	ctx, anas, bos := t.Context(), (&machine{t: t, online: true}).setUp(), (&machine{t: t, online: true}).setUp()
	ana, bo := anas.world(remote.Options{Game: true}), bos.world(remote.Options{Game: true})
	var made struct {
		Invite string `json:"invite"`
	}
	check(t, ana.Call(ctx, "room.create", map[string]any{"name": "Castle"}, nil))
	check(t, ana.Call(ctx, "invite.create", nil, &made))
	check(t, bo.Call(ctx, "room.join", map[string]any{"invite": made.Invite}, nil))
	keys := []string{"ball", "score", "world:bots:pos:wolf", "untouched"}
	values := func(l *listener) (all string) {
		for _, key := range keys {
			all += l.has(key)
		}
		return all
	}
	for _, key := range keys {
		check(t, bo.Set(ctx, key, 1).Wait(ctx, nil))
	}
	eventually(t, "bo's keys", func() bool { return values(ana) == "1111" })

	bos.stop()
	eventually(t, "bo to go", func() bool { return ana.has("untouched") == "nothing" })
	for _, key := range keys[:3] {
		check(t, ana.Set(ctx, key, 2).Wait(ctx, nil))
	}
	check(t, ana.Call(ctx, "promote", map[string]any{"key": "score"}, nil))

	// So that bo's game is back well before its node has found ana's.
	check(t, anas.node.Block(bos.node.ID()))
	bos.start()
	room, _ := bo.Place()
	tool := bos.world(remote.Options{})
	eventually(t, "bo's game", func() bool {
		var status remote.RoomStatus
		check(t, tool.Call(ctx, "room.status", map[string]any{"room": room}, &status))
		return status.Simulator == bos.node.ID()
	})
	check(t, anas.node.Block())

	eventually(t, "bo's return", func() bool { return bo.Set(ctx, "back", 1).Wait(ctx, nil) == nil })
	eventually(t, "agreement", func() bool { return ana.has("back") == "1" && values(ana) == values(bo) })
	same(t, values(ana), "2221")
}

func TestOfficesAndClaimsEndWithTheConnectionAndComeBackAfterTheKeys(t *testing.T) {
	m := startMachine(t)
	told, ready := make(chan string, 16), make(chan struct{})
	var w *remote.World
	w, err := remote.Connect(t.Context(), remote.WorldOptions{
		Options: remote.Options{Game: true},
		Find:    func() (remote.Endpoint, error) { return remote.ReadStatus(filepath.Join(m.dir, "status.json")) },
		OnNotification: func(n remote.Notification) {
			<-ready
			var p struct{ Map, Simulator, Holder string }
			check(t, n.Decode(&p))
			if _, found := w.Get("state:meanwhile"); p.Map == "" && (n.Method == "authority.changed" || n.Method == "claim.changed") {
				told <- fmt.Sprintf("%s held:%v fresh:%v", n.Method, p.Simulator+p.Holder != "", found)
			}
		},
	})
	check(t, err)
	close(ready)
	defer w.Close()
	check(t, w.Call(t.Context(), "room.enter", nil, nil))
	check(t, w.Call(t.Context(), "claim", map[string]any{"name": "sword"}, nil))
	same(t, []string{<-told, <-told}, []string{"authority.changed held:true fresh:false", "claim.changed held:true fresh:false"})

	check(t, m.server.Close())
	same(t, []string{<-told, <-told}, []string{"authority.changed held:false fresh:false", "claim.changed held:false fresh:false"})
	tool, err := m.node.NewView(node.ViewOptions{Tool: true})
	check(t, err)
	check(t, tool.EnterRoom(t.Context(), m.node.Home()))
	_, err = tool.Set(t.Context(), "state:meanwhile", 1)
	check(t, errors.Join(err, m.node.Close()))
	m.start()
	same(t, <-told, "authority.changed held:true fresh:true")
}

func TestAMoveMadeAsTheConnectionReturnsIsFollowed(t *testing.T) {
	m := startMachine(t)
	moved, ready := make(chan *remote.Call, 1), make(chan struct{})
	var w *remote.World
	w, err := remote.Connect(t.Context(), remote.WorldOptions{
		Find: func() (remote.Endpoint, error) { return remote.ReadStatus(filepath.Join(m.dir, "status.json")) },
		OnConnection: func(err error) {
			if <-ready; err == nil {
				moved <- w.Start(t.Context(), "map.enter", map[string]any{"map": "cave"})
			}
		},
	})
	check(t, err)
	close(ready)
	defer w.Close()
	check(t, w.Call(t.Context(), "room.enter", nil, nil))
	for i := range 500 { // so that the move overtakes the first snapshot
		w.Set(t.Context(), fmt.Sprint("state:", i), make([]byte, 20_000))
	}
	check(t, w.Set(t.Context(), "state:last", 1).Wait(t.Context(), nil))
	m.stop()
	m.start()
	check(t, (<-moved).Wait(t.Context(), nil))
	_, mapID := w.Place()
	same(t, mapID, "cave")
}

func TestADealerComesBackThoughItsKeyHasAnothersPrivateValue(t *testing.T) {
	ctx, anas, dealers := t.Context(), (&machine{t: t, online: true}).setUp(), (&machine{t: t, online: true}).setUp()
	ana, dealer := anas.world(remote.Options{Game: true}), dealers.world(remote.Options{Game: true})
	var made struct {
		Invite string `json:"invite"`
	}
	const table = `route = [{prefix = "aim:", channel = "realtime", role = "", map_scope = "", author = ["aim:"], read = "author"}]`
	check(t, dealer.Call(ctx, "room.create", map[string]any{"name": "Casino", "routes": table}, nil))
	check(t, dealer.Call(ctx, "invite.create", nil, &made))
	check(t, ana.Call(ctx, "room.join", map[string]any{"invite": made.Invite}, nil))
	taken, untouched := "aim:"+anas.node.ID(), "aim:"+anas.node.ID()+":untouched"
	check(t, dealer.SetPrivate(ctx, taken, 1).Wait(ctx, nil))
	check(t, dealer.SetPrivate(ctx, untouched, 1).Wait(ctx, nil))
	eventually(t, "the deal", func() bool { return ana.has(taken)+ana.has(untouched) == "11" })

	dealers.stop()
	eventually(t, "the dealer to go", func() bool { return ana.has(untouched) == "nothing" })
	check(t, ana.Set(ctx, taken, 2).Wait(ctx, nil))
	dealers.start()
	eventually(t, "the dealer's return", func() bool { return dealer.Set(ctx, "back", 1).Wait(ctx, nil) == nil })
	eventually(t, "all that it has sent", func() bool { return ana.has("back") == "1" && dealer.has(taken) == "nothing" })
	same(t, ana.has(taken)+ana.has(untouched), "21")
}
