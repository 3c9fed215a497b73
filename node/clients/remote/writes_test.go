package remote_test

import (
	"errors"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/node/sidecar"
)

func TestAClientAddsExactlyAndListsInReverse(t *testing.T) {
	for _, opts := range []remote.Options{{}, {JSON: true}} {
		ctx, c := t.Context(), atHome(t, serve(t, sidecar.Options{}), opts)
		sum, err := c.Add(ctx, "state:a", remote.Add{Amount: math.MaxInt64})
		same(t, []any{sum, err}, []any{int64(math.MaxInt64), nil})
		_, err = c.Add(ctx, "state:a", remote.Add{Amount: 1})
		wantReason(t, err, "out_of_range")
		wantReason(t, c.BatchIf(ctx, nil, remote.Write{Key: "state:a", Value: 1, Add: &remote.Add{}}), "invalid")
		wantReason(t, c.SetExpiring(ctx, "state:b", 1, -time.Second), "invalid")
		check(t, c.BatchIf(ctx, nil, remote.Write{Key: "state:b"}, remote.Write{Key: "state:c", Add: &remote.Add{Amount: -2}}))
		entries, after, err := c.ListReverse(ctx, "state:", "", 2)
		check(t, err)
		same(t, []string{entries[0].Value.String(), entries[1].Value.String(), after}, []string{"-2", "null", "state:b"})
	}
}

func TestAWorldShowsAddsAtOnceAndHearsOfExpiry(t *testing.T) {
	ctx, m := t.Context(), startMachine(t)
	w := m.world(remote.Options{JSON: true})
	var last *remote.Call
	for range 3 {
		last = w.Add(ctx, "state:n", remote.Add{Amount: 2})
	}
	e, _ := w.Get("state:n")
	same(t, e.Value.String(), "6")
	var sum remote.Sum
	check(t, last.Wait(ctx, &sum))
	e, _ = w.Get("state:n")
	same(t, []any{sum.Value, len(e.Version)}, []any{int64(6), 16})
	w.hears("state:n=2", "state:n=4", "state:n=6")

	expired := make(chan remote.Entry, 1)
	other, err := remote.Connect(ctx, remote.WorldOptions{
		Find: func() (remote.Endpoint, error) { return remote.ReadStatus(m.dir + "/status.json") },
		OnChange: func(changes []remote.Entry) {
			if changes[0].Erased {
				expired <- changes[0]
			}
		},
	})
	check(t, err)
	defer other.Close()
	check(t, other.Call(ctx, "room.enter", nil, nil))
	check(t, w.SetExpiring(ctx, "state:n", 1, 50*time.Millisecond).Wait(ctx, nil))
	w.hears("state:n=1", "state:n=gone")
	same(t, <-expired, remote.Entry{Key: "state:n", Erased: true, Expired: true})
}

func TestAWorldShowsADecisionOnlyOnceItIsMade(t *testing.T) {
	ctx, w := t.Context(), startMachine(t).world(remote.Options{})
	wantReason(t, w.Add(ctx, "state:n", remote.Add{Amount: -1, Min: new(int64(0))}).Wait(ctx, nil), "out_of_range")
	absent := []remote.Expect{{Key: "state:n"}}
	check(t, w.BatchIf(ctx, absent, remote.Write{Key: "state:n", Value: 1}).Wait(ctx, nil))
	wantReason(t, w.BatchIf(ctx, absent, remote.Write{Key: "state:n", Value: 2}).Wait(ctx, nil), "conflict")
	check(t, w.Add(ctx, "state:n", remote.Add{Amount: 2, Max: new(int64(3))}).Wait(ctx, nil))
	e, _ := w.Get("state:n")
	same(t, e.Value.String(), "3")
	w.hears("state:n=1", "state:n=3")
}

func TestUpdatesThatCollideAllCount(t *testing.T) {
	ctx, m := t.Context(), startMachine(t)
	w, c := m.world(remote.Options{}), atHome(t, m.server, remote.Options{JSON: true})
	increment := func(current map[string]remote.Entry) (_ []remote.Write, err error) {
		var n int
		if e, found := current["state:n"]; found {
			err = e.Value.Decode(&n)
		}
		return []remote.Write{{Key: "state:n", Value: n + 1}}, err
	}
	var players sync.WaitGroup
	for range 2 {
		players.Go(func() {
			for range 15 {
				if err := errors.Join(w.Update(ctx, []string{"state:n"}, increment), c.Update(ctx, []string{"state:n", "state:n"}, increment)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	players.Wait()

	declined := errors.New("declined")
	for _, want := range []error{nil, declined} {
		same(t, c.Update(ctx, []string{"state:n"}, func(current map[string]remote.Entry) ([]remote.Write, error) {
			same(t, current["state:n"].Value.String(), "60")
			return nil, want
		}), want)
	}
	wantReason(t, c.Update(ctx, nil, increment), "invalid")
}

func TestAnUpdateIsNotRepeatedAfterUnreachable(t *testing.T) {
	t.Parallel()
	ctx, away := t.Context(), (&machine{t: t, online: true}).setUp()
	host, c := atHome(t, away.server, remote.Options{}), atHome(t, (&machine{t: t, online: true}).setUp().server, remote.Options{})
	var made struct{ Invite string }
	check(t, c.Call(ctx, "room.create", map[string]any{"name": "Keep"}, nil))
	check(t, c.Call(ctx, "invite.create", nil, &made))
	_, err := host.Join(ctx, made.Invite)
	check(t, err)
	check(t, c.Call(ctx, "member.set_host", map[string]any{"member": host.Member(), "host": true}, nil))
	check(t, c.Call(ctx, "room.settings", map[string]any{"failover": "host"}, nil))
	check(t, c.Call(ctx, "node.block", map[string]any{"members": []string{host.Member()}}, nil))
	calls := 0
	wantReason(t, c.Update(ctx, []string{"state:n"}, func(map[string]remote.Entry) ([]remote.Write, error) {
		calls++
		return []remote.Write{{Key: "state:n", Value: 1}}, nil
	}), "unreachable")
	same(t, calls, 1)
}
