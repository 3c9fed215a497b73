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
}

// handshake exchanges hellos, and fixes the transport's encoding. If it fails, it has told the client why.
func (s *Server) handshake(t *transport) (_ caller, ok bool) {
	t.send(t.enc.notification("hello", fields{"protocol": Protocol}))
	frame, err := t.readFirst(s.helloTimeout)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		t.fail(nil, websocket.StatusPolicyViolation, node.ErrUnauthorized.Errorf("no hello came within %v; send hello {protocol, token} first", s.helloTimeout))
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
	req, err := parseRequest(frame, frame.Encoding, true)
	if err != nil {
		err = codedError{describe(err).Code, node.ErrProtocol.Errorf("the first frame must be hello {protocol, token}: %w", err)}
	} else {
		c, err = s.authenticate(req)
	}
	if err != nil {
		t.fail(req.id, websocket.StatusPolicyViolation, err)
		return caller{}, false
	}
	s.unauthenticated.remove(t.outbox.Conn)
	if req.hasID {
		t.send(t.enc.reply(req.id, fields{"member": c.member, "protocol": Protocol}, nil))
	}
	return c, true
}

// authenticate checks a hello, and opens its view. It ignores parameters that it does not know, so
// that a later client hears that its version is wrong, whatever else its hello holds.
func (s *Server) authenticate(req request) (c caller, err error) {
	var version float64
	switch stated := req.params.Member("protocol"); {
	case req.method != "hello":
		return c, node.ErrUnauthorized.Errorf("the first request must be hello {protocol, token}, not %.40q", req.method)
	case stated.Kind() != wire.Number || stated.Decode(&version) != nil:
		return c, node.ErrProtocol.Errorf("the hello must give protocol as a number; this node speaks protocol %d", Protocol)
	case version > Protocol:
		return c, node.ErrProtocol.Errorf("the client speaks protocol %v and this node speaks protocol %d; upgrade the node", version, Protocol)
	case version < Protocol:
		return c, node.ErrProtocol.Errorf("the client speaks protocol %v and this node speaks protocol %d; upgrade the client", version, Protocol)
	}
	if token, _ := req.params.Member("token").Text(); !s.isToken(token) {
		return c, node.ErrUnauthorized.Errorf("the token is missing or wrong; take it from the node's ready line or status file, where it is new at every start")
	}
	game := true
	for name, flag := range map[string]*bool{"game": &game, "mirror": &c.mirror} {
		if stated := req.params.Member(name); stated.Kind() != wire.Absent && stated.Kind() != wire.Null {
			if err := decodeBool(stated, reflect.ValueOf(flag).Elem(), name); err != nil {
				return c, err
			}
		}
	}
	c.member = s.node.ID()
	c.view, err = s.node.NewView(node.ViewOptions{Tool: !game})
	return c, err
}
