package routes

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"
)

// row returns a valid row on lines 1 to 6: header, prefix, channel, role,
// map_scope, author. An edit replaces the line of its column ("key" replaces
// "prefix"), or is added after them; "-column" removes one.
func row(edits ...string) string {
	lines := []string{"[[route]]", `prefix = "a:"`, `channel = "durable"`, `role = "peer"`, `map_scope = ""`, `author = []`}
	place := map[string]int{"prefix": 1, "key": 1, "channel": 2, "role": 3, "map_scope": 4, "author": 5}
	for _, edit := range edits {
		column, _, _ := strings.Cut(edit, " ")
		if i, ok := place[column]; ok {
			lines[i] = edit
		} else if column[0] == '-' {
			lines[place[column[1:]]] = ""
		} else {
			lines = append(lines, edit)
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

// manyRows returns n rows whose prefixes are size bytes long.
func manyRows(n, size int) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(row(fmt.Sprintf(`prefix = "%0*d:"`, size-1, i)))
	}
	return b.String()
}

func mustParse(t testing.TB, text string) *Table {
	t.Helper()
	table, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("Parse: %v", err)
	}
	return table
}

// problemsOf returns the problems in err, which must all be printable.
func problemsOf(t testing.TB, err error) []Problem {
	t.Helper()
	e, ok := errors.AsType[*Error](err)
	if !ok || len(e.Problems) == 0 {
		t.Fatalf("got %v, want an *Error with problems", err)
	}
	for _, p := range e.Problems {
		if strings.ContainsFunc(p.Message, func(c rune) bool { return !strconv.IsPrint(c) }) {
			t.Fatalf("message %q is not printable", p.Message)
		}
	}
	return e.Problems
}

func toUTF16(text string, order binary.AppendByteOrder) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

// refusals each have exactly one problem.
var refusals = []struct {
	name, text string
	line       int
	want       string
}{
	{"empty", "", 1, "the file is empty"},
	{"comments only", "\ufeff# nothing\n\n", 1, "the file is empty"},
	{"no channel", row("-channel"), 1, `the row for "a:*" has no channel; add`},
	{"no role", row("-role"), 1, "has no role; add"},
	{"no scope", row("-map_scope"), 1, "has no map_scope; add"},
	{"no author", row("-author"), 1, "has no author; add"},
	{"no name", row("-prefix"), 1, "neither prefix nor key"},
	{"two names", row() + `key = "a:b"`, 7, "both prefix and key"},
	{"empty prefix", row(`prefix = ""`), 2, "prefix is empty"},
	{"empty key", row(`key = ""`), 2, "key is empty"},
	{"starred prefix", row(`prefix = "a:*"`), 2, `write "a:"`},
	{"starred key", row(`key = "a:*"`), 2, `write prefix = "a:"`},
	{"lone star", row(`prefix = "*"`), 2, "not a wildcard"},
	{"spaced prefix", row(`prefix = "a: "`), 2, "remove the space"},
	{"control in prefix", row(`prefix = "\u001b[2J"`), 2, `"\x1b[2J" has a control character`},
	{"control in column", row(`"\u001b\u202e" = 1`), 7, `unknown column "\x1b\u202e"`},
	{"raw control", "\x1b[2J", 1, "invisible character"},

	{"misspelt column", row("-channel", `chanel = "durable"`), 7, `did you mean "channel"?`},
	{"misspelt prefix", row("-prefix", `Prefix = "a:"`), 7, `did you mean "prefix"?`},
	{"short column", row("-map_scope", `scope = ""`), 7, `did you mean "map_scope"?`},
	{"strange column", row(`ttl = 3`), 7, `unknown column "ttl"; the columns are prefix,`},
	{"dotted column", row(`x.role = "mod"`), 7, `unknown column "x.role"`},
	{"misspelt role", row(`role = "amdin"`), 4, `did you mean "admin"?`},
	{"long role", row(`role = "moderator"`), 4, `did you mean "mod"?`},
	{"role none", row(`role = "none"`), 4, `or "" for the default`},
	{"misspelt channel", row(`channel = "real-time"`), 3, `did you mean "realtime"?`},
	{"misspelt on_leave", row(`channel = "both"`, `on_leave = "kep"`), 7, `did you mean "keep"?`},
	{"misspelt read", row(`author = ["a:"]`, `read = "authr"`), 7, `did you mean "author"?`},
	{"read by a role", row(`author = ["a:"]`, `read = "mod"`), 7, `write "all" or "author"`},
	{"private and shared", row(`read = "author"`), 7, `write author = ["a:"], or personal = true`},
	{"private and partly shared", row(`author = ["a:b:"]`, `read = "author"`), 7, `needs a member's id in every key of "a:*"`},
	{"private key", row(`key = "a"`, `read = "author"`), 7, `give the row a prefix that ends in ":"`},
	{"misspelt setting", `default-role = "mod"`, 1, `did you mean "default_role"?`},
	{"misspelt unrouted", `unrouted = "rejected"`, 1, `did you mean "reject"?`},
	{"empty default role", `default_role = ""`, 1, "the roles are read-only, peer, mod, admin, owner"},
	{"setting in a row", row(`unrouted = "reject"`), 7, "move it to the top"},
	{"column outside a row", `prefix = "a:"`, 1, "write [[route]] above it"},
	{"column twice", row() + `role = "mod"`, 7, "already set for this row at line 4"},
	{"setting twice", "unrouted = 'reject'\nunrouted = 'reject'", 2, "already set at line 1"},
	{"single brackets", strings.Replace(row(), "[[route]]", "[route]", 1), 1, "double brackets"},
	{"plural", strings.Replace(row(), "route", "routes", 1), 1, "did you mean [[route]]?"},
	{"other table", "[server]\nport = 1\n" + row(), 1, `unknown table "server"`},
	{"two styles", "route = []\n" + row(), 2, "list at line 1"},
	{"inline row", "route = [\n\n{key='k', channel='both', role='', author=[]}]", 3, "has no map_scope"},

	{"prefix type", row(`prefix = 3`), 2, "not a number"},
	{"role type", row(`role = ["mod"]`), 4, "not a list"},
	{"scope type", row(`map_scope = true`), 5, `map_scope = "a:"`},
	{"author type", row(`author = "a:"`), 6, "must be a list"},
	{"author item type", row(`author = [1]`), 6, "lists a number"},
	{"flag type", row(`authority = "true"`), 7, "with no quotes"},
	{"route type", `route = {}`, 1, "not a table"},
	{"route item type", `route = [2020-01-01]`, 1, "a date"},

	{"prefix twice", row() + row(), 8, "already routed at line 2"},
	{"key twice", row(`key = "k"`) + row(`key = "k"`), 8, "already routed at line 2"},
	{"foreign scope", row(`map_scope = "b:"`), 5, "does not cover"},
	{"narrow scope", row(`map_scope = "a:b:"`), 5, "does not cover"},
	{"foreign author", row(`author = ["b:"]`), 6, "matches no key"},
	{"author beyond a key", row(`key = "a:"`, `author = ["a:b:"]`), 6, "matches no key"},
	{"author mid-segment", row(`author = ["a:by"]`), 6, `write "a:by:"`},
	{"empty author", row(`author = [""]`), 6, "empty prefix"},
	{"author twice", row(`author = ["a:", "a:"]`), 6, "listed twice"},
	{"key with no id", row(`key = "a:"`, `author = ["a:"]`), 6, "no member's id"},
	{"prefix with no id", row(`prefix = "a::"`) + row(`author = ["a:"]`), 6, `author prefix "a:" at line 12`},
	{"falsely room-wide", row(`key = "a:b"`) + row(`map_scope = "a:"`), 5, "map_scope at line 11 covers"},
	{"falsely shared", row(`author = ["a:"]`) + row(`prefix = "a:b:"`), 12, "author prefix at line 6 covers"},
	{"keep on durable", row(`on_leave = "keep"`), 7, "on_leave means nothing"},
	{"drop on durable", row(`on_leave = "drop"`), 7, "on_leave means nothing"},
	{"positions with no row", row(`entity_positions = "b:"`), 7, "not the prefix of any row"},
	{"positions of one key", row(`key = "a:"`, `entity_positions = "a:"`), 7, "needs a row with a prefix"},
	{"positions that are entities", row(`entity_positions = "a:"`) + row(`prefix = "b:"`, `entity_positions = "a:"`), 14, "entities of its own"},
	{"positions shared", row() + row(`prefix = "b:"`, `entity_positions = "a:"`) + row(`prefix = "c:"`, `entity_positions = "a:"`), 20, "already named at line 13"},
	{"promotable durable", row(`promotable = false`), 7, "promotable means nothing"},
	{"promotable both", row(`channel = "both"`, `promotable = true`), 7, "promotable means nothing"},
	{"read-only durable", row(`role = "read-only"`), 4, "nothing durable"},
	{"read-only both", row(`channel = "both"`, `role = "readonly"`), 4, `on a "both" row`},
	{"read-only promotable", row(`channel = "realtime"`, `role = "readonly"`, `promotable = true`), 4, "promotable row"},
	{"read-only default", "\ndefault_role = 'read_only'", 2, "nothing durable"},

	{"smart quotes", row(`role = “peer”`), 4, "smart"},
	{"smart closing quote", row(`role = "peer”`), 4, "smart"},
	{"no-break space", row("\u00a0authority = true"), 7, "invisible character"},
	{"bare word", row(`role = peer`), 4, `in quotes: "peer"`},
	{"capital true", row(`authority = True`), 7, "lower case"},
	{"yaml", "unrouted: reject", 1, "write ="},
	{"json", `{"route": []}`, 1, "not JSON"},
	{"slashes", row("// a note"), 7, "comment with #"},
	{"unclosed list", row(`author = [`) + "\n\n", 6, "commas and brackets"},
	{"markdown", "```toml\n" + row() + "```", 1, "Markdown"},
	{"latin-1", row("# caf\xe9"), 7, "save the file as UTF-8"},
	{"utf-16 with no mark", toUTF16(row(), binary.LittleEndian), 1, "save the file as UTF-8"},
	{"utf-16 cut short", toUTF16("\ufeff"+row(), binary.LittleEndian) + "x", 7, "save the file as UTF-8"},
	{"line in utf-16", toUTF16("\ufeff"+row(`role = "x"`), binary.BigEndian), 4, "unknown role"},

	{"large file", row() + strings.Repeat("#", maxFileBytes), 1, "1 MiB"},
	{"many rows", manyRows(maxRows+5, 8), 6*maxRows + 1, "the limit is 1024"},
	{"long prefix", manyRows(1, maxPrefixBytes+1), 2, "the limit is 512"},
	{"many authors", row("author = [" + strings.Repeat(`"a:",`, maxAuthors+1) + "]"), 6, "the limit is 16"},
	{"large encoding", manyRows(600, maxPrefixBytes), 6*503 + 1, "256 KiB"}, // 521 bytes a row
	{"deep nesting", "route = " + strings.Repeat("[", 100_000), 1, "nested"},
}

func TestParseRefuses(t *testing.T) {
	for _, c := range refusals {
		t.Run(c.name, func(t *testing.T) {
			table, err := Parse([]byte(c.text))
			got := problemsOf(t, err)
			t.Log(err)
			if table != nil || len(got) != 1 || got[0].Line != c.line || !strings.Contains(got[0].Message, c.want) {
				t.Errorf("want only a problem at line %d with %q", c.line, c.want)
			}
		})
	}
}

func TestParseReportsEveryProblemInLineOrder(t *testing.T) {
	_, err := Parse([]byte(row(`map_scope = "b:"`) + row(`role = "boss"`, "-author") + "oops\n"))
	var got []int
	for _, p := range problemsOf(t, err) {
		got = append(got, p.Line)
	}
	// The second row is cut short by the slip, so only what was read of it counts.
	if want := []int{5, 10, 13}; !reflect.DeepEqual(got, want) {
		t.Errorf("problems at lines %v, want %v:\n%v", got, want, err)
	}
	if text := err.Error(); !strings.HasPrefix(text, "line 5: ") || !strings.Contains(text, "\nline 10: ") {
		t.Errorf("printed as %q", text)
	}
}

func TestParseBoundsItsAnswer(t *testing.T) {
	_, err := Parse([]byte(strings.Repeat("x=1\n", maxFileBytes/4)))
	if got := problemsOf(t, err); len(got) != maxProblems+1 || !strings.Contains(got[maxProblems].Message, "more problems") {
		t.Errorf("%d problems, the last %v", len(got), got[len(got)-1])
	}
}

// everyColumn uses each setting and column once, away from its default.
const everyColumn = `
default_role = "mod"
unrouted = "reject"
route = [
  {prefix = "a:", channel = "durable", role = "admin", map_scope = "a", author = ["a:b:"], authority = true},
  {key = "k", channel = "realtime", role = "", map_scope = "", author = [], on_leave = "keep", promotable = true},
]`

func TestParseReadsEveryColumn(t *testing.T) {
	table := mustParse(t, everyColumn)
	want := []Row{
		{Prefix: "a:", Channel: Durable, Role: Admin, MapScope: "a", Author: []string{"a:b:"}, Authority: true},
		{Key: "k", Channel: Realtime, Keep: true, Promotable: true},
	}
	if !reflect.DeepEqual(table.Rows(), want) || table.DefaultRole() != Mod || !table.RejectsUnrouted() {
		t.Errorf("got\n%s", table.TOML())
	}
	bare := mustParse(t, "route = []")
	if len(bare.Rows()) != 0 || bare.DefaultRole() != Peer || bare.RejectsUnrouted() {
		t.Errorf("got\n%s", bare.TOML())
	}
	if table.Equal(bare) || table.Equal(nil) {
		t.Error("different tables are equal")
	}
}

func TestParseAcceptsFilesAsSaved(t *testing.T) {
	text := DefaultText()
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	for name, saved := range map[string]string{
		"bom":           "\ufeff" + text,
		"crlf":          crlf,
		"cr":            strings.ReplaceAll(text, "\n", "\r"),
		"utf-16le":      toUTF16("\ufeff"+crlf, binary.LittleEndian),
		"utf-16be":      toUTF16("\ufeff"+text, binary.BigEndian),
		"single quotes": strings.ReplaceAll(text, `"`, "'"),
		"indented":      strings.ReplaceAll(text, "\n", " \n\t"),
		"case and spaces": strings.NewReplacer(`"peer"`, `" Peer"`, `"durable"`, `"DURABLE "`,
			`"keep"`, `"Keep"`, `"realtime"`, `"RealTime"`, `role = ""`, `role = " "`).Replace(text),
	} {
		if table, err := Parse([]byte(saved)); err != nil || !table.Equal(Default()) {
			t.Errorf("%s: not read as the default table: %v", name, err)
		}
	}
}

func TestTablesAtTheLimitsSurviveBothForms(t *testing.T) {
	// A soft hyphen grows the most when it is escaped for TOML.
	escaped := strings.ReplaceAll(manyRows(maxRows, 5), `:"`, strings.Repeat("\u00ad", 120)+`"`)
	for _, text := range []string{escaped, manyRows(503, maxPrefixBytes), row(`key = "\"\\ é\U000E0001"`)} {
		checkRoundTrips(t, mustParse(t, text))
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(DefaultText()))
	f.Add([]byte(everyColumn))
	for _, c := range refusals {
		if len(c.text) < 1000 {
			f.Add([]byte(c.text))
		}
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		table, err := Parse(text)
		if err == nil {
			checkRoundTrips(t, table)
			return
		}
		for _, p := range problemsOf(t, err) {
			if p.Line < 1 {
				t.Errorf("no line for %q", p.Message)
			}
		}
	})
}
