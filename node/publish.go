package node

import (
	"maps"
	"slices"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/node/internal/feed"
	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
)

// This file tells a room's views and peers what has changed. Its methods are
// called with r.mu held, unless they say otherwise.

// maxOutbox bounds the bytes of commits that wait for gossip. Past it they are
// left to reconciliation.
const maxOutbox = 16 << 20

// outbox is what waits for the mesh, beside the realtime frames.
type outbox struct {
	commits replicate.Commits
	size    int
	changed bool // the membership or this node's standing
	scopes  bool // the open maps
}

// flush wakes the mesh, or with no mesh throws away what it would have sent.
func (r *Room) flush() {
	if r.mesh != nil {
		select {
		case r.unsent <- struct{}{}:
		default:
		}
	} else {
		r.takeOutgoing()
	}
}

// publish tells views of an update that is on disk.
func (r *Room) publish(out state.Outcome) {
	if out.Repaired {
		r.showRepair()
	}
	r.showLive()
	members := r.members.Load()
	for _, changes := range out.Changes {
		r.linksChanged(changes, true)
		r.show(changes, func(c state.Change) (state.Record, bool) {
			live, _ := r.live.Get(c.After.Map, c.After.Key)
			was, is := state.Newer(c.Before, live), state.Newer(c.After, live)
			hidden := was.Channel == routes.Realtime && is.Channel == routes.Realtime
			return is, !hidden && members.Shows(is.Map, is.Key)
		})
	}
}

// gossip numbers and sends this node's new commits to the members, along with any other news.
func (r *Room) gossip(commits [][]byte) {
	for _, raw := range commits {
		waiting := &r.outbox.commits
		if r.causes.numbered++; waiting.Raw == nil {
			waiting.Run, waiting.First = r.causes.Written().Run, r.causes.numbered
		}
		if r.outbox.size < maxOutbox {
			waiting.Raw, r.outbox.size = append(waiting.Raw, raw), r.outbox.size+len(raw)
		}
	}
	if len(commits) > 0 || r.outbox.changed {
		r.flush()
	}
}

// gossipEarly takes r.mu itself, and returns how many commits it was given.
func (r *Room) gossipEarly(commits [][]byte) int {
	if len(commits) > 0 {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.gossip(commits)
	}
	return len(commits)
}

// showLive tells views of the realtime changes since it was last called.
func (r *Room) showLive() {
	changes := r.live.TakeChanges()
	if len(changes) == 0 {
		return
	}
	if r.linkedSince != nil {
		r.linksChanged(changes, false)
	}
	r.show(changes, func(c state.Change) (state.Record, bool) {
		route := r.Routes().Resolve(c.After.Key)
		durable, _, err := r.durableBeside(route, c.After.Map, c.After.Key)
		if err != nil {
			r.log.Error("a key could not be read", "key", c.After.Key, "err", err)
		}
		was, is := state.Newer(durable, c.Before), state.Newer(durable, c.After)
		// A kept key can come to this node from a writer that left before it heard of the row.
		inherited := is.Writer == r.node.self.Member() && is.Version == was.Version && is.Writer != was.Writer
		if inherited && (keyState{route: route, durable: durable, current: is, kept: true}).stranded() {
			r.noteStranded(nil, is)
		}
		shown := (was.Channel == routes.Realtime || is.Channel == routes.Realtime) && (was.Value != nil || is.Value != nil)
		if is.Channel == routes.Durable && is.Value == nil { // the key left with its writer
			is.Channel, is.Writer = routes.Realtime, was.Writer
		}
		return is, shown
	})
	if len(r.live.Unsent()) > 0 {
		r.flush()
	}
}

// durableBeside reads a key from the log, if its route lets it be there.
func (r *Room) durableBeside(route routes.Route, scope, key string) (state.Record, state.Version, error) {
	if route.Channel() == routes.Realtime && !route.Movable() {
		return state.Record{Map: scope, Key: key, Channel: routes.Durable}, 0, nil
	}
	snap := r.snapshot()
	defer snap.Release()
	return snap.Get(scope, key)
}

// show hands the views one set of changes, which each watch gets whole. value
// says what a key's value is now across both channels, and whether that is news.
func (r *Room) show(changes []state.Change, value func(state.Change) (state.Record, bool)) {
	if len(r.views) == 0 {
		return
	}
	shown := make([]feed.Change, 0, len(changes))
	for _, c := range changes {
		if c.After.Map != "" && r.scopes[c.After.Map] == nil {
			continue
		}
		if rec, news := value(c); news {
			shown = append(shown, feed.Change{Map: rec.Map, Entry: r.entryOf(rec)})
		}
	}
	for v := range r.views {
		v.feed.Change(shown)
	}
}

// entryOf needs no lock.
func (r *Room) entryOf(rec state.Record) event.Entry {
	return event.Entry{Key: rec.Key, Value: rec.Value, Channel: rec.Channel, Writer: r.idOf(rec.Writer)}
}

func (r *Room) setMembers(members *roles.State) {
	before := r.members.Swap(members)
	if before == members {
		return
	}
	r.outbox.changed = true
	if !members.Table.Equal(before.Table) {
		r.findStranded(before.Table)
	}
	r.live.SetMembers(r.node.now(), members)
	r.elections.SetMembers(members)
	defer r.elect(nil)                          // after the news of roles that may cause it
	if len(r.views) == 0 && !r.node.dedicated { // a host logs the news
		return
	}
	for _, m := range slices.SortedFunc(maps.Keys(before.Members), roles.Member.Compare) {
		if was := before.Members[m]; members.Role(m) != was.Role {
			r.tellAll(event.RoleChanged{Member: was.ID, Role: members.Role(m)})
		}
	}
	if !members.Table.Equal(before.Table) || members.AuthorityRole != before.AuthorityRole {
		r.tellAll(event.RoutesChanged{Room: r.idText})
	}
	if !members.Table.Equal(before.Table) { // any value may have been hidden or shown
		for v := range r.views {
			v.feed.Invalidate()
		}
	}
}

func (r *Room) tellAll(e event.Event) {
	r.logEvent(e)
	for v := range r.views {
		v.feed.Notice(e)
	}
}

func (r *Room) tellGames(e event.Event) {
	for v := range r.views {
		if v.game {
			v.feed.Notice(e)
		}
	}
}

// hasGame takes r.mu itself.
func (r *Room) hasGame() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for v := range r.views {
		if v.game {
			return true
		}
	}
	return false
}
