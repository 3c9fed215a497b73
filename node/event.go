package node

import (
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/collision"
	"github.com/worldnode/worldnode/state/interest"
	"github.com/worldnode/worldnode/state/value"
)

// Event is something that View.Next returns: one of the types in this file.
// Later versions may add types, so ignore those that you do not know.
type Event interface{ event() }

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
type AuthorityChanged Authority

// ClaimChanged gives a name's new holder. A view is also told of those held where it enters.
type ClaimChanged Claim

// Message is what another view has sent with Send or Request.
type Message struct {
	From, To string // To is as the sender gave it
	Map      string // for ToMap and ToSimulator
	Name     string
	Value    value.Value
	// Request, if it is not 0, is the id to give View.Reply.
	Request uint64
}

// ChunkKind is what has happened to a chunk around the focus.
type ChunkKind uint8

// The kinds.
const (
	ChunkLoaded   ChunkKind = iota + 1
	ChunkPromoted           // from far to near
	ChunkDemoted
	ChunkUnloaded
	ChunkFailed // the view has what it had, and the load will be tried again
)

func (k ChunkKind) String() string {
	return [...]string{"", "loaded", "promoted", "demoted", "unloaded", "failed"}[k]
}

// ChunkChanged carries one chunk around the focus, whole. What it points to is shared, and must not be modified.
type ChunkChanged struct {
	Kind   ChunkKind
	Coord  chunk.Coord
	Detail interest.Detail // that the view now has; had, if it is unloaded; or wanted, if it failed
	Link   value.Link      // zero for an unwritten chunk, which has none of the rest
	// Replaced marks the load of an edit: it takes the place of all that the view had there.
	Replaced bool

	Size      int             // the chunk's edge, in metres
	Terrain   *chunk.Chunk    // when it is loaded; it has no objects
	Objects   []chunk.Object  // when it is loaded near, or promoted
	Collision *collision.Flat // likewise
	Err       error
}

func linkTo(id blob.ID) (link value.Link) {
	if id != (blob.ID{}) {
		link = id.Link()
	}
	return link
}

// EntityChanged is one change to one of the entities that the view follows once it has had a focus.
type EntityChanged interest.Event

func (RoutesChanged) event()    {}
func (ChunkChanged) event()     {}
func (EntityChanged) event()    {}
func (AuthorityChanged) event() {}
func (ClaimChanged) event()     {}
func (Message) event()          {}
func (Changed) event()          {}
func (Loaded) event()           {}
func (Rejected) event()         {}
func (RoomChanging) event()     {}
func (MapChanging) event()      {}
func (RoleChanged) event()      {}
func (PeerJoined) event()       {}
func (PeerLeft) event()         {}
