package sidecar

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/worldnode/worldnode/node"
)

func TestPipelinedRequestsKeepTheirOrder(t *testing.T) {
	t.Parallel()
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		c := atHome(t, offline(t), kind)
		keys := []string{"state:a", "player:pos:a", "state:b"}
		first := c.lastID + 1
		const sets = 10_000
		for i := range sets {
			if c.start("set", obj{"key": keys[i%3], "value": i}); i%1000 == 0 {
				c.start("get", obj{"key": keys[i%3]})
			}
		}
		for i, id := 0, first; i < sets; i, id = i+1, id+1 {
			if c.result(id); i%1000 == 0 {
				id++
				same(t, c.result(id)["value"], i)
			}
		}
	})
}

func TestAWatchSpeaksOnlyBetweenItsReplies(t *testing.T) {
	s := offline(t)
	c, other := atHome(t, s, websocket.MessageBinary), viewOf(t, s)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	defer func() { cancel(); <-done }()
	go func() {
		defer close(done)
		for i := 0; ctx.Err() == nil; i++ {
			other.Start(ctx, node.Write{Key: "player:pos:a", Value: i})
		}
	}()
	for range 30 {
		write := c.start("set", obj{"key": "state:a", "value": 1})
		watch := c.start("watch", obj{"prefix": "player:"})
		c.result(write)
		same(t, methodsOf(c.heard), nil)
		id := c.result(watch)["watch"]
		same(t, methodsOf(c.heard), nil)
		if page := c.read().Params; page["watch"] != id || page["first"] != true || page["snapshot"] != true {
			t.Fatalf("watch %v starts with %v", id, page)
		}
		c.until("state.loaded")
		c.until("state.changed")
		c.want("unwatch", obj{"watch": id}, obj{})
	}
}

func TestMovesAreAnsweredAfterTheirSnapshots(t *testing.T) {
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		c := greeted(t, offline(t), kind)
		c.call("watch", obj{"prefix": "world:sky:"})
		enter := c.start("room.enter", nil)
		c.notify("set", obj{"key": "world:sky:sun", "value": 1})
		cave := c.start("map.enter", obj{"map": "cave"})
		back := c.start("map.enter", obj{"map": "default"})
		watch := c.start("watch", obj{"prefix": "state:"})

		c.result(enter)
		same(t, methodsOf(c.heard[:4]), []string{"room.changing", "map.changing", "state.changed", "state.loaded"})
		c.result(cave)
		heard := c.heard[len(c.heard)-4:] // the write may be told before or after the first reply
		same(t, methodsOf(heard), []string{"map.changing", "state.changed", "state.loaded", "authority.changed"})
		same(t, []any{heard[0].Params, heard[1].Params["changes"], heard[2].Params["map"]}, []any{obj{"map": "cave"}, []any{}, "cave"})
		c.result(back)
		same(t, methodsOf(c.heard), []string{"map.changing", "state.changed", "state.loaded", "authority.changed"})
		same(t, len(c.heard[1].Params["changes"].([]any)), 1)
		c.result(watch)
		same(t, methodsOf(c.heard), nil)
	})
}

func TestPagesFitInAFrame(t *testing.T) {
	t.Parallel()
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		c := atHome(t, offline(t), kind)
		c.call("map.enter", obj{"map": strings.Repeat(`"`, 128)})
		var writes []obj
		var keys []string
		for i := range 3000 {
			key, v := fmt.Sprintf("state:%04d", i), any(i)
			switch {
			case i == 1500:
				v = strings.Repeat("x", 100<<10)
			case i > 2900: // six times as large in JSON
				key, v = key+strings.Repeat("\x01", 500), strings.Repeat("\x01", 500)
			}
			writes, keys = append(writes, obj{"key": key, "value": v}), append(keys, key)
		}
		var got []string
		collect := func(m message, page any) {
			t.Helper()
			entries := page.([]any)
			if m.size >= 32<<10 && (len(entries) != 1 || entries[0].(obj)["key"] != "state:1500") {
				t.Fatalf("a page of %d entries takes %d bytes", len(entries), m.size)
			}
			for _, e := range entries {
				got = append(got, e.(obj)["key"].(string))
			}
		}

		c.call("watch", obj{"prefix": "state:"})
		c.until("state.loaded")
		c.notify("batch", obj{"writes": writes})
		for more := true; more; {
			m := c.read()
			collect(m, m.Params["changes"])
			more = m.Params["more"] == true
		}
		same(t, got, keys)

		got = nil
		c.call("watch", obj{"prefix": "state:"})
		for m := c.read(); m.Method != "state.loaded"; m = c.read() {
			same(t, []any{m.Params["snapshot"], m.Params["first"] == true, m.Params["more"]}, []any{true, got == nil, nil})
			collect(m, m.Params["changes"])
		}
		same(t, got, keys)

		got = nil
		pages, size := 0, 0
		for params := (obj{"prefix": "state:", "after": ""}); params["after"] != nil; pages++ {
			m := c.reply(c.start("list", params))
			collect(m, m.Result["entries"])
			params["after"], size = m.Result["next"], size+min(m.size, 32<<10)
		}
		same(t, got, keys)
		if size/pages < 20<<10 {
			t.Errorf("list pages hold %d bytes on average", size/pages)
		}
	})
}

func TestRequestsSentBeforeACloseTakeEffect(t *testing.T) {
	s := offline(t)
	c := greeted(t, s, websocket.MessageText)
	c.start("room.enter", nil)
	c.start("map.enter", obj{"map": "cave"})
	for i := range 2000 {
		c.start("set", obj{"key": fmt.Sprint("world:sky:", i), "value": i})
	}
	check(t, c.ws.Close(websocket.StatusNormalClosure, ""))
	check(t, s.Close())
	v := viewOf(t, s)
	same(t, holds(t, v, "world:sky:1999"), false)
	check(t, v.EnterMap(t.Context(), "cave"))
	same(t, holds(t, v, "world:sky:1999"), true)
}

func TestASlowCallAnswersPingsAndEndsWithItsClient(t *testing.T) {
	// The inviter's port passes to a listener that never answers.
	owner := openNode(t, node.Options{Listen: []string{"/ip4/127.0.0.1/tcp/0"}})
	room, err := owner.CreateRoom("Arena", node.RoomOptions{})
	check(t, err)
	invite, _, err := room.Invite(t.Context(), node.InviteOptions{})
	check(t, err)
	port := strings.Split(owner.Addrs()[0], "/")[4]
	check(t, owner.Close())
	mute, err := net.Listen("tcp", "127.0.0.1:"+port)
	check(t, err)
	defer mute.Close()

	s := serve(t, openNode(t, node.Options{}), Options{})
	c, v := atHome(t, s, websocket.MessageText), viewOf(t, s)
	c.call("set", obj{"key": "player:pos:a", "value": 1})
	c.start("room.join", obj{"invite": invite})
	c.start("set", obj{"key": "state:for-the-arena", "value": 1})
	dialled, err := mute.Accept()
	check(t, err)
	defer dialled.Close()

	c.ws.CloseRead(t.Context()) // which fails the ping if a reply comes first
	check(t, c.ws.Ping(t.Context()))
	check(t, c.ws.Close(websocket.StatusNormalClosure, ""))
	eventually(t, "the view has gone", func() bool { return !holds(t, v, "player:pos:a") })
	// A join that had timed out instead would have let this write through.
	same(t, holds(t, v, "state:for-the-arena"), false)
}

func TestAWatchRightBehindAMirrorsWritesIsAnswered(t *testing.T) {
	t.Parallel()
	s := offline(t)
	c := open(t, s, websocket.MessageText)
	c.call("hello", obj{"protocol": 1, "token": s.Info().Token, "mirror": true})
	c.call("room.enter", nil)
	for range 20 {
		for i := range 50 {
			c.start("set", obj{"key": "state:a", "value": i})
		}
		id := c.start("watch", obj{"prefix": "other:"})
		for m := c.read(); !strings.Contains(m.text, fmt.Sprintf(`"id":%d,`, id)); {
			m = c.read()
		}
		c.until("state.loaded")
	}
}
