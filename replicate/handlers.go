package replicate

import (
	"context"
	"time"

	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/replicate/internal/antientropy"
	"github.com/worldnode/worldnode/replicate/internal/blobs"
	"github.com/worldnode/worldnode/replicate/internal/calls"
	"github.com/worldnode/worldnode/replicate/internal/contacts"
	"github.com/worldnode/worldnode/replicate/internal/gossip"
	"github.com/worldnode/worldnode/replicate/internal/link"
	"github.com/worldnode/worldnode/replicate/internal/session"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/blob"
)

// Handlers connects a Mesh to the room that it serves, with one handler for each
// protocol. All are required. They are called from many goroutines, and only the
// methods that take a context may block.
type Handlers struct {
	Session  SessionHandler
	Gossip   GossipHandler
	Sync     SyncHandler
	Election ElectionHandler
	RPC      RPCHandler
	Contacts ContactStore
	Blobs    *blob.Store
	// Members returns the room's membership. It is called under the Network's locks, so it must not call the Network.
	Members func() *roles.State
	// Now returns the time by which invites expire.
	Now func() time.Time
}

// SessionHandler hears who comes and goes.
type SessionHandler interface {
	session.Handler
	antientropy.Status
	// Admit adds the holder of an invite to the membership.
	Admit(context.Context, roles.Member, roles.Application) error
}

// GossipHandler takes what members publish, and repairs the realtime keys that gossip has lost.
type GossipHandler interface {
	gossip.Handler
	session.Snapshots
}

// ElectionHandler feeds the room's [election.Elections].
type ElectionHandler interface {
	calls.Elections
	// Tick is [election.Elections.Tick].
	Tick(heard map[roles.Member]bool) bool
	// Catching gives those two fields of [election.Self].
	Catching(starting, behind bool)
}

// These belong to the protocols that use them.
type (
	// SyncHandler is the durable state, as reconciliation reads and writes it.
	SyncHandler = antientropy.Handler
	// RPCHandler answers members' calls.
	RPCHandler = calls.Handler
	// Blobs fetches blobs from the members.
	Blobs = blobs.Client
	// ScopedFrame is a realtime snapshot and its scope.
	ScopedFrame = session.ScopedFrame
	// LastSeen is a member that this node has had a link to.
	LastSeen = contacts.LastSeen
	// TrafficClass is a kind of work that has a rate limit of its own for each member.
	TrafficClass = link.Class
)

// The traffic classes in which a room does work for a member.
const (
	SessionClass = link.Session
	GossipClass  = link.Gossip
	RPCClass     = link.RPC
)

// ContactStore keeps what is known of the members from one run to the next.
type ContactStore interface {
	// SaveContacts takes the members' addresses whenever they have changed.
	SaveContacts([]roles.Contact)
	// LastSeen returns what SaveLastSeen was last given. The member seen last comes first.
	LastSeen() []LastSeen
	SaveLastSeen([]LastSeen)
}

// Outgoing is what a room has for its peers.
type Outgoing struct {
	Scopes  []string // all the open realtime scopes, if they have changed
	Changed bool     // the membership or the standing has changed
	// Preferences is set if they have changed. They go with the next heartbeat, which Beat sends at once.
	Preferences *fanout.Preferences
	Beat        bool

	Posts   []fanout.Post
	Commits fanout.Commits
	Wants   []Want
}

// Want is a realtime snapshot that the room needs.
type Want struct {
	From  roles.Member
	Scope string
}
