package roles

import (
	"testing"

	"github.com/worldnode/worldnode/routes"
)

// A member can sign anything, so this target starts past the signature.
func FuzzSignedEntry(f *testing.F) {
	s := newStory(f, map[string]routes.Role{"mod": routes.Mod, "peer": routes.Peer})
	var past []*Entry
	for _, n := range s.log.nodes {
		past = append(past, n.Entry)
		f.Add(n.Raw, []byte{})
	}
	for _, c := range []Change{
		setRole("peer", routes.None), s.admit("new", "for peer"), {Kind: Revoke, Invite: s.entries["for peer"].ID}, {Kind: SetName, Name: "Name"},
		{Kind: MarkHost, Member: who("peer").Member(), Host: true}, {Kind: SetAuthorityRole, Role: routes.Mod}, {Kind: Merge},
		{Kind: SetFailover, Member: who("peer").Member()},
		{Kind: Transfer, Member: who("mod").Member()}, {Kind: Replace, Member: who("peer").Member(), With: who("mod").Member()},
		{Kind: Checkpoint, Parts: []ID{{1}}}, {Kind: SetQuota, Quota: 1 << 20},
		{Kind: SetRelays, Relays: []Pass{{Relay: Contact{Addrs: [][]byte{{4, 127, 0, 0, 1}}}}}},
	} {
		f.Add(must(who("owner").SignEntry(s.log.Room(), s.log.Heads(), 0, c, nil)).Raw, []byte{})
	}
	keeping := must(who("mod").SignEntry(s.log.Room(), s.log.Heads(), 0, setRole("peer", routes.None), []ID{{1}, {2}}))
	f.Add(keeping.Raw, keeping.Pages[0])

	f.Fuzz(func(t *testing.T, raw, page []byte) {
		e, err := decodeEntry(raw, Unseal)
		if err == nil && len(e.Keep) > 0 {
			e.Keep[0] = Hash(page)
			err = e.AddPage(page)
		}
		if err != nil {
			if ReasonOf(err) == "" {
				t.Fatalf("%v has no reason", err)
			}
			return
		}
		log := must(NewLog(past[0]))
		for _, earlier := range past[1:] {
			must(0, log.Restore(earlier))
		}
		if err := log.Add(e); (err == nil) != log.has(e.ID) {
			t.Fatalf("Add gave %v, and the log has the entry: %v", err, log.has(e.ID))
		}
		owner := past[0].Signer
		if e.Kind == Transfer && e.Signer == owner && log.State().Role(e.Member) == routes.Owner {
			owner = e.Member
		}
		for m := range log.State().Members {
			if role := log.State().Role(m); (role == routes.Owner) != (m == owner) {
				t.Fatalf("the owner is %v, and %v has become %v", owner, m, role)
			}
		}
	})
}

// Text that is taken for an id, a member, a pass, a credential or an identity reads the same once it has been written again.
func FuzzPastedText(f *testing.F) {
	f.Add(ID{1}.String())
	f.Add(who("owner").Member().String())
	f.Add(string(who("owner").Export()))
	f.Add(Pass{Relay: Contact{Addrs: [][]byte{{4, 127, 0, 0, 1}}}}.String())
	f.Add(Credential{Room: ID{1}, Secret: [16]byte{2}}.Text())
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := ParseCredential(text); err == nil && must(ParseCredential(c.Text())) != c {
			t.Error("the credential changed")
		}
		if id, err := ParseID(text); err == nil && must(ParseID(id.String())) != id {
			t.Error("the id changed")
		}
		if m, err := ParseMember(text); err == nil && must(ParseMember(m.String())) != m {
			t.Error("the member changed")
		}
		if p, err := parsePass(text); err == nil && must(parsePass(p.String())).String() != p.String() {
			t.Error("the pass changed")
		}
		if id, err := ParseIdentity([]byte(text)); err == nil && must(ParseIdentity(id.Export())).Member() != id.Member() {
			t.Error("the identity changed")
		}
	})
}
