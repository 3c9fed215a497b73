package sidecar

import (
	"errors"
	"os"
	"reflect"

	"github.com/coder/websocket"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/internal/wire"
)

const maxHello = 16 << 10

// caller is what a handshake establishes: who is calling, and through which view.
type caller struct {
	member string
	view   *node.View
	mirror bool
	limits connLimits

	// The rest is set for a guest.
	guest *node.Guest
	room  string
	meter *meter
	// supervise runs until the connection has ended.
	supervise func(*transport)
}

// authenticator checks a hello, and opens its view.
type authenticator func(*transport, hello) (caller, error)

// handshake exchanges hellos, and fixes the transport's encoding. If it fails, it has told the client why.
func (p *port) handshake(t *transport, authenticate authenticator) (_ caller, ok bool) {
	t.send(t.enc.notification("hello", fields{"protocol": Protocol}))
	frame, err := t.readFirst(p.helloTimeout)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		t.fail(nil, websocket.StatusPolicyViolation, node.ErrUnauthorized.Errorf("no hello came within %v; send hello {protocol, token} first", p.helloTimeout))
		return caller{}, false
	case errors.Is(err, wire.ErrFrameTooLarge):
		t.enc.Encoding = frame.Encoding
		t.fail(nil, websocket.StatusMessageTooBig, node.ErrTooLarge.Errorf("the first frame has more than %d bytes; send hello {protocol, token} first", maxHello))
		return caller{}, false
	case err != nil:
		return caller{}, false
	}
	t.enc.Encoding = frame.Encoding
	var c caller
	var h hello
	req, err := parseRequest(frame, frame.Encoding, true)
	if err != nil {
		err = codedError{describe(err).Code, node.ErrProtocol.Errorf("the first frame must be hello {protocol, token}: %w", err)}
	} else if h, err = readHello(req); err == nil {
		c, err = authenticate(t, h)
	}
	if err != nil {
		t.fail(req.id, websocket.StatusPolicyViolation, err)
		return caller{}, false
	}
	p.unauthenticated.remove(t.outbox.Conn)
	t.outbox.meter.Store(c.meter)
	result := fields{"member": c.member, "protocol": Protocol}
	if c.guest != nil {
		result["guest"], result["room"] = c.guest.Credential(), c.room
	}
	if req.hasID {
		t.send(t.enc.reply(req.id, result, nil))
	}
	return c, true
}

// hello is the first request. It ignores parameters that it does not know, so
// that a later client hears that its version is wrong, whatever else its hello holds.
type hello struct{ params wire.Item }

func readHello(req request) (hello, error) {
	var version float64
	switch stated := req.params.Member("protocol"); {
	case req.method != "hello":
		return hello{}, node.ErrUnauthorized.Errorf("the first request must be hello {protocol, token}, not %.40q", req.method)
	case stated.Kind() != wire.Number || stated.Decode(&version) != nil:
		return hello{}, node.ErrProtocol.Errorf("the hello must give protocol as a number; this node speaks protocol %d", Protocol)
	case version > Protocol:
		return hello{}, node.ErrProtocol.Errorf("the client speaks protocol %v and this node speaks protocol %d; upgrade the node", version, Protocol)
	case version < Protocol:
		return hello{}, node.ErrProtocol.Errorf("the client speaks protocol %v and this node speaks protocol %d; upgrade the client", version, Protocol)
	}
	return hello{req.params}, nil
}

func (h hello) has(name string) bool {
	kind := h.params.Member(name).Kind()
	return kind != wire.Absent && kind != wire.Null
}

// text returns "" for a parameter that is missing, or is not text.
func (h hello) text(name string) string {
	text, _ := h.params.Member(name).Text()
	return text
}

// options returns what the hello asks of its view and of its replies.
func (h hello) options() (view node.ViewOptions, mirror bool, err error) {
	game := true
	for name, flag := range map[string]*bool{"game": &game, "mirror": &mirror} {
		if h.has(name) {
			if err := decodeBool(h.params.Member(name), reflect.ValueOf(flag).Elem(), name); err != nil {
				return view, false, err
			}
		}
	}
	return node.ViewOptions{Tool: !game}, mirror, nil
}

// authenticate checks a hello's token, and opens its view.
func (s *Server) authenticate(_ *transport, h hello) (caller, error) {
	if !s.isToken(h.text("token")) {
		return caller{}, node.ErrUnauthorized.Errorf("the token is missing or wrong; take it from the node's ready line or status file, where it is new at every start")
	}
	opts, mirror, err := h.options()
	if err != nil {
		return caller{}, err
	}
	view, err := s.node.NewView(opts)
	return caller{member: s.node.ID(), view: view, mirror: mirror, limits: ownLimits}, err
}
