package sidecar

import (
	"slices"
	"testing"

	"github.com/coder/websocket"
)

// take is the parameters of a batch that moves the chest's content into a bag.
func take(version, bag string) obj {
	return obj{
		"expect": []obj{{"key": "state:chest", "version": version}, {"key": bag, "version": ""}},
		"writes": []obj{{"key": "state:chest", "erase": true}, {"key": bag, "value": "sword"}},
	}
}

func TestOneOfTwoGetsTheSwordAndBothSeeThatBeforeTheirReply(t *testing.T) {
	t.Parallel()
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		owner, mod, _, _ := ownerAndMod(t, kind)
		players, bags := []*client{owner, mod}, []string{"state:bag:owner", "state:bag:mod"}
		for round := range 6 {
			owner.call("batch", obj{"writes": []obj{{"key": "state:chest", "value": round}, {"key": bags[0], "erase": true}, {"key": bags[1], "erase": true}}})
			mod.sees("state:chest", round)
			version := mod.version("state:chest")
			var watches []obj
			for _, c := range players {
				watches = append(watches, c.call("watch", obj{"prefix": "state:"}))
				c.until("state.loaded")
			}
			var ids [2]int
			for _, i := range []int{round % 2, 1 - round%2} {
				ids[i] = players[i].start("batch", take(version, bags[i]))
			}
			winners := 0
			for i, c := range players {
				if m := c.reply(ids[i]); m.Error == nil {
					winners++
				} else {
					wantError(t, m, "conflict", "state:chest")
				}
				if !slices.Contains(methodsOf(c.heard), "state.changed") {
					t.Fatalf("round %d: player %d had its reply after only %v", round, i, methodsOf(c.heard))
				}
				same(t, c.value("state:chest"), nil)
				c.call("unwatch", watches[i])
			}
			same(t, winners, 1)
			owner.wantRows("list", obj{"prefix": "state:"}, "entries", "value", "sword")
		}
	})
}

func TestABoundHoldsHoweverManySpendAtOnce(t *testing.T) {
	t.Parallel()
	owner, mod, _, _ := ownerAndMod(t, websocket.MessageBinary)
	owner.call("set", obj{"key": "state:gold", "value": 25})
	mod.sees("state:gold", 25)
	for range 20 {
		owner.start("add", obj{"key": "state:gold", "amount": -1, "min": 0})
		mod.start("batch", obj{"writes": []obj{{"key": "state:gold", "add": -1, "min": 0}, {"key": "state:potions", "add": 1}}})
	}
	successes := func(c *client) (n int) {
		for replies := 0; replies < 20; {
			switch m := c.read(); {
			case m.Method != "":
				continue
			case m.Error == nil:
				n++
			default:
				wantError(t, m, "out_of_range", "state:gold")
			}
			replies++
		}
		return n
	}
	spent, bought := successes(owner), successes(mod)
	same(t, spent+bought, 25)
	owner.sees("state:gold", 0)
	owner.sees("state:potions", bought)

	mod.notify("add", obj{"key": "state:gold", "amount": -1, "min": 0})
	rejected := mod.until("write.rejected")
	same(t, []any{rejected["key"], rejected["reason"], rejected["method"]}, []any{"state:gold", "out_of_range", "add"})
	mod.notify("add", obj{"key": "state:gold", "amount": 7}) // a decision comes after the connection's earlier writes
	mod.want("add", obj{"key": "state:gold", "amount": -2, "min": 5}, obj{"value": 5})
}

func TestAConditionalBatchTakesExpiryForNoValue(t *testing.T) {
	c := atHome(t, offline(t), websocket.MessageText)
	lease := obj{"expect": []obj{{"key": "state:lease", "version": ""}}, "writes": []obj{{"key": "state:lease", "value": 1, "ttl_s": 3600}}}
	c.call("set", obj{"key": "state:lease", "value": 0, "ttl_s": 0.05})
	c.sees("state:lease", nil)
	c.want("batch", lease, obj{})
	digest := c.call("room.status", nil)["digest"]
	c.refused("batch", lease, "conflict", "state:lease")
	same(t, c.call("room.status", nil)["digest"], digest)
}

func TestWhileTheHostIsAwayOnlyDecisionsFailAndHoldUpNothing(t *testing.T) {
	t.Parallel()
	owner, mod, _, modID := ownerAndMod(t, websocket.MessageText)
	spend := obj{"key": "state:gold", "amount": -1, "min": -5}
	owner.call("member.set_host", obj{"member": modID, "host": true})
	owner.call("room.settings", obj{"failover": "host"})
	owner.want("add", spend, obj{"value": -1})

	heal := owner.cutOff(modID)
	decision := owner.start("add", obj{"key": "state:in-doubt", "amount": 1, "max": 1})
	owner.want("add", obj{"key": "state:other", "amount": 1}, obj{"value": 1})
	wantError(t, owner.reply(decision), "unreachable", "host")
	mod.want("add", spend, obj{"value": -2})
	heal()
	owner.sees("state:gold", -2)
	owner.want("add", spend, obj{"value": -3})
}

func TestDecisionsObeyTheGateBansAndUndo(t *testing.T) {
	t.Parallel()
	owner, mod, _, modID := ownerAndMod(t, websocket.MessageBinary)
	owner.call("set", obj{"key": "state:chest", "value": "sword"})
	mod.sees("state:chest", "sword")
	version := mod.version("state:chest")
	mod.refused("add", obj{"key": "world:settings:n", "amount": 1, "max": 5}, "forbidden", "admin")
	mod.refused("batch", take(version, "world:settings:bag"), "forbidden", "admin")
	mod.refused("batch", take(version, "player:pos:bag"), "invalid", "realtime")
	mod.refused("batch", obj{"expect": []obj{{"key": "player:pos:a", "version": ""}}, "writes": []obj{{"key": "state:n", "value": 1}}}, "invalid", "realtime")
	mod.want("batch", take(version, "state:bag"), obj{})
	owner.sees("state:bag", "sword")
	owner.wantRows("history", obj{"key": "state:bag"}, "revisions", "writer", modID)

	owner.call("member.ban", obj{"member": modID})
	mod.until("role.changed")
	mod.refused("add", obj{"key": "state:n", "amount": 1, "max": 5}, "banned", "banned")
	same(t, owner.call("member.undo", obj{"member": modID, "since_s": 600})["restored"], 2)
	owner.wantRows("list", obj{"prefix": "state:"}, "entries", "key", "state:chest")
	owner.want("batch", take(owner.version("state:chest"), "state:bag"), obj{}) // the banned member is no voter to wait for
}
