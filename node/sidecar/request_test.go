package sidecar

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/worldnode/worldnode/node/internal/wire"
	"github.com/worldnode/worldnode/state/value"
)

func TestABadFrameGetsAnErrorThatNamesItsFault(t *testing.T) {
	const text, binary = websocket.MessageText, websocket.MessageBinary
	c := atHome(t, offline(t), text)
	set := func(params string) string { return `{"jsonrpc":"2.0","id":7,"method":"set","params":` + params + `}` }
	const cborSet = "\xa3\x62id\x07\x66method\x63set\x66params"
	for _, test := range []struct {
		kind      websocket.MessageType
		frame, id string
		code      int
		saying    string
	}{
		{text, ``, "null", -32700, "not JSON"},
		{text, `{"id":7`, "null", -32700, "not JSON"},
		{text, `{} {}`, "null", -32700, "one request in each frame"},
		{text, `"set"`, "null", -32600, "the frame is text"},
		{text, `[` + set(`{"key":"state:a","value":1}`) + `]`, "null", -32600, "batches are not supported"},
		{text, `{}`, "null", -32600, "names no method"},
		{text, `{"id":7,"method":5}`, "7", -32600, "names no method"},
		{text, `{"id":[7],"method":"get"}`, "null", -32600, "number or valid text"},
		{text, `{"id":"` + strings.Repeat("7", 200) + `","method":"get"}`, "null", -32600, "limit is 128"},
		{text, `{"jsonrpc":"1.0","id":7,"method":"room.status"}`, "7", -32600, `"2.0"`},
		{text, `{"room":"x","id":7,"method":"room.enter"}`, "7", -32600, `unknown member "room"`},
		{text, `{"id":7,"method":"get","method":"erase"}`, "7", -32600, `"method" twice`},
		{text, set(`["state:a",1]`), "7", -32602, "by name"},
		{text, set(`"state:a"`), "7", -32602, "must be an object, not text"},
		{text, set(`{"key":"state:a","key":"state:b","value":1}`), "7", -32602, "given twice"},
		{text, set("{\"key\":\"state:\xff\",\"value\":1}"), "7", -32602, "not valid UTF-8"},
		{text, set(`{"key":"state:\ud83d","value":1}`), "7", -32602, "surrogate"},
		{text, set(`{"key":"state:\ude00\ud83d","value":1}`), "7", -32602, "surrogate"},
		{text, set(`{"key":"state:a","value":{"$v3":[1]}}`), "7", -32602, "invalid value"},
		{text, set(`{"key":"state:a","value":` + strings.Repeat("[", 99) + strings.Repeat("]", 99) + `}`), "7", -32602, "32 levels"},
		{text, `{"id":7,"method":"list","params":{"prefix":"","limit":1e999}}`, "7", -32602, "out of range"},
		{binary, ``, "null", -32700, "not one item of CBOR"},
		{binary, set(`{}`), "null", -32700, "JSON goes in text frames"},
		{binary, "\x80", "null", -32600, "batches are not supported"},
		{binary, cborSet + "\xa2\x63key\x67state:\xff\x65value\x01", "7", -32602, "not valid UTF-8"},
		{binary, cborSet + "\xa2\x63key\x47state:a\x65value\x01", "7", -32602, "must be text, not bytes"},
		{binary, cborSet + "\xa2\x63key\x67state:a\x65value\xf7", "7", -32602, "invalid value"},
		{binary, cborSet + "\xa2\x63key\x67state:a\x65value" + strings.Repeat("\x81", 99) + "\x01", "7", -32602, "32 levels"},
	} {
		c.write(test.kind, test.frame)
		m := c.reply(test.id)
		wantError(t, m, "invalid", test.saying)
		if m.Error.Code != test.code {
			t.Errorf("%q: the code is %d, want %d", test.frame, m.Error.Code, test.code)
		}
	}
	c.want("list", obj{"prefix": ""}, obj{"entries": []any{}})
}

func TestABadCallGetsAnErrorThatNamesItsFault(t *testing.T) {
	t.Parallel()
	s := offline(t)
	writes := func(n int, v any) (all []obj) {
		for i := range n {
			all = append(all, obj{"key": fmt.Sprint("state:", i), "value": v})
		}
		return all
	}
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		c := atHome(t, s, kind)
		for _, test := range []struct {
			method         string
			params         obj
			reason, saying string
		}{
			{"room.stats", nil, "not_found", `did you mean "room.status"?`},
			{"canWrite", nil, "not_found", `did you mean "can_write"?`},
			{"set", obj{"key": "state:a"}, "invalid", `"value" is missing`},
			{"set", obj{"key": nil, "value": 1}, "invalid", `"key" must be text, not null`},
			{"set", obj{"key": "", "value": 1}, "invalid", "empty"},
			{"set", obj{"Key": "state:a", "value": 1}, "invalid", `no parameter "Key" (did you mean "key"?)`},
			{"set", obj{"key": "state:a", "value": 1, "erase": true}, "invalid", `no parameter "erase"`},
			{"set", obj{"key": strings.Repeat("k", 513), "value": 1}, "too_large", "512"},
			{"set", obj{"key": "state:a", "value": strings.Repeat("v", value.MaxSize)}, "too_large", "262144"},
			{"set", obj{"key": "state:a", "value": strings.Repeat("v", 5<<20)}, "too_large", "limit"},
			{"batch", obj{"writes": writes(4097, 1)}, "too_large", "4096"},
			{"batch", obj{"writes": writes(5, strings.Repeat("v", 200<<10))}, "too_large", "921600"},
			{"batch", obj{"writes": append(writes(1, 1), obj{"key": "state:b"})}, "invalid", `writes[1], for "state:b", has no value`},
			{"batch", obj{"writes": []obj{{"key": "state:a", "value": nil, "erase": true}}}, "invalid", "both value and erase"},
			{"batch", obj{"writes": []obj{{"key": 1, "value": 1}}}, "invalid", `"writes[0].key" must be text`},
			{"batch", obj{"writes": []any{"state:a"}}, "invalid", `"writes[0]" must be an object`},
			{"batch", obj{"writes": append(writes(1, 1), obj{"key": "player:pos:a", "value": 1})}, "invalid", "realtime key"},
			{"list", obj{"prefix": "", "limit": 1.5}, "invalid", "whole number"},
			{"list", obj{"prefix": "", "limit": -1}, "invalid", "positive"},
			{"list", obj{"prefix": "", "limit": "5"}, "invalid", "must be a number, not text"},
			{"unwatch", obj{"watch": 9}, "not_found", "no watch 9"},
			{"promote", obj{"key": "loose"}, "not_found", "no value"},
			{"can_write", obj{"key": ""}, "invalid", "empty"},
			{"map.enter", obj{"map": strings.Repeat("m", 129)}, "too_large", "128"},
			{"room.enter", obj{"room": "nowhere"}, "not_found", "nowhere"},
			{"room.create", obj{"name": "x", "routes": "[[route]]\nprefix = 1"}, "invalid", "line 2"},
			{"room.join", obj{"invite": "hello"}, "invalid", "invite"},
			{"invite.create", obj{"role": "pear"}, "invalid", `did you mean "peer"?`},
			{"invite.create", obj{"ttl_s": 1e18}, "invalid", "ttl_s"},
			{"invite.create", obj{"uses": -1}, "invalid", "uses"},
			{"node.status", obj{"all": true}, "invalid", "takes none"},
		} {
			c.refused(test.method, test.params, test.reason, test.saying)
		}
		same(t, c.reply(c.start("nothing", nil)).Error.Code, -32601)
		c.want("list", obj{"prefix": "", "limit": 5.0, "after": nil}, obj{"entries": []any{}})
		same(t, len(s.node.Rooms()), 1)
	})
}

func TestIDsAreEchoed(t *testing.T) {
	c := greeted(t, offline(t), websocket.MessageText)
	for _, id := range []string{`0`, `1.0`, `-3`, `18446744073709551617`, `""`, `"a\u00e9\"<"`, `null`} {
		c.write(c.kind, "\uFEFF"+` { "id" : `+id+` , "method" : "node.status" , "params" : [ ] } `+"\r\n")
		same(t, c.reply(id).Result["protocol"], 1)
	}
}

func TestAConnectionReadsFramesInEitherEncoding(t *testing.T) {
	s := offline(t)
	c := atHome(t, s, websocket.MessageText)
	// Self-described, and of indefinite length throughout.
	c.write(websocket.MessageBinary, "\xd9\xd9\xf7\xbf\x62id\x61x\x66method\x63set\x66params\xbf\x63key\x7f\x66state:\x64\xf0\x9f\x98\x80\xff\x65value\x9f\x01\xff\xff\xff")
	same(t, c.reply(`"x"`).Result, obj{"channel": "durable"})
	c = atHome(t, s, websocket.MessageBinary)
	c.write(websocket.MessageText, `{"id":"y","method":"get","params":{"k\u0065y":"state:\ud83d\ude00"}}`)
	same(t, c.reply(`"y"`).Result["value"], []int{1})
}

func TestARequestWithoutAnIDIsAnsweredOnlyIfRefused(t *testing.T) {
	s := offline(t)
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		c := atHome(t, s, kind)
		c.notify("set", obj{"key": "state:a", "value": 1})
		c.notify("get", obj{"key": "state:a"})
		c.notify("set", obj{"key": "state:b"})
		c.notify("batch", obj{"writes": []obj{{"key": "player:pos:a", "value": 1}}})
		c.notify("sett", obj{"key": "state:c"})
		c.notify("erase", obj{"key": strings.Repeat("k", 1<<20)})
		same(t, c.call("get", obj{"key": "state:a"})["value"], 1)
		var got [][]any
		for _, m := range c.heard {
			got = append(got, []any{m.Method, m.Params["method"], m.Params["key"], m.Params["reason"], m.Params["message"] != ""})
		}
		same(t, got, [][]any{
			{"write.rejected", "set", "state:b", "invalid", true},
			{"write.rejected", "batch", "player:pos:a", "invalid", true},
			{"write.rejected", "sett", "state:c", "not_found", true},
			{"write.rejected", "erase", strings.Repeat("k", 1024) + "…", "too_large", true},
		})
	})
}

func TestAFramePastTheLimitClosesItsConnection(t *testing.T) {
	c := atHome(t, offline(t), websocket.MessageText)
	id := c.start("set", obj{"key": "state:a", "value": 1})
	c.write(c.kind, strings.Repeat(" ", wire.MaxFrame+1<<20))
	same(t, c.result(id), obj{"channel": "durable"})
	wantError(t, c.reply("null"), "too_large", "16777216")
	c.wantClose(websocket.StatusMessageTooBig, "too_large")
}
