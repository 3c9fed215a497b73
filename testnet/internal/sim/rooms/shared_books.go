package rooms

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/cells"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/value"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// books is what the simulator knows of the games' writes, and no node could.
type books struct {
	deeds       []*deed // by id, from 1
	stamps      map[string]int
	unanswered  map[*game]int
	lastDecided *node // the one whose decision was acknowledged last
	fates       map[place]*fate
}

func newBooks() books {
	return books{stamps: map[string]int{}, unanswered: map[*game]int{}, fates: map[place]*fate{}}
}

// deed is one call that writes. Whatever it sets, it sets to its id.
type deed struct {
	id       int64
	by       *game
	reads    []read
	sets     []string
	adds     []add
	stamp    *add // the one of those by which it can be counted
	lifetime time.Duration
	ends     int64 // by the room's clock

	cell                  *[3]int // set if it is a cell edit
	sawAtLeast, sawAtMost []*deed // the cell edits that its node had when it was called, and when it returned

	called, returned int // in the order of ledger.next. The second is 0 until then
	err              error
	appeared         bool // some node has shown a value that it set
	skipped          bool // some node has shown a later cell edit of its writer's without it
	wiped            bool // a restored folder had the only copy
	forgotten        bool // its writer's folder has been restored since
}

type read struct {
	key string
	of  int64 // the id of the deed that had set it, or 0
	tag state.Tag
}

type add struct {
	key     string
	amount  int64
	bounded bool // the sum may not fall below 0
}

// place is one deed's write to one key or cell.
type place struct {
	id  int64
	key string
}

// fate is what became of such a write.
type fate struct {
	version  state.Version
	replaced *int64   // the id of the value that its writer had when it wrote, if that is known
	beatenBy *deed    // on its writer's node
	shared   bool     // another member's node has shown it
	toldOf   *machine // whose write has overwritten it, if its writer's game has heard so
}

func (b *books) fate(id int64, key string) *fate {
	if b.fates[place{id, key}] == nil {
		b.fates[place{id, key}] = new(fate)
	}
	return b.fates[place{id, key}]
}

func (d *deed) String() string {
	return fmt.Sprintf("#%d by %s", d.id, d.by)
}

func (d *deed) acknowledged() bool { return d.returned != 0 && d.err == nil }

func (d *deed) refused() bool { return d.err != nil && !errors.Is(d.err, roles.Unreachable) }

func (d *deed) isDecision() bool {
	return d.reads != nil || slices.ContainsFunc(d.adds, func(a add) bool { return a.bounded })
}

// stamp has a deed add the next power of 4 to a counter, unless that is full. The counter's digits then say how often each deed has been counted.
func (b *books) stamp(d *deed, key string) (stamped bool) {
	const digits = 31
	if b.stamps[key] == digits {
		return false
	}
	d.stamp = &add{key: key, amount: 1 << (2 * b.stamps[key])}
	d.adds = append(d.adds, *d.stamp)
	b.stamps[key]++
	return true
}

// countIn is for a deed that has a stamp.
func (d *deed) countIn(snap *state.Snapshot) int64 {
	return integerAt(snap, d.stamp.key) / d.stamp.amount % 4
}

func (d *deed) ownCell() [3]int {
	return [3]int{int(d.id) % chunk.DefaultSize, 0, 1 + int(d.id)/chunk.DefaultSize}
}

// cellName is how a game is told of the cell that the deed shares with others.
func (d *deed) cellName() string {
	return fmt.Sprintf("world:terrain:cell:%d:%d:%d", d.cell[0], d.cell[1], d.cell[2])
}

// tilesIn returns a function that gives the id of the tile in a cell, or 0.
func tilesIn(snap *state.Snapshot) func(at [3]int) int64 {
	edited := sim.Must(cells.Read(snap, sharedMap, chunk.Coord{}, chunk.DefaultSize)).Over(nil)
	return func(at [3]int) int64 {
		if tile := cells.TileAt(edited, at, ""); tile != nil {
			return int64(tile.ID)
		}
		return 0
	}
}

// digsIn returns the cell edits that a log holds.
func (b *books) digsIn(snap *state.Snapshot) []*deed {
	tileAt := tilesIn(snap)
	return slices.DeleteFunc(slices.Clone(b.deeds), func(d *deed) bool { return d.cell == nil || tileAt(d.ownCell()) != d.id })
}

func recordAt(snap *state.Snapshot, key string) state.Record {
	rec, _, err := snap.Get("", key)
	return sim.Must(rec, err)
}

func integerAt(snap *state.Snapshot, key string) int64 { return integerOf(recordAt(snap, key).Value) }

func integerOf(v value.Value) (n int64) {
	if v != nil {
		sim.Must(0, v.Decode(&n))
	}
	return n
}

// begin enters a deed that a game is about to call, and returns the function that takes its answer.
func (s *sharedWorld) begin(g *game, d *deed) (answer func(error)) {
	b := &s.books
	b.deeds = append(b.deeds, d)
	d.id, d.by, d.called = int64(len(b.deeds)), g, s.ledger.next()
	for _, r := range d.reads {
		b.fate(d.id, r.key).replaced = &r.of
	}
	b.unanswered[g]++
	s.logf("%s reads %v, sets %v, adds %v, edits %v", d, d.reads, d.sets, d.adds, d.cell)
	return func(err error) {
		s.logf("%s is answered: %v", d, err)
		if d.returned != 0 {
			sim.Failf("a call is answered once", "%s had %v, and now %v", d, d.err, err)
		}
		d.returned, d.err, d.wiped = s.ledger.next(), err, d.wiped && err != nil
		if err == nil && d.isDecision() {
			b.lastDecided = g.node
		}
		b.unanswered[g]--
		s.checkReason(d)
	}
}

// noteChanges takes what one commit, or the clock, has changed on a node.
func (s *sharedWorld) noteChanges(n *node, changes []state.Change) {
	for _, c := range changes {
		key := c.After.Key
		if c.After.Value == nil || !slices.Contains(chests, key) && !slices.Contains(signs, key) {
			continue
		}
		was, d := integerOf(c.Before.Value), s.books.deeds[integerOf(c.After.Value)-1]
		f := s.books.fate(d.id, key)
		d.appeared, f.version, f.shared = true, c.After.Version, f.shared || d.by.node.machine != n.machine
		if d.by.node == n && !d.isDecision() {
			f.replaced = &was
		}
		if was != 0 && s.books.deeds[was-1].by.node.machine == n.machine {
			s.books.fate(was, key).beatenBy = d
		}
	}
	s.checkSums(n, changes)
}

func (s *sharedWorld) noteTold(g *game, e event.Overwritten) {
	s.logf("%s hears that %s has overwritten %x in %s", g, s.nameOf(e.By), e.Value, e.Key)
	var id int64
	switch {
	case strings.HasPrefix(e.Key, levelPrefix):
		return
	case strings.HasPrefix(e.Key, "world:terrain:cell:"):
		var tile map[string]any
		sim.Must(0, e.Value.Decode(&tile))
		id = integerOf(sim.Must(value.From(tile["id"])))
	case slices.Contains(chests, e.Key) || slices.Contains(signs, e.Key):
		id = integerOf(e.Value)
	}
	if id == 0 || s.books.deeds[id-1].by.node.machine != g.node.machine {
		sim.Failf("no write is told falsely", "%s hears of %+v, which its node did not write or nobody else sets", g, e)
	}
	s.books.fate(id, e.Key).toldOf = s.machineOf(sim.Must(roles.ParseMember(e.By)))
	s.Tally[LossesTold]++
}

// noteRestored excuses the deeds that no disk holds any more.
func (s *sharedWorld) noteRestored(restored *machine) {
	for _, d := range s.books.deeds {
		d.forgotten = d.forgotten || d.by.node.machine == restored
		d.wiped = d.wiped || (d.forgotten || !d.acknowledged()) && !slices.ContainsFunc(s.machines, func(m *machine) bool { return s.books.shows(m.disk(), d) })
		d.appeared = d.appeared && (!d.wiped || d.returned != 0) // its writer may yet be refused, and then it must not appear again
	}
}

// shows reports whether a log can be seen to hold a deed, or for a value a later one. It cannot for an add that has no stamp.
func (b *books) shows(snap *state.Snapshot, d *deed) bool {
	switch {
	case d.stamp != nil:
		return d.countIn(snap) > 0
	case d.cell != nil:
		return tilesIn(snap)(d.ownCell()) == d.id
	}
	return d.sets != nil && !slices.ContainsFunc(d.sets, func(key string) bool {
		return recordAt(snap, key).Version < max(b.fate(d.id, key).version, 1)
	})
}
