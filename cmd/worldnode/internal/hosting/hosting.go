// Package hosting is what a host does for its rooms beyond being a member: it
// loads their content, stays in their maps, saves them on a schedule, and runs the game's logic.
//
// It uses only the API of package node, and prints nothing. Whatever it starts
// ends with its context, and a room that is still arriving is tried again.
package hosting

import (
	"slices"

	"github.com/worldnode/worldnode/node"
)

// Room is a room in a host's ready line.
type Room struct {
	Room string `json:"room"`
	Name string `json:"name"`
	Invitation
	RoutesDiffer bool `json:"routes_differ,omitempty"`
	Content

	Held     *node.Room `json:"-"`
	loadedAt string     // the digest that Content goes with
	warned   string
}

// SharedRooms returns every room but Home, the last one used first.
func SharedRooms(n *node.Node) []*node.Room {
	last, _ := n.Room("") // which always finds one
	others := slices.DeleteFunc(n.Rooms(), func(r *node.Room) bool { return r == last })
	return slices.DeleteFunc(append([]*node.Room{last}, others...), func(r *node.Room) bool { return r == n.Home() })
}
