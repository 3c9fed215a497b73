package node

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/worldnode/worldnode/node/internal/diag"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
)

// This file has what a developer looks at when something is wrong.

const maxListedMaps = 256

// Inspection is what a room has been doing on this node since it started.
type Inspection struct {
	Links          []Link
	Sent, Received int64      // bytes, over all links, those that have ended too
	Maps           []string   // up to 256 of those that have durable keys
	Unsaved        []Unsaved  // by prefix
	Unrouted       []Unrouted // by segment
	Refusals       []Refusal  // up to 100, newest first
}

// Link is the connection to one live member.
type Link struct {
	Member             string
	RoundTrip          time.Duration // 0 if it did not answer in time
	Relayed            bool
	Transport, Address string
	Sent, Received     int64
	// Maps are those that the member's games are in, or its tools if it has no game.
	Maps []string
}

// Unsaved is the keys under one prefix that this node has written, and that
// will not be saved: no row matches them, and nothing has made them durable.
type Unsaved struct {
	// Prefix ends with the keys' first segment that no row has, such as "world:skyy:".
	Prefix string
	Keys   []Place // the latest 8, newest last
	Writes int
}

// Unrouted sums the Unsaved that have one leading segment.
type Unrouted struct {
	Segment, Key string // Key is the latest
	Writes       int
}

// Refusal is a write that was refused or set aside: one of this node's, or the
// first of another member's commit.
type Refusal struct {
	Time             time.Time // of the latest
	Map, Key, Writer string
	Err              error
	// Count is how often this writer was refused this key for this reason.
	Count int
}

// Inspect measures the round trips, for up to 2 seconds or until ctx ends.
func (r *Room) Inspect(ctx context.Context) (in Inspection) {
	if r.mesh != nil {
		for _, l := range r.mesh.Probe(ctx) {
			in.Links = append(in.Links, Link{r.idOf(l.Member), l.RoundTrip, l.Relayed, l.Transport, l.Address, l.Sent, l.Received, r.mapsOf(l.Member)})
		}
		in.Sent, in.Received = r.mesh.Traffic()
	}
	for _, refusal := range r.refusals.List() {
		in.Refusals = append(in.Refusals, Refusal(refusal))
	}
	r.mu.Lock()
	if r.closed {
		r.mu.Unlock()
		return in
	}
	snap, groups := r.snapshot(), r.unrouted.Groups(r.Routes())
	r.mu.Unlock()
	defer snap.Release()
	in.Maps, _ = snap.Maps(maxListedMaps) // what can be read is still worth showing
	groups = withoutStored(snap, groups)
	for _, g := range groups {
		unsaved := Unsaved{Prefix: g.Prefix, Writes: g.Writes}
		for _, at := range g.Keys {
			unsaved.Keys = append(unsaved.Keys, Place(at))
		}
		in.Unsaved = append(in.Unsaved, unsaved)
	}
	in.Unrouted = bySegment(groups)
	return in
}

func (r *Room) mapsOf(m roles.Member) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.elections.MapsOf(m)
}

// withoutStored leaves out the keys that have been promoted or set durably, which are saved although they have no row.
func withoutStored(snap *state.Snapshot, groups []diag.Group) (left []diag.Group) {
	for _, g := range groups {
		g.Keys = slices.DeleteFunc(g.Keys, func(at diag.Place) bool {
			stored, _, err := snap.Get(at.Map, at.Key)
			return err == nil && stored.Value != nil
		})
		if len(g.Keys) > 0 {
			left = append(left, g)
		}
	}
	return left
}

func bySegment(groups []diag.Group) []Unrouted {
	sums := map[string]Unrouted{}
	for _, g := range slices.SortedFunc(slices.Values(groups), func(a, b diag.Group) int { return cmp.Compare(a.Order, b.Order) }) {
		segment, _, _ := strings.Cut(g.Prefix, ":")
		sums[segment] = Unrouted{segment, g.Keys[len(g.Keys)-1].Key, sums[segment].Writes + g.Writes}
	}
	return slices.SortedFunc(maps.Values(sums), func(a, b Unrouted) int { return cmp.Compare(a.Segment, b.Segment) })
}

// noteUnrouted needs r.mu.
func (r *Room) noteUnrouted(k keyState, channel routes.Channel) {
	if k.route.Row == nil && channel == routes.Realtime && r.unrouted.Note(r.Routes(), diag.Place{Map: k.scope, Key: k.key}) {
		r.log.Warn("a key matches no route, so it is realtime and will not be saved; add a row for it to the route table", "key", k.key)
	}
}

// noteRefusal needs no lock.
func (r *Room) noteRefusal(scope, key, writer string, err error) {
	r.refusals.Note(r.node.now(), scope, key, writer, err)
}

// noteOwnRefusal is noteRefusal for a write that this node tried in a map. An
// error with no reason, such as a caller's giving up, is no refusal.
func (r *Room) noteOwnRefusal(mapID, key string, err error) {
	if ReasonOf(err) != "" {
		r.noteRefusal(state.ScopeOf(r.Routes(), mapID, key), key, r.node.id, err)
	}
}

// NoteRefusal adds a write to the Refusals of the view's room. It is for a server
// that refuses its client's write before the view sees it: the view notes its own.
func (v *View) NoteRefusal(key string, err error) {
	if at := v.where(); at.room != nil {
		at.room.noteOwnRefusal(at.mapID, key, err)
	}
}

// refuse notes a write that failed before it came to the room, and returns its outcome.
func (v *View) refuse(key string, err error) *Pending {
	v.NoteRefusal(key, err)
	return settled(0, err)
}

// firstKey is the key under which the refusal of a whole batch is noted.
func firstKey(batch []Write) string {
	if len(batch) == 0 {
		return ""
	}
	return batch[0].Key
}

// ViewInfo is where one of a node's views is.
type ViewInfo struct {
	ID        uint64
	Game      bool
	Room, Map string // "" in no room
	Focus     *Focus // nil if it has none
}

// Views returns the node's open views, oldest first.
func (n *Node) Views() (all []ViewInfo) {
	n.mu.Lock()
	views := slices.SortedFunc(maps.Keys(n.views), func(a, b *View) int { return cmp.Compare(a.id, b.id) })
	n.mu.Unlock()
	for _, v := range views {
		at, focus := v.feed.Focused()
		info := ViewInfo{ID: v.id, Game: v.game, Map: at.Map, Focus: (*Focus)(focus)}
		if at.Room != nil {
			info.Room = at.Room.ID()
		}
		all = append(all, info)
	}
	return all
}
