package roles

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/routes"
)

var prefixSelf, prefixOther = NewIdentity([32]byte{1}).Member().String(), NewIdentity([32]byte{2}).Member().String()

func TestAPrefixPassesFromItsLowestRoleUp(t *testing.T) {
	p, me := Policy{Table: routes.Default(), AuthorityRole: routes.Peer}, prefixSelf
	for _, c := range []struct {
		prefix    string
		simulator bool
		lowest    routes.Role // that passes; None if nobody does
		otherwise Reason
	}{
		{"world:sky:", false, routes.Peer, Forbidden},
		{"world:s", false, routes.Admin, Forbidden},
		{"w", false, routes.Admin, Forbidden},
		{"unrouted:", false, routes.Peer, Forbidden},
		{"world:objects:" + me + ":", false, routes.Peer, Forbidden},
		{"world:objects:" + me, false, routes.Mod, Forbidden},
		{"world:objects:" + prefixOther + ":", false, routes.Mod, Forbidden},
		{"world:objects:", false, routes.Mod, Forbidden},
		{"world:terrain:", false, routes.Mod, Forbidden},
		{"world:terrain:e", false, routes.Mod, Forbidden},
		{"world:terrain:x", false, routes.Peer, Forbidden},
		{"presence:" + me, false, routes.Peer, Forbidden},
		{"presence:" + me[:51], false, routes.Mod, Forbidden},
		{"presence:1", false, routes.Mod, Forbidden},
		{"presence:1", true, routes.Peer, Forbidden},
		{"presence:13", false, routes.Peer, Forbidden},
		{"world:bots:", false, routes.Mod, Forbidden},
		{"world:bots:", true, routes.Peer, Forbidden},
		{"world:objects::", false, routes.None, Invalid},
		{"world:bots:pos:", false, routes.None, ""},
		{"", false, routes.None, Invalid},
		{"bad\xff", false, routes.None, Invalid},
		{strings.Repeat("k", MaxKeySize), false, routes.Peer, Forbidden},
		{strings.Repeat("k", MaxKeySize+1), false, routes.None, TooLarge},
	} {
		for role := routes.None; role <= routes.Owner; role++ {
			err := p.GatePrefix(Writer{ID: me, Role: role, Simulator: c.simulator}, c.prefix)
			if passes := c.lowest != routes.None && role >= c.lowest; passes != (err == nil) || !passes && c.otherwise != "" && ReasonOf(err) != c.otherwise {
				t.Errorf("%v erasing %.70q: got %v, want it to pass from %v up, and else %q", role, c.prefix, err, c.lowest, c.otherwise)
			}
		}
	}
	err := p.GatePrefix(Writer{ID: me, Role: routes.Peer}, "world:objects:"+me)
	if want := fmt.Sprintf("your own are under %q", "world:objects:"+me+":"); err == nil || !strings.HasSuffix(err.Error(), want) {
		t.Errorf("got %v, want the way out: %s", err, want)
	}
}

// randomTable has a few rows over so few words that they nest in every way.
func randomTable(rng *rand.Rand) *routes.Table {
	pick := func(from ...string) string { return from[rng.IntN(len(from))] }
	text := fmt.Sprintf("default_role = %q\nunrouted = %q\n", pick("peer", "peer", "mod"), pick("realtime", "reject"))
	table := must(routes.Parse([]byte(text)))
	for range 8 {
		stem := pick("a", "a:", "b:") + pick("", "", "a:", "b", prefixSelf+":")
		row := fmt.Sprintf("[[route]]\n%s = %q\nchannel = %q\nrole = %q\nmap_scope = %q\nauthor = %s\n%s\n",
			pick("prefix", "prefix", "prefix", "key"), stem, pick("durable", "durable", "realtime", "both"), pick("", "peer", "peer", "mod", "admin"),
			pick("", "", stem, stem[:1]), pick("[]", "[]", `["a:"]`, `["b:"]`, `["`+stem+`"]`, `["`+stem+`a:"]`),
			pick("", "personal = true", "personal = true", "authority = true", "promotable = true"))
		if grown, err := routes.Parse([]byte(text + row)); err == nil {
			table, text = grown, text+row
		}
	}
	return table
}

func TestAPrefixPassesJustIfEveryKeyUnderItDoes(t *testing.T) {
	// The keys are each start of each text of a table, and one more segment.
	endings := []string{"", "x", ":", "x:", prefixSelf, prefixSelf + ":", prefixSelf + ":x", prefixSelf + "x", prefixOther}
	passed, refused := 0, 0
	for seed := range uint64(150) {
		rng := rand.New(rand.NewPCG(seed, 0))
		p := Policy{Table: randomTable(rng), AuthorityRole: routes.Peer + routes.Role(rng.IntN(2))}
		prefixes := []string{"c", "a", "b", "a:", "b:"}
		for _, row := range p.Table.Rows() {
			for _, text := range append(row.Author, row.Key+row.Prefix) {
				prefixes = append(prefixes, text, text+"x", text+prefixSelf, text+prefixSelf+":", text+prefixOther)
			}
		}
		var keys []string
		for _, prefix := range prefixes {
			for _, ending := range endings {
				keys = append(keys, prefix+ending)
			}
			prefixes = append(prefixes, prefix+prefixSelf[:1+rng.IntN(8)]) // which starts the other's id too
		}
		slices.Sort(keys)
		keys = slices.Compact(keys)
		w := Writer{ID: prefixSelf, Role: routes.ReadOnly + routes.Role(rng.IntN(4)), Simulator: rng.IntN(3) == 0}
		for _, prefix := range prefixes {
			storable, obstacle := false, ""
			for _, key := range keys {
				if !strings.HasPrefix(key, prefix) {
					continue
				}
				mapID := ""
				if p.Table.Resolve(key).MapScoped {
					mapID = "m"
				}
				for _, channel := range []routes.Channel{routes.Realtime, routes.Durable} {
					if _, err := p.Gate(Writer{Role: routes.Owner}, mapID, key, channel); err != nil {
						continue // it cannot be there
					}
					storable = storable || channel == routes.Durable
					if _, err := p.Gate(w, mapID, key, channel); err != nil {
						obstacle = key
					}
				}
			}
			err := p.GatePrefix(w, prefix)
			if (err == nil) != (storable && obstacle == "") {
				t.Fatalf("seed %d: %+v erasing %q: got %v, where storable is %v and the obstacle %q, in %+v", seed, w, prefix, err, storable, obstacle, p.Table.Rows())
			}
			if err == nil {
				passed++
			} else {
				refused++
			}
		}
	}
	if passed < 500 || refused < 500 {
		t.Errorf("%d prefixes passed and %d were refused, which tests too little", passed, refused)
	}
}
