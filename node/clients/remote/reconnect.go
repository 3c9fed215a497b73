package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// A World tries to reconnect after firstPause, doubling up to lastPause.
const (
	firstPause = 50 * time.Millisecond
	lastPause  = 2 * time.Second
)

// connect dials the node, and takes a new view to where the old one was.
func (w *World) connect(ctx context.Context) error {
	at, err := w.opts.Find()
	if err != nil {
		return err
	}
	at.Guest = cmp.Or(w.Guest(), at.Guest)
	c, err := dial(ctx, at, w.opts.Options, true)
	if err != nil {
		return err
	}
	w.mu.Lock()
	w.guest = c.guest
	room, mapID, focus, owned := w.room, w.mapID, w.focus, maps.Clone(w.mirror.owned)
	peers := slices.Collect(maps.Keys(w.peers))
	w.mu.Unlock()

	left, moves := false, 2 // entering a room announces it and a map
	if room != "" {
		var place Place
		if place, err = c.EnterRoom(ctx, room); err == nil && mapID != "" {
			moves++
			err = c.EnterMap(ctx, mapID)
		}
		mapID = cmp.Or(mapID, place.Map)
		if refusal, ok := errors.AsType[*Error](err); ok && refusal.Reason == "not_found" {
			left, focus, owned, err = true, nil, nil, nil
		}
	}
	if err == nil {
		err = restore(ctx, c, owned, peers)
	}
	var watch uint64
	if err == nil {
		watch, err = c.Watch(ctx, w.opts.Prefix)
	}
	if err == nil && focus != nil {
		err = c.Notify(ctx, "stream.focus", focus)
	}
	if on := w.internet.Load(); err == nil && on != nil {
		err = c.Notify(ctx, "node.set_internet", fields{"on": *on})
	}
	// The realtime focus can be set while the node is away, so it is locked from when it is sent until c is in use.
	w.realtime.mu.Lock()
	if err == nil && w.realtime.kept != nil && room != "" && !left {
		_ = c.Notify(ctx, focusMethod, w.realtime.kept) // one that cannot be sent must not keep the World away, and follow notices a lost connection
	}
	if err != nil {
		w.realtime.mu.Unlock()
		return errors.Join(err, c.Close())
	}
	w.mu.Lock()
	w.client, w.down, w.watch, w.room, w.mapID, w.mirror.arriving = c, nil, watch, room, mapID, nil
	w.mu.Unlock()
	w.realtime.mu.Unlock()
	w.resume = resumption{underWay: room != "" && !left, moves: moves}
	if left {
		w.apply(madeUp("room.changing", fields{"room": ""}))
	} else {
		w.loadPeers()
	}
	return nil
}

// loadPeers asks who is in the view's room already, since only those who come later are announced.
func (w *World) loadPeers() {
	w.mu.Lock()
	room, peers := w.room, map[string]bool{}
	w.peers = peers
	w.mu.Unlock()
	if room == "" {
		return
	}
	w.start(context.Background(), "room.status", fields{"room": room}, func(call *Call) {
		var status RoomStatus
		if call.err != nil || call.result.Decode(&status) != nil {
			return
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, member := range status.Peers {
			peers[member] = true
		}
	})
}

// restore sets the realtime keys that went with the old view. One that has a
// value is someone else's by now, or is stored, unless that view has yet to close.
func restore(ctx context.Context, c *Client, owned map[string]change, peers []string) error {
	if len(owned) == 0 {
		return nil
	}
	// A node that has restarted has yet to hear what the others wrote. A refusal leaves no more to learn.
	err := c.Call(ctx, "room.synced", fields{"catch_up": true, "expect": peers}, nil)
	if _, refused := errors.AsType[*Error](err); err != nil && !refused {
		return err
	}
	for key, own := range owned {
		now, found, err := c.Get(ctx, key)
		if refusal, ok := errors.AsType[*Error](err); ok && refusal.Reason == "forbidden" { // it has another member's private value
			continue
		}
		if err == nil && (!found || now.Channel == "realtime" && now.Writer == c.member && bytes.Equal(now.Value, own.Value)) {
			r, _ := setRequest(Write{Key: key, Value: own.Value, Private: own.private}) // it has been sent before
			err = c.Notify(ctx, r.method, r.params)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// run is the one goroutine that calls the listeners.
func (w *World) run() {
	for {
		err := w.follow()
		w.mu.Lock()
		w.down = err
		w.mu.Unlock()
		w.tellChanges()
		if w.ctx.Err() != nil {
			return
		}
		for _, n := range w.scene.teardown() {
			w.apply(n)
		}
		w.tellConnection(err)
		for pause := firstPause; err != nil; pause = min(2*pause, lastPause) {
			select {
			case <-w.ctx.Done():
				return
			case <-time.After(pause):
			}
			w.tellChanges()
			if err = w.connect(w.ctx); isFinal(err) {
				w.tellConnection(err)
				return
			}
		}
		w.tellConnection(nil)
	}
}

// isFinal is false for a wrong token, which a status file that is about to be replaced has.
func isFinal(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && (refusal.Reason == "protocol" || refusal.Reason == "banned" || strings.HasPrefix(refusal.Reason, "invite_"))
}

// follow applies what the present connection brings, until that ends.
func (w *World) follow() (err error) {
	c, _ := w.Client()
	incoming := make(chan Notification)
	var reading sync.WaitGroup
	defer reading.Wait()
	reading.Go(func() {
		defer close(incoming)
		for {
			var n Notification
			if n, err = c.Next(context.Background()); err != nil {
				return
			}
			incoming <- n
		}
	})
	for closing := w.ctx.Done(); ; w.tellChanges() {
		select {
		case <-closing:
			closing = nil
			reading.Go(func() { _ = c.Close() }) // whatever was sent still takes effect
		case <-w.news:
		case n, open := <-incoming:
			if !open {
				return err
			}
			for _, n := range w.resume.pass(n, w.mapID) {
				w.apply(n)
			}
		}
	}
}

func (w *World) apply(n Notification) {
	if n.reply != nil {
		n.reply.complete()
		return
	}
	var p Changed
	switch n.Method {
	case "state.changed", "state.loaded", "room.changing", "map.changing":
		_ = n.Decode(&p) // what is malformed is no watch's, and names no place
	}
	switch {
	case p.Watch == w.watch:
		w.update(func(m *mirror) (changes []Entry) {
			if n.Method == "state.loaded" {
				changes = m.loaded()
			} else {
				changes = m.changed(p)
			}
			m.disown(changes)
			return changes
		})
		return
	case n.Method == "room.changing" || n.Method == "map.changing":
		w.realtime.forget()
		w.update(func(m *mirror) []Entry {
			w.mapID, w.focus = p.Map, nil
			if n.Method == "room.changing" {
				w.room = p.Room
				clear(m.owned)
			}
			m.arriving = nil
			if w.room == "" { // no snapshot follows
				return m.loaded()
			}
			return nil
		})
		if n.Method == "room.changing" {
			w.loadPeers()
		}
	case n.Method == "peer.joined" || n.Method == "peer.left":
		var peer struct {
			Member string `json:"member"`
		}
		if n.Decode(&peer) == nil {
			w.mu.Lock()
			w.peers[peer.Member] = true
			if n.Method == "peer.left" {
				delete(w.peers, peer.Member)
			}
			w.mu.Unlock()
		}
	}
	w.tellChanges()
	if w.opts.OnNotification != nil {
		w.scene.note(n)
		w.opts.OnNotification(n)
	}
}

func (w *World) tellChanges() {
	w.mu.Lock()
	untold := w.untold
	w.untold = nil
	w.mu.Unlock()
	for _, changes := range untold {
		w.opts.OnChange(changes)
	}
}

func (w *World) tellConnection(err error) {
	w.tellChanges()
	if w.opts.OnConnection != nil {
		w.opts.OnConnection(err)
	}
}
