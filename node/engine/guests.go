package engine

import (
	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/engine/subscription"
	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/roles"
)

// A guest is a member that this node acts for, beside its own. Its durable writes are commits under its own signature. All else
// travels as its host's, marked with the guest: realtime keys, messages, claims, and the part of simulator.

// SessionOf returns what makes a guest's writes that belong to no view, or with nil Own. It needs no lock.
func (e *Engine) SessionOf(guest *roles.Identity) *keyspace.Session {
	if guest == nil {
		return e.Own
	}
	return e.Keys.NewSession(0, &principal{engine: e, member: guest.Member(), guest: guest}, "")
}

// SetGuestWilling says whether a guest's view may be the simulator.
func (e *Engine) SetGuestWilling(v *view.View, willing bool) {
	v.Unwilling = !willing
	e.Leadership.Stand()
}

// showGuests tells views of the guests that have come or gone. A guest comes ahead of its realtime keys, and goes after them.
func (e *Engine) showGuests() {
	came, went := e.Presence.ReviewGuests()
	if came == nil && went == nil {
		return
	}
	for _, guest := range came {
		e.announceGuest(guest, event.PeerJoined{Member: e.Presence.IDOf(guest)})
	}
	for _, host := range e.Presence.Peers() {
		e.Realtime.SetGuests(e.cfg.Now(), host, e.Presence.GuestsOf(host))
	}
	e.Keys.ShowRealtime()
	for _, guest := range went {
		e.announceGuest(guest, event.PeerLeft{Member: e.Presence.IDOf(guest)})
	}
}

func (e *Engine) announceGuest(guest roles.Member, news event.Event) {
	e.out.News = append(e.out.News, news)
	for v := range e.Views.All() {
		if v.Member != guest {
			v.Events.Notice(news)
		}
	}
}

// reviewOwnGuests follows a change of rights. It takes the guests that have been shut out from the room, before they can be told anything more of it.
func (e *Engine) reviewOwnGuests() {
	for v := range e.Views.All() {
		if v.IsGuest() && e.Presence.CheckFor(v.Member) != nil {
			e.expel(v)
		}
	}
	e.Leadership.Stand()
}

// expel leaves a view in no room.
func (e *Engine) expel(v *view.View) {
	e.Leave(v)
	v.Events.Move(subscription.Place{}, nil, true)
}
