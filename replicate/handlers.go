package replicate

import (
	"context"
	"time"

	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/collision"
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
	// Standing returns the open realtime scopes, and whether the first sync is over.
	Standing() (positions map[string]uint64, caughtUp bool)
	// Announce takes each heartbeat of a member. The first makes the member live, until Depart.
	Announce(from roles.Member, positions map[string]uint64, atOnce bool)
	Depart(roles.Member)
	// Admit adds the holder of an invite to the membership.
	Admit(context.Context, roles.Member, roles.Application) error
	// Refused reports that a member turned this node away, with the entry that banned it if there is one.
	// With the reason Protocol, the member speaks or holds something newer than this build reads.
	Refused(by roles.Member, why error, ban *roles.Entry)
}

// GossipHandler takes what members publish, and repairs realtime keys that gossip has lost.
type GossipHandler interface {
	ReceiveFrame(from roles.Member, f ScopedFrame)
	// ReceiveSnapshot takes all of a member's realtime keys in a scope.
	ReceiveSnapshot(from roles.Member, f ScopedFrame)
	// RealtimeSnapshot returns all of this node's realtime keys in a scope.
	RealtimeSnapshot(scope string) state.Frame
	// ReceiveCommits takes unverified commits, and may drop them.
	ReceiveCommits(from roles.Member, commits Commits)
}

// SyncHandler is the durable state, as reconciliation reads and writes it.
type SyncHandler interface {
	// Snapshot returns the durable state, for the caller to release.
	Snapshot() *state.Snapshot
	// Store returns once what it accepts is on disk. Commits that are not valid are no error.
	Store(context.Context, []*roles.Entry, []*state.Commit) error
	// Pulling reports how far the first sync has got; with no scope pending, it is over.
	Pulling(reconcile.Progress)
	// Loading reports whether a view has a snapshot to read.
	Loading() bool
}

// ElectionHandler feeds the room's [election.Elections].
type ElectionHandler interface {
	// Hear takes a member's election state, and its reading of the room's clock.
	Hear(from roles.Member, s election.State, clock int64)
	// Tick is [election.Elections.Tick].
	Tick(heard map[roles.Member]bool) bool
	// Catching gives those two fields of [election.Self].
	Catching(starting, behind bool)
	// Clock returns the room's time. It takes no lock that is ever held for long.
	Clock() int64
}

// RPCHandler answers members' calls.
type RPCHandler interface {
	// Deliver takes a message. respond may be called later, from any goroutine, or never.
	Deliver(from roles.Member, m rpc.Message, respond func(rpc.Response, error))
	// Digest answers a member that is about to fetch. It calls respond as Deliver does.
	Digest(from roles.Member, respond func(rpc.Response, error))
	Collide(context.Context, rpc.Queries) ([]collision.Answer, error)
}

// ContactStore keeps what is known of the members from one run to the next.
type ContactStore interface {
	// SaveContacts takes the members' addresses whenever they have changed.
	SaveContacts([]roles.Contact)
	// LastSeen returns what SaveLastSeen was last given. The member seen last comes first.
	LastSeen() []LastSeen
	SaveLastSeen([]LastSeen)
}

// Outgoing is what a Replica has for its peers.
type Outgoing struct {
	Scopes  []string // all the open realtime scopes, if they have changed
	Changed bool     // the membership or the standing has changed
	Frames  []ScopedFrame
	Commits Commits
	Wants   []Want
}

// Commits is some of one member's commits, in the order written.
type Commits struct {
	Raw [][]byte
	// First is the number of Raw[0] in that Run of the member's node, as in causal.Mark.
	Run, First uint64
}

// Want is a whole frame that the Replica needs.
type Want struct {
	From  roles.Member
	Scope string
}
