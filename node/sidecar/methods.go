package sidecar

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/internal/wire"
	"github.com/worldnode/worldnode/routes/spelling"
)

// methods is every method but hello. To add one, write a handler whose
// parameters are a struct (see decoderOf), and give it a row.
var methods = map[string]method{
	"set":       handle(writes, set),
	"erase":     handle(writes, erase),
	"add":       handle(writes, add),
	"batch":     handle(writes, batch),
	"promote":   handle(writesInTurn, promote),
	"demote":    handle(writesInTurn, demote),
	"get":       handle(plain, get),
	"list":      handle(plain, list),
	"can_write": handle(plain, canWrite),
	"watch":     handle(subscribes, watch),
	"unwatch":   handle(subscribes, unwatch),

	"erase_prefix": handle(writesInTurn, erasePrefix),
	"room.compact": handle(plain, inRoom(roomCompact)),

	"realtime.focus": handle(overtakes, realtimeFocus),

	"cells.set": handle(writes, cellsSet),
	"cells.get": handle(plain, cellsGet),

	"room.create": handle(moves, roomCreate),
	"room.join":   handle(moves|cancellable, roomJoin),
	"room.enter":  handle(moves, roomEnter),
	"room.leave":  handle(moves, roomLeave),
	"map.enter":   handle(moves, mapEnter),
	"room.synced": handle(cancellable, inRoom(roomSynced)),
	"room.status": handle(plain, inRoom(roomStatus)),
	"room.routes": handle(plain, inRoom(roomRoutes)),
	"room.list":   handle(plain, roomList),

	"room.settings":   handle(plain, roomSettings),
	"room.set_routes": handle(plain, roomSetRoutes),
	"room.audit":      handle(plain, inRoom(roomAudit)),

	"room.clock":      handle(plain, inRoom(roomClock)),
	"authority.list":  handle(plain, inRoom(authorityList)),
	"map.occupied":    handle(cancellable, inRoom(mapOccupied)),
	"claim":           handle(followsChanges, claim),
	"release":         handle(plain, release),
	"claim.list":      handle(plain, claimList),
	"message.send":    handle(overtakes, messageSend),
	"message.request": handle(followsChanges, messageRequest),
	"message.reply":   handle(plain, messageReply),

	"collision.point":   handle(plain, collisionPoint),
	"collision.overlap": handle(plain, collisionOverlap),
	"collision.raycast": handle(plain, collisionRaycast),
	"collision.sweep":   handle(plain, collisionSweep),
	"collision.slide":   handle(plain, collisionSlide),
	"collision.query":   handle(plain, collisionQuery),
	"blob.status":       handle(plain, blobStatus),
	"blob.collect":      handle(plain, blobCollect),

	"stream.focus":  handle(plain, streamFocus),
	"stream.stop":   handle(plain, streamStop),
	"stream.status": handle(moves, streamStatus),
	"entity.list":   handle(plain, entityList),
	"entity.touch":  handle(plain, entityTouch),

	"save.create":      handle(plain, inRoom(saveCreate)),
	"save.list":        handle(plain, inRoom(saveList)),
	"save.delete":      handle(plain, inRoom(saveDelete)),
	"save.load":        handle(moves, saveLoad),
	"save.set_starter": handle(plain, saveSetStarter),

	"invite.create":   handle(plain, inviteCreate),
	"invite.list":     handle(plain, inRoom(inviteList)),
	"invite.revoke":   handle(plain, inRoom(inviteRevoke)),
	"invite.way_back": handle(plain, inRoom(inviteWayBack)),

	"member.list":     handle(plain, inRoom(memberList)),
	"member.set_role": handle(plain, memberSetRole),
	"member.ban":      handle(plain, inRoom(memberBan)),
	"member.unban":    handle(plain, memberUnban),
	"member.set_host": handle(plain, inRoom(memberSetHost)),
	"member.replace":  handle(plain, inRoom(memberReplace)),
	"room.transfer":   handle(plain, inRoom(roomTransfer)),
	"member.undo":     handle(plain, inRoom(memberUndo)),
	"aside.list":      handle(cancellable, inRoom(asideList)),
	"aside.adopt":     handle(plain, asideAdopt),
	"history":         handle(plain, history),
	"next_page":       handle(plain, nextPage),

	"inspect.room":  handle(plain, inRoom(inspectRoom)),
	"inspect.views": handle(plain, inspectViews),

	"node.status":       handle(plain, nodeStatus),
	"node.reach":        handle(plain, nodeReach),
	"node.set_name":     handle(plain, nodeSetName),
	"node.set_willing":  handle(plain, nodeSetWilling),
	"node.set_internet": handle(plain, nodeSetInternet),
	"node.verify":       handle(plain, nodeVerify),
	"node.block":        handle(plain, nodeBlock),
	"identity.export":   handle(plain, identityExport),
	"identity.import":   handle(plain, identityImport),
}

// traits says how a method fits among a connection's other requests. sequencer has the rule that they serve.
type traits uint8

const (
	// plain runs once the connection's earlier writes are on disk, as every method does but those that are writes.
	plain traits = 0
	// writes does not wait for earlier writes, so that they share a group commit. Its result is a started or a decision.
	writes traits = 1 << iota
	// writesInTurn is a write that holds up the requests behind it, because it changes which channel they take.
	writesInTurn
	// subscribes starts or ends a watch.
	subscribes
	// moves replaces every watch's snapshot, and is answered after the events that it causes.
	moves
	// followsChanges has a result that the node holds back until the writes that led to it can be read.
	// It is answered after their state.changed too, so that it finds them in the client's mirror.
	followsChanges
	// overtakes runs without waiting for earlier writes, unless its call on the view waits for them itself.
	overtakes
	// cancellable is given up as soon as the client has gone.
	cancellable
)

type method struct {
	traits traits
	price  price // to a guest
	call   func(ctx context.Context, s *session, params wire.Item) (result any, err error)
}

// is reports whether the method has any of these traits.
func (m method) is(t traits) bool { return m.traits&t != 0 }

func handle[P any](t traits, handler func(context.Context, *session, P) (any, error)) method {
	decode := decoderOf(reflect.TypeFor[P]())
	return method{traits: t, call: func(ctx context.Context, s *session, params wire.Item) (any, error) {
		var p P
		if err := decode(params, reflect.ValueOf(&p).Elem(), ""); err != nil {
			return nil, err
		}
		return handler(ctx, s, p)
	}}
}

func (s *session) findMethod(name string) (method, error) {
	m, ok := methods[name]
	switch {
	case ok && s.guest != nil:
		return forGuests(name, m)
	case ok:
		return m, nil
	case name == "hello":
		return m, badRequest("this connection has had its hello; open another for a second view")
	}
	return m, codedError{codeMethod, node.ErrNotFound.Errorf("there is no method %.60q%s", name, spelling.DidYouMean(name, slices.Sorted(maps.Keys(methods))))}
}
