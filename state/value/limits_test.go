package value

import (
	"bytes"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/state/cborhead"
)

func TestSizeLimit(t *testing.T) {
	for name, sized := range map[string]func(n int) (item []byte, json string){
		"text": func(n int) ([]byte, string) {
			return append(cborhead.Shortest(cborhead.Text, uint64(n)).Append(nil), make([]byte, n)...),
				`"` + strings.Repeat(`\u0000`, n) + `"`
		},
		"the longest JSON": func(n int) ([]byte, string) {
			return append(cborhead.Shortest(cborhead.Array, uint64(n)).Append(nil), bytes.Repeat([]byte{cborhead.Bytes}, n)...),
				"[" + strings.Repeat(`,{"$bytes":""}`, n)[1:] + "]"
		},
	} {
		largest, _ := sized(MaxSize - 5)
		if len(largest) != MaxSize {
			t.Fatalf("%s: made %d bytes", name, len(largest))
		}
		wantSurvives(t, largest)

		over, json := sized(MaxSize - 4)
		wantError(t, name, Check(over), ErrTooLarge, "262144")
		_, err := FromCBOR(over)
		wantError(t, name, err, ErrTooLarge, "262144")
		_, err = FromJSON([]byte(json))
		wantError(t, name, err, ErrTooLarge, "262144")
	}
}

func TestLargestArrayDecodesIntoTypedSlice(t *testing.T) {
	var got []int
	if err := must(From(make([]int, MaxSize-5))).Decode(&got); err != nil || len(got) != MaxSize-5 {
		t.Fatalf("got %d elements, %v", len(got), err)
	}
}

func TestSizeIsMeasuredAsStored(t *testing.T) {
	const n = 100_000
	wide := append(append([]byte{0x9f}, bytes.Repeat(unhex("1b0000000000000000"), n)...), cborhead.Break)
	if v, err := FromCBOR(wide); err != nil || len(v) != n+5 {
		t.Fatalf("got %d bytes, %v", len(v), err)
	}
}

func TestDepthLimit(t *testing.T) {
	for _, level := range []struct{ open, close, cbor string }{
		{`[`, `]`, "81"},
		{`{"a":`, `}`, "a16161"},
		{`{"$$":`, `}`, "a16124"},
		{`{"$map":[[0,`, `]]}`, "a100"},
		{`{"$tag":[6,`, `]}`, "c6"},
	} {
		nest := func(n int) (item, json []byte) {
			return unhex(strings.Repeat(level.cbor, n) + "d9b700 82 f97e00 f97e00"),
				[]byte(strings.Repeat(level.open, n) + `{"$v2":[{"$f64":"NaN"},{"$f64":"NaN"}]}` + strings.Repeat(level.close, n))
		}
		deepest, _ := nest(maxDepth)
		wantSurvives(t, deepest)

		for _, n := range []int{maxDepth + 1, 50_000} {
			item, json := nest(n)
			wantError(t, level.open, Check(item), ErrInvalid, "32 levels")
			_, err := FromCBOR(item)
			wantError(t, level.open, err, ErrInvalid, "32 levels")
			_, err = FromJSON(json)
			wantError(t, level.open, err, ErrInvalid, "32 levels")
		}
	}
}

func TestHugeInputGetsAShortError(t *testing.T) {
	const n = maxInput - 100
	for _, c := range []struct {
		parse func([]byte) (Value, error)
		in    string
		want  error
	}{
		{FromJSON, strings.Repeat(" ", maxInput) + "1", ErrTooLarge},
		{FromJSON, "[" + strings.Repeat("0,", n/2), ErrTooLarge},
		{FromJSON, strings.Repeat("9", n), ErrInvalid},
		{FromJSON, strings.Repeat("9", n) + ".0", ErrInvalid},
		{FromJSON, `{"$cid":"z` + strings.Repeat("9", n) + `"}`, ErrInvalid},
		{FromJSON, `{"$` + strings.Repeat("a", n) + `":1}`, ErrInvalid},
		{FromJSON, `{"` + strings.Repeat("a", MaxSize/2) + `":x}`, ErrInvalid},
		{FromCBOR, strings.Repeat("\x00", maxInput+1), ErrTooLarge},
		{FromCBOR, "\xbf" + strings.Repeat("\x00", n), ErrTooLarge},
		{FromCBOR, "\x5f" + strings.Repeat("\x41a", n/2), ErrTooLarge},
		{FromCBOR, strings.Repeat("\xd9\xd9\xf7", n/3), ErrInvalid},
		{FromCBOR, strings.Repeat("\xc2", n), ErrInvalid},
	} {
		_, err := c.parse([]byte(c.in))
		wantError(t, c.in, err, c.want, "")
		if err != nil && len(err.Error()) > 300 {
			t.Errorf("%q: the message has %d bytes", brief(c.in), len(err.Error()))
		}
	}
}
