package sidecar

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/internal/wire"
)

const (
	// Past requestBudget the socket is not read, and past replyBudget requests are
	// not run, until the client catches up. Each counts bytes, and itemCost an item.
	requestBudget = 16 << 20
	replyBudget   = 16 << 20
	itemCost      = 128

	// closeTimeout is how long a client has to answer a close frame.
	closeTimeout = time.Second
)

// connLimits bounds the memory of one connection.
type connLimits struct{ frame, requests, replies, deferred, unanswered int }

var ownLimits = connLimits{wire.MaxFrame, requestBudget, replyBudget, maxDeferred, maxUnanswered}

// transport is one client's WebSocket: frames in, frames out, and its end.
type transport struct {
	ws     *websocket.Conn
	outbox *meteredSocket // the buffer under ws
	enc    encoder        // JSON, until the handshake has seen the client's first frame

	// connected ends when the client can no longer be told anything. The requests
	// received by then are still run.
	connected  context.Context
	disconnect context.CancelFunc

	sending sync.Mutex // keeps the parts of an event together
}

func newTransport(ws *websocket.Conn, outbox *meteredSocket, log *slog.Logger) *transport {
	ws.SetReadLimit(-1) // wire.ReadFrame has the limit
	connected, disconnect := context.WithCancel(context.Background())
	return &transport{ws: ws, outbox: outbox, enc: encoder{Encoding: wire.JSON, log: log, connected: connected}, connected: connected, disconnect: disconnect}
}

// readFirst reads the handshake's frame, which has a deadline and a limit of its own.
func (t *transport) readFirst(timeout time.Duration) (wire.Frame, error) {
	// Setting a deadline fails only on a closed socket, which the read then reports.
	_ = t.outbox.SetReadDeadline(time.Now().Add(timeout))
	frame, err := wire.ReadFrame(t.ws, maxHello)
	_ = t.outbox.SetReadDeadline(time.Time{})
	return frame, err
}

// readInto queues frames until the connection fails, and then closes the queue.
func (t *transport) readInto(requests *wire.Queue[wire.Frame], limit int) error {
	defer requests.Close()
	for {
		frame, err := wire.ReadFrame(t.ws, limit)
		if err != nil {
			return err
		}
		requests.Put(frame, cap(frame.Data)+itemCost)
	}
}

// awaitRoom waits until another message may be sent, and reports whether the client is still there.
func (t *transport) awaitRoom() bool {
	t.outbox.meter.Load().awaitSending(t.connected)
	return await(t.connected, t.outbox.Room())
}

// send never blocks, so its callers call awaitRoom first.
func (t *transport) send(message []byte) { t.sendAll([][]byte{message}) }

// sendAll is send for messages that nothing may come between.
func (t *transport) sendAll(messages [][]byte) {
	t.sending.Lock()
	defer t.sending.Unlock()
	for _, message := range messages {
		t.outbox.meter.Load().countSent(len(message))
		_ = t.enc.Send(t.ws, message) // readInto finds out that the connection is closing
	}
}

// fail sends an error, and then a close frame with its reason.
func (t *transport) fail(id []byte, status websocket.StatusCode, err error) {
	t.enc.log.Debug("closed a client's connection", "error", err)
	t.send(t.enc.errorReply(id, err))
	t.close(status, describe(err).Data.Reason)
}

func (t *transport) close(status websocket.StatusCode, reason node.Reason) {
	defer time.AfterFunc(closeTimeout, func() { hangUp(t.outbox.Conn) }).Stop()
	_ = t.ws.Close(status, string(reason)) // it is closed whether or not the client answers
	t.disconnect()
}

func (t *transport) closeNow() {
	_ = t.ws.CloseNow() // it may be closed already
	t.disconnect()
}

// await waits for done or the end of ctx, and reports whether ctx is still live.
func await(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
