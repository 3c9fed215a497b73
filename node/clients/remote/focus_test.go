package remote_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/worldnode/worldnode/node/clients/remote"
)

func TestAFocusOutlastsARestartAndStaysBehindInItsMap(t *testing.T) {
	ctx := t.Context()
	there, here := (&machine{t: t, online: true}).setUp(), (&machine{t: t, online: true}).setUp()
	owner, w := there.world(remote.Options{Game: true}), here.world(remote.Options{Game: true})
	var made struct {
		Invite string `json:"invite"`
	}
	check(t, owner.Call(ctx, "room.create", map[string]any{"name": "Castle"}, nil))
	check(t, owner.Call(ctx, "invite.create", nil, &made))
	check(t, w.Call(ctx, "room.join", made, nil))
	links := func(want ...bool) {
		t.Helper()
		eventually(t, "the owner to know of the focus", func() bool {
			var in struct {
				Links []struct {
					Focused bool `json:"focused"`
				} `json:"links"`
			}
			check(t, owner.Call(ctx, "inspect.room", nil, &in))
			return len(in.Links) == len(want) && (len(want) == 0 || in.Links[0].Focused == want[0])
		})
	}
	connected := func() bool { _, err := w.Client(); return err == nil }
	restart := func(meanwhile func()) {
		here.stop()
		eventually(t, "the loss", func() bool { return !connected() })
		links()
		meanwhile()
		here.start()
		eventually(t, "the return", connected)
	}

	wantReason(t, w.FocusRealtime(ctx, [3]float64{}, -1).Wait(ctx, nil), "invalid")
	w.FocusRealtime(ctx, [3]float64{1, 2, 3}, 50)
	links(true)
	restart(func() {
		same(t, errors.Is(w.SendUnreliable(ctx, remote.Outgoing{To: "room"}), remote.ErrClosed), true)
	})
	links(true)
	w.UnfocusRealtime(ctx)
	links(false)
	restart(func() { w.FocusRealtime(ctx, [3]float64{}, 9) })
	links(true)

	w.FocusRealtime(ctx, [3]float64{}, 10)
	last := w.FocusRealtime(ctx, [3]float64{}, 11)
	check(t, w.Call(ctx, "map.enter", map[string]any{"map": "cave"}, nil))
	check(t, last.Wait(ctx, nil))
	links(false)
	restart(func() {})
	eventually(t, "an unreliable message", func() bool {
		check(t, w.SendUnreliable(ctx, remote.Outgoing{To: "room", Name: "step", Value: 1}))
		return slices.Contains(owner.next(0), "message")
	})
	links(false)
}

func TestFocusesThatWaitShareOneRequest(t *testing.T) {
	ctx, w := t.Context(), startMachine(t).world(remote.Options{})
	made := make(chan map[*remote.Call]bool, 1)
	w.mu.Lock()
	w.check = func() { // no answer is taken while a listener runs
		w.check = nil
		calls := map[*remote.Call]bool{}
		for x := range 100 {
			calls[w.FocusRealtime(ctx, [3]float64{float64(x)}, 10)] = true
		}
		made <- calls
	}
	w.mu.Unlock()
	w.Set(ctx, "state:a", 1)
	calls := <-made
	same(t, len(calls), 2)
	for call := range calls {
		check(t, call.Wait(ctx, nil))
	}
}

func TestAClientFocusesAndSendsUnreliably(t *testing.T) {
	for _, opts := range []remote.Options{{Game: true}, {Game: true, JSON: true}} {
		ctx, c := t.Context(), atHome(t, startMachine(t).server, opts)
		check(t, errors.Join(c.FocusRealtime(ctx, [3]float64{1, 2, 3}, 0), c.UnfocusRealtime(ctx)))
		wantReason(t, c.SendUnreliable(ctx, remote.Outgoing{To: "room", Value: func() {}}), "invalid")
		check(t, c.SendUnreliable(ctx, remote.Outgoing{To: c.Member(), Name: "step", Value: 7}))
		var got struct {
			Name  string `json:"name"`
			Value int    `json:"value"`
		}
		check(t, next(t, c, "message").Decode(&got))
		same(t, []any{got.Name, got.Value}, []any{"step", 7})
	}
}
