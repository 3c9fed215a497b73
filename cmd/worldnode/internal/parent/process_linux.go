package parent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func open(pid int) (process, error) {
	if fd, err := unix.PidfdOpen(pid, 0); err == nil {
		return pidfd(fd), nil
	}
	return openProc(pid) // old kernels and some sandboxes have no pidfd
}

// pidfd becomes readable when its process ends, reaped or not.
type pidfd int

func (fd pidfd) alive() bool {
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	return err != nil || ready == 0
}

func (fd pidfd) close() { _ = unix.Close(int(fd)) }

// procStat is an open /proc/PID/stat, which cannot be read once its process has been reaped.
type procStat struct{ file *os.File }

func openProc(pid int) (process, error) {
	file, err := os.Open(fmt.Sprintf("/proc/%d/stat", pid))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrGone
	}
	return procStat{file}, err
}

func (p procStat) alive() bool {
	const state, threads = 0, 17 // counted from after the name, which may hold anything
	buf := make([]byte, 1024)
	n, _ := p.file.ReadAt(buf, 0)
	line := string(buf[:n])
	fields := strings.Fields(line[strings.LastIndexByte(line, ')')+1:])
	if len(fields) <= threads {
		return false
	}
	// A process whose first thread has ended shows as a zombie while the others run.
	return fields[state] != "X" && (fields[state] != "Z" || fields[threads] != "1")
}

func (p procStat) close() { _ = p.file.Close() }
