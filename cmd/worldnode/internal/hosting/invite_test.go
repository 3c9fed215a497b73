package hosting

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
)

func TestAnExpiredInviteIsDroppedAndNotReplaced(t *testing.T) {
	var ahead atomic.Int64
	n, err := node.Open(node.Options{Dir: t.TempDir(), Loopback: true, Clock: func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }})
	if err != nil {
		t.Fatal(err)
	}
	defer n.Close()
	room, err := n.CreateRoom("Castle", node.RoomOptions{})
	if err != nil {
		t.Fatal(err)
	}
	invite, err := Invite(t.Context(), n, room)
	if err != nil {
		t.Fatal(err)
	}
	rooms, log := []Room{{Held: room, Invitation: invite}}, slog.New(slog.DiscardHandler)
	AwaitContent(t.Context(), rooms, nil, log)

	ahead.Store(int64(7*24*time.Hour - time.Hour))
	if rooms[0].dropClosedInvite(log) {
		t.Fatal("the invite was dropped an hour early")
	}
	ahead.Store(int64(7 * 24 * time.Hour))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	Follow(ctx, rooms, nil, log, func(*Room, Content) { cancel() })
	if rooms[0].Invitation != (Invitation{}) || len(room.Invites()) != 1 {
		t.Errorf("after a week the host shows an invite until %v, and the room has %d", rooms[0].Expires, len(room.Invites()))
	}
}
