package main

import (
	"errors"
	"os"
	"testing"

	"github.com/worldnode/worldnode/node/clients/remote"
)

func TestAGuestOutlastsItsHostsDeathAndIsBannedAndUndone(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	play := func(at remote.Endpoint, wall string) *remote.Client {
		guest, err := remote.DialGuest(t.Context(), at, remote.Options{Game: true})
		if err == nil {
			t.Cleanup(func() { _ = guest.Close() }) // the host may have closed it
			err = errors.Join(guest.Call(t.Context(), "room.enter", params{}, nil), guest.Call(t.Context(), "set", params{"key": "state:wall", "value": wall}, nil))
		}
		if err != nil {
			t.Fatal(err)
		}
		return guest
	}
	host, hosted := f.serve("host", "--guests", "127.0.0.1:0")
	f.ok("set", "state:wall", "clean")
	first := play(remote.Endpoint{API: hosted.Guests, Invite: hosted.Invite, Name: "Vandal"}, "graffiti")
	host.signal(os.Kill)

	_, hosted = f.serve("host", "--guests", "127.0.0.1:0")
	second := play(remote.Endpoint{API: hosted.Guests, Guest: first.Guest()}, "more graffiti")
	equal(t, "the member", second.Member(), first.Member())
	contains(t, f.ok("member", "list"), "Vandal", "peer, guest of")
	f.ok("member", "ban", "Vandal", "--undo", "1h")
	contains(t, f.ok("get", "state:wall"), "clean")
	eventually(t, "the guest is dismissed", func() bool { return errors.Is(second.Call(t.Context(), "room.clock", params{}, nil), remote.ErrClosed) })
}
