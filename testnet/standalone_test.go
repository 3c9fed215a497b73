package testnet_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

func openRelay(t *testing.T, dir string) *node.Relay {
	relay := must(node.OpenRelay(node.RelayOptions{Dir: dir, Loopback: true}))
	t.Cleanup(func() { check(relay.Close()) })
	return relay
}

// behindRelay returns a room in which nobody listens. The nodes that passes names start with those.
func behindRelay(t *testing.T, n int, passes map[int]string) *harness.Net {
	net := harness.New(t, n, harness.Options{Configure: func(i int, opts *node.Options) {
		opts.Listen, opts.Reach.Relays = []string{"none"}, strings.Fields(passes[i])
	}})
	awaitRelay(t, net.Peers[0], "takes calls")
	net.Share("")
	return net
}

func awaitRelay(t *testing.T, p *harness.Peer, says string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if found := strings.Join(must(p.Node().CheckReach(t.Context())).Findings, "\n"); !strings.Contains(found, says) {
			return fmt.Errorf("the doctor does not say %q:\n%s", says, found)
		}
		return nil
	})
}

// refusalOf returns why a relay does not serve a new identity that has a pass, or nil.
func refusalOf(t *testing.T, pass roles.Pass) error {
	net := must(replicate.Listen(replicate.Config{
		Identity: roles.NewIdentity([32]byte{9}), Loopback: true, Relays: []roles.Pass{pass}, Log: slog.New(slog.DiscardHandler),
	}))
	defer net.Close()
	return net.Survey(t.Context()).Relays[0].Err
}

func TestABannedMemberLosesTheRoomsRelay(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	relay := openRelay(t, dir)
	passes := map[int]string{0: relay.Pass(t.Context())}
	net := behindRelay(t, 3, passes)
	owner, banned, away := net.Peers[0], net.Peers[1], net.Peers[2]
	members := must(newRogue(t).net.Join(t.Context(), must(roles.ParseTicket(owner.Invite("read-only"))), "", nil))
	wantReason(t, refusalOf(t, members.State().Relays[0]), node.ErrUnauthorized)
	play(t, net, banned).set("state:kept", 1) // so that the ban has a keep-list
	awaitRelay(t, banned, "takes calls")

	away.Stop()
	must(roomOf(t, net, owner).Ban(t.Context(), banned.ID))
	awaitRelay(t, banned, "is banned")

	// No member is there to tell the relay again, and the printed pass does not help, nor a room of its own.
	owner.Stop()
	check(relay.Close())
	openRelay(t, dir)
	passes[1] = passes[0]
	banned.Restart()
	must(banned.Node().CreateRoom("Mine", node.RoomOptions{}))
	banned.Restart()
	awaitRelay(t, banned, "is banned")

	away.Start()
	awaitRelay(t, away, "takes calls")
	owner.Start()
	net.Settle(owner, away)
	must(roomOf(t, net, owner).Unban(t.Context(), banned.ID, routes.None))
	passes[1] = ""
	banned.Restart()
	awaitRelay(t, banned, "takes calls")
	net.Settle()
}

func TestABanFromOneRoomLeavesAMemberTheRelayOfAnother(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	pass := openRelay(t, dir).Pass(t.Context())
	net := behindRelay(t, 2, map[int]string{0: pass, 1: pass})
	banned := net.Peers[1]
	own := must(banned.Node().CreateRoom("Mine", node.RoomOptions{}))
	harness.Eventually(t, func() error { return errOf(os.Stat(filepath.Join(dir, "relay-rooms", own.ID()))) })
	must(roomOf(t, net, net.Peers[0]).Ban(t.Context(), banned.ID))
	wantProblem(t, roomOf(t, net, banned), node.ErrBanned)
	banned.Restart()
	awaitRelay(t, banned, "takes calls")
	text, _ := invite(t, must(banned.Node().Room(own.ID())), node.InviteOptions{})
	must(net.Add().Node().Join(t.Context(), text))
}

// The first release put the relay's own pass in a room's settings.
func TestARoomThatHoldsTheRelaysOwnPassIsServedByItsMembership(t *testing.T) {
	pass := must(roles.ParsePasses([]string{openRelay(t, t.TempDir()).Pass(t.Context())}))
	net, rooms := cast(t, "peer")
	admin := joinRogue(t, net.Peers[0].Invite("admin"))
	admin.send(func() {
		must(admin.log.Update(time.Now(), func(u *state.Update) { must(u.Change(roles.Change{Kind: roles.SetRelays, Relays: pass})) }))
		admin.out.Changed = true
	})
	awaitRelay(t, net.Peers[1], "takes calls")
	must(rooms[0].Ban(t.Context(), net.Peers[1].ID))
	awaitRelay(t, net.Peers[1], "is banned")
}

func TestARelaysRefusalIsAProblemForANodeThatIsAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	relay := openRelay(t, dir)
	net := behindRelay(t, 1, map[int]string{0: relay.Pass(t.Context())})
	check(relay.Close())
	defer must(node.OpenRelay(node.RelayOptions{Dir: dir, Loopback: true, NewPass: true})).Close()
	_ = awaitProblem(t, roomOf(t, net, net.Peers[0]), "the relay "+relay.ID(), "another key")
	wantWords(t, errOf(net.Add().Node().Join(t.Context(), net.Peers[0].Invite("peer"))), "the relay at 127.0.0.1", "refused to pass the call on")
}
