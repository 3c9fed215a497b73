//go:build !race

package lab_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/testnet/internal/lab"
)

var allHomes = flag.Bool("homes", false, "try every pair of networks, and 20 pairs of port-preserving routers, and print the times")

// homeLine puts two homes 60 ms apart, there and back.
var homeLine = lab.Line{Delay: 15 * time.Millisecond}

// kind is the network that a player is on.
type kind string

const (
	open       kind = "open"
	upnp       kind = "UPnP" // on a symmetric router, so that only the mapping can help
	preserving kind = "port-preserving"
	symmetric  kind = "symmetric"
	ipv6Only   kind = "IPv6-only"
)

var kinds = []kind{open, upnp, preserving, symmetric, ipv6Only}

// world is a lab whose Internet has a DHT and limited relays, and nothing of worldnode's.
type world struct {
	*lab.Lab
	kubos []*lab.Kubo
	// bootstrap replaces the public network, and online turns the internet on too.
	bootstrap, online []string
}

func newWorld(l *lab.Lab) *world {
	w := &world{Lab: l, kubos: l.Kubos(4)}
	for _, addr := range slices.Concat(w.kubos[0].Addrs(), w.kubos[3].Addrs()) {
		w.bootstrap = append(w.bootstrap, "--bootstrap", addr)
	}
	w.online = append([]string{"--internet"}, w.bootstrap...)
	return w
}

func (w *world) machine(k kind) *lab.Machine {
	switch k {
	case open:
		return w.Internet.MachineBehind(homeLine).AddIPv6()
	case upnp:
		home := w.HomeBehind(lab.Symmetric, homeLine)
		home.ServeUPnP()
		return home.Machine()
	case preserving:
		return w.HomeBehind(lab.Preserving, homeLine).Machine()
	case symmetric:
		return w.HomeBehind(lab.Symmetric, homeLine).Machine()
	}
	return w.IPv6Home(homeLine)
}

// player starts a node that has the internet on.
func (w *world) player(k kind) *lab.Process {
	return w.machine(k).Start(append([]string{"run"}, w.online...)...)
}

// meeting is a room's owner, and a friend who tries to join it.
type meeting struct {
	ownerOn, friendOn kind
	settled           bool // both have heard from their routers, or given up, before the invite is made
	owner, friend     *lab.Process

	made remote.Invitation
	took time.Duration
	err  error
}

// wantFailure returns the words of a failure, or "" if the two should connect.
func (m *meeting) wantFailure() string {
	either := func(k kind) bool { return m.ownerOn == k || m.friendOn == k }
	switch {
	case either(open) || m.ownerOn == m.friendOn && m.ownerOn != symmetric:
		return ""
	case m.friendOn == ipv6Only:
		return "your network has only IPv6"
	case m.ownerOn == ipv6Only:
		return "the other player's network has only IPv6"
	case either(upnp):
		return ""
	case m.ownerOn == m.friendOn:
		return "neither of you can be reached"
	case m.friendOn == symmetric:
		return "you cannot be reached: your network gives each call another port"
	}
	return "the other player cannot be reached: their network gives each call another port"
}

// meet runs some meetings at once, each between two new nodes.
func (w *world) meet(t *testing.T, meetings []*meeting) {
	for _, m := range meetings {
		m.friend, m.owner = w.player(m.friendOn), w.player(m.ownerOn)
		call[obj](t, m.owner, "room.create", obj{"name": "Castle"})
	}
	var all sync.WaitGroup
	for _, m := range meetings {
		all.Go(func() {
			if m.settled { // the doctor waits for the router
				_, _ = m.friend.Game.Call(t.Context(), "node.reach", nil, nil), m.owner.Game.Call(t.Context(), "node.reach", nil, nil)
			}
			if m.made, m.err = m.owner.Game.Invite(t.Context()); m.err == nil {
				began := time.Now()
				_, m.err = m.friend.Game.Join(t.Context(), m.made.Invite)
				m.took = time.Since(began)
			}
		})
	}
	all.Wait()
}

func (m *meeting) check(t *testing.T) {
	t.Logf("%s joins %s: %v, %v", m.friendOn, m.ownerOn, m.took.Round(time.Millisecond), m.err)
	if m.made.Reach != "internet" {
		t.Errorf("the invite from %s has the reach %q", m.ownerOn, m.made.Reach)
	}
	switch want := m.wantFailure(); {
	case want == "" && m.err == nil:
		awaitLink(t, m.friend, m.owner, direct)
		exchange(t, m.owner, m.friend, 200<<10) // more than a public relay carries
	case want == "" || m.err == nil || !strings.Contains(m.err.Error(), want) || !strings.Contains(m.err.Error(), "`worldnode relay`"):
		t.Errorf("%s joins %s: got %v, want the failure %q", m.friendOn, m.ownerOn, m.err, want)
	}
}

func (m *meeting) end() {
	m.owner.Stop()
	m.friend.Stop()
}

func TestFriendsInTwoHomesMeetWithNoReachableMember(t *testing.T) {
	meetings := []*meeting{
		{ownerOn: symmetric, friendOn: symmetric}, {ownerOn: ipv6Only, friendOn: preserving}, {ownerOn: preserving, friendOn: preserving},
		{ownerOn: symmetric, friendOn: upnp}, {ownerOn: ipv6Only, friendOn: ipv6Only},
	}
	w := newWorld(newLab(t))
	w.meet(t, meetings)
	for _, m := range meetings {
		m.check(t)
	}
	wantDoctor(t, meetings[0].owner, "Only friends who have UPnP or a public address", "gives each call another port", "`worldnode relay`")
	wantDoctor(t, meetings[1].owner, "Only friends who have IPv6", "has only IPv6")
	wantDoctor(t, meetings[1].friend, "Yes, most can, by hole punching")
	if advice := meetings[0].made.Advice; !strings.Contains(advice, "gives each call another port") {
		t.Errorf("an invite from a symmetric router comes with the advice %q", advice)
	}
	call[obj](t, w.player(upnp), "room.join", obj{"invite": meetings[0].made.Invite}) // before its router has answered
}

func TestEveryPairOfNetworks(t *testing.T) {
	if !*allHomes {
		t.Skip("it takes minutes; give -homes to run it")
	}
	w := newWorld(lab.New(t, program))
	table := "| Inviter \\ friend |"
	for _, k := range kinds {
		table += fmt.Sprintf(" %s |", k)
	}
	for _, ownerOn := range kinds {
		var row []*meeting
		for _, friendOn := range kinds {
			row = append(row, &meeting{ownerOn: ownerOn, friendOn: friendOn, settled: true})
		}
		w.meet(t, row)
		table += fmt.Sprintf("\n| %s |", ownerOn)
		for _, m := range row {
			m.check(t)
			m.end()
			table += fmt.Sprintf(" %s%.1f s |", map[bool]string{false: "fails in "}[m.err == nil], m.took.Seconds())
		}
	}
	t.Log("\n" + table)
}

func TestTwentyPairsOfPortPreservingRouters(t *testing.T) {
	if !*allHomes {
		t.Skip("it takes a minute; give -homes to run it")
	}
	w := newWorld(lab.New(t, program))
	var times []time.Duration
	for range 4 {
		var some []*meeting
		for range 5 {
			some = append(some, &meeting{ownerOn: preserving, friendOn: preserving})
		}
		w.meet(t, some)
		for _, m := range some {
			if m.err == nil {
				m.check(t)
				times = append(times, m.took)
			} else {
				t.Log(m.err)
			}
			m.end()
		}
	}
	if slices.Sort(times); len(times) < 19 {
		t.Fatalf("%d of 20 connected", len(times))
	}
	t.Logf("%d of 20 connected: the median in %v, and the slowest in %v", len(times), times[len(times)/2], times[len(times)-1])
}
