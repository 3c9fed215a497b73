package node

import (
	"context"
	"log/slog"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/routes"
)

// This file has what the operator of a host watches.

// Stats counts what a room has, and has done since the node started.
type Stats struct {
	Members         int   // without the banned
	Direct, Relayed int   // links to live members
	Sent, Received  int64 // bytes, as in Inspection
	// Agreeing holds the live members who last reported the digest that this node has now.
	Agreeing []string
	// Refused counts the Refusals of Inspection, by their reason, which may be "".
	Refused map[Reason]uint64
}

// Stats is cheap enough to call often, and sends nothing.
func (r *Room) Stats() (s Stats) {
	for _, m := range r.members.Load().Members {
		if m.Role != routes.None {
			s.Members++
		}
	}
	if r.mesh != nil {
		s.Sent, s.Received = r.mesh.Traffic()
		s.Direct, s.Relayed = r.mesh.Links()
		for _, m := range r.mesh.Agreeing() {
			s.Agreeing = append(s.Agreeing, r.idOf(m))
		}
	}
	s.Refused = r.refusals.Totals()
	return s
}

// DiskFree returns the bytes that can still be written on the data folder's disk.
func (n *Node) DiskFree() (uint64, error) { return n.store.Free() }

// logNews logs the ordinary course of a room's life, which only a host's operator wants to read.
func (r *Room) logNews(msg string, args ...any) {
	level := slog.LevelDebug
	if r.node.dedicated && !r.home {
		level = slog.LevelInfo
	}
	r.log.Log(context.Background(), level, msg, append([]any{"room_name", r.Name()}, args...)...)
}

// logEvent logs what all of a room's views are told.
func (r *Room) logEvent(e event.Event) {
	switch e := e.(type) {
	case event.PeerJoined:
		r.logNews("a member came online", "member", e.Member, "name", r.nameOf(e.Member))
	case event.PeerLeft:
		r.logNews("a member went offline", "member", e.Member, "name", r.nameOf(e.Member))
	case event.RoleChanged:
		if e.Role == routes.None {
			r.logNews("a member was removed", "member", e.Member, "name", r.nameOf(e.Member))
		} else {
			r.logNews("a member was given a role", "member", e.Member, "name", r.nameOf(e.Member), "role", e.Role.String())
		}
	case event.RoutesChanged:
		r.logNews("the route table or the authority role changed")
	case event.AuthorityChanged:
		r.logNews("the authority changed", "map", e.Map, "authority", e.Member, "simulator", e.Simulator, "term", e.Term)
	}
}

func (r *Room) nameOf(member string) string {
	return r.members.Load().Members[Member{ID: member}.key()].Name
}
