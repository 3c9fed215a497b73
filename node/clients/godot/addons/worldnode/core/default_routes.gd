extends RefCounted
## The node's default route table, which the game goes by until a room has sent its own.

const TABLE: Dictionary = {
	"default_role": "peer",
	"unrouted": "realtime",
	"rows": [
		{"prefix": "world:settings:", "channel": "durable", "role": "admin", "map_scope": "", "author": []},
		{"prefix": "world:terrain:", "channel": "durable", "role": "peer", "map_scope": "world:terrain:", "author": ["world:terrain:edit:"]},
		{"prefix": "world:sky:", "channel": "durable", "role": "peer", "map_scope": "world:sky:", "author": []},
		{"prefix": "world:objects:", "channel": "durable", "role": "peer", "map_scope": "world:objects:", "author": ["world:objects:"]},
		{"prefix": "world:assets:", "channel": "durable", "role": "peer", "map_scope": "", "author": []},
		{"prefix": "world:starter:", "channel": "durable", "role": "admin", "map_scope": "world:starter:", "author": []},
		{"prefix": "world:level:", "channel": "durable", "role": "peer", "map_scope": "world:level:", "author": ["world:level:"]},
		{"prefix": "world:creatures:registry:", "channel": "durable", "role": "mod", "map_scope": "world:creatures:", "author": [], "entity_positions": "world:creatures:pos:"},
		{"prefix": "world:creatures:pos:", "channel": "realtime", "role": "", "map_scope": "world:creatures:", "author": [], "on_leave": "keep"},
		{"prefix": "world:bots:registry:", "channel": "durable", "role": "mod", "map_scope": "world:bots:", "author": [], "authority": true, "entity_positions": "world:bots:pos:"},
		{"prefix": "world:bots:pos:", "channel": "realtime", "role": "", "map_scope": "world:bots:", "author": [], "on_leave": "keep"},
		{"prefix": "room:bots:registry:", "channel": "durable", "role": "mod", "map_scope": "", "author": [], "authority": true, "entity_positions": "room:bots:pos:"},
		{"prefix": "room:bots:pos:", "channel": "realtime", "role": "", "map_scope": "", "author": [], "on_leave": "keep"},
		{"prefix": "player:pos:", "channel": "realtime", "role": "", "map_scope": "", "author": [], "personal": true},
		{"prefix": "player:state:", "channel": "realtime", "role": "", "map_scope": "", "author": [], "personal": true},
		{"prefix": "player:map:", "channel": "realtime", "role": "", "map_scope": "", "author": [], "personal": true},
		{"prefix": "world:players:", "channel": "durable", "role": "peer", "map_scope": "world:players:", "author": ["world:players:"]},
		{"prefix": "presence:", "channel": "durable", "role": "peer", "map_scope": "", "author": [], "personal": true},
		{"prefix": "state:", "channel": "durable", "role": "peer", "map_scope": "", "author": []},
		{"prefix": "admin:cmd:", "channel": "durable", "role": "peer", "map_scope": "", "author": ["admin:cmd:"]},
		{"prefix": "admin:result:", "channel": "durable", "role": "peer", "map_scope": "", "author": []},
		{"prefix": "world:chunks:", "channel": "durable", "role": "mod", "map_scope": "world:chunks:", "author": []},
	],
}
