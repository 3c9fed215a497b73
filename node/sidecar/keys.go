package sidecar

import (
	"context"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/state/value"
)

type keyParams struct {
	Key string `json:"key"`
}

func set(ctx context.Context, s *session, p struct {
	Key     string      `json:"key"`
	Value   value.Value `json:"value"`
	Channel string      `json:"channel,omitzero"`
}) (any, error) {
	durable, err := asksForDurable(p.Channel)
	if err != nil {
		return nil, err
	}
	return started{s.view.Start(ctx, node.Write{Key: p.Key, Value: p.Value, Durable: durable}), true}, nil
}

// asksForDurable reads the channel that a write may name.
func asksForDurable(channel string) (bool, error) {
	if channel != "" && channel != "durable" {
		return false, node.ErrInvalid.Errorf(`the channel is %.80q; give "durable" to have the value stored, or none for the key's own channel`, channel)
	}
	return channel != "", nil
}

func erase(ctx context.Context, s *session, p keyParams) (any, error) {
	return started{Pending: s.view.Start(ctx, node.Write{Key: p.Key, Erase: true})}, nil
}

type batchWrite struct {
	Key     string      `json:"key"`
	Value   value.Value `json:"value,omitzero"`
	Erase   bool        `json:"erase,omitzero"`
	Channel string      `json:"channel,omitzero"`
}

func batch(ctx context.Context, s *session, p struct {
	Writes []batchWrite `json:"writes"`
}) (any, error) {
	batch := make([]node.Write, len(p.Writes))
	for i, w := range p.Writes {
		durable, err := asksForDurable(w.Channel)
		switch {
		case err != nil:
			return nil, err
		case w.Erase && w.Value != nil:
			return nil, node.ErrInvalid.Errorf("writes[%d], for %.80q, has both value and erase; give one of them", i, w.Key)
		case !w.Erase && w.Value == nil:
			return nil, node.ErrInvalid.Errorf("writes[%d], for %.80q, has no value; give one, which may be null, or erase: true", i, w.Key)
		}
		batch[i] = node.Write{Key: w.Key, Value: w.Value, Erase: w.Erase, Durable: durable}
	}
	return started{Pending: s.view.StartBatch(ctx, batch...)}, nil
}

func promote(ctx context.Context, s *session, p keyParams) (any, error) {
	return nil, s.view.Promote(ctx, p.Key)
}

func demote(ctx context.Context, s *session, p keyParams) (any, error) {
	return nil, s.view.Demote(ctx, p.Key)
}

func get(ctx context.Context, s *session, p keyParams) (any, error) {
	e, found, err := s.view.Get(ctx, p.Key)
	if err != nil || !found {
		return fields{"found": false}, err
	}
	result := s.enc.Object(nil).Flag("found", true).Value("value", e.Value).Text("channel", e.Channel.String()).Text("writer", e.Writer)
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
