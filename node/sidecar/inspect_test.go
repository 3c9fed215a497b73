package sidecar

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/worldnode/worldnode/routes"
)

// inspected returns some fields of each row in a list of inspect.room, as text.
func (c *client) inspected(list string, fields ...string) []string {
	c.t.Helper()
	rows := []string{}
	for _, row := range c.call("inspect.room", nil)[list].([]any) {
		var words []string
		for _, field := range fields {
			words = append(words, fmt.Sprintf("%.40s", fmt.Sprint(row.(obj)[field])))
		}
		rows = append(rows, strings.Join(words, " "))
	}
	return rows
}

func TestEveryRefusedWriteIsListedOnce(t *testing.T) {
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		c, long := atHome(t, offline(t), kind), strings.Repeat("k", 600)
		c.call("map.enter", obj{"map": "cave"})
		c.refused("set", obj{"key": "world:sky:huge", "value": strings.Repeat("x", 300_000)}, "too_large", "")
		c.refused("set", obj{"key": long, "value": 1}, "too_large", "")
		c.refused("set", obj{"key": "state:bare"}, "invalid", "value")
		c.refused("batch", obj{"writes": []obj{{"key": "state:a", "value": 1}, {"key": "player:pos:x", "value": 1}}}, "invalid", "realtime")
		c.refused("batch", obj{"writes": []obj{{"key": "state:both", "value": 1, "erase": true}}}, "invalid", "both")
		c.refused("promote", obj{"key": "state:absent"}, "not_found", "")
		for range 120 {
			c.refused("set", obj{"key": "world:objects:", "value": 1}, "invalid", "")
		}
		c.call("can_write", obj{"key": "state:asked"})
		same(t, c.inspected("refused", "key", "map", "reason", "count"), []string{
			"world:objects: cave invalid 120", "state:absent  not_found 1", "state:both  invalid 1", "player:pos:x  invalid 1",
			"state:bare  invalid 1", long[:40] + "  too_large 1", "world:sky:huge cave too_large 1",
		})
	})
}

func TestUnsavedKeysAreListedUntilTheyAreRoutedOrStored(t *testing.T) {
	c := atHome(t, offline(t), websocket.MessageText)
	for _, key := range []string{"world:skyy:time", "world:creatures:mood:owl", "loose", "world:terain:1"} {
		c.call("set", obj{"key": key, "value": 1})
	}
	same(t, c.inspected("unsaved", "prefix"), []string{"loose", "world:creatures:mood:", "world:skyy:", "world:terain:"})
	same(t, c.call("inspect.room", nil)["unsaved"].([]any)[1].(obj)["keys"], []obj{{"map": "default", "key": "world:creatures:mood:owl"}})
	same(t, c.inspected("unrouted", "segment", "key", "writes"), []string{"loose loose 1", "world world:terain:1 3"})

	c.call("promote", obj{"key": "loose"})
	c.call("room.set_routes", obj{"routes": strings.ReplaceAll(routes.DefaultText(), "world:terrain:", "world:terain:")})
	same(t, c.inspected("unsaved", "prefix"), []string{"world:creatures:mood:", "world:skyy:"})
	same(t, c.inspected("unrouted", "segment", "key", "writes"), []string{"world world:creatures:mood:owl 2"})
	c.call("demote", obj{"key": "loose"})
	same(t, c.inspected("unsaved", "prefix"), []string{"loose", "world:creatures:mood:", "world:skyy:"})
}

func TestAnUndoTakesOnlyThePlanOfItsOwnDryRun(t *testing.T) {
	t.Parallel()
	owner, mod, ownerID, modID := ownerAndMod(t, websocket.MessageBinary)
	mod.call("set", obj{"key": "state:a", "value": 1})
	plan := owner.call("member.undo", obj{"member": modID, "since_s": 600, "dry_run": true})["plan"]
	owner.refused("member.undo", obj{"member": modID, "since_s": 600, "plan": plan, "dry_run": true}, "invalid", "not both")
	owner.refused("member.undo", obj{"member": modID, "since_s": 60, "plan": plan}, "invalid", "10m")
	owner.refused("member.undo", obj{"member": ownerID, "since_s": 600, "plan": plan}, "invalid", modID)
	owner.refused("member.undo", obj{"member": modID, "since_s": 600, "plan": ""}, "not_found", "dry run again")
	owner.want("member.undo", obj{"member": "builder", "since_s": 600, "plan": plan},
		obj{"restored": 1, "skipped": 0, "changes": []obj{{"map": "", "key": "state:a", "from": 1}}})
	for range 16 {
		owner.call("member.undo", obj{"member": modID, "since_s": 600, "dry_run": true})
	}
	owner.refused("member.undo", obj{"member": modID, "since_s": 600, "plan": plan}, "not_found", "latest 16")
}
