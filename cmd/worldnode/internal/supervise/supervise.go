// Package supervise runs a host's program: it starts it, logs what it prints, starts it again when it ends, and leaves none of its processes behind.
package supervise

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"time"

	"github.com/worldnode/worldnode/state/pause"
)

const (
	// The wait before a restart doubles from firstBackoff to maxBackoff, and starts afresh after a run that lasted steadyRun.
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 30 * time.Second
	steadyRun    = time.Minute
	// stopGrace is how long a program has to end, once it has been asked to.
	stopGrace = 5 * time.Second
	// A longer line of its output is logged in pieces.
	maxLine = 4 << 10
)

// Program is a command line for the system's shell.
type Program struct {
	Command string
	Env     []string // beside the host's own
	Log     *slog.Logger
}

// Run keeps the program running, and returns once ctx and all of its processes have ended.
func (p Program) Run(ctx context.Context) {
	for backoff := time.Duration(0); ; {
		began := time.Now()
		err := p.runOnce(ctx)
		if ctx.Err() != nil {
			return
		}
		backoff = nextBackoff(backoff, time.Since(began))
		p.Log.Warn("the program has ended, and will be started again", "how", describe(err), "after", backoff)
		if pause.For(ctx, backoff) != nil {
			return
		}
	}
}

func nextBackoff(last, ran time.Duration) time.Duration {
	if ran >= steadyRun {
		return firstBackoff
	}
	return min(max(2*last, firstBackoff), maxBackoff)
}

func describe(err error) string {
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return "exit status 0"
	}
	return err.Error()
}

func (p Program) runOnce(ctx context.Context) error {
	group, err := newGroup()
	if err != nil {
		return err
	}
	defer group.kill()
	output := &lines{log: p.Log}
	defer output.flush()
	cmd := shell(ctx, p.Command)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), p.Env...), output, output
	// Wait also waits for the output to close, so the grace covers what the shell has started.
	cmd.Cancel, cmd.WaitDelay = group.interrupt, stopGrace
	if err := group.start(cmd); err != nil {
		return err
	}
	p.Log.Info("started the program", "pid", cmd.Process.Pid)
	return cmd.Wait()
}

// lines logs what is written to it, a record to a line.
type lines struct {
	log     *slog.Logger
	partial []byte
}

func (l *lines) Write(p []byte) (int, error) {
	for _, c := range p {
		if c != '\n' {
			l.partial = append(l.partial, c)
		}
		if c == '\n' || len(l.partial) >= maxLine {
			l.flush()
		}
	}
	return len(p), nil
}

func (l *lines) flush() {
	if line := bytes.TrimRight(l.partial, "\r"); len(line) > 0 {
		l.log.Info("the program says", "line", string(line))
	}
	l.partial = l.partial[:0]
}
