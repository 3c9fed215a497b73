package testnet_test

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

func wantWords(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, w := range words {
		if err == nil || !strings.Contains(err.Error(), w) {
			t.Errorf("got %v, want to hear %q", err, w)
		}
	}
}

func departuresSeenBy(g *game) (n int) {
	for _, e := range g.history() {
		if _, left := e.(event.PeerLeft); left {
			n++
		}
	}
	return n
}

func TestOfTwoComputersWithOneIdentityTheLaterPlays(t *testing.T) {
	t.Parallel()
	log := new(warnings)
	net := harness.New(t, 2, harness.Options{Configure: func(i int, o *node.Options) {
		switch i {
		case 1:
			o.Logger = slog.New(slog.NewTextHandler(log, nil))
		case 2: // by the calendar, it starts first
			o.Clock = func() time.Time { return time.Now().AddDate(-1, 0, 0) }
		}
	}})
	net.Share("")
	friend, first, second := play(t, net, net.Peers[0]), net.Peers[1], net.Add()
	key, firstRoom := "player:pos:"+first.ID, roomOf(t, net, first)
	onFirst := play(t, net, first)
	onFirst.set(key, "first")
	friend.sees(key, `"first"`)

	second.Stop()
	must(node.ImportIdentity(second.Dir, first.Node().ExportIdentity(), node.ImportIdentityOptions{Replace: true}))
	second.Start()
	second.Join(must(firstRoom.WayBack()))
	onSecond := play(t, net, second)
	problem := awaitProblem(t, firstRoom)
	wantReason(t, problem, node.ErrTaken)
	wantWords(t, problem, "another computer", "restart this node")

	// They play for several heartbeats, in which the first would have cut in.
	room := roomOf(t, net, second)
	for i, end := 0, time.Now().Add(3*time.Second); time.Now().Before(end); i++ {
		onSecond.set(key, i)
		friend.sees(key, fmt.Sprint(i))
		wantReason(t, firstRoom.Status().Problem, node.ErrTaken)
		check(room.Status().Problem)
	}
	wantEqual(t, "the departures that the friend saw", departuresSeenBy(friend), 1)
	wantEqual(t, "the warnings", log.count("another computer"), 1)

	second.Stop()
	onFirst.set(key, "first again")
	friend.sees(key, `"first again"`)
	check(firstRoom.Status().Problem)
}

// deadPort returns a port at which calls wait, and are never answered.
func deadPort(t *testing.T) ma.Multiaddr {
	listener := must(net.Listen("tcp4", "127.0.0.1:0"))
	t.Cleanup(func() { check(listener.Close()) })
	return ma.StringCast(fmt.Sprintf("/ip4/127.0.0.1/tcp/%d", listener.Addr().(*net.TCPAddr).Port))
}

// closedPort returns a port at which calls are refused. It is that of an open call, because another test's node may take one that is free.
func closedPort(t *testing.T) int {
	call := must(net.Dial("tcp4", "127.0.0.1:"+deadPort(t)[1].Value()))
	t.Cleanup(func() { check(call.Close()) })
	return call.LocalAddr().(*net.TCPAddr).Port
}

func TestAFailedJoinGivesItsCause(t *testing.T) {
	net := share(t, 1, "")
	good, joiner := must(roles.ParseTicket(net.Peers[0].Invite("peer"))), net.Add()
	other, dead, port := net.Add().Node().Addrs(), deadPort(t), closedPort(t)
	closed := []string{fmt.Sprintf("/ip4/127.0.0.1/tcp/%d", port), fmt.Sprintf("/ip4/127.0.0.1/udp/%d/quic-v1", port)}
	relay := roles.NewIdentity([32]byte{0xff}).Member()
	for i, c := range []struct {
		addrs []string
		words []string
	}{
		{closed, []string{"refused the connection", "nothing is listening"}},
		{[]string{dead.String()}, []string{"the call to 127.0.0.1:" + dead[1].Value() + " timed out", "firewall"}},
		{other[:1], []string{"another node answers", "new invite"}},
		{other[1:], []string{"another node answers"}},
		{[]string{"/ip4/203.0.113.7/tcp/4001"}, []string{"loopback mode", "203.0.113.7:4001", "without --loopback"}},
		{[]string{closed[0] + "/p2p/" + relay.String() + "/p2p-circuit"}, []string{"the relay at 127.0.0.1", "refused the connection"}},
	} {
		t.Run(c.words[0], func(t *testing.T) {
			t.Parallel()
			ticket := good
			ticket.Contacts = []roles.Contact{{Member: roles.NewIdentity([32]byte{byte(i)}).Member()}}
			for _, addr := range c.addrs {
				ticket.Contacts[0].Addrs = append(ticket.Contacts[0].Addrs, ma.StringCast(addr).Bytes())
			}
			_, err := joiner.Node().Join(t.Context(), ticket.String())
			wantReason(t, err, node.ErrUnreachable)
			wantWords(t, err, c.words...)
		})
	}
}

func TestAHostThatCannotBeReachedIsAProblemAndAnAbsentFriendIsNot(t *testing.T) {
	net, rooms := cast(t, "peer", "peer")
	must(rooms[0].MarkHost(t.Context(), net.Peers[1].ID, true))
	net.Settle()
	net.Peers[2].Stop()
	net.Peers[1].Stop()
	_ = awaitProblem(t, rooms[0], "the host "+net.Peers[1].ID, "refused the connection")
	wantEqual(t, "shut out", rooms[0].Status().ShutOut, false)
	must(rooms[0].MarkHost(t.Context(), net.Peers[1].ID, false))
	check(rooms[0].Status().Problem)
}

func TestAnInviteExpiresByItsMakersClock(t *testing.T) {
	t.Parallel()
	for name, off := range map[string][2]int64{"a slow maker": {-1000, 0}, "a fast maker": {1000, 0}, "a slow admitter": {0, -1000}, "a fast admitter": {0, 1000}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var days atomic.Int64
			net := harness.New(t, 2, harness.Options{Configure: func(i int, o *node.Options) {
				o.Clock = func() time.Time { return time.Now().AddDate(0, 0, int(days.Load()+off[i%2])) }
			}})
			maker, admitter := net.Peers[0], net.Peers[1]
			net.Share("")
			week, id := invite(t, roomOf(t, net, maker), node.InviteOptions{TTL: 7 * 24 * time.Hour})
			net.Settle()
			maker.Stop()
			admitter.Restart()
			listed := func() error {
				invites := roomOf(t, net, admitter).Invites()
				return invites[slices.IndexFunc(invites, func(i node.InviteInfo) bool { return i.ID == id })].Err
			}
			days.Store(6)
			check(listed())
			must(net.Add().Node().Join(t.Context(), week))
			days.Store(8)
			wantReason(t, listed(), node.ErrInviteExpired)
			wantReason(t, errOf(net.Add().Node().Join(t.Context(), week)), node.ErrInviteExpired)
		})
	}
}

func TestAnInviteFromAFastClockDoesNotOutliveItsCorrection(t *testing.T) {
	net, days := skewed(t, 1)
	days[0].Store(1000)
	week, _ := invite(t, roomOf(t, net, net.Peers[0]), node.InviteOptions{TTL: 7 * 24 * time.Hour})
	days[0].Store(8)
	_, err := harness.New(t, 1, harness.Options{}).Peers[0].Node().Join(t.Context(), week)
	if wantWords(t, err, "a clock has gone back"); !errors.Is(err, node.ErrInviteExpired) {
		t.Error(err)
	}
}
