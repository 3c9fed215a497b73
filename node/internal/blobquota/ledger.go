// Package blobquota holds members to the room's quota in the blobs that they bring onto this node.
//
// A commit does not say how large the blobs are that it links to, so this is each node's own account of the blobs that it
// holds. A blob is charged once, to one member whose value links to it, and to nobody with a quota if a mod's value does.
//
// A blob that has lost its last link stays on the disk for an undo, so a member could fill that by linking one blob after another.
// Such loose blobs therefore have a second quota, past which the oldest are removed.
package blobquota

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
)

const (
	// blockSize is the least that a file takes.
	blockSize = 4096
	// Past maxQueued changes to links, they are found by a scan instead.
	maxQueued = 65536
)

// Room is what a Ledger needs of a room. It is never called under the room's lock.
type Room interface {
	Members() *roles.State
	// Links visits the link of each winning value. It calls begin at the instant that it reads, after which every change goes to Follow.
	Links(begin func(), visit func(id blob.ID, writer roles.Member)) error
	// Stored returns the bytes that a member has in the log.
	Stored(roles.Member) int64
	// Evict removes a blob, whole or partial, and reports whether it could.
	Evict(blob.ID) bool
}

// Ledger is one room's account. It is safe for concurrent use. It is empty, and
// costs nothing, until it is first asked something that the size of the whole store does not answer.
type Ledger struct {
	room     Room
	store    *blob.Store
	arriving atomic.Int64 // the bytes of the transfers that were admitted without the account

	queueMu   sync.Mutex // taken under the room's lock, and under mu
	queue     []link
	following bool // the account and the queue together are right

	mu            sync.Mutex
	members       *roles.State // by whose roles the payers were chosen
	blobs         map[blob.ID]*entry
	linked, loose map[roles.Member]int64
	fetches       uint64
}

// link is a number of one writer's links to one blob, or a change to that. A change of 0 says that the blob has arrived.
type link struct {
	id     blob.ID
	writer roles.Member
	count  int
}

// entry is a blob that has a link, or was fetched on a member's account in this run.
type entry struct {
	size      int64 // on the disk, or promised to a transfer
	transfers int   // that are under way
	links     []link
	payer     roles.Member // the one whom linked or loose counts it for

	account roles.Member // on which it was fetched, or zero
	fetch   uint64       // orders the fetches
	shared  bool         // another member has linked to it too, so it is never evicted
}

// New returns the ledger of a room's store.
func New(room Room, store *blob.Store) *Ledger {
	return &Ledger{room: room, store: store, blobs: map[blob.ID]*entry{}, linked: map[roles.Member]int64{}, loose: map[roles.Member]int64{}}
}

// Follow takes a change to a durable key. It may be called under the room's lock.
func (l *Ledger) Follow(c state.Change) {
	blob.Linked(c.After.Value, func(id blob.ID) { l.enqueue(link{id, c.After.Writer, +1}) })
	blob.Linked(c.Before.Value, func(id blob.ID) { l.enqueue(link{id, c.Before.Writer, -1}) })
}

func (l *Ledger) enqueue(change link) {
	l.queueMu.Lock()
	defer l.queueMu.Unlock()
	if len(l.queue) >= maxQueued {
		l.queue, l.following = nil, false
	}
	if l.following {
		l.queue = append(l.queue, change)
	}
}

// Rescan says that any key may have changed. It may be called under the room's lock.
func (l *Ledger) Rescan() { l.restart(false) }

func (l *Ledger) restart(following bool) {
	l.queueMu.Lock()
	defer l.queueMu.Unlock()
	l.queue, l.following = nil, following
}

// open takes mu, and brings the account up to date.
func (l *Ledger) open() {
	l.mu.Lock()
	l.queueMu.Lock()
	queue, following := l.queue, l.following
	l.queue = nil
	l.queueMu.Unlock()

	if members := l.room.Members(); members != l.members {
		l.members = members
		for id := range l.blobs {
			l.editLocked(id, func(*entry) {})
		}
	}
	for _, change := range queue {
		l.applyLocked(change)
	}
	if following {
		return
	}
	for id := range l.blobs {
		l.editLocked(id, func(e *entry) { e.links = nil })
	}
	if l.room.Links(func() { l.restart(true) }, func(id blob.ID, writer roles.Member) { l.applyLocked(link{id, writer, +1}) }) != nil {
		l.Rescan() // the store's failure is reported by whatever else reads it
	}
}

func (l *Ledger) applyLocked(change link) {
	l.editLocked(change.id, func(e *entry) {
		if e.transfers == 0 && (e.size == 0 || change.count == 0) {
			e.size = l.onDisk(change.id)
		}
		if change.count == 0 {
			return
		}
		e.shared = e.shared || e.account != roles.Member{} && e.account != change.writer
		at := slices.IndexFunc(e.links, func(k link) bool { return k.writer == change.writer })
		if at < 0 {
			at, e.links = len(e.links), append(e.links, link{writer: change.writer})
		}
		if e.links[at].count += change.count; e.links[at].count <= 0 {
			e.links = slices.Delete(e.links, at, at+1)
		}
	})
}

// editLocked changes an entry, which need not exist, and moves its size to whoever pays for it then.
func (l *Ledger) editLocked(id blob.ID, edit func(*entry)) {
	e := cmp.Or(l.blobs[id], new(entry))
	l.totalsOf(e)[e.payer] -= e.size
	edit(e)
	e.payer = e.account
	if len(e.links) > 0 {
		e.payer = e.links[max(0, slices.IndexFunc(e.links, func(k link) bool { return !state.HasQuota(l.members, k.writer) }))].writer
	} else if e.account == (roles.Member{}) || e.size == 0 {
		delete(l.blobs, id)
		return
	}
	l.blobs[id] = e
	l.totalsOf(e)[e.payer] += e.size
}

func (l *Ledger) totalsOf(e *entry) map[roles.Member]int64 {
	if len(e.links) > 0 {
		return l.linked
	}
	return l.loose
}

func (l *Ledger) onDisk(id blob.ID) int64 {
	size, held := l.store.Size(id)
	if !held {
		size = l.store.Received(id)
	}
	if size == 0 && !held {
		return 0
	}
	return max(size, blockSize)
}

// Linked returns the bytes of the blobs on this node that each member pays for.
func (l *Ledger) Linked() map[roles.Member]int64 {
	if l.store.Used() == 0 {
		return nil
	}
	l.open()
	defer l.mu.Unlock()
	return maps.Clone(l.linked)
}

// Change returns what Linked would gain for a member, or lose, if its values had so many more links to each blob.
func (l *Ledger) Change(m roles.Member, links map[blob.ID]int) (bytes int64) {
	l.open()
	defer l.mu.Unlock()
	for id, count := range links {
		switch e := l.blobs[id]; {
		case e == nil || len(e.links) == 0:
			if count > 0 {
				bytes += l.onDisk(id)
			}
		case len(e.links) == 1 && e.payer == m && e.links[0].count+count <= 0:
			bytes -= e.size
		}
	}
	return bytes
}

// Unlinked reports whether a blob is known to have no link.
func (l *Ledger) Unlinked(id blob.ID) bool {
	if quota := l.room.Members().MemberQuota; quota == 0 || l.store.Used() <= quota/4 {
		return false
	}
	l.open()
	defer l.mu.Unlock()
	return l.blobs[id] == nil || len(l.blobs[id].links) == 0
}

// Admit decides whether a blob may be fetched from a member. If so, the caller calls done when the transfer has ended.
// A blob that no value links to is fetched on the account of the member who sends it.
func (l *Ledger) Admit(id blob.ID, size int64, from roles.Member) (done func(), err error) {
	size = max(size, blockSize)
	if quota := l.room.Members().MemberQuota; l.arriving.Add(size)+l.store.Used() <= quota/4 || quota == 0 {
		return func() {
			l.arriving.Add(-size)
			l.enqueue(link{id: id})
		}, nil
	}
	l.arriving.Add(-size)
	l.open()
	defer l.mu.Unlock()
	was := *cmp.Or(l.blobs[id], new(entry))
	payer := from
	if len(was.links) > 0 {
		payer = was.payer
	}
	allowance, bound := state.AllowanceOf(l.members, payer)
	if bound {
		if err := l.checkLocked(allowance, was, size-was.size, state.Vouches(l.members, from, payer)); err != nil {
			return nil, err
		}
	}
	l.fetches++
	l.editLocked(id, func(e *entry) {
		e.size, e.transfers = size, e.transfers+1
		if bound {
			e.account, e.fetch, e.shared = payer, l.fetches, len(e.links) > 1
		}
	})
	return func() {
		l.open()
		defer l.mu.Unlock()
		l.editLocked(id, func(e *entry) { e.size, e.transfers = l.onDisk(id), max(e.transfers-1, 0) })
	}, nil
}

// checkLocked makes room for more bytes of a blob, or returns why there is none.
func (l *Ledger) checkLocked(a state.Allowance, e entry, more int64, vouched bool) error {
	if len(e.links) > 0 {
		used := a.Usage(func(m roles.Member) int64 { return l.room.Stored(m) + l.linked[m] })
		if !vouched && !used.Plus(more).Within(a.Slack()) {
			return a.Refuse(l.members, used, more)
		}
		more = 0
	}
	loose := func() state.Usage { return a.Usage(func(m roles.Member) int64 { return l.loose[m] }) }
	if more <= a.Slack() && !loose().Plus(more).Within(a.Slack()) {
		l.evictLocked(a, loose, more)
	}
	if !loose().Plus(more).Within(a.Slack()) {
		return a.Refuse(l.members, loose(), more)
	}
	return nil
}

// evictLocked removes the oldest loose blobs of a member, and of those who share its invite, until they are within the quota.
func (l *Ledger) evictLocked(a state.Allowance, loose func() state.Usage, more int64) {
	var oldest []blob.ID
	for id, e := range l.blobs {
		if len(e.links) == 0 && a.Covers(e.account) {
			oldest = append(oldest, id)
		}
	}
	slices.SortFunc(oldest, func(x, y blob.ID) int { return cmp.Compare(l.blobs[x].fetch, l.blobs[y].fetch) })
	for _, id := range oldest {
		used, e := loose().Plus(more), l.blobs[id]
		switch {
		case used.Within(a.Quota):
			return
		case e.transfers > 0, e.account != a.Member && (state.Usage{Shared: used.Shared}).Within(a.Quota):
		case !e.shared && l.room.Evict(id), l.onDisk(id) == 0: // the collector may have been first
			l.editLocked(id, func(e *entry) { e.size = 0 })
		}
	}
}
