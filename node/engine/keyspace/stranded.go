package keyspace

import (
	"cmp"
	"maps"
	"slices"

	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
)

// A new route table can give a durable row to a key that has a realtime value. That value is stranded: the
// table says that it is stored, and it is not. So the node that is sending it stores it, at the version that it has.

// stranded is the values that this node has yet to store.
type stranded struct {
	values  map[place]strandedValue
	storing bool // a job is in the commit queue
}

type strandedValue struct {
	state.Write
	keeper *Session
}

type place struct{ scope, key string }

// TableChanged finds this node's values that the room's new table has stranded. It must
// run before the realtime keys are judged by that table, which withdraws any that it refuses.
func (ks *Keyspace) TableChanged(before *routes.Table) {
	after := ks.cfg.Members().Table
	for _, own := range ks.cfg.Realtime.Own() {
		if before.Resolve(own.Key).Channel()&routes.Durable == 0 && after.Resolve(own.Key).Channel()&routes.Durable != 0 {
			ks.strand(own.View, own.Record)
		}
	}
}

// strand lists a value for storing, or tells the games why it cannot be stored. view wrote it, or is 0 for a kept key.
func (ks *Keyspace) strand(view uint64, rec state.Record) {
	keeper := ks.cfg.Room.Keeper(view, rec.Writer, rec.Map)
	scope := ks.Scope(cmp.Or(rec.Map, keeper.Map), rec.Key) // the new row may be one that each map has apart
	if err := keeper.CanStore(scope, rec.Key); err != nil {
		ks.Reject(rec, err)
		return
	}
	ks.stranded.values[place{scope, rec.Key}] = strandedValue{state.Write{Key: rec.Key, Value: rec.Value, MinVersion: rec.Version}, keeper}
}

// StoreStranded queues the values that are listed. If the disk fails they stay listed, for a later call.
func (ks *Keyspace) StoreStranded() {
	s := &ks.stranded
	if len(s.values) == 0 || s.storing {
		return
	}
	s.storing = true
	listed := maps.Clone(s.values)
	ks.cfg.Durable.Add(&commitq.Job{
		Apply: func(u *state.Update) error {
			places := slices.SortedFunc(maps.Keys(listed), func(a, b place) int { return cmp.Or(cmp.Compare(a.scope, b.scope), cmp.Compare(a.key, b.key)) })
			overtaken := func(at place) bool { return u.Newest(at.scope, at.key) >= listed[at].MinVersion }
			for _, at := range slices.DeleteFunc(places, overtaken) {
				v := listed[at]
				err := u.As(v.keeper.guest, func(u *state.Update) error {
					return u.Write(state.Call{Map: at.scope, Writes: []state.Write{v.Write}, Simulator: true})
				})
				ks.Refuse(v.keeper.Member, at.scope, at.key, err)
			}
			return nil
		},
		Done: func(err error) {
			s.storing = false
			maps.DeleteFunc(s.values, func(at place, w strandedValue) bool { return err == nil && listed[at].MinVersion == w.MinVersion })
		},
	})
}
