package keyspace

import (
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
)

// Each store reports changes to its own side of a key. This file turns them into changes of the key's value, for views.

// ShowDurable takes the changes of one commit that has become readable.
func (ks *Keyspace) ShowDurable(changes []state.Change) {
	members := ks.cfg.Members()
	ks.show(changes, func(c state.Change) (was, is state.Record, news bool) {
		realtime, _ := ks.cfg.Realtime.Get(c.After.Map, c.After.Key)
		was, is = registers{c.Before, realtime}.winner(), registers{c.After, realtime}.winner()
		hidden := was.Channel == routes.Realtime && is.Channel == routes.Realtime
		return was, is, !hidden && members.Shows(is.Map, is.Key)
	})
}

// ShowRealtime takes whatever has changed among the realtime keys since it was last called.
func (ks *Keyspace) ShowRealtime() {
	if changes := ks.cfg.Realtime.TakeChanges(); len(changes) > 0 {
		ks.show(changes, ks.realtimeChanged)
	}
}

func (ks *Keyspace) realtimeChanged(c state.Change) (was, is state.Record, news bool) {
	k := key{name: c.After.Key, scope: c.After.Map, route: ks.cfg.Members().Table.Resolve(c.After.Key)}
	if err := ks.readDurable(&k); err != nil {
		ks.cfg.Log.Error("a key could not be read", "key", k.name, "err", err)
	}
	k.realtime, k.realtimeKept = c.After, true
	was, is = registers{k.durable, c.Before}.winner(), k.winner()
	// A kept key can come to this node from a writer that left before it heard of a new row.
	inherited := is.Writer == ks.cfg.Self && is.Version == was.Version && is.Writer != was.Writer
	if inherited && k.stranded() {
		ks.strand(0, is)
	}
	news = (was.Channel == routes.Realtime || is.Channel == routes.Realtime) && (was.Value != nil || is.Value != nil)
	if is.Channel == routes.Durable && is.Value == nil { // the key left with its writer
		is.Channel, is.Writer, is.Expired = routes.Realtime, was.Writer, false
	}
	return was, is, news
}

// show is given a function that returns its key's value before and after a change, and whether that is news.
func (ks *Keyspace) show(changes []state.Change, value func(state.Change) (was, is state.Record, news bool)) {
	ks.cfg.Room.Changed(changes)
	if !ks.cfg.Room.Watched() {
		return
	}
	members, shown := ks.cfg.Members(), make([]Change, 0, len(changes))
	for _, c := range changes {
		if !ks.cfg.Realtime.IsOpen(c.After.Map) { // then no view is there
			continue
		}
		if was, is, news := value(c); news {
			shown = append(shown, Change{Map: is.Map, Entry: entryOf(members, is), before: was.Value, writerBefore: was.Writer, writer: is.Writer})
		}
	}
	ks.cfg.Room.Show(shown)
}
