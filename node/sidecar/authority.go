package sidecar

import (
	"context"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/state/value"
)

func authorityFields(a node.Authority) fields {
	return fields{"map": a.Map, "member": a.Member, "simulator": a.Simulator, "term": a.Term}
}

func claimFields(c node.Claim) fields {
	return fields{"map": c.Map, "name": c.Name, "holder": c.Holder}
}

func authorityList(_ context.Context, s *session, r *node.Room, _ roomParams) (any, error) {
	return startListing(s.pager, fields{}, "authorities", r.Authorities(), func(a node.Authority) any { return authorityFields(a) })
}

func mapOccupied(ctx context.Context, _ *session, r *node.Room, p struct {
	roomParams
	Known *[]string `json:"known,omitzero"`
}) (any, error) {
	var known []string
	if p.Known != nil {
		known = append([]string{}, *p.Known...)
	}
	return later(r.OccupiedMaps(ctx, known), func(maps []string) any { return fields{"maps": maps} })
}

func nodeSetWilling(_ context.Context, s *session, p struct {
	Willing bool `json:"willing"`
}) (any, error) {
	if s.guest != nil {
		return nil, s.view.SetGuestWilling(p.Willing)
	}
	s.node.SetWilling(p.Willing)
	return nil, nil
}

func roomClock(_ context.Context, _ *session, r *node.Room, _ roomParams) (any, error) {
	return fields{"time_ms": float64(r.Now().UnixMicro()) / 1000}, nil
}

type claimParams struct {
	Name string `json:"name"`
}

func claim(ctx context.Context, s *session, p claimParams) (any, error) {
	return later(s.view.Claim(ctx, p.Name), func(held node.Claim) any { return claimFields(held) })
}

func release(ctx context.Context, s *session, p claimParams) (any, error) {
	return later(s.view.Release(ctx, p.Name), func(was bool) any { return fields{"released": was} })
}

func claimList(ctx context.Context, s *session, _ struct{}) (any, error) {
	claims, err := s.view.Claims(ctx)
	if err != nil {
		return nil, err
	}
	return startListing(s.pager, fields{}, "claims", claims, func(held node.Claim) any { return claimFields(held) })
}

type messageParams struct {
	To       string      `json:"to"`
	Map      string      `json:"map,omitzero"`
	Name     string      `json:"name,omitzero"`
	Value    value.Value `json:"value,omitzero"`
	TimeoutS float64     `json:"timeout_s,omitzero"`
}

func (p messageParams) outgoing() node.Outgoing {
	return node.Outgoing{To: p.To, Map: p.Map, Name: p.Name, Value: orNull(p.Value), Timeout: duration(p.TimeoutS)}
}

func orNull(v value.Value) any {
	if v == nil {
		return nil
	}
	return v
}

// duration cannot overflow.
func duration(seconds float64) time.Duration {
	return time.Duration(min(max(seconds, -1e9), 1e9) * float64(time.Second))
}

func messageSend(ctx context.Context, s *session, p struct {
	messageParams
	Reliable *bool `json:"reliable,omitzero"`
}) (any, error) {
	if p.Reliable != nil && !*p.Reliable {
		return fields{}, s.view.SendUnreliable(ctx, p.outgoing())
	}
	return later(s.view.Send(ctx, p.outgoing()), func(n int) any { return fields{"delivered": n} })
}

func messageRequest(ctx context.Context, s *session, p messageParams) (any, error) {
	return later(s.view.Request(ctx, p.outgoing()), func(r node.Reply) any { return fields{"from": r.From, "value": r.Value} })
}

func messageReply(ctx context.Context, s *session, p struct {
	Request int64       `json:"request"`
	Value   value.Value `json:"value,omitzero"`
}) (any, error) {
	return nil, s.view.Reply(ctx, uint64(max(p.Request, 0)), orNull(p.Value))
}

func messageParamsOf(enc encoder, m event.Message) encoded {
	params := enc.Object(nil).Text("from", m.From).Text("to", m.To).Text("map", m.Map).Text("name", m.Name).Value("value", m.Value)
	if m.Request != 0 {
		params.Uint("request", m.Request)
	}
	return params.End()
}
