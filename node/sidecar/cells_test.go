package sidecar

import (
	"strings"
	"testing"

	"github.com/coder/websocket"
)

const solidChunk = `{"layers": [{"name": "rock", "min": [0, 0, 0], "dim": [32, 32, 32], "palette": [{"id": 1, "solid": true}], "fill": 1}]}`

var rock, brick = obj{"id": 1, "solid": true}, obj{"id": 2, "solid": true, "color": "#aa3300ff", "properties": obj{"by": "ana"}}

func cell(x, y, z int, tile any) obj { return obj{"at": []int{x, y, z}, "tile": tile} }

func (c *client) setCells(cells ...obj) { c.call("cells.set", obj{"cells": cells}) }

// ground returns the height at which a ray from above meets a column, or nil.
func (c *client) ground(x, z float64) any {
	if hit := c.call("collision.raycast", obj{"from": []float64{x + 0.5, 60, z + 0.5}, "to": []float64{x + 0.5, -5, z + 0.5}}); hit["hit"] == true {
		return hit["point"].([]any)[1]
	}
	return nil
}

func TestCellsOverTheProtocol(t *testing.T) {
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		s := offline(t)
		send(t, s, "PUT", place, solidChunk).is(200)
		c := atHome(t, s, kind)
		same(t, c.ground(3, 3), 32)
		c.notify("cells.set", obj{"cells": []obj{cell(3, 31, 3, nil), cell(-1, 40, -1, brick)}})
		c.notify("cells.set", obj{"cells": []obj{cell(4, 31, 3, obj{"id": 3})}, "layer": "moss"})
		at := [][]int{{3, 31, 3}, {-1, 40, -1}, {4, 31, 3}, {5, 31, 3}, {999, 0, 0}}
		c.want("cells.get", obj{"at": at}, obj{"tiles": []any{nil, brick, obj{"id": 3}, rock, nil}})
		c.want("cells.get", obj{"at": at, "layer": "rock"}, obj{"tiles": []any{nil, nil, rock, rock, nil}})
		same(t, c.call("collision.point", obj{"at": []float64{3.5, 31.5, 3.5}, "wait_s": 0})["hit"], false)
		same(t, []any{c.ground(3, 3), c.ground(-1, -1)}, []any{31, 41})

		digest := s.node.Home().Status().Digest
		for _, bad := range []struct {
			cell           obj
			reason, saying string
		}{
			{cell(1<<26, 0, 0, rock), "out_of_range", "33554463"},
			{obj{"at": []float64{1e300, 0, 0}, "tile": nil}, "out_of_range", "cells[1]"},
			{obj{"at": []float64{0.5, 0, 0}, "tile": nil}, "invalid", "whole numbers"},
			{obj{"at": []int{0, 0, 0}}, "invalid", "cells[1].tile"},
			{cell(0, 0, 0, 5), "invalid", "must be a map"},
			{cell(0, 0, 0, obj{"id": 1, "soild": true}), "invalid", "soild"},
			{cell(0, 0, 0, obj{"id": 1, "shapes": []obj{{"kind": "box", "max": []int{2, 1, 1}}}}), "invalid", "from 0 to 1"},
		} {
			c.refused("cells.set", obj{"cells": []obj{cell(0, 31, 0, nil), bad.cell}}, bad.reason, bad.saying)
		}
		c.refused("cells.get", obj{"at": [][]int{{0, -1 << 30, 0}}}, "out_of_range", "outside the map")
		same(t, s.node.Home().Status().Digest, digest)
	})
}

func TestHTTPAndStreamsFollowCellEdits(t *testing.T) {
	s := offline(t)
	unedited := send(t, s, "PUT", place, solidChunk).is(200).tag()
	collision := send(t, s, "GET", "maps/default/collision/0,0,0?format=json", "").is(200).tag()
	c := atHome(t, s, websocket.MessageText)
	c.call("stream.focus", obj{"position": []int{0, 0, 0}, "near": 1, "far": 1, "payload": "json"})
	c.settle()

	c.notify("cells.set", obj{"cells": []obj{cell(0, 0, 0, nil)}})
	loaded := c.until("chunk.loaded")
	got := send(t, s, "GET", place, "", "If-None-Match", unedited).is(200)
	same(t, []any{loaded["replaced"], loaded["cid"]}, []any{true, strings.Trim(got.tag(), `"`)})
	same(t, loaded["chunk"].(obj)["layers"].([]any)[0].(obj)["cells"].([]any)[:2], []int{0, 1})
	same(t, loaded["chunk"], send(t, s, "GET", place+"?format=json", "").json())
	same(t, loaded["collision"], send(t, s, "GET", "maps/default/collision/0,0,0?format=json", "", "If-None-Match", collision).is(200).json())
	same(t, send(t, s, "GET", "blobs/"+loaded["cid"].(string), "").is(200).body, got.body)

	c.setCells(cell(32, 0, 0, brick))
	listed := send(t, s, "GET", "maps/default/chunks", "").json()["chunks"].([]any)
	same(t, []any{len(listed), listed[0].(obj)["cid"], listed[0].(obj)["size"]}, []any{2, loaded["cid"], len(got.body)})
	send(t, s, "PUT", "maps/default/manifest", `{"chunk_size": 16}`).is(400)

	// Each way of replacing a chunk drops its edits.
	send(t, s, "PUT", place, solidChunk, "If-Match", unedited).is(412)
	send(t, s, "PUT", place, solidChunk, "If-Match", got.tag()).is(200)
	same(t, send(t, s, "GET", place, "").tag(), unedited)
	send(t, s, "DELETE", "maps/default/chunks/1,0,0", "").is(200)
	send(t, s, "GET", "maps/default/chunks/1,0,0", "").is(404)
	c.setCells(cell(0, 0, 0, nil), cell(32, 0, 0, brick))
	send(t, s, "PUT", "maps/default/chunks", `{"manifest": {}, "chunks": [{"coord": [0, 0, 0], "cid": `+unedited+`}]}`).is(200)
	both := obj{"at": [][]int{{0, 0, 0}, {32, 0, 0}}}
	c.want("cells.get", both, obj{"tiles": []any{rock, nil}})
	c.setCells(cell(0, 0, 0, brick), cell(32, 0, 0, brick))
	c.call("erase", obj{"key": "world:chunks:0:0:0"})
	c.want("cells.get", both, obj{"tiles": []any{nil, brick}})
	c.call("batch", obj{"expect": []obj{{"key": "world:chunks:1:0:0", "version": ""}}, "writes": []obj{{"key": "world:chunks:1:0:0", "erase": true}}})
	c.want("cells.get", both, obj{"tiles": []any{nil, nil}})
}

func TestAPeersCellsFollowItsRoleAndCanBeUndone(t *testing.T) {
	t.Parallel()
	owner, peer, _, peerID := ownerAndMod(t, websocket.MessageText)
	owner.call("member.set_role", obj{"member": peerID, "role": "peer"})
	owner.setCells(cell(0, 0, 0, rock), cell(1, 0, 0, rock))
	eventually(t, "the owner's cells", func() bool { return peer.ground(1, 0) == 1.0 })
	for i := range 100 { // enough to spill
		peer.notify("cells.set", obj{"cells": []obj{cell(i%32, 5, i/32, brick)}})
	}
	peer.setCells(cell(0, 0, 0, nil), cell(0, 5, 0, nil))
	eventually(t, "the peer's cells", func() bool { return owner.ground(0, 0) == nil && owner.ground(3, 3) == 6.0 })

	owner.call("member.ban", obj{"member": peerID})
	same(t, owner.ground(3, 3), 6)
	owner.call("member.undo", obj{"member": peerID, "since_s": 600})
	same(t, []any{owner.ground(0, 0), owner.ground(1, 0), owner.ground(3, 3)}, []any{1, 1, nil})
}

func TestAReadOnlyMemberCannotEditCells(t *testing.T) {
	t.Parallel()
	owner, reader, _, id := ownerAndMod(t, websocket.MessageText)
	owner.call("member.set_role", obj{"member": id, "role": "read-only"})
	eventually(t, "the demotion", func() bool { return reader.call("can_write", obj{"key": "world:terrain:x"})["allowed"] == false })
	reader.refused("cells.set", obj{"cells": []obj{cell(0, 0, 0, rock)}}, "forbidden", "needs the role peer")
}
