package chaos

import (
	"cmp"
	"iter"
	"math/rand/v2"
	"slices"
	"time"
)

// A run has five slots, each with one node at a time.
const (
	ownerSlot = iota
	hostSlot  // a worldnode host, which has no games. It is only a peer, so that any node may be elected
	_
	visitorSlot
	guestSlot // where new members take over from each other
	slots
)

// Round is what happens between two checks. Its steps leave every node running, awake and in reach.
type Round struct {
	// newcomer gives the guest's slot to a new member, for the steps to start. With ban, the old one is banned.
	newcomer, ban bool
	steps         []step
	lasts         time.Duration // at least
	churn         int           // how many wide batches the games write before anything else
}

type step struct {
	at    time.Duration // from the start of the round
	act   act
	slot  int
	side  uint   // for cut and heal: a set of slots, cut off from other
	other uint   // likewise
	fault string // the kind of fault that this step begins, if it does
}

type act string

const (
	start       act = "start"
	stop        act = "stop"
	kill        act = "kill"
	freeze      act = "freeze"
	thaw        act = "thaw"
	cut         act = "cut"
	heal        act = "heal"
	burst       act = "burst"        // the slot's games write without a pause for a moment
	awaitJoin   act = "await a join" // until the slot's node has asked to be admitted
	awaitWrites act = "await writes" // until the slot's node is cut off as planned, and has acknowledged writes since
	wipe        act = "wipe"         // the slot gets an empty folder
)

const (
	ms = time.Millisecond
	// roundSize is how many faults come between two checks.
	roundSize = 25
	everyone  = 1<<slots - 1
	// historyFill is how many wide batches overflow a room's 32 MiB of history. A soak
	// begins with them, or on a slow machine the history would still be growing at its end.
	historyFill = 60
)

type planner struct {
	rng   *rand.Rand
	now   time.Duration
	busy  [slots]time.Duration // until when each slot has a fault of its own
	steps []step
	deck  []func(*planner)
}

// kinds are dealt like cards, so that a short run has most of them.
var kinds = []func(*planner){
	(*planner).kill, (*planner).kill, (*planner).freeze, (*planner).freeze, (*planner).killFrozen, (*planner).restart,
	(*planner).killStarting, (*planner).split, (*planner).split, (*planner).cutLink, (*planner).killAlone, (*planner).blackout,
}

// Faults plans n faults, most of which begin before the last has ended.
func Faults(seed uint64, n int) iter.Seq[Round] {
	return func(yield func(Round) bool) {
		p := &planner{rng: rand.New(rand.NewPCG(seed, 0))}
		size := min(roundSize, (n+1)/2)
		for left := n; left > 0; left -= size {
			p.now, p.busy, p.steps = 0, [slots]time.Duration{}, nil
			p.killJoining()
			for range min(left, size) - 1 {
				p.now += p.between(100*ms, 1000*ms)
				if len(p.deck) == 0 {
					p.deck = slices.Clone(kinds)
					p.rng.Shuffle(len(p.deck), func(i, j int) { p.deck[i], p.deck[j] = p.deck[j], p.deck[i] })
				}
				p.deck[0](p)
				p.deck = p.deck[1:]
			}
			slices.SortStableFunc(p.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
			if !yield(Round{newcomer: true, ban: p.rng.IntN(3) == 0, steps: p.steps}) {
				return
			}
		}
	}
}

// Visits plans rounds without end in which three nodes stay up. A fourth leaves,
// cleanly or not, and returns, and every fourth round has a new member. The first three
// who make way for one stay members. The rest are banned, since each absent member costs a dial.
func Visits(seed uint64) iter.Seq[Round] {
	return func(yield func(Round) bool) {
		p := &planner{rng: rand.New(rand.NewPCG(seed, 0))}
		for i := 1; ; i++ {
			r := Round{newcomer: i%4 == 0, ban: i > 12, lasts: 25 * time.Second, churn: 3}
			if i == 1 {
				r.churn = historyFill
			}
			if r.newcomer {
				r.steps = []step{{act: start, slot: guestSlot}}
			}
			leaves := p.between(time.Second, 10*time.Second)
			r.steps = append(r.steps,
				step{at: leaves, act: []act{stop, kill}[i%2], slot: visitorSlot, fault: "visit"},
				step{at: leaves + p.between(time.Second, 8*time.Second), act: start, slot: visitorSlot})
			if !yield(r) {
				return
			}
		}
	}
}

// Wipe plans what no node can survive: the loss of a folder whose acknowledged writes nobody else has.
func Wipe() iter.Seq[Round] {
	const side, other = 1 << guestSlot, everyone &^ (1 << guestSlot)
	return slices.Values([]Round{{steps: []step{
		{act: cut, side: side, other: other, fault: "wipe"},
		{act: awaitWrites, slot: guestSlot},
		{act: kill, slot: guestSlot},
		{act: wipe, slot: guestSlot},
		{act: heal, side: side, other: other},
		{act: start, slot: guestSlot},
	}}})
}

func (p *planner) between(least, most time.Duration) time.Duration {
	return least + time.Duration(p.rng.Int64N(int64(most-least)))
}

// outage is mostly short, and sometimes longer than the 4 s after which a member counts as gone.
func (p *planner) outage() time.Duration {
	if p.rng.IntN(4) == 0 {
		return p.between(3*time.Second, 6*time.Second)
	}
	return p.between(10*ms, 2*time.Second)
}

// victim returns a slot that has no fault of its own, waiting for one if need be.
func (p *planner) victim() int {
	p.now = max(p.now, slices.Min(p.busy[:]))
	for {
		if slot := p.rng.IntN(slots); p.busy[slot] <= p.now {
			return slot
		}
	}
}

// inject begins a fault in the midst of a burst of writes.
func (p *planner) inject(fault string, a act, slot int) {
	p.steps = append(p.steps, step{at: p.now, act: burst, slot: slot})
	p.now += p.between(20*ms, 80*ms)
	p.steps = append(p.steps, step{at: p.now, act: a, slot: slot, fault: fault})
	p.busy[slot] = p.now
}

// then adds a step to a slot's fault.
func (p *planner) then(after time.Duration, a act, slot int) {
	p.busy[slot] = max(p.busy[slot], p.now) + after
	p.steps = append(p.steps, step{at: p.busy[slot], act: a, slot: slot})
}

func (p *planner) sever(fault string, side, other uint, lasts time.Duration) {
	p.steps = append(p.steps,
		step{at: p.now, act: cut, side: side, other: other, fault: fault},
		step{at: p.now + lasts, act: heal, side: side, other: other})
}

// interrupt takes one node out for an outage, and brings it back.
func (p *planner) interrupt(fault string, begin, end act) {
	slot := p.victim()
	p.inject(fault, begin, slot)
	p.then(p.outage(), end, slot)
}

func (p *planner) kill()    { p.interrupt("kill", kill, start) }
func (p *planner) restart() { p.interrupt("restart", stop, start) }
func (p *planner) freeze()  { p.interrupt("freeze", freeze, thaw) }

func (p *planner) killFrozen() {
	slot := p.victim()
	p.inject("kill while frozen", freeze, slot)
	p.then(p.outage(), kill, slot)
	p.then(p.between(0, 500*ms), start, slot)
}

func (p *planner) killStarting() {
	slot := p.victim()
	p.inject("kill while starting", kill, slot)
	for range 3 {
		p.then(0, start, slot)
		p.then(p.between(5*ms, 150*ms), kill, slot)
	}
	p.then(0, start, slot)
}

// killJoining kills the newcomer, or the member that its invite names first.
func (p *planner) killJoining() {
	slot := []int{guestSlot, guestSlot, ownerSlot}[p.rng.IntN(3)]
	p.then(0, start, guestSlot)
	p.then(0, awaitJoin, guestSlot)
	p.now += p.between(0, 150*ms)
	p.steps = append(p.steps, step{at: p.now, act: kill, slot: slot, fault: "kill during a join"})
	p.then(p.between(0, 500*ms), start, slot)
}

// killAlone restarts a node whose own disk has the only copy of its latest writes.
func (p *planner) killAlone() {
	slot := p.victim()
	p.sever("", 1<<slot, everyone&^(1<<slot), p.between(2*time.Second, 3*time.Second))
	p.now += p.between(100*ms, 600*ms)
	p.inject("kill while cut off", kill, slot)
	p.then(p.between(0, 300*ms), start, slot)
}

func (p *planner) split() {
	side := 1 + p.rng.UintN(everyone-1)
	p.sever("partition", side, everyone&^side, 200*ms+p.outage())
}

// cutLink parts two nodes that the others still reach.
func (p *planner) cutLink() {
	pair := p.rng.Perm(slots)
	p.sever("cut link", 1<<pair[0], 1<<pair[1], 200*ms+p.outage())
}

// blackout kills every node, whatever else was in store for it.
func (p *planner) blackout() {
	p.steps = slices.DeleteFunc(p.steps, func(s step) bool { return s.at > p.now && s.act != heal })
	for slot := range slots {
		p.steps = append(p.steps, step{at: p.now, act: burst, slot: slot})
	}
	p.now += p.between(20*ms, 80*ms)
	for slot := range slots {
		p.steps = append(p.steps, step{at: p.now, act: kill, slot: slot})
		p.busy[slot] = p.now
	}
	p.steps[len(p.steps)-slots].fault = "kill all"
	for slot := range slots {
		p.then(p.between(0, 2*time.Second), start, slot)
	}
}
