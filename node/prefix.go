package node

import (
	"context"

	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/routes"
)

// ErasePrefix erases every key that starts with prefix, room-wide and in the view's map, durable or realtime. It needs
// the right to erase every key that could lie there, whether or not any does, and returns once it is on this node's disk.
//
// The durable keys go by one small record, however many they are. That also beats the older writes
// which arrive later, from a member who was away. Keys that are written afterwards are not affected.
func (v *View) ErasePrefix(ctx context.Context, prefix string) error {
	return v.inTurn(ctx, func() error {
		pending := v.writeLocked(ctx, func(s *keyspace.Session, done func(error)) (routes.Channel, error) {
			return routes.Durable, s.ErasePrefix(prefix, done)
		})
		<-pending.done // later writes take their channels and versions from what it leaves
		return pending.err
	})
}
