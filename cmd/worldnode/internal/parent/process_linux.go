package parent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

func open(pid int) (process, error) {
	if fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK); err == nil {
		return pidfd{os.NewFile(uintptr(fd), "pidfd")}, nil
	}
	return openProc(pid) // old kernels and some sandboxes have no pidfd
}

// pidfd becomes readable when its process ends, reaped or not.
type pidfd struct{ file *os.File }

func ended(fd uintptr) bool {
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	return err == nil && ready > 0
}

func (p pidfd) alive() bool {
	gone := false
	if raw, err := p.file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { gone = ended(fd) }) // the file is open
	}
	return !gone
}

// await spares an idle node ten wakings a second. If it fails, the caller polls.
func (p pidfd) await(ctx context.Context) {
	defer context.AfterFunc(ctx, func() { _ = p.file.SetReadDeadline(time.Now()) })()
	if raw, err := p.file.SyscallConn(); err == nil {
		_ = raw.Read(ended)
	}
}

func (p pidfd) close() { _ = p.file.Close() }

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
