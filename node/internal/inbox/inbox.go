// Package inbox holds the commits that members have gossiped, until a room gets
// to them. It does no I/O, and never blocks for long.
//
// Each member's are bounded, keep their order, and come out in turns of a bounded
// size. So no member can take a room's memory, or keep the others from its writer.
package inbox

import (
	"sync"

	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/roles"
)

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
)

// Inboxes is one room's. The zero value is ready, and it is safe for concurrent use.
type Inboxes struct {
	mu      sync.Mutex
	inboxes map[roles.Member]*inbox
}

// inbox is one member's commits, not yet verified. One goroutine empties it, and then removes it.
type inbox struct {
	commits []commit
	size    int
}

type commit struct {
	raw      []byte
	run, seq uint64
}

// Put adds a member's commits, as far as they fit. first is the number of the first in
// that run of its node. If that makes its inbox, the caller must have it emptied.
func (in *Inboxes) Put(from roles.Member, raws [][]byte, run, first uint64) (made bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	box, had := in.inboxes[from]
	if !had {
		box = new(inbox)
		if in.inboxes == nil {
			in.inboxes = map[roles.Member]*inbox{}
		}
		in.inboxes[from] = box
	}
	for i := 0; i < len(raws) && box.size < maxInbox; i++ {
		box.commits, box.size = append(box.commits, commit{raws[i], run, first + uint64(i)}), box.size+len(raws[i])+commitCost
	}
	return !had
}

// Take returns a member's next turn of commits, and the numbers of those that follow its last gap.
// With none, and if told to, it removes the inbox.
func (in *Inboxes) Take(from roles.Member, remove bool) (raws [][]byte, unbroken causal.Span) {
	in.mu.Lock()
	defer in.mu.Unlock()
	box := in.inboxes[from]
	for full := box.size - max(inboxRound/len(in.inboxes), minInboxTurn); len(box.commits) > 0 && box.size > full; {
		c := box.commits[0]
		if raws == nil || c.run != unbroken.Run || c.seq != unbroken.Last+1 {
			unbroken = causal.Span{Run: c.run, First: c.seq}
		}
		raws, unbroken.Last, box.size = append(raws, c.raw), c.seq, box.size-len(c.raw)-commitCost
		box.commits[0], box.commits = commit{}, box.commits[1:]
	}
	if raws == nil && remove {
		delete(in.inboxes, from)
	}
	return raws, unbroken
}
