package sidecar

import (
	"context"
	"time"

	"github.com/worldnode/worldnode/node"
)

type keyParams struct {
	Key string `json:"key"`
}

func promote(ctx context.Context, s *session, p keyParams) (any, error) {
	return nil, s.view.Promote(ctx, p.Key)
}

func demote(ctx context.Context, s *session, p keyParams) (any, error) {
	return nil, s.view.Demote(ctx, p.Key)
}

func erasePrefix(ctx context.Context, s *session, p struct {
	Prefix string `json:"prefix"`
}) (any, error) {
	return nil, s.view.ErasePrefix(ctx, p.Prefix)
}

func get(ctx context.Context, s *session, p keyParams) (any, error) {
	e, found, err := s.view.Get(ctx, p.Key)
	if err != nil || !found {
		return fields{"found": false}, err
	}
	result := s.enc.Object(nil).Flag("found", true).Value("value", e.Value).Text("channel", e.Channel.String()).Text("writer", e.Writer)
	if e.Version != "" {
		result.Text("version", e.Version)
	}
	if e.Expires != 0 {
		result.Text("expires", timeText(time.UnixMicro(e.Expires)))
	}
	return encoded(result.End()), nil
}

func canWrite(ctx context.Context, s *session, p keyParams) (any, error) {
	err := s.view.CanWrite(ctx, p.Key)
	if err == nil {
		return fields{"allowed": true}, nil
	}
	why := describe(err)
	switch why.Data.Reason {
	case node.ErrInvalid, node.ErrTooLarge, node.ErrNoRoom, node.ErrNotReady: // there was no question to answer
		return nil, err
	}
	return fields{"allowed": false, "reason": why.Data.Reason, "message": why.Message}, nil
}
