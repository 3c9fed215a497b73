package remote

import (
	"context"

	"github.com/worldnode/worldnode/state/value"
)

// Outgoing is a message to send.
type Outgoing struct {
	To    string // "room", "map", "simulator", "room_simulator" or a member's id
	Map   string // for "map" and "simulator"; "" is the view's
	Name  string // what kind of message it is, for the game; optional
	Value any    // as in Write
}

// SendUnreliable sends a message that the next one will replace, such as a player's input. It may be lost, late or out of order.
// It waits for nothing, and is dropped while the node is not taking more. If the node refuses it, write.rejected follows.
func (c *Client) SendUnreliable(ctx context.Context, m Outgoing) error {
	const method = "message.send"
	if err := ctx.Err(); err != nil {
		return err
	}
	encoded, err := value.From(m.Value)
	if err != nil {
		return unsendable(method, err)
	}
	body, err := c.enc.Marshal(fields{"to": m.To, "map": m.Map, "name": m.Name, "value": encoded, "reliable": false})
	if err != nil {
		return unsendable(method, err)
	}
	select {
	case <-c.outbox.Room():
		return c.put(method, body, nil)
	default:
		return nil
	}
}

// SendUnreliable is [Client.SendUnreliable]. While the node is away it fails with ErrClosed, and the message is not kept.
func (w *World) SendUnreliable(ctx context.Context, m Outgoing) error {
	c, err := w.Client()
	if err != nil {
		return err
	}
	return c.SendUnreliable(ctx, m)
}
