package sidecar

import (
	"context"
	"time"

	"github.com/worldnode/worldnode/node"
)

// probeWait is how long inspect.room waits for a round trip, so that one frozen member does not stall a live display.
const probeWait = 800 * time.Millisecond

func inspectRoom(_ context.Context, _ *session, r *node.Room, _ roomParams) (any, error) {
	return deferred(func(ctx context.Context) (any, error) {
		ctx, cancel := context.WithTimeout(ctx, probeWait)
		defer cancel()
		in := r.Inspect(ctx)
		links, unsaved, unrouted, refused := []fields{}, []fields{}, []fields{}, []fields{}
		for _, l := range in.Links {
			links = append(links, linkRow(l))
		}
		for _, u := range in.Unsaved {
			var keys []fields
			for _, at := range u.Keys {
				keys = append(keys, fields{"map": at.Map, "key": at.Key})
			}
			unsaved = append(unsaved, fields{"prefix": u.Prefix, "keys": keys, "writes": u.Writes})
		}
		for _, u := range in.Unrouted {
			unrouted = append(unrouted, fields{"segment": u.Segment, "key": u.Key, "writes": u.Writes})
		}
		for _, refusal := range in.Refusals {
			row := encoder{}.rejection(refusal.Key, refusal.Err)
			row["time"], row["map"], row["writer"], row["count"] = timeText(refusal.Time), refusal.Map, refusal.Writer, refusal.Count
			refused = append(refused, row)
		}
		return fields{
			"maps": listOf(in.Maps), "links": links, "sent": in.Sent, "received": in.Received,
			"unsaved": unsaved, "unrouted": unrouted, "refused": refused, "overwritten": rowsOf(r.Overwritten(), overwrittenRow),
		}, nil
	}), nil
}

func linkRow(l node.Link) fields {
	row := fields{
		"member": l.Member, "relayed": l.Relayed, "transport": l.Transport, "address": l.Address, "sent": l.Sent, "received": l.Received, "maps": listOf(l.Maps),
		"carrier": "stream", "rate": l.Rate, "upload": l.Upload, "focused": l.Focused,
	}
	if l.RoundTrip > 0 {
		row["rtt_ms"] = l.RoundTrip.Seconds() * 1000
	}
	if l.Datagrams {
		row["carrier"] = "datagram"
	}
	if l.Loss != nil {
		row["loss"] = *l.Loss
	}
	if l.Slowed > 0 {
		row["slowed_to"] = 1 / l.Slowed.Seconds()
	}
	if l.Via != "" {
		row["via"] = l.Via
	}
	return row
}

// maxShownValue bounds the bytes of a value in inspect.room, which is asked for every second.
const maxShownValue = 256

func overwrittenRow(o node.Overwrite) fields {
	row := fields{"time": timeText(o.Time), "map": o.Map, "key": o.Key, "by": o.By}
	switch {
	case o.Private:
		row["private"] = true
	case o.Value == nil:
		row["erased"] = true
	case len(o.Value) > maxShownValue:
		row["size"] = len(o.Value)
	default:
		row["value"] = o.Value
	}
	return row
}

func inspectViews(_ context.Context, s *session, _ struct{}) (any, error) {
	var rows []fields
	for _, v := range s.node.Views() {
		row := fields{"view": v.ID, "game": v.Game, "room": v.Room, "map": v.Map}
		rows = append(rows, row)
		if v.Focus != nil {
			f := v.Focus
			row["focus"] = fields{"position": f.Position, "near": f.Near, "far": f.Far, "vertical": f.Vertical, "max_active": f.MaxActive, "pin_tags": listOf(f.PinTags)}
		}
	}
	return fields{"views": listOf(rows)}, nil
}
