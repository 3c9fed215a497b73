package roles

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"reflect"
	"strings"
	"testing"
)

func wantUpgrade(t *testing.T, what string, err error) {
	t.Helper()
	if ReasonOf(err) != Protocol || !strings.Contains(err.Error(), "upgrade this") {
		t.Errorf("%s: got %v, want to be told to upgrade", what, err)
	}
}

func TestANewerEntryIsToldFromAMalformedOne(t *testing.T) {
	parse := func(fields map[int]any) error {
		signer := who("owner")
		body := map[int]any{1: 1, 2: ID{1}, 3: signer.member, 4: []ID{{2}}, 5: 1000, 6: Merge}
		maps.Copy(body, fields)
		_, err := ParseEntry(signer.Seal(entryDomain, body))
		return err
	}
	table := func(row map[int]any) map[int]any {
		return map[int]any{6: SetRoutes, 11: mustEncode(map[int]any{1: 2, 3: []any{row}})}
	}
	for _, sound := range []map[int]any{nil, table(map[int]any{1: "a", 3: 2})} {
		if err := parse(sound); err != nil {
			t.Fatal(err)
		}
	}
	for what, fields := range map[string]map[int]any{
		"a format":                   {1: 2},
		"a format with other fields": {1: 2, 4: "text", 6: "text"},
		"a kind":                     {6: len(kindNames)},
		"a kind with its own field":  {6: 300, 40: true},
		"a field":                    {lastField + 1: 1},
		"a column":                   table(map[int]any{1: "a", 3: 2, 23: true}),
		"a channel":                  table(map[int]any{1: "a", 3: 4}),
	} {
		wantUpgrade(t, what, parse(fields))
	}
	for what, fields := range map[string]map[int]any{
		"no format": {1: 0}, "no kind": {6: 0}, "a wrong type": {4: "text"}, "a bad table": table(map[int]any{1: "a"}),
	} {
		if err := parse(fields); ReasonOf(err) != Invalid {
			t.Errorf("%s: got %v, want it called invalid", what, err)
		}
	}
	if tag := reflect.TypeFor[Change]().Field(reflect.TypeFor[Change]().NumField() - 1).Tag.Get("cbor"); !strings.HasPrefix(tag, fmt.Sprint(lastField, ",")) {
		t.Errorf("the last field is %s, so raise lastField", tag)
	}
}

func TestANewerInvitePassOrIdentityAsksForAnUpgrade(t *testing.T) {
	newer := "wn2" + sampleTicket.String()[3:]
	_, err := ParseTicket(newer)
	wantUpgrade(t, "an invite", err)
	_, err = parsePass(newer)
	wantUpgrade(t, "a pass", err)
	_, err = ParseIdentity([]byte("worldnode-secret-2-anything"))
	wantUpgrade(t, "an identity", err)
}

func TestAnInviteMayGainItems(t *testing.T) {
	body := mustEncode([]any{sampleTicket.Room, sampleTicket.Secret, sampleTicket.Contacts, map[int]string{1: "a hint"}})
	raw := append(binary.BigEndian.AppendUint16(nil, uint16(len(body))), body...)
	got, err := ParseTicket(ticketPrefix + ticketEncoding.EncodeToString(binary.BigEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw))))
	if err != nil || !reflect.DeepEqual(got, sampleTicket) {
		t.Errorf("got %v, %v", got, err)
	}
}
