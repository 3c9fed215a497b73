package routes

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestResolveWithTheDefaultTable(t *testing.T) {
	type answer struct {
		pattern          string
		channel          Channel
		scoped, authored bool
		author           string
		movable          bool
	}
	for key, want := range map[string]answer{
		"world:settings:gravity":   {"world:settings:*", Durable, false, false, "", true},
		"world:objects:ana:lamp":   {"world:objects:*", Durable, true, true, "ana", true},
		"world:players:ana":        {"world:players:*", Durable, true, true, "ana", true},
		"world:objects::lamp":      {"world:objects:*", Durable, true, true, "", true},
		"world:terrain:base":       {"world:terrain:*", Durable, true, false, "", true},
		"world:terrain:edit:bo:1":  {"world:terrain:*", Durable, true, true, "bo", true},
		"player:pos:ana":           {"player:pos:*", Realtime, false, false, "", false},
		"world:creatures:mood:owl": {"", Realtime, true, false, "", true},
		"world:objects":            {"", Realtime, false, false, "", true},
		"":                         {"", Realtime, false, false, "", true},
	} {
		r := Default().Resolve(key)
		got := answer{"", r.Channel(), r.MapScoped, r.Authored, r.Author, r.Movable()}
		if r.Row != nil {
			got.pattern = r.Row.Pattern()
		}
		if got != want {
			t.Errorf("%q: got %+v, want %+v", key, got, want)
		}
	}
}

func TestAKeyOnBothChannelsIsNotMovable(t *testing.T) {
	table := mustParse(t, row(`channel = "both"`)+row(`key = "a:"`, `channel = "realtime"`, `promotable = true`))
	if table.Resolve("a:x").Movable() {
		t.Error("a key on both channels is movable")
	}
	if !table.Resolve("a:").Movable() {
		t.Error("a promotable key is not movable")
	}
}

// naiveResolve is the manual's description of resolving, row by row.
func naiveResolve(rows []Row, key string) (r Route) {
	var exact *Row
	author := ""
	for i := range rows {
		row := &rows[i]
		if row.Key != "" && row.Key == key {
			exact = row
		}
		if row.Prefix != "" && strings.HasPrefix(key, row.Prefix) && (r.Row == nil || len(row.Prefix) > len(r.Row.Prefix)) {
			r.Row = row
		}
		if row.MapScope != "" && strings.HasPrefix(key, row.MapScope) {
			r.MapScoped = true
		}
		for _, a := range row.Author {
			if strings.HasPrefix(key, a) && len(a) > len(author) {
				author = a
			}
		}
	}
	if exact != nil {
		r.Row = exact
	}
	if author != "" {
		r.Authored, r.Author = true, strings.Split(key[len(author):], ":")[0]
	}
	return r
}

// randomText draws on few letters, so that prefixes nest and collide. The two
// accented ones share a first byte, which splits a trie label inside a character.
func randomText(rng *rand.Rand, most int) string {
	var b strings.Builder
	for range 1 + rng.IntN(most) {
		b.WriteString([]string{"a", "a", ":", ":", "é", "è"}[rng.IntN(6)])
	}
	return b.String()
}

// randomTable adds random rows one by one, keeping those that Parse allows.
func randomTable(t *testing.T, rng *rand.Rand) *Table {
	text := "unrouted = 'realtime'\n"
	for range 25 {
		stem := []rune(randomText(rng, 4))
		start := func() string { return string(stem[:1+rng.IntN(len(stem))]) }
		edits := []string{fmt.Sprintf("%s = %q", []string{"key", "prefix", "prefix"}[rng.IntN(3)], string(stem))}
		if rng.IntN(3) == 0 {
			edits = append(edits, fmt.Sprintf("map_scope = %q", start()))
		}
		if rng.IntN(2) == 0 {
			edits = append(edits, fmt.Sprintf("author = [%q]", []string{start(), string(stem) + randomText(rng, 2)}[rng.IntN(2)]))
		}
		if _, err := Parse([]byte(text + row(edits...))); err == nil {
			text += row(edits...)
		}
	}
	return mustParse(t, text)
}

func TestResolveAgreesWithANaiveSearch(t *testing.T) {
	seen := map[[3]bool]bool{}
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 0))
		table := randomTable(t, rng)
		checkRoundTrips(t, table)
		for range 500 {
			key := randomText(rng, 7)
			got, want := table.Resolve(key), naiveResolve(table.rows, key)
			if got != want {
				t.Fatalf("seed %d, key %q: got %+v, want %+v, with\n%s", seed, key, got, want, table.TOML())
			}
			seen[[3]bool{got.Row != nil, got.MapScoped, got.Authored}] = true
		}
	}
	if len(seen) != 8 {
		t.Errorf("the keys reached only these mixes of routed, scoped and authored: %v", seen)
	}
}

const memberID = "12D3KooWQYhTNQdmr3ArTeUHRYzFg94BKyTkoWBDWez9kSCVe2Xo"

var typicalKeys = []string{
	"player:pos:" + memberID,
	"world:objects:" + memberID + ":lamp",
	"world:terrain:edit:" + memberID + ":17",
	"world:creatures:pos:owl",
	"world:chunks:1:0:-4",
	"chat:line:9",
}

func TestResolveDoesNotAllocate(t *testing.T) {
	table := Default()
	for _, key := range typicalKeys {
		if n := testing.AllocsPerRun(10, func() { table.Resolve(key) }); n != 0 {
			t.Errorf("%q: %v allocations", key, n)
		}
	}
}

func BenchmarkResolve(b *testing.B) {
	run := func(name string, table *Table, keys []string) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				table.Resolve(keys[i%len(keys)])
			}
		})
	}
	run("default", Default(), typicalKeys)
	full := mustParse(b, manyRows(maxRows, 16))
	var keys []string
	for _, row := range full.Rows() {
		keys = append(keys, row.Prefix+memberID)
	}
	run("1024 rows", full, keys)
}
