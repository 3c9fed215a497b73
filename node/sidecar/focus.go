package sidecar

import (
	"context"

	"github.com/worldnode/worldnode/node"
)

func realtimeFocus(ctx context.Context, s *session, p struct {
	Position *point   `json:"position,omitzero"`
	Radius   *float64 `json:"radius,omitzero"`
}) (any, error) {
	switch {
	case p.Position == nil && p.Radius == nil:
		return nil, s.view.UnfocusRealtime(ctx)
	case p.Position == nil || p.Radius == nil:
		return nil, node.ErrInvalid.Errorf("a focus needs both a position and a radius; give neither to end it")
	}
	return nil, s.view.FocusRealtime(ctx, *p.Position, *p.Radius)
}
