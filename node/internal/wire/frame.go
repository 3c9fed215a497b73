package wire

import (
	"context"
	"errors"
	"io"

	"github.com/coder/websocket"
)

// ErrFrameTooLarge is returned by ReadFrame, which leaves the connection open so
// that the other end can be told.
var ErrFrameTooLarge = errors.New("the frame is too large")

// maxDiscard is how much more of a frame that is too large is read before it is refused.
const maxDiscard = 16 * MaxFrame

// Frame is one WebSocket message.
type Frame struct {
	Encoding Encoding
	Data     []byte
}

// ReadFrame returns the next message, of at most limit bytes. The connection's
// own read limit must be off.
func ReadFrame(ws *websocket.Conn, limit int) (Frame, error) {
	kind, r, err := ws.Reader(context.Background())
	if err != nil {
		return Frame{}, err
	}
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		_, _ = io.CopyN(io.Discard, r, maxDiscard) // a sender in mid-frame may not be able to listen
		return Frame{Encoding: Encoding(kind)}, ErrFrameTooLarge
	}
	return Frame{Encoding(kind), data}, err
}

// Send writes a message to a connection that runs over an Outbox. It does not
// block, and fails only once the connection is closing.
func (e Encoding) Send(ws *websocket.Conn, message []byte) error {
	return ws.Write(context.Background(), websocket.MessageType(e), message)
}
