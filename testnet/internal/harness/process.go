package harness

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

// Build compiles the worldnode binary into dir, for Options.Binary, and returns its path.
func Build(dir string) (string, error) {
	binary := filepath.Join(dir, "worldnode")
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	build := exec.Command("go", "build", "-o", binary, "github.com/worldnode/worldnode/cmd/worldnode")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // as a release is built, even if the tests need cgo for the race detector
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build worldnode: %w\n%s", err, out)
	}
	return binary, nil
}

// Process is a run of the real binary.
type Process struct{ *exec.Cmd }

// StartProcess starts a command of the binary by calling start, which is cmd.Start or wraps it, and
// decodes the command's ready line. The process ends by itself if the test's process dies.
func StartProcess(cmd *exec.Cmd, start func() error, ready any) (*Process, error) {
	cmd.Args = append(cmd.Args, "--json", "--parent-pid", strconv.Itoa(os.Getpid()))
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = start()
	}
	if err != nil {
		return nil, err
	}
	p := &Process{cmd}
	defer p.killIfLate().Stop()
	line, err := bufio.NewReader(stdout).ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, ready)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("read the ready line: %w", err), p.Kill())
	}
	return p, nil
}

func (p *Process) killIfLate() *time.Timer {
	return time.AfterFunc(timeout, func() { _ = p.Process.Kill() })
}

// Stop asks the process to end, and returns an error unless it does so cleanly.
func (p *Process) Stop() error {
	if runtime.GOOS == "windows" { // which has no SIGTERM
		return p.Kill()
	}
	_ = p.Process.Signal(syscall.SIGTERM) // if it has died already, Wait says so
	defer p.killIfLate().Stop()
	return p.Wait()
}

// Kill ends the process without warning.
func (p *Process) Kill() error {
	err := p.Process.Kill()
	_ = p.Wait() // it can only say that it was killed
	return err
}
