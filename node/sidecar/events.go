package sidecar

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
)

// notifier turns a view's events into notifications.
type notifier struct {
	enc encoder
	out *sequencer
	// payload is how chunks are sent: "", "binary" or "json". stream.focus sets it while events are being sent.
	payload atomic.Value
}

func (n *notifier) send(e event.Event) {
	switch e := e.(type) {
	case event.Changed:
		s, _ := scratches.Get().(*scratch)
		n.out.sendWatchEvent(e.Watch, n.enc.changed(e, s))
		scratches.Put(s)
	case event.Loaded:
		n.out.sendWatchEvent(e.Watch, [][]byte{n.enc.notification("state.loaded", fields{"watch": e.Watch, "room": e.Room, "map": e.Map})})
	case event.Rejected:
		params := n.enc.rejection(e.Key, e.Err)
		params["map"] = e.Map
		n.out.sendEvent(n.enc.notification("write.rejected", params))
	case event.Overwritten:
		params := n.enc.Object(nil).Text("key", e.Key).Text("map", e.Map).Text("by", e.By).Flag("erased", e.Value == nil && !e.Private).Flag("private", e.Private)
		if e.Value != nil {
			params.Value("value", e.Value)
		}
		n.out.sendEvent(n.enc.notification("write.overwritten", encoded(params.End())))
	case event.RoomChanging:
		n.out.sendEvent(n.enc.notification("room.changing", fields{"room": e.Room}))
	case event.MapChanging:
		n.out.sendEvent(n.enc.notification("map.changing", fields{"map": e.Map}))
	case event.RoutesChanged:
		n.out.sendEvent(n.enc.notification("routes.changed", fields{"room": e.Room}))
	case event.RoleChanged:
		n.out.sendEvent(n.enc.notification("role.changed", fields{"member": e.Member, "role": roleName(e.Role)}))
	case event.ChunkChanged:
		n.out.sendEvent(n.chunkChanged(e))
	case event.EntityChanged:
		n.out.sendEvent(n.entityChanged(e))
	case event.AuthorityChanged:
		n.out.sendEvent(n.enc.notification("authority.changed", authorityFields(node.Authority(e))))
	case event.ClaimChanged:
		n.out.sendEvent(n.enc.notification("claim.changed", claimFields(node.Claim(e))))
	case event.Message:
		n.out.sendEvent(n.enc.notification("message", messageParamsOf(n.enc, e)))
	case event.PeerJoined:
		n.out.sendEvent(n.enc.notification("peer.joined", fields{"member": e.Member}))
	case event.PeerLeft:
		n.out.sendEvent(n.enc.notification("peer.left", fields{"member": e.Member}))
	}
}

// flush returns once the events so far have been sent, or the connection is ending.
func (n *notifier) flush() { _ = n.out.awaitEvents() }

// progress returns what sends save.progress, if it is wanted. A client that is not reading misses some.
func (n *notifier) progress(wanted bool) node.Progress {
	if !wanted {
		return nil
	}
	var last time.Time
	begun := map[string]bool{}
	return func(stage string, done, total int64) {
		if !begun[stage] || time.Since(last) >= progressInterval {
			begun[stage], last = true, time.Now()
			n.out.offer(n.enc.notification("save.progress", fields{"stage": stage, "done": done, "total": total}))
		}
	}
}

// joinProgress sends join.progress, ahead of the join's reply.
func (n *notifier) joinProgress(stage node.JoinStage) {
	n.out.offer(n.enc.notification("join.progress", fields{"stage": string(stage), "text": stage.Text()}))
}

func watch(ctx context.Context, s *session, p struct {
	Prefix string `json:"prefix"`
	Window bool   `json:"window,omitzero"`
}) (any, error) {
	start := s.view.Watch
	if p.Window {
		start = s.view.WatchWindow
	}
	id, known, err := s.events.out.startWatch(func() (uint64, error) { return start(ctx, p.Prefix) })
	if err != nil {
		return nil, err
	}
	return watchStarted{id, known}, nil
}

func unwatch(_ context.Context, s *session, p struct {
	Watch int64 `json:"watch"`
}) (any, error) {
	if p.Watch < 0 {
		return nil, node.ErrNotFound.Errorf("the view has no watch %d", p.Watch)
	}
	s.events.out.endWatch(uint64(p.Watch))
	return nil, s.view.Unwatch(uint64(p.Watch))
}
