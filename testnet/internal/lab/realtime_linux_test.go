//go:build !race

package lab_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/worldnode/worldnode/state/value"
	"github.com/worldnode/worldnode/testnet/internal/harness"
	"github.com/worldnode/worldnode/testnet/internal/lab"
	"github.com/worldnode/worldnode/testnet/testenv"
)

// oneLink is a budget that carries a moving key to one member, and not to two.
var oneLink = []string{"--upload", "56kbit"}

// hostRoom starts a host with a new room, of which it is the owner and so a preferred host.
func hostRoom(m *lab.Machine, flags ...string) *lab.Process {
	return m.Start(append([]string{"host", "--room", "Castle"}, flags...)...)
}

func positionKey(p *lab.Process) string { return "player:pos:" + p.Ready.Member }

// positionAt returns a vector as a game in Godot has one, of three 32-bit numbers. The last of them counts the steps.
func positionAt(x float64, step int) value.Vec3 {
	return value.Vec3{float64(float32(x + 0.1)), float64(float32(1.3)), float64(float32(step)) + 0.5 + 4096}
}

func stepOf(position value.Vec3) int { return int(position[2] - 4096) }

// labAlone is for a test that needs datagrams. Beside the others a QUIC handshake may take so long that TCP wins the dial.
func labAlone(t *testing.T) *lab.Lab {
	testenv.Long(t)
	return lab.New(t, program)
}

func TestAPlayerPastItsBudgetTurnsToTheHostAndOutlivesIt(t *testing.T) {
	l := labAlone(t)
	host := hostRoom(l.Internet.Machine())
	var players []*lab.Process
	for range 4 {
		// The budget has room for one link beside what an authority sends, since the mover may be elected.
		players = append(players, join(t, l.Internet.Machine(), host.Ready.Invite, "--upload", "80kbit"))
	}
	mover, near, far := players[0], players[1], players[3]
	for i, p := range players[1:] {
		call[obj](t, p, "set", obj{"key": positionKey(p), "value": positionAt(float64(10*(i+1)), 0)})
	}
	step := 0
	everyFrame(t, func() {
		step++
		_ = mover.Game.Notify(t.Context(), "set", obj{"key": positionKey(mover), "value": positionAt(0, step)}) // a failure shows below
	})
	awaitState := func(to *lab.Process, what string, holds func(link) bool) {
		t.Helper()
		harness.Eventually(t, func() error {
			if l, _ := linkOf(t, mover, to); !holds(l) {
				return fmt.Errorf("the link %+v is not %s", l, what)
			}
			return nil
		})
	}
	seenMoving := func(by *lab.Process) {
		t.Helper()
		seen := map[int]bool{}
		harness.Eventually(t, func() error {
			if seen[stepOf(call[struct{ Value value.Vec3 }](t, by, "get", obj{"key": positionKey(mover)}).Value)] = true; len(seen) < 4 {
				return errors.New("the key stands still")
			}
			return nil
		})
	}
	awaitState(far, "left to the host", func(l link) bool { return l.Via == host.Ready.Member && l.Rate < 1 && l.Carrier == "datagram" })
	seenMoving(far)

	host.Kill()
	awaitState(far, "slowed", func(l link) bool { return l.Via == "" && l.SlowedTo > 0 })
	awaitState(near, "at its full rate", func(l link) bool { return l.Via == "" && l.SlowedTo == 0 && l.Rate > 0 })
	seenMoving(far)
	seenMoving(near)
}

func TestALANHasDatagramsAndNoBudget(t *testing.T) {
	lan := labAlone(t).LAN()
	owner, invite := found(t, lan.Machine(), oneLink...)
	players := []*lab.Process{join(t, lan.Machine(), invite), join(t, lan.Machine(), invite), join(t, lan.Machine(), invite)}
	step := 0
	everyFrame(t, func() {
		step++
		_ = owner.Game.Notify(t.Context(), "set", obj{"key": positionKey(owner), "value": positionAt(0, step)}) // a failure shows below
	})
	harness.Eventually(t, func() error {
		upload := 0.0
		for _, p := range players {
			l, _ := linkOf(t, owner, p)
			if upload += l.Upload; l.SlowedTo != 0 {
				t.Fatalf("the link %+v is slowed", l)
			}
		}
		if upload < 56_000/8 {
			return fmt.Errorf("the owner sends only %.0f bytes a second", upload)
		}
		return nil
	})
	// A QUIC dial that is very slow loses to TCP, so one of the three is enough.
	for _, p := range players {
		if l, _ := linkOf(t, owner, p); l.Carrier == "datagram" {
			return
		}
	}
	t.Error("no link has datagrams")
}
