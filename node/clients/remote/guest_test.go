package remote_test

import (
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/node/sidecar"
)

func TestAGuestComesBackAsTheSameMemberUntilItIsBanned(t *testing.T) {
	ctx, m := t.Context(), (&machine{t: t, online: true}).setUp()
	room, err := m.node.CreateRoom("Inn", node.RoomOptions{})
	check(t, err)
	invite, _, err := room.Invite(ctx, node.InviteOptions{Uses: 1})
	check(t, err)
	var api atomic.Value
	serve := func() *sidecar.GuestServer {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		server, err := sidecar.StartGuests(m.node, sidecar.GuestOptions{Listener: listener})
		check(t, err)
		t.Cleanup(func() { check(t, server.Close()) })
		api.Store("ws://" + listener.Addr().String() + sidecar.APIPath)
		return server
	}
	server, connections := serve(), make(chan error, 4)
	w, err := remote.Connect(ctx, remote.WorldOptions{
		Options: remote.Options{Game: true},
		Find: func() (remote.Endpoint, error) {
			return remote.Endpoint{API: api.Load().(string), Invite: invite, Name: "Gil"}, nil
		},
		OnConnection: func(err error) { connections <- err },
	})
	check(t, err)
	t.Cleanup(func() { check(t, w.Close()) })
	check(t, w.Call(ctx, "room.enter", nil, nil))
	first, err := w.Client()
	check(t, err)
	position := "player:pos:" + first.Member()
	check(t, w.Set(ctx, position, 7).Wait(ctx, nil))
	put, err := first.PutBlob(ctx, "Inn", strings.NewReader("hi"))
	check(t, err)

	check(t, server.Close())
	m.stop()
	m.start()
	serve()
	same(t, []bool{errors.Is(<-connections, remote.ErrClosed), <-connections == nil}, []bool{true, true})
	second, err := w.Client()
	check(t, err)
	restored, _, err := second.Get(ctx, position)
	check(t, err)
	same(t, []string{second.Guest(), restored.Writer, restored.Value.String()}, []string{w.Guest(), first.Member(), "7"})
	content, size, err := second.OpenBlob(ctx, "Inn", put.CID)
	check(t, err)
	check(t, content.Close())
	same(t, size, put.Size)

	room, err = m.node.Room("Inn")
	check(t, err)
	_, err = room.Ban(ctx, "Gil")
	check(t, err)
	for range 2 { // as it is closed, and as it gives up
		refusal, _ := errors.AsType[*remote.Error](<-connections)
		same(t, refusal != nil && refusal.Reason == "banned", true)
	}
}
