package testnet_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate/quorum"
	"github.com/worldnode/worldnode/testnet/internal/harness"
	"github.com/worldnode/worldnode/testnet/testenv"
)

// increment adds 1 to a key by reading and writing it.
func (g *game) increment(key string) error {
	return g.Update(g.t.Context(), []string{key}, func(current map[string]event.Entry) ([]node.Write, error) {
		var n int
		if e, found := current[key]; found {
			check(e.Value.Decode(&n))
		}
		return []node.Write{{Key: key, Value: n + 1}}, nil
	})
}

// decideAll has each game make two decisions, by when the authority has made all of their nodes voters.
func decideAll(games ...*game) {
	for _, g := range append(games, games...) {
		g.ok(g.increment("state:warm"))
	}
}

func TestPlayersUpdateOneKeyAndNoUpdateIsLost(t *testing.T) {
	net := share(t, 4, "")
	g := playAll(t, net)
	var players sync.WaitGroup
	for _, g := range g {
		players.Go(func() {
			for range 25 {
				if err := g.increment("state:visits"); err != nil {
					t.Error(err)
				}
			}
		})
	}
	players.Wait()
	for _, g := range g {
		g.sees("state:visits", "100")
	}
}

func TestPlayersSpendFromOnePurseAndNeverOverdrawIt(t *testing.T) {
	spendFromOnePurse(t, share(t, 3, ""), 10)
}

// This runs alone. Beside other tests and under the race detector, so many nodes can starve until a decision times out.
func TestPlayersWhoAreNoVotersSpendFromItToo(t *testing.T) {
	net := harness.New(t, quorum.MaxVoters+2, harness.Options{})
	net.Share("")
	spendFromOnePurse(t, net, 3)
}

func spendFromOnePurse(t *testing.T, net *harness.Net, each int) {
	g, players := playAll(t, net), len(net.Peers)
	g[1].set("state:purse", 20)
	var spent []*node.Pending
	for _, g := range g {
		g.sees("state:purse", "20")
	}
	for range each {
		for _, g := range g {
			spent = append(spent, g.StartBatch(t.Context(),
				node.Write{Key: "state:purse", Add: &node.Add{Amount: -1, Min: new(int64)}}, node.Write{Key: "state:shop", Add: &node.Add{Amount: 1}}))
		}
	}
	refused := 0
	for _, s := range spent {
		if _, err := s.Wait(t.Context()); err != nil {
			wantReason(t, err, node.ErrOutOfRange)
			refused++
		}
	}
	wantEqual(t, "the number refused", refused, players*each-20)
	for _, g := range g {
		g.sees("state:purse", "0")
		g.sees("state:shop", "20")
	}
}

func TestABatchMayExpectAPlainWriteThatTheAuthorityHasYetToGet(t *testing.T) {
	net := share(t, 3, "")
	g := playAll(t, net)
	for i := range 30 {
		g[1].set("state:chest", i)
		g[1].ok(g[1].BatchIf(t.Context(), []node.Expect{{Key: "state:chest", Version: g[1].get("state:chest").Version}}, node.Write{Key: "state:chest", Erase: true}))
	}
}

func TestDecisionsOutlastTheirAuthorityHoweverItGoes(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*harness.Peer){"exit": (*harness.Peer).Stop, "kill": (*harness.Peer).Kill} {
		t.Run(name, func(t *testing.T) {
			net := share(t, 3, "")
			g := playAll(t, net)
			decideAll(g...)
			g[0].ok(g[0].increment("state:visits"))
			end(net.Peers[0])
			g[1].ok(g[1].increment("state:visits"))
			g[2].ok(g[2].increment("state:visits"))
			g[2].has("state:visits", "3")
		})
	}
}

func TestASideWithoutAMajorityWaitsAndDecidesNothing(t *testing.T) {
	net := share(t, 3, "")
	p, g := net.Peers, playAll(t, net)
	decideAll(g...)
	net.Partition(group(p[0]), group(p[1], p[2]))
	free := []node.Expect{{Key: "state:sword"}}
	cutOff := g[0].StartBatchIf(t.Context(), free, node.Write{Key: "state:sword", Value: "first"}, node.Write{Key: "state:bag", Value: "sword"})
	claimed := g[0].Claim(t.Context(), "crown")
	g[0].set("state:sign", "plain writes go on")

	g[1].ok(g[1].BatchIf(t.Context(), free, node.Write{Key: "state:sword", Value: "second"}))
	must(g[2].claim("crown"))
	net.Heal()
	wantReason(t, errOf(cutOff.Wait(t.Context())), node.ErrConflict)
	wantReason(t, errOf(claimed.Wait(t.Context())), node.ErrTaken)
	g[0].has("state:sword", `"second"`)
	net.Settle()
	for _, g := range g {
		wantEqual(t, "the bag's version", g.get("state:bag").Version, "")
	}
}

func TestASideGoesOnAloneAndThenGivesWay(t *testing.T) {
	testenv.Long(t) // it waits for a timeout
	net := share(t, 3, "")
	p, g := net.Peers, playAll(t, net)
	decideAll(g...)
	net.Partition(group(p[0], p[1]), group(p[2]))
	majority := must(g[1].claim("crown"))
	g[1].ok(g[1].BatchIf(t.Context(), []node.Expect{{Key: "state:sword"}}, node.Write{Key: "state:sword", Value: "first"}))
	must(g[2].claim("crown"))
	g[2].ok(g[2].BatchIf(t.Context(), []node.Expect{{Key: "state:sword"}}, node.Write{Key: "state:sword", Value: "second"}))
	net.Heal()
	for _, g := range g {
		g.knows(majority)
		g.sees("state:sword", `"second"`)
	}
	harness.Eventually(t, func() error {
		for _, e := range g[1].history() {
			if lost, ok := e.(event.Overwritten); ok && lost.Key == "state:sword" && lost.By == p[2].ID && lost.Value.String() == `"first"` {
				return nil
			}
		}
		return errors.New("the loser has not been told")
	})
	decideAll(g...)
}

func TestDecisionsBoundToAHostFailWhileItIsAway(t *testing.T) {
	net := hosted(t, 3)
	p := net.Peers
	check(roomOf(t, net, p[0]).SetFailover(t.Context(), node.FailoverHost, ""))
	net.Settle()
	ana, bo := play(t, net, p[1]), play(t, net, p[2])
	ana.ok(ana.increment("state:visits"))
	p[0].Kill()
	claimed := bo.Claim(t.Context(), "crown")
	wantReason(t, ana.increment("state:other"), node.ErrUnreachable)
	wantReason(t, errOf(claimed.Wait(t.Context())), node.ErrUnreachable)
	wantEqual(t, "an add with no bound", must(ana.Add(t.Context(), "state:gold", node.Add{Amount: 5})), 5)

	p[0].Start()
	harness.Eventually(t, func() error {
		if _, err := bo.claim("crown"); err != nil {
			return fmt.Errorf("the host is back, and the claim gives %w", err)
		}
		return nil
	})
	bo.ok(bo.increment("state:visits"))
	bo.has("state:visits", "2")
}

func TestBatchesThatFitOnlyOneByOneDoNotStopTheAuthority(t *testing.T) {
	t.Parallel()
	const limit = 1 << 20
	net := harness.New(t, 1, harness.Options{Configure: func(_ int, opts *node.Options) { opts.RoomLimit = limit }})
	net.Share("")
	var games []*game
	for range 8 {
		games = append(games, play(t, net, net.Peers[0]))
	}
	var batches []*node.Pending
	for i, g := range games {
		key := fmt.Sprint("state:chest:", i)
		batches = append(batches, g.StartBatchIf(t.Context(), []node.Expect{{Key: key}}, node.Write{Key: key, Value: make([]byte, 150_000)}))
	}
	for _, b := range batches {
		if _, err := b.Wait(t.Context()); err != nil {
			wantReason(t, err, node.ErrDiskFull)
		}
	}
	must(games[0].claim("crown"))
	if used := roomOf(t, net, net.Peers[0]).DiskUse(); used > limit || used < limit/2 {
		t.Errorf("the room has %d bytes", used)
	}
}

// A voter cannot store a commit until it has the membership entries that the commit names.
func TestABatchRightAfterAChangeOfMembershipOutlastsItsAuthority(t *testing.T) {
	net := share(t, 3, "")
	g := playAll(t, net)
	decideAll(g...)
	check(roomOf(t, net, net.Peers[0]).Rename(t.Context(), "Renamed"))
	g[0].ok(g[0].increment("state:visits"))
	net.Partition(group(net.Peers[0]), group(net.Peers[1], net.Peers[2]))
	g[1].ok(g[1].increment("state:visits"))
	g[1].has("state:visits", "2")
}
