package remote

import (
	"context"
	"fmt"
	"time"

	"github.com/worldnode/worldnode/node/internal/wire"
)

type fields map[string]any

// Call is a request that may not have been answered yet.
type Call struct {
	client *Client
	method string
	done   chan struct{}
	result wire.Item
	err    error
	// then is set in a World's calls. Their replies wait their turn among the notifications.
	then func(*Call)
}

func failedCall(err error) *Call {
	call := &Call{done: make(chan struct{}), err: err}
	call.complete()
	return call
}

func (call *Call) complete() {
	if call.then != nil {
		call.then(call)
	}
	close(call.done)
}

// Call makes a request and waits for its reply. params and result are structs
// with json tags, which serve both encodings, or maps, or nil. A key's value
// belongs in a field of type value.Value. A refusal is an *Error.
func (c *Client) Call(ctx context.Context, method string, params, result any) error {
	return c.Start(ctx, method, params).Wait(ctx, result)
}

// Start is Call without the wait for the reply. Requests take effect in the order
// started. It blocks only while the node is not taking more.
func (c *Client) Start(ctx context.Context, method string, params any) *Call {
	call := &Call{client: c, method: method, done: make(chan struct{})}
	if err := c.send(ctx, method, params, call); err != nil {
		return failedCall(err)
	}
	return call
}

// Wait stores the reply in result, unless that is nil. Ending ctx ends the wait,
// not the request, and Wait may be called again.
func (call *Call) Wait(ctx context.Context, result any) error {
	if err := call.client.await(ctx, call.done); err != nil {
		return err
	}
	if call.err != nil || result == nil {
		return call.err
	}
	if err := call.result.Decode(result); err != nil {
		return fmt.Errorf("decode the result of %s: %w", call.method, err)
	}
	return nil
}

// Notify makes a request that gets no reply. If the node refuses it, the
// notification write.rejected follows.
func (c *Client) Notify(ctx context.Context, method string, params any) error {
	return c.send(ctx, method, params, nil)
}

// send leaves it to receive or end to finish the call, unless it returns an error.
func (c *Client) send(ctx context.Context, method string, params any, call *Call) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var body []byte
	if params != nil {
		var err error
		if body, err = c.enc.Marshal(params); err != nil {
			return unsendable(method, err)
		}
	}
	if err := c.await(ctx, c.outbox.Room()); err != nil {
		return err
	}
	return c.put(method, body, call)
}

// put is send for parameters that are encoded, once the outbox has room.
func (c *Client) put(method string, body []byte, call *Call) error {
	request := c.enc.Message(len(body)).Text("method", method)
	if body != nil {
		request.Raw("params", body)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return c.err
	}
	if call != nil {
		c.lastID++
		request.Uint("id", c.lastID)
	}
	message := request.End()
	if len(message) > wire.MaxFrame {
		return unsendable(method, fmt.Errorf("%w: it has %d bytes and the limit is %d", wire.ErrFrameTooLarge, len(message), wire.MaxFrame))
	}
	if err := c.enc.Send(c.ws, message); err != nil {
		return lost(err, nil)
	}
	if call != nil {
		c.calls[c.lastID] = call
	}
	return nil
}

// await waits for done, unless nothing can be received for stallTimeout on end
// because nobody is calling Next.
func (c *Client) await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	default:
	}
	ticker := time.NewTicker(stallTimeout)
	defer ticker.Stop()
	for {
		stalledOn := c.stalledOn.Load()
		select {
		case <-done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
			if stalledOn != 0 && stalledOn == c.stalledOn.Load() {
				return ErrUnread
			}
		}
	}
}
