//go:build unix

package chaos

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/state/pause"
)

// process is one life of a slot's node, with the goroutines that drive it.
type process struct {
	run   *run
	slot  int
	cmd   *exec.Cmd
	ctx   context.Context // ends when the process has gone
	tasks sync.WaitGroup

	// ending is set before the signal that ends it. Until then, any call that fails is the node's fault.
	ending     atomic.Bool
	newcomer   atomic.Bool  // it has asked to join
	writing    atomic.Int64 // durable writes that it has yet to answer
	acked      atomic.Int64
	burstUntil atomic.Int64 // until when, in Unix nanoseconds
	blocks     atomic.Pointer[[]string]
	games      [gamesEach]atomic.Pointer[game] // those that are attached

	ready   atomic.Bool // it has printed its ready line
	inRoom  atomic.Bool // what follows is set, and it has been admitted
	control *remote.Client
	info    struct{ API, Token, Member, Metrics string }
}

func (r *run) launch(slot int) (*process, error) {
	args := []string{"run"}
	if slot == hostSlot {
		args = []string{"host"}
		if r.member(slot) == "" {
			args = append(args, "--join", r.invite)
		}
	}
	args = append(args, "--loopback", "--json", "--data", r.folder(slot), "--parent-pid", strconv.Itoa(os.Getpid()))
	if r.Soak > 0 {
		args = append(args, "--metrics", "127.0.0.1:0", "--pprof")
	}
	log, err := os.OpenFile(r.folder(slot)+".log", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{run: r, slot: slot, cmd: exec.Command(r.Binary, args...)}
	p.cmd.Stderr = log
	stdout, err := p.cmd.StdoutPipe()
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	var gone context.CancelFunc
	p.ctx, gone = context.WithCancel(context.Background())
	p.tasks.Go(func() {
		defer gone()
		// A failure ends every node, with its goroutines' stacks in its log, and so every call that waits for one.
		defer context.AfterFunc(r.ctx, func() {
			p.end(syscall.SIGQUIT)
			p.signal(syscall.SIGCONT)
		})()
		if line, err := bufio.NewReader(stdout).ReadBytes('\n'); err == nil {
			p.ready.Store(true)
			p.tasks.Go(func() { p.blame(p.drive(line)) })
		}
		// A status of -1 is death by a signal, which is how one sent early in a start ends it.
		if err := p.cmd.Wait(); !p.ending.Load() || p.cmd.ProcessState.ExitCode() > 0 {
			r.fail(errors.Join(fmt.Errorf("node %d ended badly; see %s", slot, log.Name()), err))
		}
	})
	return p, nil
}

// blame fails the run for an error that the end of the process does not explain.
func (p *process) blame(err error) {
	if err != nil && (!p.ending.Load() || errors.Is(err, errTorn) || errors.Is(err, ErrLost) || errors.Is(err, errInvented)) {
		p.run.fail(fmt.Errorf("node %d: %w", p.slot, err))
	}
}

// drive brings the node into the room, and keeps its partitions and its games going for as long as it lives.
func (p *process) drive(readyLine []byte) (err error) {
	if err := json.Unmarshal(readyLine, &p.info); err != nil {
		return err
	}
	known := p.run.introduce(p.slot, p.info.Member)
	if p.control, err = p.dial(false); err != nil {
		return err
	}
	defer p.control.Close()
	if err := p.block(); err != nil {
		return err
	}
	p.tasks.Go(func() {
		if err := p.join(known); err != nil {
			p.blame(fmt.Errorf("join: %w", err))
			return
		}
		p.inRoom.Store(true)
		for i := 0; i < p.run.work.gamesEach() && p.slot != hostSlot; i++ {
			p.tasks.Go(func() { p.blame(p.run.work.play(p, i)) })
		}
	})
	for err == nil && pause.For(p.ctx, poll) == nil {
		err = p.block()
	}
	return err
}

// takeTurns repeats a game's turn until that fails, with pauses of some mean length unless the node is in a burst.
func (p *process) takeTurns(rng *rand.Rand, pace time.Duration, turn func() error) error {
	for {
		if err := p.run.turns.Acquire(p.ctx, 1); err != nil {
			return err
		}
		err := turn()
		p.run.turns.Release(1)
		if err != nil {
			return err
		}
		for rest := time.Duration(rng.Int64N(int64(2 * pace))); rest > 0 && !p.inBurst(); rest -= poll {
			time.Sleep(min(rest, poll))
		}
	}
}

// dial tries again if its time ran out, as it can while the node is frozen.
func (p *process) dial(game bool) (*remote.Client, error) {
	for {
		c, err := remote.Dial(p.ctx, p.info.API, p.info.Token, remote.Options{Game: game})
		if !errors.Is(err, context.DeadlineExceeded) {
			return c, err
		}
	}
}

// block tells the node whom it is cut off from, only if that has changed: the call also has it dial everyone.
func (p *process) block() error {
	members := p.run.cutOff(p.slot)
	if told := p.blocks.Load(); told != nil && slices.Equal(*told, members) {
		return nil
	}
	defer p.blocks.Store(&members)
	if p.blocks.Load() == nil && len(members) == 0 {
		return nil
	}
	return p.control.Call(p.ctx, "node.block", fields{"members": members}, nil)
}

// join uses the invite until that has worked once. After that the node must find the others by itself.
func (p *process) join(admitted *atomic.Bool) error {
	c, err := p.dial(false)
	if err != nil {
		return err
	}
	defer c.Close()
	if p.run.room == "" {
		admitted.Store(true)
		return p.run.create(p.ctx, c)
	}
	for !admitted.Load() {
		p.newcomer.Store(true)
		err := c.Call(p.ctx, "room.join", fields{"invite": p.run.invite, "enter": false}, nil)
		admitted.Store(err == nil)
		if refused(err, "unreachable") {
			err = pause.For(p.ctx, 100*ms)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) } // it fails only if the process has gone

// end sends a signal that the process will not survive.
func (p *process) end(s syscall.Signal) {
	p.ending.Store(true)
	p.signal(s)
}

func (p *process) inBurst() bool { return time.Now().UnixNano() < p.burstUntil.Load() }

func refused(err error, reason string) bool {
	refusal, ok := errors.AsType[*remote.Error](err)
	return ok && refusal.Reason == reason
}
