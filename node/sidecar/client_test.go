package sidecar

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/fxamacker/cbor/v2"
	"go.uber.org/goleak"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/testnet/testenv"
)

func TestMain(m *testing.M) {
	testenv.Overlap(4)
	goleak.VerifyTestMain(m)
}

const patience = 30 * time.Second

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openNode(t testing.TB, opts node.Options) *node.Node {
	t.Helper()
	opts.Dir, opts.Loopback = t.TempDir(), true
	n, err := node.Open(opts)
	check(t, err)
	t.Cleanup(func() { check(t, n.Close()) })
	return n
}

func serve(t testing.TB, n *node.Node, opts Options) *Server {
	t.Helper()
	s, err := Start(n, opts)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func offline(t testing.TB) *Server {
	t.Helper()
	return serve(t, openNode(t, node.Options{Offline: true}), Options{})
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func inBothEncodings(t *testing.T, test func(*testing.T, websocket.MessageType)) {
	t.Run("json", func(t *testing.T) { test(t, websocket.MessageText) })
	t.Run("cbor", func(t *testing.T) { test(t, websocket.MessageBinary) })
}

type obj = map[string]any

// message is a frame from the node, with CBOR turned into what JSON would give.
type message struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Params  obj             `json:"params"`
	Result  obj             `json:"result"`
	Error   *struct {
		Code    int
		Message string
		Data    struct{ Reason string }
	} `json:"error"`
	kind websocket.MessageType
	size int
	text string
}

// client speaks the protocol with stock libraries, and shares no code with the server.
type client struct {
	t      testing.TB
	ws     *websocket.Conn
	kind   websocket.MessageType
	lastID int
	heard  []message // the notifications that came before the latest reply
}

// open connects, and reads the node's hello.
func open(t testing.TB, s *Server, kind websocket.MessageType) *client {
	t.Helper()
	return dial(t, s.Info().API, kind, nil)
}

func dial(t testing.TB, api string, kind websocket.MessageType, opts *websocket.DialOptions) *client {
	t.Helper()
	ws, _, err := websocket.Dial(t.Context(), api, opts) //nolint:bodyclose // the library closes it
	check(t, err)
	t.Cleanup(func() { _ = ws.CloseNow() })
	ws.SetReadLimit(-1)
	c := &client{t: t, ws: ws, kind: kind}
	if m := c.read(); m.text != `{"jsonrpc":"2.0","method":"hello","params":{"protocol":1}}` || m.kind != websocket.MessageText {
		t.Fatalf("the node's first frame is %s", m.text)
	}
	return c
}

func greeted(t testing.TB, s *Server, kind websocket.MessageType) *client {
	t.Helper()
	c := open(t, s, kind)
	c.want("hello", obj{"protocol": 1, "token": s.Info().Token}, obj{"member": s.Info().Member, "protocol": 1})
	return c
}

func atHome(t testing.TB, s *Server, kind websocket.MessageType) *client {
	t.Helper()
	c := greeted(t, s, kind)
	c.call("room.enter", obj{"room": "Home"})
	return c
}

func (c *client) write(kind websocket.MessageType, frame string) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	check(c.t, c.ws.Write(ctx, kind, []byte(frame)))
}

func (c *client) send(request obj) {
	c.t.Helper()
	marshal := json.Marshal
	if c.kind == websocket.MessageBinary {
		marshal = cbor.Marshal
	}
	request["jsonrpc"] = "2.0"
	frame, err := marshal(request)
	check(c.t, err)
	c.write(c.kind, string(frame))
}

func (c *client) notify(method string, params obj) {
	c.t.Helper()
	c.send(obj{"method": method, "params": params})
}

func (c *client) start(method string, params obj) (id int) {
	c.t.Helper()
	c.lastID++
	c.send(obj{"id": c.lastID, "method": method, "params": params})
	return c.lastID
}

var plainCBOR, _ = cbor.DecOptions{DefaultMapType: reflect.TypeFor[obj](), MaxNestedLevels: 64}.DecMode()

func (c *client) read() message {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	kind, frame, err := c.ws.Read(ctx)
	check(c.t, err)
	m := message{kind: kind, size: len(frame)}
	if kind == websocket.MessageBinary {
		var decoded any
		check(c.t, plainCBOR.Unmarshal(frame, &decoded))
		frame, err = json.Marshal(decoded)
		check(c.t, err)
	}
	m.text = string(frame)
	check(c.t, json.Unmarshal(frame, &m))
	if m.Version != "2.0" || kind != c.kind && m.Method != "hello" {
		c.t.Fatalf("got a %v with %.200s", kind, frame)
	}
	return m
}

// reply reads up to the next reply, which must be to that request.
func (c *client) reply(id any) message {
	c.t.Helper()
	for c.heard = nil; ; {
		switch m := c.read(); {
		case m.Method != "":
			c.heard = append(c.heard, m)
		case string(m.ID) == fmt.Sprint(id):
			return m
		default:
			c.t.Fatalf("got %.300s, want the reply to %v", m.text, id)
		}
	}
}

func (c *client) result(id int) obj {
	c.t.Helper()
	m := c.reply(id)
	if m.Result == nil {
		c.t.Fatalf("got %.300s, want a result", m.text)
	}
	return m.Result
}

func (c *client) call(method string, params obj) obj {
	c.t.Helper()
	return c.result(c.start(method, params))
}

func (c *client) want(method string, params, result obj) {
	c.t.Helper()
	same(c.t, c.call(method, params), result)
}

func (c *client) refused(method string, params obj, reason, saying string) {
	c.t.Helper()
	wantError(c.t, c.reply(c.start(method, params)), reason, saying)
}

// version returns that of a key which has a durable value.
func (c *client) version(key string) string {
	c.t.Helper()
	version, _ := c.call("get", obj{"key": key})["version"].(string)
	if version == "" {
		c.t.Fatalf("%s has no version", key)
	}
	return version
}

// until returns the next notification of that method.
func (c *client) until(method string) obj {
	c.t.Helper()
	for {
		if m := c.read(); m.Method == method {
			return m.Params
		}
	}
}

func (c *client) wantClose(status websocket.StatusCode, reason string) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	_, frame, err := c.ws.Read(ctx)
	if want := (websocket.CloseError{Code: status, Reason: reason}); err == nil || !strings.HasSuffix(err.Error(), want.Error()) {
		c.t.Fatalf("got %q and %v, want a close with %v", frame, err, want)
	}
}

func wantError(t testing.TB, m message, reason, saying string) {
	t.Helper()
	if m.Error == nil || m.Result != nil || m.Error.Data.Reason != reason || !strings.Contains(m.Error.Message, saying) {
		t.Fatalf("got %.400s, want %s saying %q", m.text, reason, saying)
	}
}

func same(t testing.TB, got, want any) {
	t.Helper()
	a, err := json.Marshal(got)
	check(t, err)
	b, err := json.Marshal(want)
	check(t, err)
	if string(a) != string(b) {
		t.Fatalf("got  %.600s\nwant %.600s", a, b)
	}
}

func methodsOf(messages []message) (names []string) {
	for _, m := range messages {
		names = append(names, m.Method)
	}
	return names
}

// viewOf returns a view of Home that bypasses the sidecar.
func viewOf(t testing.TB, s *Server) *node.View {
	t.Helper()
	v, err := s.node.NewView(node.ViewOptions{Tool: true})
	check(t, err)
	t.Cleanup(v.Close)
	check(t, v.EnterRoom(t.Context(), s.node.Home()))
	return v
}

func holds(t testing.TB, v *node.View, key string) bool {
	t.Helper()
	_, found, err := v.Get(t.Context(), key)
	check(t, err)
	return found
}
