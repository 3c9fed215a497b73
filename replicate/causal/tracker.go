// Package causal lets a node hand a game something only after the durable writes
// that led to it: causal delivery, with a version vector and a hold-back queue.
// It does no I/O.
//
// Each node numbers the commits that it writes, and gossips the numbers with them.
// A message, a reply or a grant names the numbers that it follows, as [Mark]s. In
// the usual case those commits are already on their way, and the receiver only waits
// for its own disk. If they are not, it pulls from the member that named them. That
// member held them all when it did, so a pull that starts afterwards brings each
// one, or whatever has replaced it. A void commit is never waited for, because the
// receiver counts the commits that it has judged, and not those that it has kept.
package causal

import (
	"maps"
	"slices"

	"github.com/worldnode/worldnode/roles"
)

const (
	// graceTicks is how long a commit that seems to be on its way is waited for before it is fetched.
	graceTicks = 2
	// maxFailures is how many fetches in a row must fail before others go on without that member.
	maxFailures = 3
	// The pause after a failed fetch doubles, up to this many times.
	maxBackoffs = 5
	// maxSources bounds what is remembered of one member's marks. Forgetting costs only a fetch.
	maxSources = 1024
)

// Mark stands for the first Seq commits that a member wrote in one run of its node.
type Mark struct {
	_      struct{} `cbor:",toarray"`
	Member roles.Member
	Run    uint64
	Seq    uint64
}

// Span is the commits from First to Last, both included, of one run.
type Span struct{ Run, First, Last uint64 }

type source struct {
	member roles.Member
	run    uint64
}

// Tracker knows which marks this node holds, and decides when to fetch the
// others. It is not safe for concurrent use.
type Tracker struct {
	written Mark
	peers   map[roles.Member]*peer
	wanting map[roles.Member]*peer // those with something that a fetch would bring
}

type peer struct {
	gossiped Span // the latest unbroken run of its commits that this node has judged
	// fetched holds the marks that it named before a fetch from it began, which then succeeded.
	fetched map[source]uint64
	synced  uint64 // the same for rounds; see Synced

	wanted   map[source]uint64 // what the next fetch is for
	round    uint64            // likewise
	oldest   Mark              // the want that has waited longest
	dueIn    int               // ticks until the next fetch
	fetching bool
	failures int // in a row
	// awaited is set from a round's asking for it until the next Tick, and waited counts such ticks since a fetch last succeeded.
	awaited bool
	waited  int
}

// NewTracker returns the Tracker of a node that has just started. run must differ between its runs.
func NewTracker(self roles.Member, run uint64) *Tracker {
	return &Tracker{written: Mark{Member: self, Run: run}, peers: map[roles.Member]*peer{}, wanting: map[roles.Member]*peer{}}
}

// Written returns the mark of this node's commits that are on its disk.
func (t *Tracker) Written() Mark { return t.written }

// Wrote notes that this node's commits up to seq are on its disk, where a pull finds them.
func (t *Tracker) Wrote(seq uint64) { t.written.Seq = seq }

// Judged notes that some gossiped commits of a member's can now be read, or are void.
func (t *Tracker) Judged(from roles.Member, s Span) {
	p := t.peer(from)
	if s.Run == p.gossiped.Run && s.First == p.gossiped.Last+1 {
		s.First = p.gossiped.First
	}
	p.gossiped = s
}

func (t *Tracker) peer(m roles.Member) *peer {
	if t.peers[m] == nil {
		t.peers[m] = &peer{fetched: map[source]uint64{}, wanted: map[source]uint64{}}
	}
	return t.peers[m]
}

// Holds reports whether this node holds a mark that a member has named.
func (t *Tracker) Holds(from roles.Member, m Mark) bool {
	held, _ := t.progress(from, m)
	return m.Seq <= held
}

// progress returns how many of a source's commits this node holds with none
// missing, and whether gossip can be expected to bring the next.
func (t *Tracker) progress(from roles.Member, m Mark) (held uint64, expected bool) {
	if m.Member == t.written.Member && m.Run == t.written.Run {
		return m.Seq, true
	}
	src := source{m.Member, m.Run}
	if p := t.peers[from]; p != nil {
		held = p.fetched[src]
	}
	writer := t.peers[m.Member]
	if writer == nil {
		return held, false
	}
	held = max(held, writer.fetched[src])
	switch g := writer.gossiped; {
	case g.Run != m.Run:
		return held, held > 0
	case g.First > held+1:
		return held, false
	default:
		return max(held, g.Last), true
	}
}

// Await is Holds, and has a mark that is missing fetched from that member. The
// caller asks again after each Tick, Judged and Fetched, for as long as it cares.
func (t *Tracker) Await(from roles.Member, m Mark) bool {
	held, expected := t.progress(from, m)
	if m.Seq <= held {
		return true
	}
	p := t.peer(from)
	if t.wanting[from] == nil || t.satisfied(from, p) {
		clear(p.wanted)
		t.wanting[from], p.oldest, p.dueIn = p, m, max(p.dueIn, graceTicks)
	}
	if src := (source{m.Member, m.Run}); len(p.wanted) < maxSources {
		p.wanted[src] = max(p.wanted[src], m.Seq)
	}
	if !expected && p.failures == 0 {
		p.dueIn = 0
	}
	return false
}

// Synced reports whether this node has taken all that a member held at some time after
// the round began, or has given up on it: it is Failing, or has been waited for
// through that many ticks. If not, it has that fetched, and the caller
// asks again as for Await. The caller numbers its rounds upwards from 1.
func (t *Tracker) Synced(from roles.Member, round uint64, timeoutTicks int) bool {
	p := t.peer(from)
	if round <= p.synced {
		return true
	}
	if p.failures == 0 {
		p.dueIn = 0
	}
	t.wanting[from], p.round, p.awaited = p, max(p.round, round), true
	return t.Failing(from) || p.waited >= timeoutTicks // it is still tried, so that it counts again once it answers
}

// Failing reports whether fetches from a member keep failing.
func (t *Tracker) Failing(m roles.Member) bool { return t.peer(m).failures >= maxFailures }

// satisfied reports whether the want that started the wait for a fetch has been met without one.
func (t *Tracker) satisfied(from roles.Member, p *peer) bool {
	return p.round <= p.synced && t.Holds(from, p.oldest)
}

// Tick counts the passing of time.
func (t *Tracker) Tick() {
	for _, p := range t.peers {
		p.dueIn = max(p.dueIn-1, 0)
		if p.awaited {
			p.awaited, p.waited = false, p.waited+1
		}
	}
}

// Fetch is a pull of all that a member holds, which the caller makes and then reports with Fetched.
type Fetch struct {
	From roles.Member
	// CatchUp is set if a round waits for it.
	CatchUp bool

	marks map[source]uint64
	round uint64
}

// Due returns the fetches to start now: at most one at a time from each member.
func (t *Tracker) Due() (due []Fetch) {
	for from, p := range t.wanting {
		switch {
		case t.satisfied(from, p):
		case p.fetching || p.dueIn > 0:
			continue
		default:
			p.fetching = true
			due = append(due, Fetch{From: from, CatchUp: p.round > p.synced, marks: maps.Clone(p.wanted), round: p.round})
		}
		clear(p.wanted)
		p.oldest, p.round = Mark{}, 0
		delete(t.wanting, from)
	}
	slices.SortFunc(due, func(a, b Fetch) int { return a.From.Compare(b.From) })
	return due
}

// Fetched takes the end of a fetch.
func (t *Tracker) Fetched(f Fetch, ok bool) {
	p := t.peer(f.From)
	p.fetching = false
	if !ok {
		p.dueIn, p.failures = graceTicks<<min(p.failures, maxBackoffs), p.failures+1
		return
	}
	p.failures, p.waited, p.awaited, p.synced = 0, 0, false, max(p.synced, f.round)
	if len(p.fetched)+len(f.marks) > maxSources {
		clear(p.fetched)
	}
	for src, seq := range f.marks {
		p.fetched[src] = max(p.fetched[src], seq)
	}
}

// Linked notes a new link with a member, whose earlier failures then say nothing.
func (t *Tracker) Linked(m roles.Member) { t.peer(m).failures, t.peer(m).dueIn = 0, 0 }

// Forget discards what fetches have shown, for a caller whose fetches brought only some of the room.
func (t *Tracker) Forget() {
	for _, p := range t.peers {
		clear(p.fetched)
	}
}
