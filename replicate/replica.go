package replicate

import (
	"context"
	"time"

	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/collision"
)

// Replica is the room that a Mesh serves. Its methods are called from many
// goroutines; only those that take a context may block.
type Replica interface {
	Members() *roles.State
	// Snapshot returns the durable state, for the caller to release.
	Snapshot() *state.Snapshot
	// Standing returns the open realtime scopes, and whether the first sync is over.
	Standing() (positions map[string]uint64, caughtUp bool)
	// Outgoing takes what is waiting to be sent. It is called after every Poke.
	Outgoing() Outgoing
	WholeFrame(scope string) state.Frame

	// Announce is first called when a member becomes live, and Depart when it no longer is.
	Announce(from roles.Member, positions map[string]uint64, atOnce bool)
	Depart(roles.Member)
	ReceiveFrame(from roles.Member, f ScopedFrame, whole bool)
	// Offer takes unverified commits from gossip, and may drop them.
	Offer(from roles.Member, commits Commits)

	// Store returns once what it accepts is on disk. Commits that are not valid are no error.
	Store(context.Context, []*roles.Entry, []*state.Commit) error
	// Pulling reports how far the first sync has got; with no scope pending, it is over.
	Pulling(Progress)
	// Loading reports whether a view has a snapshot to read.
	Loading() bool
	Admit(context.Context, roles.Member, roles.Application) error
	// Refused reports that a member turned this node away, with the entry that banned it if there is one.
	// With the reason Protocol, the member speaks or holds something newer than this build reads.
	Refused(by roles.Member, why error, ban *roles.Entry)
	// Remember takes the members' addresses whenever they have changed.
	Remember([]roles.Contact)

	// Hear takes a member's stance, and its reading of the room's clock.
	Hear(from roles.Member, s election.Stance, clock int64)
	// Tick is election.Elections.Tick, and Catching gives those two fields of election.Self.
	Tick(heard map[roles.Member]bool) bool
	Catching(starting, behind bool)
	// Clock returns the room's time. It takes no lock that is ever held for long.
	Clock() int64
	// Deliver takes a message. respond may be called later, from any goroutine, or never.
	Deliver(from roles.Member, m Message, respond func(Response, error))
	// Digest answers a member that is about to fetch. It calls respond as Deliver does.
	Digest(from roles.Member, respond func(Response, error))
	Collide(context.Context, Queries) ([]collision.Answer, error)
	Blobs() *blob.Store
	// Now returns the time by which invites expire.
	Now() time.Time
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
