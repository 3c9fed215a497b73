package remote

import "context"

// ErasePrefix erases every key that starts with prefix, room-wide and in the view's map, durable or
// realtime. It needs the right to erase every key that could lie there.
func (c *Client) ErasePrefix(ctx context.Context, prefix string) error {
	return c.Call(ctx, "erase_prefix", fields{"prefix": prefix}, nil)
}

// ErasePrefix is [Client.ErasePrefix]. The mirror drops the keys at once, and has them back if the node refuses.
func (w *World) ErasePrefix(ctx context.Context, prefix string) *Call {
	w.writing.Lock()
	defer w.writing.Unlock()
	r := request{method: "erase_prefix", params: fields{"prefix": prefix}}
	if prefix != "" { // which the node refuses
		for _, key := range w.Keys(prefix) {
			r.changes = append(r.changes, change{Entry: Entry{Key: key, Erased: true}})
		}
	}
	return w.writeLocked(ctx, r)
}
