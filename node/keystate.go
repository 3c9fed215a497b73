package node

import (
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
)

// This file works out a key's channel, and whether a view may write it. The
// methods of Room are called with r.mu held.

// keyState is what a write needs to know of its key.
type keyState struct {
	key, scope string
	route      routes.Route
	// durable and current are read only if the key can be on both channels just now.
	durable, current state.Record
	top              state.Version
	kept             bool // a realtime write to it outlives its writer
}

func (r *Room) look(mapID, key string) (k keyState, err error) {
	k.key = key
	k.route, k.scope = r.route(mapID, key)
	live, kept := r.live.Get(k.scope, key)
	if live.Version != 0 || k.route.Channel() != routes.Durable {
		k.durable, k.top, err = r.durableBeside(k.route, k.scope, key)
	}
	k.current, k.top = state.Newer(k.durable, live), max(k.top, live.Version)
	k.kept = kept && k.current.Channel == routes.Realtime || k.route.Row != nil && k.route.Row.Keep
	return k, err
}

// channelOf returns where a write goes. A key that was promoted or demoted
// stays on its value's channel until it is erased.
func (k keyState) channelOf(w Write) routes.Channel {
	switch {
	case w.Durable && k.route.Channel() != routes.Both:
		return routes.Durable // which the gate refuses if the key cannot be stored
	case !k.route.Movable():
		return k.route.Channel()
	case w.Erase && k.durable.Value != nil: // or it would show again when the realtime erase has gone
		return routes.Durable
	case k.current.Value != nil && !k.stranded():
		return k.current.Channel
	}
	return k.route.Channel()
}

// stranded reports whether the key's value is realtime though its row is durable,
// and nobody demoted it: it was written under an earlier table. A demoted value
// is kept, and lies over the durable write that it replaced.
func (k keyState) stranded() bool {
	demoted := k.kept && k.durable.Version != 0 && k.route.Movable()
	return k.route.Channel()&routes.Durable != 0 && k.current.Channel == routes.Realtime && k.current.Value != nil && !demoted
}

func (k keyState) nextVersion(n *Node) state.Version { return state.NextVersion(n.now(), k.top) }

func (r *Room) gate(v *View, k keyState, channel routes.Channel) error {
	me := r.me()
	if me.Role == routes.None {
		return r.trouble()
	}
	me.Simulator = r.simulates(v, k.scope) || k.route.Person != me.ID && r.simulatesPlayer(v, k.route.Person)
	_, err := r.members.Load().Gate(me, k.scope, k.key, channel)
	return err
}

// simulatesPlayer reports whether a view is the simulator of a map that the member with this id is in.
func (r *Room) simulatesPlayer(v *View, id string) bool {
	if id == "" || v == nil || !r.simulates(v, v.Map()) {
		return false
	}
	member, err := roles.ParseMember(id)
	return err == nil && slices.Contains(r.elections.MapsOf(member), v.Map())
}
