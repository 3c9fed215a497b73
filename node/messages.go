package node

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/messaging"
	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

// Whom a message is for, beside a member's id. Only games get messages. The sender
// gets its own only if it is the simulator, or names its own member.
const (
	ToRoom          = messaging.ToRoom          // every game in the room
	ToMap           = messaging.ToMap           // every game in the map
	ToSimulator     = messaging.ToSimulator     // the games on the map's simulator
	ToRoomSimulator = messaging.ToRoomSimulator // the games on the room's
)

const (
	// A room's unanswered messages have a budget of bytes, of which one view can
	// have half. Each costs at least minMessageCost.
	messageBudget      = 32 << 20
	viewMessageBudget  = messageBudget / 2
	guestMessageBudget = 1 << 20
	minMessageCost     = 2 << 10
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
	err := v.post(ctx, m, false, func(_ roles.Member, r rpc.Response) { total += min(max(r.Count, 0), maxViews+election.MaxStays) }, func(err error) {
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

// SendUnreliable sends a message as a realtime update is sent, for what the next one will replace, such as a player's input or a
// sound. It may be lost, late or out of order, and is never repeated. It has no receipt, and does not wait for the view's writes.
func (v *View) SendUnreliable(_ context.Context, m Outgoing) error {
	out, err := m.encode()
	if err != nil {
		return err
	}
	return v.stepNow(func(e *engine.Engine, stay *view.View) error { return e.Messages.SendUnreliable(stay, out) })
}

// Request is Send for a message that wants an answer. The result is the first reply.
func (v *View) Request(ctx context.Context, m Outgoing) *Later[Reply] {
	result := newLater[Reply]()
	err := v.post(ctx, m, true, func(from roles.Member, r rpc.Response) {
		if value.Check(r.Value) == nil {
			result.settle(Reply{from.String(), r.Value}, nil)
		}
	}, func(err error) { result.settle(Reply{}, cmp.Or(err, messaging.ErrNobody)) })
	if err != nil {
		return failed[Reply](err)
	}
	return result
}

// Reply answers the request that came with that id. Only the first reply counts.
func (v *View) Reply(ctx context.Context, id uint64, reply any) error {
	encoded, err := encodeValue("the reply", reply)
	if err != nil {
		return err
	}
	return v.step(ctx, func(e *engine.Engine, stay *view.View) error { return e.Messages.Reply(stay, id, encoded) })
}

// post sends a message. Unless it returns an error, answered and over are called as for messaging.Outgoing.
func (v *View) post(ctx context.Context, m Outgoing, request bool, answered func(roles.Member, rpc.Response), over func(error)) error {
	out, err := m.encode()
	if err != nil {
		return err
	}
	return v.inTurn(ctx, func() error {
		r := v.Room()
		if r == nil {
			return errNoRoom
		}
		release, err := reserve(ctx, int64(max(len(out.Value), minMessageCost)), v.unanswered, r.unanswered)
		if err != nil {
			return err
		}
		out.Request = request
		out.Answered = func(from roles.Member, response rpc.Response) {
			answered(from, response)
			if request { // the others need never reply
				release()
			}
		}
		out.Over = func(err error) {
			release()
			over(err)
		}
		err = r.driver.Await(ctx, func(e *engine.Engine, done func(error)) { e.Messages.Send(ctx, v.stay, out, done) })
		if err != nil {
			release()
		}
		return err
	})
}

// reserve waits for some bytes of a view's budget of unanswered messages, and of its room's. release may be called more than once.
func reserve(ctx context.Context, cost int64, ofView, ofRoom *semaphore.Weighted) (release func(), err error) {
	if err := ofView.Acquire(ctx, cost); err != nil {
		return nil, err
	}
	if err := ofRoom.Acquire(ctx, cost); err != nil {
		ofView.Release(cost)
		return nil, err
	}
	return sync.OnceFunc(func() {
		ofRoom.Release(cost)
		ofView.Release(cost)
	}), nil
}

func (m Outgoing) encode() (out messaging.Outgoing, err error) {
	if m.Timeout < 0 || m.Timeout > messaging.MaxTimeout {
		return out, ErrInvalid.Errorf("the timeout is %v; give one of at most %v", m.Timeout, messaging.MaxTimeout)
	}
	if m.Map != "" {
		if err := roles.CheckMap(m.Map); err != nil {
			return out, err
		}
	}
	w, err := Write{Key: cmp.Or(m.Name, "the message"), Value: m.Value}.encode()
	return messaging.Outgoing{To: m.To, Map: m.Map, Name: m.Name, Value: w.Value, Timeout: m.Timeout}, err
}
