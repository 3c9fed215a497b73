package lab

import (
	"fmt"
	"os"
	"os/exec"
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

// CountPacketsTo returns what counts the packets that the machine sends to some IPv4 addresses from now on.
func (m *Machine) CountPacketsTo(ips ...string) (count func() int64) {
	m.nft(`table ip tally {
		counter sent {}
		chain leaving { type filter hook output priority filter; ip daddr { %s } counter name sent; }
	}`, strings.Join(ips, ", "))
	return func() int64 {
		var listing []byte
		m.must("read a counter", func() (err error) {
			listing, err = exec.Command("nft", "list", "counter", "ip", "tally", "sent").Output()
			return err
		})
		_, row, _ := strings.Cut(string(listing), "packets")
		return m.column(row, 0)
	}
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
