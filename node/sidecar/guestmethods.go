package sidecar

import (
	"net/http"
	"strings"

	"github.com/worldnode/worldnode/node"
)

// guestMethods is the methods that are open to guests, each with what a call costs. Any other is closed. A method
// belongs here only if its handler acts through the session's view or guest, or else only reads the room that session.room gives.
var guestMethods = map[string]price{
	"set": {}, "erase": {}, "add": {}, "batch": {}, "promote": {}, "demote": {}, "get": {}, "can_write": {},
	"list": {timed: true}, "history": {timed: true}, "erase_prefix": {requests: 50, timed: true}, "next_page": {timed: true},
	"watch": {requests: 20}, "unwatch": {}, "realtime.focus": {},
	"cells.set": {requests: 4}, "cells.get": {timed: true},

	// Each of these has the host send to every member, or pull from each.
	"room.enter": {requests: 100}, "map.enter": {requests: 100}, "node.set_willing": {requests: 100},
	"claim": {requests: 10}, "release": {requests: 10},
	"room.synced": {requests: 500}, "node.set_name": {requests: 1000},

	"room.status": {timed: true}, "room.routes": {timed: true}, "room.clock": {}, "member.list": {timed: true},
	"authority.list": {timed: true}, "claim.list": {timed: true},
	"message.send": {}, "message.request": {}, "message.reply": {},

	"collision.point": {timed: true}, "collision.overlap": {timed: true}, "collision.raycast": {timed: true},
	"collision.sweep": {timed: true}, "collision.slide": {timed: true}, "collision.query": {timed: true},
	"blob.status": {}, "stream.focus": {requests: 10}, "stream.stop": {}, "stream.status": {},
	"entity.list": {timed: true}, "entity.touch": {},
}

// guestRoutes is the same for the HTTP API, by method and key in resources.
var guestRoutes = map[[2]string]bool{
	{http.MethodPost, "blobs"}:                       true,
	{http.MethodGet, "blobs/{cid}"}:                  true,
	{http.MethodGet, "maps/{map}/manifest"}:          true,
	{http.MethodPut, "maps/{map}/manifest"}:          true,
	{http.MethodGet, "maps/{map}/chunks"}:            true,
	{http.MethodGet, "maps/{map}/chunks/{coord}"}:    true,
	{http.MethodPut, "maps/{map}/chunks/{coord}"}:    true,
	{http.MethodDelete, "maps/{map}/chunks/{coord}"}: true,
	{http.MethodGet, "maps/{map}/collision/{coord}"}: true,
}

func forGuests(name string, m method) (method, error) {
	price, open := guestMethods[name]
	if !open {
		return method{}, node.ErrForbidden.Errorf("%s is not for guests; it needs a node of your own", name)
	}
	m.price = price
	return m, nil
}

// roomOfGuest returns a guest's room, if ref is "" or names it. Its refusal is the same whether or not the host has some other room by that name.
func roomOfGuest(guest *node.Guest, ref string) (*node.Room, error) {
	r, err := guest.Room()
	if ref = strings.TrimSpace(ref); err == nil && !strings.HasPrefix(r.ID(), strings.ToLower(ref)) && !strings.EqualFold(ref, r.Name()) {
		return nil, node.ErrForbidden.Errorf("a guest can reach only the room that its invite was for, and %.80q is not that", ref)
	}
	return r, err
}
