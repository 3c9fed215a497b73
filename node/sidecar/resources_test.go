package sidecar

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/chunk"
)

type answer struct {
	t *testing.T
	*http.Response
	body string
}

// send takes a path below Home, or with a slash below the rooms, and headers as name, value.
func send(t *testing.T, s *Server, method, path, body string, headers ...string) answer {
	t.Helper()
	if !strings.HasPrefix(path, "/") {
		path = "/" + s.node.Home().ID() + "/" + path
	}
	req, err := http.NewRequestWithContext(t.Context(), method, s.info.HTTP+"/v1/rooms"+path, strings.NewReader(body))
	check(t, err)
	req.Close = true
	req.Header.Set("Authorization", "Bearer "+s.info.Token)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	check(t, err)
	return answer{t, resp, string(got)}
}

func (a answer) is(status int) answer {
	a.t.Helper()
	if a.StatusCode != status {
		a.t.Fatalf("got %s and %.300q, want %d", a.Status, a.body, status)
	}
	return a
}

func (a answer) json() (v obj) {
	a.t.Helper()
	check(a.t, json.Unmarshal([]byte(a.body), &v))
	return v
}

func (a answer) refuses(status int, reason, saying string) {
	a.t.Helper()
	got := a.is(status).json()
	if got["data"].(obj)["reason"] != reason || !strings.Contains(got["message"].(string), saying) || a.Header.Get("ETag") != "" {
		a.t.Errorf("got %s with %v, want %s and %q", a.body, a.Header, reason, saying)
	}
}

const slab = `{"layers": [{"dim": [32, 2, 32], "palette": [{"solid": true}], "fill": 1}]}`

func TestBlobsOverHTTP(t *testing.T) {
	s := offline(t)
	const text = "<script>0123456789"
	cid := blob.Hash([]byte(text)).String()
	send(t, s, "GET", "blobs/"+cid, "").refuses(404, "not_found", cid)
	same(t, send(t, s, "POST", "blobs", text).is(200).json(), obj{"cid": cid, "size": len(text)})

	got := send(t, s, "GET", "blobs/"+cid, "").is(200)
	same(t, []string{got.body, got.Header.Get("Content-Type"), got.Header.Get("ETag")}, []string{text, "application/octet-stream", `"` + cid + `"`})
	same(t, send(t, s, "GET", "blobs/"+cid, "", "Range", "bytes=10-12").is(206).body, "234")
	same(t, send(t, s, "HEAD", "blobs/"+cid, "").is(200).ContentLength, len(text))
	send(t, s, "GET", "blobs/"+cid, "", "If-None-Match", `"other", W/"`+cid+`"`).is(304)

	send(t, s, "GET", "blobs/..%2F..%2Fidentity.key", "").refuses(400, "invalid", "not a blob's CID")
	send(t, s, "DELETE", "blobs/"+cid, "").refuses(405, "invalid", "takes GET, HEAD, not")
	send(t, s, "GET", "blobs/"+cid, "", "Authorization", "Bearer wrong").is(401)

	c := atHome(t, s, websocket.MessageText)
	c.want("blob.status", obj{"cid": cid}, obj{"held": true, "received": len(text), "size": len(text)})
	c.want("blob.collect", nil, obj{"removed": 0, "size": 0})
	c.want("blob.collect", obj{"grace_s": 0}, obj{"removed": 1, "size": len(text)})
}

func TestChunksOverHTTP(t *testing.T) {
	s := offline(t)
	const m = "maps/caf%C3%A9%2F..%3A1/"
	send(t, s, "GET", m+"manifest", "").refuses(404, "not_found", "café/..:1")
	send(t, s, "GET", m+"chunks/-1,0,2", "").refuses(404, "not_found", "empty")
	send(t, s, "GET", m+"collision/-1,0,2", "").is(404)
	same(t, send(t, s, "GET", m+"chunks", "").is(200).json(), obj{"chunks": []any{}})

	put := send(t, s, "PUT", m+"chunks/-1,0,2", "\uFEFF\r\n"+slab).is(200)
	binary := send(t, s, "GET", m+"chunks/-1,0,2", "").is(200)
	cid, tag := blob.Hash([]byte(binary.body)).String(), binary.Header.Get("ETag")
	row := obj{"coord": []int{-1, 0, 2}, "cid": cid, "size": len(binary.body)}
	same(t, []any{put.json(), put.Header.Get("ETag"), tag}, []any{row, tag, `"` + cid + `"`})
	send(t, s, "GET", m+"chunks/-1,0,2", "", "If-None-Match", tag).is(304)
	same(t, send(t, s, "GET", m+"manifest", "").is(200).json()["chunk_size"], chunk.DefaultSize)

	// What comes out in either form goes back in as the same chunk.
	asJSON := send(t, s, "GET", m+"chunks/-1,0,2", "", "Accept", "application/json").is(200).body
	same(t, send(t, s, "PUT", m+"chunks/5,0,0", asJSON).is(200).json()["cid"], cid)
	same(t, send(t, s, "PUT", m+"chunks/10,0,0", binary.body).is(200).json()["cid"], cid)
	same(t, len(send(t, s, "GET", m+"chunks", "").json()["chunks"].([]any)), 3)
	same(t, send(t, s, "GET", m+"chunks?min=-1,0,0&max=4,0,2", "").json(), obj{"chunks": []any{row}})
	same(t, send(t, s, "GET", "maps/other/chunks", "").json(), obj{"chunks": []any{}})

	shapes := send(t, s, "GET", m+"collision/-1,0,2?format=json", "").is(200)
	same(t, shapes.json()["boxes"], []any{obj{"min": []int{0, 0, 0}, "max": []int{32, 2, 32}}})
	same(t, send(t, s, "GET", m+"collision/-1,0,2", "").body[:4], "WNCL")
	send(t, s, "GET", m+"collision/-1,0,2?format=json", "", "If-None-Match", shapes.Header.Get("ETag")).is(304)
	send(t, s, "PUT", m+"chunks/-1,0,2", "{}").is(200)
	send(t, s, "GET", m+"collision/-1,0,2?format=json", "", "If-None-Match", shapes.Header.Get("ETag")).is(200)
	send(t, s, "DELETE", m+"chunks/-1,0,2", "").is(200)
	send(t, s, "GET", m+"chunks/-1,0,2", "").is(404)

	manifest := send(t, s, "PUT", m+"manifest", `{"spawn": [1, 2.5, 3]}`).is(200).json()
	same(t, send(t, s, "GET", m+"manifest", "").json(), manifest)
	send(t, s, "PUT", m+"chunks", `{"manifest": {}, "chunks": [{"coord": [0, 0, 0], "cid": "`+cid+`"}]}`).is(200)
	same(t, len(send(t, s, "GET", m+"chunks", "").json()["chunks"].([]any)), 1)

	missing := blob.Hash([]byte("elsewhere")).String()
	c := atHome(t, s, websocket.MessageText)
	c.call("set", obj{"key": "world:chunks:0:0:0", "value": obj{"$cid": missing}})
	for _, path := range []string{"chunks/0,0,0", "collision/0,0,0"} {
		send(t, s, "GET", "maps/default/"+path, "").refuses(503, "not_ready", "not here yet")
	}
	send(t, s, "GET", "maps/default/chunks/0,0,0", "", "If-None-Match", missing).is(304)
	c.refused("collision.point", obj{"at": []int{1, 1, 1}}, "not_ready", "0,0,0")
	same(t, c.call("collision.query", obj{"queries": []obj{{"kind": "point", "at": []int{1, 1, 1}}, {"kind": "point", "at": []int{99, 1, 1}}}})["results"],
		[]obj{{"not_ready": true, "missing": []int{0, 0, 0}}, {"hit": false}})
}

func TestBadRequestsAboutChunksChangeNothing(t *testing.T) {
	s := offline(t)
	send(t, s, "PUT", "maps/m/chunks/0,0,0", slab).is(200)
	before := s.node.Home().Status().Digest
	for _, bad := range []struct{ method, path, body, saying string }{
		{"PUT", "chunks/0,0,0", "", "chunk"},
		{"PUT", "chunks/0,0,0", "WNCK", "chunk"},
		{"PUT", "chunks/0,0,0", `{"layres": []}`, "layres"},
		{"PUT", "chunks/0,0,0", `{"size": 16}`, "16 m wide"},
		{"PUT", "chunks/0,0,0", `{"properties": {"a": [{"$cid": "` + blob.Hash(nil).String() + `"}]}}`, "link it from a key"},
		{"PUT", "chunks/0,0", slab, "three whole numbers"},
		{"PUT", "chunks/0,0,9999999", slab, "three whole numbers"},
		{"PUT", "manifest", `{"chunk_size": 16}`, "cannot become 16"},
		{"PUT", "manifest", `[`, "manifest"},
		{"PUT", "chunks", `{"manifest": {}}`, "missing"},
		{"PUT", "chunks", `{"manifest": {}, "chunks": [{"coord": [0, 0], "cid": "` + blob.Hash(nil).String() + `"}]}`, "chunks[0]"},
		{"GET", "chunks?min=1,1,1&max=0,0,0", "", "lower bound first"},
		{"GET", "chunks/0,0,0?format=xml", "", "json or binary"},
	} {
		send(t, s, bad.method, "maps/m/"+bad.path, bad.body).refuses(400, "invalid", bad.saying)
	}
	send(t, s, "PUT", "maps/m/manifest", strings.Repeat(" ", maxManifestBody+1)).refuses(413, "too_large", "4 MiB")
	send(t, s, "GET", "maps/"+strings.Repeat("m", 129)+"/manifest", "").refuses(413, "too_large", "128")
	send(t, s, "GET", "/nowhere/maps/m/manifest", "").refuses(404, "no_room", "nowhere")
	send(t, s, "GET", "maps/%2F/manifest", "").refuses(404, "not_found", `the map "/"`)
	same(t, s.node.Home().Status().Digest, before)
}

func TestCollisionQueriesAreAnswered(t *testing.T) {
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		s := offline(t)
		send(t, s, "PUT", "maps/default/chunks/0,0,0", slab).is(200)
		send(t, s, "PUT", "maps/default/chunks/-1,0,0", slab).is(200)
		c, me := atHome(t, s, kind), s.node.ID()
		up, landing := []int{0, 1, 0}, obj{"from": []int{-1, 10, 1}, "to": []int{-1, 0, 1}, "radius": 1}

		c.want("collision.point", obj{"at": []int{1, 1, 1}}, obj{"hit": true, "authority": me})
		c.want("collision.point", obj{"at": []int{1, 1, 1}, "map": "cave"}, obj{"hit": false, "authority": ""})
		c.want("collision.raycast", obj{"from": []int{1, 9, 1}, "to": []int{1, 3, 1}}, obj{"hit": false, "distance": 0, "authority": me})
		for _, method := range []string{"collision.sweep", "collision.slide"} {
			missed := c.call(method, obj{"from": []int{1, 9, 1}, "to": []int{4, 5, 1}, "radius": 1})
			same(t, []any{missed["hit"], missed["distance"]}, []any{false, 5})
		}
		c.want("collision.raycast", obj{"from": []int{1, 9, 1}, "to": []int{1, 0, 1}},
			obj{"hit": true, "point": []int{1, 2, 1}, "normal": up, "distance": 7, "authority": me})
		same(t, c.call("collision.overlap", obj{"at": []float64{5, 2.5, 5}, "radius": 1})["distance"], 0.5)
		same(t, c.call("collision.sweep", landing)["position"], []int{-1, 3, 1})
		slid := c.call("collision.slide", obj{"from": []int{-4, 3, 4}, "to": []int{4, 2, 4}, "radius": 0.5, "height": 2})
		same(t, []any{slid["position"].([]any)[0], slid["on_floor"], slid["on_wall"]}, []any{4, true, false})
		landing["kind"] = "Sweep"
		same(t, c.call("collision.query", obj{"queries": []obj{landing}})["results"],
			[]obj{{"hit": true, "point": []int{-1, 2, 1}, "normal": up, "distance": 7, "position": []int{-1, 3, 1}}})
		if kind == websocket.MessageText {
			c.want("collision.point", obj{"at": obj{"$v3": []int{1, 1, 1}}}, obj{"hit": true, "authority": me})
		}

		c.refused("collision.raycast", obj{"from": []int{1, 9}, "to": up}, "invalid", "three numbers")
		c.refused("collision.raycast", obj{"from": []int{0, 1e6, 0}, "to": up}, "too_large", "4096")
		c.refused("collision.sweep", obj{"from": up, "to": up, "radius": 0}, "invalid", "radius")
		c.refused("collision.query", obj{"queries": []obj{{"kind": "point", "from": up}}}, "invalid", "queries[0]")
		c.refused("collision.point", obj{"at": up, "wait_s": 61}, "invalid", "wait_s")
	})
}

func TestASlideTakesAStep(t *testing.T) {
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		s := offline(t)
		send(t, s, "PUT", "maps/default/chunks/0,0,0", slab).is(200)
		send(t, s, "PUT", "maps/default/chunks/1,0,0", `{"heightfield": {"columns": 2, "rows": 2, "heights": [2.25, 2.25, 2.25, 2.25]}}`).is(200)
		c := atHome(t, s, kind)
		slide := func(step any) obj {
			return obj{"from": []int{30, 3, 4}, "to": []int{34, 3, 4}, "radius": 0.5, "height": 2, "step": step}
		}
		for step, blocked := range map[any]bool{nil: false, 0.25: false, 0.2: true, 0: true} {
			query := slide(step)
			query["kind"] = "slide"
			inQuery := c.call("collision.query", obj{"queries": []obj{query}})["results"].([]any)[0].(obj)
			same(t, []any{c.call("collision.slide", slide(step))["on_wall"], inQuery["on_wall"]}, []any{blocked, blocked})
		}
		c.refused("collision.slide", slide(-1), "invalid", "0 for none")
		c.refused("collision.slide", slide(33), "too_large", "32 m")
	})
}

func TestClaimsAndMessagesBetweenTwoConnections(t *testing.T) {
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		s := offline(t)
		a, b, me := atHome(t, s, kind), atHome(t, s, kind), s.node.ID()
		sword := obj{"map": "", "name": "sword", "holder": me}
		a.want("claim", obj{"name": "sword"}, sword)
		same(t, b.until("claim.changed"), sword)
		b.refused("claim", obj{"name": "sword"}, "taken", "sword")
		b.want("claim.list", nil, obj{"claims": []obj{sword}})
		b.want("release", obj{"name": "sword"}, obj{"released": false})
		a.want("release", obj{"name": "sword"}, obj{"released": true})

		a.want("message.send", obj{"to": "map", "name": "boom"}, obj{"delivered": 1})
		same(t, b.until("message"), obj{"from": me, "to": "map", "map": "default", "name": "boom", "value": nil})

		// A request does not hold up what is sent behind it.
		asked := a.start("message.request", obj{"to": "room", "value": 6})
		if clock := a.call("room.clock", nil); clock["time_ms"] == nil {
			t.Errorf("room.clock gave %v", clock)
		}
		b.call("message.reply", obj{"request": b.until("message")["request"], "value": 7})
		same(t, a.result(asked), obj{"from": me, "value": 7})

		a.call("node.set_willing", obj{"willing": false})
		same(t, a.call("authority.list", nil)["authorities"].([]any)[0], obj{"map": "", "member": "", "simulator": "", "term": 1})
		a.refused("claim", obj{"name": "sword"}, "unreachable", "no authority")
		a.start("message.request", obj{"to": "room", "timeout_s": 60}) // still waiting when the server closes
	})
}
