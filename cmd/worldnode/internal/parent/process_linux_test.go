package parent

import (
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"
)

func TestDeathIsSeenBeforeAndAfterReaping(t *testing.T) {
	for name, open := range map[string]func(int) (process, error){"preferred": open, "proc": openProc} {
		t.Run(name, func(t *testing.T) {
			child := exec.CommandContext(t.Context(), "sleep", "60")
			if err := child.Start(); err != nil {
				t.Fatal(err)
			}
			p, err := open(child.Process.Pid)
			if err != nil {
				t.Fatal(err)
			}
			defer p.close()
			if !p.alive() {
				t.Error("a running process counts as dead")
			}
			if err := child.Process.Kill(); err != nil {
				t.Fatal(err)
			}
			if err := unix.Waitid(unix.P_PID, child.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil); err != nil {
				t.Fatal(err)
			}
			if p.alive() {
				t.Error("a zombie counts as alive")
			}
			_ = child.Wait() // reports the kill
			if p.alive() {
				t.Error("a reaped process counts as alive")
			}
		})
	}
}
