package textfile

import (
	"bytes"
	"encoding/binary"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"
	"unicode/utf8"
)

// A file reads the same whole or a byte at a time, and text reads the same in each encoding that has a mark.
func FuzzText(f *testing.F) {
	for _, seed := range []string{"a = 1\r\nb = '🌍'", "\xef\xbb\xbfa\rb\x00", "\xff\xfea\x00\x00\xd8", "\xfe\xff\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		whole := Decode(file)
		if streamed, err := io.ReadAll(NewReader(iotest.OneByteReader(bytes.NewReader(file)))); err != nil || !bytes.Equal(streamed, whole) {
			t.Fatalf("it is %q whole, and %q, %v as a stream", whole, streamed, err)
		}
		text, badLine := DecodeTOML(file)
		if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 || badLine > 1+bytes.Count(whole, []byte("\n"))+bytes.Count(whole, []byte("\r")) {
			t.Fatalf("as TOML it is %q, with the bad line %d", text, badLine)
		}
		marked := "\ufeff" + strings.ToValidUTF8(string(file), "")
		var little, big []byte
		for _, unit := range utf16.Encode([]rune(marked)) {
			little, big = binary.LittleEndian.AppendUint16(little, unit), binary.BigEndian.AppendUint16(big, unit)
		}
		for _, encoded := range [][]byte{[]byte(marked), little, big} {
			if got := string(Decode(encoded)); "\ufeff"+got != marked {
				t.Fatalf("%x reads as %q", encoded, got)
			}
		}
	})
}
