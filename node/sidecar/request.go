package sidecar

import (
	"bytes"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/internal/wire"
)

const (
	maxID = 128 // bytes, as sent
	// maxEchoedKey lets a client recognise a key that was refused for its length.
	maxEchoedKey = 1024
)

type request struct {
	hasID  bool   // without one it is a notification, and gets no reply
	id     []byte // in the connection's encoding; nil is null
	method string
	params wire.Item
}

func badRequest(format string, args ...any) error {
	return codedError{codeRequest, node.ErrInvalid.Errorf(format, args...)}
}

// parseRequest takes a frame apart. With an error it still returns the id, if
// there is a usable one. lenient ignores members that JSON-RPC does not have.
func parseRequest(frame wire.Frame, answerIn wire.Encoding, lenient bool) (req request, err error) {
	message, err := frame.Encoding.Parse(frame.Data)
	switch {
	case err != nil && frame.Encoding == wire.CBOR:
		return req, codedError{codeParse, node.ErrInvalid.Errorf("the binary frame is not one item of CBOR (%w); JSON goes in text frames", err)}
	case err != nil:
		return req, codedError{codeParse, node.ErrInvalid.Errorf("the text frame is not JSON (%w); send one request in each frame", err)}
	case message.Kind() == wire.Array:
		return req, badRequest("the frame is an array, and JSON-RPC batches are not supported; send one request in each frame, or call the method batch")
	case message.Kind() != wire.Map:
		return req, badRequest("the frame is %s; a request is an object with a method", message.Kind())
	}

	var version, id, method wire.Item
	for name, member := range message.Members() {
		var slot *wire.Item
		switch name {
		case "jsonrpc":
			slot = &version
		case "id":
			slot = &id
		case "method":
			slot = &method
		case "params":
			slot = &req.params
		}
		switch {
		case slot != nil && slot.Kind() == wire.Absent:
			*slot = member
		case err != nil:
		case slot != nil:
			err = badRequest("the request has %q twice", name)
		case !lenient:
			err = badRequest("the request has the unknown member %.40q; it takes jsonrpc, id, method and params, and parameters go inside params", name)
		}
	}
	req.hasID = id.Kind() != wire.Absent
	if req.hasID {
		var idErr error
		if req.id, idErr = echoID(id, answerIn); idErr != nil {
			return req, idErr
		}
	}
	var named bool
	req.method, named = method.Text()
	switch text, _ := version.Text(); {
	case err != nil:
	case text != "2.0" && version.Kind() != wire.Absent:
		err = badRequest(`the request's jsonrpc must be the text "2.0"`)
	case !named:
		err = badRequest(`the request names no method; give one as text, such as "method": "get"`)
	}
	return req, err
}

// echoID returns an id as its reply will spell it.
func echoID(id wire.Item, in wire.Encoding) ([]byte, error) {
	_, isText := id.Text()
	switch kind := id.Kind(); {
	case id.Size() > maxID:
		return nil, badRequest("the id takes %d bytes and the limit is %d; use a shorter one", id.Size(), maxID)
	case !isText && kind != wire.Number && kind != wire.Null:
		return nil, badRequest("the id must be a number or valid text")
	}
	encoded, err := id.In(in)
	if err != nil {
		return nil, badRequest("the id cannot be echoed: %w", err)
	}
	return bytes.Clone(encoded), nil // a waiting reply must not keep its whole frame
}

// key returns what write.rejected says of a request: its key, or a batch's first, or the prefix that it erases, or "".
func (r request) key() string {
	holder := r.params
	for write := range r.params.Member("writes").Elements() {
		holder = write
		break
	}
	name := "key"
	if r.method == "erase_prefix" {
		name = "prefix"
	}
	key, _ := holder.Member(name).Text()
	return truncate(key, maxEchoedKey)
}
