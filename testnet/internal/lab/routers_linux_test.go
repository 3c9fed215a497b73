//go:build !race

package lab_test

import (
	"sync"
	"testing"
	"time"

	"github.com/worldnode/worldnode/testnet/internal/lab"
)

// twoPlayers puts each behind a router, in the room of a public host.
func twoPlayers(t *testing.T, l *lab.Lab, nat lab.NAT) (host, a, b *lab.Process) {
	host = l.Internet.Machine().Start("host", "--room", "Castle")
	return host, join(t, l.Home(nat).Machine(), host.Ready.Invite), join(t, l.Home(nat).Machine(), host.Ready.Invite)
}

func TestPlayersBehindPortPreservingRoutersPunchThrough(t *testing.T) {
	host, a, b := twoPlayers(t, newLab(t), lab.Preserving)
	awaitLink(t, a, b, direct)
	wantDoctor(t, host, "Yes: friends can reach this node directly")
	wantDoctor(t, a, "Yes, through a relay", "got no answer", "keeps to one port", "--portmap")
	host.Stop()
	exchange(t, a, b, 100)
}

func TestPlayersBehindSymmetricRoutersAreRelayed(t *testing.T) {
	host, a, b := twoPlayers(t, newLab(t), lab.Symmetric)
	awaitLink(t, a, b, relayed)
	exchange(t, a, b, 200<<10)
	wantDoctor(t, a, "Yes, through a relay", "stay relayed")

	host.Stop()
	awaitLink(t, a, b, apart)
	host.Start("host")
	awaitLink(t, a, b, relayed)
	exchange(t, a, b, 100)
}

func TestARelayedLinkOutlastsTwoMinutes(t *testing.T) {
	_, a, b := twoPlayers(t, newLab(t), lab.Symmetric)
	awaitLink(t, a, b, relayed)
	awaitLink(t, b, a, relayed)
	left := departures(t, a)
	for end := time.Now().Add(2*time.Minute + 5*time.Second); time.Now().Before(end); time.Sleep(time.Second) {
		exchange(t, a, b, 8<<10)
	}
	if n := left(); n > 0 {
		t.Errorf("a link broke %d times", n)
	}
}

func TestTwentyPlayersComeFromOneAddress(t *testing.T) {
	l := newLab(t)
	host, machine := l.Internet.Machine().Start("host", "--room", "School"), l.Home(lab.Preserving).Machine()
	var players []*lab.Process
	for range 20 {
		players = append(players, machine.Start("run"))
	}
	var joining sync.WaitGroup
	for _, p := range players {
		joining.Go(func() {
			if err := p.Game.Call(t.Context(), "room.join", obj{"invite": host.Ready.Invite}, nil); err != nil {
				t.Error(err)
			}
		})
	}
	joining.Wait()
	for _, p := range players {
		awaitLink(t, p, host, direct)
	}
	exchange(t, players[0], players[19], 100)
}

func TestARoomWithNoReachableMemberUsesAStandaloneRelay(t *testing.T) {
	l := newLab(t)
	relay := l.Internet.Machine().Start("relay")
	owner, _ := found(t, l.Home(lab.Symmetric).Machine())
	wantDoctor(t, owner, "Only friends on the same network", "worldnode relay")
	owner.Stop()
	resume(t, owner, "--relay", relay.Ready.Pass)
	wantDoctor(t, owner, "Yes, through a relay")

	a := join(t, l.Home(lab.Symmetric).Machine(), invite(t, owner))
	b := join(t, l.Home(lab.Symmetric).Machine(), invite(t, owner))
	awaitLink(t, a, owner, relayed)
	awaitLink(t, a, b, relayed)
	owner.Stop()
	exchange(t, a, b, 200<<10)

	relay.Stop()
	awaitLink(t, a, b, apart)
	wantDoctor(t, a, "cannot be used", "refused the connection")
	relay.Start("relay")
	exchange(t, a, b, 100)
}

func TestAStandaloneRelayLetsPlayersPunchThrough(t *testing.T) {
	l := newLab(t)
	relay := l.Internet.Machine().Start("relay")
	owner, _ := found(t, l.Home(lab.Preserving).Machine(), "--relay", relay.Ready.Pass)
	wantDoctor(t, owner, "Yes, through a relay")
	friend := join(t, l.Home(lab.Preserving).Machine(), invite(t, owner))
	awaitLink(t, owner, friend, direct)
	awaitLink(t, friend, owner, direct)
	relay.Stop()
	exchange(t, owner, friend, 100)
}

func TestARouterForwardsAPortWhenAsked(t *testing.T) {
	l := newLab(t)
	home := l.Home(lab.Symmetric)
	home.ServeUPnP()
	owner, invite := found(t, home.Machine(), "--portmap")
	friend := join(t, l.Home(lab.Symmetric).Machine(), invite)
	awaitLink(t, friend, owner, direct)
	wantDoctor(t, owner, "Yes: friends can reach this node directly", "The router forwards")
}

func TestAnAnnouncedNameFollowsAHostToItsNextAddress(t *testing.T) {
	l := newLab(t)
	home := l.Home(lab.Preserving)
	machine := home.Machine()
	home.Forward(4001, machine)
	l.Name("play.example.org", home.Router.IP)
	owner, invite := found(t, machine, "--announce", "play.example.org", "--listen", "/ip4/0.0.0.0/tcp/4001", "--listen", "/ip4/0.0.0.0/udp/4001/quic-v1")
	friend := join(t, l.Home(lab.Symmetric).Machine(), invite)
	wantDoctor(t, owner, "Yes: friends can reach this node directly", "play.example.org")

	home.Router.MoveTo(l.Internet)
	l.Name("play.example.org", home.Router.IP)
	exchange(t, owner, friend, 100)
}

func TestStrangersWhoStallDoNotKeepPlayersOut(t *testing.T) {
	l := newLab(t)
	host, invite := found(t, l.Internet.Machine(), "--listen", "/ip4/0.0.0.0/tcp/4001")
	stranger := l.Internet.Machine()
	for range 1000 {
		conn, err := stranger.DialContext(t.Context(), "tcp", host.Machine.IP+":4001")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
	}
	exchange(t, host, join(t, l.Home(lab.Preserving).Machine(), invite), 100)
}
