package sidecar

import (
	"context"
	"sync"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/internal/wire"
)

// moveGrace is how long a move may go on loading once its client has gone, for
// the sake of the writes that were sent behind it.
const moveGrace = 3 * time.Second

// run carries out requests in the order received.
func (c *conn) run() {
	defer c.unanswered.Close()
	defer c.deferring.Wait()
	for {
		frame, err := c.requests.Take(context.Background())
		if err != nil {
			return
		}
		if !c.cancelled {
			c.runFrame(frame)
		}
	}
}

func (c *conn) runFrame(frame wire.Frame) {
	req, err := parseRequest(frame, c.enc, false)
	if err != nil && (req.answered || req.method == "") {
		c.queue(reply{message: c.errorReply(req.id, err)})
		return
	}
	var m method
	var result any
	if err == nil {
		m, err = findMethod(req.method)
	}
	if err == nil {
		result, err = c.call(m, req.params)
	}
	if err != nil && m.traits&writes != 0 { // it never reached the view, which answers with a started
		c.view.NoteRefusal(req.key(), err)
	}
	if wait, ok := result.(deferred); ok && err == nil {
		c.answerLater(req, wait)
		return
	}
	write, waiting := result.(started)
	if waiting && isClosed(write.Done()) {
		waiting = false
		result, err = c.outcome(write)
	} else if waiting {
		c.lastWrite = write.Pending
	}

	r := reply{afterEvents: c.mirrors && m.traits&(writes|shifts) != 0}
	c.draining = c.draining || r.afterEvents
	if watch, ok := result.(watchStarted); ok {
		r.sent = watch.known
	}
	switch {
	case req.answered && waiting:
		r.id, r.write = req.id, write
		c.queue(r)
	case req.answered:
		if r.message = c.reply(req.id, result, err); m.traits&moves != 0 && err == nil {
			c.lastMove = make(chan struct{})
			r.afterEvents, r.sent = true, c.lastMove
		}
		c.queue(r)
	case waiting:
		c.unanswered.Put(unansweredWrite{write.Pending, req.method, req.key()}, 1)
	case err != nil:
		c.reject(req.method, req.key(), err)
	case r.sent != nil:
		close(r.sent)
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (c *conn) call(m method, params wire.Item) (any, error) {
	if m.traits&writes == 0 && c.lastWrite != nil {
		<-c.lastWrite.Done()
	}
	if m.traits&(moves|afterMoves) != 0 && c.lastMove != nil {
		c.await(c.lastMove)
	}
	if m.traits&afterMoves != 0 && c.draining {
		// A new watch's events wait for its reply, so no reply ahead of that may wait for them.
		sent := make(chan struct{})
		c.queue(reply{sent: sent})
		c.await(sent)
		c.draining = false
	}
	ctx := context.Background()
	if m.traits&slow != 0 {
		ctx = c.present
	} else if m.traits&moves != 0 {
		var stop func()
		ctx, stop = c.outlast(moveGrace)
		defer stop()
	}
	result, err := m.call(c, ctx, params)
	c.cancelled = err != nil && ctx.Err() != nil
	return result, err
}

// outlast returns a context that ends once the client has been gone for grace.
func (c *conn) outlast(grace time.Duration) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var timer sync.WaitGroup
	timer.Go(func() {
		if !c.await(ctx.Done()) {
			select {
			case <-ctx.Done():
			case <-time.After(grace):
				cancel()
			}
		}
	})
	return ctx, func() {
		cancel()
		timer.Wait()
	}
}

// unansweredWrite is a write without an id, of which only a failure is told.
type unansweredWrite struct {
	*node.Pending
	method, key string
}

// report waits for the disk alone, never for the client.
func (c *conn) report() {
	defer c.replies.Close() // run has ended too
	for {
		write, err := c.unanswered.Take(context.Background())
		if err != nil {
			return
		}
		if _, err := write.Wait(context.Background()); err != nil {
			c.reject(write.method, write.key, err)
		}
	}
}
