package keyspace

import (
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/cborhead"
	"github.com/worldnode/worldnode/state/value"
)

// registers is a key's winning write on each channel. Each channel is a last-write-wins register,
// and the two share one order of versions. A side that was never written has the version 0.
type registers struct{ durable, realtime state.Record }

// winner is the one rule by which the channels merge: the later write wins, and a tie goes to the durable one.
// Reads, pages, changes and the choice of a write's channel all go by it, so another way to merge a key starts here.
func (r registers) winner() state.Record {
	if r.realtime.Version > r.durable.Version {
		return r.realtime
	}
	return r.durable
}

// settled is winner, except on a `both` row, whose realtime write only runs ahead of a durable one that may yet fail.
func (r registers) settled(route routes.Route) state.Record {
	if route.Channel() == routes.Both {
		return r.durable
	}
	return r.winner()
}

// key is what is known of one key in one scope.
type key struct {
	name, scope string
	route       routes.Route
	registers
	durableTop   state.Version // the version that a new write must pass, which a void write can leave above the winner's
	realtimeKept bool          // the realtime write outlives its writer
}

// top returns the version that a write must pass to win on both channels.
func (k *key) top() state.Version { return max(k.durableTop, k.realtime.Version) }

// kept reports whether a realtime write to the key would outlive its writer.
func (k *key) kept() bool {
	return k.realtimeKept && k.winner().Channel == routes.Realtime || k.route.Row != nil && k.route.Row.Keep
}

// anySet stands for a write of some value.
var anySet = Write{Value: value.Value{cborhead.Null}}

// channelOf returns where a write goes. A key that was promoted or demoted stays on its value's channel until it is erased.
func (k *key) channelOf(w Write) routes.Channel {
	switch winner := k.winner(); {
	case w.Durable && k.route.Channel() != routes.Both:
		return routes.Durable // which the gate refuses if the key cannot be stored
	case !k.route.Movable():
		return k.route.Channel()
	case w.Value == nil && w.Add == nil && k.durable.Value != nil: // or it would show again when the realtime erase has gone
		return routes.Durable
	case winner.Value != nil && !k.stranded():
		return winner.Channel
	}
	return k.route.Channel()
}

// movedBy reports whether a durable write changes the channel that later writes of the key take.
func (k *key) movedBy(w state.Write) bool {
	after := routes.Durable
	if w.Value == nil && w.Add == nil {
		after = k.route.Channel()
	}
	return k.route.Movable() && k.channelOf(anySet) != after
}

// stranded reports whether the key's value is realtime though its row is durable, and nobody demoted it:
// it was written under an earlier table. A demoted value is kept, and lies over the durable write that it replaced.
func (k *key) stranded() bool {
	winner := k.winner()
	demoted := k.kept() && k.durable.Version != 0 && k.route.Movable()
	return k.route.Channel()&routes.Durable != 0 && winner.Channel == routes.Realtime && winner.Value != nil && !demoted
}
