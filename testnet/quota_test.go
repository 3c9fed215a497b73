package testnet_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

const roomLimit = 2 << 20

// capped returns a room whose owner has a cap for as long as *limit says, and one member without.
func capped(t *testing.T) (net *harness.Net, limit *int64) {
	t.Parallel()
	limit = new(int64(roomLimit))
	net = harness.New(t, 2, harness.Options{Configure: func(i int, o *node.Options) {
		if i == 0 {
			o.RoomLimit = *limit
		}
	}})
	net.Share("")
	return net, limit
}

func TestAFullRoomCanBeCleaned(t *testing.T) {
	net, _ := capped(t)
	host, large := net.Peers[0], strings.Repeat("x", 50_000)
	g, room := play(t, net, host), roomOf(t, net, host)
	var err error
	n := 0
	for ; err == nil && n < 100; n++ {
		_, err = g.Set(t.Context(), fmt.Sprint("state:", n), large)
	}
	wantReason(t, err, node.ErrDiskFull)
	used := room.DiskUse()
	if used > roomLimit || used < roomLimit*9/10 || !strings.Contains(err.Error(), "--room-limit") {
		t.Errorf("at %d bytes it said %v", used, err)
	}
	wantReason(t, errOf(room.PutBlob(noise(1, 1000))), node.ErrDiskFull)
	g.set("player:pos:"+host.ID, 1)
	playIn(t, host, host.Node().Home()).set("state:a", large)
	check(host.Node().Check())

	host.Restart()
	g, room = play(t, net, host), roomOf(t, net, host)
	wantEqual(t, "the use after a restart", room.DiskUse(), used)
	for range 50 { // overwrites add only history, which has its share
		g.set("state:0", large)
	}
	for i := range n / 2 {
		g.erase(fmt.Sprint("state:", i))
	}
	g.set("state:new", large)
	if used := room.DiskUse(); used > roomLimit*3/4 {
		t.Errorf("with half erased it has %d bytes", used)
	}
}

func TestAHostTakesNoMoreThanItsCap(t *testing.T) {
	net, limit := capped(t)
	host, member := net.Peers[0], net.Peers[1]
	room, g := roomOf(t, net, host), play(t, net, member)
	wantReason(t, errOf(room.PutBlob(noise(1, roomLimit))), node.ErrDiskFull)
	large := must(roomOf(t, net, member).PutBlob(noise(2, roomLimit)))
	wantReason(t, errOf(fetch(t.Context(), room, large.Link)), node.ErrDiskFull)
	if used := room.DiskUse(); used > 10_000 {
		t.Errorf("refused blobs left %d bytes", used)
	}

	for i := range 40 {
		g.set(fmt.Sprint("state:", i), strings.Repeat("x", 50_000))
	}
	harness.Eventually(t, func() error {
		if room.Stats().Refused[node.ErrDiskFull] == 0 {
			return errors.New("the host has refused nothing")
		}
		return nil
	})
	if used := room.DiskUse(); used > roomLimit {
		t.Errorf("the host has %d bytes", used)
	}

	*limit = 0
	host.Restart()
	net.Settle()
	wantBlob(t, roomOf(t, net, host), large)
}

func TestAFullHostNeverPassesTheRoomOffAsWhole(t *testing.T) {
	net, limit := capped(t)
	host, writer := net.Peers[0], net.Peers[1]
	g := play(t, net, writer)
	for i := range 40 {
		g.set(fmt.Sprint("state:", i), strings.Repeat("x", 50_000))
	}
	wantWords(t, awaitProblem(t, roomOf(t, net, host)), "lacks part of the room", writer.ID, "--room-limit")
	writer.Stop()
	host.Restart()
	wantReason(t, roomOf(t, net, host).Status().Problem, node.ErrDiskFull)
	wantReason(t, errOf(roomOf(t, net, host).Save(t.Context(), "part", node.SaveOptions{})), node.ErrNotReady)

	newcomer := net.Add()
	room := must(newcomer.Node().Join(t.Context(), host.Invite("peer")))
	harness.Eventually(t, func() error {
		if room.Status().Digest != host.Status().Digest {
			return errors.New("the newcomer has not got the host's part")
		}
		return nil
	})
	wantWords(t, awaitProblem(t, room), "lacks part of the room", host.ID, "--room-limit")
	if !room.Status().Joining {
		t.Error("the newcomer takes the host's part for the room")
	}

	// With space, the host lets the newcomer play. Both still say what is missing, since only the writer has it.
	*limit = 0
	host.Restart()
	check(room.Synced(t.Context()))
	host.Stop()
	newcomer.Restart()
	wantWords(t, roomOf(t, net, newcomer).Status().Problem, "lacks part of the room", writer.ID)

	host.Start()
	writer.Start()
	net.Settle()
	for _, p := range net.Peers {
		awaitNoProblem(t, roomOf(t, net, p))
	}
}

func TestAFullHostCatchesUpOnceKeysAreErased(t *testing.T) {
	net, _ := capped(t)
	host, g := roomOf(t, net, net.Peers[0]), play(t, net, net.Peers[1])
	for i := range 30 {
		g.set(fmt.Sprint("state:", i), strings.Repeat("x", 50_000))
	}
	wantReason(t, awaitProblem(t, host), node.ErrDiskFull)
	for i := range 20 {
		g.erase(fmt.Sprint("state:", i))
	}
	net.Settle()
	awaitNoProblem(t, host)
}

func awaitNoProblem(t *testing.T, room *node.Room) {
	t.Helper()
	harness.Eventually(t, func() error { return room.Status().Problem })
}
