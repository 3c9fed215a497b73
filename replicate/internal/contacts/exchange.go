package contacts

import (
	"hash/crc32"
	"slices"
	"sync/atomic"

	"github.com/worldnode/worldnode/roles"
)

const (
	// fewContacts are sent without waiting to hear which of them the peer has.
	fewContacts = 8
	// Every member passes the same news to every other, so none need hurry with much of it.
	// A room's links share a token bucket, of so many bytes, and so many more at each heartbeat.
	passBurst, passPerBeat = 64 << 10, 1 << 10
)

// Exchange passes a book on over one link. Each end starts by sending fingerprints of what it has, and is not sent that.
// Otherwise a node that enters a room of N would upload N × N contacts, which fills a home line for so long that its links time out.
type Exchange struct {
	Book *Book

	theirs  atomic.Pointer[[]uint32] // in order
	edition uint64                   // as far as the peer has been told; Next's own
}

// Fingerprints returns what the peer is to pass to Hear.
func (x *Exchange) Fingerprints() (all []uint32) {
	known, _ := x.Book.Since(0)
	for _, c := range known {
		all = append(all, fingerprint(c))
	}
	return all
}

// Hear takes over the peer's fingerprints. It reports whether Next may have been waiting for them.
func (x *Exchange) Hear(fingerprints []uint32) (waited bool) {
	fingerprints = fingerprints[:min(len(fingerprints), maxContacts)]
	slices.Sort(fingerprints)
	x.theirs.Store(&fingerprints)
	return x.Book.count() > fewContacts
}

// Next returns the contacts to send now. Any that it holds back come with a later call. One goroutine calls it.
func (x *Exchange) Next() []roles.Contact {
	changed, edition := x.Book.Since(x.edition)
	theirs := x.theirs.Load()
	if theirs == nil && len(changed) > fewContacts {
		return nil
	}
	newcomer := false                    // who may have nobody else to ask
	if x.edition == 0 && theirs != nil { // only at first, since an address that changes back is news again
		newcomer = len(*theirs) < len(changed)/2
		changed = slices.DeleteFunc(changed, func(c roles.Contact) bool {
			_, has := slices.BinarySearch(*theirs, fingerprint(c))
			return has
		})
	}
	if !newcomer && !x.Book.mayPass(changed) {
		return nil
	}
	x.edition = edition
	return changed
}

// mayPass takes some contacts' bytes from the bucket, unless that is empty.
func (b *Book) mayPass(contacts []roles.Contact) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(contacts) > 0 && b.passed >= passBurst {
		return false
	}
	for _, c := range contacts {
		b.passed += len(c.Member)
		for _, addr := range c.Addrs {
			b.passed += len(addr)
		}
	}
	b.passed = min(b.passed, 2*passBurst)
	return true
}

func fingerprint(c roles.Contact) uint32 {
	sum := crc32.ChecksumIEEE(c.Member[:])
	for _, addr := range c.Addrs {
		sum = crc32.Update(sum, crc32.IEEETable, addr)
	}
	return sum
}
