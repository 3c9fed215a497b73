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
