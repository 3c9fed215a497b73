package value

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/ipfs/go-cid"

	"github.com/worldnode/worldnode/state/cborhead"
)

func fromJSON(s string) Value { return must(FromJSON([]byte(s))) }

func TestFieldTellsNullFromAbsent(t *testing.T) {
	type write struct {
		Value Value `json:"value,omitzero"`
	}
	for _, c := range []struct {
		v          Value
		json, cbor string
	}{
		{nil, `{}`, "a0"},
		{Value{cborhead.Null}, `{"value":null}`, "a1 6576616c7565 f6"},
		{fromJSON(`1.0`), `{"value":1.0}`, "a1 6576616c7565 f93c00"},
	} {
		if got := must(json.Marshal(write{c.v})); string(got) != c.json {
			t.Errorf("got %s, want %s", got, c.json)
		}
		if got := must(cbor.Marshal(write{c.v})); !bytes.Equal(got, unhex(c.cbor)) {
			t.Errorf("got %x, want %s", got, c.cbor)
		}
		var a, b write
		if err := json.Unmarshal([]byte(c.json), &a); err != nil || !reflect.DeepEqual(a.Value, c.v) {
			t.Errorf("%s gave %#v, %v", c.json, a.Value, err)
		}
		if err := cbor.Unmarshal(unhex(c.cbor), &b); err != nil || !reflect.DeepEqual(b.Value, c.v) {
			t.Errorf("%s gave %#v, %v", c.cbor, b.Value, err)
		}
	}
	wantError(t, "JSON field", json.Unmarshal([]byte(`{"value":{"$x":1}}`), new(write)), ErrInvalid, "$$x")
	wantError(t, "CBOR field", cbor.Unmarshal(unhex("a1 6576616c7565 f7"), new(write)), ErrInvalid, "undefined")
}

func TestAStructRoundTrips(t *testing.T) {
	type player struct {
		Name  string   `json:"name"`
		HP    uint8    `cbor:"hp"`
		Pos   Vec3     `json:"pos"`
		Cell  *Vec2i   `json:"cell"`
		Skin  Link     `json:"skin"`
		Bag   []string `json:"bag"`
		Raw   Value    `json:"raw"`
		Extra any      `json:"extra"`
	}
	skin := Link{cid.MustParse(emptyCID)}
	in := player{"ana", 7, Vec3{1, 2, 3}, &Vec2i{4, 5}, skin, []string{}, Value{cborhead.Null},
		map[string]any{"n": int64(1), "c": Color{1, 0, 0, 1}, "l": skin}}
	link := `{"$cid":"` + emptyCID + `"}`
	want := `{"hp":7,"bag":[],"pos":{"$v3":[1.0,2.0,3.0]},"raw":null,"cell":{"$v2i":[4,5]},"name":"ana","skin":` + link +
		`,"extra":{"c":{"$color":[1.0,0.0,0.0,1.0]},"l":` + link + `,"n":1}}`
	v, err := From(in)
	if err != nil || v.String() != want {
		t.Fatalf("got %s, %v\nwant %s", v, err, want)
	}
	var out player
	if err := v.Decode(&out); err != nil || !reflect.DeepEqual(in, out) {
		t.Fatalf("got %+v, %v", out, err)
	}
	var other player
	err = fromJSON(`{"extra":{"$map":[[1,2]]}}`).Decode(&other)
	if err != nil || !reflect.DeepEqual(other.Extra, map[any]any{int64(1): int64(2)}) {
		t.Errorf("got %#v, %v", other.Extra, err)
	}
	var again Link
	if err := json.Unmarshal(must(json.Marshal(skin)), &again); err != nil || again != skin {
		t.Errorf("got %v, %v", again, err)
	}
}

func TestDecodeIntoAny(t *testing.T) {
	for in, want := range map[string]any{
		`[null,true,1,1.0,"a",{"$bytes":"AQ=="}]`: []any{nil, true, int64(1), 1.0, "a", []byte{1}},
		`{"a":{"$map":[[1,{}]]}}`:                 map[string]any{"a": map[any]any{int64(1): map[string]any{}}},
		`{"$tag":[1,5]}`:                          Value{0xc1, 5},
		`{"$map":[[{"$v2i":[1,2]},"a"],[[],"b"],[0.0,"c"],[-0.0,"d"]]}`: map[any]any{
			Vec2i{1, 2}: "a", Key("\x80"): "b", 0.0: "c", Key("\xf9\x80\x00"): "d",
		},
	} {
		var got any
		if err := fromJSON(in).Decode(&got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %#v, %v", in, got, err)
		}
	}
}

func TestDecodeRefusesTheWrongType(t *testing.T) {
	for in, into := range map[string]any{
		`"a"`:                 new(int),
		`1.5`:                 new(int),
		`300`:                 new(uint8),
		`[1.0,2.0,3.0]`:       new(Vec3),
		`{"$quat":[0,0,0,1]}`: new(Color),
		`{"$bytes":""}`:       new(Link),
		`[]`:                  new(map[string]any),
		`1`:                   nil,
		`2`:                   (*any)(nil),
	} {
		wantError(t, in, fromJSON(in).Decode(into), ErrInvalid, "")
	}
}

func TestFromRefuses(t *testing.T) {
	type node struct{ Next *node }
	loop := &node{}
	loop.Next = loop
	self := map[string]any{}
	self["a"] = []any{self}
	for mention, x := range map[string]any{
		"64 signed bits":       uint64(math.MaxUint64),
		"UTF-8":                []string{"\xff"},
		"twice":                map[any]int{1: 1, int8(1): 2},
		"chan":                 make(chan int),
		"no value":             Value(nil),
		"shortest":             []Value{{0x18, 0x01}},
		"blob link":            Link{},
		"node contains itself": loop,
		"{} contains itself":   self,
	} {
		_, err := From(x)
		wantError(t, mention, err, ErrInvalid, mention)
	}
	_, err := From(make([]byte, MaxSize))
	wantError(t, "bytes", err, ErrTooLarge, "blob")
}

func TestFromIgnoresCyclesThatAreNotEncoded(t *testing.T) {
	type node struct {
		Owner  *node `json:"-"`
		parent *node
	}
	n := &node{}
	n.Owner, n.parent = n, n
	if v, err := From(n); err != nil || v.String() != "{}" {
		t.Fatalf("got %s, %v", v, err)
	}
}

func TestResultsShareNoMemory(t *testing.T) {
	in := unhex("42 0102")
	v := must(FromCBOR(in))
	var decoded any
	if err := v.Decode(&decoded); err != nil {
		t.Fatal(err)
	}
	clear(in)
	clear(decoded.([]byte))
	first := fromJSON(`"first"`)
	fromJSON(`"other"`)
	if !bytes.Equal(v, unhex("42 0102")) || first.String() != `"first"` {
		t.Fatalf("values changed to %s and %s", v, first)
	}
}

func TestUncheckedBytesNeverPassForAValue(t *testing.T) {
	bad := Value{0x82, 0x01}
	if s := bad.String(); !json.Valid([]byte(s)) || !strings.HasPrefix(s, `{"$invalid":`) {
		t.Errorf("printed as %s", s)
	}
	_, err := bad.MarshalJSON()
	wantError(t, "MarshalJSON", err, ErrInvalid, "")
	_, err = bad.MarshalCBOR()
	wantError(t, "MarshalCBOR", err, ErrInvalid, "")
	wantError(t, "Decode", bad.Decode(new(any)), ErrInvalid, "")
}
