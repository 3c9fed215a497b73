package rooms

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/engine/subscription"
	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/value"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// noWait has a queue's Next return at once if it has no event.
var noWait = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// game is one program that has a view. It makes its calls in order, as a node.View does, and mirrors every key from its events.
type game struct {
	node   *node
	id     uint64
	tool   bool
	guest  *roles.Identity // nil if it is the node's own
	events *subscription.Queue
	view   *view.View // nil until it has entered

	calls   []call
	waiting bool // a call has yet to return
	closing bool

	mirror, loading map[string]string
	simulates       map[string]bool // by scope, as it has been told
	player
}

// call is something that a game is yet to do. One that is no write waits for the earlier writes.
type call struct {
	write bool
	make  func()
}

func (g *game) String() string { return fmt.Sprintf("%s/%d", g.node, g.id) }

func (n *node) attach(tool bool) *game {
	w := n.world
	w.ledger.games++
	g := &game{node: n, id: w.ledger.games, tool: tool, simulates: map[string]bool{}, player: newPlayer()}
	g.events = subscription.New(context.Background(), func(use func(*subscription.Room, *keyspace.Reading)) { n.Read(g.id, use) }, subscription.OwnLimits)
	sim.Must(g.events.Watch("", false))
	n.games = append(n.games, g)
	return g
}

// turn reads the game's events, makes its next call if it can, and reports whether it did.
func (g *game) turn() bool {
	for e, err := g.events.Next(noWait); err == nil; e, err = g.events.Next(noWait) {
		g.hear(e)
	}
	g.takeResults()
	if g.waiting || len(g.calls) == 0 || !g.calls[0].write && g.view != nil && !g.view.Idle() {
		return false
	}
	next := g.calls[0]
	g.calls = g.calls[1:]
	next.make()
	return true
}

func (g *game) hear(e event.Event) {
	w := g.node.world
	if g.guest != nil && g.view != nil && g.view.Left && g.node.Presence.Members().Role(g.member()) == routes.None {
		g.expelled()
	}
	if g.guest != nil && g.view == nil {
		return
	}
	switch e := e.(type) {
	case event.Changed:
		if e.First {
			g.loading = map[string]string{}
		}
		into := g.mirror
		if e.Snapshot {
			into = g.loading
		}
		for _, c := range e.Changes {
			if c.Value == nil {
				delete(into, c.Key)
			} else {
				into[c.Key] = string(c.Value)
			}
		}
	case event.Loaded:
		g.mirror = maps.Clone(g.loading)
		w.checkLoaded(g)
	case event.MapChanging:
		maps.DeleteFunc(g.simulates, func(scope string, _ bool) bool { return scope != "" })
	case event.AuthorityChanged:
		was := g.simulates[e.Map]
		g.simulates[e.Map] = !g.tool && e.Simulator == g.memberID()
		if g.simulates[e.Map] && !was {
			w.checkNewSimulator(g, e.Map)
			if g.guest != nil {
				w.Tally[GuestSimulators]++
			}
		}
	case event.ClaimChanged:
		g.claimChanged(e)
	}
	w.script.heard(g, e)
}

// in reports whether the game has entered a scope.
func (g *game) in(scope string) bool { return g.view != nil && g.view.In(scope) }

// then queues a call that is no write, and that is made only if the game is in the room by then.
func (g *game) then(do func()) {
	g.calls = append(g.calls, call{make: func() {
		if g.in("") {
			do()
		}
	}})
}

// enter queues a move.
func (g *game) enter(mapID string) {
	n, ctx := g.node, context.Background()
	arrived := func(err error) {
		if g.waiting = false; g.guest == nil || n.Presence.Members().Role(g.member()) != routes.None {
			sim.Must(0, err)
		}
	}
	g.calls = append(g.calls, call{make: func() {
		g.waiting = true
		n.Load(ctx, mapID, func(mapID string, err error) {
			n.after(0, func() {
				n.world.logf("%s enters %s: %v", g, mapID, err)
				switch {
				case err != nil: // its first sync is getting nowhere
					g.waiting = false
				case g.view == nil:
					g.view = n.Enter(ctx, engine.Entrant{ID: g.id, Game: !g.tool, Principal: g.member(), Guest: g.guest, Events: g.events}, mapID, arrived)
				default:
					if mapID != g.view.Map {
						g.forgetClaims(g.view.Map)
					}
					n.EnterMap(ctx, g.view, mapID, arrived)
				}
			})
		})
	}})
}

// close queues the game's end.
func (g *game) close() {
	if g.closing {
		return
	}
	g.closing = true
	g.calls = append(g.calls, call{make: func() {
		n := g.node
		n.world.logf("%s closes", g)
		if g.view != nil {
			n.Leave(g.view)
		}
		g.view, g.calls = nil, nil
		n.games = slices.DeleteFunc(slices.Clone(n.games), func(other *game) bool { return other == g })
	}})
}

// set queues a write, and tells accepted, which may be nil, if the gate lets it pass.
func (g *game) set(key string, v int, accepted func()) {
	g.calls = append(g.calls, call{write: true, make: func() {
		if !g.in("") {
			return
		}
		_, err := g.view.Set(keyspace.Write{Key: key, Value: sim.Must(value.From(v))}, func(error) {})
		if err != nil && !errors.Is(err, roles.Forbidden) {
			panic(err)
		}
		if err == nil && accepted != nil {
			accepted()
		}
	}})
}

// sees reports whether a key is both in the game's mirror and readable on its node.
func (g *game) sees(key string) bool { return g.mirror[key] != "" && g.node.holds(g.view.Map, key) }

func (g *game) role() routes.Role {
	return min(g.node.Presence.Role(), g.node.Presence.Members().Role(g.member()))
}
