package sidecar

import (
	"context"
	"encoding/json"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/node/internal/wire"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/value"
)

// maxPayload keeps a chunk's notification within a frame, in base64 too.
const maxPayload = 8 << 20

func streamFocus(ctx context.Context, s *session, p struct {
	Position  point     `json:"position"`
	Near      int64     `json:"near"`
	Far       int64     `json:"far"`
	Vertical  int64     `json:"vertical,omitzero"`
	PerTick   int64     `json:"per_tick,omitzero"`
	Payload   string    `json:"payload,omitzero"`
	MaxActive int64     `json:"max_active,omitzero"`
	PinTags   *[]string `json:"pin_tags,omitzero"`
}) (any, error) {
	if p.Payload != "" && p.Payload != "binary" && p.Payload != "json" {
		return nil, node.ErrInvalid.Errorf("there is no payload %.40q; give binary or json, or leave it out for none", p.Payload)
	}
	f := node.Focus{Position: p.Position, Near: int(p.Near), Far: int(p.Far), Vertical: int(p.Vertical), PerTick: int(p.PerTick), MaxActive: int(p.MaxActive)}
	if p.PinTags != nil {
		f.PinTags = listOf(*p.PinTags)
	}
	before := s.events.payload.Swap(p.Payload)
	err := s.view.Focus(ctx, f)
	if err != nil && before != nil {
		s.events.payload.Store(before)
	}
	return nil, err
}

func streamStop(_ context.Context, s *session, _ struct{}) (any, error) {
	s.view.Unfocus()
	return nil, nil
}

// streamStatus is answered after the events so far, so with no backlog the client has had them all.
func streamStatus(_ context.Context, s *session, _ struct{}) (any, error) {
	s.events.flush()
	st := s.view.StreamStatus()
	return fields{
		"near": st.Near, "far": st.Far, "written": st.Written, "collision": st.Collision, "shapes": st.Shapes, "builds": st.Builds,
		"backlog": st.Backlog, "failed": st.Failed, "entities": st.Entities, "placed": st.Placed, "active": st.Active,
	}, nil
}

func entityTouch(_ context.Context, s *session, p struct {
	Entity int64 `json:"entity"`
}) (any, error) {
	return nil, s.view.Touch(uint64(max(p.Entity, 0)))
}

func entityList(_ context.Context, s *session, _ struct{}) (any, error) {
	s.events.flush() // so that it has the connection's earlier writes
	return startListing(s.pager, fields{}, "entities", s.view.Entities(), func(e event.Entity) any { return entityRowOf(e, true) })
}

type entityRow struct {
	Entity   uint64       `json:"entity"`
	Key      string       `json:"key"`
	Value    value.Value  `json:"value,omitzero"`
	Parent   uint64       `json:"parent,omitzero"`
	Position *[3]float64  `json:"position,omitzero"`
	Chunk    *chunk.Coord `json:"chunk,omitzero"`
	Placed   bool         `json:"placed"`
	Tier     string       `json:"tier"`
	Cause    string       `json:"cause,omitzero"`
}

func entityRowOf(e event.Entity, withState bool) entityRow {
	row := entityRow{Entity: e.ID, Key: e.Key, Parent: e.Parent, Placed: e.Placed, Tier: e.Tier.String()}
	if withState {
		row.Value = e.State
	}
	if e.Located {
		row.Position, row.Chunk = &e.Position, &e.Chunk
	}
	return row
}

func (n *notifier) entityChanged(e event.EntityChanged) []byte {
	row := entityRowOf(e.Entity, e.Kind <= event.EntityPlaced)
	row.Cause = e.Cause.String()
	return n.enc.notification("entity."+e.Kind.String(), row)
}

func (n *notifier) chunkChanged(e event.ChunkChanged) []byte {
	params := fields{"coord": e.Coord, "tier": e.Detail.String()}
	if e.Link.CID.Defined() {
		params["cid"] = e.Link.String()
	}
	if e.Replaced {
		params["replaced"] = true
	}
	if e.Err != nil {
		why := describe(e.Err)
		params["reason"], params["message"] = why.Data.Reason, why.Message
	}
	if form, _ := n.payload.Load().(string); form != "" && !n.addPayload(params, e, form == "json") {
		delete(params, "chunk")
		delete(params, "collision")
		params["oversize"] = true
	}
	return n.enc.notification("chunk."+e.Kind.String(), params)
}

// addPayload reports whether it all fits.
func (n *notifier) addPayload(params fields, e event.ChunkChanged, asJSON bool) bool {
	size := 0
	add := func(name string, binary func() ([]byte, error), text json.Marshaler) {
		if asJSON {
			binary = text.MarshalJSON
		}
		data, err := binary()
		size += len(data)
		switch {
		case err != nil:
			size = maxPayload + 1
		case asJSON && n.enc.Encoding == wire.JSON:
			params[name] = json.RawMessage(data)
		case asJSON:
			params[name] = string(data)
		case n.enc.Encoding == wire.JSON:
			params[name] = map[string][]byte{"$bytes": data}
		default:
			params[name] = data
		}
	}
	if e.Terrain != nil || e.Collision != nil {
		part := chunk.Chunk{Size: e.Size}
		if e.Terrain != nil {
			part = *e.Terrain
		}
		part.Objects = e.Objects
		add("chunk", part.Encode, &part)
	}
	if e.Collision != nil {
		add("collision", func() ([]byte, error) { return e.Collision.Encode(), nil }, e.Collision)
	}
	return size <= maxPayload
}
