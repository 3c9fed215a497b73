package messaging

import (
	"cmp"

	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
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
	author, forSimulator := cmp.Or(message.FromGuest, from), message.To == rpc.ToSimulator
	m.hold(author, min(cmp.Or(message.ReplyTimeout, message.Timeout, defaultTimeout), MaxTimeout), causal.Held{
		Size: len(message.Name) + len(message.Value),
		Try: func(waited int) bool {
			e, games := m.address(author, sender, message)
			deposed := forSimulator && !leadership.Simulates(message.Scope)
			switch known, allowed := m.speaksFor(from, message.FromGuest); {
			case !known:
				return false
			case !allowed:
				respond(rpc.Response{}, errNotItsGuest)
			case len(games) == 0 && (!forSimulator || m.cfg.Views.Games(e.Map, nil) == nil):
				respond(rpc.Response{}, ErrNobody)
			case !m.cfg.Commits.Await(from, message.After), forSimulator && leadership.Pending(message.Scope), deposed && waited < HandoverTicks:
				return false
			case deposed || len(games) == 0:
				respond(rpc.Response{}, errDeposed)
			default:
				m.deliver(author, games, e, message, respond)
			}
			return true
		},
		Expire: func() {
			respond(rpc.Response{}, roles.Unreachable.Errorf("%s did not get the writes that come before the message in time; its line may be slow, or it may be out of space", p.ID))
		},
	})
}

var errNotItsGuest = roles.Unreachable.Errorf("the message is in the name of a member that is banned, or is no guest of the node that sent it")

// speaksFor reports whether a node may send in the name of a guest, or of the zero Member for itself. That is not known while the guest's admission is on its way.
func (m *Messenger) speaksFor(node, guest roles.Member) (known, allowed bool) {
	if guest == (roles.Member{}) {
		return true, true
	}
	members := m.cfg.Presence.Members()
	_, known = members.Members[guest]
	return known, members.GuestRole(node, guest) != routes.None
}

// address returns what games are told of a message, and the games that it is for just now.
// A view gets its own message only if that is for one member or for a simulator.
func (m *Messenger) address(author roles.Member, sender *view.View, message rpc.Message) (event.Message, []*view.View) {
	p, views := m.cfg.Presence, m.cfg.Views
	e := event.Message{From: p.IDOf(author), Name: message.Name, Value: message.Value}
	switch {
	case message.To == rpc.ToRoom:
		e.To = ToRoom
		return e, views.Games("", sender)
	case message.To == rpc.ToMap:
		e.To, e.Map = ToMap, message.Scope
		return e, views.Games(e.Map, sender)
	case message.To != rpc.ToSimulator:
		to := cmp.Or(message.ToGuest, p.Self)
		e.To = p.IDOf(to)
		return e, views.GamesOf(to, "")
	case message.Scope != "":
		e.To, e.Map = ToSimulator, message.Scope
	default:
		e.To = ToRoomSimulator
	}
	return e, views.GamesOf(m.cfg.Leadership.LocalSimulator(e.Map), e.Map)
}

// deliver queues the event of a message for some games.
func (m *Messenger) deliver(from roles.Member, games []*view.View, e event.Message, message rpc.Message, respond Respond) {
	if message.ReplyTimeout > 0 {
		e.Request = m.cfg.NextRequest()
	}
	var asked []roles.Member
	count := 0
	for _, v := range games {
		if (e.Request == 0 || m.requests.hasRoom(from)) && v.Events.Message(e) {
			if count++; e.Request != 0 {
				asked = append(asked, v.Member)
			}
		}
	}
	switch {
	case count == 0:
		respond(rpc.Response{}, roles.NotReady.Errorf("the game that the message is for has too many waiting already"))
	case e.Request == 0:
		respond(rpc.Response{Count: count}, nil)
	default:
		m.requests.add(e.Request, &request{
			from: from, asked: asked, respond: respond, deadline: m.cfg.Uptime() + min(message.ReplyTimeout, MaxTimeout),
			forSimulator: message.To == rpc.ToSimulator, scope: message.Scope,
		})
	}
}
