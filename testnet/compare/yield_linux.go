package main

import (
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// yield lets a process have only the processor time that nothing else wants, as if it ran on another machine.
func (p *process) yield() {
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", p.cmd.Process.Pid))
	p.t.check(err)
	for _, thread := range threads { // later ones inherit it
		id, err := strconv.Atoi(thread.Name())
		p.t.check(err)
		p.t.check(unix.SchedSetAttr(id, &unix.SchedAttr{Policy: unix.SCHED_IDLE}, 0))
	}
}
