package frozen

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/node/sidecar"
)

// wire is a bare connection to a sidecar, with none of this build's client in it.
type wire struct {
	token    string
	send     func(frame []byte)
	received chan []byte
}

// serve starts a node a minute after the release made its files, since history and invites expire.
func (r release) serve(t *testing.T, opts node.Options) (*node.Node, sidecar.Info) {
	since := time.Since(must(time.Parse(time.RFC3339, strings.TrimSpace(read(r.path("time.txt")))))) - time.Minute
	opts.Loopback, opts.Clock = true, func() time.Time { return time.Now().Add(-since) }
	n, err := node.Open(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { check(n.Close()) })
	server := must(sidecar.Start(n, sidecar.Options{}))
	t.Cleanup(func() { check(server.Close()) })
	return n, server.Info()
}

func isCBOR(frame []byte) bool { return frame[0] != '{' }

func dialSocket(t *testing.T, info sidecar.Info) *wire {
	socket, _, err := websocket.Dial(t.Context(), info.API, nil) //nolint:bodyclose // the socket has it
	check(err)
	socket.SetReadLimit(1 << 20)
	w := &wire{token: info.Token, received: make(chan []byte), send: func(frame []byte) {
		kind := websocket.MessageText
		if isCBOR(frame) {
			kind = websocket.MessageBinary
		}
		check(socket.Write(t.Context(), kind, frame))
	}}
	go func(ctx context.Context) {
		defer close(w.received)
		for {
			kind, frame, err := socket.Read(ctx)
			if err != nil || isCBOR(frame) != (kind == websocket.MessageBinary) {
				return
			}
			w.received <- frame
		}
	}(t.Context())
	t.Cleanup(func() {
		_ = socket.CloseNow()  // the test's end may have closed it
		for range w.received { // until the reader has gone
		}
	})
	return w
}

// dialHTTP spells each request and answer as a JSON frame.
func dialHTTP(t *testing.T, info sidecar.Info) *wire {
	received := make(chan []byte, 1)
	return &wire{token: info.Token, received: received, send: func(frame []byte) {
		var call struct {
			Method string
			Params struct {
				Path, Body string
				Headers    map[string]string
			}
		}
		check(json.Unmarshal(frame, &call))
		req := must(http.NewRequestWithContext(t.Context(), call.Method, info.HTTP+"/v1/rooms/"+roomName+"/"+call.Params.Path, strings.NewReader(call.Params.Body)))
		req.Header.Set("Authorization", "Bearer "+info.Token)
		for name, text := range call.Params.Headers {
			req.Header.Set(name, text)
		}
		resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
		check(err)
		defer resp.Body.Close()
		body, answer := must(io.ReadAll(resp.Body)), map[string]any{"status": resp.StatusCode}
		for _, name := range []string{"Content-Type", "Content-Range", "ETag", "Allow"} {
			if text := resp.Header.Get(name); text != "" {
				answer[name] = text
			}
		}
		if answer["Content-Type"] == "application/json" {
			answer["json"] = json.RawMessage(bytes.TrimSpace(body))
		} else {
			answer["hex"] = hex.EncodeToString(body)
		}
		received <- must(json.Marshal(answer))
	}}
}

// dialClient connects this build's client, for the tests that are about what a folder holds.
func dialClient(t *testing.T, info sidecar.Info) *remote.Client {
	client := must(remote.Dial(t.Context(), info.API, info.Token, remote.Options{}))
	t.Cleanup(func() { check(client.Close()) })
	return client
}

func listAll(t *testing.T, client *remote.Client, prefix string) (all []remote.Entry) {
	for after := ""; ; {
		page, next, err := client.List(t.Context(), prefix, after, 0)
		check(err)
		if all, after = append(all, page...), next; next == "" {
			return all
		}
	}
}
