package roles

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"reflect"
	"strings"
	"testing"
)

// Rooms and invites that exist depend on testdata/pinned.txt. Add lines to it, and never change one.
func TestEveryKindOfRecordIsPinned(t *testing.T) {
	pinned := map[string]string{}
	for line := range strings.Lines(string(must(os.ReadFile("testdata/pinned.txt")))) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		pinned[name] = text
	}
	same := func(name, got string) bool {
		if got != pinned[name] {
			t.Errorf("this is not the pinned line:\n%s %s", name, got)
		}
		return got == pinned[name]
	}

	owner, joiner := NewIdentity([32]byte{1}), NewIdentity([32]byte{2})
	contact := Contact{Member: owner.member, Addrs: [][]byte{{4, 127, 0, 0, 1, 6, 15, 161}}}
	ticket := Ticket{Room: ID{3}, Secret: [16]byte{4}, Contacts: []Contact{contact}}
	pass, application := Pass{Relay: contact, Key: [16]byte{5}}, ticket.Apply(joiner, "Joiner")
	same("ticket", ticket.String())
	same("pass", pass.String())
	same("proof", hex.EncodeToString(application.Proof))
	same("identity", strings.Split(string(owner.Export()), "\n")[2])
	same("member", owner.member.String())

	table := []byte("\xa2\x01\x02\x03\x81\xa2\x01\x61a\x03\x02")
	changes := []Change{
		{Kind: Create, Text: "Room", Name: "Owner", Table: table, Key: Member{6}},
		{Kind: Invite, Key: ticket.Key(), Role: 2, Expires: 2000, Uses: 3},
		{Kind: Revoke, Invite: ID{7}},
		{Kind: Admit, Member: joiner.member, Invite: ID{7}, Proof: application.Proof, Name: "Joiner"},
		{Kind: SetRole, Member: joiner.member, Keep: []ID{{8}}},
		{Kind: SetRoutes, Table: table, Keep: []ID{{8}}},
		{Kind: SetName, Name: "Öwner"},
		{Kind: Merge},
		{Kind: SetRoomName, Text: "Other"},
		{Kind: SetAuthorityRole, Role: 3, Keep: []ID{{8}}},
		{Kind: MarkHost, Member: joiner.member, Host: true},
		{Kind: SetRelays, Relays: []Pass{pass}},
		{Kind: SetFailover, Member: joiner.member},
		{Kind: Checkpoint, Parts: []ID{{11}}, Replaces: []ID{{12}}},
		{Kind: Transfer, Member: joiner.member, Keep: []ID{{8}}},
		{Kind: Replace, Member: joiner.member, With: Member{6}, Keep: []ID{{8}}},
		{Kind: SetQuota, Quota: 5 << 30},
	}
	if len(changes) != len(kindNames)-1 {
		t.Error("a kind has no pinned entry")
	}
	for _, c := range changes {
		room, parents := ticket.Room, []ID{{9}, {10}}
		if c.Kind == Create {
			room, parents = ID{}, nil
		}
		e := must(owner.SignEntry(room, parents, 1000, c, nil))
		if same(c.Kind.String(), hex.EncodeToString(e.Raw)) && !reflect.DeepEqual(must(ParseEntry(e.Raw)).Change, c) {
			t.Errorf("%s is read as something else", c.Kind)
		}
		// As docs/reference/formats.md has it, by the standard library.
		body, signature := split(e.Raw)
		if sum := sha256.Sum256(body); !ed25519.Verify(owner.member[:], append([]byte("worldnode entry"), sum[:]...), signature) {
			t.Errorf("%s is not signed as the manual says", c.Kind)
		}
	}
}
