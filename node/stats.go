package node

import (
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
	for _, m := range r.presence.Members().Members {
		if m.Role != routes.None {
			s.Members++
		}
	}
	if r.driver.Mesh != nil {
		s.Sent, s.Received = r.driver.Mesh.Traffic()
		s.Direct, s.Relayed = r.driver.Mesh.Links()
		for _, m := range r.driver.Mesh.Agreeing() {
			s.Agreeing = append(s.Agreeing, r.presence.IDOf(m))
		}
	}
	s.Refused = r.driver.Unlocked().Keys.Refusals.Totals()
	return s
}

// DiskFree returns the bytes that can still be written on the data folder's disk.
func (n *Node) DiskFree() (uint64, error) { return n.store.Free() }
