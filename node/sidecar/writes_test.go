package sidecar

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/worldnode/worldnode/node"
)

func (c *client) value(key string) any {
	c.t.Helper()
	return c.call("get", obj{"key": key})["value"]
}

// sees waits until a key has a value, or with nil none.
func (c *client) sees(key string, want any) {
	c.t.Helper()
	eventually(c.t, fmt.Sprint(key, " is ", want), func() bool { return fmt.Sprint(c.value(key)) == fmt.Sprint(want) })
}

// cutOff keeps the client's node from a member until heal is called.
func (c *client) cutOff(member string) (heal func()) {
	c.call("node.block", obj{"members": []any{member}})
	return func() { c.call("node.block", obj{"members": []any{}}) }
}

// watching returns another client, which has had the snapshot of a watch of all keys.
func watching(t *testing.T, s *Server, kind websocket.MessageType) *client {
	c := atHome(t, s, kind)
	c.call("watch", obj{"prefix": ""})
	c.until("state.loaded")
	return c
}

func (c *client) nextChange() obj { return c.until("state.changed")["changes"].([]any)[0].(obj) }

func TestEachAddIsAnsweredWithItsOwnSum(t *testing.T) {
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		s := offline(t)
		c, watcher := atHome(t, s, kind), watching(t, s, kind)
		c.want("add", obj{"key": "state:n", "amount": 5}, obj{"value": 5})
		first := watcher.nextChange()
		same(t, first, obj{"key": "state:n", "value": 5, "channel": "durable", "writer": s.node.ID(), "version": c.version("state:n")})

		var ids []int
		for range 200 {
			ids = append(ids, c.start("add", obj{"key": "state:n", "amount": -1}))
		}
		for i, id := range ids {
			same(t, c.result(id), obj{"value": 4 - i})
		}
		c.notify("add", obj{"key": "state:n", "amount": 200})
		if c.value("state:n") != 5.0 || c.version("state:n") == first["version"] {
			t.Errorf("back at 5, the counter is %v", c.call("get", obj{"key": "state:n"}))
		}

		c.want("batch", obj{"writes": []obj{{"key": "state:n", "add": -2}, {"key": "state:m", "add": 2}, {"key": "state:k", "value": 1}}}, obj{})
		c.wantRows("list", obj{"prefix": "state:"}, "entries", "value", 1, 2, 3)
		c.want("add", obj{"key": "loose", "amount": 1, "channel": "durable"}, obj{"value": 1})
		latest := c.call("history", obj{"key": "state:n", "limit": 1})["revisions"].([]any)[0].(obj)
		same(t, []any{latest["total"], latest["current"], latest["value"], latest["erased"]}, []any{-2, true, nil, nil})
		c.wantRows("history", obj{"key": "state:n", "limit": 2}, "revisions", "total", -2, 5) // a batch has a running total of its own
	})
}

func TestAnAmountIsExactHoweverItIsSpelt(t *testing.T) {
	s := offline(t)
	c := atHome(t, s, websocket.MessageText)
	for i, spelt := range [][2]string{
		{`5.0`, `5`}, {`-1e3`, `-1000`}, {`-0.0`, `0`}, {`9007199254740993`, `{"$i64":"9007199254740993"}`},
		{`{"$i64":"-9223372036854775808"}`, `{"$i64":"-9223372036854775808"}`}, {`-9007199254740993`, `{"$i64":"-9007199254740993"}`},
		{`1.5`, `whole number`}, {`9007199254740993.0`, `too large to be exact`}, {`9223372036854775808`, `64 bits`}, {`"5"`, `must be a number`},
		{`{"$f64":"NaN"}`, `whole number`}, {`null`, `must be a number`},
	} {
		c.write(c.kind, fmt.Sprintf(`{"id":%d,"method":"add","params":{"key":"state:%[1]d","amount":%s}}`, i, spelt[0]))
		if m := c.reply(i); m.Error != nil {
			wantError(t, m, "invalid", spelt[1])
		} else if !strings.Contains(m.text, `{"value":`+spelt[1]+`}`) {
			t.Errorf("%s gave %s", spelt[0], m.text)
		}
	}
	c = atHome(t, s, websocket.MessageBinary)
	if m := c.reply(c.start("add", obj{"key": "state:big", "amount": math.MaxInt64})); !strings.Contains(m.text, `"value":9223372036854775807`) {
		t.Errorf("got %s", m.text)
	}
	c.want("add", obj{"key": "state:small", "amount": float32(5)}, obj{"value": 5})
	c.refused("add", obj{"key": "state:small", "amount": uint64(math.MaxUint64)}, "invalid", "64 bits")
}

func TestARefusedWriteChangesNothing(t *testing.T) {
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		c := atHome(t, offline(t), kind)
		for key, v := range map[string]any{"state:text": "7", "state:float": 1.5, "state:null": nil, "state:full": math.MaxInt64} {
			c.call("set", obj{"key": key, "value": v})
		}
		before := []any{c.call("room.status", nil)["digest"], c.call("list", obj{"prefix": ""})}
		batch := func(w obj, expect ...obj) obj {
			return obj{"writes": []obj{{"key": "state:other", "add": 1}, w}, "expect": expect}
		}
		for _, r := range []struct {
			method         string
			params         obj
			reason, saying string
		}{
			{"add", obj{"key": "state:text", "amount": 1}, "invalid", "not an integer"},
			{"add", obj{"key": "state:float", "amount": 1}, "invalid", "not an integer"},
			{"add", obj{"key": "state:null", "amount": 1}, "invalid", "not an integer"},
			{"add", obj{"key": "state:full", "amount": 1}, "out_of_range", "nothing was changed"},
			{"add", obj{"key": "player:pos:a", "amount": 1}, "invalid", "realtime"},
			{"add", obj{"key": "loose", "amount": 1}, "invalid", "realtime"},
			{"add", obj{"key": "state:n", "amount": 1, "min": 2, "max": 1}, "invalid", "above its max"},
			{"set", obj{"key": "state:n", "value": 1, "ttl_s": 0}, "invalid", "more than 0"},
			{"set", obj{"key": "state:n", "value": 1, "ttl_s": 1e18}, "invalid", "ten years"},
			{"set", obj{"key": "loose", "value": 1, "ttl_s": 1}, "invalid", "realtime"},
			{"batch", batch(obj{"key": "state:text", "add": 1}), "invalid", "not an integer"},
			{"batch", batch(obj{"key": "state:full", "add": 1}), "out_of_range", "state:full"},
			{"batch", batch(obj{"key": "state:other", "add": 1}), "invalid", "state:other"},
			{"batch", batch(obj{"key": "state:n", "add": 1, "value": 1}), "invalid", "writes[1]"},
			{"batch", batch(obj{"key": "state:n", "value": 1, "max": 1}), "invalid", "only an add"},
			{"batch", batch(obj{"key": "state:n", "add": 1, "ttl_s": 1}), "invalid", "only a value"},
			{"batch", batch(obj{"key": "state:n", "value": 1, "ttl_s": -1}), "invalid", "writes[1]"},
			{"batch", batch(obj{"key": "state:n", "value": 1}, obj{"key": "state:n", "version": "7"}), "invalid", "not a version"},
			{"batch", batch(obj{"key": "state:n", "value": 1}, obj{"key": "state:n"}), "invalid", "expect[0].version"},
		} {
			c.refused(r.method, r.params, r.reason, r.saying)
			c.notify(r.method, r.params)
			rejected := c.until("write.rejected")
			if rejected["reason"] != r.reason || rejected["method"] != r.method || rejected["key"] == "" {
				t.Errorf("%v without an id gave %v", r.params, rejected)
			}
		}
		same(t, []any{c.call("room.status", nil)["digest"], c.call("list", obj{"prefix": ""})}, before)
	})
}

func TestAValueExpiresAndWatchesAreTold(t *testing.T) {
	t.Parallel()
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		s := offline(t)
		c, watcher := atHome(t, s, kind), watching(t, s, kind)
		c.call("set", obj{"key": "state:drop", "value": "seed"}) // so that there is a change even if the lifetime ends before it is stored
		c.want("set", obj{"key": "state:drop", "value": "apple", "ttl_s": 0.2}, obj{"channel": "durable"})
		change := watcher.nextChange()
		for change["value"] != nil {
			change = watcher.nextChange()
		}
		same(t, change, obj{"key": "state:drop", "erased": true, "expired": true, "channel": "durable", "writer": s.node.ID()})
		c.want("get", obj{"key": "state:drop"}, obj{"found": false})

		c.call("batch", obj{"writes": []obj{{"key": "state:drop", "value": "pear", "ttl_s": 3600}}})
		latest := c.call("history", obj{"key": "state:drop"})["revisions"].([]any)[0].(obj)
		if end, err := time.Parse(time.RFC3339, latest["expires"].(string)); err != nil || (time.Until(end)-time.Hour).Abs() > time.Minute {
			t.Errorf("the history has %v", latest)
		}
		same(t, c.call("get", obj{"key": "state:drop"})["expires"], latest["expires"])
	})
}

func TestAddsMadeApartAllCountAndALostSetIsTold(t *testing.T) {
	t.Parallel()
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		owner, mod, ownerID, modID := ownerAndMod(t, kind)
		owner.call("set", obj{"key": "state:gold", "value": 100})
		mod.sees("state:gold", 100)
		heal := owner.cutOff(modID)
		owner.want("add", obj{"key": "state:gold", "amount": 500}, obj{"value": 600})
		mod.want("add", obj{"key": "state:gold", "amount": 1}, obj{"value": 101})
		long := strings.Repeat("x", 300)
		mod.call("batch", obj{"writes": []obj{{"key": "state:a", "value": "red"}, {"key": "state:b", "erase": true}, {"key": "state:c", "value": long}}})
		owner.call("batch", obj{"writes": []obj{{"key": "state:a", "value": 1}, {"key": "state:b", "value": 1}, {"key": "state:c", "value": 1}}})
		heal()

		told := obj{}
		for range 3 {
			n := mod.until("write.overwritten")
			told[n["key"].(string)] = n
		}
		same(t, told, obj{
			"state:a": obj{"key": "state:a", "map": "", "by": ownerID, "value": "red"},
			"state:b": obj{"key": "state:b", "map": "", "by": ownerID, "erased": true},
			"state:c": obj{"key": "state:c", "map": "", "by": ownerID, "value": long},
		})
		shown := obj{}
		for _, row := range mod.call("inspect.room", nil)["overwritten"].([]any) {
			shown[row.(obj)["key"].(string)] = []any{row.(obj)["value"], row.(obj)["erased"], row.(obj)["size"], row.(obj)["by"]}
		}
		same(t, shown, obj{"state:a": []any{"red", nil, nil, ownerID}, "state:b": []any{nil, true, nil, ownerID}, "state:c": []any{nil, nil, 303, ownerID}})
		owner.sees("state:gold", 601)
		mod.sees("state:gold", 601)
		same(t, mod.version("state:gold"), owner.version("state:gold"))
		same(t, owner.call("inspect.room", nil)["overwritten"], []any{})
	})
}

func TestAddsObeyTheGateBansAndUndo(t *testing.T) {
	t.Parallel()
	owner, mod, _, modID := ownerAndMod(t, websocket.MessageBinary)
	mod.refused("add", obj{"key": "world:settings:n", "amount": 1}, "forbidden", "admin")
	mod.refused("set", obj{"key": "world:settings:n", "value": 1, "ttl_s": 5}, "forbidden", "admin")
	owner.call("batch", obj{"writes": []obj{{"key": "state:gold", "value": 100}, {"key": "state:drop", "value": "apple", "ttl_s": 3600}}})
	end := owner.call("history", obj{"key": "state:drop"})["revisions"].([]any)[0].(obj)["expires"]
	mod.sees("state:gold", 100)
	mod.call("batch", obj{"writes": []obj{{"key": "state:gold", "add": 20}, {"key": "state:drop", "value": "junk"}}})
	owner.sees("state:gold", 120)
	owner.call("add", obj{"key": "state:gold", "amount": 3})

	heal := owner.cutOff(modID)
	mod.call("add", obj{"key": "state:gold", "amount": 4000})
	owner.call("member.ban", obj{"member": modID})
	heal()
	mod.until("role.changed")
	mod.refused("add", obj{"key": "state:gold", "amount": 1}, "banned", "banned")
	same(t, owner.value("state:gold"), 123)

	same(t, owner.call("member.undo", obj{"member": modID, "since_s": 600})["restored"], 2)
	same(t, []any{owner.value("state:gold"), owner.value("state:drop")}, []any{103, "apple"})
	same(t, owner.call("history", obj{"key": "state:drop"})["revisions"].([]any)[0].(obj)["expires"], end)
}

func TestSavesKeepSumsAndTheEndsOfLifetimes(t *testing.T) {
	t.Parallel()
	s := offline(t)
	c := atHome(t, s, websocket.MessageText)
	c.call("room.set_routes", obj{"routes": `route = [{prefix = "state:", channel = "durable", role = "peer", map_scope = "", author = []}]`}) // the first format can hold it
	endOf := func(key string) any {
		return c.call("history", obj{"key": key})["revisions"].([]any)[0].(obj)["expires"]
	}
	c.call("batch", obj{"writes": []obj{{"key": "state:gone", "value": 1, "ttl_s": 0.001}, {"key": "state:gold", "value": 100}}})
	c.call("add", obj{"key": "state:gold", "amount": 20})
	c.sees("state:gone", nil)
	export := func(name string) (path, text string) {
		var lines strings.Builder
		path = c.call("save.create", obj{"name": name})["path"].(string)
		_, err := node.ExportSave(t.Context(), path, &lines, node.ExportOptions{})
		check(t, err)
		return path, lines.String()
	}
	if _, text := export("plain"); !strings.Contains(text, `"format":1`) || !strings.Contains(text, `"state:gold","value":120`) || strings.Contains(text, "state:gone") {
		t.Errorf("the export is %s", text)
	}
	c.call("set", obj{"key": "state:drop", "value": "apple", "ttl_s": 3600})
	end := endOf("state:drop")
	saved, text := export("timed")
	edited := filepath.Join(t.TempDir(), "edited.jsonl")
	check(t, os.WriteFile(edited, []byte(text+`{"key":"state:gone","value":1,"expires":"2001-01-01T00:00:00Z"}`), 0o600))

	wantLoaded := func() {
		t.Helper()
		c.wantRows("list", obj{"prefix": "state:"}, "entries", "value", "apple", 120)
		same(t, endOf("state:drop"), end)
	}
	for _, path := range []string{saved, edited} {
		c.call("batch", obj{"writes": []obj{{"key": "state:drop", "value": "apple"}, {"key": "state:gold", "add": 1}, {"key": "state:gone", "value": 2}}})
		report := c.call("save.load", obj{"path": path})
		same(t, []any{report["written"], report["erased"]}, []any{2, 1})
		wantLoaded()
		same(t, c.call("save.load", obj{"path": path})["unchanged"], 2)
		same(t, c.call("save.load", obj{"path": path, "as_new": true})["written"], 2)
		wantLoaded()
	}
	c = greeted(t, offline(t), c.kind)
	c.call("save.set_starter", obj{"path": edited})
	c.call("room.enter", nil)
	wantLoaded()
	c.wantRows("history", obj{"key": "state:gone"}, "revisions", "value")
}

func TestFailoverNamesOneMarkedHost(t *testing.T) {
	t.Parallel()
	owner, mod, ownerID, modID := ownerAndMod(t, websocket.MessageText)
	setting := func(c *client, method string, params obj) []any {
		result := c.call(method, params)
		return []any{result["failover"], result["failover_host"]}
	}
	owner.refused("room.settings", obj{"failover": "host", "name": "Fort"}, "invalid", "no host")
	owner.refused("room.settings", obj{"failover": "never"}, "invalid", "any or host")
	owner.refused("room.settings", obj{"failover": "any", "host": modID}, "invalid", "only when")
	owner.refused("room.settings", obj{"host": modID}, "invalid", "not marked")
	same(t, owner.call("room.settings", nil)["name"], "Keep")
	owner.call("member.set_host", obj{"member": modID, "host": true})
	mod.refused("room.settings", obj{"failover": "host"}, "forbidden", "admin")

	same(t, setting(owner, "room.settings", obj{"failover": "host"}), []any{"host", modID})
	eventually(t, "the host has heard", func() bool { return setting(mod, "room.status", nil)[1] == modID })
	owner.refused("member.set_host", obj{"member": modID, "host": false}, "invalid", "first set failover")
	owner.call("member.set_host", obj{"member": ownerID, "host": true})
	same(t, setting(owner, "room.settings", obj{"failover": "host"}), []any{"host", modID})
	same(t, setting(owner, "room.settings", obj{"host": ownerID}), []any{"host", ownerID})
	same(t, setting(owner, "room.settings", obj{"failover": "any"}), []any{"any", nil})
	owner.wantRows("room.audit", nil, "entries", "member", nil, nil, modID, modID, modID, ownerID, modID, ownerID, nil)
}

func TestASetAsideAddIsListedByItsAmountAndCanBeAdopted(t *testing.T) {
	t.Parallel()
	owner, mod, _, modID := ownerAndMod(t, websocket.MessageText)
	mod.call("add", obj{"key": "state:gold", "amount": 5})
	owner.sees("state:gold", 5)
	heal := owner.cutOff(modID)
	mod.call("add", obj{"key": "state:gold", "amount": 30})
	owner.call("member.set_role", obj{"member": modID, "role": "read-only"})
	heal()
	same(t, mod.until("write.rejected")["key"], "state:gold")
	mod.sees("state:gold", 5)
	owner.wantRows("aside.list", nil, "writes", "added", 30)
	owner.wantRows("aside.list", nil, "writes", "erased", nil)
	owner.want("aside.adopt", obj{"all": true}, obj{"adopted": 1})
	mod.sees("state:gold", 35)
}
