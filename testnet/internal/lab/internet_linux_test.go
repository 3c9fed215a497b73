//go:build !race

package lab_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/testnet/internal/harness"
	"github.com/worldnode/worldnode/testnet/internal/lab"
)

func wantJoinToFail(t *testing.T, p *lab.Process, invite string, words ...string) {
	t.Helper()
	_, err := p.Game.Join(t.Context(), invite)
	for _, w := range words {
		if err == nil || !strings.Contains(err.Error(), w) {
			t.Fatalf("the join did not fail with %q: %v", w, err)
		}
	}
}

func wantInvite(t *testing.T, p *lab.Process, reach, advice string) string {
	t.Helper()
	made, err := p.Game.Invite(t.Context())
	if err != nil || made.Reach != reach || !strings.Contains(made.Advice, advice) {
		t.Fatalf("want the reach %q and the advice %q, got %q and %q: %v", reach, advice, made.Reach, made.Advice, err)
	}
	return made.Invite
}

func setInternet(t *testing.T, p *lab.Process, on bool) {
	t.Helper()
	if err := p.Game.SetInternet(t.Context(), on); err != nil {
		t.Fatal(err)
	}
	if got := call[struct{ Internet bool }](t, p, "node.status", nil).Internet; got != on {
		t.Fatalf("the switch was set to %v, and reads %v", on, got)
	}
}

// joinInStages returns the stages that a join has told its game of.
func joinInStages(t *testing.T, p *lab.Process, invite string) (stages []string) {
	t.Helper()
	if _, err := p.Game.JoinWithProgress(t.Context(), invite); err != nil {
		t.Fatal(err)
	}
	for !slices.Contains(stages, "fetching") {
		n, err := p.Game.Next(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if progress := new(remote.JoinProgress); n.Method == "join.progress" && n.Decode(progress) == nil && progress.Text != "" {
			stages = append(stages, progress.Stage)
		}
	}
	return stages
}

// countPacketsFrom returns what counts the packets that a machine has sent to the Kubos.
func (w *world) countPacketsFrom(m *lab.Machine) (count func() int64) {
	var ips []string
	for _, k := range w.kubos {
		ips = append(ips, k.Machine.IP)
	}
	return m.CountPacketsTo(ips...)
}

func TestAGameSwitchesTheInternetOnAndOff(t *testing.T) {
	w := newWorld(newLab(t))
	ownerPC, friendPC := w.machine(preserving), w.machine(preserving)
	byOwner, byFriend := w.countPacketsFrom(ownerPC), w.countPacketsFrom(friendPC)
	owner, _ := found(t, ownerPC, w.bootstrap...)
	friendPC.ServeTXT("_dnsaddr.dht.example.org", "dnsaddr="+w.kubos[0].Addrs()[0]) // as the public bootstrap nodes are named
	friend := friendPC.Start("run", "--bootstrap", "/dnsaddr/dht.example.org/p2p/"+w.kubos[0].ID)
	wantInvite(t, owner, "lan", "--internet")
	wantDoctor(t, owner, "Only friends on the same network", "--internet")
	if n := byOwner(); n > 0 {
		t.Fatalf("with the internet off, the owner has sent strangers %d packets", n)
	}

	if out, err := owner.Run("internet", "on"); err != nil || out != "The internet is on.\n" {
		t.Fatalf("the command said %q: %v", out, err)
	}
	invite := wantInvite(t, owner, "internet", "--internet")
	wantJoinToFail(t, friend, invite, "your node has that off", "--internet")
	if n := byFriend(); n > 0 {
		t.Fatalf("with the internet off, the friend has sent strangers %d packets", n)
	}
	setInternet(t, friend, true)
	stages := slices.DeleteFunc(joinInStages(t, friend, invite), func(s string) bool { return s == "searching" }) // unless the invite's relay was quicker
	if want := []string{"calling", "punching", "asking", "fetching"}; !slices.Equal(stages, want) {
		t.Errorf("the stages were %v, want %v", stages, want)
	}

	wantDoctor(t, friend, "A public relay takes calls")

	setInternet(t, owner, false)
	exchange(t, owner, friend, 100) // the link stays
	before := byOwner()
	setInternet(t, friend, false)
	wantJoinToFail(t, w.player(preserving), invite, "no member of the room answered")
	wantInvite(t, owner, "lan", "--internet")
	if n := byOwner() - before; n > 0 || before == 0 {
		t.Errorf("the owner sent strangers %d packets with the internet on, and %d after it was off", before, n)
	}
}

func TestTheSwitchMapsAPortAndTakesItBack(t *testing.T) {
	l := newLab(t)
	// A DHT of worldnode's own relays for no stranger, so only the mapping can help.
	dht := l.Internet.Machine().Start("relay", "--dht")
	home := l.Home(lab.Symmetric)
	home.ServeUPnP()
	owner, _ := found(t, home.Machine(), "--bootstrap", dht.Ready.Addrs[0])
	setInternet(t, owner, true)
	invite := wantInvite(t, owner, "internet", "")
	wantDoctor(t, owner, "The router forwards", "none of its nodes relays")
	join(t, l.Home(lab.Symmetric).Machine(), invite).Stop()

	setInternet(t, owner, false)
	wantInvite(t, owner, "lan", "--internet")
	wantJoinToFail(t, l.Internet.Machine().Start("run"), invite, "timed out")
}

func TestAClientSetsTheSwitchAgainAfterARestart(t *testing.T) {
	l := newLab(t)
	run := []string{"run", "--bootstrap", l.Internet.Machine().Start("relay", "--dht").Ready.Addrs[0]}
	p := l.Internet.Machine().Start(run...)
	game, err := remote.Connect(t.Context(), remote.WorldOptions{
		Options: remote.Options{DialContext: p.Machine.DialContext},
		Find:    func() (remote.Endpoint, error) { return remote.ReadStatus(filepath.Join(p.Dir, "status.json")) },
	})
	if err != nil {
		t.Fatal(err)
	}
	defer game.Close()
	if err := game.SetInternet(t.Context(), true); err != nil {
		t.Fatal(err)
	}
	p.Stop()
	p.Start(run...)
	harness.Eventually(t, func() error {
		if !call[struct{ Internet bool }](t, p, "node.status", nil).Internet {
			return errors.New("the internet is off")
		}
		return nil
	})
}

func TestLoopbackModeRefusesTheInternet(t *testing.T) {
	const nowhere = "/ip4/127.0.0.1/tcp/1/p2p/12D3KooWRcNrewnbDVp9z2YWZBjT6z5PXQYQVmFza7T9vvep61MQ"
	p, _ := found(t, newLab(t).LAN().Machine(), "--loopback", "--dht", "--bootstrap", nowhere)
	if err := p.Game.SetInternet(t.Context(), true); err == nil || !strings.Contains(err.Error(), "without --loopback") {
		t.Errorf("got %v", err)
	}
	setInternet(t, p, false)
	wantInvite(t, p, "local", "--internet")
	p.Stop()
	if _, err := p.Run("run", "--loopback", "--internet", "--bootstrap", nowhere); err == nil {
		t.Error("the node started")
	}
}

func TestARoomOutlastsItsInviterAndAllItsAddresses(t *testing.T) {
	w := newWorld(newLab(t))
	spied := w.startSpy(t)
	ana, bo := w.player(preserving), w.player(preserving)
	owner, invite := found(t, w.machine(preserving), w.online...) // which names only the owner
	forMods := call[remote.Invitation](t, owner, "invite.create", obj{"role": "mod"}).Invite
	call[obj](t, ana, "room.join", obj{"invite": invite})
	exchange(t, owner, ana, 100)
	owner.Stop()

	harness.Eventually(t, func() error { // a listing takes a moment
		if _, err := bo.Game.Join(t.Context(), forMods); err == nil || !strings.Contains(err.Error(), "no member of that rank") {
			return fmt.Errorf("with only a peer online, an invite for a mod gives %v", err) //nolint:errorlint // it may be nil
		}
		_, err := spied.read()
		return err
	})
	if stages := joinInStages(t, bo, invite); !slices.Contains(stages, "searching") {
		t.Errorf("the stages were %v", stages)
	}
	exchange(t, ana, bo, 100)

	// Both move, and two of the four relays go, so half of what they knew of those is wrong too.
	ana.Stop()
	bo.Stop()
	w.kubos[1].Stop()
	w.kubos[2].Stop()
	for _, p := range []*lab.Process{ana, bo} {
		p.Machine.MoveTo(w.HomeBehind(lab.Preserving, homeLine).Network)
		resume(t, p, w.online...)
	}
	exchange(t, ana, bo, 100)
	spied.wantNothingOf(t, invite, forMods)
}

func TestAPunchedLinkComesBackAfterANewAddress(t *testing.T) {
	w := newWorld(newLab(t))
	friend, home := w.player(preserving), w.Home(lab.Preserving)
	owner, invite := found(t, home.Machine(), w.online...)
	call[obj](t, friend, "room.join", obj{"invite": invite})
	exchange(t, owner, friend, 100)

	home.Router.MoveTo(w.Internet) // which the owner's machine cannot see
	exchange(t, owner, friend, 100)
	friend.Machine.MoveTo(w.Home(lab.Preserving).Network)
	exchange(t, owner, friend, 100)
}

func TestAHostOrARelayMendsWhatNoPunchCan(t *testing.T) {
	w := newWorld(newLab(t))
	relay := w.Server().Start("relay")
	friend, sixer := w.player(symmetric), w.player(ipv6Only)
	owner, byRelay := found(t, w.machine(symmetric), append([]string{"--relay", relay.Ready.Pass}, w.online...)...)
	meet := func(invite string) {
		t.Helper()
		for _, p := range []*lab.Process{friend, sixer} {
			harness.Eventually(t, func() error { return p.Game.Call(t.Context(), "room.join", obj{"invite": invite}, nil) }) // a listing takes a moment
			awaitLink(t, p, owner, relayed)
		}
		exchange(t, friend, sixer, 200<<10)
	}
	meet(byRelay)

	relay.Stop()
	harness.Eventually(t, func() error {
		if problem := call[remote.RoomStatus](t, friend, "room.status", nil).Problem; !strings.Contains(problem, "`worldnode host`") {
			return fmt.Errorf("the problem is %q", problem)
		}
		return nil
	})

	call[obj](t, owner, "room.create", obj{"name": "Keep"}) // whose members list the dead relay too
	byHost := invite(t, owner)                              // from before there was a host, so it names none
	host := w.Server().Start(append([]string{"host", "--join", byHost}, w.online...)...)
	awaitLink(t, owner, host, direct)
	meet(byHost)
}
