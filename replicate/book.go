package replicate

import (
	"bytes"
	"maps"
	"slices"
	"sync"

	"github.com/worldnode/worldnode/roles"
)

const (
	maxContacts = 8192
	// A failed dial is tried again after 1, 2, 4… heartbeats, up to this many.
	maxDialWait = 40
	maxDials    = 16 // at once, in one room
)

// book is where a room's members were last known to listen, and when to dial them next.
type book struct {
	mu      sync.Mutex
	entries map[roles.Member]*bookEntry
	edition uint64 // rises with every change of address
	dials   int
}

type bookEntry struct {
	// Hearsay never displaces what a member said of itself, so no member can cut two others apart.
	own, hearsay [][]byte
	edition      uint64
	dialing      bool
	wait, waited int // in heartbeats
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

// learn records a member's addresses, and reports whether they are news.
func (b *book) learn(c roles.Contact, firstHand bool) bool {
	addrs := slices.DeleteFunc(slices.Clone(c.Addrs[:min(len(c.Addrs), maxAddrs)]), func(a []byte) bool { return len(a) > maxAddrSize })
	b.mu.Lock()
	defer b.mu.Unlock()
	e := b.entries[c.Member]
	if e == nil {
		if len(b.entries) >= maxContacts && !firstHand {
			return false
		}
		e = &bookEntry{}
		b.entries[c.Member] = e
	}
	known := e.addrs()
	if firstHand {
		e.own, e.hearsay = addrs, nil
	} else {
		e.hearsay = addrs
	}
	if slices.EqualFunc(known, e.addrs(), bytes.Equal) {
		return false
	}
	e.wait = 0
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

// due returns the members to dial now among those wanted, and counts beats of
// waiting for the rest. The caller reports each with dialed.
func (b *book) due(beats int, wanted func(roles.Member) bool) (due []roles.Contact) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for m, e := range b.entries {
		if e.dialing || !wanted(m) {
			continue
		}
		if e.waited += beats; e.waited >= e.wait && b.dials < maxDials {
			e.dialing, b.dials = true, b.dials+1
			due = append(due, roles.Contact{Member: m, Addrs: e.addrs()})
		}
	}
	return due
}

func (b *book) dialed(m roles.Member) {
	b.mu.Lock()
	defer b.mu.Unlock()
	e := b.entries[m]
	e.dialing, e.waited, e.wait = false, 0, min(max(2*e.wait, 1), maxDialWait)
	b.dials--
}

// busy reports whether a first try to reach anyone is under way, or yet to start.
func (b *book) busy(wanted func(roles.Member) bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for m, e := range b.entries {
		if e.wait == 0 && wanted(m) {
			return true
		}
	}
	return false
}

// reached notes that a link to m has proved itself, so that its loss is repaired at once.
func (b *book) reached(m roles.Member) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e := b.entries[m]; e != nil {
		e.wait = 0
	}
}

// hurry forgets every failed dial.
func (b *book) hurry() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, e := range b.entries {
		e.wait = 0
	}
}
