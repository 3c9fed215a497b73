package sidecar

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/internal/wire"
)

// The other methods name files or addresses, or wait.
var fuzzable = regexp.MustCompile(`^(set|add|erase|erase_prefix|batch|promote|demote|get|list|can_write|watch|unwatch|history|next_page|claim|release|blob\.status|message\.(send|reply)|(cells|collision|realtime|stream|entity)\..*)$`)

// Whatever a client sends after its hello, the node goes on answering it, and has a named reason for each refusal.
func FuzzRequest(f *testing.F) {
	for _, seed := range []obj{
		{"method": "set", "params": obj{"key": "player:pos:1", "value": obj{"$v3": []int{1, 2, 3}}}},
		{"method": "batch", "id": 1, "params": obj{"writes": []obj{{"key": "state:a", "value": 1}, {"key": "state:b", "erase": true}}}},
		{"method": "batch", "id": 1, "params": obj{"writes": []obj{{"key": "state:n", "add": 1, "max": 9}, {"key": "state:b", "value": 1, "ttl_s": 5}}, "expect": []obj{{"key": "state:c", "version": ""}}}},
		{"method": "add", "id": 1, "params": obj{"key": "state:n", "amount": -1, "min": 0}},
		{"method": "erase_prefix", "id": 1, "params": obj{"prefix": "state:"}},
		{"method": "cells.set", "id": 1, "params": obj{"layer": "a", "cells": []obj{{"at": []int{4, 0, -2}, "tile": obj{"id": 7, "solid": true}}}}},
		{"method": "cells.get", "id": 1, "params": obj{"at": [][]int{{4, 0, -2}}}},
		{"method": "realtime.focus", "id": 1, "params": obj{"position": []int{0, 0, 0}, "radius": 5}},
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

// No first frame opens a view without the token, and each refusal of a hello has a named reason.
func FuzzHello(f *testing.F) {
	for _, params := range []obj{{"protocol": 1, "token": "wrong", "game": false, "mirror": true}, {"protocol": 2.5, "guest": "a", "invite": "wn1", "name": nil}} {
		seed := obj{"jsonrpc": "2.0", "id": 1, "method": "hello", "params": params}
		text, err := json.Marshal(seed)
		check(f, err)
		binary, err := cbor.Marshal(seed)
		check(f, err)
		f.Add(false, text)
		f.Add(true, binary)
	}
	s := offline(f)
	f.Fuzz(func(t *testing.T, binary bool, data []byte) {
		frame := wire.Frame{Encoding: wire.JSON, Data: data}
		if binary {
			frame.Encoding = wire.CBOR
		}
		req, err := parseRequest(frame, frame.Encoding, true)
		if err != nil {
			return
		}
		h, err := readHello(req)
		if err == nil {
			_, _, err = h.options()
		}
		if err == nil {
			_, err = s.authenticate(nil, h)
		}
		if err == nil || node.ReasonOf(err) == "" {
			t.Fatalf("the answer is %v", err)
		}
	})
}

// Whatever the path, the headers and the body, the HTTP API does not fail, and names the reason of each refusal.
func FuzzHTTP(f *testing.F) {
	const chunk = `{"layers":[{"dim":[2,2,2],"fill":1,"palette":[{"solid":true}]}]}`
	f.Add("PUT", "maps/m/chunks/0,-1,2", "If-None-Match: *", chunk)
	f.Add("GET", "maps/m/chunks/0,-1,2", "Accept: application/json;q=0.5, */*;q=0\r\nRange: bytes=1-", "")
	f.Add("GET", "maps/%2F/collision/0,-1,2?format=json", `If-None-Match: W/"a", b`, "")
	f.Add("GET", "maps/m/chunks?min=0,-1,0&max=1,1,2", "If-Match: *", "")
	f.Add("PUT", "maps/m/manifest", "Content-Type: application/json", `{"chunk_size": 16, "spawn": [0, 1, 0]}`)
	f.Add("PUT", "maps/n/chunks", "Accept: */*", `{"manifest": {}, "chunks": [{"coord": [0,0,0], "cid": "bafkreihdwdcefgh4dqkjv67uzcmw7ojee6xedzdetojuzjevtenxquvyku"}]}`)
	f.Add("DELETE", "maps/m/chunks/0,-1,2", `If-Match: "x"`, "")
	s := offline(f)
	f.Fuzz(func(t *testing.T, method, path, headers, body string) {
		text := fmt.Sprintf("%s /v1/rooms/Home/%s HTTP/1.1\r\nContent-Length: %d\r\n%s\r\n\r\n%s", method, path, len(body), headers, body)
		r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(text)))
		if err != nil {
			return
		}
		w := httptest.NewRecorder()
		s.serveResource(w, r, s.findRoom)
		if w.Code < http.StatusBadRequest || w.Code == http.StatusRequestedRangeNotSatisfiable { // which package http words
			return
		}
		var refusal struct{ Data struct{ Reason string } }
		if json.Unmarshal(w.Body.Bytes(), &refusal) != nil || refusal.Data.Reason == "" || w.Code == http.StatusInternalServerError {
			t.Fatalf("got %d and %s", w.Code, w.Body)
		}
	})
}
