package testnet_test

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/harness"
	"github.com/worldnode/worldnode/testnet/testenv"
)

// take claims a name, however often it is taken first.
func (g *game) take(name string) {
	for {
		if _, err := g.claim(name); !errors.Is(err, node.ErrTaken) {
			check(err)
			return
		}
	}
}

func (g *game) number(key string) int {
	n, _ := strconv.Atoi(text(g.get(key)))
	return n
}

// startMany starts enough writes that the last is still on its way for a while.
func (g *game) startMany(last string, v any) {
	for i := range 40 {
		g.Start(g.t.Context(), node.Write{Key: fmt.Sprint("state:filler:", i), Value: make([]byte, 20_000)})
	}
	g.Start(g.t.Context(), node.Write{Key: last, Value: v})
}

func TestCoinsAddedUnderAClaimAllCount(t *testing.T) {
	net := share(t, 3, "")
	games, each := playAll(t, net), testenv.Size(15, 60)
	var playing sync.WaitGroup
	for _, g := range games {
		playing.Go(func() {
			for range each {
				g.take("chest")
				g.Start(t.Context(), node.Write{Key: "state:chest", Value: g.number("state:chest") + 1})
				g.release("chest")
			}
		})
	}
	playing.Wait()
	net.Settle()
	games[0].has("state:chest", fmt.Sprint(3*each))
}

func TestAClaimFollowsTheWritesOfAHolderHoweverItLetGo(t *testing.T) {
	t.Parallel()
	for way, letGo := range map[string]func(*harness.Peer, *game){
		"release":       func(_ *harness.Peer, g *game) { g.release("world:sky:lock") },
		"leave the map": func(_ *harness.Peer, g *game) { g.enter("elsewhere") },
		"go home":       func(p *harness.Peer, g *game) { g.enterRoom(p.Node().Home()) },
		"close":         func(_ *harness.Peer, g *game) { g.Close() },
		"exit":          func(p *harness.Peer, _ *game) { p.Stop() },
	} {
		for _, holderServes := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, as the authority: %v", way, holderServes), func(t *testing.T) {
				net := share(t, 3, "")
				p, g := net.Peers, playAll(t, net)
				holder, next := 1, g[2]
				if holderServes {
					holder = 0
				}
				gather(p[0], g...)
				g[holder].take("world:sky:lock")
				var waiting sync.WaitGroup
				waiting.Go(func() {
					next.take("world:sky:lock")
					if got := next.number("world:sky:coins"); got != 5 {
						t.Errorf("the next holder reads %d coins of 5", got)
					}
				})
				g[holder].startMany("world:sky:coins", 5)
				letGo(p[holder], g[holder])
				waiting.Wait()
			})
		}
	}
}

// hide stores a commit of the rogue's that sets a key to 1, and gossips nothing. The
// node's heartbeats stay as they were for a while, so only a fetch brings it in time.
func (r *rogue) hide(key string) {
	commits := must(state.VerifyCommits([][]byte{r.seal(r.commit("", key))}))
	check(r.Store(r.t.Context(), nil, commits))
}

func (r *rogue) tell(to *harness.Peer, name string, after uint64) <-chan error {
	done := make(chan error, 1)
	m := rpc.Message{To: rpc.ToRoom, Name: name, Value: []byte{1}, Timeout: time.Second, After: causal.Mark{Member: r.id.Member(), Run: 1, Seq: after}}
	check(r.mesh.Call(must(roles.ParseMember(to.ID)), rpc.Request{Message: &m}, time.Minute, func(_ rpc.Response, err error) { done <- err }))
	return done
}

// wantFirst fails the test if the game gets a message whose name is not yet a key in its mirror.
func (g *game) wantFirst() {
	g.onEvent(func(mirror map[string]event.Entry, e event.Event) {
		if m, is := e.(event.Message); is && mirror[m.Name].Value == nil {
			g.t.Errorf("the message about %s came before the write", m.Name)
		}
	})
}

func TestMessagesAndRepliesFollowTheWritesBeforeThem(t *testing.T) {
	net := share(t, 2, "")
	g := playAll(t, net)
	g[1].wantFirst()
	for i := range 50 {
		asked, answered := fmt.Sprint("state:asked:", i), fmt.Sprint("state:answered:", i)
		g[0].Start(t.Context(), node.Write{Key: asked, Value: i})
		reply := g[0].Request(t.Context(), node.Outgoing{To: node.ToRoom, Name: asked})
		var request event.Message
		harness.Eventually(t, func() error {
			if all := g[1].messages(); len(all) > i {
				request = all[i]
				return nil
			}
			return errors.New("no request")
		})
		g[1].Start(t.Context(), node.Write{Key: answered, Value: i})
		g[1].ok(g[1].Reply(t.Context(), request.Request, nil))
		must(reply.Wait(t.Context()))
		g[0].has(answered, fmt.Sprint(i))
	}
}

func TestAMessageWhoseWritesWereNotGossipedFetchesThemOrIsUndelivered(t *testing.T) {
	net := share(t, 1, "")
	p := net.Peers[0]
	g, r := play(t, net, p), joinRogue(t, p.Invite("peer"))
	r.awaitSync()
	g.wantFirst()

	r.hide("state:lost")
	check(<-r.tell(p, "state:lost", 1))

	// A commit that is void is not waited for, though nothing can be fetched.
	r.locked(func() { r.mute = true })
	r.gossip()
	raw := r.seal(r.commit("", "world:settings:gravity"))
	r.send(func() { r.out.Commits = fanout.Commits{Raw: [][]byte{raw}, Run: 1, First: 2} })
	check(<-r.tell(p, "state:lost", 2))

	wantReason(t, <-r.tell(p, "state:never", 3), node.ErrUnreachable)
	wantEqual(t, "the messages delivered", len(g.messages()), 2)
}

func TestAClaimIsUnreachableWhileALiveHoldersWritesAre(t *testing.T) {
	testenv.Long(t) // it waits for a claim to time out
	net := share(t, 1, "")
	p := net.Peers[0]
	g, r := play(t, net, p), joinRogue(t, p.Invite("peer"))
	r.awaitSync()
	r.locked(func() { r.mute = true })
	r.mesh.Declare(&election.State{Run: 1, Claims: []election.Claim{{Name: "chest", Ask: 1, Grant: election.Grant{1, 1}}}})
	g.knows(node.Claim{Name: "chest", Holder: r.id.Member().String()})
	r.mesh.Declare(&election.State{Run: 1, Written: 1})
	g.knows()
	must(g.claim("another"))
	wantReason(t, errOf(g.claim("chest")), node.ErrUnreachable)

	r.hide("state:chest")
	r.locked(func() { r.mute = false })
	harness.Eventually(t, func() error { return errOf(g.claim("chest")) })
	g.has("state:chest", "1")
}

func TestANewSimulatorHasAllThatTheLiveMembersHold(t *testing.T) {
	net := share(t, 1, "")
	p := net.Peers[0]
	g, r := play(t, net, p), joinRogue(t, p.Invite("peer"))
	r.awaitSync()
	for i := range 5 {
		key, mapID := fmt.Sprint("state:round:", i), fmt.Sprint("map", i)
		g.onEvent(func(mirror map[string]event.Entry, e event.Event) {
			if a, is := e.(event.AuthorityChanged); is && a.Map == mapID && mirror[key].Value == nil {
				t.Errorf("it was made the simulator of %s without %s", mapID, key)
			}
		})
		r.hide(key)
		g.enter(mapID)
		g.served(mapID, p, p)
	}
}

func TestAMemberThatWillNotSayWhatItHoldsDoesNotStopTheSimulator(t *testing.T) {
	testenv.Long(t) // it waits for a timeout
	net := share(t, 1, "")
	p := net.Peers[0]
	g, r := play(t, net, p), joinRogue(t, p.Invite("peer"))
	r.awaitSync()
	r.locked(func() { r.mute = true })
	g.enter("cave")
	g.served("cave", p, p)
}

func TestAClaimAfterASplitFollowsWhatTheOtherSideWrote(t *testing.T) {
	net := share(t, 2, "")
	p, g := net.Peers, playAll(t, net)
	g[1].served("", p[0], p[0])
	net.Partition(group(p[0]), group(p[1]))
	g[1].served("", p[1], p[1])
	g[0].take("flag")
	g[0].take("chest")
	g[0].startMany("state:chest", 50)
	g[0].release("chest")
	net.Heal()
	for len(must(g[1].Claims(t.Context()))) == 0 { // it spins, so as to claim the moment that the sides have met
		check(t.Context().Err())
	}
	g[1].take("chest")
	g[1].has("state:chest", "50")
}

func TestAnAuthorityThatIsOutOfSpaceStillPassesClaimsOn(t *testing.T) {
	t.Parallel()
	net := harness.New(t, 3, harness.Options{Configure: func(i int, opts *node.Options) {
		if i == 0 {
			opts.RoomLimit = 1 << 20
		}
	}})
	net.Share("")
	g := playAll(t, net)
	g[1].served("", net.Peers[0], net.Peers[0])
	g[1].take("chest")
	g[1].startMany("state:chest", make([]byte, 200_000))
	g[1].set("state:coins", 50)
	g[1].release("chest")
	g[2].take("chest")
	g[2].has("state:coins", "50")
}

func TestAMoveLetsNoMessageOrAuthorityChangeOvertakeTheSnapshot(t *testing.T) {
	net := share(t, 1, "")
	sender := play(t, net, net.Peers[0])
	v := must(net.Peers[0].Node().NewView(node.ViewOptions{}))
	defer v.Close()
	must(v.Watch(t.Context(), ""))
	check(v.EnterRoom(t.Context(), sender.Room()))
	must(sender.send(node.Outgoing{To: node.ToRoom}))
	check(v.EnterMap(t.Context(), "cave"))
	var order []string
	for len(order) < 4 {
		switch e := must(v.Next(t.Context())).(type) {
		case event.Loaded, event.Message:
			order = append(order, fmt.Sprintf("%T", e))
		case event.AuthorityChanged:
			order = append(order, "authority of "+e.Map)
		}
	}
	wantEqual(t, "the order", fmt.Sprintf("%q", order), `["event.Loaded" "authority of " "event.Message" "authority of cave"]`)
}
