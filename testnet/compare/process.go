package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// lines is a conversation in lines of JSON.
type lines struct {
	t   *trial
	in  *json.Decoder
	out *json.Encoder
}

func (l lines) say(v any) { l.t.check(l.out.Encode(v)) }

func (l lines) hear(into any) {
	if err := l.in.Decode(into); err != nil {
		l.t.sleep(time.Second) // a process that has died is the better explanation
		l.t.failf("read a line from another process: %w", err)
	}
}

// process is a child that lasts until stop or its trial's end. To end sooner fails the trial.
type process struct {
	lines
	cmd    *exec.Cmd
	cancel context.CancelFunc
	ended  chan struct{}
}

func (t *trial) start(program string, args ...string) *process {
	ctx, cancel := context.WithCancel(t.ctx)
	cmd := exec.CommandContext(ctx, program, args...)
	p := &process{cmd: cmd, cancel: cancel, ended: make(chan struct{})}
	cmd.WaitDelay = time.Minute
	cmd.Cancel = func() error {
		if cmd.Process.Signal(syscall.SIGTERM) != nil { // Windows has no such signal
			return cmd.Process.Kill()
		}
		return nil
	}
	stdin, err := cmd.StdinPipe()
	t.check(err)
	stdout, childOut, err := os.Pipe()
	t.check(err)
	t.atEnd(func() { _ = stdout.Close() })
	defer childOut.Close()
	cmd.Stdout, cmd.Stderr = childOut, os.Stderr
	t.check(cmd.Start())
	p.lines = lines{t, json.NewDecoder(stdout), json.NewEncoder(stdin)}
	t.spawn(func() {
		defer close(p.ended)
		_ = cmd.Wait() // its state says it all
		if ctx.Err() == nil {
			t.failf("%s ended early: %s", filepath.Base(program), cmd.ProcessState)
		}
	})
	return p
}

func (p *process) stop() {
	p.cancel()
	receive(p.t, p.ended)
}

// proc returns the words that follow the last marker in one of the process's files in /proc.
func (p *process) proc(file, marker string) []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.cmd.Process.Pid, file))
	if at := strings.LastIndex(string(text), marker); at >= 0 {
		return strings.Fields(string(text[at+len(marker):]))
	}
	return nil
}

// numberAt returns NaN, which is shown as not measured, where there is no number.
func numberAt(words []string, i int) float64 {
	if i < len(words) {
		if n, err := strconv.ParseFloat(words[i], 64); err == nil {
			return n
		}
	}
	return math.NaN()
}

// Both are in MiB, and include mapped files.
func (p *process) resident() float64     { return numberAt(p.proc("status", "VmRSS:"), 0) / 1024 }
func (p *process) peakResident() float64 { return numberAt(p.proc("status", "VmHWM:"), 0) / 1024 }

// processorTime returns the seconds that the process has used so far.
func (p *process) processorTime() float64 {
	const userTicks, systemTicks, ticksPerSecond = 11, 12, 100
	stat := p.proc("stat", ")")
	return (numberAt(stat, userTicks) + numberAt(stat, systemTicks)) / ticksPerSecond
}

// coresOver returns how many cores the process keeps busy, on average, for the next span.
func (p *process) coresOver(span time.Duration) float64 {
	before, began := p.processorTime(), time.Now()
	p.t.sleep(span)
	return (p.processorTime() - before) / time.Since(began).Seconds()
}

// parts are what this program plays when it is started by itself.
var parts = map[string]func(*trial, lines){"player": player, "crowd": crowd}

func (t *trial) startPart(name string) *process {
	self, err := os.Executable()
	t.check(err)
	return t.start(self, name)
}

// playPart lasts until a signal or the end of stdin.
func playPart(ctx context.Context, part func(*trial, lines)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	orders, stdin := io.Pipe()
	go func() { // a read of stdin cannot be interrupted, so this ends with the process
		_, _ = io.Copy(stdin, os.Stdin)
		cancel()
	}()
	err := attempt(ctx, nil, "", 1, func(t *trial) {
		t.atEnd(func() { _ = orders.Close() })
		part(t, lines{t, json.NewDecoder(orders), json.NewEncoder(os.Stdout)})
		<-t.ctx.Done()
	})
	if ctx.Err() == nil {
		return err
	}
	return nil
}
