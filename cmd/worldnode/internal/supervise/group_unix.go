//go:build !windows

package supervise

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
)

func shell(ctx context.Context, command string) *exec.Cmd {
	return exec.CommandContext(ctx, "/bin/sh", "-c", command)
}

// Invoke returns the start of a Command that runs the file at path in the shell's place.
func Invoke(path string) string { return "exec '" + strings.ReplaceAll(path, "'", `'\''`) + "'" }

// group is a process group that ends with the host, even one that is killed. Its leader
// is a shell that waits for a pipe from the host to close, and then kills the whole group.
type group struct {
	leader   *exec.Cmd
	lifeline io.Closer
}

func newGroup() (*group, error) {
	leader := exec.Command("/bin/sh", "-c", "trap '' TERM; echo; read _; kill -s KILL 0")
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := leader.StdinPipe()
	if err != nil {
		return nil, err
	}
	ready, err := leader.StdoutPipe()
	if err == nil {
		err = leader.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("--exec needs a shell: %w", err)
	}
	_, _ = ready.Read(make([]byte, 1)) // it has set its trap; if it has died instead, nothing can join its group
	return &group{leader, lifeline}, nil
}

func (g *group) start(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.leader.Process.Pid}
	return cmd.Start()
}

func (g *group) interrupt() error { return syscall.Kill(-g.leader.Process.Pid, syscall.SIGTERM) }

func (g *group) kill() {
	_ = syscall.Kill(-g.leader.Process.Pid, syscall.SIGKILL) // the leader has not been waited for, so the id is still this group's
	_ = g.lifeline.Close()
	_ = g.leader.Wait() // it was killed
}
