package replicate

import (
	"context"
	"sync"
	"time"

	"github.com/worldnode/worldnode/roles"
)

// Each stream from a member is read by a goroutine of its own, which does the
// work that it brings. The time that this takes is charged to the member, and
// past its share the stream is not read. So the sender is held back, nothing is
// lost, and what is cheap to send and dear to handle counts for what it costs.

// Lane is a kind of work that a member brings. Being held back in one does not slow the others.
type TrafficClass uint8

// The lanes.
const (
	SessionClass TrafficClass = iota // heartbeats, addresses and whole frames, both ways
	GossipClass                      // realtime frames, and the decoding of commits
	RPCClass                         // stances and letters
	serveLane                        // its pulls, and its requests for blobs
	entryLane                        // the membership entries that it passes on
	queryLane                        // the collision queries that it forwards
	lanes
)

// allowance lets a member have one part in so many of the time, after a burst.
type allowance struct {
	parts int
	burst time.Duration
}

var allowances = [lanes]allowance{
	SessionClass: {10, 2 * time.Second},
	GossipClass:  {2, 2 * time.Second},
	RPCClass:     {4, 2 * time.Second},
	serveLane:    {1, 2 * time.Second},
	entryLane:    {1, entryBurst * entryCost},
	queryLane:    {1, 2 * time.Second},
}

// What is charged for work that is done elsewhere, such as in a game, or that cannot be timed.
const (
	linkCost         = 20 * time.Millisecond
	contactCost      = 100 * time.Microsecond // that is news
	subscriptionCost = 100 * time.Microsecond
	claimCost        = 50 * time.Microsecond // that is news
	letterCost       = 25 * time.Microsecond
	letterByteCost   = 4 * time.Nanosecond
	gossipCost       = 2 * time.Microsecond
	gossipByteCost   = time.Nanosecond
	pieceByteCost    = time.Nanosecond
	streamCost       = time.Millisecond
	requestCost      = 20 * time.Microsecond
)

const (
	// maxCharge keeps a stall of this process from being laid at a member's door.
	maxCharge = time.Second
	maxPause  = time.Minute
	// minPause spares a timer for each message of a member that is just past its share.
	minPause = time.Millisecond
)

// account is what one member owes in one lane. It does no I/O.
type account struct{ paid time.Time } // when it will owe nothing

func (a *account) charge(now time.Time, al allowance, d time.Duration) {
	owed := max(a.paid.Sub(now), 0) + d*time.Duration(al.parts)
	a.paid = now.Add(min(owed, al.burst*time.Duration(al.parts)+maxPause))
}

// pause returns how long the member must wait, which is 0 or less within its share.
func (a *account) pause(now time.Time, al allowance) time.Duration {
	return max(a.paid.Sub(now), 0) - al.burst*time.Duration(al.parts)
}

// shares holds a room's accounts. They outlast links, so that a new one wipes out no debt.
type shares struct {
	mu sync.Mutex
	of map[roles.Member]*[lanes]account
}

func (s *shares) charge(member roles.Member, lane TrafficClass, d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.of == nil {
		s.of = map[roles.Member]*[lanes]account{}
	}
	if s.of[member] == nil {
		s.of[member] = new([lanes]account)
	}
	s.of[member][lane].charge(time.Now(), allowances[lane], d)
}

func (s *shares) pause(member roles.Member, lane TrafficClass) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.of[member] == nil {
		return 0
	}
	return s.of[member][lane].pause(time.Now(), allowances[lane])
}

// await returns once the member is within its share, or ctx has ended. It calls waiting, if set, every beat or sooner.
func (s *shares) await(ctx context.Context, member roles.Member, lane TrafficClass, waiting func()) {
	for d := s.pause(member, lane); d >= minPause && ctx.Err() == nil; d = s.pause(member, lane) {
		if waiting != nil {
			waiting()
		}
		sleep(ctx, min(d, beatInterval/2))
	}
}

// Charge counts the time since start, in which the room did nothing else, against a member's share. It never blocks.
func (m *Mesh) Charge(member roles.Member, lane TrafficClass, start time.Time) {
	m.shares.charge(member, lane, min(time.Since(start), maxCharge))
}

func (l *link) charge(lane TrafficClass, cost time.Duration) {
	l.mesh.shares.charge(l.peer, lane, cost)
}

// pace waits until the peer is within its share. Meanwhile its silence is this node's doing, and is not held against it.
func (l *link) pace(lane TrafficClass) {
	l.mesh.shares.await(l.tasks.ctx, l.peer, lane, func() { l.pipe.heard.Add(1) })
}

func (l *link) paceGossip(size int) {
	l.charge(GossipClass, gossipCost+time.Duration(size)*gossipByteCost)
	l.pace(GossipClass)
}
