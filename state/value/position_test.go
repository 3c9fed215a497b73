package value

import (
	"fmt"
	"testing"

	"github.com/worldnode/worldnode/state/cborhead"
)

func TestWhichValuesArePositions(t *testing.T) {
	for text, want := range map[string]string{
		`{"$v3":[1,2.5,3]}`: "[1 2.5 3]",
		`{"$v2i":[1,-3]}`:   "[1 0 -3]",
		`[1,2]`:             "[1 0 2]",
		`[1,2,3,"facing"]`:  "[1 2 3]",
		`{"$transform":[1,0,0,0,1,0,0,0,1,7,8,9]}`:     "[7 8 9]",
		`{"transform":{"$transform2d":[1,0,0,1,7,9]}}`: "[7 0 9]",
		`{"pos":[1,1,1],"position":[2,2,2],"a":[{}]}`:  "[2 2 2]",
		`{"pos":[1,1,1],"position":"left"}`:            "[1 1 1]",
		`{"$color":[1,0,0,1]}`:                         "none",
		`{"$v4":[1,0,0,1]}`:                            "none",
		`{"velocity":[1,2,3]}`:                         "none",
		`[1,"two",3]`:                                  "none",
		`[1]`:                                          "none",
		`7`:                                            "none",
	} {
		got := "none"
		if point, ok := must(FromJSON([]byte(text))).Position(); ok {
			got = fmt.Sprint(point)
		}
		if got != want {
			t.Errorf("%s is at %s, want %s", text, got, want)
		}
	}
}

// A value has the same position after a trip through JSON, and as the field of an object.
func FuzzPosition(f *testing.F) {
	for _, text := range []string{`[1, 2.5]`, `{"$v3": [1, 2, 3]}`, `{"$v2i": [1, 2]}`, `{"a": [[]], "pos": [1, 2, "x"], "transform": [0, 0, 0]}`} {
		f.Add([]byte(must(FromJSON([]byte(text)))))
	}
	f.Fuzz(func(t *testing.T, in []byte) {
		v, err := FromCBOR(in)
		if err != nil {
			return
		}
		same := [][]byte{v.AppendJSON(nil)}
		if cborhead.Read(v).Major() != cborhead.Map {
			same = append(same, fmt.Appendf(nil, `{"other": [1, 2], "pos": %s}`, same[0]))
		}
		for _, text := range same {
			if other, err := FromJSON(text); err == nil && fmt.Sprint(other.Position()) != fmt.Sprint(v.Position()) {
				t.Fatalf("%s is at %s, and %s at %s", v, fmt.Sprint(v.Position()), text, fmt.Sprint(other.Position()))
			}
		}
	})
}
