package rooms

import (
	"context"
	"fmt"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/messaging"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/value"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// This file is what games do, as the manual would have them do it: none waits for its own writes.

// players is the script of a whole room's history.
type players struct{}

func (players) started(n *node) {
	if w := n.world; !n.dedicated && w.Chance(90) {
		n.attach(w.Chance(15)).enter(sim.Pick(w.Random, mapIDs...))
	}
	for range n.guests {
		if n.world.Chance(50) {
			n.attachGuest()
		}
	}
}

func (players) stepped(*node, engine.Effects) {}

func (players) heard(g *game, e event.Event) {
	if m, is := e.(event.Message); is {
		g.receive(m)
	}
}

// player is the part of a game that claims names, sends messages and moves things about.
type player struct {
	asked, holds map[election.Name]bool
	heardUpTo    map[uint64]int // the last message from each game
	position     int            // the last value of its own realtime key, or 0
	results      []func()       // of its calls, which it takes once it has read the events that came before them
}

func newPlayer() player {
	return player{asked: map[election.Name]bool{}, holds: map[election.Name]bool{}, heardUpTo: map[uint64]int{}}
}

// note is the value of a message or a reply.
type note struct {
	Game   uint64 `cbor:"game"`
	Number int    `cbor:"number"`
	Wrote  string `cbor:"wrote"` // the key that its sender wrote just before, or ""
}

// durableKey returns a key that the default table stores in a scope.
func durableKey(scope string, name any) string {
	if scope == "" {
		return fmt.Sprint("state:", name)
	}
	return fmt.Sprint("world:sky:", name)
}

func foundingKeys(scope string) []string {
	return []string{durableKey(scope, "a"), durableKey(scope, "b"), durableKey(scope, "c")}
}

func swordOf(scope string) election.Name {
	return election.Name{Scope: scope, Name: durableKey(scope, "sword")}
}

func botKey(m *machine) string { return "world:bots:pos:" + m.name }

func (g *game) positionKey() string { return fmt.Sprint("player:pos:", g.id) }

func (g *game) takeResults() {
	for len(g.results) > 0 {
		result := g.results[0]
		g.results = g.results[1:]
		result()
	}
}

// play has the game do one thing.
func (g *game) play() {
	w := g.node.world
	if !g.in("") || g.closing || g.waiting || len(g.calls) > 0 {
		return
	}
	switch roll := w.Random.IntN(10); {
	case roll < 6:
		g.fight(swordOf(sim.Pick(w.Random, "", g.view.Map)))
	case roll < 8:
		g.send(sim.Pick(w.Random, messaging.ToRoom, messaging.ToMap, messaging.ToSimulator, messaging.ToRoomSimulator), w.Chance(50))
	case roll < 9:
		position := w.ledger.next()
		g.set(g.positionKey(), position, func() { g.position = position })
	default:
		g.placeBot()
	}
}

// fight claims a name, or writes under it and perhaps lets it go.
func (g *game) fight(name election.Name) {
	n, w := g.node, g.node.world
	switch {
	case g.holds[name]:
		if w.Chance(60) {
			key := durableKey(name.Scope, w.ledger.next())
			g.set(key, 1, func() { w.ledger.wroteUnder(g, name, key) })
		}
		if w.Chance(60) {
			g.then(func() {
				w.logf("%s releases %v", g, name)
				delete(g.holds, name)
				n.Leadership.Claims.Release(g.view, name.Name, func(bool) {})
			})
		}
	case !g.asked[name]:
		g.then(func() {
			g.asked[name] = true
			decided := func(answer event.ClaimChanged, err error) {
				g.results = append(g.results, func() { g.claimDecided(name, answer, err) })
			}
			if g.role() < routes.Peer || n.Leadership.Claims.Ask(g.view, name, decided) != nil {
				delete(g.asked, name)
			}
		})
	}
}

func (g *game) claimDecided(name election.Name, answer event.ClaimChanged, err error) {
	w := g.node.world
	w.logf("%s hears that %v is held by %s", g, name, w.nameOf(answer.Holder))
	delete(g.asked, name)
	if err == nil && (g.guest == nil || g.view != nil) { // which a ban may have ended
		g.holds[name] = true
		w.checkGrant(g, name)
		if g.guest != nil {
			w.Tally[GuestGrants]++
		}
	}
}

func (g *game) claimChanged(e event.ClaimChanged) {
	if name := (election.Name{Scope: e.Map, Name: e.Name}); g.holds[name] && e.Holder != g.memberID() {
		g.node.world.logf("%s loses %v", g, name)
		g.node.world.Tally[LostClaims]++
		delete(g.holds, name)
	}
}

func (g *game) forgetClaims(scope string) { delete(g.holds, swordOf(scope)) }

// writeNote queues a room-wide write, and returns the note that will tell of it.
func (g *game) writeNote() *note {
	n := &note{Game: g.id, Number: g.node.world.ledger.next()}
	key := durableKey("", n.Number)
	g.set(key, 1, func() { n.Wrote = key })
	return n
}

// send writes a key, and sends a message or a request that names it.
func (g *game) send(to string, request bool) {
	w, sent := g.node.world, g.writeNote()
	g.then(func() {
		w.logf("%s sends %+v to %s", g, *sent, to)
		g.waiting = true
		g.node.Messages.Send(context.Background(), g.view, messaging.Outgoing{
			To: to, Value: sim.Must(value.From(*sent)), Request: request, Over: func(error) {},
			Answered: func(from roles.Member, reply rpc.Response) {
				if request {
					g.results = append(g.results, func() { w.checkNote(g, w.machineOf(from), decodeNote(reply.Value), Replies) })
				}
			},
		}, func(error) { g.waiting = false })
	})
}

func (g *game) receive(m event.Message) {
	w, got := g.node.world, decodeNote(m.Value)
	if got.Number <= g.heardUpTo[got.Game] {
		sim.Failf("messages come once and in order", "%s gets %+v after number %d", g, got, g.heardUpTo[got.Game])
	}
	g.heardUpTo[got.Game] = got.Number
	w.checkNote(g, w.machineOf(sim.Must(roles.ParseMember(m.From))), got, Messages)
	if m.Request != 0 && !g.closing {
		reply := g.writeNote()
		g.then(func() { _ = g.node.Messages.Reply(g.view, m.Request, sim.Must(value.From(*reply))) }) // another game may have replied first
	}
}

func decodeNote(v value.Value) (n note) {
	sim.Must(0, v.Decode(&n))
	return n
}

// placeBot writes a kept key in the game's map, and as that map's simulator also a durable key that only it may write.
func (g *game) placeBot() {
	w := g.node.world
	key, position := botKey(g.node.machine), w.ledger.next()
	g.set(key, position, func() { w.ledger.wroteKept(g, key, position) })
	if g.simulates[g.view.Map] {
		g.set(fmt.Sprint("world:bots:registry:", position), 1, nil)
	}
}
