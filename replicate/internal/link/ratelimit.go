package link

import (
	"context"
	"sync"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/pause"
)

// Each stream from a member is read by a goroutine of its own, which does the work
// that it brings. The time that this takes is charged to the member, and past its rate
// limit the stream is not read. That is backpressure: the sender is held back, nothing
// is lost, and what is cheap to send and dear to handle counts for what it costs. Work
// that cannot be timed, or that is done in a game, has a fixed cost in its protocol.

// Class is a traffic class: a kind of work that a member brings. Being held back in one does not slow the others.
type Class uint8

// The traffic classes.
const (
	Session  Class = iota // heartbeats, addresses and realtime snapshots, both ways
	Gossip                // realtime frames, and the decoding of commits
	RPC                   // calls and election states
	Serving               // its pulls, and its requests for blobs
	Entries               // the membership entries that it passes on
	Queries               // the collision queries that it forwards
	Relaying              // the commits that it has this node pass on
	classes
)

const (
	// EntryCost lets a member below mod pass on 16 new entries a second, after entryBurst at once.
	EntryCost  = time.Second / 16
	entryBurst = 8192
	// RequestCost is the least that a request in the class Serving costs.
	RequestCost = 20 * time.Microsecond

	// RelayByteCost lets a member have 250 KB of commits passed on each second.
	RelayByteCost = 4 * time.Microsecond

	// maxCharge keeps a stall of this process from being charged to a member.
	maxCharge = time.Second
	maxPause  = time.Minute
	// minPause spares a timer for each message of a member that is just past its limit.
	minPause = time.Millisecond
)

// rate lets a member have one part in so many of the time, after a burst.
type rate struct {
	parts int
	burst time.Duration
}

var rates = [classes]rate{
	Session:  {10, 2 * time.Second},
	Gossip:   {2, 2 * time.Second},
	RPC:      {4, 2 * time.Second},
	Serving:  {1, 2 * time.Second},
	Entries:  {1, entryBurst * EntryCost},
	Queries:  {1, 2 * time.Second},
	Relaying: {1, 16 * time.Second},
}

// bucket is a leaky bucket, kept as the time at which it will be empty (the generic cell rate algorithm).
type bucket struct{ empty time.Time }

func (b *bucket) charge(now time.Time, r rate, d time.Duration) {
	level := max(b.empty.Sub(now), 0) + d*time.Duration(r.parts)
	b.empty = now.Add(min(level, r.burst*time.Duration(r.parts)+maxPause))
}

func (b *bucket) pause(now time.Time, r rate) time.Duration {
	return max(b.empty.Sub(now), 0) - r.burst*time.Duration(r.parts)
}

// Limiter has a bucket for each member and class. They outlast links, so that a new link wipes out no debt.
type Limiter struct {
	mu sync.Mutex
	of map[roles.Member]*[classes]bucket
}

// Charge counts d against a member. It never blocks.
func (l *Limiter) Charge(m roles.Member, class Class, d time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.of == nil {
		l.of = map[roles.Member]*[classes]bucket{}
	}
	if l.of[m] == nil {
		l.of[m] = new([classes]bucket)
	}
	l.of[m][class].charge(time.Now(), rates[class], d)
}

// ChargeSince charges the time since start, in which the caller did nothing but the member's work.
func (l *Limiter) ChargeSince(m roles.Member, class Class, start time.Time) {
	l.Charge(m, class, min(time.Since(start), maxCharge))
}

// Pause returns how long a member must wait, which is 0 or less within its limit.
func (l *Limiter) Pause(m roles.Member, class Class) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.of[m] == nil {
		return 0
	}
	return l.of[m][class].pause(time.Now(), rates[class])
}

// Wait returns once a member is within its limit, or ctx has ended. Meanwhile it calls waiting twice a beat.
func (l *Limiter) Wait(ctx context.Context, m roles.Member, class Class, waiting func()) {
	for d := l.Pause(m, class); d >= minPause && ctx.Err() == nil; d = l.Pause(m, class) {
		waiting()
		_ = pause.For(ctx, min(d, BeatInterval/2))
	}
}
