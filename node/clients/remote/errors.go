package remote

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/coder/websocket"

	"github.com/worldnode/worldnode/node/internal/wire"
	"github.com/worldnode/worldnode/state/value"
)

const codeInvalidParams = -32602

var (
	// ErrClosed is matched by every error that comes of the connection having ended, at either end.
	ErrClosed = errors.New("the connection to the node is closed")
	// ErrUnread is returned instead of waiting behind a full queue of notifications. See Client.Next.
	ErrUnread = errors.New("the call is waiting behind 32 MiB of unread notifications; call Next, on another goroutine if need be")
)

// Error is a refusal.
type Error struct {
	Code    int    // JSON-RPC's
	Message string // a sentence for a person
	Reason  string // what a program branches on, such as "forbidden"
}

func (e *Error) Error() string { return e.Message }

func decodeError(it wire.Item) error {
	var e struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
		Data    struct {
			Reason string `json:"reason"`
		} `json:"data"`
	}
	if err := it.Decode(&e); err != nil {
		return fmt.Errorf("the node sent a malformed error: %w", err)
	}
	return &Error{e.Code, e.Message, e.Data.Reason}
}

// unsendable refuses parameters as the node would have.
func unsendable(method string, err error) error {
	e := &Error{codeInvalidParams, fmt.Sprintf("the parameters of %s: %v", method, err), "invalid"}
	if errors.Is(err, value.ErrTooLarge) || errors.Is(err, wire.ErrFrameTooLarge) {
		e.Reason = "too_large"
	}
	return e
}

// refusedUpgrade returns the node's own error for a failed dial, if it sent one.
func refusedUpgrade(response *http.Response, err error) error {
	if response == nil || response.Body == nil {
		return err
	}
	body, _ := io.ReadAll(response.Body) // the library has kept only its start
	if it, parseErr := wire.JSON.Parse(body); parseErr == nil && it.Member("data").Member("reason").Kind() == wire.Text {
		return decodeError(it)
	}
	return err
}

// lost says why the connection has ended, given the last error that had no id.
func lost(err, lastWords error) error {
	closed, told := errors.AsType[websocket.CloseError](err)
	switch {
	case told && closed.Code == websocket.StatusGoingAway:
		return fmt.Errorf("%w: the node has stopped", ErrClosed)
	case told && lastWords != nil:
		err = lastWords
	}
	return fmt.Errorf("%w: %w", ErrClosed, err)
}
