package node

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/value"
)

// Whom a message is for, beside a member's id. Only games get messages. The sender
// gets its own only if it is the simulator, or names its own member.
const (
	ToRoom          = "room"           // every game in the room
	ToMap           = "map"            // every game in the map
	ToSimulator     = "simulator"      // the games on the map's simulator
	ToRoomSimulator = "room_simulator" // the games on the room's
)

const (
	// A room's unanswered messages have a budget of bytes, of which one view can
	// have half. Each costs at least minMessageCost.
	messageBudget     = 32 << 20
	viewMessageBudget = messageBudget / 2
	minMessageCost    = 2 << 10

	defaultTimeout = 10 * time.Second
	maxTimeout     = time.Minute
	// simulatorTimeout is how long a message waits for an election that is under way.
	simulatorTimeout = 3 * time.Second
)

// Outgoing is a message to send.
type Outgoing struct {
	To    string // one of the constants above, or a member's id
	Map   string // for ToMap and ToSimulator; "" is the view's
	Name  string // what kind of message it is, for the game; optional
	Value any    // as in Write
	// Timeout bounds the wait for receipts or for a reply. 0 means 10 seconds, and the most is a minute.
	Timeout time.Duration
}

// Reply answers a request.
type Reply struct {
	From  string
	Value value.Value
}

// Send sends a message that is not stored. Each live member that it is for gets
// it once, in the order sent, and after the view's earlier durable writes. The result counts the games that have it
// queued. If it is for one member or a simulator, reaching none is an error.
func (v *View) Send(ctx context.Context, m Outgoing) *Later[int] {
	result := newLater[int]()
	total := 0
	err := v.post(ctx, m, false, func(_ roles.Member, r rpc.Response) { total += min(max(r.Count, 0), maxViews) }, func(err error) {
		if total > 0 || m.To == ToRoom || m.To == ToMap {
			err = nil
		}
		result.settle(total, err)
	})
	if err != nil {
		return failed[int](err)
	}
	return result
}

// Request is Send for a message that wants an answer. The result is the first reply.
func (v *View) Request(ctx context.Context, m Outgoing) *Later[Reply] {
	result := newLater[Reply]()
	err := v.post(ctx, m, true, func(from roles.Member, r rpc.Response) {
		if value.Check(r.Value) == nil {
			result.settle(Reply{from.String(), r.Value}, nil)
		}
	}, func(err error) { result.settle(Reply{}, cmp.Or(err, errNobody)) })
	if err != nil {
		return failed[Reply](err)
	}
	return result
}

var errNobody = ErrUnreachable.Errorf("no game is there to get the message")

// post sends a message. Unless it returns an error, answered is called for each
// response, one at a time, and then over, with the first failure if there was any.
func (v *View) post(ctx context.Context, m Outgoing, request bool, answered func(roles.Member, rpc.Response), over func(error)) error {
	letter, err := m.encode()
	if err != nil {
		return err
	}
	timeout := cmp.Or(m.Timeout, defaultTimeout)
	if request {
		letter.ReplyTimeout = timeout
	} else {
		letter.Timeout = m.Timeout
	}
	v.calls.Lock()
	defer v.calls.Unlock()
	if err := v.catchUp(ctx); err != nil {
		return err
	}
	r := v.Room()
	if r == nil {
		return errNoRoom
	}
	cost := int64(max(len(letter.Value), minMessageCost))
	if err := v.unanswered.Acquire(ctx, cost); err != nil {
		return err
	}
	if err := r.unanswered.Acquire(ctx, cost); err != nil {
		v.unanswered.Release(cost)
		return err
	}
	release := sync.OnceFunc(func() {
		r.unanswered.Release(cost)
		v.unanswered.Release(cost)
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	to, err := r.address(ctx, m, cmp.Or(m.Map, v.Map()), &letter)
	if err != nil {
		release()
		return err
	}

	letter.After = r.after()
	deadline := time.Now().Add(timeout)
	var mu sync.Mutex
	var failure error
	left := len(to)
	for _, member := range to {
		respond := func(response rpc.Response, err error) {
			mu.Lock()
			defer mu.Unlock()
			if errors.Is(err, rpc.ErrNoAnswer) {
				err = ErrUnreachable.Errorf("%s did not answer in time, or has left", member)
			}
			if failure = cmp.Or(failure, err); err == nil {
				answered(member, response)
			}
			if left--; left == 0 || request && err == nil { // the others need never reply
				release()
			}
			if left == 0 {
				over(failure)
			}
		}
		arrived := func(response rpc.Response, err error) {
			if request && err == nil {
				r.holdReply(member, response, time.Until(deadline), respond)
			} else {
				respond(response, err)
			}
		}
		if member == r.node.self.Member() {
			r.receive(member, v, letter, respond)
		} else if err := r.mesh.Call(member, rpc.Request{Message: &letter}, timeout, arrived); err != nil {
			respond(rpc.Response{}, err)
		}
	}
	return nil
}

func (m Outgoing) encode() (rpc.Message, error) {
	if m.Timeout < 0 || m.Timeout > maxTimeout {
		return rpc.Message{}, ErrInvalid.Errorf("the timeout is %v; give one of at most %v", m.Timeout, maxTimeout)
	}
	if m.Map != "" {
		if err := roles.CheckMap(m.Map); err != nil {
			return rpc.Message{}, err
		}
	}
	w, err := Write{Key: cmp.Or(m.Name, "the message"), Value: m.Value}.encode()
	return rpc.Message{Name: m.Name, Value: w.Value}, err
}

// address fills in a letter's audience, and returns its members: at least one. The caller holds r.mu.
func (r *Room) address(ctx context.Context, m Outgoing, mapID string, letter *rpc.Message) (to []roles.Member, err error) {
	self := r.node.self.Member()
	switch {
	case r.closed:
		return nil, errLeft
	case r.me().Role == routes.None:
		return nil, r.trouble()
	}
	var one roles.Member
	switch m.To {
	case ToRoom:
		letter.To = rpc.ToRoom
		return append(slices.Collect(maps.Keys(r.peers)), self), nil
	case ToMap:
		letter.To, letter.Scope = rpc.ToMap, mapID
		to = slices.DeleteFunc(slices.Collect(maps.Keys(r.peers)), func(p roles.Member) bool { return !r.live.Follows(p, mapID) })
		return append(to, self), nil
	case ToSimulator, ToRoomSimulator:
		if letter.To = rpc.ToSimulator; m.To == ToSimulator {
			letter.Scope = mapID
		}
		if err := r.await(ctx, simulatorTimeout, func() bool { return !r.elections.Pending(letter.Scope) }); err != nil {
			return nil, err
		}
		if one = r.office(letter.Scope).Simulator; one == (roles.Member{}) {
			return nil, ErrNotReady.Errorf("there is no simulator: no game is there whose member may be one")
		}
	default:
		letter.To = rpc.ToMember
		if one, err = roles.ParseMember(m.To); err != nil {
			return nil, ErrInvalid.Errorf("a message cannot go to %.80q; give a member's id, or one of %s", m.To,
				strings.Join([]string{ToRoom, ToMap, ToSimulator, ToRoomSimulator}, ", "))
		}
	}
	if one != self && !r.peers[one] {
		return nil, ErrUnreachable.Errorf("%s is not online in this room, or cannot be reached", one)
	}
	return []roles.Member{one}, nil
}
