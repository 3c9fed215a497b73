package messaging

import (
	"cmp"
	"slices"

	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
)

// An unreliable message is gossiped once. It has no receipt, and is held back for nothing: neither for an election nor for its sender's writes.

// SendUnreliable sends a view's message, unless it is clear already that nobody could get it.
func (m *Messenger) SendUnreliable(from *view.View, out Outgoing) error {
	message := out.message(from)
	to, err := m.recipients(from, &message, out.To)
	if err != nil {
		return err
	}
	self := m.cfg.Presence.Self
	if at := slices.Index(to, self); at >= 0 {
		to = slices.Delete(to, at, at+1)
		m.deliverUnreliable(self, from, message)
	}
	if len(to) > 0 {
		m.cfg.Gossip(to, message)
	}
	return nil
}

// ReceiveUnreliable takes another member's.
func (m *Messenger) ReceiveUnreliable(from roles.Member, message rpc.Message) {
	if _, allowed := m.speaksFor(from, message.FromGuest); allowed && Check(message) == nil && m.cfg.Presence.Online(from) {
		m.deliverUnreliable(from, nil, message)
	}
}

func (m *Messenger) deliverUnreliable(from roles.Member, sender *view.View, message rpc.Message) {
	e, games := m.address(cmp.Or(message.FromGuest, from), sender, message)
	for _, v := range games {
		v.Events.Message(e) // which a game that has too many waiting loses
	}
}
