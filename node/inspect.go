package node

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/internal/diag"
	"github.com/worldnode/worldnode/node/internal/driver"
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

	// Datagrams is set if realtime keys go as QUIC datagrams, and not on a stream. Loss is then
	// the share of the member's last few hundred that did not arrive, or nil if it has sent none.
	Datagrams bool
	Loss      *float64
	// Rate and Upload are the packets of realtime keys that it is sent each second, and about their bytes with all headers.
	Rate, Upload float64
	// Focused is set if it has a realtime focus. Slowed is the time between a key's updates if the upload budget
	// is slowing those, or else 0. Via is the host that forwards this node's keys to it, or "".
	Focused bool
	Slowed  time.Duration
	Via     string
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
	if r.driver.Mesh != nil {
		for _, l := range r.driver.Mesh.Probe(ctx) {
			in.Links = append(in.Links, Link{
				Member: r.presence.IDOf(l.Member), RoundTrip: l.RoundTrip, Relayed: l.Relayed, Transport: l.Transport, Address: l.Address, Sent: l.Sent, Received: l.Received,
				Maps:      driver.Query(r.driver, func(e *engine.Engine) []string { return e.Leadership.Elections.MapsOf(l.Member) }),
				Datagrams: l.Datagrams, Loss: l.Loss, Rate: l.Rate, Upload: l.Upload, Focused: l.Focused, Slowed: l.Slowed, Via: r.presence.IDOf(l.Via),
			})
		}
		in.Sent, in.Received = r.driver.Mesh.Traffic()
	}
	for _, refusal := range r.driver.Unlocked().Keys.Refusals.List() {
		in.Refusals = append(in.Refusals, Refusal(refusal))
	}
	var snap *state.Snapshot
	var groups []diag.Group
	r.driver.Do(func(e *engine.Engine) {
		if !e.Presence.Closed {
			snap, groups = e.Commits.Snapshot(), e.Keys.Unrouted.Groups(r.Routes())
		}
	})
	if snap == nil {
		return in
	}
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
		at, focus := v.events.Focused()
		info := ViewInfo{ID: v.id, Game: v.game, Map: at.Map, Focus: (*Focus)(focus)}
		if at.Room != nil {
			info.Room = at.Room.ID
		}
		all = append(all, info)
	}
	return all
}
