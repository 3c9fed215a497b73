package sidecar

import (
	"encoding/json"
	"regexp"
	"testing"

	"github.com/coder/websocket"
	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/node/internal/wire"
)

// The other methods name files or addresses, or wait.
var fuzzable = regexp.MustCompile(`^(set|erase|erase_prefix|batch|promote|demote|get|list|can_write|watch|unwatch|history|next_page|claim|release|blob\.status|message\.(send|reply)|(collision|stream|entity)\..*)$`)

// Whatever a client sends after its hello, the node goes on answering it, and has a named reason for each refusal.
func FuzzRequest(f *testing.F) {
	for _, seed := range []obj{
		{"method": "set", "params": obj{"key": "player:pos:1", "value": obj{"$v3": []int{1, 2, 3}}}},
		{"method": "batch", "id": 1, "params": obj{"writes": []obj{{"key": "state:a", "value": 1}, {"key": "state:b", "erase": true}}}},
		{"method": "list", "id": "a", "params": obj{"prefix": "state:", "limit": 1}},
		{"method": "watch", "id": 1, "params": obj{"prefix": "player:"}},
		{"method": "collision.query", "id": 1, "params": obj{"queries": []obj{{"kind": "slide", "from": []int{0, 1, 0}, "to": []int{1, 0, 0}, "radius": 0.5}}}},
		{"method": "stream.focus", "id": 1, "params": obj{"position": []int{0, 0, 0}, "near": 1, "far": 2, "pin_tags": []string{"a"}}},
		{"method": "message.send", "id": 1, "params": obj{"to": "room", "name": "hi", "value": 1}},
		{"method": "blob.status", "id": 1, "params": obj{"cid": "bafkreihdwdcefgh4dqkjv67uzcmw7ojee6xedzdetojuzjevtenxquvyku"}},
	} {
		text, err := json.Marshal(seed)
		check(f, err)
		binary, err := cbor.Marshal(seed)
		check(f, err)
		f.Add(false, text)
		f.Add(true, binary)
	}
	c := atHome(f, offline(f), websocket.MessageText)
	f.Fuzz(func(t *testing.T, binary bool, data []byte) {
		frame := wire.Frame{Encoding: wire.JSON, Data: data}
		if binary {
			frame.Encoding = wire.CBOR
		}
		req, err := parseRequest(frame, wire.JSON, false)
		if _, known := methods[req.method]; err == nil && known && !fuzzable.MatchString(req.method) {
			return
		}
		c.t = t
		c.write(websocket.MessageType(frame.Encoding), string(data))
		c.send(obj{"id": "the next request", "method": "can_write", "params": obj{"key": "state:a"}})
		for {
			_, reply, err := c.ws.Read(t.Context())
			check(t, err)
			var m struct {
				ID    json.RawMessage
				Error *struct{ Code int }
			}
			check(t, json.Unmarshal(reply, &m))
			if m.Error != nil && m.Error.Code == codeInternal {
				t.Fatalf("got %s", reply)
			}
			if string(m.ID) == `"the next request"` {
				return
			}
		}
	})
}
