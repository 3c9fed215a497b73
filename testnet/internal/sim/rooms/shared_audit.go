package rooms

import (
	"errors"
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// audit holds the state on which every node has settled to what the games did and were told.
func (s *sharedWorld) audit() {
	final := s.machines[0].disk()
	s.auditCounters(final)
	s.auditValues(final)
	s.auditCells(final)
	if s.safe {
		s.auditSerializable(final)
	}
	for _, n := range s.running() {
		s.auditLifetimes(n)
		for _, key := range slices.Concat(chests, signs, vaults, purses, []string{stock, scores}) {
			if got, want := recordAt(n.disk(), key), recordAt(final, key); got.Tag != want.Tag || !slices.Equal(got.Value, want.Value) {
				sim.Failf("the room converges", "%s has %+v, and %s has %+v", n, got, s.machines[0], want)
			}
		}
		for _, g := range n.games {
			s.checkMirror(g, nil)
		}
	}
}

// mustStand reports whether nothing excuses a deed's absence.
func (s *sharedWorld) mustStand(d *deed) bool { return d.acknowledged() && !d.wiped }

func (s *sharedWorld) auditCounters(final *state.Snapshot) {
	want := map[string]int64{}
	leastStock, mostStock := int64(opening), int64(opening)
	for _, d := range s.books.deeds {
		if d.stamp == nil {
			if d.adds != nil && !d.refused() {
				leastStock += d.adds[0].amount
			}
			if d.adds != nil && s.mustStand(d) {
				mostStock += d.adds[0].amount
			}
			continue
		}
		count := d.countIn(final)
		switch {
		case count > 1:
			sim.Failf("no add is counted twice", "%s is counted %d times", d, count)
		case count == 0 && s.mustStand(d):
			sim.Failf("no add is lost", "%s was acknowledged, and is not counted", d)
		case d.acknowledged():
			s.Tally[Adds]++
		}
		if d.appeared && count == 0 && !d.wiped {
			sim.Failf("no batch is applied in part", "%s has set its values, and is not counted", d)
		}
		d.appeared = count == 1
		for _, a := range d.adds {
			want[a.key] += count * a.amount
		}
	}
	for _, key := range slices.Concat(vaults, purses) {
		if got := integerAt(final, key); got != opening+want[key] {
			sim.Failf("sums are conserved", "%s holds %d, and the transfers that are counted make it %d", key, got, opening+want[key])
		}
	}
	if got := integerAt(final, stock); got < leastStock || got > mostStock {
		sim.Failf("no add is lost", "%s holds %d; want %d to %d", stock, got, leastStock, mostStock)
	}
	for _, key := range append([]string{stock}, vaults...) {
		if got := integerAt(final, key); got < 0 && s.safe {
			sim.Failf("no bound is passed", "%s holds %d", key, got)
		}
	}
}

func (s *sharedWorld) auditValues(final *state.Snapshot) {
	b := &s.books
	for _, d := range b.deeds {
		if d.refused() && d.appeared {
			sim.Failf("a refused batch never appears", "%s was refused with %v", d, d.err)
		}
		if d.lifetime != 0 || !d.acknowledged() || d.forgotten {
			continue
		}
		for _, key := range d.sets {
			f := b.fate(d.id, key)
			seen, known := b.inPastOf(f.beatenBy, d, key)
			// Of several losses of one key that wait to be told, a game hears of the latest.
			told := slices.ContainsFunc(b.deeds[d.id-1:], func(later *deed) bool {
				return later.by.node.machine == d.by.node.machine && b.fate(later.id, key).toldOf != nil
			})
			mayHaveSeen := func(other *deed) bool {
				replaced := b.fate(other.id, key).replaced
				return other != d && slices.Contains(other.sets, key) && !other.refused() &&
					(replaced == nil && (other.returned == 0 || other.err != nil || other.returned > d.called) || replaced != nil && *replaced == d.id)
			}
			ghost := func(other *deed) bool { return other.haunts(d) && b.fate(other.id, key).version >= max(f.version, 1) }
			switch {
			case seen && !s.compacted && f.toldOf == f.beatenBy.by.node.machine:
				sim.Failf("no write is told falsely", "%s is told as lost in %s, and %s had seen it", d, key, f.beatenBy)
			case s.compacted && f.shared:
			case told || integerAt(final, key) == d.id || slices.ContainsFunc(b.deeds, ghost):
			case known && !seen && f.beatenBy.by.node.machine != d.by.node.machine, !slices.ContainsFunc(b.deeds, mayHaveSeen):
				sim.Failf("no write loses in silence", "%s lost %s to a write that had not seen it, and its game was not told", d, key)
			}
		}
	}
}

// haunts reports whether a deed is one that the writer of another had lost with its folder, or had left in doubt on the
// other side of a split. A node does not report a loss to its own write.
func (d *deed) haunts(later *deed) bool {
	return (d.forgotten || errors.Is(d.err, roles.Unreachable)) && d.by.node.machine == later.by.node.machine
}

// inPastOf reports whether a write to a key, which may be nil, follows from an earlier one by a chain of replacements, and whether the books can say.
func (b *books) inPastOf(later, earlier *deed, key string) (seen, known bool) {
	for later != nil {
		switch replaced := b.fate(later.id, key).replaced; {
		case replaced == nil:
			return false, false
		case *replaced == earlier.id || *replaced == 0:
			return *replaced != 0, true
		default:
			later = b.deeds[*replaced-1]
		}
	}
	return false, false
}

func (s *sharedWorld) auditCells(final *state.Snapshot) {
	b, tileAt := &s.books, tilesIn(final)
	held := b.digsIn(final)
	for _, d := range b.deeds {
		if d.cell == nil || !s.mustStand(d) {
			continue
		}
		s.Tally[CellEdits]++
		rivals := slices.DeleteFunc(slices.Clone(b.deeds), func(other *deed) bool { return other == d || other.cell == nil || *other.cell != *d.cell })
		saw := func(other *deed) bool { return slices.Contains(other.sawAtLeast, d) }
		mayHaveSeen := func(other *deed) bool { return other.returned == 0 || slices.Contains(other.sawAtMost, d) }
		concurrent := func(other *deed) bool { return !saw(other) && !slices.Contains(d.sawAtLeast, other) }
		told := func(later *deed) bool {
			return later.by.node.machine == d.by.node.machine && b.fate(later.id, d.cellName()).toldOf != nil
		}
		switch winner := tileAt(*d.cell); {
		case !slices.Contains(held, d) || winner == 0:
			sim.Failf("no cell edit is lost", "%s was acknowledged, and a cell of it is empty", d)
		case winner == d.id && slices.ContainsFunc(rivals, func(other *deed) bool { return saw(other) && slices.Contains(held, other) }):
			sim.Failf("no cell edit is lost", "%s has its cell, though an edit that had seen it came after", d)
		case b.fate(d.id, d.cellName()).toldOf != nil && !slices.ContainsFunc(rivals, concurrent):
			sim.Failf("no write is told falsely", "%s is told as lost, and no edit of its cell was concurrent", d)
		case slices.ContainsFunc(rivals, func(other *deed) bool { return other.haunts(d) && concurrent(other) }):
		case winner != d.id && !d.forgotten && !slices.ContainsFunc(rivals, mayHaveSeen) && !slices.ContainsFunc(b.deeds[d.id-1:], told):
			sim.Failf("no write loses in silence", "%s lost its cell to #%d, which had not seen it, and its game was not told", d, winner)
		}
	}
}

// auditLifetimes gives a node a tick to follow its clock, which may just have been put back or forward.
func (s *sharedWorld) auditLifetimes(n *node) {
	slack := (engine.TickInterval + 4*slowestSync).Microseconds()
	now := n.Clock.Now()
	for _, d := range s.books.deeds {
		if d.lifetime == 0 || !s.mustStand(d) {
			continue
		}
		if shown := n.holds("", d.sets[0]); shown && now > d.ends+slack || !shown && now < d.ends-slack {
			sim.Failf("a value lasts for its lifetime", "%s ends at %d, and at %d %s shows it: %t", d, d.ends, now, n, shown)
		}
	}
}

// decided is the keys that only decisions write, and bank is their values in that order.
var decided = slices.Concat(chests, vaults, []string{stock})

type bank [7]int64

// auditSerializable has porcupine look for one order of the decisions, each between its call and its answer, that explains
// every answer and the final state. That is strict serializability. One that has no answer may be anywhere after its call, or nowhere.
func (s *sharedWorld) auditSerializable(final *state.Snapshot) {
	var first, last bank
	for i, key := range decided {
		if last[i] = integerAt(final, key); !slices.Contains(chests, key) {
			first[i] = opening
		}
	}
	end := int64(s.ledger.next())
	history := []porcupine.Operation{{Input: last, Call: end + 1, Return: end + 2}}
	for _, d := range s.books.deeds {
		if d.reads == nil && !slices.ContainsFunc(d.adds, func(a add) bool { return slices.Contains(decided, a.key) }) {
			continue
		}
		op := porcupine.Operation{Input: d, Call: int64(d.called), Return: int64(d.returned)}
		switch {
		case d.acknowledged() || d.refused():
		case d.appeared:
			op.Return = end
		case d.stamp != nil:
			continue
		default:
			op.Return = end + 3
		}
		history = append(history, op)
	}
	model := porcupine.Model{Init: func() any { return first }, Step: func(before, input, _ any) (bool, any) {
		if d, is := input.(*deed); is {
			return d.step(before.(bank))
		}
		return before == input, before
	}}
	if !porcupine.CheckOperations(model, history) {
		sim.Failf("decisions are strictly serializable", "no order of them explains their answers, and that %v hold %v", decided, last)
	}
}

// step reports whether a decision's answer fits some state, and returns the next state.
func (d *deed) step(before bank) (fits bool, after bank) {
	expected := !slices.ContainsFunc(d.reads, func(r read) bool { return before[slices.Index(decided, r.key)] != r.of })
	after, inBounds := before, true
	for _, key := range d.sets {
		after[slices.Index(decided, key)] = d.id
	}
	for _, a := range d.adds {
		if i := slices.Index(decided, a.key); i >= 0 {
			after[i] += a.amount
			inBounds = inBounds && (after[i] >= 0 || !a.bounded)
		}
	}
	switch {
	case errors.Is(d.err, roles.Conflict):
		return !expected, before
	case errors.Is(d.err, roles.OutOfRange):
		return !inBounds, before
	case expected && inBounds:
		return true, after
	}
	return !d.acknowledged() && !d.appeared, before
}
