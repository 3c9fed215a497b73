package sidecar

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/worldnode/worldnode/node"
)

// playRounds has one client write in both channels, and another see each write.
func playRounds(t *testing.T, s *Server) {
	t.Helper()
	a, b := atHome(t, s, websocket.MessageText), atHome(t, s, websocket.MessageBinary)
	b.call("watch", obj{"prefix": "state:turn"})
	b.until("state.loaded")
	for round := range 5 {
		a.call("set", obj{"key": "state:turn", "value": round})
		same(t, b.until("state.changed")["changes"].([]any)[0].(obj)["value"], round)
		a.call("set", obj{"key": "player:pos:a", "value": round})
		same(t, b.call("get", obj{"key": "player:pos:a"})["found"], true)
	}
	send(t, s, "PUT", "maps/m/chunks/0,0,0", slab).is(200)
}

func TestAClientThatFloodsDoesNotStarveOthers(t *testing.T) {
	for name, frame := range map[string]string{
		"realtime writes": `{"method": "set", "params": {"key": "player:pos:%d", "value": 1}}`,
		"durable writes":  `{"method": "set", "params": {"key": "state:flood:%d", "value": 1}}`,
		"unread replies":  `{"id": %d, "method": "room.routes"}`,
		"unread messages": `{"method": "message.send", "params": {"to": "simulator", "value": %d}}`,
		"nonsense":        `{%d`,
	} {
		t.Run(name, func(t *testing.T) {
			s := offline(t)
			flooder := atHome(t, s, websocket.MessageText)
			flooder.call("map.enter", obj{"map": "apart"}) // where its messages come back to it alone
			ctx, stop := context.WithCancel(t.Context())
			var flooding sync.WaitGroup
			var sent atomic.Int64
			flooding.Go(func() {
				for flooder.ws.Write(ctx, websocket.MessageText, fmt.Appendf(nil, frame, sent.Add(1)%1000)) == nil && ctx.Err() == nil {
					continue
				}
			})
			defer flooding.Wait()
			defer stop()
			eventually(t, "the flood is under way", func() bool { return sent.Load() > 5000 })
			playRounds(t, s)
		})
	}
}

// stall starts a request, and sends none of its body.
func stall(t *testing.T, s *Server, size int) net.Conn {
	t.Helper()
	socket, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(s.info.HTTP, "http://"))
	check(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	check(t, socket.SetDeadline(time.Now().Add(patience)))
	_, err = fmt.Fprintf(socket, "PUT /v1/rooms/%s/maps/m/chunks/1,0,0 HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n",
		s.node.Home().ID(), s.info.Token, size)
	check(t, err)
	return socket
}

func TestClientsThatStallDoNotStarveOthers(t *testing.T) {
	t.Parallel()
	s := offline(t)
	halfFrame, err := atHome(t, s, websocket.MessageText).ws.Writer(t.Context(), websocket.MessageText)
	check(t, err)
	_, err = halfFrame.Write(make([]byte, 1<<20))
	check(t, err)
	const stalled = 2 * maxLargeBodies
	for range stalled {
		stall(t, s, 2*largeBody)
	}
	eventually(t, "the requests have arrived", func() bool { return s.limiter.inFlight.Load() == stalled && len(s.limiter.large) == maxLargeBodies })
	playRounds(t, s)

	s.limiter.inFlight.Add(maxHTTPRequests)
	send(t, s, "GET", "maps/m/manifest", "").refuses(503, "not_ready", "512 HTTP requests")
}

func TestAStalledBodyGivesUpItsPlace(t *testing.T) {
	t.Parallel()
	s, err := start(openNode(t, node.Options{Offline: true}), Options{}, 500*time.Millisecond)
	check(t, err)
	defer s.Close()
	var socket net.Conn
	for range maxLargeBodies {
		socket = stall(t, s, 2*largeBody)
	}
	eventually(t, "the requests have arrived", func() bool { return len(s.limiter.large) == maxLargeBodies })
	send(t, s, "PUT", "maps/m/chunks/0,0,0", slab+strings.Repeat(" ", largeBody)).is(200)

	resp, err := http.ReadResponse(bufio.NewReader(socket), nil)
	check(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	check(t, err)
	answer{t, resp, string(body)}.refuses(400, "invalid", "stopped arriving")
}

// Each of these is cheap to send, and would take gigabytes or hours to read in the obvious way.
func TestInputThatIsDearToReadIsRefused(t *testing.T) {
	t.Parallel()
	s := offline(t)
	nulls := strings.Repeat("null,", 1_500_000) + "null"
	for _, list := range []string{`"layers": [%s]`, `"\u006fbjects": [%s]`, `"layers": [{"min": [0, 0, 0], "name": "cells", "palette": [%s]}]`} {
		send(t, s, "PUT", "maps/m/chunks/0,0,0", "{"+fmt.Sprintf(list, nulls)+"}").refuses(413, "too_large", "64 MiB")
	}
	send(t, s, "PUT", "maps/m/chunks", `{"manifest": {}, "chunks": [`+nulls+`]}`).refuses(413, "too_large", "262144 chunks")

	c, base58 := atHome(t, s, websocket.MessageText), "z"+strings.Repeat("2", 4<<20)
	c.refused("blob.status", obj{"cid": base58}, "invalid", "not a blob's CID")
	c.refused("room.status", obj{"room": base58}, "not_found", "")

	var rays []obj
	for i := range node.MaxQueries {
		rays = append(rays, obj{"kind": "raycast", "from": []int{0, 100 * i, 0}, "to": []int{4000, 100 * i, 0}})
	}
	c.refused("collision.query", obj{"queries": rays}, "too_large", "262144 chunks")
}
