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

func (c *conn) authorityList(_ context.Context, p roomParams) (any, error) {
	r, err := c.room(p.Room)
	if err != nil {
		return nil, err
	}
	return startListing(c, fields{}, "authorities", r.Authorities(), func(a node.Authority) any { return authorityFields(a) })
}

func (c *conn) nodeSetWilling(_ context.Context, p struct {
	Willing bool `json:"willing"`
}) (any, error) {
	c.node.SetWilling(p.Willing)
	return nil, nil
}

func (c *conn) roomClock(_ context.Context, p roomParams) (any, error) {
	r, err := c.room(p.Room)
	if err != nil {
		return nil, err
	}
	return fields{"time_ms": float64(r.Now().UnixMicro()) / 1000}, nil
}

type claimParams struct {
	Name string `json:"name"`
}

func (c *conn) claim(ctx context.Context, p claimParams) (any, error) {
	return afterChanges(c, c.view.Claim(ctx, p.Name), func(held node.Claim) any { return claimFields(held) })
}

func (c *conn) release(ctx context.Context, p claimParams) (any, error) {
	return later(c.view.Release(ctx, p.Name), func(was bool) any { return fields{"released": was} })
}

func (c *conn) claimList(ctx context.Context, _ struct{}) (any, error) {
	claims, err := c.view.Claims(ctx)
	if err != nil {
		return nil, err
	}
	return startListing(c, fields{}, "claims", claims, func(held node.Claim) any { return claimFields(held) })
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

func (c *conn) messageSend(ctx context.Context, p messageParams) (any, error) {
	return later(c.view.Send(ctx, p.outgoing()), func(n int) any { return fields{"delivered": n} })
}

func (c *conn) messageRequest(ctx context.Context, p messageParams) (any, error) {
	return afterChanges(c, c.view.Request(ctx, p.outgoing()), func(r node.Reply) any { return fields{"from": r.From, "value": r.Value} })
}

func (c *conn) messageReply(ctx context.Context, p struct {
	Request int64       `json:"request"`
	Value   value.Value `json:"value,omitzero"`
}) (any, error) {
	return nil, c.view.Reply(ctx, uint64(max(p.Request, 0)), orNull(p.Value))
}

func (c *conn) received(m event.Message) encoded {
	params := c.enc.Object(nil).Text("from", m.From).Text("to", m.To).Text("map", m.Map).Text("name", m.Name).Value("value", m.Value)
	if m.Request != 0 {
		params.Uint("request", m.Request)
	}
	return params.End()
}
