package wire

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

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
	data, err := readAll(r, limit+1)
	if len(data) > limit {
		_, _ = io.CopyN(io.Discard, r, maxDiscard) // a sender in mid-frame may not be able to listen
		return Frame{Encoding: Encoding(kind)}, ErrFrameTooLarge
	}
	return Frame{Encoding(kind), data}, err
}

// scratch holds a page of a snapshot, and so nearly any message.
var scratch = sync.Pool{New: func() any { return new([40 << 10]byte) }}

// readAll allocates once, and no more than it returns, unless there is more than scratch holds.
func readAll(r io.Reader, limit int) (data []byte, err error) {
	buf, _ := scratch.Get().(*[40 << 10]byte)
	defer scratch.Put(buf)
	n := 0
	for room := min(limit, len(buf)); n < room && err == nil; {
		var more int
		more, err = r.Read(buf[n:room])
		n += more
	}
	if err == nil {
		return io.ReadAll(io.MultiReader(bytes.NewReader(buf[:n]), io.LimitReader(r, int64(limit-n))))
	}
	if err == io.EOF { // a wrapped one is a broken connection
		err = nil
	}
	return bytes.Clone(buf[:n]), err
}

// Send writes a message to a connection that runs over an Outbox. It does not
// block, and fails only once the connection is closing.
func (e Encoding) Send(ws *websocket.Conn, message []byte) error {
	return ws.Write(context.Background(), websocket.MessageType(e), message)
}
