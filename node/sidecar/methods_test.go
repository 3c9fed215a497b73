package sidecar

import (
	"os"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/routes"
)

func TestKeysAreWrittenReadAndErased(t *testing.T) {
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		s := offline(t)
		c, me := atHome(t, s, kind), s.node.ID()
		found := func(key string, v any, channel string) obj {
			result := obj{"found": true, "value": v, "channel": channel, "writer": me}
			if channel == "durable" {
				result["version"] = c.version(key)
			}
			return result
		}
		listed := func(key string, v any) []obj {
			return []obj{{"key": key, "value": v, "channel": "durable", "writer": me, "version": c.version(key)}}
		}
		c.want("get", obj{"key": "state:a"}, obj{"found": false})
		c.want("set", obj{"key": "state:a", "value": nil}, obj{"channel": "durable"})
		c.want("get", obj{"key": "state:a"}, found("state:a", nil, "durable"))
		c.want("set", obj{"key": "loose", "value": obj{"hp": 7}}, obj{"channel": "realtime"})
		c.want("promote", obj{"key": "loose"}, obj{})
		c.want("get", obj{"key": "loose"}, found("loose", obj{"hp": 7}, "durable"))
		c.want("demote", obj{"key": "loose"}, obj{})
		c.want("get", obj{"key": "loose"}, found("loose", obj{"hp": 7}, "realtime"))
		c.want("erase", obj{"key": "loose"}, obj{})
		c.want("batch", obj{"writes": []obj{{"key": "state:a", "erase": true}, {"key": "state:b", "value": nil}, {"key": "state:c", "value": "é\n"}}}, obj{})
		c.want("list", obj{"prefix": "", "limit": 1}, obj{"entries": listed("state:b", nil), "next": "state:b"})
		c.want("list", obj{"prefix": "", "after": "state:b"}, obj{"entries": listed("state:c", "é\n")})
		c.want("list", obj{"prefix": "", "limit": 1, "reverse": true}, obj{"entries": listed("state:c", "é\n"), "next": "state:c"})
		c.want("list", obj{"prefix": "", "after": "state:c", "reverse": true}, obj{"entries": listed("state:b", nil)})
		c.want("can_write", obj{"key": "state:a"}, obj{"allowed": true})
		greeted(t, s, kind).refused("can_write", obj{"key": "state:a"}, "no_room", "no room")
	})
}

func TestRoomsAreCreatedEnteredAndLeft(t *testing.T) {
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		s := offline(t)
		c, home := greeted(t, s, kind), s.node.Home().ID()
		c.refused("room.status", nil, "no_room", "no room")
		c.want("room.enter", nil, obj{"room": home, "name": "Home", "role": "owner", "map": "default"})

		const table = "[[route]]\nprefix = \"k:\"\nchannel = \"both\"\nrole = \"\"\nmap_scope = \"\"\nauthor = []\n"
		made := c.call("room.create", obj{"name": "Arena", "routes": table + strings.Repeat("# padding\n", 40_000)})
		arena := made["room"].(string)
		same(t, made, obj{"room": arena, "name": "Arena", "role": "owner", "map": "default"})
		c.want("set", obj{"key": "k:a", "value": 1}, obj{"channel": "both"})
		parsed, err := routes.Parse([]byte(table))
		check(t, err)
		c.want("room.routes", nil, obj{
			"routes":       parsed.TOML(),
			"default_role": "peer", "unrouted": "realtime", "authority_role": "peer",
			"rows": []obj{{"prefix": "k:", "channel": "both", "role": "", "map_scope": "", "author": []any{}}},
		})
		c.want("map.enter", obj{"map": "cave"}, obj{"map": "cave"})
		c.want("room.synced", nil, obj{})

		c.notify("set", obj{"key": "k:b", "value": 1})
		status := c.call("room.status", nil)
		room, err := s.node.Room(arena)
		check(t, err)
		same(t, status, obj{
			"room": arena, "name": "Arena", "role": "owner", "map": "cave", "peers": []any{},
			"digest": room.Status().Digest, "commits": 2, "expected": 0, "joining": false, "failover": "any",
			"authority": s.node.ID(), "simulator": s.node.ID(), "term": 1, "room_authority": s.node.ID(), "room_simulator": s.node.ID(),
		})
		status = c.call("room.status", obj{"room": "home"})
		same(t, []any{status["room"], status["map"]}, []any{home, nil})
		homeRow := obj{"room": home, "name": "Home", "role": "owner", "peer_count": 0, "home": true}
		c.want("room.list", nil, obj{"rooms": []obj{homeRow, {"room": arena, "name": "Arena", "role": "owner", "peer_count": 0, "last": true}}})

		c.want("room.leave", obj{"room": arena[:20]}, obj{})
		same(t, []any{methodsOf(c.heard), c.heard[0].Params}, []any{[]string{"room.changing"}, obj{"room": ""}})
		homeRow["last"] = true
		c.want("room.list", obj{"left": true}, obj{"rooms": []obj{homeRow, {"room": arena, "name": "Arena", "peer_count": 0, "left": true}}})
		c.want("room.join", obj{"invite": arena}, made)
		c.want("room.leave", obj{"room": "arena", "erase": true}, obj{})
		c.want("room.list", obj{"left": true}, obj{"rooms": []obj{homeRow}})
		c.want("node.status", nil, obj{"member": s.node.ID(), "name": "", "addrs": []any{}, "protocol": 1, "internet": false})
	})
}

func TestClientsOfTwoNodesShareARoom(t *testing.T) {
	ana := greeted(t, serve(t, openNode(t, node.Options{Name: "ana"}), Options{}), websocket.MessageText)
	bo := greeted(t, serve(t, openNode(t, node.Options{Name: "bo"}), Options{}), websocket.MessageBinary)
	anaID, boID := ana.call("node.status", nil)["member"], bo.call("node.status", nil)["member"]
	room := ana.call("room.create", obj{"name": "Arena"})["room"]
	ana.call("set", obj{"key": "state:door", "value": "open"})
	invite := ana.call("invite.create", obj{"role": "read-only", "ttl_s": 60.5, "uses": 1.0})["invite"]

	bo.want("room.join", obj{"invite": invite, "enter": false}, obj{"room": room, "name": "Arena", "role": "read-only"})
	bo.refused("get", obj{"key": "state:door"}, "no_room", "no room")
	bo.want("room.synced", obj{"room": room}, obj{})
	bo.want("room.synced", obj{"room": room, "catch_up": true, "expect": []any{anaID, boID}}, obj{})
	bo.refused("room.synced", obj{"room": room, "catch_up": true, "expect": []any{"ana"}}, "invalid", "ana")
	same(t, ana.until("peer.joined"), obj{"member": boID})
	bo.want("room.join", obj{"invite": invite}, obj{"room": room, "name": "Arena", "role": "read-only", "map": "default"})
	bo.want("get", obj{"key": "state:door"}, obj{"found": true, "value": "open", "channel": "durable", "writer": anaID, "version": ana.version("state:door")})
	ana.want("member.list", nil, obj{"members": []obj{
		{"member": anaID, "name": "ana", "role": "owner", "online": true, "host": false, "storage": 436},
		{"member": boID, "name": "bo", "role": "read-only", "online": true, "host": false, "storage": 0},
	}})

	verdict := bo.call("can_write", obj{"key": "state:door"})
	same(t, []any{verdict["allowed"], verdict["reason"]}, []any{false, "forbidden"})
	bo.refused("erase", obj{"key": "state:door"}, "forbidden", verdict["message"].(string))

	bo.call("watch", obj{"prefix": "state:"})
	bo.until("state.loaded")
	ana.call("erase", obj{"key": "state:door"})
	same(t, bo.until("state.changed"), obj{"watch": 1, "room": room, "map": "default", "changes": []obj{
		{"key": "state:door", "erased": true, "channel": "durable", "writer": anaID},
	}})
	same(t, bo.call("room.status", nil)["peers"], []any{anaID})
	ana.want("node.block", obj{"members": []any{boID}}, obj{})
	same(t, bo.until("peer.left"), obj{"member": anaID})
}

func TestEveryMethodIsDocumented(t *testing.T) {
	doc, err := os.ReadFile("../../docs/reference/protocol.md")
	check(t, err)
	for name := range methods {
		if !strings.Contains(string(doc), "\n| `"+name+"` |") {
			t.Errorf("docs/reference/protocol.md has no row for %s", name)
		}
	}
}
