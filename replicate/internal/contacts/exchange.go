package contacts

import (
	"hash/crc32"
	"slices"
	"sync/atomic"

	"github.com/worldnode/worldnode/roles"
)

// fewContacts are sent without waiting to hear which of them the peer has.
const fewContacts = 8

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
	known, _ := x.Book.Since(0)
	return len(known) > fewContacts
}

// Next returns the contacts to send now. One goroutine calls it.
func (x *Exchange) Next() []roles.Contact {
	changed, edition := x.Book.Since(x.edition)
	theirs := x.theirs.Load()
	if theirs == nil && len(changed) > fewContacts {
		return nil
	}
	if x.edition = edition; theirs == nil {
		return changed
	}
	// They are used once, since an address that changes back is news again.
	x.theirs.Store(new([]uint32))
	return slices.DeleteFunc(changed, func(c roles.Contact) bool {
		_, has := slices.BinarySearch(*theirs, fingerprint(c))
		return has
	})
}

func fingerprint(c roles.Contact) uint32 {
	sum := crc32.ChecksumIEEE(c.Member[:])
	for _, addr := range c.Addrs {
		sum = crc32.Update(sum, crc32.IEEETable, addr)
	}
	return sum
}
