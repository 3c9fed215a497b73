package sidecar

import (
	"errors"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/node/internal/wire"
)

// lingerTimeout is how long a client has to finish reading or sending before a fatal error.
const lingerTimeout = 5 * time.Second

// serveConn wires up the parts of one connection, and returns once it is closed and their goroutines have ended.
//
//	transport ──> dispatcher ──> handler(session)
//	    ^             │ replies
//	    └──────── sequencer <── notifier <── the view's events
//
// Each part has a goroutine, with a bounded queue before it, so that neither a slow call nor a slow client holds up
// what does not depend on it. The transport, for one, goes on answering pings during a join.
func (p *port) serveConn(t *transport, authenticate authenticator) {
	var background, calls sync.WaitGroup
	defer background.Wait()
	defer t.closeNow()
	t.enc.redactor = p.redactor
	background.Go(func() {
		select {
		case <-p.closing:
			t.close(websocket.StatusGoingAway, node.ErrNotReady)
		case <-t.connected.Done():
		}
	})
	client, ok := p.handshake(t, authenticate)
	if !ok {
		return
	}
	defer client.view.Close()
	if client.supervise != nil {
		background.Go(func() { client.supervise(t) })
	}

	out := newSequencer(t.connected, t, t.enc, client.view, client.limits.replies)
	events := &notifier{enc: t.enc, out: out}
	d := newDispatcher(t.connected, out, client, &session{
		node: p.node, guest: client.guest, view: client.view, member: client.member, enc: t.enc, pager: &pager{enc: t.enc}, events: events,
	})
	requests := wire.NewQueue[wire.Frame](client.limits.requests)

	background.Go(func() { sendEvents(t, client, events) })
	calls.Go(func() { d.run(requests) })
	calls.Go(out.run)
	err := t.readInto(requests, client.limits.frame)
	if !errors.Is(err, wire.ErrFrameTooLarge) {
		t.disconnect()
		calls.Wait()
		return
	}
	// The requests before that frame are answered first, if the client reads in time.
	defer time.AfterFunc(lingerTimeout, t.disconnect).Stop()
	calls.Wait()
	t.fail(nil, websocket.StatusMessageTooBig, node.ErrTooLarge.Errorf("a frame has more than %d bytes, which is the limit; split what it holds", client.limits.frame))
}

// sendEvents takes an event from the view only when the transport has room for it. That backpressure
// leaves a slow client's backlog with the view, where it is bounded.
func sendEvents(t *transport, client caller, events *notifier) {
	for t.awaitRoom() {
		e, err := client.view.Next(t.connected)
		switch {
		case t.connected.Err() != nil:
			return
		case errors.Is(err, node.ErrClosed):
			t.close(websocket.StatusGoingAway, node.ErrNotReady)
			return
		case err != nil:
			t.fail(nil, websocket.StatusInternalError, err)
			return
		}
		events.send(e)
		if moved, is := e.(event.RoomChanging); is && moved.Room == "" && client.guest != nil {
			dismissIfShutOut(t, client.guest)
		}
	}
}
