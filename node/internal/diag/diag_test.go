package diag

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

var forbidden, tooLarge = roles.Forbidden.Errorf("no"), roles.TooLarge.Errorf("large")

func TestRepeatsShareARefusal(t *testing.T) {
	var l Refusals
	l.Note(time.Unix(0, 0), "", "a", "ana", forbidden)
	l.Note(time.Unix(1, 0), "cave", "a", "ana", forbidden)
	l.Note(time.Unix(2, 0), "", "a", "bo", forbidden)
	l.Note(time.Unix(3, 0), "", "a", "ana", tooLarge)
	for range 120 {
		l.Note(time.Unix(4, 0), "", "a", "ana", forbidden)
	}
	var got []string
	for _, r := range l.List() {
		got = append(got, fmt.Sprintf("%d:%d", r.Time.Unix(), r.Count))
	}
	if want := []string{"4:121", "3:1", "2:1", "1:1"}; !slices.Equal(got, want) || l.Totals()[roles.Forbidden] != 123 {
		t.Errorf("got %v and %v, want %v", got, l.Totals(), want)
	}
}

func TestAFloodOfRefusalsDisplacesOnlyItsOwnKind(t *testing.T) {
	for _, flood := range []string{"world:objects:%d", "world:objects:%d:hp", "world:objects:a:b:c:d:%d"} {
		var l Refusals
		rare := []Refusal{
			{Key: "state:a", Writer: "ana", Err: forbidden}, {Key: "world:settings:pvp", Writer: "ana", Err: forbidden},
			{Key: "world:objects:1", Writer: "ana", Err: tooLarge}, {Key: "world:objects:1", Writer: "bo", Err: forbidden},
		}
		for _, r := range rare {
			l.Note(r.Time, "", r.Key, r.Writer, r.Err)
		}
		for i := range 1000 {
			l.Note(time.Time{}, "", fmt.Sprintf(flood, i), "ana", forbidden)
		}
		got := l.List()
		if len(got) != maxRefusals || got[0].Key != fmt.Sprintf(flood, 999) {
			t.Fatalf("%s: there are %d, and the newest is %+v", flood, len(got), got[0])
		}
		for _, r := range rare {
			if r.Count = 1; !slices.Contains(got, r) {
				t.Errorf("%s pushed out %+v", flood, r)
			}
		}
	}
}

func TestARefusedKeyIsKeptAsShortValidText(t *testing.T) {
	var l Refusals
	l.Note(time.Time{}, "", "\xff"+strings.Repeat("é", 1<<20), "ana", tooLarge)
	if key := l.List()[0].Key; len(key) > maxNotedKey+16 || !utf8.ValidString(key) {
		t.Errorf("the key has %d bytes: %.20q", len(key), key)
	}
}

func tableOf(t *testing.T, prefixes ...string) *routes.Table {
	t.Helper()
	text := ""
	for _, prefix := range prefixes {
		text += fmt.Sprintf("[[route]]\nprefix = %q\nchannel = \"durable\"\nrole = \"\"\nmap_scope = \"\"\nauthor = []\n", prefix)
	}
	table, err := routes.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func TestUnroutedKeysAreGroupedWhereTheyLeaveTheTable(t *testing.T) {
	var u Unrouted
	wantGroups := func(table *routes.Table, want ...string) {
		t.Helper()
		var got []string
		for _, g := range u.Groups(table) {
			got = append(got, fmt.Sprintf("%s %d writes, %d keys to %s", g.Prefix, g.Writes, len(g.Keys), g.Keys[len(g.Keys)-1].Key))
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	table := tableOf(t, "world:sky:", "world:terrain:")
	keys := []string{"world:skyy:time", "world:sky", "game:score:ana", "game:timer:1", "game:timer:1"}
	for i := range 500 {
		keys = append(keys, fmt.Sprint("world:terain:", i))
	}
	var firsts []string
	for _, key := range keys {
		if u.Note(table, Place{Key: key}) {
			firsts = append(firsts, key)
		}
	}
	if want := []string{"world:skyy:time", "world:sky", "game:score:ana", "world:terain:0"}; !slices.Equal(firsts, want) {
		t.Errorf("the first of each group are %q", firsts)
	}
	wantGroups(table, "game: 3 writes, 2 keys to game:timer:1", "world:sky 1 writes, 1 keys to world:sky",
		"world:skyy: 1 writes, 1 keys to world:skyy:time", "world:terain: 500 writes, 8 keys to world:terain:499")
	wantGroups(tableOf(t, "world:", "game:score:"), "game:timer: 2 writes, 1 keys to game:timer:1")
}

func TestUnroutedGroupsAreBounded(t *testing.T) {
	var u Unrouted
	table := tableOf(t, "state:")
	for i := range 2 * maxGroups {
		if first := u.Note(table, Place{Key: fmt.Sprint(i, ":x")}); first != (i < maxGroups) {
			t.Fatalf("write %d was the first of a group: %v", i, first)
		}
	}
	if got := len(u.Groups(table)); got != maxGroups {
		t.Errorf("there are %d groups", got)
	}
}
