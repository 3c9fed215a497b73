package replicate

import (
	"bytes"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/worldnode/worldnode/roles"
)

const (
	maxContacts = 8192
	// maxStrays bounds the contacts of those that this node has yet to hear of as members.
	maxStrays   = 256
	maxAddrs    = 16 // kept for one member, from each source
	maxAddrSize = 300
)

// book is where a room's members were last known to listen, and when to dial them next.
type book struct {
	mu      sync.Mutex
	entries map[roles.Member]*bookEntry
	edition uint64 // rises with every change of address

	dials, dialledAddrs int    // under way
	sightings           uint64 // rises whenever a link begins or ends
	unsaved             bool   // the acquaintances have changed
}

type bookEntry struct {
	// Hearsay never displaces what a member said of itself, so no member can cut two others apart.
	own, hearsay [][]byte
	edition      uint64
	seen         uint64        // the book's sightings when it last had a link, or 0
	ahead        time.Duration // how far its clock was ahead of this node's then
	schedule
}

func (e *bookEntry) addrs() [][]byte {
	all := slices.Clone(e.own)
	for _, addr := range e.hearsay {
		if !slices.ContainsFunc(e.own, func(own []byte) bool { return bytes.Equal(own, addr) }) {
			all = append(all, addr)
		}
	}
	return all
}

func boundAddrs(addrs [][]byte) [][]byte {
	return slices.DeleteFunc(slices.Clone(addrs[:min(len(addrs), maxAddrs)]), func(a []byte) bool { return len(a) > maxAddrSize })
}

// hasRoomFor reports whether hearsay about m would be kept, in a room that has had so many members.
func (b *book) hasRoomFor(m roles.Member, members int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.entries[m] != nil || len(b.entries) < members+maxStrays
}

// learn records a member's addresses, and reports whether they are news.
func (b *book) learn(c roles.Contact, firstHand bool) bool {
	addrs := boundAddrs(c.Addrs)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.entries[c.Member] == nil && len(b.entries) >= maxContacts && !firstHand {
		return false
	}
	e := b.entryLocked(c.Member)
	known := e.addrs()
	if firstHand {
		e.own, e.hearsay = addrs, nil
	} else {
		e.hearsay = addrs
	}
	if slices.EqualFunc(known, e.addrs(), bytes.Equal) {
		return false
	}
	e.hurry()
	if firstHand || len(known) == 0 { // passing on changed hearsay could go round for ever
		b.edition++
		e.edition = b.edition
	}
	return true
}

// since returns the contacts that changed after an edition, and the edition now.
func (b *book) since(edition uint64) (changed []roles.Contact, now uint64) {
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

// entryLocked returns a member's entry, which it makes if need be.
func (b *book) entryLocked(m roles.Member) *bookEntry {
	if b.entries[m] == nil {
		b.entries[m] = &bookEntry{}
	}
	return b.entries[m]
}
