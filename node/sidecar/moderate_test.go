package sidecar

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/routes"
)

// ownerAndMod returns the clients of two nodes in one room. The second is called "builder".
func ownerAndMod(t *testing.T, kind websocket.MessageType) (owner, mod *client, ownerID, modID string) {
	a, b := serve(t, openNode(t, node.Options{}), Options{}), serve(t, openNode(t, node.Options{Name: "builder"}), Options{})
	owner, mod = greeted(t, a, kind), greeted(t, b, kind)
	owner.call("room.create", obj{"name": "Keep"})
	mod.call("room.join", obj{"invite": owner.call("invite.create", obj{"role": "mod", "uses": 1})["invite"]})
	return owner, mod, a.Info().Member, b.Info().Member
}

// rows follows a listing to its end, and returns one field of each row.
func (c *client) rows(method string, params obj, list, field string) (values []any, pages int) {
	c.t.Helper()
	for id := c.start(method, params); ; pages++ {
		m := c.reply(id)
		if m.Result == nil || m.size >= maxPage {
			c.t.Fatalf("got %d bytes: %.300s", m.size, m.text)
		}
		for _, row := range m.Result[list].([]any) {
			values = append(values, row.(obj)[field])
		}
		if m.Result["next"] == nil {
			return values, pages + 1
		}
		id = c.start("next_page", obj{"next": m.Result["next"]})
	}
}

func (c *client) wantRows(method string, params obj, list, field string, want ...any) {
	c.t.Helper()
	got, _ := c.rows(method, params, list, field)
	same(c.t, got, want)
}

func TestADemotedModIsToldAndItsWriteCanBeAdopted(t *testing.T) {
	t.Parallel()
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		owner, mod, ownerID, modID := ownerAndMod(t, kind)
		key := "admin:cmd:" + ownerID + ":1"
		owner.call("set", obj{"key": key, "value": "first"})
		eventually(t, "the mod has it", func() bool { return mod.call("get", obj{"key": key})["found"] == true })
		owner.call("node.block", obj{"members": []any{modID}})
		mod.call("set", obj{"key": key, "value": "override"})
		same(t, owner.call("member.set_role", obj{"member": "Builder", "role": "peer"})["role"], "peer")
		owner.call("node.block", obj{"members": []any{}})

		same(t, mod.until("role.changed"), obj{"member": modID, "role": "peer"})
		rejected := mod.until("write.rejected")
		same(t, []any{rejected["key"], rejected["reason"]}, []any{key, "forbidden"})
		mod.wantRows("history", obj{"key": key}, "revisions", "set_aside", true, nil)
		mod.refused("aside.list", nil, "forbidden", "needs the role mod")
		owner.wantRows("aside.list", obj{"member": modID[:20]}, "writes", "value", "override")
		owner.refused("aside.adopt", nil, "invalid", "all: true")
		owner.want("aside.adopt", obj{"all": true}, obj{"adopted": 1})
		owner.wantRows("history", obj{"key": key}, "revisions", "value", "override", "first")
		owner.wantRows("room.audit", nil, "entries", "kind", "create", "invite", "admit", "set_role")
	})
}

func TestBanUndoAndUnban(t *testing.T) {
	t.Parallel()
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		owner, mod, _, modID := ownerAndMod(t, kind)
		var writes []obj
		for i := range 2000 {
			writes = append(writes, obj{"key": fmt.Sprint("state:graffiti:", i), "value": i})
		}
		mod.call("batch", obj{"writes": writes})
		eventually(t, "the owner has them", func() bool { return owner.call("get", obj{"key": "state:graffiti:0"})["found"] == true })
		mod.refused("member.ban", obj{"member": modID}, "forbidden", "needs the role admin")
		owner.refused("member.ban", obj{"member": "nobody"}, "not_found", "nobody")
		owner.want("member.ban", obj{"member": modID}, obj{"member": modID, "name": "builder", "role": "banned", "online": false, "host": false})
		same(t, mod.until("role.changed"), obj{"member": modID, "role": "banned"})
		mod.refused("set", obj{"key": "state:a", "value": 1}, "banned", "banned")

		owner.refused("member.undo", obj{"member": modID, "since_s": 0}, "invalid", "above zero")
		if keys, pages := owner.rows("member.undo", obj{"member": modID, "since_s": 600, "dry_run": true}, "changes", "key"); len(keys) != 2000 || pages < 3 {
			t.Fatalf("the dry run listed %d keys in %d pages", len(keys), pages)
		}
		owner.refused("next_page", obj{"next": "1"}, "not_found", "ask for the list again")
		same(t, owner.call("member.undo", obj{"member": modID, "since_s": 600})["restored"], 2000)
		owner.want("list", obj{"prefix": ""}, obj{"entries": []any{}})

		same(t, owner.call("member.unban", obj{"member": modID, "role": "read-only"})["role"], "read-only")
		same(t, owner.call("member.set_host", obj{"member": modID, "host": true})["host"], true)
		eventually(t, "it is back", func() bool { return mod.call("room.status", nil)["role"] == "read-only" })
	})
}

func TestInvitesSettingsAndIdentity(t *testing.T) {
	t.Parallel()
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		owner, mod, ownerID, _ := ownerAndMod(t, kind)
		id := owner.call("invite.create", obj{"ttl_s": 3600})["id"]
		owner.call("invite.create", nil)
		owner.want("invite.revoke", obj{"id": id}, obj{"id": id})
		owner.wantRows("invite.list", nil, "invites", "state", "spent", "revoked", "open")
		same(t, mod.call("room.join", mod.call("invite.way_back", nil))["role"], "mod")

		owner.refused("room.settings", obj{"name": " ", "authority_role": "mod"}, "invalid", "needs a name")
		owner.want("room.settings", nil, obj{"name": "Keep", "authority_role": "peer", "relays": []string{}, "failover": "any", "member_quota": 1 << 30})
		owner.want("room.settings", obj{"name": "Fort", "authority_role": "mod"}, obj{"name": "Fort", "authority_role": "mod", "relays": []string{}, "failover": "any", "member_quota": 1 << 30})
		owner.want("node.set_name", obj{"name": "warden"}, obj{"name": "warden"})
		owner.wantRows("member.list", nil, "members", "name", "warden", "builder")

		owner.call("set", obj{"key": "world:sky:time", "value": 1})
		table := strings.ReplaceAll(routes.DefaultText(), `map_scope = "world:sky:"`, `map_scope = ""`)
		effect := obj{"hidden": 1, "shown": 0, "examples": []obj{{"map": "default", "key": "world:sky:time"}}}
		mod.refused("room.set_routes", obj{"routes": table}, "forbidden", "needs the role admin")
		owner.refused("room.set_routes", obj{"routes": "[[route]]"}, "invalid", "line 1")
		for _, dry := range []bool{true, false} {
			owner.want("room.set_routes", obj{"routes": table, "dry_run": dry}, effect)
			same(t, owner.call("get", obj{"key": "world:sky:time"})["found"], dry)
		}

		identity := owner.call("identity.export", nil)["identity"]
		mod.refused("identity.import", obj{"identity": "nonsense"}, "invalid", "no whole identity")
		mod.refused("identity.import", obj{"identity": identity}, "taken", "another identity")
		mod.want("identity.import", obj{"identity": identity, "replace": true}, obj{"member": ownerID})
	})
}
