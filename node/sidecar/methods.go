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
	"set":       handle(writes, (*conn).set),
	"erase":     handle(writes, (*conn).erase),
	"batch":     handle(writes, (*conn).batch),
	"promote":   handle(shifts, (*conn).promote),
	"demote":    handle(shifts, (*conn).demote),
	"get":       handle(plain, (*conn).get),
	"list":      handle(plain, (*conn).list),
	"can_write": handle(plain, (*conn).canWrite),
	"watch":     handle(afterMoves, (*conn).watch),
	"unwatch":   handle(afterMoves, (*conn).unwatch),

	"room.create": handle(moves, (*conn).roomCreate),
	"room.join":   handle(moves|slow, (*conn).roomJoin),
	"room.enter":  handle(moves, (*conn).roomEnter),
	"room.leave":  handle(moves, (*conn).roomLeave),
	"map.enter":   handle(moves, (*conn).mapEnter),
	"room.synced": handle(slow, (*conn).roomSynced),
	"room.status": handle(plain, (*conn).roomStatus),
	"room.routes": handle(plain, (*conn).roomRoutes),
	"room.list":   handle(plain, (*conn).roomList),

	"room.settings":   handle(plain, (*conn).roomSettings),
	"room.set_routes": handle(plain, (*conn).roomSetRoutes),
	"room.audit":      handle(plain, (*conn).roomAudit),

	"room.clock":      handle(plain, (*conn).roomClock),
	"authority.list":  handle(plain, (*conn).authorityList),
	"claim":           handle(plain, (*conn).claim),
	"release":         handle(plain, (*conn).release),
	"claim.list":      handle(plain, (*conn).claimList),
	"message.send":    handle(plain, (*conn).messageSend),
	"message.request": handle(plain, (*conn).messageRequest),
	"message.reply":   handle(plain, (*conn).messageReply),

	"collision.point":   handle(plain, (*conn).collisionPoint),
	"collision.overlap": handle(plain, (*conn).collisionOverlap),
	"collision.raycast": handle(plain, (*conn).collisionRaycast),
	"collision.sweep":   handle(plain, (*conn).collisionSweep),
	"collision.slide":   handle(plain, (*conn).collisionSlide),
	"collision.query":   handle(plain, (*conn).collisionQuery),
	"blob.status":       handle(plain, (*conn).blobStatus),
	"blob.collect":      handle(plain, (*conn).blobCollect),

	"stream.focus":  handle(plain, (*conn).streamFocus),
	"stream.stop":   handle(plain, (*conn).streamStop),
	"stream.status": handle(moves, (*conn).streamStatus),
	"entity.list":   handle(plain, (*conn).entityList),
	"entity.touch":  handle(plain, (*conn).entityTouch),

	"save.create":      handle(plain, (*conn).saveCreate),
	"save.list":        handle(plain, (*conn).saveList),
	"save.delete":      handle(plain, (*conn).saveDelete),
	"save.load":        handle(moves, (*conn).saveLoad),
	"save.set_starter": handle(plain, (*conn).saveSetStarter),

	"invite.create":   handle(plain, (*conn).inviteCreate),
	"invite.list":     handle(plain, (*conn).inviteList),
	"invite.revoke":   handle(plain, (*conn).inviteRevoke),
	"invite.way_back": handle(plain, (*conn).inviteWayBack),

	"member.list":     handle(plain, (*conn).memberList),
	"member.set_role": handle(plain, (*conn).memberSetRole),
	"member.ban":      handle(plain, (*conn).memberBan),
	"member.unban":    handle(plain, (*conn).memberUnban),
	"member.set_host": handle(plain, (*conn).memberSetHost),
	"member.undo":     handle(plain, (*conn).memberUndo),
	"aside.list":      handle(slow, (*conn).asideList),
	"aside.adopt":     handle(plain, (*conn).asideAdopt),
	"history":         handle(plain, (*conn).history),
	"next_page":       handle(plain, (*conn).nextPage),

	"inspect.room":  handle(plain, (*conn).inspectRoom),
	"inspect.views": handle(plain, (*conn).inspectViews),

	"node.status":      handle(plain, (*conn).nodeStatus),
	"node.reach":       handle(plain, (*conn).nodeReach),
	"node.set_name":    handle(plain, (*conn).nodeSetName),
	"node.set_willing": handle(plain, (*conn).nodeSetWilling),
	"node.verify":      handle(plain, (*conn).nodeVerify),
	"node.block":       handle(plain, (*conn).nodeBlock),
	"identity.export":  handle(plain, (*conn).identityExport),
	"identity.import":  handle(plain, (*conn).identityImport),
}

// traits says how a method fits among a connection's other requests.
type traits uint8

const (
	// plain runs once the connection's earlier writes are on disk.
	plain traits = 0
	// writes does not wait for earlier writes, and its result is a started.
	writes traits = 1 << iota
	// shifts is plain, and changes a key's channel.
	shifts
	// afterMoves runs once every earlier move, and every write of a mirror, has been answered.
	afterMoves
	// moves is afterMoves too, and is answered after the events that it causes.
	moves
	// slow is cancelled as soon as the client has gone.
	slow
)

type method struct {
	traits traits
	call   func(c *conn, ctx context.Context, params wire.Item) (result any, err error)
}

// A handler's result is nil for {}, or fields, or a struct with json tags, or
// one of encoded, started, deferred and watchStarted.
type (
	fields map[string]any
	// encoded is a result in the connection's encoding.
	encoded []byte
	// started is a write that may be on its way to the disk.
	started struct {
		*node.Pending
		tellChannel bool
	}
)

func handle[P any](t traits, handler func(*conn, context.Context, P) (any, error)) method {
	decode := decoderOf(reflect.TypeFor[P]())
	return method{t, func(c *conn, ctx context.Context, params wire.Item) (any, error) {
		var p P
		if err := decode(params, reflect.ValueOf(&p).Elem(), ""); err != nil {
			return nil, err
		}
		return handler(c, ctx, p)
	}}
}

func findMethod(name string) (method, error) {
	m, ok := methods[name]
	switch {
	case ok:
		return m, nil
	case name == "hello":
		return m, badRequest("this connection has had its hello; open another for a second view")
	}
	return m, codedError{codeMethod, node.ErrNotFound.Errorf("there is no method %.60q%s", name, spelling.DidYouMean(name, slices.Sorted(maps.Keys(methods))))}
}
