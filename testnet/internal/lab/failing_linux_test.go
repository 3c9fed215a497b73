//go:build !race

package lab_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/worldnode/worldnode/testnet/internal/harness"
	"github.com/worldnode/worldnode/testnet/internal/lab"
)

func TestAFailedJoinGivesItsCause(t *testing.T) {
	// Each returns an invite that the friend's machine cannot use.
	for says, prepare := range map[string]func(t *testing.T, l *lab.Lab, friend *lab.Machine) string{
		"11.0.0.3:4001 refused the connection; nothing is listening": func(t *testing.T, l *lab.Lab, _ *lab.Machine) string {
			owner, invite := found(t, l.Internet.Machine(), "--listen", "/ip4/0.0.0.0/tcp/4001", "--listen", "/ip4/0.0.0.0/udp/4001/quic-v1")
			owner.Stop()
			return invite
		},
		"the call to 11.0.0.3:4001 timed out": func(t *testing.T, l *lab.Lab, _ *lab.Machine) string {
			home := l.Home(lab.Preserving)
			_, invite := found(t, home.Machine(), "--announce", home.Router.IP+":4001")
			return invite
		},
		"timed out; that address works only on its own network": func(t *testing.T, l *lab.Lab, _ *lab.Machine) string {
			_, invite := found(t, l.Home(lab.Preserving).Machine())
			return invite
		},
		"there is no route to 11.0.0.3": func(t *testing.T, l *lab.Lab, friend *lab.Machine) string {
			_, invite := found(t, l.Internet.Machine())
			friend.Unplug()
			return invite
		},
		"the name in play.example.org:4001 does not resolve": func(t *testing.T, l *lab.Lab, _ *lab.Machine) string {
			_, invite := found(t, l.Home(lab.Preserving).Machine(), "--announce", "play.example.org:4001")
			return invite
		},
		"it must be started without --loopback": func(t *testing.T, l *lab.Lab, _ *lab.Machine) string {
			_, invite := found(t, l.Internet.Machine(), "--loopback")
			return invite
		},
		"11.0.0.3:4001 is at its limit of connections": func(t *testing.T, l *lab.Lab, friend *lab.Machine) string {
			owner, invite := found(t, l.Internet.Machine(), "--listen", "/ip4/0.0.0.0/tcp/4001", "--listen", "/ip4/0.0.0.0/udp/4001/quic-v1")
			for range 200 {
				conn, err := friend.DialContext(t.Context(), "tcp", owner.Machine.IP+":4001")
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { _ = conn.Close() })
			}
			return invite
		},
	} {
		t.Run(says, func(t *testing.T) {
			l := newLab(t)
			friend := l.Internet.Machine().Start("run")
			err := friend.Game.Call(t.Context(), "room.join", obj{"invite": prepare(t, l, friend.Machine)}, nil)
			if t.Log(err); err == nil || !strings.Contains(err.Error(), says) {
				t.Error("that is not the cause")
			}
		})
	}
}

func TestTwoComputersWithOneIdentityBehindARelay(t *testing.T) {
	l := newLab(t)
	relay := l.Internet.Machine().Start("relay")
	friend, _ := found(t, l.Home(lab.Symmetric).Machine(), "--relay", relay.Ready.Pass)
	wantDoctor(t, friend, "Yes, through a relay")
	first := join(t, l.Home(lab.Symmetric).Machine(), invite(t, friend))
	exchange(t, friend, first, 10)

	second := l.Home(lab.Symmetric).Machine().Start("run")
	call[obj](t, second, "identity.import", obj{"identity": call[obj](t, first, "identity.export", nil)["identity"], "replace": true})
	second.Stop()
	second.Start("run")
	call[obj](t, second, "room.join", obj{"invite": invite(t, friend)})
	awaitProblem := func(p *lab.Process, want bool) {
		t.Helper()
		harness.Eventually(t, func() error {
			if problem := call[struct{ Problem string }](t, p, "room.status", nil).Problem; strings.Contains(problem, "another computer") != want {
				return fmt.Errorf("the problem of %s is %q", p.Machine.IP, problem)
			}
			return nil
		})
	}
	awaitProblem(first, true)
	exchange(t, friend, second, 10)
	awaitProblem(second, false)

	second.Signal(syscall.SIGSTOP) // it goes without a word
	awaitProblem(first, false)
	exchange(t, friend, first, 10)
}
