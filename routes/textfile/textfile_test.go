package textfile

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestOnlyAMarkChangesHowBytesAreRead(t *testing.T) {
	for file, want := range map[string]string{
		"":                         "",
		"é\r\n":                    "é\r\n",
		"\ufeffé":                  "é",
		"\xff\xfe\xe9\x00\r\x00":   "é\r",
		"\xfe\xff\xd8\x3d\xde\x00": "😀",
		"\xff\xfea\x00b":           "a\ufffd",
		"a\x00b\x00":               "a\x00b\x00",
		"caf\xe9":                  "caf\xe9",
	} {
		streamed, err := io.ReadAll(NewReader(iotest.OneByteReader(strings.NewReader(file))))
		if got := Decode([]byte(file)); string(got) != want || string(streamed) != want || err != nil {
			t.Errorf("%q reads as %q, and as a stream as %q (%v); want %q", file, got, streamed, err, want)
		}
	}
}
