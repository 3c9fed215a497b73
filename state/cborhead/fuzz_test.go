package cborhead

import (
	"bytes"
	"math"
	"testing"

	"github.com/fxamacker/cbor/v2"
)

// A head is written back as it was read, and its number and its item's end are those that the CBOR library finds.
func FuzzHead(f *testing.F) {
	for _, seed := range []string{"\x17", "\x39\x01\x00", "\xf9\x3c\x00", "\xfa\x7f\xc0\x00\x00", "\x9f\x01\x5f\x41a\xff\xff\x00", "\xa1\x61k\xd8\x2a\x41\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		h := Read(b)
		if h.Size > 0 && !bytes.Equal(h.Append(nil), b[:h.Size]) {
			t.Fatalf("%+v is written as %x", h, h.Append(nil))
		}
		rest, err := cbor.UnmarshalFirst(b, new(cbor.RawMessage))
		if err != nil {
			return
		}
		if got := Skip(b); !bytes.Equal(got, rest) {
			t.Fatalf("%x follows the item, and not %x", rest, got)
		}
		var integer int64
		if h.IsInt() && cbor.Unmarshal(b[:h.Size], &integer) == nil && (h.Int() != integer || OfInt(integer).Int() != integer || OfInt(integer).Size > h.Size) {
			t.Fatalf("%d reads as %d, and is written as %+v", integer, h.Int(), OfInt(integer))
		}
		var float float64
		if h.IsFloat() && cbor.Unmarshal(b[:h.Size], &float) == nil && !math.IsNaN(float) && (h.Float() != float || OfFloat(float).Float() != float || OfFloat(float).Size > h.Size) {
			t.Fatalf("%v reads as %v, and is written as %+v", float, h.Float(), OfFloat(float))
		}
	})
}
