//go:build unix

package chaos

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/state/pause"
)

const (
	// timeout bounds every wait. It is long, because it only matters when a run fails.
	timeout = 120 * time.Second
	poll    = 10 * ms
	// allTurns is more than the games can take at once.
	allTurns = 1 << 20
	// recent is how many steps a failure shows.
	recent = 40
)

type fields map[string]any

// Config says what to run.
type Config struct {
	Binary string
	// Dir is an empty folder for the nodes' folders and logs.
	Dir string
	// Seed is for the games' choices.
	Seed   uint64
	Rounds iter.Seq[Round]
	// Bank, if set, has the games run a bank, in a room with that setting. Its rounds are those of BankFaults.
	Bank Failover
	// Soak ends the run after that long, and fails it if a node has grown. It needs Linux.
	Soak time.Duration
	// Logf is told of each check.
	Logf func(format string, args ...any)
}

// workload is what the games do, and how the nodes are judged for it.
type workload interface {
	gamesEach() int
	// play is the life of a process's i'th game.
	play(p *process, i int) error
	// check comes before each round, and after the last.
	check(next Round) error
}

type run struct {
	Config
	work workload
	ctx  context.Context // ends at the first failure, which is its cause
	fail context.CancelCauseFunc

	room, invite string // they change only while no node is joining
	ledger       *ledger
	counters     *counters
	blobs        sync.Map            // a storedBlob for the hash of each value that links to one
	turns        *semaphore.Weighted // a game holds one for a turn, and a check all
	serial       atomic.Uint64
	churn        atomic.Int64                   // wide batches that are due
	nodes        [slots]atomic.Pointer[process] // each slot's latest
	folders      [slots]atomic.Int64            // how many each slot has thrown away
	firstSlot    int                            // from which the next round counts its slots
	steps        []string
	settling     []time.Duration

	mu       sync.Mutex
	members  [slots]string
	admitted map[string]*atomic.Bool
	cuts     []step
	counts   map[string]int
}

// Run returns an account of what it did, and the first thing that it found wrong.
func Run(cfg Config) (account string, err error) {
	r := &run{
		Config: cfg, ledger: newLedger(), counters: newCounters(), turns: semaphore.NewWeighted(allTurns),
		admitted: map[string]*atomic.Bool{}, counts: map[string]int{},
	}
	r.ctx, r.fail = context.WithCancelCause(context.Background())
	defer r.fail(nil)
	began := time.Now()
	r.work = mixedWrites{r}
	if r.Bank != "" {
		r.work = &bank{run: r, books: books{epoch: began}}
	}
	var samples []sample
	var sampling sync.WaitGroup
	ctx, stopSampling := context.WithCancel(r.ctx)
	if r.Soak > 0 {
		sampling.Go(func() { samples = r.sample(ctx, began) })
	}
	if err := r.play(began); err != nil {
		r.fail(err)
	}
	stopSampling()
	sampling.Wait()
	if r.ctx.Err() == nil {
		r.each(func(p *process) { p.end(syscall.SIGTERM) })
	}
	r.each(r.reap)
	account = r.account(time.Since(began))
	if r.ctx.Err() != nil {
		return account, fmt.Errorf("%w\nthe latest steps:\n%s", context.Cause(r.ctx), strings.Join(r.steps, "\n"))
	}
	if r.Soak > 0 {
		figures, err := checkGrowth(samples, r.Soak)
		return account + figures, err
	}
	return account, nil
}

func (r *run) play(began time.Time) error {
	for slot := range slots {
		if err := r.do(step{act: start, slot: slot}); err != nil {
			return err
		}
		if err := r.await("a node to join", r.nodes[slot].Load().inRoom.Load); err != nil {
			return err
		}
	}
	// Each check is made with the next round in hand, since a guest may go only while all that it wrote is shared.
	for round := range r.Rounds {
		if r.Soak > 0 && time.Since(began) > r.Soak {
			break
		}
		if err := r.work.check(round); err != nil {
			return err
		}
		r.churn.Add(int64(round.churn))
		var at time.Duration
		for _, s := range round.steps {
			if err := errors.Join(pause.For(r.ctx, s.at-at), r.do(s.countedFrom(r.firstSlot))); err != nil {
				return err
			}
			at = s.at
		}
		if err := pause.For(r.ctx, round.lasts-at); err != nil {
			return err
		}
	}
	return r.work.check(Round{})
}

// holdGames waits for the end of every game's turn, and lets none begin another until release.
func (r *run) holdGames() (release func(), err error) {
	watchdog := time.AfterFunc(2*timeout, func() { r.fail(errors.New("a node does not answer")) })
	if err := r.turns.Acquire(r.ctx, allTurns); err != nil {
		watchdog.Stop()
		return nil, err
	}
	return func() {
		r.turns.Release(allTurns)
		watchdog.Stop()
	}, nil
}

func (r *run) each(do func(*process)) {
	for slot := range slots {
		if p := r.nodes[slot].Load(); p != nil {
			do(p)
		}
	}
}

// reap waits for a process that has been told to end, and for its goroutines.
func (r *run) reap(p *process) {
	defer time.AfterFunc(timeout, func() { r.fail(fmt.Errorf("node %d does not stop", p.slot)) }).Stop()
	p.tasks.Wait()
}

func (r *run) create(ctx context.Context, c *remote.Client) error {
	var made struct {
		Room   string `json:"room"`
		Invite string `json:"invite"`
	}
	err := errors.Join(
		c.Call(ctx, "room.create", fields{"name": "Chaos", "routes": table}, &made),
		c.Call(ctx, "invite.create", nil, &made))
	r.room, r.invite = made.Room, made.Invite
	return err
}

func (r *run) folder(slot int) string {
	return filepath.Join(r.Dir, fmt.Sprint("node", slot, "-", r.folders[slot].Load()))
}

// introduce notes who is in a slot, and returns whether that member is known to have been admitted.
func (r *run) introduce(slot int, member string) *atomic.Bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.members[slot] = member
	if r.admitted[member] == nil {
		r.admitted[member] = new(atomic.Bool)
		r.counts["members"]++
	}
	return r.admitted[member]
}

func (r *run) member(slot int) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.members[slot]
}

func (r *run) count(what string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[what]++
}

func (r *run) account(took time.Duration) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var text strings.Builder
	fmt.Fprintf(&text, "%d checks in %v\n", len(r.settling), took.Round(time.Second))
	if waits := slices.Sorted(slices.Values(r.settling)); len(waits) > 0 {
		fmt.Fprintf(&text, "from the last step to agreement: a median of %v, at most %v\n", waits[len(waits)/2].Round(ms), slices.Max(waits).Round(ms))
	}
	for _, what := range slices.Sorted(maps.Keys(r.counts)) {
		fmt.Fprintf(&text, "%8d %s\n", r.counts[what], what)
	}
	return text.String()
}

// until repeats a check until it passes, and gives its last error if that takes very long.
func (r *run) until(wait time.Duration, check func() error) error {
	for deadline := time.Now().Add(timeout); ; {
		err := check()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) || pause.For(r.ctx, wait) != nil {
			return fmt.Errorf("after %v: %w", timeout, err)
		}
	}
}

func (r *run) await(what string, done func() bool) error {
	return r.until(ms, func() error {
		if !done() {
			return errors.New("still waiting for " + what)
		}
		return nil
	})
}
