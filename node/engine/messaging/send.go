package messaging

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

// simulatorTimeout is how long a message waits for an election that is under way.
const simulatorTimeout = 3 * time.Second

// Outgoing is a message to send, and what is to be done with its answers.
type Outgoing struct {
	To      string // one of the To constants, or a member's id
	Map     string // for ToMap and ToSimulator; "" is the view's
	Name    string
	Value   value.Value
	Timeout time.Duration // 0 for the default
	Request bool          // it wants a reply, and not only a receipt

	// Answered takes each member's receipt or reply. Over follows the last, with the first failure if there was any.
	Answered func(roles.Member, rpc.Response)
	Over     func(error)
}

func (out Outgoing) message(from *view.View) rpc.Message {
	message := rpc.Message{Name: out.Name, Value: out.Value, Timeout: out.Timeout, FromGuest: from.Guest()}
	switch out.To {
	case ToRoom:
		message.To = rpc.ToRoom
	case ToMap:
		message.To, message.Scope = rpc.ToMap, cmp.Or(out.Map, from.Map)
	case ToSimulator:
		message.To, message.Scope = rpc.ToSimulator, cmp.Or(out.Map, from.Map)
	case ToRoomSimulator:
		message.To = rpc.ToSimulator
	default:
		message.To = rpc.ToMember
	}
	return message
}

// Send sends a view's message, and tells sent when it has left or why it cannot. That is at once, unless
// it is for a simulator that is being elected. If sent is given an error, nothing else is called.
func (m *Messenger) Send(ctx context.Context, from *view.View, out Outgoing, sent func(error)) {
	message := out.message(from)
	if out.Request {
		message.ReplyTimeout, message.Timeout = cmp.Or(out.Timeout, defaultTimeout), 0
	}
	addressable := func() bool {
		return message.To != rpc.ToSimulator || !m.cfg.Leadership.Pending(message.Scope) || m.cfg.Presence.Check() != nil
	}
	m.cfg.Waits.Until(ctx, simulatorTimeout, addressable, func(err error) {
		var to []roles.Member
		if err == nil {
			to, err = m.recipients(from, &message, out.To)
		}
		if err == nil {
			m.post(from, to, message, out)
		}
		sent(err)
	})
}

// recipients returns the nodes that a message goes to: at least one. name is what its sender gave as To. If that is a guest, it puts that in the message.
func (m *Messenger) recipients(from *view.View, message *rpc.Message, name string) (_ []roles.Member, err error) {
	p := m.cfg.Presence
	if err := p.CheckFor(from.Member); err != nil {
		return nil, err
	}
	var one roles.Member
	switch message.To {
	case rpc.ToRoom:
		return append(p.Peers(), p.Self), nil
	case rpc.ToMap:
		return append(slices.DeleteFunc(p.Peers(), func(peer roles.Member) bool { return !m.cfg.Follows(peer, message.Scope) }), p.Self), nil
	case rpc.ToSimulator:
		if one = m.cfg.Leadership.Leaders(message.Scope).Simulator; one == (roles.Member{}) {
			return nil, roles.NotReady.Errorf("there is no simulator: no game is there whose member may be one")
		}
	default:
		if one, err = roles.ParseMember(name); err != nil {
			return nil, roles.Invalid.Errorf("a message cannot go to %.80q; give a member's id, or one of %s", name,
				strings.Join([]string{ToRoom, ToMap, ToSimulator, ToRoomSimulator}, ", "))
		}
	}
	node, online := p.NodeOf(one)
	if !online {
		return nil, roles.Unreachable.Errorf("%s is not online in this room, or cannot be reached", one)
	}
	if node != one {
		message.ToGuest = one
	}
	return []roles.Member{node}, nil
}

func (m *Messenger) post(from *view.View, to []roles.Member, message rpc.Message, out Outgoing) {
	message.After = m.written()
	timeout := cmp.Or(out.Timeout, defaultTimeout)
	deadline, left := m.cfg.Uptime()+timeout, len(to)
	var failure error
	for _, member := range to {
		respond := func(response rpc.Response, err error) {
			if errors.Is(err, rpc.ErrNoAnswer) {
				err = roles.Unreachable.Errorf("%s did not answer in time, or has left", member)
			}
			if err == nil {
				out.Answered(cmp.Or(response.Guest, member), response)
			}
			failure, left = cmp.Or(failure, err), left-1
			if left == 0 {
				out.Over(failure)
			}
		}
		if member == m.cfg.Presence.Self {
			m.receive(member, from, message, respond)
			continue
		}
		m.cfg.Call(member, rpc.Request{Message: &message}, timeout, func(response rpc.Response, err error) {
			if out.Request && err == nil {
				m.holdReply(member, response, deadline-m.cfg.Uptime(), respond)
			} else {
				respond(rpc.Response{Count: response.Count}, err)
			}
		})
	}
}

// holdReply passes a member's reply on once the writes before it can be read.
func (m *Messenger) holdReply(from roles.Member, reply rpc.Response, timeout time.Duration, respond Respond) {
	m.hold(cmp.Or(reply.Guest, from), timeout, causal.Held{
		Size: len(reply.Value),
		Try: func(int) bool {
			switch known, allowed := m.speaksFor(from, reply.Guest); {
			case !known || !m.cfg.Commits.Await(from, reply.After):
				return false
			case allowed:
				respond(reply, nil)
			default:
				respond(rpc.Response{}, errNotItsGuest)
			}
			return true
		},
		Expire: func() {
			respond(rpc.Response{}, roles.Unreachable.Errorf("%s replied, but what it wrote before that did not arrive in time", from))
		},
	})
}
