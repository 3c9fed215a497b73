package lab

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

// timeout only matters when a test fails.
const timeout = 2 * time.Minute

// Process is `worldnode run`, `host` or `relay` on a machine. It keeps its folder across restarts.
type Process struct {
	Machine *Machine
	Dir     string
	// Ready is the line that it printed at its last start.
	Ready struct {
		API, Token, Member, Room, Invite, Pass string
		Addrs                                  []string
	}
	// Game is a connection to its sidecar, unless it is a relay.
	Game *remote.Client

	running *harness.Process // nil while it is stopped
}

// Start runs a command in a new folder.
func (m *Machine) Start(args ...string) *Process {
	p := &Process{Machine: m, Dir: m.lab.tb.TempDir()}
	m.lab.tb.Cleanup(p.Stop)
	p.Start(args...)
	return p
}

func (p *Process) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.Machine.lab.binary, slices.Concat(args, []string{"--data", p.Dir})...)
	cmd.Env = append([]string{"WORLDNODE_LOG_LEVEL=warn"}, os.Environ()...) // the last of a name counts
	cmd.Stderr = p.Machine.lab.tb.Output()
	return cmd
}

// Start runs a command in the folder of a process that has stopped.
func (p *Process) Start(args ...string) {
	tb := p.Machine.lab.tb
	tb.Helper()
	cmd := p.command(context.Background(), args...)
	var err error
	p.running, err = harness.StartProcess(cmd, func() error { return p.Machine.do(cmd.Start) }, &p.Ready)
	if err == nil && p.Ready.API != "" {
		p.Game, err = remote.Dial(tb.Context(), p.Ready.API, p.Ready.Token, remote.Options{Game: true, DialContext: p.Machine.DialContext})
	}
	if err != nil || p.Ready.API == "" && p.Ready.Pass == "" {
		tb.Fatalf("worldnode %s did not start: %v", args[0], err)
	}
}

// Stop ends the process cleanly. It does nothing to a stopped one.
func (p *Process) Stop() {
	if p.running == nil {
		return
	}
	if p.Game != nil {
		_ = p.Game.Close()
	}
	p.Signal(syscall.SIGCONT)
	if err := p.running.Stop(); err != nil {
		p.Machine.lab.tb.Errorf("worldnode %s ended with: %v", p.running.Args[1], err)
	}
	p.running = nil
}

// Kill ends the process without warning.
func (p *Process) Kill() {
	_, _ = p.Game.Close(), p.running.Kill() // either fails only if it has died already
	p.running = nil
}

// Signal does nothing to a process that has died; Stop reports that.
func (p *Process) Signal(s syscall.Signal) { _ = p.running.Process.Signal(s) }

// Run runs a short command on the process's folder, and returns what it prints.
func (p *Process) Run(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	var out []byte
	err := p.Machine.do(func() (err error) {
		out, err = p.command(ctx, args...).Output()
		return err
	})
	return string(out), err
}
