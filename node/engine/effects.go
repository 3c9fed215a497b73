package engine

import (
	"time"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// Effects is what a step asks of its driver, which sets each under way in the order below before it makes the next step.
type Effects struct {
	// State, if not nil, is to go to every member, now and on each new link.
	State *election.State
	// Calls are RPCs to make. They must not overtake State.
	Calls []Call
	// Gossip, if not nil, is to be published. No more comes until the driver has called Published.
	Gossip *replicate.Outgoing
	// Pulls are reconciliations to run, beside those that heartbeats call for.
	Pulls []Pull
	// Write asks for the commit queue's next group to be written: Commits.Begin, Group.Write with Signed, and then Stored.
	Write bool
	// Hurry is set for as long as members that have no link are to be dialled several times a second.
	Hurry bool
	// WakeAt, if not 0, is an uptime at which there must be a step, even one with no input.
	WakeAt time.Duration

	// The rest asks for nothing, and is for whoever keeps the room's blobs and its log file.

	// Changed holds each set of changes to either store.
	Changed [][]state.Change
	// News holds what has happened to the members, the route table and the leaders.
	News []event.Event
	// Rescan is set if this node may have come to need blobs that no change names.
	Rescan bool
}

// Call is an RPC. Done is the input that takes its answer or its failure, once.
type Call struct {
	To      roles.Member
	Request rpc.Request
	Timeout time.Duration
	Done    func(rpc.Response, error)
}

// Pull asks for all that a member holds now, or with OpenOnly for the scopes
// that this node follows. Done is the input that takes its end, once.
type Pull struct {
	From     roles.Member
	OpenOnly bool
	Done     func(error)
}

// effects gathers the Effects of the step that is under way.
type effects Effects

func (out *effects) Declare(s *election.State) { out.State = s }

func (out *effects) Call(to roles.Member, req rpc.Request, timeout time.Duration, done func(rpc.Response, error)) {
	out.Calls = append(out.Calls, Call{to, req, timeout, done})
}
