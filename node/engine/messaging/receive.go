package messaging

import (
	"cmp"

	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

var errDeposed = roles.Unreachable.Errorf("the simulator has just changed, and the message reached the old one; send it again")

// Check refuses another member's message that is malformed. It needs no lock.
func Check(message rpc.Message) error {
	if value.Check(message.Value) != nil || message.Name != "" && roles.CheckKey(message.Name) != nil || len(message.Scope) > roles.MaxMapSize {
		return roles.Invalid.Errorf("the message is malformed")
	}
	return nil
}

// Receive takes another member's message, which has passed Check.
func (m *Messenger) Receive(from roles.Member, message rpc.Message, respond Respond) {
	m.receive(from, nil, message, respond)
}

// receive delivers a message once this node can read what its sender wrote before it. sender is the view that sent it, if that is this node's.
func (m *Messenger) receive(from roles.Member, sender *view.View, message rpc.Message, respond Respond) {
	p, leadership := m.cfg.Presence, m.cfg.Leadership
	e, sender := m.eventOf(from, sender, message)
	forSimulator := message.To == rpc.ToSimulator
	m.hold(from, min(cmp.Or(message.ReplyTimeout, message.Timeout, defaultTimeout), MaxTimeout), causal.Held{
		Size: len(message.Name) + len(message.Value),
		Try: func(waited int) bool {
			games := m.cfg.Views.Games(e.Map, sender)
			deposed := forSimulator && !leadership.Simulates(message.Scope)
			switch {
			case len(games) == 0:
				respond(rpc.Response{}, ErrNobody)
			case !m.cfg.Commits.Await(from, message.After), forSimulator && leadership.Pending(message.Scope), deposed && waited < HandoverTicks:
				return false
			case deposed:
				respond(rpc.Response{}, errDeposed)
			default:
				m.deliver(from, games, e, message, respond)
			}
			return true
		},
		Expire: func() {
			respond(rpc.Response{}, roles.Unreachable.Errorf("%s did not get the writes that come before the message in time; its line may be slow, or it may be out of space", p.ID))
		},
	})
}

// eventOf returns what games are told of a message, and the view that is left out, or nil.
func (m *Messenger) eventOf(from roles.Member, sender *view.View, message rpc.Message) (event.Message, *view.View) {
	p := m.cfg.Presence
	e := event.Message{From: p.IDOf(from), Name: message.Name, Value: message.Value}
	switch { // a view gets its own message only if that is for one member or for a simulator
	case message.To == rpc.ToRoom:
		e.To = ToRoom
	case message.To == rpc.ToMap:
		e.To, e.Map = ToMap, message.Scope
	case message.To != rpc.ToSimulator:
		e.To, sender = p.ID, nil
	case message.Scope != "":
		e.To, e.Map, sender = ToSimulator, message.Scope, nil
	default:
		e.To, sender = ToRoomSimulator, nil
	}
	return e, sender
}

// deliver queues the event of a message for some games.
func (m *Messenger) deliver(from roles.Member, games []*view.View, e event.Message, message rpc.Message, respond Respond) {
	if message.ReplyTimeout > 0 {
		e.Request = m.cfg.NextRequest()
	}
	count := 0
	for _, v := range games {
		if (e.Request == 0 || m.requests.hasRoom(from)) && v.Events.Message(e) {
			count++
		}
	}
	switch {
	case count == 0:
		respond(rpc.Response{}, roles.NotReady.Errorf("the game that the message is for has too many waiting already"))
	case e.Request == 0:
		respond(rpc.Response{Count: count}, nil)
	default:
		m.requests.add(e.Request, &request{
			from: from, respond: respond, deadline: m.cfg.Uptime() + min(message.ReplyTimeout, MaxTimeout),
			forSimulator: message.To == rpc.ToSimulator, scope: message.Scope,
		})
	}
}
