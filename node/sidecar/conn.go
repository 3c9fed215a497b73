package sidecar

import (
	"errors"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/worldnode/worldnode/node"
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
func (s *Server) serveConn(t *transport) {
	var background, calls sync.WaitGroup
	defer background.Wait()
	defer t.closeNow()
	background.Go(func() {
		select {
		case <-s.closing:
			t.close(websocket.StatusGoingAway, node.ErrNotReady)
		case <-t.connected.Done():
		}
	})
	client, ok := s.handshake(t)
	if !ok {
		return
	}
	defer client.view.Close()

	out := newSequencer(t.connected, t, t.enc, client.view)
	events := &notifier{enc: t.enc, out: out}
	d := newDispatcher(t.connected, out, client.mirror, &session{
		node: s.node, view: client.view, member: client.member, enc: t.enc, pager: &pager{enc: t.enc}, events: events,
	})
	requests := wire.NewQueue[wire.Frame](requestBudget)

	background.Go(func() { sendEvents(t, client.view, events) })
	calls.Go(func() { d.run(requests) })
	calls.Go(out.run)
	err := t.readInto(requests)
	if !errors.Is(err, wire.ErrFrameTooLarge) {
		t.disconnect()
		calls.Wait()
		return
	}
	// The requests before that frame are answered first, if the client reads in time.
	defer time.AfterFunc(lingerTimeout, t.disconnect).Stop()
	calls.Wait()
	t.fail(nil, websocket.StatusMessageTooBig, node.ErrTooLarge.Errorf("a frame has more than %d bytes, which is the limit; split what it holds", wire.MaxFrame))
}

// sendEvents takes an event from the view only when the transport has room for it. That backpressure
// leaves a slow client's backlog with the view, where it is bounded.
func sendEvents(t *transport, view *node.View, events *notifier) {
	for t.awaitRoom() {
		e, err := view.Next(t.connected)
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
	}
}
