package rooms

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

const (
	// longestBlip is just under the 10 s for which nothing may let two nodes decide.
	longestBlip = 10*time.Second - time.Millisecond
	// A side with no majority goes on alone after about 12 s, and at the latest after aloneBy.
	aloneBy = 14 * time.Second
	// hostMissedBy is when a decision fails if the host to which it is bound is away.
	hostMissedBy = 3 * time.Second
)

// flurry is about how long a decision takes.
func (s *sharedWorld) flurry() time.Duration { return 4*s.network.latency + 2*slowestSync }

// rush has games do a few things at about some time from now.
func (s *sharedWorld) rush(in time.Duration, count int) {
	for range count {
		s.at(s.clock+max(in, 0)+s.upTo(s.flurry()), func() { s.act(sim.Pick(s.Random, s.machines...)) })
	}
}

// leadUp leaves some decisions half made, and has more begun as trouble of some length starts, goes on and ends.
func (s *sharedWorld) leadUp(d time.Duration) {
	s.rush(0, 5)
	s.books.lastDecided = nil
	if s.Chance(60) {
		s.pass(s.upTo(s.flurry() * 3 / 2))
	} else { // an ambush: a game has just been told that its decision stands, and few others know
		for end := s.clock + 2*s.flurry(); s.books.lastDecided == nil && s.clock < end; {
			s.pass(s.network.latency / 10)
		}
	}
	s.rush(s.upTo(min(d, 2*time.Second)), 2)
	s.rush(s.upTo(d), 1)
	s.rush(d-s.flurry()/2, 3)
}

// calm is long enough for every running node to have become a voter.
func (s *sharedWorld) calm() { s.pass(1500*time.Millisecond + s.catchUpTime()) }

// decider returns nil if there is none.
func (s *sharedWorld) decider() *node {
	decider, _ := s.running()[0].Leadership.Elections.Decider()
	if m := s.machineOf(decider); m != nil {
		return m.run
	}
	return nil
}

// authority returns the node whose half of the voters is a majority. It need not have a mandate just now: one that has
// stalled finds out only at its next decision that it has been outbid, and then stands again.
func (s *sharedWorld) authority() *node {
	if m := s.machineOf(s.running()[0].Leadership.Elections.Candidate()); m != nil {
		return m.run
	}
	return nil
}

// victim is most often the decider, or the writer of the latest decision.
func (s *sharedWorld) victim() *machine {
	if writer := s.books.lastDecided; writer != nil && writer.alive() && s.Chance(50) {
		return writer.machine
	}
	if decider := s.decider(); decider != nil && s.Chance(50) {
		return decider.machine
	}
	return sim.Pick(s.Random, s.running()...).machine
}

// blip is one or two troubles that are over within 10 s. No more than one node is killed.
func (s *sharedWorld) blip() {
	d := sim.Pick(s.Random, s.upTo(time.Second), s.upTo(3*time.Second), s.upTo(3*time.Second), s.upTo(longestBlip), longestBlip-s.upTo(100*time.Millisecond))
	s.leadUp(d)
	end, first, second := s.clock+d, s.victim(), s.victim()
	sim.Pick(s.Random, s.freeze, s.jamDisk, s.cut, s.cut, s.restart, s.restart)(first, d)
	if s.Chance(40) {
		s.pass(s.upTo(min(d, sim.Pick(s.Random, 2*time.Second, d))))
		sim.Pick(s.Random, s.freeze, s.jamDisk, s.cut)(second, s.upTo(end-s.clock))
	}
	s.pass(end - s.clock + s.flurry())
}

// disaster is several troubles at once, of any length.
func (s *sharedWorld) disaster() {
	d := sim.Pick(s.Random, s.upTo(3*time.Second), aloneBy+s.upTo(2*time.Second), 11*time.Second+s.upTo(3*time.Second))
	s.backUp()
	s.leadUp(d)
	end := s.clock + d
	s.rush(d-s.upTo(d/8), 3)
	for _, m := range []*machine{s.victim(), s.victim(), s.victim()} {
		trouble := sim.Pick(s.Random, s.freeze, s.cut, s.cut, s.restart, s.restore)
		trouble(m, sim.Pick(s.Random, end-s.clock, end-s.clock, s.upTo(end-s.clock)))
		s.pass(s.upTo(min(end-s.clock, sim.Pick(s.Random, s.flurry(), 2*time.Second))))
	}
	s.pass(end - s.clock + s.flurry())
}

// restoration has one machine go back to an older copy of its folder, and perhaps play offline before it hears what it had written since.
func (s *sharedWorld) restoration() {
	if len(s.running()) < 2 {
		return
	}
	s.backUp()
	for _, m := range s.machines {
		if n := m.run; n != nil && n.games != nil {
			n.step(func() { s.score(n.games[0], false, nil) })
		}
	}
	s.calm()
	d := s.upTo(2 * time.Second)
	s.leadUp(d)
	m, offline := s.victim(), sim.Pick(s.Random, 0, s.upTo(2*time.Second))
	s.at(s.clock+d, func() { s.part([]*machine{m}, 100, offline) })
	s.restore(m, d)
	for range 3 {
		s.at(s.clock+d+s.upTo(offline+s.flurry()), func() { s.act(m) })
	}
	s.pass(d + offline + s.flurry())
}

func (s *sharedWorld) backUp() {
	for _, m := range s.machines {
		s.backups[m] = sim.Must(m.store.MemoryCopy())
	}
}

// Each of the next five lasts for some time from now.

func (s *sharedWorld) freeze(m *machine, d time.Duration) {
	if m.run != nil {
		s.logf("%s freezes for %v", m, d)
		m.run.stall(d)
	}
}

func (s *sharedWorld) jamDisk(m *machine, d time.Duration) {
	if m.run != nil {
		s.logf("%s's disk stalls for %v", m, d)
		m.run.diskStalled = max(m.run.diskStalled, s.clock+d)
	}
}

// cut parts a machine, perhaps with another, from the rest, and may leave a link between the sides.
func (s *sharedWorld) cut(m *machine, d time.Duration) {
	s.part([]*machine{m, sim.Pick(s.Random, m, m, sim.Pick(s.Random, s.machines...))}, sim.Pick(s.Random, 100, 100, 60), d)
}

func (s *sharedWorld) restart(m *machine, d time.Duration) { s.stopFor(m, d, func() {}) }

// restore is restart from the last backup. A deciding host holds the only copy of its latest decisions, so no promise covers losing its disk.
func (s *sharedWorld) restore(m *machine, d time.Duration) {
	s.stopFor(m, d, func() {
		if m != s.host {
			s.logf("%s's folder is restored", m)
			s.Tally[Restores]++
			m.store = sim.Must(s.backups[m].MemoryCopy())
			m.log = sim.Must(m.store.OpenLog(m.id, s.room))
			s.noteRestored(m)
		}
	})
}

// part cuts some share of the links, in percent, between some machines and the rest.
func (s *sharedWorld) part(side []*machine, percent int, d time.Duration) {
	for _, a := range s.machines {
		for _, b := range s.machines {
			pair := [2]*machine{a, b}
			if slices.Contains(side, a) && !slices.Contains(side, b) && !s.network.apart[pair] && s.Chance(percent) {
				s.logf("%s cannot reach %s for %v", a, b, d)
				s.network.apart[pair] = true
				s.at(s.clock+d, func() { delete(s.network.apart, pair) })
			}
		}
	}
}

func (s *sharedWorld) stopFor(m *machine, d time.Duration, meanwhile func()) {
	if m.run == nil || m.run.exiting {
		return
	}
	n := m.run
	s.stop(n)
	s.at(s.clock+d, func() {
		if n.alive() { // its exit is taking too long
			s.kill(n, true)
		}
		meanwhile()
		s.start(m)
	})
}

// stop reports whether the node exits cleanly.
func (s *sharedWorld) stop(n *node) (clean bool) {
	if clean = s.Chance(25); clean {
		n.exit()
	} else {
		s.kill(n, s.Chance(50))
	}
	return clean
}

func (s *sharedWorld) kill(n *node, linksEnd bool) {
	s.logf("%s dies", n)
	n.kill(linksEnd)
}

// death takes a node away until the history's end, and times the next decision.
func (s *sharedWorld) death() {
	if len(s.running()) < 2 {
		return
	}
	s.calm()
	s.leadUp(time.Second)
	n, authority := s.victim().run, s.authority()
	left := s.runningBut(n)
	majority := s.stop(n) || len(left) > 1 || n != authority
	for n.machine == s.host && n.alive() { // it decides until it has gone
		s.pass(s.flurry())
	}
	s.probe(left, majority, s.newPrize())
	s.pass(time.Second + s.flurry())
}

// longSplit parts the room in two until both sides decide, and has a game on each ask for one name.
func (s *sharedWorld) longSplit() {
	s.calm()
	d := aloneBy + 4*s.catchUpTime() + s.upTo(time.Second)
	s.leadUp(d)
	s.rush(d-time.Second, 4)
	nodes, authority := s.running(), s.authority()
	s.Random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	at := 1 + s.Random.IntN(len(nodes)-1)
	major, minor := nodes[:at], nodes[at:]
	if len(minor) > len(major) || len(minor) == len(major) && slices.Contains(minor, authority) {
		major, minor = minor, major
	}
	var side []*machine
	for _, n := range minor {
		side = append(side, n.machine)
	}
	s.part(side, 100, d)
	prize := s.newPrize()
	winner, loser := s.probe(major, true, prize), s.probe(minor, false, prize)
	s.pass(d + s.flurry())
	s.settle()
	if s.host != nil || winner == nil || loser == nil {
		return
	}
	s.Tally[RivalGrants]++
	s.pass(2 * s.network.latency)
	want := event.ClaimChanged{Name: prize.Name, Holder: winner.node.Presence.ID}
	for _, n := range s.running() {
		if got := n.Leadership.Claims.In(""); !slices.Contains(got, want) || !winner.holds[prize] || loser.holds[prize] {
			sim.Failf("the majority's grants stand", "%s had %v from the majority, and %s from the rest; %s has %v", winner, prize, loser, n, got)
		}
	}
}

func (s *sharedWorld) newPrize() election.Name {
	return election.Name{Name: durableKey("", fmt.Sprint("prize:", s.ledger.next()))}
}

// probe has a game among some nodes, which have just lost the rest, ask for a name and make a bounded add.
// It holds each answer to its time, and returns the game, or nil if there is none.
func (s *sharedWorld) probe(side []*node, majority bool, prize election.Name) *game {
	var games []*game
	for _, n := range side {
		games = append(games, n.games...)
	}
	if games == nil {
		return nil
	}
	// The authority has to be missed and its successor heard, as in depose. That one pulls from the
	// voters, they pull from it, and it makes a round before it grants. The game's earlier decisions come first.
	g, began, work := sim.Pick(s.Random, games...), s.clock, 4*s.network.latency+4*s.catchUpTime()
	check, feature, earliest, latest := "decisions fail over with the authority", Failovers, time.Duration(0), 1300*time.Millisecond+work
	var want error
	switch {
	case s.host != nil && !slices.Contains(side, s.host.run):
		check, feature, latest, want = "decisions fail while their host is away", HostMissed, hostMissedBy+work, roles.Unreachable
	case s.host == nil && !majority:
		check, feature, earliest, latest = "a side with no majority waits, and then goes on", WentAlone, longestBlip, aloneBy+work
	}
	answered := func(what string, err error) {
		s.logf("%s's probing %s is answered: %v", g, what, err)
		if took := s.clock - began; took < earliest || took > latest || !errors.Is(err, want) {
			sim.Failf(check, "%s's %s ended with %v after %v; want %v after %v to %v", g, what, err, took, want, earliest, latest)
		}
		s.Tally[feature]++
	}
	// What was on its way from the lost nodes, or is part of a clean exit, could still get an answer from them.
	g.node.after(s.network.latency, func() {
		s.books.unanswered[g]++
		sim.Must(0, g.node.Leadership.Claims.Ask(g.view, prize, func(_ event.ClaimChanged, err error) {
			s.books.unanswered[g]--
			g.holds[prize] = err == nil
			answered("claim", err)
		}))
		s.score(g, true, func(err error) { answered("add", err) })
	})
	return g
}
