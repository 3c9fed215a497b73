package keyspace

import (
	"cmp"

	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/cells"
)

// ErasePrefix erases every key under a prefix, room-wide and in the session's map, on both channels. Unless it returns
// an error it calls done, at once if no key there could be stored. As for Move, the session is idle, and stays so until then.
//
// The durable keys go by one commit, which also beats the writes that this node has yet to hear of. The
// realtime channel has no such record, so the values that are there now are erased one by one, ahead of it.
func (s *Session) ErasePrefix(prefix string, done func(error)) (err error) {
	defer s.noteRefusal(&prefix, &err)
	ks, now := s.keys, s.keys.cfg.Now()
	stored, err := ks.cfg.Members().GateUnder(prefix, func(route routes.Route) (roles.Writer, error) {
		if route.MapScoped {
			return s.principal.Writer(route, s.Map)
		}
		return s.principal.Writer(route, "")
	})
	if err == nil && stored { // once the realtime values have gone, it is too late to refuse
		err = cmp.Or(s.checkQueue(), ks.cfg.Writable())
	}
	if err != nil {
		return err
	}
	var erases []state.RealtimeWrite
	version := state.NextVersion(now, 0)
	for _, rec := range append(ks.cfg.Realtime.Under("", prefix), ks.cfg.Realtime.Under(s.Map, prefix)...) {
		k := ks.resolve(s.Map, rec.Key)
		if err := ks.readDurable(&k); err != nil {
			return err
		}
		if k.winner().Channel == routes.Realtime { // else the commit hides it, as the durable value did
			erases = append(erases, state.RealtimeWrite{Map: rec.Map, Key: rec.Key, Version: state.NextVersion(now, k.top()), Guest: s.Guest()})
			version = max(version, erases[len(erases)-1].Version)
		}
	}
	if err := ks.cfg.Realtime.EraseAll(now, erases); err != nil {
		return err
	}
	if !stored {
		done(nil)
		return nil
	}
	// Whether it is the simulator is settled above. The log judges the commit as a receiver will.
	by := cells.Author{Series: s.Series(), Map: s.Map, Simulator: true, Now: now}
	return s.queue(&commitq.Job{Size: len(prefix), Apply: func(u *state.Update) error { return cells.ErasePrefix(u, prefix, by, version) }}, prefix, nil, done)
}

// ShowPrefixErases tells views of the realtime values that some erases have hidden: those that the eraser had not seen.
// The log lists only the keys that it has stored itself.
func (ks *Keyspace) ShowPrefixErases(erases []state.Record) {
	for _, erase := range erases {
		var hidden []state.Change
		for _, rec := range ks.cfg.Realtime.Under(erase.Map, erase.Key) {
			k := key{name: rec.Key, scope: rec.Map, route: ks.cfg.Members().Table.Resolve(rec.Key), registers: registers{realtime: rec}}
			if err := ks.readDurable(&k); err != nil {
				ks.cfg.Log.Error("a key could not be read", "key", k.name, "err", err)
			}
			if is := k.winner(); is.Value == nil {
				hidden = append(hidden, state.Change{Before: rec, After: is})
			}
		}
		if len(hidden) > 0 {
			ks.show(hidden, func(c state.Change) (was, is state.Record, news bool) { return c.Before, c.After, true })
		}
	}
}
