package rooms

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/engine/messaging"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/cells"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/value"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// This file is what games do to shared state.

var (
	chests = []string{"state:chest:a", "state:chest:b", "state:chest:c"} // values that only decisions set
	signs  = []string{"state:sign:a", "state:sign:b"}                    // values that plain writes set
	vaults = []string{"state:vault:a", "state:vault:b", "state:vault:c"} // counters between which only decisions move gold
	purses = []string{"state:purse:a", "state:purse:b", "state:purse:c"} // the same, for plain batches too
)

const (
	stock   = "state:stock" // a counter that lone bounded adds take from
	scores  = "state:score" // a counter that lone adds raise
	opening = 5             // what the stock, each vault and each purse start with

	maxUpdateTries = 3
)

// act has one of a machine's games do one thing.
func (s *sharedWorld) act(m *machine) {
	n := m.run
	if n == nil || n.exiting || n.stalled() || len(n.games) == 0 {
		return
	}
	g := sim.Pick(s.Random, n.games...)
	if !g.in(sharedMap) || g.waiting || s.books.unanswered[g] > 2 {
		return
	}
	n.step(func() {
		switch roll := s.Random.IntN(20); {
		case s.mining && s.Chance(50):
			s.dig(g)
		case roll < 6:
			s.update(g, s.some(chests), 1)
		case roll < 9:
			s.transfer(g, vaults, true)
		case roll < 10:
			s.submit(g, &deed{adds: []add{{key: stock, amount: -2, bounded: true}}}, nil)
		case roll < 13:
			s.transfer(g, purses, s.Chance(20))
		case roll < 15:
			s.score(g, s.Chance(30), nil)
		case roll < 17:
			s.submit(g, &deed{sets: []string{sim.Pick(s.Random, signs...)}}, nil)
		case roll < 19:
			s.dig(g)
		default:
			s.submit(g, &deed{sets: []string{fmt.Sprint("state:drop:", s.ledger.next())}, lifetime: time.Millisecond + s.upTo(4*time.Second)}, nil)
		}
	})
}

// some returns one or two of some keys, and favours the first.
func (s *sharedWorld) some(keys []string) []string {
	return slices.Compact([]string{sim.Pick(s.Random, keys[0], sim.Pick(s.Random, keys...)), sim.Pick(s.Random, keys...)}[:1+s.Random.IntN(2)])
}

// update is View.Update: it reads some chests, sets chests if those are unchanged, and tries again after a conflict. It may pay for that from a vault.
func (s *sharedWorld) update(g *game, keys []string, tries int) {
	g.then(func() {
		d := &deed{sets: sim.Pick(s.Random, keys, keys, keys, keys[:1], s.some(chests))}
		for _, key := range keys {
			e, _, err := g.node.Keys.Get(sharedMap, key)
			d.reads = append(d.reads, read{key, integerOf(sim.Must(e, err).Value), sim.Must(state.ParseTag(e.Version))})
		}
		if s.Chance(20) {
			s.planTransfer(g, d, vaults, true)
		}
		s.submitNow(g, d, func(err error) {
			if errors.Is(err, roles.Conflict) && tries < maxUpdateTries && !g.closing {
				s.update(g, keys, tries+1)
			}
		})
	})
}

func (s *sharedWorld) transfer(g *game, accounts []string, bounded bool) {
	if d := new(deed); s.planTransfer(g, d, accounts, bounded) {
		s.submit(g, d, nil)
	}
}

func (s *sharedWorld) planTransfer(g *game, d *deed, accounts []string, bounded bool) (planned bool) {
	if !s.books.stamp(d, "state:transfers:"+g.node.name) {
		return false
	}
	order, amount := s.Random.Perm(len(accounts)), 1+s.Random.Int64N(opening)
	d.adds = append(d.adds, add{key: accounts[order[0]], amount: -amount, bounded: bounded}, add{key: accounts[order[1]], amount: amount})
	return true
}

// score makes a lone add. A bound that it cannot pass makes it a decision.
func (s *sharedWorld) score(g *game, bounded bool, then func(error)) {
	if d := new(deed); s.books.stamp(d, scores) {
		d.adds[0].bounded = bounded
		s.submit(g, d, then)
	}
}

// submit queues a deed that is a batch. then, which may be nil, runs once the game has read the events that came before its answer.
func (s *sharedWorld) submit(g *game, d *deed, then func(error)) {
	g.calls = append(g.calls, call{write: true, make: func() { s.submitNow(g, d, then) }})
}

func (s *sharedWorld) submitNow(g *game, d *deed, then func(error)) {
	answer := s.begin(g, d)
	batch := d.batch()
	sim.Must(0, batch.Check())
	done := func(_ int64, err error) {
		answer(err)
		g.results = append(g.results, func() {
			if batch.IsDecision() {
				s.checkAnswer(g, d)
			}
			if batch.IsDecision() && err == nil && s.Chance(25) {
				s.boast(g, d)
			}
			if then != nil {
				then(err)
			}
		})
	}
	if batch.IsDecision() {
		sim.Must(0, g.node.Decide(g.view, batch, done))
		return
	}
	if d.lifetime != 0 {
		d.ends = g.node.Clock.Now() + d.lifetime.Microseconds()
	}
	sim.Must(0, g.view.Batch(batch.Writes, done))
}

func (d *deed) batch() (b keyspace.Batch) {
	for _, r := range d.reads {
		b.Expect = append(b.Expect, state.Expectation{Key: r.key, Tag: r.tag})
	}
	for _, key := range d.sets {
		b.Writes = append(b.Writes, keyspace.Write{Key: key, Value: sim.Must(value.From(d.id)), TTL: d.lifetime})
	}
	for _, a := range d.adds {
		w := keyspace.Write{Key: a.key, Add: &keyspace.Add{Amount: a.amount}}
		if a.bounded {
			w.Add.Min, w.Add.Max = new(int64(0)), new(int64(math.MaxInt64))
		}
		b.Writes = append(b.Writes, w)
	}
	return b
}

// boast tells the room of a decision that has been applied.
func (s *sharedWorld) boast(g *game, d *deed) {
	if g.closing {
		return
	}
	g.then(func() {
		g.node.Messages.Send(context.Background(), g.view, messaging.Outgoing{
			To: messaging.ToRoom, Value: sim.Must(value.From(d.id)), Over: func(error) {}, Answered: func(roles.Member, rpc.Response) {},
		}, func(error) {})
	})
}

// dig edits two cells of one chunk: one that others edit too, and one that is the deed's own.
func (s *sharedWorld) dig(g *game) {
	d := &deed{cell: &[3]int{s.Random.IntN(2), 0, 0}}
	g.calls = append(g.calls, call{write: true, make: func() {
		answer := s.begin(g, d)
		tile := &chunk.Tile{ID: uint32(d.id), Solid: true}
		if s.mining {
			tile.Class = strings.Repeat("x", 250)
		}
		batch := sim.Must(cells.NewBatch("", []cells.Cell{{At: *d.cell, Tile: tile}, {At: d.ownCell(), Tile: tile}}))
		d.sawAtLeast = s.books.digsIn(g.node.Commits.Snapshot())
		sim.Must(0, g.view.SetCells(batch, func(err error) {
			answer(err)
			d.sawAtMost = s.books.digsIn(g.node.Commits.Snapshot())
		}))
	}})
}
