package decision

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
)

var (
	applied  = rpc.Verdict{Outcome: rpc.Applied}
	conflict = rpc.Verdict{Outcome: rpc.Refused, Reason: roles.Conflict}
)

func batchOf(member int, key string) *request {
	return &request{from: roles.Member{byte(member)}, expects: []place{{key: key}}}
}

// Each player sends its next batch a moment after the last one's answer, and expects the version that the key had then.
func TestPlayersAtABusyKeyShareItEvenlyAndSeldomLose(t *testing.T) {
	const players, round, span = 8, time.Millisecond, 10 * time.Second
	for seed := range uint64(20) {
		var (
			ts                    turns
			queue                 []*request
			version, losses       int
			expected, wins        [players]int
			sendsAt, waitingSince [players]time.Duration // sendsAt is -1 while it waits
		)
		random := rand.New(rand.NewPCG(seed, 0))
		for now := round; now < span; now += round {
			queue = append(queue, ts.step(now)...)
			for _, p := range random.Perm(players) {
				if sendsAt[p] < 0 || sendsAt[p] > now {
					continue
				}
				sendsAt[p], waitingSince[p] = -1, now
				if req := batchOf(p, "chest"); ts.admit(req) {
					queue = append(queue, req)
				}
			}
			for _, req := range queue {
				p, verdict := req.from[0], conflict
				if expected[p] == version {
					verdict, version, wins[p] = applied, version+1, wins[p]+1
				} else {
					losses++
				}
				if waited := now - waitingSince[p]; waited > 2*rotation {
					t.Fatalf("seed %d: a batch waited %v", seed, waited)
				}
				ts.answered(req, verdict, now)
				expected[p], sendsAt[p] = version, now+time.Duration(random.Int64N(int64(2*round)))
			}
			queue = nil
		}
		if least := slices.Min(wins[:]); least < version/10 || losses > version/5 || version < int(span/round)/2 {
			t.Errorf("seed %d: the wins are %v, with %d losses", seed, wins, losses)
		}
	}
}

func TestALoserThatDoesNotTryAgainHoldsTheOthersUpOnlyOnce(t *testing.T) {
	var ts turns
	ts.answered(batchOf(0, "sword"), conflict, time.Second)
	line := []*request{batchOf(1, "sword"), batchOf(2, "sword"), batchOf(3, "sword")}
	if slices.ContainsFunc(line, ts.admit) || !ts.admit(batchOf(1, "shield")) {
		t.Fatal("the turn should hold up the batches for its key, and no others")
	}
	due := ts.deadline()
	if due != time.Second+patience || ts.step(due-1) != nil {
		t.Fatalf("the turn lasts until %v", due)
	}
	if got := ts.step(due); !slices.Equal(got, line) || ts.deadline() != 0 {
		t.Errorf("its end lets %d batches through", len(got))
	}
}

func TestAHolderThatKeepsLosingGivesUpItsTurn(t *testing.T) {
	var ts turns
	ts.answered(batchOf(0, "sword"), conflict, time.Second)
	next := batchOf(1, "sword")
	ts.admit(next)
	for now := time.Second; now <= time.Second+rotation; now += time.Millisecond {
		req := batchOf(0, "sword")
		ts.admit(req)
		ts.answered(req, conflict, now)
		if slices.Contains(ts.step(now), next) {
			return
		}
	}
	t.Error("the next in line is still waiting")
}
