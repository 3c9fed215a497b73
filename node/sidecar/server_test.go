package sidecar

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/worldnode/worldnode/node"
)

func TestBadOptionsAreRefused(t *testing.T) {
	s := offline(t)
	for _, test := range []struct {
		opts   Options
		reason error
		saying string
	}{
		{Options{Addr: strings.TrimPrefix(s.Info().HTTP, "http://")}, node.ErrTaken, "already in use"},
		{Options{Addr: "0.0.0.0:0"}, node.ErrInvalid, "not loopback"},
		{Options{Addr: ":0"}, node.ErrInvalid, "not loopback"},
		{Options{Addr: "4100"}, node.ErrInvalid, "HOST:PORT"},
		{Options{Addr: "127.0.0.1:70000"}, node.ErrInvalid, "HOST:PORT"},
		{Options{Origins: []string{"game.example"}}, node.ErrInvalid, "not an origin"},
		{Options{Origins: []string{"https://game.example/play"}}, node.ErrInvalid, "not an origin"},
	} {
		if _, err := Start(s.node, test.opts); !errors.Is(err, test.reason) || !strings.Contains(err.Error(), test.saying) {
			t.Errorf("%+v: got %v, want %v saying %q", test.opts, err, test.reason, test.saying)
		}
	}
}

// ask makes a request of s, whatever the Host header says.
func ask(t *testing.T, s *Server, method, path string, header map[string]string) (status int, reason string, _ http.Header) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, s.Info().HTTP+path, nil)
	check(t, err)
	for name, v := range header {
		req.Header.Set(name, v)
	}
	req.Host = header["Host"]
	transport := &http.Transport{}
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(req)
	check(t, err)
	defer response.Body.Close()
	var body struct{ Data struct{ Reason string } }
	if response.StatusCode >= 400 {
		check(t, json.NewDecoder(response.Body).Decode(&body))
	}
	return response.StatusCode, body.Data.Reason, response.Header
}

func TestOnlyLocalOrListedOriginsMayConnect(t *testing.T) {
	n := openNode(t, node.Options{Offline: true})
	strict := serve(t, n, Options{})
	listed := serve(t, n, Options{Origins: []string{"HTTPS://Game.example:443/", "null"}})
	anyone := serve(t, n, Options{Origins: []string{"*"}})
	remote := serve(t, n, Options{AllowRemote: true})
	for _, test := range []struct {
		s            *Server
		host, origin string
		allowed      bool
	}{
		{strict, "", "", true},
		{strict, "LocalHost:9", "http://localhost:5173", true},
		{strict, "[::1]:9", "https://[::1]", true},
		{strict, "", strict.Info().HTTP, true},
		{strict, "game.example", "", false},
		{strict, "game.example", "http://game.example", false},
		{strict, "localhost.game.example", "", false},
		{strict, "192.0.2.1", "", false},
		{strict, "", "null", false},
		{strict, "", "https://game.example", false},
		{strict, "", "http://localhost.game.example", false},
		{strict, "", "app://localhost", false},
		{listed, "", "https://game.example", true},
		{listed, "", "null", true},
		{listed, "", "http://game.example", false},
		{anyone, "", "https://other.example", true},
		{anyone, "other.example", "", false},
		{remote, "192.0.2.1:9", "http://192.0.2.1:9", true},
		{remote, "192.0.2.1:9", "http://192.0.2.2:9", false},
		{remote, "game.example", "", false},
	} {
		header := map[string]string{"Host": test.host, "Authorization": "Bearer " + test.s.Info().Token}
		if test.origin != "" {
			header["Origin"] = test.origin
		}
		plain, _, _ := ask(t, test.s, http.MethodGet, "/v1/rooms", header)
		header["Connection"], header["Upgrade"] = "Upgrade", "websocket"
		header["Sec-WebSocket-Version"], header["Sec-WebSocket-Key"] = "13", "AAAAAAAAAAAAAAAAAAAAAA=="
		upgrade, reason, _ := ask(t, test.s, http.MethodGet, "/v1", header)
		if test.allowed && (plain != 404 || upgrade != 101) || !test.allowed && (plain != 403 || upgrade != 403 || reason != "forbidden") {
			t.Errorf("Host %q, Origin %q: got %d and %d, want allowed = %v", test.host, test.origin, plain, upgrade, test.allowed)
		}
	}
}

func TestAWebSocketAtAnotherPathIsRefused(t *testing.T) {
	s := offline(t)
	for _, path := range []string{"/", "/v2"} {
		status, reason, _ := ask(t, s, http.MethodGet, path, map[string]string{"Connection": "Upgrade", "Upgrade": "WebSocket"})
		same(t, []any{status, reason}, []any{404, "not_found"})
	}
}

func TestHTTPNeedsTheToken(t *testing.T) {
	s := offline(t)
	for authorization, want := range map[string][]any{
		"":                         {401, "unauthorized"},
		"Bearer wrong":             {401, "unauthorized"},
		"Basic " + s.Info().Token:  {401, "unauthorized"},
		"bearer " + s.Info().Token: {404, "not_found"},
	} {
		status, reason, _ := ask(t, s, http.MethodGet, "/v1/rooms", map[string]string{"Authorization": authorization})
		same(t, []any{status, reason}, want)
	}
	status, _, header := ask(t, s, http.MethodOptions, "/v1/rooms", map[string]string{
		"Origin": "http://localhost:5173", "Access-Control-Request-Method": "PUT", "Access-Control-Request-Headers": "authorization",
	})
	same(t, []any{status, header.Get("Access-Control-Allow-Origin"), header.Get("Access-Control-Allow-Headers")}, []any{204, "http://localhost:5173", "authorization"})
}

func TestIdleConnectionsDoNotKeepAGameOut(t *testing.T) {
	s := offline(t)
	early := greeted(t, s, websocket.MessageText)
	idle := make([]net.Conn, maxUnauthenticated)
	for i := range idle {
		var err error
		idle[i], err = net.Dial("tcp", strings.TrimPrefix(s.Info().HTTP, "http://"))
		check(t, err)
		defer idle[i].Close()
	}
	greeted(t, s, websocket.MessageText)
	check(t, idle[0].SetReadDeadline(time.Now().Add(helloTimeout/2)))
	if _, err := idle[0].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Fatalf("the oldest idle connection read %v, want it closed", err)
	}
	early.call("node.status", nil)
}

func TestClosingTheServerTellsItsClientsAndDropsTheirRealtimeKeys(t *testing.T) {
	t.Parallel()
	s := offline(t)
	c, stranger := atHome(t, s, websocket.MessageText), open(t, s, websocket.MessageText)
	c.call("set", obj{"key": "player:pos:me", "value": 1})
	check(t, s.Close()) // though neither client is reading
	c.wantClose(websocket.StatusGoingAway, "not_ready")
	stranger.wantClose(websocket.StatusGoingAway, "not_ready")
	same(t, holds(t, viewOf(t, s), "player:pos:me"), false)
}

func TestClosingTheNodeClosesItsClients(t *testing.T) {
	s := offline(t)
	c := greeted(t, s, websocket.MessageText)
	check(t, s.node.Close())
	c.wantClose(websocket.StatusGoingAway, "not_ready")
}

func TestTheStatusFileIsOneLineThatOnlyItsOwnerReads(t *testing.T) {
	path := filepath.Join(t.TempDir(), "status.json")
	check(t, os.WriteFile(path, []byte("old"), 0o644))
	check(t, WriteStatusFile(path, Info{true, 1, "ws://127.0.0.1:4100/v1", "http://127.0.0.1:4100", "t", "m"}))
	text, err := os.ReadFile(path)
	check(t, err)
	same(t, string(text), `{"ready":true,"protocol":1,"api":"ws://127.0.0.1:4100/v1","http":"http://127.0.0.1:4100","token":"t","member":"m"}`+"\n")
	info, err := os.Stat(path)
	check(t, err)
	if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
}
