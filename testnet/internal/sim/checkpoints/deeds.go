package checkpoints

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/cells"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/value"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// This file is what members write.

var (
	mapIDs = []string{"north", "south"}
	scopes = append([]string{""}, mapIDs...)

	items  = []string{"item:a:0", "item:a:1", "item:a:x:0", "item:a:x:1", "item:b:0", "item:map:0", "item:map:a:0"} // values
	stacks = []string{"item:a:stack", "item:map:stack"}                                                             // counters that are also set and erased
	purses = []string{"bank:a", "bank:b", "bank:c"}                                                                 // counters between which batches move gold
	// perishable is the items that may have a lifetime. A checkpoint leaves such a value in its commit.
	perishable = []string{"item:a:1", "item:map:a:0"}
	prefixes   = []string{"item:", "item:a:", "item:a:", "item:a:x:", "item:b:", "item:map:", "item:bulk:", "item:bulk:1:"}
)

const (
	// score is a counter to which each add gives the next power of 4, so that its digits say how often each has been counted.
	score       = "bank:score"
	scoreDigits = 31
	// The cells of this map are never erased.
	quarry = "north"
)

// write makes a few calls in one update, so that some share a commit.
func (w *world) write(n *replica) {
	var last *deed // it ends the update, so that the ledger can tell which commit has it
	written := w.update(n, func(u *state.Update) {
		for calls := sim.Pick(w.Random, 1, 1, 2, 3); calls > 0 && last == nil; calls-- {
			mapID := sim.Pick(w.Random, mapIDs[0], mapIDs[0], mapIDs[1])
			if d, err := sim.Pick(w.Random, w.set, w.set, w.set, w.set, w.stack, w.pay, w.score, w.dig)(u, n, mapID); w.allowed(err) {
				last = d
			}
		}
	})
	if last != nil {
		last.commit, w.ledger.deeds = written[len(written)-1], append(w.ledger.deeds, last)
	}
}

func (w *world) allowed(err error) bool {
	if err != nil && (!w.lawless || !errors.Is(err, roles.Forbidden)) {
		sim.Failf("a write is refused only for lack of a right", "%v", err)
	}
	return err == nil
}

func (w *world) set(u *state.Update, n *replica, mapID string) (*deed, error) {
	call := state.Call{Map: mapID}
	for _, at := range w.Random.Perm(len(items))[:sim.Pick(w.Random, 1, 1, 1, 2, 3)] {
		r := state.Write{Key: items[at]}
		if !w.Chance(25) {
			r.Value = sim.Must(value.From(w.ledger.next()))
		}
		if r.Value != nil && slices.Contains(perishable, r.Key) && w.Chance(60) {
			r.Expires = w.clock(n).Add(sim.Pick(w.Random, 5*time.Second, 5*day, 200*day)).UnixMicro()
		}
		call.Writes = append(call.Writes, r)
	}
	return nil, u.Write(call)
}

func (w *world) stack(u *state.Update, _ *replica, mapID string) (*deed, error) {
	r := state.Write{Key: sim.Pick(w.Random, stacks...)}
	switch roll := w.Random.IntN(10); {
	case roll < 7:
		r.Add = new(1 + w.Random.Int64N(9))
	case roll < 9:
		r.Value = sim.Must(value.From(1000 * w.ledger.next()))
	}
	return nil, u.Write(state.Call{Map: mapID, Writes: []state.Write{r}})
}

func (w *world) pay(u *state.Update, _ *replica, _ string) (*deed, error) {
	order, amount := w.Random.Perm(len(purses)), 1+w.Random.Int64N(1000)
	d := &deed{from: purses[order[0]], to: purses[order[1]], amount: amount}
	return d, u.Write(state.Call{Writes: []state.Write{{Key: d.from, Add: new(-amount)}, {Key: d.to, Add: &amount}}})
}

func (w *world) score(u *state.Update, _ *replica, _ string) (*deed, error) {
	if w.ledger.scored == scoreDigits {
		return nil, nil
	}
	d := &deed{to: score, amount: 1 << (2 * w.ledger.scored)}
	w.ledger.scored++
	return d, u.Write(state.Call{Writes: []state.Write{{Key: score, Add: &d.amount}}})
}

// dig edits a row of cells that nobody else does. A few such rows make a patch spill.
func (w *world) dig(u *state.Update, n *replica, mapID string) (*deed, error) {
	id := w.ledger.next()
	d := &deed{tile: uint32(id)}
	var row []cells.Cell
	for x := range sim.Pick(w.Random, 1, chunk.DefaultSize) {
		row = append(row, cells.Cell{At: d.cell(x), Tile: &chunk.Tile{ID: d.tile + uint32(x)<<16, Solid: true}})
	}
	err := sim.Must(cells.NewBatch("", row)).Apply(u, n.author(mapID, w.clock(n)))
	if mapID != quarry {
		return nil, err
	}
	return d, err
}

func (n *replica) author(mapID string, now time.Time) cells.Author {
	return cells.Author{Series: cells.SeriesOf(n.member, n.run), Map: mapID, Now: now}
}

// writeBulk writes or erases enough keys for a checkpoint to have several pages, and its chores several slices.
func (w *world) writeBulk(n *replica) {
	if !w.Chance(30) {
		return
	}
	w.Tally[Bulk]++
	first, erase := w.Random.IntN(1000), w.Chance(30)
	padding := sim.Must(value.From(strings.Repeat("x", 40) + fmt.Sprint(w.ledger.next())))
	w.update(n, func(u *state.Update) {
		var writes []state.Write
		for i := range 1200 {
			if writes = append(writes, state.Write{Key: fmt.Sprint("item:bulk:", i%2, ":", first+i)}); !erase {
				writes[i].Value = padding
			}
		}
		for batch := range slices.Chunk(writes, 300) {
			w.allowed(u.Write(state.Call{Writes: batch}))
		}
	})
}

func (w *world) erasePrefix(n *replica) {
	mapID, prefix := sim.Pick(w.Random, mapIDs...), sim.Pick(w.Random, prefixes...)
	if mapID != quarry && w.Chance(20) {
		prefix = cells.KeyPrefix
	}
	seen, made := n.keysUnder(mapID, prefix), false
	w.update(n, func(u *state.Update) {
		made = w.allowed(cells.ErasePrefix(u, prefix, n.author(mapID, w.clock(n)), 0))
	})
	if !made {
		return
	}
	w.Tally[PrefixErases]++
	for _, p := range seen {
		if rec := get(n.log, p); rec.Value != nil && p.key != cells.ErasedKey {
			sim.Failf("a prefix erase beats what its writer had", "%s has erased %s in %s, and shows %v", n, prefix, mapID, show(rec))
		}
	}
}
