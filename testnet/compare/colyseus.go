package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/coder/websocket"
)

// The first bytes of Colyseus's frames, and of a string of up to 255 bytes in MessagePack.
const (
	colyseusJoin = 10
	colyseusData = 13
	msgpackText  = 0xd9
)

// colyseusServer runs colyseus/server.js, whose rooms of this kind fill up in turn.
func colyseusServer(kind string) func(*trial, int) guestServer {
	return func(t *trial, _ int) guestServer {
		server := t.start(t.node, t.colyseusScript)
		var port int
		server.hear(&port)
		seat := func(_ int, position string) (*websocket.Conn, []byte) {
			socket := t.dialSocket(t.reserveSeat(port, kind))
			_, greeting, err := socket.Read(t.ctx)
			t.check(err)
			if len(greeting) == 0 || greeting[0] != colyseusJoin {
				t.failf("Colyseus answered a join with %.80q", greeting)
			}
			t.check(socket.Write(t.ctx, websocket.MessageBinary, []byte{colyseusJoin}))
			const move = 0 // the type of message, as in server.js
			return socket, append([]byte{colyseusData, move, msgpackText, byte(len(position))}, position...)
		}
		return guestServer{server, seat, func(string) func() { return func() {} }}
	}
}

// reserveSeat asks the matchmaker for a place in a room, and returns the address at which to take it.
func (t *trial) reserveSeat(port int, kind string) string {
	request, err := http.NewRequestWithContext(t.ctx, http.MethodPost, fmt.Sprintf("http://127.0.0.1:%d/matchmake/joinOrCreate/%s", port, kind), strings.NewReader("{}"))
	t.check(err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	t.check(err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.failf("Colyseus's matchmaker answered %s", response.Status)
	}
	var seat struct{ ProcessID, RoomID, SessionID string }
	t.check(json.NewDecoder(response.Body).Decode(&seat))
	return fmt.Sprintf("ws://127.0.0.1:%d/%s/%s?sessionId=%s", port, seat.ProcessID, seat.RoomID, seat.SessionID)
}
