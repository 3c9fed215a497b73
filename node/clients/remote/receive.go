package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/worldnode/worldnode/node/internal/wire"
)

// Notification is something that the node says unasked. Ignore methods that you do not know.
type Notification struct {
	Method string
	params wire.Item
	reply  *Call // in place of the rest, for a World
}

// Decode stores the parameters in what into points at, such as a Changed for state.changed.
func (n Notification) Decode(into any) error {
	if changed, ok := into.(*Changed); ok && changed != nil {
		*changed = Changed{} // a flag that this one leaves out must not stay set from the last
	}
	if err := n.params.Decode(into); err != nil {
		return fmt.Errorf("decode %s: %w", n.Method, err)
	}
	return nil
}

// Next returns the next notification, waiting for one if need be. Those that the
// node sent before a reply are queued by the time that its call returns. After
// the last one of a connection that has ended, the error matches ErrClosed.
//
// None is dropped. Once 32 MiB of them are waiting, the client stops reading, and
// the node collapses what it has yet to send. Replies cannot pass them, so a call
// that has been held up like that for a second returns ErrUnread. If it was sent,
// it still takes effect, and the client works again as soon as Next is called.
func (c *Client) Next(ctx context.Context) (Notification, error) {
	n, err := c.notifications.Take(ctx)
	if errors.Is(err, io.EOF) {
		c.mu.Lock()
		defer c.mu.Unlock()
		return n, c.err
	}
	return n, err
}

func (c *Client) receive() {
	defer close(c.ended)
	c.end(c.dispatch())
	c.notifications.Close()
	_ = c.ws.CloseNow()
}

// dispatch hands out messages until the connection ends, and returns why it has.
func (c *Client) dispatch() error {
	var lastWords error
	for count := uint64(1); ; count++ {
		frame, err := wire.ReadFrame(c.ws, wire.MaxFrame)
		if err != nil {
			return lost(err, lastWords)
		}
		message, err := frame.Encoding.Parse(frame.Data)
		if err != nil {
			return lost(fmt.Errorf("the node sent a malformed frame: %w", err), nil)
		}
		var n Notification
		var id uint64
		var result wire.Item
		var refusal error
		for name, member := range message.Members() {
			switch name {
			case "method":
				n.Method, _ = member.Text()
			case "params":
				n.params = member
			case "id":
				if n, ok := member.Uint(); ok { // any other id is none of this client's
					id = n
				}
			case "result":
				result = member
			case "error":
				refusal = decodeError(member)
			}
		}
		switch {
		case id != 0:
			c.settle(id, result, refusal)
		case refusal != nil:
			lastWords = refusal
		case n.Method != "" && n.Method != "hello":
			c.stalledOn.Store(count)
			c.notifications.Put(n, cap(frame.Data)+notificationCost)
			c.stalledOn.Store(0)
		}
	}
}

func (c *Client) settle(id uint64, result wire.Item, err error) {
	c.mu.Lock()
	call := c.calls[id]
	delete(c.calls, id)
	c.mu.Unlock()
	if call == nil {
		return
	}
	// Offer, because this must not wait behind notifications: the caller may be what reads them.
	call.result, call.err = result, err
	if call.then == nil || !c.notifications.Offer(Notification{reply: call}, 0, math.MaxInt) {
		call.complete()
	}
}
