package lab

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// Sent returns the bytes that have left the machine's interface, with all headers, Ethernet's too.
func (m *Machine) Sent() int64 {
	const sentColumn = 8
	_, row, _ := strings.Cut(m.readProc(m.thread+"/net/dev"), "eth0:")
	return m.column(row, sentColumn)
}

// ProcessorTime returns what the process has used.
func (p *Process) ProcessorTime() time.Duration {
	const userColumn, systemColumn, tick = 11, 12, 10 * time.Millisecond // after the command's name
	_, row, _ := strings.Cut(p.Machine.readProc(fmt.Sprint(p.running.Process.Pid, "/stat")), ") ")
	return time.Duration(p.Machine.column(row, userColumn)+p.Machine.column(row, systemColumn)) * tick
}

func (ns *namespace) readProc(path string) string {
	text, err := os.ReadFile("/proc/" + path)
	if err != nil {
		ns.lab.tb.Fatal(err)
	}
	return string(text)
}

func (ns *namespace) column(row string, i int) int64 {
	n, err := strconv.ParseInt(strings.Fields(row)[i], 10, 64)
	if err != nil {
		ns.lab.tb.Fatal(err)
	}
	return n
}
