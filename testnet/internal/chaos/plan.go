package chaos

import (
	"cmp"
	"iter"
	"math/rand/v2"
	"slices"
	"time"
)

// A run has five seats, each with one node at a time.
const (
	ownerSeat = iota
	hostSeat  // a worldnode host, which has no games. It is only a peer, so that any node may be elected
	_
	visitorSeat
	guestSeat // where new members take over from each other
	seats
)

// Round is what happens between two checks. Its steps leave every node running, awake and in reach.
type Round struct {
	// newcomer gives the guest's seat to a new member, for the steps to start. With ban, the old one is banned.
	newcomer, ban bool
	steps         []step
	lasts         time.Duration // at least
	churn         int           // how many wide batches the games write before anything else
}

type step struct {
	at    time.Duration // from the start of the round
	act   act
	seat  int
	side  uint   // for cut and mend: a set of seats, cut off from other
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
	mend        act = "mend"
	hurry       act = "hurry"        // the seat's games write without a pause for a moment
	awaitJoin   act = "await a join" // until the seat's node has asked to be admitted
	awaitWrites act = "await writes" // until the seat's node is cut off as planned, and has acknowledged writes since
	wipe        act = "wipe"         // the seat gets an empty folder
)

const (
	ms = time.Millisecond
	// roundSize is how many faults come between two checks.
	roundSize = 25
	everyone  = 1<<seats - 1
	// historyFill is how many wide batches overflow a room's 32 MiB of history. A soak
	// begins with them, or on a slow machine the history would still be growing at its end.
	historyFill = 60
)

type planner struct {
	rng   *rand.Rand
	now   time.Duration
	busy  [seats]time.Duration // until when each seat has a fault of its own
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
			p.now, p.busy, p.steps = 0, [seats]time.Duration{}, nil
			p.killJoining()
			for range min(left, size) - 1 {
				if p.now += p.between(100*ms, 1000*ms); len(p.deck) == 0 {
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
				r.steps = []step{{act: start, seat: guestSeat}}
			}
			leaves := p.between(time.Second, 10*time.Second)
			r.steps = append(r.steps,
				step{at: leaves, act: []act{stop, kill}[i%2], seat: visitorSeat, fault: "visit"},
				step{at: leaves + p.between(time.Second, 8*time.Second), act: start, seat: visitorSeat})
			if !yield(r) {
				return
			}
		}
	}
}

// Wipe plans what no node can survive: the loss of a folder whose acknowledged writes nobody else has.
func Wipe() iter.Seq[Round] {
	const side, other = 1 << guestSeat, everyone &^ (1 << guestSeat)
	return slices.Values([]Round{{steps: []step{
		{act: cut, side: side, other: other, fault: "wipe"},
		{act: awaitWrites, seat: guestSeat},
		{act: kill, seat: guestSeat},
		{act: wipe, seat: guestSeat},
		{act: mend, side: side, other: other},
		{act: start, seat: guestSeat},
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

// victim returns a seat that has no fault of its own, waiting for one if need be.
func (p *planner) victim() int {
	p.now = max(p.now, slices.Min(p.busy[:]))
	for {
		if seat := p.rng.IntN(seats); p.busy[seat] <= p.now {
			return seat
		}
	}
}

// strike begins a fault in the midst of a burst of writes.
func (p *planner) strike(fault string, a act, seat int) {
	p.steps = append(p.steps, step{at: p.now, act: hurry, seat: seat})
	p.now += p.between(20*ms, 80*ms)
	p.steps = append(p.steps, step{at: p.now, act: a, seat: seat, fault: fault})
	p.busy[seat] = p.now
}

// then adds a step to a seat's fault.
func (p *planner) then(after time.Duration, a act, seat int) {
	p.busy[seat] = max(p.busy[seat], p.now) + after
	p.steps = append(p.steps, step{at: p.busy[seat], act: a, seat: seat})
}

func (p *planner) sever(fault string, side, other uint, lasts time.Duration) {
	p.steps = append(p.steps,
		step{at: p.now, act: cut, side: side, other: other, fault: fault},
		step{at: p.now + lasts, act: mend, side: side, other: other})
}

func (p *planner) kill() {
	seat := p.victim()
	p.strike("kill", kill, seat)
	p.then(p.outage(), start, seat)
}

func (p *planner) restart() {
	seat := p.victim()
	p.strike("restart", stop, seat)
	p.then(p.outage(), start, seat)
}

func (p *planner) freeze() {
	seat := p.victim()
	p.strike("freeze", freeze, seat)
	p.then(p.outage(), thaw, seat)
}

func (p *planner) killFrozen() {
	seat := p.victim()
	p.strike("kill while frozen", freeze, seat)
	p.then(p.outage(), kill, seat)
	p.then(p.between(0, 500*ms), start, seat)
}

func (p *planner) killStarting() {
	seat := p.victim()
	p.strike("kill while starting", kill, seat)
	for range 3 {
		p.then(0, start, seat)
		p.then(p.between(5*ms, 150*ms), kill, seat)
	}
	p.then(0, start, seat)
}

// killJoining kills the newcomer, or the member that its invite names first.
func (p *planner) killJoining() {
	seat := []int{guestSeat, guestSeat, ownerSeat}[p.rng.IntN(3)]
	p.then(0, start, guestSeat)
	p.then(0, awaitJoin, guestSeat)
	p.now += p.between(0, 150*ms)
	p.steps = append(p.steps, step{at: p.now, act: kill, seat: seat, fault: "kill during a join"})
	p.then(p.between(0, 500*ms), start, seat)
}

// killAlone restarts a node whose own disk has the only copy of its latest writes.
func (p *planner) killAlone() {
	seat := p.victim()
	p.sever("", 1<<seat, everyone&^(1<<seat), p.between(2*time.Second, 3*time.Second))
	p.now += p.between(100*ms, 600*ms)
	p.strike("kill while cut off", kill, seat)
	p.then(p.between(0, 300*ms), start, seat)
}

func (p *planner) split() {
	side := 1 + p.rng.UintN(everyone-1)
	p.sever("partition", side, everyone&^side, 200*ms+p.outage())
}

// cutLink parts two nodes that the others still reach.
func (p *planner) cutLink() {
	pair := p.rng.Perm(seats)
	p.sever("cut link", 1<<pair[0], 1<<pair[1], 200*ms+p.outage())
}

// blackout kills every node, whatever else was in store for it.
func (p *planner) blackout() {
	p.steps = slices.DeleteFunc(p.steps, func(s step) bool { return s.at > p.now && s.act != mend })
	for seat := range seats {
		p.steps = append(p.steps, step{at: p.now, act: hurry, seat: seat})
	}
	p.now += p.between(20*ms, 80*ms)
	for seat := range seats {
		p.steps = append(p.steps, step{at: p.now, act: kill, seat: seat})
		p.busy[seat] = p.now
	}
	p.steps[len(p.steps)-seats].fault = "kill all"
	for seat := range seats {
		p.then(p.between(0, 2*time.Second), start, seat)
	}
}
