package contacts

import (
	"slices"
	"testing"

	"github.com/worldnode/worldnode/roles"
)

func TestAFirstCallThatGaveWayIsStillAwaited(t *testing.T) {
	b, member := NewBook(nil, nil), roles.Member{1}
	anyone := func(roles.Member) bool { return true }
	b.Learn(roles.Contact{Member: member, Addrs: [][]byte{{4}}}, true)
	for _, crossed := range []bool{true, false} {
		if due := b.Due(maxDialWait, anyone, anyone); len(due) != 1 || !b.Busy(anyone) {
			t.Fatalf("%d calls are due, and busy is %v", len(due), b.Busy(anyone))
		}
		if b.Dialed(member, crossed, nil); b.Busy(anyone) != crossed {
			t.Errorf("after a call with crossed %v, busy is not that", crossed)
		}
	}
}

// crowd returns a book of members with ten addresses each, who were last seen in the order of their ids.
func crowd(n int) *Book {
	b := NewBook(nil, nil)
	for i := range n {
		b.Learn(roles.Contact{Member: roles.Member{byte(i)}, Addrs: slices.Repeat([][]byte{{4}}, 10)}, true)
		b.Met([]roles.Member{{byte(i)}})
	}
	return b
}

func dueNow(b *Book, beats int) (ids []byte) {
	for _, c := range b.Due(beats, func(roles.Member) bool { return true }, func(m roles.Member) bool { return m == roles.Member{7} }) {
		ids = append(ids, c.Member[0])
	}
	return ids
}

func TestHostsAndThoseSeenLastAreCalledFirstAfterARestart(t *testing.T) {
	before := crowd(200)
	before.Met([]roles.Member{{3}})
	contacts, _ := before.Since(0)
	after := NewBook(contacts, before.TakeLastSeen())
	if due := dueNow(after, 0); len(due) > 30 || !slices.Equal(due[:4], []byte{7, 3, 199, 198}) {
		t.Errorf("the first calls are to %v", due)
	}
}

func TestAMemberWhoIsExpectedNeverWaitsForThoseWhoAreGone(t *testing.T) {
	b := crowd(200)
	dueNow(b, 0)
	if due := dueNow(b, 1); len(due) > 0 {
		t.Fatalf("there was room for %v", due)
	}
	b.VouchFor(roles.Member{1})
	if due := dueNow(b, 0); !slices.Equal(due, []byte{1}) {
		t.Errorf("the calls are to %v", due)
	}
}

func TestEveryAbsentMemberGoesOnBeingCalled(t *testing.T) {
	b, calls := crowd(200), map[byte]int{}
	for range 100 {
		for _, id := range dueNow(b, maxDialWait) {
			calls[id]++
			b.Dialed(roles.Member{id}, false, nil)
		}
	}
	for id := range byte(200) {
		if calls[id] < 5 {
			t.Errorf("member %d was called %d times", id, calls[id])
		}
	}
}

func TestUrgingRedialsAFewAtOnceAndLeavesTheirBackoffShort(t *testing.T) {
	b, anyone := crowd(20), func(roles.Member) bool { return true }
	fail := func(ids []byte) {
		for _, id := range ids {
			b.Dialed(roles.Member{id}, false, map[byte]error{18: roles.ErrBanned}[id])
		}
	}
	fail(dueNow(b, 0))
	b.Nudge(roles.Member{18}) // the first failure after a link is not held against a member
	fail(dueNow(b, 0))
	for range 40 {
		b.Urge(anyone, func(m roles.Member) bool { return m == roles.Member{7} })
		due := dueNow(b, 0)
		fail(due)
		if !slices.Equal(due, []byte{7, 19, 17, 16, 15, 14, 13, 12}) {
			t.Fatalf("the calls are to %v", due)
		}
	}
	if due := dueNow(b, 0); len(due) > 0 || b.Busy(anyone) {
		t.Errorf("%v are still called, and busy is %v", due, b.Busy(anyone))
	}
	if due := dueNow(b, 2); !slices.Contains(due, 7) {
		t.Errorf("two beats later, the calls are to %v", due)
	}
}
