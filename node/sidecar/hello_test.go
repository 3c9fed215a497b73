package sidecar

import (
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/worldnode/worldnode/node"
)

func TestARefusedHelloSaysWhy(t *testing.T) {
	s := offline(t)
	token := s.Info().Token
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		for _, test := range []struct {
			method         string
			params         obj
			reason, saying string
		}{
			{"hello", obj{"protocol": 1, "token": token + "x"}, "unauthorized", "token"},
			{"hello", obj{"protocol": 1, "token": 7}, "unauthorized", "token"},
			{"hello", obj{"protocol": 1}, "unauthorized", "token"},
			{"hello", obj{"protocol": 2, "token": token}, "protocol", "protocol 2 and this node speaks protocol 1"},
			{"hello", obj{"token": token}, "protocol", "as a number"},
			{"hello", obj{"protocol": 1, "token": token, "game": "no"}, "invalid", `"game" must be a boolean`},
			{"node.status", obj{"protocol": 1, "token": token}, "unauthorized", "first request must be hello"},
		} {
			c := open(t, s, kind)
			c.refused(test.method, test.params, test.reason, test.saying)
			c.wantClose(websocket.StatusPolicyViolation, test.reason)
		}

		c := open(t, s, kind)
		c.write(kind, "\xffGET")
		wantError(t, c.reply("null"), "protocol", "first frame must be hello")
		c.wantClose(websocket.StatusPolicyViolation, "protocol")

		c = open(t, s, kind)
		c.write(kind, strings.Repeat(" ", maxHello+1))
		wantError(t, c.reply("null"), "too_large", "first frame")
		c.wantClose(websocket.StatusMessageTooBig, "too_large")
	})
}

func TestNothingBehindARefusedHelloRuns(t *testing.T) {
	s := offline(t)
	c := open(t, s, websocket.MessageText)
	id := c.start("hello", obj{"protocol": 1, "token": "wrong"})
	c.start("room.create", obj{"name": "mine"})
	wantError(t, c.reply(id), "unauthorized", "token")
	c.wantClose(websocket.StatusPolicyViolation, "unauthorized")
	check(t, s.Close())
	same(t, len(s.node.Rooms()), 1)
}

func TestHelloAsGodotSendsIt(t *testing.T) {
	s := offline(t)
	c := open(t, s, websocket.MessageText)
	c.write(c.kind, `{"id":1.0,"jsonrpc":"2.0","method":"hello","params":{"protocol":1.0,"token":"`+s.Info().Token+`","engine":"4.6"},"trace":1}`)
	same(t, c.reply("1.0").Result, obj{"member": s.node.ID(), "protocol": 1})
	c.refused("hello", obj{"protocol": 1, "token": s.Info().Token}, "invalid", "has had its hello")
	c.refused("get", obj{"key": "a"}, "no_room", "no room")
}

func TestOnlyAGameChangesTheLastRoom(t *testing.T) {
	s := offline(t)
	game := greeted(t, s, websocket.MessageText)
	arena := game.call("room.create", obj{"name": "Arena"})["room"]
	tool := open(t, s, websocket.MessageText)
	tool.call("hello", obj{"protocol": 1, "token": s.Info().Token, "game": false})
	home := tool.call("room.enter", obj{"room": "home"})["room"]
	same(t, tool.call("room.enter", nil)["room"], arena)
	game.call("room.enter", obj{"room": "home"})
	same(t, tool.call("room.enter", nil)["room"], home)
}

func TestAClientThatSendsNoHelloIsClosed(t *testing.T) {
	t.Parallel()
	s, err := start(openNode(t, node.Options{Offline: true}), Options{}, 500*time.Millisecond)
	check(t, err)
	defer s.Close()
	prompt, silent := greeted(t, s, websocket.MessageText), open(t, s, websocket.MessageText)
	wantError(t, silent.reply("null"), "unauthorized", "no hello came")
	silent.wantClose(websocket.StatusPolicyViolation, "unauthorized")
	prompt.call("node.status", nil)
}
