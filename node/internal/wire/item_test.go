package wire

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"

	"github.com/fxamacker/cbor/v2"
)

// FuzzItem checks that items are cut and read as the stock decoders would.
func FuzzItem(f *testing.F) {
	for _, seed := range []string{
		`[]`, ` [ 1 , "a,\"]\\" , {"b:":[2,{}]} , null ] `, `{"a":{"b":1},"c\u0041":"\ud83d\ude00"}`, `["\ud83d","\\ud83d","\ufffd"]`,
		"\x83\x01\x61a\xa1\x01\x02", "\x9f\x7f\x61a\x61b\xff\xbf\x01\xf9\x3c\x00\xff\xd8\x2a\x41\x00\xff", "\xa1\x78\x01k\xfb\x00\x00\x00\x00\x00\x00\x00\x00",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		for _, enc := range []Encoding{JSON, CBOR} {
			if it, err := enc.Parse(frame); err == nil && len(frame) < 1<<10 {
				walk(t, it)
			}
		}
	})
}

func walk(t *testing.T, it Item) {
	var want string
	if text, ok := it.Text(); ok && (it.Decode(&want) != nil || text != want || !utf8.ValidString(text)) {
		t.Fatalf("%q reads as %q, want %q", it.raw, text, want)
	}
	count := 0
	for element := range it.Elements() {
		if it.enc == JSON && !json.Valid(element.raw) || it.enc == CBOR && cborDecoder.Wellformed(element.raw) != nil {
			t.Fatalf("%q has the element %q", it.raw, element.raw)
		}
		count++
		walk(t, element)
	}
	var elements []any
	if it.Kind() == Array && it.Decode(&elements) == nil && len(elements) != count || it.Kind() == Map && count%2 != 0 {
		t.Fatalf("%q has %d elements", it.raw, count)
	}
}

func TestObjectMatchesTheStockEncoders(t *testing.T) {
	for _, n := range []uint64{0, 23, 24, 255, 256, 65535, 65536, 1<<32 - 1, 1 << 32} {
		text := "\"é\x01<" + string(bytes.Repeat([]byte("x"), int(n%70000)))
		for enc, unmarshal := range map[Encoding]func([]byte, any) error{JSON: json.Unmarshal, CBOR: cbor.Unmarshal} {
			empty := enc.Object(nil).End()
			built := enc.Object(nil).Uint("n", n).Text("t", text).Flag("no", false).Flag("yes", true).Raw("null", nil).
				Array("none", nil).Array("two", [][]byte{empty, empty}).End()
			stock, err := enc.Marshal(map[string]any{"n": n, "t": text, "yes": true, "null": nil, "none": []any{}, "two": []struct{}{{}, {}}})
			var got, want any
			if err != nil || unmarshal(built, &got) != nil || unmarshal(stock, &want) != nil || !reflect.DeepEqual(got, want) || len(built) != len(stock) {
				t.Fatalf("built %.200q, want %.200q (%v)", built, stock, err)
			}
		}
	}
}
