// Package messaging carries games' messages, requests and replies. It does no I/O.
//
// Delivery is causal. A message names how much its sender had written, and waits in a hold-back queue at
// the receiver until that can be read there. Package causal has the version vector and the queue.
package messaging

import (
	"math"
	"time"

	"github.com/worldnode/worldnode/node/engine/presence"
	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/node/engine/wait"
	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
)

// Whom a message is for, beside a member's id.
const (
	ToRoom          = "room"
	ToMap           = "map"
	ToSimulator     = "simulator"
	ToRoomSimulator = "room_simulator"
)

// Timeouts of a receipt or a reply.
const (
	defaultTimeout = 10 * time.Second
	MaxTimeout     = time.Minute
)

// HandoverTicks is how long a change of simulator is given to settle: for this node to hear that it
// has been appointed, or for its game to answer the requests that it got before it was replaced.
const HandoverTicks = 4

// ErrNobody means that a message found no game.
var ErrNobody = roles.Unreachable.Errorf("no game is there to get the message")

// Leadership is what messaging needs of the elections.
type Leadership interface {
	Leaders(scope string) election.Leaders
	Simulates(scope string) bool
	LocalSimulator(scope string) roles.Member
	Pending(scope string) bool
}

// Respond takes the answer to a message. It is called once.
type Respond = func(rpc.Response, error)

// Config is what a Messenger is made from.
type Config struct {
	Presence   *presence.Presence
	Views      *view.Set
	Leadership Leadership
	Commits    *causal.Tracker
	Waits      *wait.List
	Uptime     func() time.Duration
	// Call makes an RPC, and calls done later.
	Call func(to roles.Member, req rpc.Request, timeout time.Duration, done Respond)
	// Gossip sends an unreliable message to some other members.
	Gossip func(to []roles.Member, m rpc.Message)
	// Hurry has this node's commits gossiped without delay.
	Hurry func()
	// Follows reports whether a member that is online follows a map.
	Follows func(member roles.Member, mapID string) bool
	// NextRequest numbers the requests that games are given.
	NextRequest func() uint64
}

// Messenger is one room's messages. It is not safe for concurrent use.
type Messenger struct {
	cfg      Config
	held     causal.Holdback // messages and replies that have arrived
	requests requests
}

// New returns a Messenger that has nothing under way.
func New(cfg Config) *Messenger {
	return &Messenger{cfg: cfg, requests: requests{byID: map[uint64]*request{}, countOf: map[roles.Member]int{}}}
}

// Retry delivers whatever need wait no longer.
func (m *Messenger) Retry() { m.held.Retry() }

// Tick counts an election.TickInterval, and reports whether anything is still held back.
func (m *Messenger) Tick() (holding bool) {
	m.held.Tick()
	return !m.held.Empty()
}

// Close gives up on whatever is waiting.
func (m *Messenger) Close() {
	m.held.Close()
	m.requests.expire(math.MaxInt64)
}

// hold keeps a member's messages and replies in their order, each until it is ready or its time has run out.
func (m *Messenger) hold(from roles.Member, timeout time.Duration, item causal.Held) {
	if m.cfg.Presence.Closed {
		item.Expire()
		return
	}
	item.Ticks = int(timeout/election.TickInterval) + 1
	m.held.Add(from, item)
}

// written returns the mark that a message or a reply carries: none if this node has written nothing.
func (m *Messenger) written() causal.Mark {
	if written := m.cfg.Commits.Written(); written.Seq > 0 {
		m.cfg.Hurry() // its receiver will wait for them
		return written
	}
	return causal.Mark{}
}
