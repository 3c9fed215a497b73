//go:build !race

package lab_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/testnet/internal/harness"
	"github.com/worldnode/worldnode/testnet/internal/lab"
	"github.com/worldnode/worldnode/testnet/testenv"
)

var binaryDir string

var program = sync.OnceValue(func() string {
	path, err := harness.Build(binaryDir)
	if err != nil {
		panic(err)
	}
	return path
})

func TestMain(m *testing.M) {
	if text := os.Getenv(standInsVariable); text != "" {
		var told muster
		if err := json.Unmarshal([]byte(text), &told); err != nil {
			panic(err)
		}
		runStandIns(told)
		return
	}
	if addrs := os.Getenv(spyVariable); addrs != "" {
		runSpy(addrs)
		return
	}
	var err error
	if binaryDir, err = os.MkdirTemp("", "worldnode-lab-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binaryDir)
	_ = flag.Set("test.parallel", "8") // these tests mostly wait
	m.Run()
}

func newLab(t *testing.T) *lab.Lab {
	testenv.Long(t)
	t.Parallel()
	return lab.New(t, program)
}

type obj = map[string]any

func call[T any](tb testing.TB, p *lab.Process, method string, params obj) (result T) {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), time.Minute)
	defer cancel()
	if err := p.Game.Call(ctx, method, params, &result); err != nil {
		tb.Fatalf("%s on %s: %v", method, p.Machine.IP, err)
	}
	return result
}

// found starts a node with a new room, and returns an invite to it.
func found(tb testing.TB, m *lab.Machine, flags ...string) (*lab.Process, string) {
	tb.Helper()
	p := m.Start(append([]string{"run"}, flags...)...)
	call[obj](tb, p, "room.create", obj{"name": "Castle"})
	return p, invite(tb, p)
}

func invite(tb testing.TB, p *lab.Process) string {
	tb.Helper()
	return call[struct{ Invite string }](tb, p, "invite.create", nil).Invite
}

func join(tb testing.TB, m *lab.Machine, invite string, flags ...string) *lab.Process {
	tb.Helper()
	p := m.Start(append([]string{"run"}, flags...)...)
	call[obj](tb, p, "room.join", obj{"invite": invite})
	return p
}

// resume starts a stopped node, and puts its game back in the room.
func resume(tb testing.TB, p *lab.Process, flags ...string) {
	tb.Helper()
	p.Start(append([]string{"run"}, flags...)...)
	call[obj](tb, p, "room.enter", nil)
}

type link struct {
	Member, Transport, Carrier, Via string
	Relayed                         bool
	Rate, Upload                    float64
	SlowedTo                        float64 `json:"slowed_to"`
}

func linkOf(tb testing.TB, from, to *lab.Process) (link, bool) {
	tb.Helper()
	for _, l := range call[struct{ Links []link }](tb, from, "inspect.room", nil).Links {
		if l.Member == to.Ready.Member {
			return l, true
		}
	}
	return link{}, false
}

const (
	direct  = "direct"
	relayed = "relayed"
	apart   = "missing"
)

func awaitLink(tb testing.TB, from, to *lab.Process, want string) {
	tb.Helper()
	harness.Eventually(tb, func() error {
		got := apart
		if l, linked := linkOf(tb, from, to); linked {
			got = map[bool]string{false: direct, true: relayed}[l.Relayed]
		}
		if got != want {
			return fmt.Errorf("the link from %s to %s is %s, want %s", from.Machine.IP, to.Machine.IP, got, want)
		}
		return nil
	})
}

var rounds atomic.Int64

// exchange has each of two players write size bytes on both channels, and waits until the other has them.
func exchange(tb testing.TB, a, b *lab.Process, size int) {
	tb.Helper()
	text := fmt.Sprint(rounds.Add(1), strings.Repeat(".", size))
	for from, to := range map[*lab.Process]*lab.Process{a: b, b: a} {
		for channel, key := range map[string]string{"realtime": "player:pos:" + from.Ready.Member, "durable": "state:" + from.Ready.Member} {
			if got := call[obj](tb, from, "set", obj{"key": key, "value": text})["channel"]; got != channel {
				tb.Fatalf("%s is %v", key, got)
			}
			harness.Eventually(tb, func() error {
				if call[struct{ Value string }](tb, to, "get", obj{"key": key}).Value != text {
					return errors.New("a " + channel + " write has not reached " + to.Machine.IP)
				}
				return nil
			})
		}
	}
}

func wantDoctor(t *testing.T, p *lab.Process, words ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		out, err := p.Run("doctor")
		for _, w := range words {
			if err == nil && !strings.Contains(out, w) {
				err = fmt.Errorf("the doctor did not say %q:\n%s", w, out)
			}
		}
		return err
	})
}

// departures returns a function that counts the members who have left p's sight since the call.
func departures(t *testing.T, p *lab.Process) func() int64 {
	var left atomic.Int64
	follow(t, p, func(n remote.Notification) {
		if n.Method == "peer.left" {
			left.Add(1)
		}
	})
	return left.Load
}

func follow(tb testing.TB, p *lab.Process, each func(remote.Notification)) {
	var reading sync.WaitGroup
	game := p.Game
	reading.Go(func() {
		for n, err := game.Next(tb.Context()); err == nil; n, err = game.Next(tb.Context()) {
			each(n)
		}
	})
	tb.Cleanup(reading.Wait)
}

const frameTime = time.Second / 30

// everyFrame calls f 30 times a second, until the test ends.
func everyFrame(tb testing.TB, f func()) {
	var playing sync.WaitGroup
	playing.Go(func() {
		frames := time.NewTicker(frameTime)
		defer frames.Stop()
		for ; tb.Context().Err() == nil; <-frames.C {
			f()
		}
	})
	tb.Cleanup(playing.Wait)
}
