//go:build unix

package chaos

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"time"

	"github.com/worldnode/worldnode/state/value"
)

const (
	// The last of a node's games makes its decisions, so that the others write on while it waits for a majority.
	gamesEach = 3
	// pace is a game's mean pause between turns.
	pace = 60 * ms
	// blobsInASoak is how many different blobs a soak stores, since a node keeps an overwritten one for days.
	blobsInASoak = 16
)

// game is one attachment of a game to a node. It changes only in a turn, which no check overlaps.
type game struct {
	*mirror
	name  string // the same for all the games that follow each other in one place
	own   string // the ending of its own realtime keys, which no other game has had
	rng   *rand.Rand
	wrote map[place]hash // its own realtime keys
}

// move is something that a game does in a turn, with its odds in a thousand.
type move struct {
	odds int
	play func(*game) error
}

var (
	writersMoves = []move{
		{220, (*game).setOwn}, {150, (*game).setShared}, {40, (*game).setMany}, {110, (*game).batch}, {1, (*game).batchWide},
		{100, (*game).add}, {80, (*game).editCell}, {20, (*game).drop}, {8, (*game).eraseGroup}, {2, (*game).compact},
		{250, (*game).setRealtime}, {5, (*game).putBlob}, {10, (*game).changeMap}, {4, (*game).leave},
	}
	decidersMoves = []move{{980, (*game).addBounded}, {15, (*game).changeMap}, {5, (*game).leave}}
)

var errLeft = errors.New("the game has left")

// mixedWrites is the workload of every kind of write.
type mixedWrites struct{ *run }

func (mixedWrites) gamesEach() int { return gamesEach }

// play has one game after another take turns, until the process has gone.
func (mixedWrites) play(p *process, i int) error {
	rng := rand.New(rand.NewPCG(p.run.Seed, p.run.serial.Add(1)))
	moves := writersMoves
	if i == gamesEach-1 {
		moves = decidersMoves
	}
	var g *game
	defer func() {
		if g != nil {
			g.close()
		}
	}()
	turn := func() (err error) {
		if g != nil {
			if err = g.move(moves); !errors.Is(err, errLeft) {
				return err
			}
		}
		w, err := p.open(true)
		if err != nil {
			return err
		}
		g = &game{w, fmt.Sprint(p.slot, ".", i), fmt.Sprint("own:", p.run.serial.Add(1)), rng, map[place]hash{}}
		p.games[i].Store(g)
		p.run.count("games attached")
		return g.changeMap()
	}
	return fmt.Errorf("game %d: %w", i, p.takeTurns(rng, pace, turn))
}

func (g *game) move(moves []move) error {
	if due := g.node.run.churn.Load(); due > 0 && g.node.slot != guestSlot && g.node.run.churn.CompareAndSwap(due, due-1) {
		return g.batchWide()
	}
	for roll, i := g.rng.IntN(1000), 0; ; i++ {
		if roll -= moves[i].odds; roll < 0 {
			return moves[i].play(g)
		}
	}
}

func (g *game) leave() error {
	g.close()
	return errLeft
}

// changeMap is also where a node is held to its own writes: after a restart, and whomever it can reach.
func (g *game) changeMap() error {
	mapID := g.showing()
	for from := mapID; mapID == from; {
		mapID = mapIDs[g.rng.IntN(len(mapIDs))]
	}
	maps.DeleteFunc(g.wrote, func(p place, _ hash) bool { return p.scope != "" })
	_, err := g.visit(mapID, false)
	g.node.run.count("loads judged")
	return err
}

// pick returns one of n keys of a kind, in the room or in the game's map.
func (g *game) pick(kind string, n int) place {
	return placeOf(g.showing(), fmt.Sprint([]string{"room:", "map:"}[g.rng.IntN(2)], kind, ":", g.rng.IntN(n)))
}

// untouched returns keys that choose gives and nobody has written since the last check, or else those of otherwise.
func (g *game) untouched(choose func() []place, otherwise []place) []place {
	for range 16 {
		if places := choose(); !g.node.run.ledger.touched(places[0]) {
			g.node.run.count("writes to keys that were written once between checks")
			return places
		}
	}
	return otherwise
}

func (g *game) ownKey() []place {
	return g.untouched(func() []place { return []place{g.pick("own:"+g.name, ownKeys)} }, []place{g.pick("shared", sharedKeys)})
}

func (g *game) setOwn() error { return g.send(g.ownKey(), g.valueOrErase(100))() }

func (g *game) setShared() error {
	return g.send([]place{g.pick("shared", sharedKeys)}, g.valueOrErase(4000))()
}

// setMany pipelines writes, which then share commits and syncs.
func (g *game) setMany() (err error) {
	var waits []func() error
	for range 6 {
		waits = append(waits, g.send(g.ownKey(), g.valueOrErase(100)))
	}
	for _, wait := range waits {
		err = errors.Join(err, wait())
	}
	return err
}

func (g *game) batch() error {
	group := g.pick("shared", sharedGroups).group(groupWidth)
	if g.rng.IntN(2) == 0 {
		group = g.untouched(func() []place { return g.pick("own:"+g.name, ownGroups).group(groupWidth) }, group)
	}
	return g.send(group, g.valueOrErase(300))()
}

// batchWide is not for guests, since the room keeps each member's last write to a key for ever.
func (g *game) batchWide() error {
	if g.node.slot == guestSlot {
		return nil
	}
	return g.send(place{"", "room:wide"}.group(wideWidth), g.value(fields{"fill": g.noise(4000)}))()
}

func (g *game) putBlob() error {
	run, kind := g.node.run, g.rng.Uint64()
	if run.Soak > 0 {
		kind %= blobsInASoak
	}
	content := make([]byte, 1+kind*7919%(200<<10))
	fill(rand.New(rand.NewPCG(kind, 0)), content)
	blob, err := g.PutBlob(g.node.ctx, run.room, bytes.NewReader(content))
	if err != nil {
		return fmt.Errorf("store a blob: %w", err)
	}
	link, err := value.FromJSON(fmt.Appendf(nil, `{"$cid": %q}`, blob.CID))
	if err != nil {
		return err
	}
	v := g.value(fields{"blob": link})
	run.blobs.Store(hashOf(v), storedBlob{blob.CID, hashOf(content)})
	return g.send(g.ownKey(), v)()
}

func (g *game) setRealtime() error {
	key := []string{"live:room:", "live:map:"}[g.rng.IntN(2)] + g.own
	mine := g.rng.IntN(4) > 0
	if !mine {
		key = []string{"live:room:ball", "live:map:ball", "live:kept:wolf"}[g.rng.IntN(3)]
	}
	v := g.value(fields{})
	if mine {
		g.wrote[placeOf(g.showing(), key)] = hashOf(v)
	}
	g.node.run.count("realtime writes")
	_, err := g.Set(g.node.ctx, key, v)
	return err
}

// send starts to write one value to some keys, or with nil to erase them, and returns what waits for the answer.
func (g *game) send(places []place, v value.Value) (wait func() error) {
	method, params, m := "set", fields{"key": places[0].key, "value": v}, hashOf(v)
	if v == nil {
		method, params, m = "erase", fields{"key": places[0].key}, absent
	}
	if len(places) > 1 {
		writes := make([]fields, len(places))
		for i, p := range places {
			writes[i] = fields{"key": p.key, "value": v}
			if v == nil {
				writes[i] = fields{"key": p.key, "erase": true}
			}
		}
		method, params = "batch", fields{"writes": writes}
	}
	return g.write(method, params, m, places...)
}

// write starts a call that leaves m in some places, and returns what waits for the answer.
func (g *game) write(method string, params fields, m hash, places ...place) (wait func() error) {
	node, run := g.node, g.node.run
	w := run.ledger.begin(time.Now(), node.info.Member, m, places...)
	node.writing.Add(1)
	call := g.Start(node.ctx, method, params)
	return func() error {
		defer node.writing.Add(-1)
		err := call.Wait(node.ctx, nil)
		if err == nil {
			node.acked.Add(1)
			run.count("acknowledged: " + method)
		} else if node.ending.Load() {
			<-node.ctx.Done() // a node that is stopping may still make the write
			run.count("writes left in doubt")
		}
		run.ledger.end(time.Now(), w, err == nil)
		return err
	}
}

func (g *game) valueOrErase(most int) value.Value {
	if g.rng.IntN(8) == 0 {
		return nil
	}
	return g.value(fields{"fill": g.noise(g.rng.IntN(most))})
}

// value makes one that no other write has had.
func (g *game) value(f fields) value.Value {
	f["n"] = g.node.run.serial.Add(1)
	v, err := value.From(f)
	g.node.blame(err)
	return v
}

func (g *game) noise(size int) []byte { return fill(g.rng, make([]byte, size)) }

func fill(rng *rand.Rand, b []byte) []byte {
	for i := range b {
		b[i] = byte(rng.Uint32())
	}
	return b
}
