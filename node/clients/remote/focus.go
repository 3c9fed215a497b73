package remote

import (
	"context"
	"errors"
	"sync"
)

const focusMethod = "realtime.focus"

// FocusRealtime says which part of the world the view needs at the full rate. A realtime key whose value is a position
// further away then comes twice a second, and when it comes to rest. Entering a map or a room drops the focus.
func (c *Client) FocusRealtime(ctx context.Context, position [3]float64, radius float64) error {
	return c.Call(ctx, focusMethod, fields{"position": position, "radius": radius}, nil)
}

// UnfocusRealtime has every realtime key come at its full rate again.
func (c *Client) UnfocusRealtime(ctx context.Context) error {
	return c.Call(ctx, focusMethod, fields{}, nil)
}

// FocusRealtime is [Client.FocusRealtime] without the wait, and may be called every frame. Of those that are made while
// one is unanswered only the newest is sent, and they share its Call. The focus is put back after
// a reconnection, even if it was given while the node was away and its call failed with ErrClosed.
func (w *World) FocusRealtime(ctx context.Context, position [3]float64, radius float64) *Call {
	return w.setFocus(ctx, fields{"position": position, "radius": radius}, false)
}

// UnfocusRealtime is FocusRealtime for ending the focus.
func (w *World) UnfocusRealtime(ctx context.Context) *Call { return w.setFocus(ctx, fields{}, false) }

// setFocus sends params before it returns if atOnce is set, as it must when they are the caller's to change.
func (w *World) setFocus(ctx context.Context, params any, atOnce bool) *Call {
	f := &w.realtime
	f.mu.Lock()
	defer f.mu.Unlock()
	c, err := w.Client()
	if err != nil {
		f.failLocked(err)
		f.kept = params
		return failedCall(err)
	}
	if f.waiting == nil {
		f.waiting = &Call{client: c, method: focusMethod, done: make(chan struct{})}
	}
	call := f.waiting
	f.next = params
	if atOnce || f.unanswered == 0 {
		f.flushLocked(ctx)
	}
	return call
}

// focusSender sends a World's realtime focus, one request at a time.
type focusSender struct {
	lifetime context.Context // the World's, for a call that is sent after its caller has returned

	mu         sync.Mutex // held while one is sent, so that no move overtakes it; taken before World.mu
	kept       any        // the parameters that a new connection is given, or nil
	moved      bool       // the view has, and no move has been answered since
	unanswered int
	waiting    *Call // the call that has yet to be sent, or nil
	next       any   // its parameters
}

// flush sends the call that is waiting, so that it takes effect ahead of a move.
func (f *focusSender) flush(ctx context.Context) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.flushLocked(ctx)
}

func (f *focusSender) flushLocked(ctx context.Context) {
	call, params := f.waiting, f.next
	if call == nil {
		return
	}
	call.then = func(call *Call) { f.answered(params, call.err) }
	if err := call.client.send(ctx, focusMethod, params, call); err != nil {
		f.failLocked(err)
		return
	}
	f.waiting = nil
	f.unanswered++
}

// failLocked ends the call that is waiting, if there is one.
func (f *focusSender) failLocked(err error) {
	if call := f.waiting; call != nil {
		if errors.Is(err, ErrClosed) {
			f.kept = f.next
		}
		f.waiting, call.then, call.err = nil, nil, err
		call.complete()
	}
}

func (f *focusSender) answered(params any, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unanswered--
	lost := errors.Is(err, ErrClosed)
	if err == nil || lost {
		f.kept = params
	}
	switch {
	case f.unanswered > 0:
	case lost:
		f.failLocked(err)
	default:
		f.flushLocked(f.lifetime)
	}
}

// forget follows the view into another map or room, where it has no focus.
func (f *focusSender) forget() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.kept, f.moved = nil, true
}

// moveAnswered forgets again, since the news of a move may overtake the answer to a focus that was sent before it. The move's own answer cannot.
func (f *focusSender) moveAnswered(*Call) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.moved {
		f.kept, f.moved = nil, false
	}
}
