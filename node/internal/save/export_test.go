package save

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

func export(t testing.TB, c content) string {
	var text strings.Builder
	check(must(inMemory(c.encode())).Export(t.Context(), &text, nil))
	return text.String()
}

// exportable drops what only the node that saved has a use for.
func exportable(c content) content {
	c.head.Digest, c.head.Scheduled = [16]byte{}, false
	return c
}

func TestAnExportComesBackExactly(t *testing.T) {
	for seed := range uint64(3) {
		if want := large(seed); !must(open(t, []byte(export(t, want)))).equal(want) {
			t.Errorf("seed %d: it reads differently", seed)
		}
	}
}

func TestPinnedLines(t *testing.T) {
	c := small()
	c.head.Table = nil
	const link = "bafkreiepinbumzepnoln7co5vea4kf3lcctnqolb3u6bvsellgznymt2uq"
	want := fmt.Sprintf(`{"type":"room","format":1,"room":"%s","name":"Castle","time":"2027-01-15T08:00:00.123Z","saver":"%s"}
{"type":"value","key":"k","value":null,"writer":"%[2]s"}
{"type":"value","key":"link","value":{"$cid":"%[4]s"},"writer":"%[3]s"}
{"type":"value","map":"z","key":"m:a","value":1.0,"writer":"%[3]s"}
{"type":"value","map":"cave","key":"hidden","value":{"$v3":[1.0,2.0,3.0]},"writer":"%[2]s"}
{"type":"blob","cid":"%[4]s","size":2,"offset":0,"data":"aGk="}
{"type":"end","missing_blobs":1}
`, c.head.Room, ana, bo, link)
	if got := export(t, c); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestAFileWithALifetimeNeedsTheSecondFormat(t *testing.T) {
	c := content{head: Header{Lifetimes: true}, values: []Value{{"", "k", fromJSON(`1`), roles.Member{}, 1_800_000_000_000_001}}}
	const text = `{"type":"room","format":2}
{"type":"value","key":"k","value":1,"expires":"2027-01-15T08:00:00.000001Z"}
{"type":"end"}
`
	if got := export(t, c); got != text || c.encode()[startSize-1] != 2 || small().encode()[startSize-1] != 1 {
		t.Errorf("a format is wrong; the export is\n%s", got)
	}
	if got := must(open(t, []byte(strings.Replace(text, `"format":2`, `"format":1`, 1)))); !got.equal(c) {
		t.Errorf("a lifetime that was added by hand reads as %+v", got)
	}
}

// A build of the first format would take either column for a mistake in the file.
func TestAFileWithAPersonalOrPrivateRowNeedsTheSecondFormat(t *testing.T) {
	for columns, want := range map[string]byte{"author=['m:']": 1, "author=[]\npersonal=true": 2, "author=['m:']\nread='author'": 2} {
		c := content{head: Header{Table: must(routes.Parse([]byte("[[route]]\nprefix='m:'\nchannel='durable'\nrole=''\nmap_scope=''\n" + columns)))}}
		if got := export(t, c); c.encode()[startSize-1] != want || !strings.Contains(got, fmt.Sprintf(`"format":%d`, want)) {
			t.Errorf("with %q the format should be %d; the export is\n%s", columns, want, got)
		}
	}
}

func TestAnExportAsPeopleSaveIt(t *testing.T) {
	text := export(t, small())
	reordered := strings.SplitAfter(text, "\n")
	slices.Reverse(reordered[1:])
	for name, variant := range map[string]string{
		"BOM and CRLF":    "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"),
		"blank lines":     "\n \n" + strings.ReplaceAll(text, "\n", " \n\n\t"),
		"no last newline": strings.TrimSpace(text),
		"UTF-16":          must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
		"no types":        strings.ReplaceAll(text, `"type":"value",`, ""),
		"letter case":     strings.ReplaceAll(text, `"type":"value"`, `"Type": "Value"`),
		"reordered":       strings.Join(reordered, ""),
	} {
		if got, err := open(t, []byte(variant)); err != nil || !got.equal(exportable(small())) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestABadLineIsNamed(t *testing.T) {
	lines := strings.SplitAfter(export(t, small()), "\n")
	head, piece := lines[0], lines[5]
	for _, c := range []struct{ text, says string }{
		{`{"key":"a","value":1}`, "line 1: an export starts with"},
		{`{"type":"room","format":1,"routes":"nonsense"}`, "line 1: within its routes"},
		{`{"type":"room","format":1,"time":"noon"}`, "line 1: the time"},
		{"{\n  \"type\": \"room\"\n}", "line 1: it is not one whole JSON object"},
		{"[" + head + "]", "line 1: it is not one whole JSON object"},
		{head + `{"key":"a","value":1}`, "cut short after line 2"},
		{head + "\n" + `{"key":"a","val`, "line 3: it is not one whole JSON object"},
		{head + `{"key":"a","value":1}{"key":"b","value":1}`, "line 2: it is not one whole JSON object"},
		{head + `{"key":"a","value":1,}`, "line 2: invalid character"},
		{head + `{"key":"a","vaule":1}`, `line 2: unknown field "vaule"`},
		{head + `{"key":7,"value":1}`, `line 2: "key" cannot be this number`},
		{head + `{"key":"a"}`, "line 2: \"a\" has no value"},
		{head + `{"key":"a","value":1,"expires":"soon"}`, "line 2: the time"},
		{head + `{"value":1}`, "line 2: the key is empty"},
		{head + `{"key":"a","value":{"$v3":[1]}}`, "line 2: invalid value"},
		{head + "{\"key\":\"\xe9\",\"value\":1}", "line 2: it is not UTF-8"},
		{head + `{"key":"m:a","value":1}`, "line 2: \"m:a\" lives in a map"},
		{head + `{"type":"chunk"}`, "line 2: the type is"},
		{head + lines[1] + lines[2] + lines[1] + `{"type":"end"}`, "lines 2 and 4 both"},
		{head + strings.Replace(piece, "aGk=", "aG8=", 1), "line 2: the data of the blob"},
		{head + strings.Replace(piece, `"size":2`, `"size":3`, 1) + lines[1], "line 3: the blob"},
		{head + piece + piece, "line 3: the blob"},
	} {
		_, err := open(t, []byte(c.text))
		wantError(t, err, roles.Invalid, c.says)
	}
	_, err := open(t, []byte(`{"novel":true,"type":"room","format":3}`))
	wantError(t, err, roles.Protocol, "upgrade worldnode")
	_, err = open(t, []byte(head+strings.Repeat("x", maxLine+1)))
	wantError(t, err, roles.TooLarge, "line 2")
}

func TestAnExternalSortGivesEveryValueInOrder(t *testing.T) {
	for seed := range uint64(3) {
		want, s := large(seed).values, sorter{scratch: t.TempDir(), limit: 20 << 10}
		for _, i := range rand.New(rand.NewPCG(seed, 1)).Perm(len(want)) {
			check(s.add(numbered{i, want[i]}))
		}
		var got []Value
		check(s.each(func(v numbered) error {
			if v.Line != len(got) {
				return fmt.Errorf("seed %d: value %d has the line %d", seed, len(got), v.Line)
			}
			got = append(got, v.Value)
			return nil
		}))
		if check(s.close()); len(s.runs) < 10 || !reflect.DeepEqual(got, want) {
			t.Errorf("seed %d: %d runs gave %d values, or other ones", seed, len(s.runs), len(got))
		}
	}
}

func FuzzExport(f *testing.F) {
	f.Add([]byte(export(f, small())))
	f.Add([]byte("{\"type\":\"room\",\"format\":1}\n{\"key\":\"a\",\"value\":[1]}\n{\"type\":\"end\"}"))
	scratch := f.TempDir()
	rewrite := func(t *testing.T, text []byte) (*File, error) {
		var file bytes.Buffer
		c := newConverter(t.Context(), bytes.NewReader(text), scratch)
		defer c.sorter.close()
		if err := c.run(&file); err != nil {
			return nil, err
		}
		return must(inMemory(file.Bytes())), nil
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if !isExport(bytes.NewReader(text)) {
			return
		}
		file, err := rewrite(t, text)
		if err != nil {
			if roles.ReasonOf(err) == "" {
				t.Fatalf("refused without a reason: %v", err)
			}
			return
		}
		first := contentOf(file)
		again := contentOf(must(rewrite(t, []byte(export(t, first)))))
		if again.head.Time = first.head.Time; !again.equal(first) { // a year beyond 9999 is dropped
			t.Fatal("it reads differently once it is exported again")
		}
	})
}
