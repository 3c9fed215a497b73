package contacts

import (
	"testing"

	"github.com/worldnode/worldnode/roles"
)

func TestAPeerIsSentOnlyTheContactsThatItLacks(t *testing.T) {
	at := func(m, addr byte) roles.Contact {
		return roles.Contact{Member: roles.Member{m}, Addrs: [][]byte{{addr}}}
	}
	var all []roles.Contact
	for m := range byte(64) {
		all = append(all, at(m, 1))
	}
	ours, theirs := &Exchange{Book: NewBook(all, nil)}, &Exchange{Book: NewBook(all[1:], nil)}
	theirs.Book.Learn(at(5, 2), true)
	if early := ours.Next(); early != nil {
		t.Fatalf("%d contacts are sent before the peer has said what it has", len(early))
	}
	if !ours.Hear(theirs.Fingerprints()) {
		t.Error("nothing was waiting")
	}
	if got := ours.Next(); len(got) != 2 || got[0].Member[0] != 0 || got[1].Member[0] != 5 {
		t.Errorf("the peer is sent %v", got)
	}
	for _, addr := range []byte{2, 1} {
		ours.Book.Learn(at(7, addr), true)
		if got := ours.Next(); len(got) != 1 {
			t.Errorf("after a move to %d the peer is sent %v", addr, got)
		}
	}
}

func TestNewsWaitsForItsTurnAndANewcomerDoesNot(t *testing.T) {
	book, nobody := NewBook(nil, nil), func(roles.Member) bool { return false }
	links := make([]*Exchange, 63)
	for i := range links {
		links[i] = &Exchange{Book: book}
		links[i].Hear(nil)
		book.Learn(roles.Contact{Member: roles.Member{byte(i)}, Addrs: [][]byte{{1}}}, true)
		links[i].Next()
	}
	for m := range byte(63) {
		book.Learn(roles.Contact{Member: roles.Member{m}, Addrs: [][]byte{make([]byte, 200)}}, true)
	}
	told := 0
	pass := func() {
		for _, l := range links {
			if len(l.Next()) == 63 {
				told++
			}
		}
	}
	if pass(); told == 0 || told > 5 {
		t.Errorf("%d links have been sent 14 KB each at once", told)
	}
	newcomer := &Exchange{Book: book}
	if newcomer.Hear(nil); len(newcomer.Next()) != 63 {
		t.Error("a newcomer has to wait")
	}
	for range 63 * 16 {
		book.Due(1, nobody, nobody)
		pass()
	}
	if told != 63 {
		t.Errorf("only %d links have been told in the end", told)
	}
}
