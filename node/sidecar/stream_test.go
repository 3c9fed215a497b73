package sidecar

import (
	"fmt"
	"testing"

	"github.com/coder/websocket"
)

// settle returns the notifications up to when the stream has no backlog.
func (c *client) settle() (heard []message) {
	eventually(c.t, "the backlog to drain", func() bool {
		status := c.call("stream.status", nil)
		heard = append(heard, c.heard...)
		return status["backlog"] == 0.0
	})
	return heard
}

func TestStreamingAndEntitiesOverTheProtocol(t *testing.T) {
	s := offline(t)
	cid := send(t, s, "PUT", "maps/default/chunks/0,0,0", `{"heightfield": {"columns": 2, "rows": 2, "heights": [1, 1, 1, 1]}, "objects": [{"id": "well"}]}`).is(200).json()["cid"]
	c := atHome(t, s, websocket.MessageText)
	c.call("set", obj{"key": "world:bots:registry:wolf", "value": obj{"position": []int{1, 2, 3}}})
	c.notify("watch", obj{"prefix": "world:bots:", "window": true})
	wolf := obj{"entity": 1, "key": "world:bots:registry:wolf", "value": obj{"position": []int{1, 2, 3}}, "position": []int{1, 2, 3}, "chunk": []int{0, 0, 0}, "placed": false, "tier": "saved"}
	same(t, c.until("entity.registered"), wolf)
	watch := c.until("state.loaded")["watch"]

	c.notify("stream.focus", obj{"position": []int{40, 0, 0}, "near": 0, "far": 1, "payload": "json"})
	var far obj
	unwritten := 0
	for _, m := range c.settle() {
		if m.Method == "chunk.loaded" && m.Params["cid"] == nil {
			unwritten++
		} else if m.Method == "chunk.loaded" {
			far = m.Params
		}
	}
	terrain := far["chunk"].(obj)
	same(t, []any{unwritten, far["coord"], far["tier"], far["cid"], far["collision"], terrain["objects"], terrain["heightfield"] != nil}, []any{26, []int{0, 0, 0}, "far", cid, nil, nil, true})
	wolf["placed"], wolf["tier"] = true, "active"
	c.want("entity.list", nil, obj{"entities": []obj{wolf}})
	c.call("entity.touch", obj{"entity": 1})

	c.notify("stream.focus", obj{"position": []int{0, 0, 0}, "near": 0, "far": 1, "payload": "json"})
	near := c.until("chunk.promoted")
	same(t, []any{near["chunk"].(obj)["heightfield"], len(near["chunk"].(obj)["objects"].([]any)), len(near["collision"].(obj)["boxes"].([]any))}, []any{nil, 1, 1})
	c.settle()

	c.notify("stream.stop", nil)
	gone := c.until("state.changed")
	same(t, []any{gone["watch"], gone["changes"]}, []any{watch, []obj{{"key": wolf["key"], "erased": true, "left": true, "channel": "durable", "writer": s.node.ID()}}})
	same(t, c.until("chunk.unloaded"), obj{"coord": []int{0, 0, 0}, "tier": "near", "cid": cid})
	c.notify("map.enter", obj{"map": "cave"})
	same(t, c.until("entity.destroyed")["cause"], "map")

	c.refused("stream.focus", obj{"position": []int{0, 0, 0}, "near": 2, "far": 1}, "invalid", "near ≤ far")
	c.refused("stream.focus", obj{"position": []int{0, 0, 0}, "near": 2, "far": 100}, "too_large", "vertical")
	c.refused("stream.focus", obj{"position": []int{0, 0, 0}, "near": 0, "far": 0, "payload": "xml"}, "invalid", "binary or json")
	c.refused("entity.touch", obj{"entity": 1}, "not_found", "entity 1")
}

func TestAChunksPayloadInBinaryIsWhatHTTPGives(t *testing.T) {
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		s := offline(t)
		send(t, s, "PUT", "maps/default/chunks/0,0,0", slab).is(200)
		c := atHome(t, s, kind)
		c.notify("stream.focus", obj{"position": []int{0, 0, 0}, "near": 0, "far": 0, "payload": "binary"})
		loaded := c.until("chunk.loaded")
		for field, path := range map[string]string{"chunk": "chunks", "collision": "collision"} {
			var want any = []byte(send(t, s, "GET", "maps/default/"+path+"/0,0,0", "").body)
			if kind == websocket.MessageText {
				want = obj{"$bytes": want}
			}
			same(t, loaded[field], want)
		}
	})
}

func TestPipelinedStreamCallsTakeEffectInOrder(t *testing.T) {
	t.Parallel()
	c := atHome(t, offline(t), websocket.MessageText)
	focus := obj{"position": []int{0, 0, 0}, "near": 0, "far": 0}
	c.notify("stream.focus", focus)
	c.settle()
	for round := range 50 {
		for range 1 + round%3 {
			c.notify("stream.stop", nil)
			c.notify("stream.focus", focus)
		}
		if heard := methodsOf(c.settle()); len(heard) < 2 || heard[0] != "chunk.unloaded" || heard[len(heard)-1] != "chunk.loaded" {
			t.Fatalf("a stop and a focus gave %v", heard)
		}
		c.notify("set", obj{"key": fmt.Sprint("world:bots:registry:", round), "value": 1})
		same(t, len(c.call("entity.list", nil)["entities"].([]any)), round+1)
	}
}
