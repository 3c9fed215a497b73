package roles

import (
	"strings"
	"testing"

	"github.com/worldnode/worldnode/routes"
)

func TestTheGatePassesEachWriteFromItsLowestRoleUp(t *testing.T) {
	table := must(routes.Parse([]byte(strings.Replace(routes.DefaultText(), `default_role = "peer"`, `default_role = "mod"`, 1) + `
[[route]]
prefix = "ball:"
channel = "realtime"
role = ""
map_scope = ""
author = []
promotable = true

[[route]]
prefix = "door:"
channel = "both"
role = ""
map_scope = ""
author = []
`)))
	p := Policy{Table: table, AuthorityRole: routes.Peer}
	const rt, durable = routes.Realtime, routes.Durable
	for _, c := range []struct {
		mapID, key string
		channel    routes.Channel
		simulator  bool
		lowest     routes.Role // that passes; None if nobody does
		otherwise  Reason
	}{
		{"", "player:pos:x", rt, false, routes.ReadOnly, Forbidden},
		{"", "player:pos:x", durable, false, routes.None, Invalid},
		{"m", "player:pos:x", rt, false, routes.None, Invalid},
		{"", "world:sky:x", durable, false, routes.None, Invalid},
		{"m", "world:sky:x", durable, false, routes.Peer, Forbidden},
		{"m", "world:sky:x", rt, false, routes.Peer, Forbidden},
		{"", "world:settings:x", durable, true, routes.Admin, Forbidden},
		{"m", "world:objects:me:x", durable, false, routes.Peer, Forbidden},
		{"m", "world:objects:me", durable, false, routes.Peer, Forbidden},
		{"m", "world:objects:meddler:x", durable, false, routes.Mod, Forbidden},
		{"m", "world:objects::x", durable, false, routes.None, Invalid},
		{"m", "world:bots:registry:x", durable, false, routes.Mod, Forbidden},
		{"m", "world:bots:registry:x", durable, true, routes.Peer, Forbidden},
		{"m", "world:bots:unrouted", rt, false, routes.ReadOnly, Forbidden},
		{"", "unrouted", durable, false, routes.Mod, Forbidden},
		{"", "ball:x", rt, false, routes.ReadOnly, Forbidden},
		{"", "ball:x", durable, false, routes.Mod, Forbidden},
		{"", "door:x", rt, false, routes.Mod, Forbidden},
		{"", "", rt, false, routes.None, Invalid},
		{"", "bad\xff", rt, false, routes.None, Invalid},
		{"", strings.Repeat("k", MaxKeySize+1), rt, false, routes.None, TooLarge},
	} {
		for role := routes.None; role <= routes.Owner; role++ {
			want := c.otherwise
			if c.lowest != routes.None && role >= c.lowest {
				want = ""
			}
			if _, err := p.Gate(Writer{ID: "me", Role: role, Simulator: c.simulator}, c.mapID, c.key, c.channel); ReasonOf(err) != want {
				t.Errorf("%v writing %.30q in %q on %v: got %v, want %q", role, c.key, c.mapID, c.channel, err, want)
			}
		}
	}
}

func TestAnOverrideHasItsOwnGrant(t *testing.T) {
	p := Policy{Table: routes.Default()}
	grant := func(key string) Grant {
		return must(p.Gate(Writer{ID: "me", Role: routes.Mod}, "m", key, routes.Durable))
	}
	if own := grant("world:objects:me:a"); own != grant("world:objects:me:b") || own == grant("world:objects:you:a") || own == grant("world:sky:a") {
		t.Error("grants must be equal exactly for one row and one rule")
	}
}

func BenchmarkGate(b *testing.B) {
	s := newStory(b, cast).log.State()
	member := who("peer").Member()
	key := "world:objects:" + member.String() + ":tree"
	b.ReportAllocs()
	for b.Loop() {
		m := s.Members[member]
		if _, err := s.Gate(Writer{ID: m.ID, Role: m.Role}, "forest", key, routes.Durable); err != nil {
			b.Fatal(err)
		}
	}
}
