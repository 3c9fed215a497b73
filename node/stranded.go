package node

import (
	"maps"
	"slices"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
)

// A new route table can give a durable row to a key that has a realtime value.
// That value is stranded: the table says that it is stored, and it is not. So the
// node that is sending it stores it, at the version that it has. The methods of
// Room here are called with r.mu held.

// strandedKey is where a stranded value is to be stored.
type strandedKey struct{ scope, key string }

// findStranded notes this node's values that the table has just stranded. It runs
// before the realtime keys are judged by that table, which withdraws any that it refuses.
func (r *Room) findStranded(before *routes.Table) {
	views := map[uint64]*View{}
	for v := range r.views {
		views[v.id] = v
	}
	for _, own := range r.live.Own() {
		if before.Resolve(own.Key).Channel()&routes.Durable == 0 && r.Routes().Resolve(own.Key).Channel()&routes.Durable != 0 {
			r.noteStranded(views[own.View], own.Record)
		}
	}
}

// noteStranded queues a value for storing, or tells the games why it cannot be.
// v is the view that wrote it, or nil for a kept key.
func (r *Room) noteStranded(v *View, rec state.Record) {
	if games := r.audience(rec.Map, nil); v == nil && len(games) > 0 { // so that it passes as the simulator's, if this node is that
		v = games[0]
	}
	mapID := rec.Map
	if mapID == "" && v != nil { // the new row may be one that each map has apart
		mapID = v.Map()
	}
	k := keyState{key: rec.Key}
	k.route, k.scope = r.route(mapID, rec.Key)
	if err := r.gate(v, k, routes.Durable); err != nil {
		r.noteRefusal(rec.Map, rec.Key, r.node.id, err)
		r.tellGames(event.Rejected{Map: rec.Map, Key: rec.Key, Err: err})
		return
	}
	r.stranded[strandedKey{k.scope, rec.Key}] = state.Write{Key: rec.Key, Value: rec.Value, Version: rec.Version}
}

// storeStranded stores the values that are queued. If the disk fails they stay queued, for a later tick.
func (w *writer) storeStranded() {
	r := w.room
	r.mu.Lock()
	queued := maps.Clone(r.stranded)
	r.mu.Unlock()
	if len(queued) == 0 {
		return
	}
	w.offer(0, &job{
		apply: func(u *state.Update) error {
			overtaken := func(at strandedKey) bool { return u.Newest(at.scope, at.key) >= queued[at].Version }
			for _, at := range slices.DeleteFunc(slices.Collect(maps.Keys(queued)), overtaken) {
				if err := u.Write(state.Call{Map: at.scope, Writes: []state.Write{queued[at]}, Simulator: true}); err != nil {
					r.noteOwnRefusal(at.scope, at.key, err)
				}
			}
			return nil
		},
		then: func() error {
			maps.DeleteFunc(r.stranded, func(at strandedKey, now state.Write) bool { return queued[at].Version == now.Version })
			return nil
		},
	})
}
