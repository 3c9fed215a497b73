package routes

import (
	"bytes"
	"encoding/hex"
	"reflect"
	"strings"
	"testing"
)

func unhex(s string) []byte { return must(hex.DecodeString(strings.ReplaceAll(s, " ", ""))) }

// checkRoundTrips checks that the table comes back whole from TOML and from CBOR.
func checkRoundTrips(t testing.TB, table *Table) {
	t.Helper()
	decoded, err := Decode(table.Encode())
	if err != nil {
		t.Fatalf("Decode: %v", err)
	}
	for _, got := range []*Table{decoded, mustParse(t, table.TOML())} {
		if !got.Equal(table) || !reflect.DeepEqual(got.Rows(), table.Rows()) {
			t.Fatalf("got\n%s\nwant\n%s", got.TOML(), table.TOML())
		}
	}
}

// Rooms have signed these bytes. If this test fails, fix the code.
func TestEncodingIsPinned(t *testing.T) {
	for text, want := range map[string]string{
		"route = []": "a1 0102",
		everyColumn: "a3 0103 02f5 0382" +
			"a6 0162613a 0302 0404 056161 068164613a623a 07f5" +
			"a4 02616b 0301 08f5 09f5",
	} {
		table := mustParse(t, text)
		if got := table.Encode(); !bytes.Equal(got, unhex(want)) {
			t.Errorf("encoded as %x, want %s", got, want)
		}
		checkRoundTrips(t, table)
	}
}

var badEncodings = []struct{ name, hex, want string }{
	{"nothing", "", "malformed"},
	{"null", "f6", "no default role"},
	{"cut short", "a2 0102", "malformed"},
	{"trailing bytes", "a1 0102 00", "malformed"},
	{"repeated field", "a2 0102 0102", "malformed"},
	{"indefinite length", "bf 0102 ff", "malformed"},
	{"tag", "d9d9f7 a1 0102", "malformed"},
	{"long integer", "a1 011802", "canonical"},
	{"fields out of order", "a2 02f5 0102", "canonical"},
	{"zero field", "a2 0102 02f4", "canonical"},
	{"empty list", "a2 0102 0380", "canonical"},
	{"invalid UTF-8", "a2 0102 0381 a2 0161ff 0302", "malformed"},
	{"too many rows", "a2 0102 03990401" + strings.Repeat("a0", maxRows+1), "1024"},
	{"too large", strings.Repeat("00", maxEncodedBytes+1), "256 KiB"},
	{"new setting", "a2 0102 0401", "upgrade"},
	{"new column", "a2 0102 0381 a3 016161 0302 17f5", "upgrade"},
	{"new channel", "a2 0102 0381 a2 016161 0304", "upgrade"},
	{"new role", "a2 0102 0381 a3 016161 0302 0406", "upgrade"},
	{"new default role", "a1 0106", "upgrade"},
	{"read-only default", "a1 0101", "nothing durable"},
	{"no channel", "a2 0102 0381 a1 016161", "row 1: the row has no channel"},
	{"no name", "a2 0102 0381 a1 0302", "neither prefix nor key"},
	{"two names", "a2 0102 0381 a3 016161 026161 0302", "both prefix and key"},
	{"prefix twice", "a2 0102 0382 a2 016161 0302 a2 016161 0301", `row 2: prefix "a" is already routed at row 1`},
	{"foreign scope", "a2 0102 0381 a3 016161 0302 056162", "does not cover"},
	{"keep on durable", "a2 0102 0381 a3 016161 0302 08f5", "means nothing"},
	{"control character", "a2 0102 0381 a2 01611b 0302", "control character"},
}

func TestDecodeRefuses(t *testing.T) {
	for _, c := range badEncodings {
		table, err := Decode(unhex(c.hex))
		problemsOf(t, err)
		if table != nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %q, want %q", c.name, err, c.want)
		}
	}
}

func TestTableSharesNoMemoryWithItsCaller(t *testing.T) {
	text := []byte(everyColumn)
	want := mustParse(t, everyColumn)
	data := want.Encode()
	for _, table := range []*Table{must(Parse(text)), must(Decode(data))} {
		clear(text)
		clear(data)
		clear(table.Encode())
		rows := table.Rows()
		rows[0].Author[0], rows[1].Key = "x", "y"
		if table.TOML() != want.TOML() || !table.Equal(mustParse(t, everyColumn)) {
			t.Errorf("the table changed to\n%s", table.TOML())
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Default().Encode())
	f.Add(mustParse(f, everyColumn).Encode())
	for _, c := range badEncodings {
		if len(c.hex) < 1000 {
			f.Add(unhex(c.hex))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		table, err := Decode(data)
		if err != nil {
			problemsOf(t, err)
			return
		}
		if !bytes.Equal(table.Encode(), data) {
			t.Fatalf("%x is a second encoding of %x", data, table.Encode())
		}
		checkRoundTrips(t, table)
	})
}
