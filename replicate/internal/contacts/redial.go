package contacts

import (
	"cmp"
	"slices"

	"github.com/worldnode/worldnode/roles"
)

// A dial to a member that has gone takes seconds to fail, and an old room has many
// such members. So the dials under way are bounded in three classes, each of which
// leaves room for the one before it:
//
//  1. Members that are expected to answer: hosts, and those just seen or heard of.
//  2. First tries, for the members seen last before the others.
//  3. Further tries.
const (
	maxExpectedDials = 256 // at once, in one room
	// maxDialledAddrs bounds the addresses of the other two classes. Half of them
	// are TCP's, of which libp2p dials 160 at once and makes the rest wait.
	maxDialledAddrs = 256
	maxRedials      = 16

	// maxUrged bounds the members that are dialled several times a second. Each that answers makes way for the next.
	maxUrged = 8

	// expectedTries is for how many dials a member counts as expected.
	expectedTries = 3
	// A failed dial is tried again after 1, 2, 4… heartbeats (exponential backoff), up to this many.
	maxDialWait = 40
)

// schedule is when to dial one member next.
type schedule struct {
	dialing      int   // the addresses being dialled, or 0 if no dial is under way
	outdated     bool  // there is news since the dial began
	urged        bool  // the next dial, or the one under way, is ahead of its time
	crossed      bool  // the last dial gave way to the member's own
	wait, waited int   // in heartbeats
	expected     int   // the dials left for which it is
	wasLinked    bool  // there has been a link since the last dial
	failure      error // why the last dial gave no link, or nil
}

func (s *schedule) hurry() { s.wait, s.outdated = 0, s.dialing > 0 }

// Due returns the members to dial now among those wanted, the most promising first,
// and counts beats of waiting for the rest. The caller reports each with Dialed.
func (b *Book) Due(beats int, wanted, isHost func(roles.Member) bool) (due []roles.Contact) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.passed = max(b.passed-beats*passPerBeat, 0)
	const host, expected, firstTry, furtherTry = 0, 1, 2, 3
	type candidate struct {
		*entry
		member roles.Member
		class  int
	}
	var candidates []candidate
	for m, e := range b.entries {
		if e.dialing > 0 || !wanted(m) {
			continue
		}
		e.waited += beats
		if e.waited >= e.wait || e.urged {
			candidates = append(candidates, candidate{e, m, slices.Index([]bool{isHost(m), e.expected > 0 || e.urged, e.wait == 0, true}, true)})
		}
	}
	slices.SortFunc(candidates, func(x, y candidate) int {
		if x.class == furtherTry && y.class == furtherTry { // these take turns, so that none is left out for good
			return cmp.Compare(y.waited-y.wait, x.waited-x.wait)
		}
		return cmp.Or(cmp.Compare(x.class, y.class), cmp.Compare(y.seen, x.seen))
	})
	for _, c := range candidates {
		hasRoom := b.dials < maxExpectedDials
		switch c.class {
		case host, expected:
		case firstTry:
			hasRoom = b.dialledAddrs < maxDialledAddrs && b.dials < maxExpectedDials/2
		case furtherTry:
			hasRoom = b.dialledAddrs < maxDialledAddrs && b.dials < maxRedials
		}
		if hasRoom {
			addrs := c.addrs()
			c.dialing = max(len(addrs), 1)
			b.dials, b.dialledAddrs = b.dials+1, b.dialledAddrs+c.dialing
			due = append(due, roles.Contact{Member: c.member, Addrs: addrs})
		}
	}
	return due
}

// Dialed ends a dial.
func (b *Book) Dialed(m roles.Member, crossed bool, failure error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	e := b.entries[m]
	b.dials, b.dialledAddrs = b.dials-1, b.dialledAddrs-e.dialing
	wait := min(max(2*e.wait, 1), maxDialWait)
	switch {
	case e.outdated:
		wait = 1
	case e.urged: // or a few seconds of urging would leave the longest wait behind
		wait = max(e.wait, 1)
	}
	if e.wasLinked { // it may have been in the middle of stopping, so the next dial will know better
		failure = nil
	}
	e.schedule = schedule{crossed: crossed, wait: wait, expected: max(e.expected-1, 0), failure: failure}
	b.Wake.Raise() // another dial may have been waiting for a turn
}

// Busy reports whether a first try to reach anyone is under way or yet to start, or has given way to a call from that member.
func (b *Book) Busy(wanted func(roles.Member) bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for m, e := range b.entries {
		if (e.wait == 0 || e.crossed) && wanted(m) {
			return true
		}
	}
	return false
}

func (b *Book) reschedule(m roles.Member, edit func(*schedule)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	edit(&b.entryLocked(m).schedule)
}

// Reached notes that a link to m has proved itself, so that its loss is repaired at once.
func (b *Book) Reached(m roles.Member) { b.reschedule(m, func(s *schedule) { s.wait = 0 }) }

// Expect puts the next few dials to m ahead of those to members that may be gone.
func (b *Book) Expect(m roles.Member) {
	b.reschedule(m, func(s *schedule) { s.expected = expectedTries })
}

// Nudge has m dialled again at once, even if the book has no address for it.
func (b *Book) Nudge(m roles.Member) {
	b.Expect(m)
	b.reschedule(m, (*schedule).hurry)
	b.Wake.Raise()
}

// VouchFor is Nudge, unless m is expected already. Every member that this node meets names the same live ones.
func (b *Book) VouchFor(m roles.Member) {
	b.reschedule(m, func(s *schedule) {
		if s.expected == 0 {
			s.expected = expectedTries
			s.hurry()
		}
	})
	b.Wake.Raise()
}

// Hurry forgets every failed dial.
func (b *Book) Hurry() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, e := range b.entries {
		e.hurry()
	}
	b.Wake.Raise()
}

// Urge makes the most promising of the wanted members due, whatever their backoff: hosts, and then
// those seen last. It returns them, with any that are being dialled. It leaves out a member that has
// turned this node away, since asking again at once would get the same answer.
func (b *Book) Urge(wanted, isHost func(roles.Member) bool) (urged []roles.Contact) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var hosts, others []roles.Member
	for m, e := range b.entries {
		switch {
		case !wanted(m) || slices.Contains(refusals, roles.ReasonOf(e.failure)):
		case isHost(m):
			hosts = append(hosts, m)
		default:
			others = append(others, m)
		}
	}
	latestFirst := func(x, y roles.Member) int {
		return cmp.Or(cmp.Compare(b.entries[y].seen, b.entries[x].seen), x.Compare(y))
	}
	slices.SortFunc(hosts, latestFirst)
	slices.SortFunc(others, latestFirst)
	// Hosts that are long gone must leave room for those who were just here.
	all := slices.Concat(hosts[:min(len(hosts), maxUrged/2)], others, hosts[min(len(hosts), maxUrged/2):])
	for _, m := range all[:min(len(all), maxUrged)] {
		e := b.entries[m]
		e.urged = true
		urged = append(urged, roles.Contact{Member: m, Addrs: e.addrs()})
	}
	b.Wake.Raise()
	return urged
}

var refusals = []roles.Reason{roles.Banned, roles.Unauthorized, roles.Protocol, roles.Taken}

// LatestFailure returns the failure of the member seen last, among those that count.
func (b *Book) LatestFailure(counts func(roles.Member, error) bool) (member roles.Member, failure error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for m, e := range b.entries {
		if e.failure != nil && counts(m, e.failure) && (failure == nil || cmp.Or(cmp.Compare(e.seen, b.entries[member].seen), m.Compare(member)) > 0) {
			member, failure = m, e.failure
		}
	}
	return member, failure
}
