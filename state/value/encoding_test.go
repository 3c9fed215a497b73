package value

import (
	"bytes"
	"encoding/hex"
	"errors"
	"strings"
	"testing"
)

// The CID of an empty raw blob.
const (
	emptyCID    = "bafkreihdwdcefgh4dqkjv67uzcmw7ojee6xedzdetojuzjevtenxquvyku"
	emptyDigest = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	emptyLink   = "d82a 5825 00 01 55 1220" + emptyDigest
)

func unhex(s string) []byte { return must(hex.DecodeString(strings.ReplaceAll(s, " ", ""))) }

// pinned holds values in both spellings. Stored worlds depend on these bytes.
var pinned = []struct{ json, cbor string }{
	{`null`, "f6"},
	{`[false,true]`, "82 f4 f5"},
	{`[0,23,24,255,256,65536,4294967296]`, "87 00 17 1818 18ff 190100 1a00010000 1b0000000100000000"},
	{`[-1,-24,-25]`, "83 20 37 3818"},
	{`[9007199254740992,-9007199254740992]`, "82 1b0020000000000000 3b001fffffffffffff"},
	{`{"$i64":"9007199254740993"}`, "1b0020000000000001"},
	{`{"$i64":"9223372036854775807"}`, "1b7fffffffffffffff"},
	{`{"$i64":"-9223372036854775808"}`, "3b7fffffffffffffff"},
	{`[1,1.0,0.0,-0.0]`, "84 01 f93c00 f90000 f98000"},
	{`[65504.0,65505.0,0.1]`, "83 f97bff fa477fe100 fb3fb999999999999a"},
	{`[5.960464477539063e-08,5e-324,1e+300]`, "83 f90001 fb0000000000000001 fb7e37e43c8800759c"},
	{`[{"$f64":"NaN"},{"$f64":"Infinity"},{"$f64":"-Infinity"}]`, "83 f97e00 f97c00 f9fc00"},
	{`["","é😀<"]`, "82 60 67 c3a9 f09f9880 3c"},
	{`"\"\\\n\u0000\u001b\u007f\u009b"`, "68 22 5c 0a 00 1b 7f c29b"},
	{`[{"$bytes":""},{"$bytes":"+/8="}]`, "82 40 42fbff"},
	{`[[],{}]`, "82 80 a0"},
	{`{"":0,"b":1,"aa":2}`, "a3 6000 616201 62616102"},
	{`{"$$v3":1}`, "a1 63247633 01"},
	{`{"$$":{"$$$":1}}`, "a1 6124 a1 622424 01"},
	{`{"$v3":{"$$a":",}"},"$$v3":2}`, "a2 63247633 a1 622461 622c7d 6424247633 02"},
	{`{"$map":[[1,2],[-1,3],["a",4],[[],5],[1.0,6]]}`, "a5 0102 2003 616104 8005 f93c0006"},
	{`{"$cid":"` + emptyCID + `"}`, emptyLink},
	{`{"$tag":[1000,{"$tag":[1,5]}]}`, "d903e8 c1 05"},
	{`{"$tag":["18446744073709551615",null]}`, "dbffffffffffffffff f6"},
	{`{"$v2":[1.0,{"$f64":"NaN"}]}`, "d9b700 82 f93c00 f97e00"},
	{`{"$v3":[1.0,2.0,-0.0]}`, "d9b701 83 f93c00 f94000 f98000"},
	{`{"$v4":[` + ones(4) + `]}`, "d9b702 84" + strings.Repeat("f93c00", 4)},
	{`{"$v2i":[1,{"$i64":"9007199254740993"}]}`, "d9b703 82 01 1b0020000000000001"},
	{`{"$v3i":[1,2,-3]}`, "d9b704 83 01 02 22"},
	{`{"$v4i":[1,2,3,4]}`, "d9b705 84 01 02 03 04"},
	{`{"$quat":[` + ones(4) + `]}`, "d9b706 84" + strings.Repeat("f93c00", 4)},
	{`{"$color":[` + ones(4) + `]}`, "d9b707 84" + strings.Repeat("f93c00", 4)},
	{`{"$basis":[` + ones(9) + `]}`, "d9b708 89" + strings.Repeat("f93c00", 9)},
	{`{"$transform2d":[` + ones(6) + `]}`, "d9b709 86" + strings.Repeat("f93c00", 6)},
	{`{"$transform":[` + ones(12) + `]}`, "d9b70a 8c" + strings.Repeat("f93c00", 12)},
	{`{"$rect2":[` + ones(4) + `]}`, "d9b70b 84" + strings.Repeat("f93c00", 4)},
	{`{"$aabb":[` + ones(6) + `]}`, "d9b70c 86" + strings.Repeat("f93c00", 6)},
	{`{"$plane":[` + ones(4) + `]}`, "d9b70d 84" + strings.Repeat("f93c00", 4)},
}

func ones(n int) string { return strings.Repeat(",1.0", n)[1:] }

func TestPinnedBytes(t *testing.T) {
	for _, c := range pinned {
		v := Value(unhex(c.cbor))
		if got := v.String(); got != c.json {
			t.Errorf("%s is %s, want %s", c.cbor, got, c.json)
		}
		wantSurvives(t, v)
		if n := testing.AllocsPerRun(5, func() { _ = Check(v) }); n != 0 {
			t.Errorf("Check(%s) allocates %v times", c.json, n)
		}
	}
}

func TestOtherJSONSpellings(t *testing.T) {
	for in, want := range map[string]string{
		"\ufeff {\r\n\t\"b\" : 1 , \"a\" : [ ] }\r\n": `{"a":[],"b":1}`,
		`9223372036854775807`:                         `{"$i64":"9223372036854775807"}`,
		`[1e2,1E+2,-0,0e-999,{"$f64":1}]`:             `[100.0,100.0,-0.0,0.0,1.0]`,
		`[{"$i64":"5"},{"$i64":5}]`:                   `[5,5]`,
		`"\ud83d\uDE00\/\b\u00e9\ufffd"`:              "\"😀/\\u0008é\ufffd\"",
		`{"\u0024bytes":"AQ"}`:                        `{"$bytes":"AQ=="}`,
		`{"\u0024$a":"\n"}`:                           `{"$$a":"\n"}`,
		`{"$map":[["b",1],["a",2]]}`:                  `{"a":2,"b":1}`,
		`{"$map":[["$a",1]]}`:                         `{"$$a":1}`,
		`{"$map":[]}`:                                 `{}`,
		`{"$bytes":"not base64","z":1}`:               `{"z":1,"$bytes":"not base64"}`,
		`{"$v2i":[-0,{"$i64":"2"}]}`:                  `{"$v2i":[0,2]}`,

		`{"$v3":[1,100000000000000000000,{"$i64":"3"}]}`: `{"$v3":[1.0,100000000000000000000.0,3.0]}`,
	} {
		if v, err := FromJSON([]byte(in)); err != nil || v.String() != want || Check(v) != nil {
			t.Errorf("FromJSON(%s) = %s, %v; want %s", in, v, err, want)
		}
	}
}

func TestOtherCBOREncodings(t *testing.T) {
	for in, want := range map[string]string{
		"1b0000000000000001":       "01",
		"fb3ff0000000000000":       "f93c00",
		"fb8000000000000000":       "f98000",
		"fbfff8000000000001":       "f97e00",
		"f97e01":                   "f97e00",
		"7f 6161 60 780162 ff":     "626162",
		"5f ff":                    "40",
		"bf 6162 9fff 6161 01 ff":  "a2 616101 616280",
		"a2 20 00 1864 00":         "a2 186400 2000",
		"da0000b700 9f 01 20 ff":   "d9b700 82 f93c00 f9bc00",
		"d9b700 82 01 02":          "d9b700 82 f93c00 f94000",
		"d9d9f7 81 d9d9f7 01":      "8101",
		"82 c2 43000100 c3 4100":   "82 190100 20",
		"da000003e8 a2 0200 01 00": "d903e8 a2 0100 0200",

		"d82a 5f 4100 5824 01551220" + emptyDigest + "ff": emptyLink,
	} {
		if v, err := FromCBOR(unhex(in)); err != nil || !bytes.Equal(v, unhex(want)) {
			t.Errorf("FromCBOR(%s) = %x, %v; want %s", in, []byte(v), err, want)
		}
		wantError(t, in, Check(unhex(in)), ErrInvalid, "")
	}
}

func wantError(t *testing.T, in string, err, kind error, mention string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), mention) {
		t.Errorf("%s: got error %v, want %q mentioning %q", brief(in), err, kind, mention)
	}
}

var badJSON = map[string]string{
	``:                         "the JSON ends",
	`1 2`:                      "at byte 2",
	"1\x00":                    "nothing more",
	`01`:                       "nothing more",
	`1.`:                       "a digit",
	`[1,]`:                     "at [1]: expected a value",
	`{"a":1,}`:                 "expected a string",
	`{"a" 1}`:                  "':'",
	`NaN`:                      "expected a value",
	"\"a\nb\"":                 "closing quote",
	`"\x"`:                     "an escape",
	`"\u+123"`:                 "an escape",
	"\"\xff\"":                 "UTF-8",
	"\"\xed\xa0\x80\"":         "UTF-8",
	`"\ud800"`:                 "surrogate",
	`"\udc00\ud800"`:           "surrogate",
	`{"p":{"a":1,"a":2}}`:      `at ["p"]: the key "a" appears twice`,
	`{"a":1,"b":1,"\u0061":2}`: "twice",
	`{"$v2":[1,2],"$v2":1}`:    "twice",
	`{"$map":[[1,2],[1,3]]}`:   "the key 1 appears twice",
	`9223372036854775808`:      "64 signed bits",
	`-9223372036854775809`:     "64 signed bits",
	`{"a":[0,1e999]}`:          `at ["a"][1]: 1e999 is too large`,
	`0.01e-999`:                "would become zero",
	`{"$price":1}`:             `{"$$price": …}`,
	`{"$":1}`:                  `{"$$": …}`,
	`{"$bytes":"*"}`:           "base64",
	`{"$bytes":[]}`:            "base64",
	`{"$i64":"1.5"}`:           "$i64 takes",
	`{"$f64":"nan"}`:           "$f64 takes",
	`{"$cid":"bafk"}`:          "$cid takes",
	`{"$map":[[1]]}`:           "pairs",
	`{"$map":[[1,2,3]]}`:       "pairs",
	`{"$map":{}}`:              "pairs",
	`{"$tag":[-1,0]}`:          "$tag takes",
	`{"$tag":[7]}`:             "$tag takes",
	`{"$tag":[42,0]}`:          "$cid",
	`{"$tag":[46849,0]}`:       "$v3",
	`{"$tag":[0,0]}`:           "takes text",
	`{"$tag":[55799,0]}`:       "leave it out",
	`{"$v3":[1,2]}`:            "3 doubles",
	`{"$v3":[1,2,3,4]}`:        "3 doubles",
	`{"$v2":[1,"2"]}`:          "at [1]",
	`{"$v2":[{"$v2":[]},1]}`:   "2 doubles",
	`{"$v2i":[1,2.5]}`:         "2 integers",

	`{"$v2":[{"$f64":1,"a":2},1]}`:                              "'}'",
	`{"$cid":"QmdfTbBqBPQ7VNxZEYEj14VmRuZBkqFbiwReogJgS1zR1n"}`: "version 1",
}

func TestBadJSONIsRefused(t *testing.T) {
	for in, mention := range badJSON {
		_, err := FromJSON([]byte(in))
		wantError(t, in, err, ErrInvalid, mention)
	}
}

var badCBOR = map[string]string{
	"":                         "no value",
	"01 01":                    "more data",
	"19 01":                    "ends in the middle",
	"82 01":                    "ends in the middle",
	"5b ffffffffffffffff":      "ends in the middle",
	"9b ffffffffffffffff":      "ends in the middle",
	"bb 7fffffffffffffff":      "ends in the middle",
	"c6":                       "ends in the middle",
	"1c":                       "no CBOR item",
	"1f":                       "no CBOR item",
	"ff":                       "no CBOR item",
	"a1 6161 82 00 f7":         `at ["a"][1]: undefined`,
	"f0":                       "simple value 16",
	"f8 16":                    "simple value 22",
	"1b 8000000000000000":      "64 signed bits",
	"3b 8000000000000000":      "64 signed bits",
	"c2 49 010000000000000000": "integer",
	"a1 61ff 00":               "in a map key: text is not valid UTF-8",
	"a2 0100 0100":             "twice",
	"a2 0100 180100":           "key",
	"7f 61c3 61a9 ff":          "",
	"5f 6161 ff":               "",
	"5f 5fff ff":               "",
	"bf 01 ff":                 "",
	"c1 60":                    "takes a number",
	"d9b701 82 f93c00 f93c00":  "3 doubles",
	"d9b700 82 f93c00 f6":      "at [1]",
	"d9b703 82 01 f93c00":      "2 integers",
	"d9b700 a0":                "2 doubles",
	"d82a 60":                  "blob link",
	"d82a 46 00 01551201 00":   "blob link",

	"d82a 5823 00 1220" + emptyDigest:         "blob link",
	"d82a 5825 00 01 55 1320" + emptyDigest:   "blob link",
	"d82a 5826 00 01 d500 1220" + emptyDigest: "blob link",
}

func TestBadCBORIsRefused(t *testing.T) {
	for in, mention := range badCBOR {
		_, err := FromCBOR(unhex(in))
		wantError(t, in, err, ErrInvalid, mention)
		wantError(t, in, Check(unhex(in)), ErrInvalid, mention)
	}
}
