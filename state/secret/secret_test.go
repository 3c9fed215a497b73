package secret

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/value"
)

func keyring(seed byte) *Keyring { return NewKeyring(roles.NewIdentity([32]byte{seed})) }

var ana, bo, cy = keyring(1), keyring(2), keyring(3)

var ace = must(value.From("the ace of spades"))

func TestOnlyTheOwnerAndTheWriterOpenAValue(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for _, size := range []int{0, 1, 61, 62, 63, 200, 70_000, MaxSize - 5} {
		content := make([]byte, size)
		_, _ = random.Read(content)
		for _, v := range []value.Value{must(value.From(content)), must(value.From(make([]byte, size))), must(value.From(0x80))} {
			dealt, own := must(ana.Seal(bo.member, "hand", v)), must(bo.Seal(bo.member, "hand", v))
			if err := errors.Join(value.Check(dealt), value.Check(own)); err != nil {
				t.Fatalf("the envelope of %d bytes is no value: %v", len(v), err)
			}
			// Fresh keyrings stand for nodes that have restarted.
			for i, got := range []value.Value{keyring(1).Open("hand", dealt), keyring(2).Open("hand", dealt), bo.Open("hand", own)} {
				if !bytes.Equal(got, v) {
					t.Errorf("reader %d of %d bytes got %d others", i, len(v), len(got))
				}
			}
			if cy.Open("hand", dealt) != nil || ana.Open("hand", own) != nil || bo.Open("table", dealt) != nil {
				t.Errorf("%d bytes were opened by another member, or under another key", len(v))
			}
		}
	}
}

func TestAStanzaIsOfNoUseUnderAnotherMembersHint(t *testing.T) {
	sealed := must(bo.Seal(bo.member, "hand", ace))
	stanza := parse(sealed).header[2:]
	copy(stanza, cy.member[:hintSize])
	if wrapped := parse(sealed).wrappedFor(cy.member); len(wrapped) != 1 || cy.unwrap(wrapped[0]) != nil || bo.unwrap(wrapped[0]) == nil {
		t.Error("the content key does not open for its reader alone")
	}
}

func TestEnvelopesDoNotTellSmallValuesApart(t *testing.T) {
	first, again := must(ana.Seal(bo.member, "hand", ace)), must(ana.Seal(bo.member, "hand", ace))
	if two := must(ana.Seal(bo.member, "hand", must(value.From(2)))); len(two) != len(first) || bytes.Equal(first, again) {
		t.Errorf("two cards take %d and %d bytes, and one card twice is sealed alike: %t", len(first), len(two), bytes.Equal(first, again))
	}
}

func TestAContentKeyIsRetired(t *testing.T) {
	k := keyring(4)
	before := must(k.Seal(bo.member, "hand", ace))
	content, _ := k.sealing.Get(bo.member)
	content.uses.Store(maxUses)
	after := must(k.Seal(bo.member, "hand", ace))
	if bytes.Equal(parse(before).header, parse(after).header) || bo.Open("hand", before) == nil || bo.Open("hand", after) == nil {
		t.Error("the key was kept, or a value no longer opens")
	}
}

func TestWhatCannotBeSealedIsRefused(t *testing.T) {
	for _, c := range []struct {
		owner  roles.Member
		value  any
		reason roles.Reason
		says   string
	}{
		{bo.member, make([]byte, MaxSize), roles.TooLarge, "the limit on a private row"},
		{bo.member, []any{"card", blob.ID{1}.Link()}, roles.Invalid, "blobs are not private"},
		{roles.Member{2}, 1, roles.Invalid, "no member's real id"}, // not on the curve
		{roles.Member{1}, 1, roles.Invalid, "no member's real id"}, // of small order
	} {
		if _, err := ana.Seal(c.owner, "hand", must(value.From(c.value))); !errors.Is(err, c.reason) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("got %v, want %s and %q", err, c.reason, c.says)
		}
	}
}

func TestADamagedEnvelopeOpensToNothing(t *testing.T) {
	sealed := must(ana.Seal(bo.member, "hand", ace))
	for at := len(tagHead) + 3; at < len(sealed); at++ { // from the end of the byte string's head
		damaged := slices.Clone(sealed)
		damaged[at] ^= 1
		if bo.Open("hand", damaged) != nil || bo.Open("hand", sealed[:at]) != nil {
			t.Fatalf("it opens with byte %d changed, or cut there", at)
		}
	}
}

func TestAnEnvelopeWithNoValueInItOpensToNothing(t *testing.T) {
	for _, inside := range []value.Value{{}, {0x9f}, {0x18, 1}, {1, 2}, must(ana.Seal(bo.member, "hand", ace))} {
		content := ana.newContentKey(bo.member)
		e := envelope{header: content.header}
		e.body = content.Seal(nil, nil, pad(inside), e.associatedData("hand"))
		if got := bo.Open("hand", e.encode()); got != nil {
			t.Errorf("%x opens to %x", inside, got)
		}
	}
}

// Rooms and saves hold envelopes for years, so this one must always open.
const pinned = "da776e736559010601026b79c57eb68e457b28334b049d906356a9676c158a3d618dff33f9f6b5818c8eb0567a41e1298b32c94fc9f681ba37d355b5853bdd2be8a0b718091a9c16b34a0cd44a91d99dcef404a1ddeb93717b6aaa741aad" +
	"cecc15078fb411272987d485360045bfcec416e33dadcebf690fe596c0ce496416b4670b11e9df82943f14fc58021b2e687e76bfc843e8b54b9adaf0709521de4278bfccc317725ff107d52f06e34f310f019409" +
	"4a1d8ec7bfeccb03f967c716a081226bf439159b1d1f69ac184114d54cbddf336e1696498d4ee13f401382a141dbbdb44ae67cbc81b696b833060490cf86e1be692b02af3e8e3f83a22aee5237d6688f1e0d348a6e7b5b2fa6869720"

func TestAPinnedEnvelopeOpens(t *testing.T) {
	for _, reader := range []*Keyring{ana, bo} {
		if got := reader.Open("hand", must(hex.DecodeString(pinned))); !bytes.Equal(got, ace) {
			t.Errorf("it opens to %x; a new one is %x", got, []byte(must(ana.Seal(bo.member, "hand", ace))))
		}
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(must(hex.DecodeString(pinned))[len(tagHead):])
	f.Fuzz(func(t *testing.T, content []byte) {
		if got := bo.Open("hand", append([]byte(tagHead), content...)); len(content) > 0 && got != nil && !bytes.Equal(got, ace) {
			t.Errorf("it opens to %x", got)
		}
	})
}

// BenchmarkSealAndOpen shows what the keyrings' memory of content keys saves.
func BenchmarkSealAndOpen(b *testing.B) {
	for _, name := range []string{"first", "later"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if name == "first" {
					ana.sealing.Purge()
				}
				bo.Open("hand", must(ana.Seal(bo.member, "hand", ace)))
			}
		})
	}
}
