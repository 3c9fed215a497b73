package replicate

import (
	"cmp"
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
)

const (
	// Two clocks that differ by less than this count as the same, since a reading may be seconds old.
	clockTolerance = time.Minute
	// maxLiveNamed bounds the live members that one names to another when they meet.
	maxLiveNamed = 256
)

// LastSeen is a member that this node has had a link to.
type LastSeen struct {
	_      struct{} `cbor:",toarray"`
	Member roles.Member
	Ahead  time.Duration // of this node's clock, when they last met
}

// recall takes the acquaintances of an earlier run.
func (b *book) recall(known []LastSeen) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, a := range slices.Backward(known) {
		b.sightings++
		e := b.entryLocked(a.Member)
		e.seen, e.ahead = b.sightings, a.Ahead
	}
}

// met marks the linked members as the ones seen last. It is called whenever a link
// begins or ends, so that a member who stays is ahead of all who came and went.
func (b *book) met(linked []roles.Member) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sightings++
	for _, m := range linked {
		e := b.entryLocked(m)
		e.seen, e.wasLinked, e.failure, b.unsaved = b.sightings, true, nil, true
	}
}

// takeAcquaintances returns them if they have changed since the last call, and otherwise nil.
func (b *book) takeAcquaintances() (known []LastSeen) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.unsaved {
		return nil
	}
	b.unsaved = false
	for m, e := range b.entries {
		if e.seen > 0 {
			known = append(known, LastSeen{Member: m, Ahead: e.ahead})
		}
	}
	slices.SortFunc(known, func(x, y LastSeen) int { return cmp.Compare(b.entries[y.Member].seen, b.entries[x.Member].seen) })
	return known
}

func (b *book) setAhead(m roles.Member, ahead time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e := b.entryLocked(m); !sameClock(e.ahead, ahead) {
		if sameClock(ahead, 0) {
			ahead = 0
		}
		e.ahead, b.unsaved = ahead, true
	}
}

func sameClock(a, b time.Duration) bool { return (a - b).Abs() < clockTolerance }

// ClockOf returns what a member's clock reads now, going by how far it was from
// this node's when they last met. For one that it has never met, that is its own.
func (m *Mesh) ClockOf(member roles.Member) time.Time {
	now := m.h.Now()
	m.book.mu.Lock()
	defer m.book.mu.Unlock()
	if e := m.book.entries[member]; e != nil {
		return now.Add(e.ahead)
	}
	return now
}

func (m *Mesh) saveAcquaintances() {
	if known := m.book.takeAcquaintances(); known != nil {
		m.h.Contacts.SaveLastSeen(known)
	}
}

// clockReading is how far ahead a peer's clock has seemed to be, and since when.
type clockReading struct {
	ahead time.Duration
	since time.Time
}

// readClock takes the time that came with a heartbeat. After the first, a change counts
// only once it has lasted: the heartbeats that a machine reads on waking are hours old.
func (l *link) readClock(theirs int64) {
	ahead, first := time.UnixMilli(theirs).Sub(l.mesh.h.Now()), l.clock.since.IsZero()
	if first || !sameClock(ahead, l.clock.ahead) {
		l.clock = clockReading{ahead, time.Now()}
	}
	if first || time.Since(l.clock.since) > beatInterval/2 {
		l.mesh.book.setAhead(l.peer, ahead)
	}
}

// hearOfLive has the members that a peer is linked to dialled at once.
func (m *Mesh) hearOfLive(live []roles.Member) {
	for _, member := range live[:min(len(live), maxLiveNamed)] {
		if m.unlinked(member) {
			m.book.vouchFor(member)
			signal(m.dialNow)
		}
	}
}
