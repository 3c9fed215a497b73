package testnet_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

// hosted is a room whose owner is a dedicated host, with n-1 peers.
func hosted(t *testing.T, n int) *harness.Net {
	t.Helper()
	t.Parallel()
	net := harness.New(t, n, harness.Options{Configure: func(i int, opts *node.Options) { opts.Dedicated = i == 0 }})
	net.Share("")
	return net
}

// told returns what a game has been told of a scope's authority, in order.
func (g *game) told(scope string) (all []event.AuthorityChanged) {
	for _, e := range g.history() {
		if a, ok := e.(event.AuthorityChanged); ok && a.Map == scope {
			all = append(all, a)
		}
	}
	return all
}

// served waits until the last that the game was told of a scope is this authority and simulator.
func (g *game) served(scope string, authority, simulator *harness.Peer) (last event.AuthorityChanged) {
	g.t.Helper()
	idOf := func(p *harness.Peer) string {
		if p == nil {
			return ""
		}
		return p.ID
	}
	harness.Eventually(g.t, func() error {
		if all := g.told(scope); len(all) > 0 {
			last = all[len(all)-1]
		}
		if last.Term == 0 || last.Member != idOf(authority) || last.Simulator != idOf(simulator) {
			return fmt.Errorf("%q has %+v, want the authority %q and the simulator %q", scope, last, idOf(authority), idOf(simulator))
		}
		return nil
	})
	return last
}

// succeeded waits until the game has been told of another authority than this one.
func (g *game) succeeded(scope string, old *harness.Peer) {
	g.t.Helper()
	harness.Eventually(g.t, func() error {
		if all := g.told(scope); len(all) == 0 || all[len(all)-1].Member == "" || all[len(all)-1].Member == old.ID {
			return fmt.Errorf("%q has had no successor: %+v", scope, all)
		}
		return nil
	})
}

func lowestID(peers ...*harness.Peer) *harness.Peer {
	return slices.MinFunc(peers, func(a, b *harness.Peer) int { return slices.Compare([]byte(a.ID), []byte(b.ID)) })
}

// awaitCaughtUp waits until no member tells the others that it is catching up, as one does for a
// moment after it has met them. Only a member hears that, so one joins for as long as it takes.
func awaitCaughtUp(t *testing.T, net *harness.Net) {
	t.Run("once all have caught up", func(t *testing.T) {
		outsider := newRogue(t)
		outsider.stalls = true // so that nobody has to catch up with it
		listener := outsider.join(net.Peers[0].Invite("read-only"))
		listener.await("every member to have caught up", func() bool {
			return !slices.ContainsFunc(net.Peers, func(p *harness.Peer) bool { return !listener.elections[p.ID].Able || listener.elections[p.ID].Behind })
		})
	})
}

// gather takes each game to the arena in turn, so that the first is its authority.
func gather(first *harness.Peer, games ...*game) {
	for _, g := range games {
		g.enter("arena")
		g.served("arena", first, first)
	}
}

func TestAPlainPeerSimulates(t *testing.T) {
	net := share(t, 3, "")
	p := net.Peers
	simulator, other := play(t, net, p[1]), play(t, net, p[2])
	gather(p[1], simulator, other)

	const wolf = "world:bots:registry:wolf"
	wantEqual(t, "the channel", simulator.set(wolf, "grey"), routes.Durable)
	wantEqual(t, "its writer", other.sees(wolf, `"grey"`).Writer, p[1].ID)
	wantReason(t, errOf(other.Set(t.Context(), wolf, "white")), node.ErrForbidden)
	wantReason(t, other.CanWrite(t.Context(), wolf), node.ErrForbidden)
	wantReason(t, errOf(simulator.Set(t.Context(), "world:creatures:registry:owl", 1)), node.ErrForbidden) // not an authority row

	tool := must(p[1].Node().NewView(node.ViewOptions{Tool: true}))
	defer tool.Close()
	check(tool.EnterRoom(t.Context(), roomOf(t, net, p[1])))
	check(tool.EnterMap(t.Context(), "arena"))
	wantReason(t, errOf(tool.Set(t.Context(), wolf, "a script's")), node.ErrForbidden)

	// Room-wide rows go by the room's simulator, which the owner, with no game, has appointed.
	other.served("", p[0], p[1])
	simulator.set("room:bots:registry:dog", 1)
	wantReason(t, errOf(other.Set(t.Context(), "room:bots:registry:dog", 2)), node.ErrForbidden)

	simulator.enter("elsewhere")
	other.served("arena", p[1], p[2]) // the tool is still there, and the incumbent stays
	other.set("world:bots:registry:cub", 1)
	late := net.Add()
	late.Join(p[0].Invite("peer"))
	joiner := play(t, net, late)
	joiner.enter("arena")
	wantEqual(t, "its writer for a later joiner", joiner.has(wolf, `"grey"`).Writer, p[1].ID)
	joiner.has("room:bots:registry:dog", "1")
}

func TestASuccessorTakesOverWhenTheAuthorityGoes(t *testing.T) {
	ways := map[string]struct{ goes, returns func(*harness.Net) }{
		"killed":  {func(net *harness.Net) { net.Peers[0].Kill() }, func(net *harness.Net) { net.Peers[0].Start() }},
		"stopped": {func(net *harness.Net) { net.Peers[0].Stop() }, func(net *harness.Net) { net.Peers[0].Start() }},
		"cut off": {func(net *harness.Net) { net.Partition(net.Peers[1:]) }, (*harness.Net).Heal},
	}
	t.Parallel()
	for name, way := range ways {
		t.Run(name, func(t *testing.T) {
			net := share(t, 4, "")
			p, g := net.Peers, playAll(t, net)
			gather(p[0], g...)
			g[0].set("world:bots:pos:wolf", 7)
			for _, g := range g {
				g.sees("world:bots:pos:wolf", "7")
			}
			before := len(g[1].told("arena"))

			// The id decides only between members that have caught up. A message follows its sender's word that it has.
			heir := lowestID(p[1:]...)
			awaitCaughtUp(t, net)
			wantEqual(t, "the receipts", must(g[slices.Index(p, heir)].send(node.Outgoing{To: node.ToRoom, Name: "ready"})), len(g)-1)

			way.goes(net)
			for _, g := range g[1:] {
				g.served("", heir, heir)
				g.served("arena", heir, heir)
				harness.Eventually(t, func() error {
					if e := g.get("world:bots:pos:wolf"); e.Writer != heir.ID {
						return fmt.Errorf("the wolf's position is %+v, and not the successor's", e)
					}
					return nil
				})
				if told := g.changesTo("world:bots:pos:wolf"); slices.Contains(told, absent) {
					t.Errorf("the wolf's position went %v", told)
				}
			}
			g[slices.Index(p, heir)].set("world:bots:registry:wolf", "the successor's")

			way.returns(net)
			net.Settle()
			back := play(t, net, p[0])
			back.enter("arena")
			back.served("arena", heir, heir)
			back.served("", heir, heir)
			back.has("world:bots:pos:wolf", "7")
			told := g[1].told("arena")[before-1:]
			if len(told) != 2 || told[1].Term <= told[0].Term {
				t.Errorf("a game was told %+v, want one successor with a higher term", told)
			}
		})
	}
}

func TestOnlyACandidateIsElected(t *testing.T) {
	net := share(t, 2, "")
	p := net.Peers
	owner, elsewhere := play(t, net, p[0]), play(t, net, p[1])
	elsewhere.enter("cave")
	guest := net.Add()
	guest.Join(p[0].Invite("read-only"))
	watcher := play(t, net, guest)
	gather(p[0], owner, watcher)

	owner.enter("hill")
	watcher.served("arena", nil, nil)
	wantReason(t, errOf(watcher.Send(t.Context(), node.Outgoing{To: node.ToSimulator}).Wait(t.Context())), node.ErrNotReady)
	p[1].Node().SetWilling(false)
	elsewhere.enter("arena")
	wantEqual(t, "the authority with only an unwilling candidate", roomOf(t, net, p[1]).Authority("arena").Member, "")
	p[1].Node().SetWilling(true)
	watcher.served("arena", p[1], p[1])
	check(roomOf(t, net, p[0]).SetAuthorityRole(t.Context(), routes.Mod))
	watcher.served("arena", nil, nil)
}

func TestAMemberThatIsStillSyncingIsNotElected(t *testing.T) {
	net := share(t, 1, "")
	// The invite's only contact admits the joiner, and then never finishes sending the room.
	stalled := joinRogue(t, net.Peers[0].Invite("admin"))
	late := net.Add()
	check(late.Node().Block(net.Peers[0].ID))
	room := must(late.Node().Join(t.Context(), stalled.inviteAndStall(net.Peers[0].Invite("peer"))))
	stalled.await("the joiner's election state", func() bool { return stalled.elections[late.ID].Candidacies != nil })
	stalled.locked(func() { wantEqual(t, "standing", stalled.elections[late.ID].Able, false) })
	wantEqual(t, "joining", room.Status().Joining, true)
	wantEqual(t, "the authority", room.Authority("").Member, "")

	check(late.Node().Block())
	check(room.Synced(t.Context()))
	stalled.await("the joiner to stand", func() bool { return stalled.elections[late.ID].Able })
	net.Peers[0].Stop()
	play(t, net, late).served("", late, late)
}

func TestAHostServesAndAPlayerSimulates(t *testing.T) {
	net := hosted(t, 3)
	p := net.Peers
	putChunk(t, roomOf(t, net, p[0]), "arena", origin, floorAt(2))
	first, second := play(t, net, p[1]), play(t, net, p[2])
	for _, g := range []*game{first, second} {
		g.enter("arena")
		g.served("arena", p[0], p[1])
	}
	found := castDown(t, roomOf(t, net, p[2]), "arena", 1, 1)
	wantEqual(t, "the ground", found.Answers[0].Point[1], 2)
	wantEqual(t, "its authority", found.Authority, p[0].ID)
	first.set("world:bots:registry:wolf", 1)
	first.set("world:bots:pos:wolf", 5)
	second.sees("world:bots:pos:wolf", "5")

	first.Close()
	term := second.served("arena", p[0], p[2]).Term
	second.set("world:bots:registry:wolf", 2)

	// The host keeps the bots where they were while nobody is there.
	second.enter("hill")
	harness.Eventually(t, func() error {
		if a := roomOf(t, net, p[0]).Authority("arena"); a.Member != "" {
			return fmt.Errorf("the empty map has %+v", a)
		}
		return nil
	})
	p[1].Stop()
	p[2].Restart()
	second = play(t, net, p[2])
	second.enter("arena")
	wantEqual(t, "who sends the wolf on", second.sees("world:bots:pos:wolf", "5").Writer, p[0].ID)

	// A player serves while the host is away, and the host takes over on its return.
	p[0].Stop()
	away := second.served("arena", p[2], p[2])
	p[0].Start()
	if back := second.served("arena", p[0], p[2]); away.Term <= term || back.Term <= away.Term {
		t.Errorf("the terms went %d, %d, %d", term, away.Term, back.Term)
	}
}

func TestAHostThatIsAPlainPeerWinsOnlyOnceMarked(t *testing.T) {
	t.Parallel()
	net := harness.New(t, 1, harness.Options{Configure: func(i int, opts *node.Options) { opts.Dedicated = i == 1 }})
	net.Share("")
	owner := play(t, net, net.Peers[0])
	host := net.Add()
	host.Join(net.Peers[0].Invite("peer"))
	harness.Eventually(t, func() error {
		if a := roomOf(t, net, host).Authorities(); len(a) != 2 || a[1].Member != net.Peers[0].ID {
			return fmt.Errorf("the host has %+v", a)
		}
		return nil
	})
	must(roomOf(t, net, net.Peers[0]).MarkHost(t.Context(), host.ID, true))
	owner.served("default", host, net.Peers[0])
	owner.served("", host, net.Peers[0])
}

func TestMembersThatEnterAMapAtOnceHoldOneElection(t *testing.T) {
	net := share(t, 4, "")
	g := playAll(t, net)
	for round := range 20 {
		mapID := fmt.Sprint("level", round)
		var entering sync.WaitGroup
		for _, g := range g {
			entering.Go(func() { check(g.EnterMap(t.Context(), mapID)) })
		}
		entering.Wait()
		net.Settle()
		winner := net.Peers[slices.IndexFunc(net.Peers, func(p *harness.Peer) bool { return p.ID == g[0].Room().Authority(mapID).Member })]
		for _, g := range g {
			g.served(mapID, winner, winner)
			wantEqual(t, "the authorities that a game was told of", len(g.told(mapID)), 1)
		}
	}
}

func TestOneBadLinkDeposesNobody(t *testing.T) {
	net := share(t, 3, "")
	p, g := net.Peers, playAll(t, net)
	gather(p[0], g...)
	net.Partition(group(p[0], p[1]), group(p[1], p[2]))
	// This waits out the whole time that a claim has, which is several elections' worth.
	wantReason(t, errOf(g[2].Claim(t.Context(), "sword").Wait(t.Context())), node.ErrUnreachable)
	for _, g := range g {
		wantEqual(t, "the term", g.served("arena", p[0], p[0]).Term, 1)
	}
}

func TestTheRoomClockIsSharedAndOutlastsItsAuthority(t *testing.T) {
	t.Parallel()
	skews := []time.Duration{time.Hour, -24 * time.Hour, 365 * 24 * time.Hour}
	net := harness.New(t, 3, harness.Options{Configure: func(i int, opts *node.Options) {
		opts.Clock = func() time.Time { return time.Now().Add(skews[i]) }
	}})
	net.Share("")
	p, g := net.Peers, playAll(t, net)
	agree := func(peers ...*harness.Peer) {
		for _, p := range peers {
			room := roomOf(t, net, p)
			harness.Eventually(t, func() error {
				before, now, after := time.Now(), room.Now().Add(-skews[0]), time.Now()
				if now.Before(before.Add(-100*time.Millisecond)) || now.After(after.Add(100*time.Millisecond)) {
					return fmt.Errorf("the room's clock is off by %v", now.Sub(after))
				}
				return nil
			})
		}
	}
	agree(p...)
	p[0].Stop()
	g[1].succeeded("", p[0])
	agree(p[1:]...)
}
