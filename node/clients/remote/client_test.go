package remote_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"reflect"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/node/sidecar"
	"github.com/worldnode/worldnode/state/value"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %.500v\nwant %.500v", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func wantReason(t *testing.T, err error, reason string) {
	t.Helper()
	if refusal, ok := errors.AsType[*remote.Error](err); !ok || refusal.Reason != reason || refusal.Code == 0 || refusal.Message == "" {
		t.Fatalf("got %v, want %s", err, reason)
	}
}

func serve(t *testing.T, opts sidecar.Options) *sidecar.Server {
	t.Helper()
	n, err := node.Open(node.Options{Dir: t.TempDir(), Loopback: true, Offline: true})
	check(t, err)
	t.Cleanup(func() { check(t, n.Close()) })
	s, err := sidecar.Start(n, opts)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

// atHome returns a client that is in a room, and has read the announcements.
func atHome(t *testing.T, s *sidecar.Server, opts remote.Options) *remote.Client {
	t.Helper()
	c, err := remote.Dial(t.Context(), s.Info().API, s.Info().Token, opts)
	check(t, err)
	t.Cleanup(func() { check(t, c.Close()) })
	_, err = c.EnterRoom(t.Context(), "")
	check(t, err)
	next(t, c, "room.changing")
	next(t, c, "map.changing")
	next(t, c, "authority.changed") // the room's, and the map's
	next(t, c, "authority.changed")
	return c
}

func next(t *testing.T, c *remote.Client, method string) remote.Notification {
	t.Helper()
	n, err := c.Next(t.Context())
	check(t, err)
	same(t, n.Method, method)
	return n
}

func TestValuesCrossEncodings(t *testing.T) {
	ctx, s := t.Context(), serve(t, sidecar.Options{})
	clients := []*remote.Client{atHome(t, s, remote.Options{}), atHome(t, s, remote.Options{JSON: true})}
	var deep any = value.Vec3{1, 2, 3}
	for range 32 {
		deep = []any{deep}
	}
	for _, x := range []any{
		nil, 1.0, math.MinInt64, math.NaN(), "<\u2028\uFFFD\\ufffd>", []byte{1}, map[string]int{"$a": 1}, map[int]int{1: 2},
		value.Value("\xd9\x03\xe8\x01"), deep, make([]bool, value.MaxSize-5),
	} {
		want, err := value.From(x)
		check(t, err)
		for i, writer := range clients {
			key, reader := fmt.Sprint("state:", i), clients[1-i]
			channel, err := writer.Set(ctx, key, x)
			check(t, err)
			e, found, err := reader.Get(ctx, key)
			check(t, err)
			same(t, []any{e, found}, []any{remote.Entry{Key: key, Value: want, Channel: channel, Writer: writer.Member(), Version: e.Version}, true})
			same(t, len(e.Version), 16)
			entries, after, err := reader.List(ctx, key, "", 0)
			check(t, err)
			same(t, []any{entries, after}, []any{[]remote.Entry{e}, ""})
		}
	}
}

func TestAWatchGetsChangesAndARefusalItsReason(t *testing.T) {
	for _, opts := range []remote.Options{{}, {JSON: true}} {
		ctx := t.Context()
		c := atHome(t, serve(t, sidecar.Options{}), opts)
		_, err := c.Set(ctx, "state:\xff", 1)
		wantReason(t, err, "invalid")
		_, err = c.Set(ctx, "state:a", make([]byte, value.MaxSize))
		wantReason(t, err, "too_large")
		wantReason(t, c.EnterMap(ctx, strings.Repeat("m", 17<<20)), "too_large")
		_, err = c.Join(ctx, "nonsense")
		wantReason(t, err, "invalid")
		check(t, c.Notify(ctx, "erase", nil))
		next(t, c, "write.rejected")

		_, err = c.Set(ctx, "state:a", 1)
		check(t, err)
		written, _, err := c.Get(ctx, "state:a")
		check(t, err)
		id, err := c.Watch(ctx, "")
		check(t, err)
		status, err := c.Status(ctx)
		check(t, err)
		check(t, c.Erase(ctx, "state:a"))
		var page, change remote.Changed
		check(t, next(t, c, "state.changed").Decode(&page))
		next(t, c, "state.loaded")
		check(t, next(t, c, "state.changed").Decode(&change))
		same(t, page, remote.Changed{Watch: id, Room: status.Room, Map: "default", Snapshot: true, First: true, Changes: []remote.Entry{
			{Key: "state:a", Value: value.Value{1}, Channel: "durable", Writer: c.Member(), Version: written.Version},
		}})
		same(t, change.Changes, []remote.Entry{{Key: "state:a", Erased: true, Channel: "durable", Writer: c.Member()}})
	}
}

func TestConcurrentCallsGetTheirOwnReplies(t *testing.T) {
	c := atHome(t, serve(t, sidecar.Options{}), remote.Options{})
	var callers sync.WaitGroup
	for i := range 8 {
		callers.Go(func() {
			key := fmt.Sprint("player:pos:", i)
			for range 100 {
				c.Start(t.Context(), "set", map[string]any{"key": key, "value": i})
				if e, _, err := c.Get(t.Context(), key); err != nil || e.Value.String() != fmt.Sprint(i) {
					t.Errorf("%s holds %v (%v)", key, e.Value, err)
				}
			}
		})
	}
	callers.Wait()
}

func TestARefusedOrClosedConnectionSaysWhy(t *testing.T) {
	ctx, s := t.Context(), serve(t, sidecar.Options{})
	_, err := remote.Dial(ctx, s.Info().API, "wrong", remote.Options{})
	wantReason(t, err, "unauthorized")
	_, err = remote.Dial(ctx, "ws://game.example/v1", s.Info().Token, remote.Options{
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("tcp", strings.TrimPrefix(s.Info().HTTP, "http://"))
		},
	})
	wantReason(t, err, "forbidden")

	closed, abandoned := atHome(t, s, remote.Options{}), atHome(t, s, remote.Options{})
	check(t, closed.Close())
	check(t, abandoned.EnterMap(ctx, "cave"))
	check(t, s.Close())
	next(t, abandoned, "map.changing")
	next(t, abandoned, "authority.changed")
	for _, c := range []*remote.Client{closed, abandoned} {
		_, nextErr := c.Next(ctx)
		_, callErr := c.Status(ctx)
		if !errors.Is(nextErr, remote.ErrClosed) || !errors.Is(callErr, remote.ErrClosed) {
			t.Errorf("got %v and %v, want ErrClosed", nextErr, callErr)
		}
	}
}

func TestACallBehindUnreadNotificationsSaysSo(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	c := atHome(t, serve(t, sidecar.Options{}), remote.Options{})
	_, err := c.Set(ctx, "state:big", make([]byte, 250<<10))
	check(t, err)
	const watches = 150 // 38 MB of snapshots
	for range watches {
		_, err := c.Watch(ctx, "state:")
		check(t, err)
		next(t, c, "state.changed")
		next(t, c, "state.loaded")
	}
	move := c.Start(ctx, "map.enter", map[string]any{"map": "cave"})
	if err := move.Wait(ctx, nil); !errors.Is(err, remote.ErrUnread) {
		t.Fatalf("got %v, want ErrUnread", err)
	}
	for loaded := 0; loaded < watches; {
		n, err := c.Next(ctx)
		check(t, err)
		if n.Method == "state.loaded" {
			loaded++
		}
	}
	check(t, move.Wait(ctx, nil))
}

// pipes is a listener that opens no socket.
type pipes chan net.Conn

func (p pipes) Addr() net.Addr { return &net.UnixAddr{} }
func (p pipes) Close() error   { close(p); return nil }
func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func TestAClientWorksOverPipes(t *testing.T) {
	listener := make(pipes)
	s := serve(t, sidecar.Options{Listener: listener})
	same(t, s.Info().API, "ws://localhost/v1")
	c := atHome(t, s, remote.Options{DialContext: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		listener <- far
		return near, nil
	}})
	channel, err := c.Set(t.Context(), "state:a", make([]byte, 200<<10))
	check(t, err)
	same(t, channel, "durable")
}
