//go:build !race

package lab_test

import (
	"syscall"
	"testing"

	"github.com/worldnode/worldnode/testnet/internal/lab"
)

func TestAPlayerIsFoundAgainAtANewAddress(t *testing.T) {
	l := newLab(t)
	_, a, b := twoPlayers(t, l, lab.Preserving)
	awaitLink(t, a, b, direct)

	cafe := l.Home(lab.Preserving)
	a.Machine.MoveTo(cafe.Network)
	exchange(t, a, b, 100)
	awaitLink(t, a, b, direct)

	cafe.Router.MoveTo(l.Internet) // which the player's machine cannot see
	exchange(t, a, b, 100)
}

func TestPlayersFindEachOtherAfterSleepAndAfterAPartition(t *testing.T) {
	l := newLab(t)
	host, a, b := twoPlayers(t, l, lab.Symmetric)
	awaitLink(t, a, b, relayed)

	a.Signal(syscall.SIGSTOP)
	awaitLink(t, b, a, apart)
	a.Machine.MoveTo(l.Home(lab.Symmetric).Network)
	a.Signal(syscall.SIGCONT)
	exchange(t, a, b, 100)

	heal := host.Machine.Cut()
	awaitLink(t, a, host, apart)
	awaitLink(t, a, b, apart)
	awaitLink(t, b, a, apart)
	heal()
	exchange(t, a, b, 100)
}

func TestOnALANMDNSAloneFindsMembers(t *testing.T) {
	lan := newLab(t).LAN()
	owner, invite := found(t, lan.Machine(), "--mdns")
	owner.Machine.MoveTo(lan) // so the invite's addresses are dead
	friend := join(t, lan.Machine(), invite, "--mdns")
	exchange(t, owner, friend, 100)

	owner.Stop()
	friend.Stop()
	owner.Machine.MoveTo(lan)
	friend.Machine.MoveTo(lan)
	resume(t, owner, "--mdns")
	resume(t, friend, "--mdns")
	exchange(t, owner, friend, 100)
}

func TestAPrivateDHTFindsMembersWhoseAddressesHaveAllChanged(t *testing.T) {
	l := newLab(t)
	first := l.Internet.Machine().Start("relay", "--dht")
	dht := []string{"--dht", "--bootstrap", first.Ready.Addrs[0]}
	l.Internet.Machine().Start(append([]string{"relay"}, dht...)...)
	owner, invite := found(t, l.Internet.Machine(), dht...)
	friend := join(t, l.Home(lab.Symmetric).Machine(), invite, dht...)

	owner.Stop()
	friend.Stop()
	owner.Machine.MoveTo(l.Internet)
	friend.Machine.MoveTo(l.Home(lab.Symmetric).Network)
	resume(t, owner, dht...)
	resume(t, friend, dht...)
	exchange(t, owner, friend, 100)
	exchange(t, owner, join(t, l.Home(lab.Symmetric).Machine(), invite, dht...), 100) // by the old invite
}
