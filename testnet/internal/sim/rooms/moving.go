package rooms

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/value"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// This file is a history of realtime keys on poor lines. Games move things, stop them, erase them and change their focus, on budgets that
// have them slow their peers or turn to a host. Datagrams are lost, repeated and reordered, links are cut, and the host dies.

// The features that it adds.
const (
	Repeated        sim.Feature = "datagrams that came twice, or late"
	Forwarded       sim.Feature = "packets forwarded by a host"
	Slowed          sim.Feature = "links slowed by a budget"
	Refocused       sim.Feature = "changes of focus"
	Erases          sim.Feature = "erases of a moving key"
	ForwarderDeaths sim.Feature = "deaths of a host that was forwarding"
	RatesChecked    sim.Feature = "rates held to a focus"
)

const (
	moveInterval = 50 * time.Millisecond
	// Things are either at the origin, or this far along x. A focus holds one of the two places.
	farSide = 1000
)

type movingWorld struct {
	*world
	host   *machine // or nil
	things map[string]*thing
	moving bool
	shown  map[sighting]*shown
}

// thing is a key that one game writes. Each of its values and erases has a higher serial number than the last.
type thing struct {
	key     string
	by      *game
	x       float64
	resting bool
	last    string // its value, or "" if it has none
	erases  []int
	writes  int
}

type sighting struct {
	by  *game
	key string
}

// shown is what a game has been told of a thing since it last loaded.
type shown struct {
	serial, changes int
	erasedAt        int // the serial of an erase that it has been told of
}

// RunMoving plays the history of realtime keys that a seed stands for.
func RunMoving(seed uint64) sim.Result {
	m := &movingWorld{world: newWorld(seed), things: map[string]*thing{}, shown: map[sighting]*shown{}}
	m.script = m
	return m.Try(func() {
		m.populate()
		m.pass(2 * time.Second)
		for range 2 {
			m.moving = true
			m.move()
			sim.Pick(m.Random, m.scramble, m.scramble, m.killForwarder, m.holdFocus)()
			m.moving = false
			m.checkLastValues()
		}
	})
}

func (m *movingWorld) populate() {
	m.network = newNetwork(m.world)
	m.network.remote = true
	for i, name := range machineNames[:3+m.Random.IntN(3)] {
		id := roles.NewIdentity(sha256.Sum256(fmt.Append(nil, m.Random.Uint64())))
		m.machines = append(m.machines, &machine{
			name: name, index: i, id: id, member: id.Member(), store: state.MemoryStore(state.Retention{}), willing: true, syncTime: time.Millisecond,
			upload: sim.Pick[int64](m.Random, 0, 4<<10, 8<<10),
		})
	}
	if m.Chance(60) {
		m.host = m.machines[0]
		m.host.dedicated, m.host.upload = true, 0
	}
	m.found(m.machines, func(u *state.Update) {
		for _, other := range m.machines[1:] {
			sim.Must(u.Change(roles.Change{Kind: roles.SetRole, Member: other.member, Role: routes.Peer}))
		}
	})
	m.logf("latency is up to %v, %d%% of gossip is lost, and the host is %v", m.network.latency, m.network.loss, m.host)
	for _, each := range m.machines {
		m.start(each)
	}
}

func (m *movingWorld) started(n *node) {
	if n.dedicated {
		return
	}
	g := n.attach(false)
	g.enter(mapIDs[0])
	for i := range 2 {
		key := fmt.Sprint(g.positionKey(), ":", i)
		m.things[key] = &thing{key: key, by: g, x: float64(i * farSide)}
	}
}

func (*movingWorld) stepped(*node, engine.Effects) {}

func (m *movingWorld) games() (games []*game) {
	for _, n := range m.running() {
		games = append(games, n.games...)
	}
	return games
}

func (m *movingWorld) thingsOf(g *game) []*thing {
	return []*thing{m.things[g.positionKey()+":0"], m.things[g.positionKey()+":1"]}
}

// move has each game write its things at every frame, for as long as the world is moving.
func (m *movingWorld) move() {
	if !m.moving {
		return
	}
	for _, g := range m.games() {
		g.node.after(m.upTo(moveInterval/4), func() {
			for _, t := range m.thingsOf(g) {
				if !t.resting {
					m.write(t, sim.Must(value.From([]float64{t.x, 0, 0, float64(m.ledger.next())})))
				}
			}
		})
	}
	m.at(m.clock+moveInterval, m.move)
}

// write erases a thing if v is nil.
func (m *movingWorld) write(t *thing, v value.Value) {
	if t.by.in("") {
		sim.Must(t.by.view.Set(keyspace.Write{Key: t.key, Value: v}, func(error) {}))
		t.last, t.writes = string(v), t.writes+1
	}
}

func (m *movingWorld) focus(g *game, focus *fanout.Sphere) {
	g.node.do(func() {
		m.logf("%s focuses on %v", g, focus)
		m.Tally[Refocused]++
		g.node.SetFocus(g.view, focus)
	})
}

// scramble is a few seconds of everything at once.
func (m *movingWorld) scramble() {
	for range 25 {
		g := sim.Pick(m.Random, m.games()...)
		switch t, roll := sim.Pick(m.Random, m.thingsOf(g)...), m.Random.IntN(20); {
		case roll < 5:
			t.resting = !t.resting
		case roll < 11:
			g.node.do(func() {
				m.logf("%s erases %s", g, t.key)
				m.Tally[Erases]++
				t.erases, t.resting = append(t.erases, m.ledger.next()), m.Chance(60)
				m.write(t, nil)
			})
		case roll < 13:
			t.x = farSide - t.x
		case roll < 18:
			m.focus(g, sim.Pick(m.Random, nil, &fanout.Sphere{Radius: 10}, &fanout.Sphere{Centre: [3]float64{farSide}, Radius: 10}))
		case roll < 19:
			sim.Pick(m.Random, m.running()...).stall(m.upTo(time.Second))
		default:
			if links := g.node.links.all(); len(links) > 0 && !g.node.stalled() {
				g.node.step(sim.Pick(m.Random, links...).close)
			}
		}
		m.pass(m.upTo(250 * time.Millisecond))
	}
	m.noteSlowed()
}

func (m *movingWorld) noteSlowed() {
	for _, n := range m.running() {
		if slices.ContainsFunc(n.links.all(), func(l *link) bool { return l.outlet.Status().Slowed > 0 }) {
			m.Tally[Slowed]++
		}
	}
}

// count has everything move for a while, and then gives visit how many changes each game has had of each other game's things.
func (m *movingWorld) count(d time.Duration, visit func(g *game, t *thing, changes, writes int)) {
	for _, t := range m.things {
		t.writes = 0
	}
	for _, s := range m.shown {
		s.changes = 0
	}
	m.pass(d)
	for _, g := range m.games() {
		for _, other := range m.games() {
			for _, t := range m.thingsOf(other) {
				if other != g {
					visit(g, t, m.sight(g, t.key).changes, t.writes)
				}
			}
		}
	}
}

func (m *movingWorld) wakeAll() {
	for _, t := range m.things {
		t.resting = false
	}
	m.pass(2 * time.Second)
}

// killForwarder ends the host, and sees that keys which are still in motion arrive without it.
func (m *movingWorld) killForwarder() {
	m.wakeAll()
	if m.host == nil {
		return
	}
	for _, n := range m.running() {
		if slices.ContainsFunc(n.links.all(), func(l *link) bool { return l.outlet.Status().Via == m.host.member }) {
			m.Tally[ForwarderDeaths]++
		}
	}
	loss := m.network.loss
	m.network.loss = 0
	m.logf("%s dies", m.host)
	m.host.run.kill(m.Chance(50))
	m.pass(2 * time.Second)
	m.count(2500*time.Millisecond, func(g *game, t *thing, changes, _ int) {
		if changes == 0 {
			sim.Failf("keys go directly once their forwarder has died", "%s has had no change of %s", g, t.key)
		}
	})
	m.network.loss = loss
	m.start(m.host)
}

// holdFocus has everyone focus on the origin, over lines that lose nothing.
func (m *movingWorld) holdFocus() {
	loss := m.network.loss
	m.network.loss = 0
	defer func() { m.network.loss = loss }()
	for _, g := range m.games() {
		m.focus(g, &fanout.Sphere{Radius: 10})
	}
	m.wakeAll()
	m.count(2*time.Second, func(g *game, t *thing, changes, writes int) {
		unhindered := t.by.node.upload == 0
		switch {
		case t.x == farSide && (changes > 5 || unhindered && changes < 3):
			sim.Failf("a key outside the focus comes twice a second", "%s has had %d changes of %s in 2 s", g, changes, t.key)
		case t.x == 0 && unhindered && changes < 2*writes/3: // one that has been overtaken is not shown
			sim.Failf("a key in the focus comes at its full rate", "%s has had %d of %d changes of %s", g, changes, writes, t.key)
		}
		m.Tally[RatesChecked]++
	})
	m.noteSlowed()
}

func (m *movingWorld) sight(g *game, key string) *shown {
	if m.shown[sighting{g, key}] == nil {
		m.shown[sighting{g, key}] = new(shown)
	}
	return m.shown[sighting{g, key}]
}

func (m *movingWorld) heard(g *game, e event.Event) {
	changed, _ := e.(event.Changed)
	for _, c := range changed.Changes {
		t := m.things[c.Key]
		if t == nil {
			continue
		}
		s := m.sight(g, c.Key)
		if c.Value == nil { // which may be only the end of a link, unless it has been erased since
			if at, _ := slices.BinarySearch(t.erases, s.serial); at < len(t.erases) {
				s.erasedAt = t.erases[at]
			}
			continue
		}
		var numbers []float64
		sim.Must(0, c.Value.Decode(&numbers))
		switch serial := int(numbers[3]); {
		case serial < s.erasedAt:
			sim.Failf("no erased key comes back", "%s is shown number %d of %s, which was erased at %d", g, serial, c.Key, s.erasedAt)
		case serial < s.serial:
			sim.Failf("a key never goes back to an earlier value", "%s is shown number %d of %s after %d", g, serial, c.Key, s.serial)
		default:
			s.serial, s.changes = serial, s.changes+1
		}
	}
}

// checkLastValues gives a lost frame two heartbeats to be missed, after any stall and any hold.
func (m *movingWorld) checkLastValues() {
	m.pass(4 * time.Second)
	for _, g := range m.games() {
		m.checkMirror(g, nil)
		for _, other := range m.games() {
			for _, t := range m.thingsOf(other) {
				if g.mirror[t.key] != t.last {
					sim.Failf("everyone ends on the last value", "%s has %s for %s; want %s", g, value.Value(g.mirror[t.key]), t.key, value.Value(t.last))
				}
			}
		}
	}
}
