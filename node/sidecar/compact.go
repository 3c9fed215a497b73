package sidecar

import (
	"context"

	"github.com/worldnode/worldnode/node"
)

// roomCompact may take minutes, so it gives up its turn.
func roomCompact(_ context.Context, _ *session, r *node.Room, _ roomParams) (any, error) {
	return deferred(func(ctx context.Context) (any, error) { return nil, r.Compact(ctx) }), nil
}
