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
	_ = awaitProblem(t, roomOf(t, net, host), "lacks part of the room", writer.ID, "--room-limit")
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
	_ = awaitProblem(t, room, "lacks part of the room", host.ID, "--room-limit")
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

const memberQuota = 1 << 20

// rationed returns a room with a small quota, whose first node is the owner's and a host.
func rationed(t *testing.T, n int) *harness.Net {
	t.Parallel()
	net := harness.New(t, n, harness.Options{Configure: func(i int, o *node.Options) { o.Dedicated = i == 0 }})
	net.Share("")
	check(roomOf(t, net, net.Peers[0]).SetMemberQuota(t.Context(), memberQuota))
	net.Settle()
	return net
}

func TestWhatIsOverTheQuotaIsDeferredAndReported(t *testing.T) {
	net := rationed(t, 2)
	owner, writer := net.Peers[0], net.Peers[1]
	room, g, large := roomOf(t, net, owner), play(t, net, writer), strings.Repeat("x", 100_000)
	for i := range 10 {
		g.set(fmt.Sprint("state:", i), large)
	}
	wantReason(t, errOf(g.Set(t.Context(), "state:10", large)), node.ErrTooLarge)
	wantReason(t, errOf(g.StartBatchIf(t.Context(), []node.Expect{{Key: "state:10"}}, node.Write{Key: "state:10", Value: large}).Wait(t.Context())), node.ErrTooLarge)

	// A writer that has not heard of a lower quota does what a modified one would.
	check(room.SetMemberQuota(t.Context(), 0))
	net.Settle()
	net.Partition(group(owner), group(writer))
	check(room.SetMemberQuota(t.Context(), memberQuota))
	for i := range 30 {
		g.set(fmt.Sprint("state:", i), large)
	}
	net.Heal()
	_ = awaitProblem(t, room, "lacks part of the room", writer.ID, "member_quota")
	writer.Stop()
	if stored := room.Storage()[writer.ID]; stored < memberQuota || stored > memberQuota*9/4 {
		t.Errorf("the owner holds %d bytes of the writer's", stored)
	}

	newcomer := net.Add()
	joined := must(newcomer.Node().Join(t.Context(), owner.Invite("peer")))
	check(joined.Synced(t.Context()))
	wantWords(t, joined.Status().Problem, "lacks part of the room", writer.ID, "member_quota")

	writer.Start()
	check(room.SetMemberQuota(t.Context(), 4*memberQuota))
	net.Settle(net.Peers...)
	awaitNoProblem(t, room)
	awaitNoProblem(t, joined)

	// A member that is over the quota reaches a newcomer whole through the owner, and can erase.
	check(room.SetMemberQuota(t.Context(), memberQuota))
	late := must(net.Add().Node().Join(t.Context(), owner.Invite("peer")))
	net.Settle(net.Peers...)
	awaitNoProblem(t, late)
	g = play(t, net, writer)
	for i := range 25 {
		g.erase(fmt.Sprint("state:", i))
	}
	g.set("state:new", large)
	net.Settle(net.Peers...)
}

func TestBlobsCountAgainstTheQuota(t *testing.T) {
	net := rationed(t, 2)
	host, writer := roomOf(t, net, net.Peers[0]), net.Peers[1]
	room, g := roomOf(t, net, writer), play(t, net, writer)
	const size = memberQuota * 2 / 5
	put := func(seed int) node.Blob { return must(room.PutBlob(noise(byte(seed), size))) }
	a, b, c := put(1), put(2), put(3)
	g.set("state:a", a.Link)
	g.set("state:b", b.Link)
	g.set("state:b:again", b.Link)
	wantReason(t, errOf(g.Set(t.Context(), "state:c", c.Link)), node.ErrTooLarge)
	wantReason(t, errOf(room.PutBlob(noise(4, size))), node.ErrTooLarge)
	g.set("state:a", c.Link)

	// The owner's blob costs those who link to it nothing.
	shared := must(host.PutBlob(noise(5, 2*memberQuota)))
	play(t, net, net.Peers[0]).set("state:model", shared.Link)
	net.Settle()
	wantBlob(t, room, shared)
	g.set("state:statue", shared.Link)

	// One blob after another, each of which the history would keep.
	for i := range 12 {
		g.erase("state:a")
		next := put(10 + i)
		g.set("state:a", next.Link)
		awaitHeld(t, host, next.Link)
	}
	if used := host.DiskUse() - shared.Size; used > 3*memberQuota {
		t.Errorf("the host has %d bytes of the writer's", used)
	}
	wantBlob(t, host, b)
}

func TestAHostDefersTheBlobsThatAreOverTheQuota(t *testing.T) {
	net := rationed(t, 2)
	host, writer := roomOf(t, net, net.Peers[0]), net.Peers[1]
	room, g := roomOf(t, net, writer), play(t, net, writer)
	check(host.SetMemberQuota(t.Context(), 0))
	net.Settle()
	net.Partition(net.Peers[:1], net.Peers[1:])
	check(host.SetMemberQuota(t.Context(), memberQuota))
	var blobs []node.Blob
	for i := range 8 {
		blobs = append(blobs, must(room.PutBlob(noise(byte(i), memberQuota/2))))
		g.set(fmt.Sprint("state:", i), blobs[i].Link)
	}
	net.Heal()
	_ = awaitProblem(t, host, "lacks part of the room", "blob", writer.ID, "member_quota")
	if used := host.DiskUse(); used > memberQuota*3/2 {
		t.Errorf("the host has %d bytes", used)
	}
	check(host.SetMemberQuota(t.Context(), 8*memberQuota))
	for _, b := range blobs {
		awaitHeld(t, host, b.Link)
	}
	awaitNoProblem(t, host)
}
