package sidecar

import (
	"fmt"
	"testing"

	"github.com/coder/websocket"
)

func TestErasingAPrefixAndCompactingOverTheProtocol(t *testing.T) {
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		c := atHome(t, offline(t), kind)
		for i := range 20 {
			c.notify("set", obj{"key": fmt.Sprint("state:junk:", i), "value": i})
		}
		c.notify("set", obj{"key": "state:kept", "value": 1})
		c.notify("set", obj{"key": "loose:a", "value": 1, "channel": "durable"})
		c.notify("erase_prefix", obj{"prefix": "state:junk:"})
		c.notify("erase_prefix", obj{"prefix": "loose:"})
		c.want("set", obj{"key": "loose:a", "value": 2}, obj{"channel": "realtime"})
		same(t, c.call("get", obj{"key": "loose:a"})["value"], 2)
		before := c.call("list", obj{"prefix": "state:"})
		same(t, len(before["entries"].([]any)), 1)

		c.refused("erase_prefix", obj{"prefix": ""}, "invalid", "every key")
		c.refused("erase_prefix", obj{"key": "state:"}, "invalid", "prefix")
		c.notify("erase_prefix", obj{"prefix": "world:objects::"})
		same(t, c.until("write.rejected")["key"], "world:objects::")

		c.want("room.compact", obj{}, obj{})
		c.want("list", obj{"prefix": "state:"}, before)
		c.refused("room.compact", obj{"room": "Nowhere"}, "not_found", "Nowhere")
	})
}
