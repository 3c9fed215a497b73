package chaos

import (
	"cmp"
	"iter"
	"math/rand/v2"
	"slices"
	"time"
)

// Failover is the room's setting of that name.
type Failover string

// The settings that a bank runs under.
const (
	FailoverAny  Failover = "any"
	FailoverHost Failover = "host"
)

// longestOutage is just within what decisions are promised to survive, or where
// that has no limit, past the 12 s after which a side would otherwise go on alone.
var longestOutage = map[Failover]time.Duration{FailoverAny: 9 * time.Second, FailoverHost: 16 * time.Second}

// bankFault plans a fault around a victim, which is over within the outage. At most one node dies in it.
type bankFault func(p *planner, victim, other int, outage time.Duration)

var bankFaults = []bankFault{
	func(p *planner, victim, other int, outage time.Duration) {
		p.severFrom("partition with a follower", 1<<victim|1<<other, outage)
	},
	func(p *planner, victim, _ int, outage time.Duration) { p.outageOf("kill", kill, start, victim, outage) },
	func(p *planner, victim, _ int, outage time.Duration) {
		p.outageOf("freeze", freeze, thaw, victim, outage)
	},
	func(p *planner, victim, _ int, outage time.Duration) {
		p.outageOf("restart", stop, start, victim, outage)
	},
	func(p *planner, victim, _ int, outage time.Duration) { p.severFrom("partition", 1<<victim, outage) },
	func(p *planner, victim, other int, outage time.Duration) {
		p.sever("cut link", 1<<victim, 1<<other, outage)
	},
	func(p *planner, victim, _ int, outage time.Duration) {
		p.outageOf("kill while frozen", freeze, kill, victim, outage/2)
		p.then(outage/2, start, victim)
	},
	func(p *planner, victim, other int, outage time.Duration) {
		p.severFrom("kill while cut off", 1<<victim|1<<other, outage)
		p.now += p.between(0, outage/2)
		p.outageOf("", kill, start, victim, p.between(0, outage/2))
	},
	func(p *planner, victim, other int, outage time.Duration) {
		p.outageOf("kill beside a frozen node", freeze, thaw, victim, outage)
		p.now += p.between(0, outage/2)
		p.outageOf("", kill, start, other, p.between(0, outage/2))
	},
}

// BankFaults plans n faults that decisions must survive under a setting, each in a round of its own. Its slots are counted from the
// authority's, which is the victim of three faults in four. The first outage is long, as is every fourth after it.
func BankFaults(seed uint64, n int, failover Failover) iter.Seq[Round] {
	return func(yield func(Round) bool) {
		rng := rand.New(rand.NewPCG(seed, 0))
		for i := range n {
			p := &planner{rng: rng}
			victim, outage := 0, p.between(100*ms, 3*time.Second)
			if i%4 == 0 {
				outage = longestOutage[failover] - p.between(0, 2*time.Second)
			}
			if i >= len(bankFaults) && rng.IntN(4) == 0 {
				victim = 1 + rng.IntN(slots-1)
			}
			p.now = p.between(300*ms, 600*ms)
			for slot := range slots {
				p.steps = append(p.steps, step{at: p.now, act: burst, slot: slot})
			}
			p.now += p.between(20*ms, 80*ms)
			bankFaults[i%len(bankFaults)](p, victim, (victim+1+rng.IntN(slots-1))%slots, outage)
			slices.SortStableFunc(p.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
			// The tellers go on for a while after the last step, through the recovery.
			if !yield(Round{steps: p.steps, lasts: p.steps[len(p.steps)-1].at + time.Second}) {
				return
			}
		}
	}
}

func (p *planner) outageOf(fault string, begin, end act, slot int, lasts time.Duration) {
	p.steps = append(p.steps, step{at: p.now, act: begin, slot: slot, fault: fault})
	p.then(lasts, end, slot)
}

func (p *planner) severFrom(fault string, side uint, lasts time.Duration) {
	p.sever(fault, side, everyone&^side, lasts)
}

// countedFrom returns the step as it is when the plan's slot 0 stands for first, and so on around.
func (s step) countedFrom(first int) step {
	turn := func(set uint) uint { return (set<<first | set>>(slots-first)) & everyone }
	s.slot, s.side, s.other = (s.slot+first)%slots, turn(s.side), turn(s.other)
	return s
}
