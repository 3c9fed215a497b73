package jsonscan

import (
	"bytes"
	"encoding/json"
	"testing"
)

func TestTokensLeaveOutWhatIsInsideAString(t *testing.T) {
	in := []byte(`{"a,\"]\\": [1, true], "cut \`)
	var got []byte
	for at, token := range Tokens(in) {
		if !bytes.HasPrefix(in[at:], token) {
			t.Errorf("%s is not at %d", token, at)
		}
		got = append(append(got, token...), '|')
	}
	if want := `{|"a,\"]\\"|:|[|,|]|,|"cut \|`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// FuzzString checks that a string reads as in encoding/json, and is refused only where that fails or alters it.
func FuzzString(f *testing.F) {
	for _, seed := range []string{`"`, `é"`, `a\n\/\u00e9\ud83d\ude00b"`, `\ud83d"`, `\ud83d\u0041"`, `\ufffd"`, `\u12"`, `\`, "\xff\"", "\n\""} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, rest []byte) {
		in := append([]byte{'"'}, rest...)
		text, _, err := String(in, 0, new([]byte))
		var want string
		stockErr := json.NewDecoder(bytes.NewReader(in)).Decode(&want)
		if err == nil && (stockErr != nil || string(text) != want) || err != nil && stockErr == nil && !bytes.ContainsRune([]byte(want), '\ufffd') {
			t.Fatalf("%q reads as %q, %v; encoding/json has %q, %v", in, text, err, want, stockErr)
		}
	})
}
