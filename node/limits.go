package node

import (
	"sync"
	"time"

	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// This file keeps one member from taking what a room has for all of them.

// intake is what each member has waiting in a room. The zero value is ready.
type intake struct {
	requests map[roles.Member]int // how many of Room.requests are each one's; under Room.mu

	mu      sync.Mutex
	inboxes map[roles.Member]*inbox
}

const (
	// Past maxInbox bytes of one member's gossiped commits, more are left to reconciliation.
	// Not reading them instead would have its realtime keys wait for the disk.
	maxInbox = 8 << 20
	// The members that have any waiting share inboxRound bytes, but each gets minInboxTurn.
	// That is what the writer is given of one's at a time, and so the most that others wait behind.
	inboxRound   = 256 << 10
	minInboxTurn = 128 << 10
	// commitCost is what a commit counts for in an inbox, beside its bytes.
	commitCost = 64

	// When a game has its limit of messages or requests waiting, a member that has
	// less than this of them can still send.
	fairMail     = 1 << 20
	fairRequests = 256
)

// inbox is one member's commits, not yet verified. One goroutine empties it, and then removes it.
type inbox struct {
	raws [][]byte
	size int
}

// receive queues commits from gossip. It never blocks for long.
func (r *Room) receive(from roles.Member, raws [][]byte) {
	in := &r.intake
	in.mu.Lock()
	box, running := in.inboxes[from]
	if !running {
		if box = new(inbox); in.inboxes == nil {
			in.inboxes = map[roles.Member]*inbox{}
		}
		in.inboxes[from] = box
	}
	for i := 0; i < len(raws) && box.size < maxInbox; i++ {
		box.raws, box.size = append(box.raws, raws[i]), box.size+len(raws[i])+commitCost
	}
	in.mu.Unlock()
	if !running {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.spawn(func() { r.emptyInbox(from) })
	}
}

// emptyInbox verifies one turn's commits while those before are being stored.
func (r *Room) emptyInbox(from roles.Member) {
	last := settled(0, nil)
	for r.ctx.Err() == nil {
		raws := r.intake.take(from, false)
		if raws == nil {
			<-last.Done() // so that the member never has two turns queued
			if raws = r.intake.take(from, true); raws == nil {
				return
			}
		}
		began := time.Now()
		commits, err := state.VerifyCommits(raws)
		if err != nil { // no honest member sends one, and the writer will not slow this one down
			r.log.Debug("a member sent a malformed commit", "peer", from.String(), "err", err)
			r.mesh.Charge(from, replicate.GossipLane, began)
		}
		if <-last.Done(); len(commits) > 0 {
			last = replica{r}.store(r.ctx, nil, commits)
		}
	}
}

// take returns a member's next turn of commits. With none, and if told to, it removes the inbox.
func (in *intake) take(from roles.Member, remove bool) (raws [][]byte) {
	in.mu.Lock()
	defer in.mu.Unlock()
	box := in.inboxes[from]
	for full := box.size - max(inboxRound/len(in.inboxes), minInboxTurn); len(box.raws) > 0 && box.size > full; {
		raws, box.size = append(raws, box.raws[0]), box.size-len(box.raws[0])-commitCost
		box.raws[0], box.raws = nil, box.raws[1:]
	}
	if raws == nil && remove {
		delete(in.inboxes, from)
	}
	return raws
}

// mayRequest reports whether there is room for another request of a member's. The caller holds r.mu, as for countRequest.
func (r *Room) mayRequest(from roles.Member) bool {
	return len(r.requests) < maxRequests || r.intake.requests[from] < fairRequests
}

func (r *Room) countRequest(from roles.Member, n int) {
	if r.intake.requests == nil {
		r.intake.requests = map[roles.Member]int{}
	}
	r.intake.requests[from] += n
}

// lockFor takes r.mu for work that a member has brought, and returns the time for unlockFor.
func (r *Room) lockFor() time.Time {
	r.mu.Lock()
	return time.Now()
}

// unlockFor lets go of r.mu, and charges the member for having held it.
func (r *Room) unlockFor(member roles.Member, lane replicate.Lane, since time.Time) {
	r.mu.Unlock()
	if r.mesh != nil {
		r.mesh.Charge(member, lane, since)
	}
}
