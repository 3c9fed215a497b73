package main

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/worldnode/worldnode/testnet/testenv"
)

// typing gives the process a terminal of its own, on which text has been typed.
func (p *process) typing(text string) *process {
	if _, err := p.terminal().WriteString(text); err != nil {
		p.t.Fatal(err)
	}
	return p
}

// terminal gives the process a terminal of its own, and returns its keyboard.
func (p *process) terminal() *os.File {
	check := func(err error) {
		if err != nil {
			p.t.Fatal(err)
		}
	}
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		testenv.Skip(p.t, "cannot make a terminal here: %v", err)
	}
	p.t.Cleanup(func() { keyboard.Close() })
	check(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	check(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(err)
	p.t.Cleanup(func() { terminal.Close() })
	p.Stdin, p.Stderr = terminal, terminal
	return keyboard
}

func TestSettingRoutesAsksOnATerminal(t *testing.T) {
	t.Parallel()
	f, own := newFolder(t), tempFile(t, ownTable)
	f.ok("room", "create", "Castle")
	f.ok("set", "state:a", "1")
	f.command("routes", "set", own).typing("\n").exits(exitFailed).prints("state:a")
	equal(t, "value", f.ok("get", "state:a"), "1\n")
	f.command("routes", "set", own).typing("Y\n").exits(exitOK).prints("hides 1 value")
}
