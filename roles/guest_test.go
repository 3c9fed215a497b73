package roles

import (
	"errors"
	"strings"
	"testing"
)

func TestOnlyTheHostThatAGuestNamedCanAdmitIt(t *testing.T) {
	s := newStory(t, cast)
	guest, host := who("visitor"), who("mod").Member()
	admit := s.admit("visitor", "for peer")
	admit.Guest = true
	s.refuse(Unauthorized, "mod", admit, "start") // or a member could make itself the host of one that has a node

	admit.Proof = s.tickets["for peer"].ApplyAsGuest(guest, "", host).Proof
	s.refuse(Unauthorized, "owner", admit, "start")
	admit.Guest = false
	s.refuse(Unauthorized, "mod", admit, "start")
	admit.Guest = true
	s.add("admitted", "mod", admit, "start")
	if members := s.log.State(); !members.ActsFor(host, guest.Member()) || members.ActsFor(who("owner").Member(), guest.Member()) || members.IsGuest(host) {
		t.Errorf("the guest is %+v", members.Members[guest.Member()])
	}
}

// Guests keep their credentials for good, so neither the text nor the key that it stands for may change.
func TestACredentialIsPinned(t *testing.T) {
	c := Credential{Room: ID{1}, Secret: [16]byte{2}}
	const text, member = "wng1aeaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaeaaaaaaaaaaaaaaaaaaaaaaaa", "12D3KooWH1oywoV5BN5GV8mSnjbsP9XUHiAxfBtNpk23DkRCQw1c"
	if got := who("mod").Guest(c).Member().String(); c.Text() != text || got != member {
		t.Errorf("the credential %s is the member %s", c.Text(), got)
	}
	if must(ParseCredential(text)) != c || who("owner").Guest(c).Member().String() == member {
		t.Error("it is read as another, or stands for the same member on another host")
	}
	for _, bad := range []string{"", "wng1", text[:len(text)-1], text + "a", strings.ToUpper(text), text[:20] + "\n" + text[21:]} {
		if _, err := ParseCredential(bad); !errors.Is(err, Unauthorized) {
			t.Errorf("%q gives %v", bad, err)
		}
	}
}
