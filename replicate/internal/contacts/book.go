// Package contacts is a room's address book: where its members were last known to
// listen, when they were last seen, and whom to dial next. It does no I/O.
package contacts

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/replicate/internal/tasks"
	"github.com/worldnode/worldnode/roles"
)

const (
	maxContacts = 8192
	// maxUnknown bounds the contacts of those that this node has yet to hear of as members.
	maxUnknown = 256
	// MaxAddrs bounds the addresses kept for one member from each source.
	MaxAddrs = 16
	// MaxAddrSize bounds the bytes of one address.
	MaxAddrSize = 300
	// maxContactSize keeps a node's addresses within an invite.
	maxContactSize = 800
	// Two clocks that differ by less than this count as the same, since a reading may be seconds old.
	clockTolerance = time.Minute
)

// Book is where a room's members were last known to listen, and when to dial them next.
type Book struct {
	// Wake is raised when a dial may have become due. A caller that adds an address raises it too.
	Wake tasks.Signal

	mu      sync.Mutex
	entries map[roles.Member]*entry
	edition uint64 // rises with every change of address
	saved   uint64 // the edition that was last taken for saving

	dials, dialledAddrs int    // under way
	sightings           uint64 // rises whenever a link begins or ends
	passed              int    // bytes that are missing from the bucket of exchange.go
	unsaved             bool   // what TakeLastSeen returns has changed
}

type entry struct {
	// A second-hand address never displaces what a member said of itself, so no member can cut two others apart.
	firstHand, secondHand [][]byte
	edition               uint64
	seen                  uint64        // the book's sightings when it last had a link, or 0
	ahead                 time.Duration // how far its clock was ahead of this node's then
	schedule
}

// NewBook returns a Book with what an earlier run saved.
func NewBook(known []roles.Contact, seen []LastSeen) *Book {
	b := &Book{Wake: make(tasks.Signal, 1), entries: map[roles.Member]*entry{}}
	for _, c := range known {
		b.Learn(c, true)
	}
	for _, s := range slices.Backward(seen) {
		b.sightings++
		e := b.entryLocked(s.Member)
		e.seen, e.ahead = b.sightings, s.Ahead
	}
	b.saved = b.edition
	return b
}

func (e *entry) addrs() [][]byte {
	all := slices.Clone(e.firstHand)
	for _, addr := range e.secondHand {
		if !slices.ContainsFunc(e.firstHand, func(own []byte) bool { return bytes.Equal(own, addr) }) {
			all = append(all, addr)
		}
	}
	return all
}

// Bound returns as much of a peer's list of addresses as is kept.
func Bound(addrs [][]byte) [][]byte {
	return slices.DeleteFunc(slices.Clone(addrs[:min(len(addrs), MaxAddrs)]), func(a []byte) bool { return len(a) > MaxAddrSize })
}

// HasRoomFor reports whether a second-hand address of m would be kept, in a room that has had so many members.
func (b *Book) HasRoomFor(m roles.Member, members int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.entries[m] != nil || len(b.entries) < members+maxUnknown
}

// Learn records a member's addresses, and reports whether they are news.
func (b *Book) Learn(c roles.Contact, firstHand bool) bool {
	addrs := Bound(c.Addrs)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.entries[c.Member] == nil && len(b.entries) >= maxContacts && !firstHand {
		return false
	}
	e := b.entryLocked(c.Member)
	known := e.addrs()
	if firstHand {
		e.firstHand, e.secondHand = addrs, nil
	} else {
		e.secondHand = addrs
	}
	if slices.EqualFunc(known, e.addrs(), bytes.Equal) {
		return false
	}
	e.hurry()
	if firstHand || len(known) == 0 { // passing on changed second-hand addresses could go round for ever
		b.edition++
		e.edition = b.edition
	}
	return true
}

// Since returns the contacts that changed after an edition, and the edition now.
func (b *Book) Since(edition uint64) (changed []roles.Contact, now uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if edition < b.edition {
		for _, m := range slices.SortedFunc(maps.Keys(b.entries), roles.Member.Compare) {
			if e := b.entries[m]; e.edition > edition {
				changed = append(changed, roles.Contact{Member: m, Addrs: e.addrs()})
			}
		}
	}
	return changed, b.edition
}

// count returns how many contacts Since(0) would.
func (b *Book) count() (n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, e := range b.entries {
		if e.edition > 0 {
			n++
		}
	}
	return n
}

// TakeChanged returns every contact if any has changed since the last call, and otherwise nil. One goroutine calls it.
func (b *Book) TakeChanged() (all []roles.Contact) {
	if changed, _ := b.Since(b.saved); len(changed) > 0 {
		all, b.saved = b.Since(0)
	}
	return all
}

// entryLocked returns a member's entry, which it makes if need be.
func (b *Book) entryLocked(m roles.Member) *entry {
	if b.entries[m] == nil {
		b.entries[m] = &entry{}
	}
	return b.entries[m]
}

// Pack returns as many of this node's addresses as a contact has room for, the direct ones first.
// The least useful of those give way to circuits.
func Pack(direct, circuits []ma.Multiaddr) [][]byte {
	size := 0
	fit := func(addrs []ma.Multiaddr, count, limit int) (packed [][]byte) {
		for _, addr := range addrs {
			if raw := addr.Bytes(); len(packed) < count && len(raw) <= MaxAddrSize && size+len(raw)+2 <= limit {
				packed, size = append(packed, raw), size+len(raw)+2
			}
		}
		return packed
	}
	relayed := fit(circuits, MaxAddrs/2, maxContactSize*2/3)
	return append(fit(direct, min(reach.MaxDirect, MaxAddrs-len(relayed)), maxContactSize), relayed...)
}

// LastSeen is a member that this node has had a link to.
type LastSeen struct {
	_      struct{} `cbor:",toarray"`
	Member roles.Member
	Ahead  time.Duration // of this node's clock, when they last met
}

// Met marks the linked members as the ones seen last. It is called whenever a link
// begins or ends, so that a member who stays is ahead of all who came and went.
func (b *Book) Met(linked []roles.Member) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sightings++
	for _, m := range linked {
		e := b.entryLocked(m)
		e.seen, e.wasLinked, e.failure, b.unsaved = b.sightings, true, nil, true
	}
}

// TakeLastSeen returns the members that have had a link, the latest first, or nil if nothing has changed since the last call.
func (b *Book) TakeLastSeen() (known []LastSeen) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.unsaved {
		return nil
	}
	b.unsaved = false
	for m, e := range b.entries {
		if e.seen > 0 {
			known = append(known, LastSeen{Member: m, Ahead: e.ahead})
		}
	}
	slices.SortFunc(known, func(x, y LastSeen) int { return cmp.Compare(b.entries[y.Member].seen, b.entries[x.Member].seen) })
	return known
}

// Ahead returns how far a member's clock was ahead of this node's when they last met.
func (b *Book) Ahead(m roles.Member) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e := b.entries[m]; e != nil {
		return e.ahead
	}
	return 0
}

// SetAhead takes a reading of a member's clock.
func (b *Book) SetAhead(m roles.Member, ahead time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e := b.entryLocked(m); !SameClock(e.ahead, ahead) {
		if SameClock(ahead, 0) {
			ahead = 0
		}
		e.ahead, b.unsaved = ahead, true
	}
}

// SameClock reports whether two readings agree.
func SameClock(a, b time.Duration) bool { return (a - b).Abs() < clockTolerance }
