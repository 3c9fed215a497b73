package testnet_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

// game is a view that watches every key and keeps a mirror, as a client would.
// It fails the test on any event that breaks the rules of a load.
type game struct {
	*node.View
	t *testing.T

	paused sync.Mutex // held to stop it reading

	mu          sync.Mutex
	room, mapID string
	mirror      map[string]event.Entry
	loading     map[string]event.Entry // nil unless a snapshot is arriving
	loaded      bool
	loads       int
	events      []event.Event
	inspect     func(mirror map[string]event.Entry, e event.Event) // called once each event is applied
}

func share(t *testing.T, n int, table string) *harness.Net {
	t.Helper()
	t.Parallel()
	net := harness.New(t, n, harness.Options{})
	net.Share(table)
	return net
}

func roomOf(t *testing.T, net *harness.Net, p *harness.Peer) *node.Room {
	t.Helper()
	return must(p.Node().Room(net.Room))
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func play(t *testing.T, net *harness.Net, p *harness.Peer) *game {
	t.Helper()
	return playIn(t, p, roomOf(t, net, p))
}

func playAll(t *testing.T, net *harness.Net) (games []*game) {
	t.Helper()
	for _, p := range net.Peers {
		games = append(games, play(t, net, p))
	}
	return games
}

func playIn(t *testing.T, p *harness.Peer, room *node.Room) *game {
	t.Helper()
	g := newGame(t, p)
	must(g.Watch(t.Context(), ""))
	g.enterRoom(room)
	return g
}

// newGame returns one that is in no room, and has no watch yet.
func newGame(t *testing.T, p *harness.Peer) *game {
	return gameOn(t, must(p.Node().NewView(node.ViewOptions{})))
}

// gameOn takes over a view.
func gameOn(t *testing.T, v *node.View) *game {
	g := &game{View: v, t: t}
	var reader sync.WaitGroup
	reader.Go(g.read)
	t.Cleanup(func() {
		g.Close()
		reader.Wait()
	})
	return g
}

func (g *game) read() {
	for {
		g.paused.Lock()
		g.paused.Unlock() //nolint:staticcheck // it only waits for the pause to end
		e, err := g.Next(g.t.Context())
		if err != nil {
			return
		}
		g.mu.Lock()
		if err := g.apply(e); err != nil {
			g.t.Errorf("%v: %.300v", err, e)
		}
		if g.events = append(g.events, e); g.inspect != nil {
			g.inspect(g.mirror, e)
		}
		g.mu.Unlock()
	}
}

func (g *game) apply(e event.Event) error {
	switch e := e.(type) {
	case event.RoomChanging:
		g.room, g.mapID, g.loaded, g.loading, g.mirror = e.Room, "", false, nil, nil
	case event.MapChanging:
		g.mapID, g.loaded, g.loading, g.mirror = e.Map, false, nil, nil
	case event.Loaded:
		if e.Room != g.room || e.Map != g.mapID || g.loading == nil {
			return errors.New("the end of a load that is not under way")
		}
		g.mirror, g.loading, g.loaded = g.loading, nil, true
		g.loads++
	case event.Changed:
		if e.Room != g.room || e.Map != g.mapID {
			return fmt.Errorf("state from elsewhere while in map %q", g.mapID)
		}
		if e.First {
			g.loading = map[string]event.Entry{}
		}
		if e.Snapshot != (g.loading != nil) || !e.Snapshot && !g.loaded {
			return errors.New("a snapshot and changes are mixed")
		}
		into := g.mirror
		if e.Snapshot {
			into = g.loading
		}
		for _, c := range e.Changes {
			if into[c.Key] = c; c.Value == nil {
				delete(into, c.Key)
			}
		}
	}
	return nil
}

func (g *game) enterRoom(room *node.Room) {
	g.t.Helper()
	g.ok(g.EnterRoom(g.t.Context(), room))
	g.ok(g.Drain(g.t.Context()))
}

func (g *game) enter(mapID string) {
	g.t.Helper()
	g.ok(g.EnterMap(g.t.Context(), mapID))
	g.ok(g.Drain(g.t.Context()))
}

func (g *game) ok(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

func (g *game) set(key string, v any) routes.Channel {
	g.t.Helper()
	channel, err := g.Set(g.t.Context(), key, v)
	g.ok(err)
	return channel
}

func (g *game) erase(key string) {
	g.t.Helper()
	g.ok(g.Erase(g.t.Context(), key))
}

// get returns a key's entry; its value is nil if there is none.
func (g *game) get(key string) event.Entry {
	g.t.Helper()
	e, _, err := g.Get(g.t.Context(), key)
	g.ok(err)
	return e
}

func (g *game) state() map[string]event.Entry {
	g.mu.Lock()
	defer g.mu.Unlock()
	return maps.Clone(g.mirror)
}

func (g *game) mirrored(key string) event.Entry {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.mirror[key]
}

func (g *game) onEvent(inspect func(map[string]event.Entry, event.Event)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inspect = inspect
}

const absent = "(absent)"

func text(e event.Entry) string {
	if e.Value == nil {
		return absent
	}
	return e.Value.String()
}

func (g *game) compare(key, json string) error {
	g.t.Helper()
	if got, mirrored := text(g.get(key)), text(g.mirrored(key)); got != json || mirrored != json {
		return fmt.Errorf("%s is %.60s, and %.60s in the mirror; want %.60s", key, got, mirrored, json)
	}
	return nil
}

// sees waits until both Get and the mirror have the value, given as JSON.
func (g *game) sees(key, json string) event.Entry {
	g.t.Helper()
	harness.Eventually(g.t, func() error { return g.compare(key, json) })
	return g.get(key)
}

// has is sees without the wait.
func (g *game) has(key, json string) event.Entry {
	g.t.Helper()
	g.ok(g.Drain(g.t.Context()))
	g.ok(g.compare(key, json))
	return g.get(key)
}

func (g *game) history() []event.Event {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.events)
}

// changesTo returns every value that the game was told for a key, snapshots included.
func (g *game) changesTo(key string) (told []string) {
	for _, e := range g.history() {
		if changed, ok := e.(event.Changed); ok {
			for _, c := range changed.Changes {
				if c.Key == key {
					told = append(told, text(c))
				}
			}
		}
	}
	return told
}

func (g *game) hears(want event.Event) {
	g.t.Helper()
	harness.Eventually(g.t, func() error {
		for _, e := range g.history() {
			if _, changed := e.(event.Changed); !changed && e == want {
				return nil
			}
		}
		return fmt.Errorf("no event %#v", want)
	})
}

func (g *game) hearsRejected(key string) (found event.Rejected) {
	g.t.Helper()
	harness.Eventually(g.t, func() error {
		for _, e := range g.history() {
			if r, ok := e.(event.Rejected); ok && r.Key == key {
				found = r
				return nil
			}
		}
		return fmt.Errorf("%s was not rejected", key)
	})
	return found
}

var marks struct {
	sync.Mutex
	n int
}

// flush returns once everything that g has sent room-wide so far has reached the others.
func (g *game) flush(others ...*game) {
	g.t.Helper()
	marks.Lock()
	marks.n++
	mark := marks.n
	marks.Unlock()
	g.set("player:state:mark", mark)
	for _, other := range others {
		other.sees("player:state:mark", fmt.Sprint(mark))
	}
}

func wantReason(t *testing.T, err error, reason node.Reason) {
	t.Helper()
	if !errors.Is(err, reason) {
		t.Fatalf("got the error %v (%q), want %q", err, node.ReasonOf(err), reason)
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func errOf[T any](_ T, err error) error { return err }

func group(peers ...*harness.Peer) []*harness.Peer { return peers }

// extendedTable is the default with the kinds of row that it lacks.
var extendedTable = routes.DefaultText() + `
[[route]]
prefix = "door:"
channel = "both"
role = "mod"
map_scope = ""
author = []

[[route]]
prefix = "ball:"
channel = "realtime"
role = ""
map_scope = "ball:"
author = []
promotable = true

[[route]]
prefix = "cursor:"
channel = "realtime"
role = ""
map_scope = ""
author = ["cursor:"]
`
