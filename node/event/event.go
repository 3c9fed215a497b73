// Package event has what node.View.Next returns. It holds only data.
//
// A view's events come in the order in which things happened in it. Nothing from
// a room or a map follows the announcement of the next. Values, chunks and
// collision are shared with other views, and must not be modified.
package event

import (
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/value"
)

// Event is something that View.Next returns: one of the types in this package.
// Later versions may add types and fields, so ignore those that you do not know.
type Event interface{ event() }

// Entry is a key's value, or its erasure.
type Entry struct {
	Key     string
	Value   value.Value // nil if the key was erased or has no value
	Channel routes.Channel
	// Writer is the member that made the write, as this node has verified. For a
	// mod's override it is the mod, whatever id the key holds.
	Writer string
	// Version changes whenever a durable value does, and is the same on every node. It is "" for a realtime value, and for none.
	Version string
	// Expires is set by Get for a value with a lifetime. It is when that ends, in Unix microseconds by the room's clock.
	Expires int64
	// Expired is set for a key that has no value because its lifetime is over.
	Expired bool
	// Left is set by WatchWindow for a key that has no value only because its entity has left the window.
	Left bool
}

// Changed carries a page of a watch's snapshot, or else changes since it. The
// changes of one commit come in one event.
type Changed struct {
	Watch     uint64
	Room, Map string
	// Snapshot marks a page of a snapshot, and First its first page, which may be
	// empty. At Loaded, the pages since First replace all that the watch held.
	Snapshot, First bool
	Changes         []Entry
}

// Loaded ends a watch's snapshot. Changes follow with no gap or repeat.
type Loaded struct {
	Watch     uint64
	Room, Map string
}

// Rejected says that a write by this node, which had been accepted, has been
// set aside. Watches get the key's best valid value apart from this.
type Rejected struct {
	Map, Key string // Map is "" for a room-wide key
	Err      error
}

// Overwritten says that a durable value which this node had written, or added to, has
// lost to a write that had not seen it. If no game is attached, the next one is told.
type Overwritten struct {
	Map, Key string      // Map is "" for a room-wide key
	Value    value.Value // the one that lost; nil for an erase
	By       string
	// Private is set, and Value is nil, if this node had only put back another member's private value.
	Private bool
}

// RoomChanging announces that the view has entered a room; Room is "" if its
// room was left. Nothing from the earlier room follows.
type RoomChanging struct{ Room string }

// MapChanging announces that the view has entered a map. Nothing from the earlier map follows.
type MapChanging struct{ Map string }

// RoutesChanged says that the room has a new route table or authority role.
type RoutesChanged struct{ Room string }

// RoleChanged gives a member's new role, which is routes.None if it was removed.
type RoleChanged struct {
	Member string
	Role   routes.Role
}

// PeerJoined says that a member has become live.
type PeerJoined struct{ Member string }

// PeerLeft says that a member is no longer live. Its realtime keys have gone before it.
type PeerLeft struct{ Member string }

// AuthorityChanged gives the new authority or simulator of the view's room or
// map. A view is also told of both on entering.
type AuthorityChanged struct {
	Map               string // "" for the room
	Member, Simulator string // as in node.Authority
	Term              uint64
}

// ClaimChanged gives a name's new holder. A view is also told of those held where it enters.
type ClaimChanged struct {
	Map          string // "" for a room-wide name
	Name, Holder string // Holder is "" once it is free
}

// Message is what another view has sent with Send or Request.
type Message struct {
	From, To string // To is as the sender gave it
	Map      string // for ToMap and ToSimulator
	Name     string
	Value    value.Value
	// Request, if it is not 0, is the id to give View.Reply.
	Request uint64
}

func (RoutesChanged) event()    {}
func (ChunkChanged) event()     {}
func (EntityChanged) event()    {}
func (AuthorityChanged) event() {}
func (ClaimChanged) event()     {}
func (Message) event()          {}
func (Changed) event()          {}
func (Loaded) event()           {}
func (Overwritten) event()      {}
func (Rejected) event()         {}
func (RoomChanging) event()     {}
func (MapChanging) event()      {}
func (RoleChanged) event()      {}
func (PeerJoined) event()       {}
func (PeerLeft) event()         {}
