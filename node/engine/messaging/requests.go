package messaging

import (
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

const (
	// maxRequests bounds the requests that a room's views have yet to answer, but for fairRequests of each member's.
	maxRequests  = 16384
	fairRequests = 256
	// A request is kept for replyGrace past its sender's timeout.
	replyGrace = 500 * time.Millisecond
)

// request is a message that waits for one of this node's views to reply.
type request struct {
	from     roles.Member
	asked    []roles.Member // those whose games have been given it
	respond  Respond
	deadline time.Duration // by the uptime

	forSimulator bool   // it was sent to the simulator
	scope        string // of this scope
}

type requests struct {
	byID    map[uint64]*request
	countOf map[roles.Member]int
}

func (rs *requests) hasRoom(from roles.Member) bool {
	return len(rs.byID) < maxRequests || rs.countOf[from] < fairRequests
}

func (rs *requests) add(id uint64, req *request) {
	rs.byID[id] = req
	rs.countOf[req.from]++
}

func (rs *requests) answer(id uint64, response rpc.Response, err error) {
	req := rs.byID[id]
	delete(rs.byID, id)
	rs.countOf[req.from]--
	req.respond(response, err)
}

// expire gives up on the requests whose deadline is before some uptime.
func (rs *requests) expire(before time.Duration) {
	var due []uint64
	for id, req := range rs.byID {
		if req.deadline < before {
			due = append(due, id)
		}
	}
	slices.Sort(due)
	for _, id := range due {
		rs.answer(id, rpc.Response{}, roles.Unreachable.Errorf("no game replied in time"))
	}
}

// Reply answers the request that came with some id. Only the first reply counts.
func (m *Messenger) Reply(by *view.View, id uint64, reply value.Value) error {
	if req := m.requests.byID[id]; req == nil || !slices.Contains(req.asked, by.Member) {
		return roles.NotFound.Errorf("no request %d is waiting: it has been answered, or its time has run out", id)
	}
	m.requests.answer(id, rpc.Response{Value: reply, After: m.written(), Guest: by.Guest()}, nil)
	return nil
}

// ExpireRequests gives up on the requests whose time has run out.
func (m *Messenger) ExpireRequests() { m.requests.expire(m.cfg.Uptime() - replyGrace) }

// OwesAsSimulator reports whether a game has yet to answer a request that it got as a simulator that it no longer is.
func (m *Messenger) OwesAsSimulator() bool {
	for _, req := range m.requests.byID {
		if req.forSimulator && !m.cfg.Leadership.Simulates(req.scope) {
			return true
		}
	}
	return false
}
